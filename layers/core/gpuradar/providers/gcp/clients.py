"""Google's SDK clients, signed in and held to our endpoint and deadline.

The SDKs are an extra, and slow to import: import this only to use it.
"""

from __future__ import annotations

import io
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from types import SimpleNamespace
from typing import Any, TypeVar, cast
from urllib.parse import urlsplit

import requests
from google.auth.credentials import AnonymousCredentials, Credentials
from requests.adapters import BaseAdapter

from gpuradar.endpoint import route
from gpuradar.providers.errors import NotTriedError, ProviderError, StatusError
from gpuradar.providers.gcp.credentials import load
from gpuradar.providers.http import Http, Reply

Client = TypeVar("Client")

PROJECT = "GCP_PROJECT_ID"
USER_AGENT = "gpuradar (gzip)"  # Google compresses a reply only for an agent that says gzip

_PROJECT_ID = re.compile(r"(?:[a-z0-9.-]{1,63}:)?[a-z0-9][a-z0-9-]{0,29}")


def connect(http: Http, secrets: Mapping[str, str], *, default: bool = False) -> Account:
    """The account in `secrets` or, with `default`, in the application default credentials. It makes no request."""
    credentials, own_project = load(secrets, mirrored=bool(http.endpoint), default=default)
    project = secrets.get(PROJECT, "").strip() or own_project
    if not project:
        raise ProviderError(f"the credentials name no project: set {PROJECT}")
    if not isinstance(project, str) or not _PROJECT_ID.fullmatch(project):
        raise ProviderError(f"set {PROJECT} to a project's id, such as my-project-123, and not to its display name")
    return Account(http, project, credentials, may_ask_metadata=default and not http.endpoint)


@dataclass
class Account:
    http: Http
    project: str
    credentials: Credentials = field(repr=False)
    may_ask_metadata: bool = False

    def client(self, kind: type[Client], read: Callable[[Reply], bytes] = lambda reply: reply.body) -> Client:
        """A client such as `compute_v1.InstancesClient`. `read` gives what the SDK gets to parse of a GET's reply.

        A GET is retried and fails with a ProviderError. Any other request may change something, so it is sent once,
        and Google's refusal of it is the SDK's own GoogleAPICallError, which carries the reason.
        """
        build: Any = kind
        host = build.DEFAULT_ENDPOINT
        # The adapter signs, since the SDK would fetch tokens through a session that knows no endpoint or deadline.
        anonymous = AnonymousCredentials()  # type: ignore[no-untyped-call]
        client = build(transport="rest", credentials=anonymous, client_options={"api_endpoint": host})
        for scheme in ("https://", "http://"):
            client.transport._session.mount(scheme, _Adapter(self, host, read))
        return cast(Client, client)

    def authorization(self) -> dict[str, str]:
        """The headers of a signed request. The token is fetched on first use and when it expires."""
        credentials: Any = self.credentials
        headers: dict[str, str] = {}
        try:
            if not credentials.valid:
                credentials.refresh(self._ask_for_token)
            if not credentials.token:
                raise ValueError
            credentials.apply(headers)
        except StatusError as error:
            advice = "; check that the key or the identity pool is active" if error.status in (400, 401, 403) else ""
            raise StatusError(f"could not sign in to Google: {error}{advice}", error.status) from None
        except ProviderError:
            raise
        except Exception as error:  # only the type: google-auth quotes the reply, which may hold a token
            raise ProviderError(f"could not sign in to Google: no token came back ({type(error).__name__})") from None
        return headers

    def _ask_for_token(self, url: str, method: str = "GET", body: Any = None, headers: Any = None, **_: Any) -> Any:
        """Make a request for google-auth, which calls this as its `transport.Request`."""
        if urlsplit(url).scheme != "https" and not self.may_ask_metadata:  # `route` would let it by
            raise ProviderError("the credentials give a token address that is not HTTPS")
        reply = self.http.get(url, headers=headers) if method == "GET" else self.http.post_form(url, body, headers)
        return SimpleNamespace(status=reply.status, headers=reply.headers, data=reply.body)


class _Adapter(BaseAdapter):
    """Signs every request of one client, and holds it to our endpoint and deadline."""

    def __init__(self, account: Account, host: str, read: Callable[[Reply], bytes]) -> None:
        super().__init__()
        self.account, self.host, self.read = account, host, read

    def send(self, request: requests.PreparedRequest, *_: Any, **__: Any) -> requests.Response:
        url = request.url or ""
        if not url.startswith(f"https://{self.host}/"):  # the request carries a token
            raise ProviderError(f"{self.host} redirects to another host")
        headers = {"User-Agent": USER_AGENT, "Content-Type": "application/json", **self.account.authorization()}
        if request.method != "GET":
            return self._send_once(request, url, headers)
        reply = self.account.http.get(url, headers=headers)
        response = requests.Response()
        response.status_code, response.request, response.raw = reply.status, request, io.BytesIO(self.read(reply))
        return response

    def _send_once(self, request: requests.PreparedRequest, url: str, headers: dict[str, str]) -> requests.Response:
        http = self.account.http
        if not (left := http.deadline.remaining()):
            raise NotTriedError("time ran out before it could be asked for")
        try:
            response = requests.request(
                request.method or "POST",
                route(url, http.endpoint),
                data=request.body,
                headers=headers,
                auth=lambda prepared: prepared,  # or a ~/.netrc entry would replace the token
                timeout=(min(http.limits.connect_timeout, left), min(http.limits.longest_wait + 30, left)),
                allow_redirects=False,
            )
        except requests.RequestException as error:
            raise ProviderError(f"no answer from {self.host} ({type(error).__name__}); it may have acted") from None
        if response.status_code == 401:
            raise StatusError(f"{self.host} answered HTTP 401: the credentials were refused", 401)
        return response

    def close(self) -> None:
        pass
