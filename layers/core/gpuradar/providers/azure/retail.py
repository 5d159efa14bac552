"""Pages through the Retail Prices API."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import Any
from urllib.parse import quote, urlencode, urlsplit

from pydantic import BaseModel, Field

from gpuradar.providers.errors import ProviderError, StatusError
from gpuradar.providers.http import Http
from gpuradar.providers.replies import envelope

HOST = "prices.azure.com"
URL = f"https://{HOST}/api/retail/prices"
PREVIEW = "2023-01-01-preview"
PAGE_SIZE = 1000
MAX_PAGES = 200  # the largest region has 9


class _Page(BaseModel):
    items: list[Any] = Field(alias="Items")
    next_link: str | None = Field(default=None, alias="NextPageLink")


def quoted(text: str) -> str:
    """An OData string literal."""
    return "'" + text.replace("'", "''") + "'"


def any_of(field: str, values: Iterable[str]) -> str:
    """An OData condition that holds where the field has one of the values."""
    return f"({' or '.join(f'{field} eq {quoted(value)}' for value in values)})"


def rows(http: Http, condition: str, kind: str = "Consumption", *, preview: bool = False) -> Iterator[Any]:
    """The VM rows of one price type that meet an OData condition. Only one page is held at a time.

    Only the preview has savings plans, but its set of locations varies from call to call.
    """
    query = {"api-version": PREVIEW} if preview else {}
    query["$filter"] = f"serviceName eq 'Virtual Machines' and {condition} and priceType eq {quoted(kind)}"
    first = f"{URL}?{urlencode(query, safe='$', quote_via=quote)}"
    url, count, probing = first, 0, False
    seen: set[int] = set()
    for _ in range(MAX_PAGES):
        try:
            reply = http.get(url)
        except StatusError as error:
            if probing and error.status == 400:  # a $skip past the last row may be refused
                return
            raise
        if hash(reply.body) in seen:
            raise ProviderError(f"{HOST} pages in a loop")
        seen.add(hash(reply.body))
        page = envelope(_Page, reply)
        yield from page.items
        count += len(page.items)
        if page.next_link:
            url, probing = _on_host(page.next_link), False
        elif len(page.items) == PAGE_SIZE:  # the link has been seen to end early
            url, probing = f"{first}&$skip={count}", True
        else:
            return
    raise ProviderError(f"{HOST} has not finished after {MAX_PAGES} pages")


def _on_host(link: str) -> str:
    try:
        parts = urlsplit(link)
    except ValueError:
        raise ProviderError(f"{HOST} gave a next-page link that is not a URL") from None
    if parts.scheme != "https" or parts.netloc.lower().removesuffix(":443") != HOST:
        raise ProviderError(f"{HOST} gave a next-page link that leaves https://{HOST}")
    return link
