"""Azure's SDK, held to our endpoint and deadline. It is an extra, and slow to import: import this only to use it."""

from __future__ import annotations

import logging
import re
import threading
from collections.abc import Iterator, Mapping
from concurrent.futures import Future
from typing import Any
from urllib.parse import quote, urlencode, urlsplit

from azure.core.credentials import TokenCredential
from azure.core.exceptions import (
    AzureError,
    ClientAuthenticationError,
    HttpResponseError,
    ServiceRequestError,
    ServiceResponseError,
)
from azure.core.pipeline.transport import RequestsTransport
from azure.core.rest import HttpRequest
from azure.identity import ClientSecretCredential, DefaultAzureCredential
from azure.mgmt.compute import ComputeManagementClient
from pydantic import BaseModel, Field

from gpuradar.endpoint import VARIABLE, route
from gpuradar.providers.azure.retail import quoted
from gpuradar.providers.calls import Call
from gpuradar.providers.context import bearer_header
from gpuradar.providers.errors import NotTriedError, ProviderError
from gpuradar.providers.http import Http, Reply
from gpuradar.providers.replies import envelope

HOST = "management.azure.com"
PRINCIPAL = ("AZURE_TENANT_ID", "AZURE_CLIENT_ID", "AZURE_CLIENT_SECRET")
API_VERSION = "2021-07-01"
MAX_PAGES = 50

# It would log each failed sign-in, quoting the reply; the collection reports that once, in our words.
logging.getLogger("azure.identity").setLevel(logging.ERROR)


class _Page(BaseModel):
    value: list[Any]
    next_link: str | None = Field(default=None, alias="nextLink")


class _Transport(RequestsTransport):  # type: ignore[misc]  # the SDK exports it lazily, as Any
    """Holds every request to our endpoint and deadline: next-page links, redirects and token requests too."""

    def __init__(self, http: Http, only_host: str | None = None) -> None:
        super().__init__()
        self.http, self.only_host = http, only_host

    def send(self, request: Any, **options: Any) -> Any:
        url, limits, left = request.url, self.http.limits, self.http.deadline.remaining()
        parts = urlsplit(url)
        if not left:
            raise NotTriedError("time ran out")
        if self.only_host and parts.netloc.removesuffix(":443") != self.only_host:  # the request carries a token
            raise ProviderError(f"{self.only_host} gave a link to another host")
        if self.http.endpoint and parts.scheme != "https":  # a metadata address, which `route` would let by
            raise ProviderError(f"only HTTPS requests can go to {VARIABLE}")
        options["connection_timeout"] = min(limits.connect_timeout, left)
        options["read_timeout"] = min(limits.read_timeout, left)
        request.url = route(url, self.http.endpoint)
        try:
            response = super().send(request, **options)
        except AzureError as error:
            if self.http.calls is not None:
                self.http.calls.append(Call.failed(request, url, type(error).__name__))
            raise
        finally:
            request.url = url  # a retry sends the same object
        if self.http.calls is not None:
            body = response.read() if hasattr(response, "read") else response.body()  # the sign-in has the older class
            self.http.calls.append(Call.of(request, url, response.status_code, response.headers, body))
        return response


class Skus:
    """A subscription's Resource SKUs list."""

    def __init__(self, http: Http, secrets: Mapping[str, str]) -> None:
        retries = _retries(http)
        subscription = secrets["AZURE_SUBSCRIPTION_ID"]
        self._url = f"https://{HOST}/subscriptions/{quote(subscription, safe='')}/providers/Microsoft.Compute/skus"
        self._client = ComputeManagementClient(
            _credential(http, secrets, retries),
            subscription,
            base_url=f"https://{HOST}",
            transport=_Transport(http, HOST),
            **retries,
        )

    def in_region(self, region: str) -> Iterator[Any]:
        """The entries, as JSON. `resource_skus.list` makes the same request, but its models take seconds a region."""
        query = urlencode({"api-version": API_VERSION, "$filter": f"location eq {quoted(region)}"}, quote_via=quote)
        url = f"{self._url}?{query}"
        for _ in range(MAX_PAGES):
            page = envelope(_Page, self._get(url))
            yield from page.value
            if not page.next_link:
                return
            url = page.next_link
        raise ProviderError(f"{HOST} has not finished after {MAX_PAGES} pages")

    def _get(self, url: str) -> Reply:
        try:
            response = self._client.send_request(HttpRequest("GET", url))
            response.raise_for_status()
        except AzureError as error:
            raise ProviderError(_reason(error)) from None
        return Reply(HOST, response.status_code, response.headers, response.content)


def authorization(http: Http, secrets: Mapping[str, str]) -> dict[str, str]:
    """The header that signs a request to Azure Resource Manager. Every failure is a ProviderError."""
    credential = _credential(http, secrets, _retries(http))
    outcome: Future[str] = Future()

    def sign_in() -> None:
        try:
            outcome.set_result(credential.get_token(f"https://{HOST}/.default").token)
        except AzureError as error:
            outcome.set_exception(ProviderError(_reason(error)))
        except ProviderError as error:
            outcome.set_exception(error)
        except Exception as error:  # only the type: its text may quote a secret
            outcome.set_exception(ProviderError(f"could not sign in to Azure ({type(error).__name__})"))

    # A daemon: the SDK sleeps for any Retry-After, and has to be left behind at the deadline.
    threading.Thread(target=sign_in, daemon=True).start()
    try:
        return bearer_header(outcome.result(min(http.deadline.remaining(), threading.TIMEOUT_MAX)))
    except TimeoutError:
        raise ProviderError("time ran out while signing in to Azure") from None


def _retries(http: Http) -> dict[str, Any]:
    return {"retry_total": http.limits.attempts - 1, "retry_backoff_factor": http.limits.backoff}


def _credential(http: Http, secrets: Mapping[str, str], retries: dict[str, Any]) -> TokenCredential:
    options: dict[str, Any] = {"transport": _Transport(http), **retries}
    missing = " and ".join(name for name in PRINCIPAL if not secrets.get(name))
    if not missing:
        tenant, client, secret = (secrets[name] for name in PRINCIPAL)
        try:
            return ClientSecretCredential(tenant, client, secret, disable_instance_discovery=True, **options)
        except ValueError:
            raise ProviderError("AZURE_TENANT_ID is not a tenant's id or domain name") from None
    if secrets.get("AZURE_CLIENT_SECRET"):
        raise ProviderError(f"AZURE_CLIENT_SECRET needs {missing}")
    if http.endpoint:  # the chain asks a metadata address, and runs programs that know nothing of the endpoint
        raise ProviderError(f"the default credential chain is not used with {VARIABLE}; set {missing}")
    return DefaultAzureCredential(**options)


def _reason(error: AzureError) -> str:
    """The error in our own words, since the SDK's text quotes replies, which may echo a secret."""
    if isinstance(error, ClientAuthenticationError):
        code = re.search(r"AADSTS\d{1,9}", str(error))
        return "could not sign in to Azure" + (f" ({code[0]})" if code else "")
    if isinstance(error, ServiceRequestError | ServiceResponseError):
        return "no answer from Azure's sign-in or management service"
    if isinstance(error, HttpResponseError) and (error.status_code or 0) >= 400:
        hints = {403: ": the Reader role is needed", 404: ": check AZURE_SUBSCRIPTION_ID"}
        return f"{HOST} answered HTTP {error.status_code}{hints.get(error.status_code or 0, '')}"
    return f"{HOST} answered in an unknown shape ({type(error).__name__})"
