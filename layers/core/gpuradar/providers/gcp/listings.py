"""The three lists that a collection reads, page by page.

The SDK makes the requests and follows the pages, but it is handed only each page's token. Its own parser is slow on
rows that are mostly thrown away, fails a page for one bad row, and takes a reply of any shape for an empty page.
"""

from __future__ import annotations

import json
from collections.abc import Callable, Iterator
from typing import Any, TypeVar

from google.cloud import billing_v1, compute_v1
from pydantic import BaseModel, Field

from gpuradar.providers.errors import ProviderError, advising
from gpuradar.providers.gcp.clients import PROJECT, Account
from gpuradar.providers.http import Reply
from gpuradar.providers.replies import envelope

COMPUTE_ENGINE = "services/6F81-5844-456A"
MAX_PAGES = 1000
NOTHING_HERE = "NO_RESULTS_ON_PAGE"


class _Page(BaseModel):
    token: str | None = Field(default=None, alias="nextPageToken")


class _SkuPage(_Page):
    skus: list[Any]


class _Warning(BaseModel):
    code: str


class _Scope(BaseModel):
    machines: list[Any] | None = Field(default=None, alias="machineTypes")
    accelerators: list[Any] | None = Field(default=None, alias="acceleratorTypes")
    warning: _Warning | None = None


class _Aggregated(_Page):
    items: dict[str, _Scope]
    unreachables: list[str] = []


Page = TypeVar("Page", bound=_Page)


class Listings:
    def __init__(self, account: Account) -> None:
        self.account = account
        self.unreachable: set[str] = set()  # scopes, such as zones/us-east1-b, that Google could not list

    def skus(self) -> Iterator[Any]:
        request = {"parent": COMPUTE_ENGINE, "currency_code": "USD"}
        advice = "enable the Cloud Billing API in the project of the credentials"
        for page in self._pages(billing_v1.CloudCatalogClient, lambda c: c.list_skus(request), _SkuPage, advice):
            yield from page.skus

    def machine_types(self, only: str = "") -> Iterator[tuple[str, Any]]:
        """Each zone and machine type's row. `only` asks for one type's rows, in place of some thirty pages."""
        return self._by_zone(compute_v1.MachineTypesClient, "machineTypes", lambda scope: scope.machines, only)

    def accelerator_types(self) -> Iterator[tuple[str, Any]]:
        return self._by_zone(compute_v1.AcceleratorTypesClient, "acceleratorTypes", lambda scope: scope.accelerators)

    def _by_zone(
        self, kind: type[Any], name: str, rows_of: Callable[[_Scope], list[Any] | None], only: str = ""
    ) -> Iterator[tuple[str, Any]]:
        request = {"project": self.account.project} | ({"filter": f'name = "{only}"'} if only else {})
        advice = f"check {PROJECT}, enable the Compute Engine API there, and grant compute.{name}.list"
        for page in self._pages(kind, lambda client: client.aggregated_list(request), _Aggregated, advice):
            self.unreachable.update(page.unreachables)
            for place, scope in page.items.items():
                rows = rows_of(scope)
                if rows is None and scope.warning is None:
                    raise ProviderError(f"the list of {name} has an unknown shape (a zone with no rows or warning)")
                if not rows and scope.warning and scope.warning.code != NOTHING_HERE:
                    self.unreachable.add(place)
                if place.startswith("zones/"):
                    zone = place.removeprefix("zones/")
                    yield from ((zone, row) for row in rows or ())

    def _pages(self, kind: type[Any], ask: Callable[[Any], Any], shape: type[Page], advice: str) -> Iterator[Page]:
        arrived: list[Page] = []
        tokens: set[str | None] = set()

        def keep_rows(reply: Reply) -> bytes:
            page = envelope(shape, reply)
            if page.token in tokens or len(tokens) >= MAX_PAGES:
                raise ProviderError(f"{reply.where} gives pages without end")
            tokens.add(page.token)
            arrived.append(page)
            return json.dumps({"nextPageToken": page.token or ""}).encode()

        self.account.authorization()  # here, so that a refused sign-in does not get the advice below
        with advising(dict.fromkeys((403, 404), advice)):
            for _ in ask(self.account.client(kind, keep_rows)).pages:
                yield arrived.pop()
