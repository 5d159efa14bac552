"""Azure's SDK, held to our endpoint and deadline. It is an extra, and slow to import: import this only to use it."""

from __future__ import annotations

import logging
import re
from collections.abc import Iterator, Mapping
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
            return super().send(request, **options)
        finally:
            request.url = url  # a retry sends the same object


class Skus:
    """A subscription's Resource SKUs list."""

    def __init__(self, http: Http, secrets: Mapping[str, str]) -> None:
        retries: dict[str, Any] = {"retry_total": http.limits.attempts - 1, "retry_backoff_factor": http.limits.backoff}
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
