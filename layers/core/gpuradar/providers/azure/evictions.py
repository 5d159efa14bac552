"""Spot eviction rates, from Azure Resource Graph. They need credentials."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import Any

from pydantic import BaseModel, Field

from gpuradar.offers.interruption import Interruption
from gpuradar.providers.azure.subscription import NO_SDK
from gpuradar.providers.context import Context
from gpuradar.providers.errors import ProviderError, advising
from gpuradar.providers.http import Http, Reply
from gpuradar.providers.plans import left_out
from gpuradar.providers.replies import envelope, readable
from gpuradar.providers.side import SideReading

URL = "https://management.azure.com/providers/Microsoft.ResourceGraph/resources?api-version=2024-04-01"
# Pages of a query with no order may repeat or miss rows.
QUERY = (
    "SpotResources | where type =~ 'microsoft.compute/skuspotevictionrate/location'"
    " | project sku=tostring(sku.name), location, rate=tostring(properties.evictionRate)"
    " | where sku startswith 'standard_n' | order by sku asc, location asc"
)
BANDS = {"0-5": "<5%", "5-10": "5-10%", "10-15": "10-15%", "15-20": "15-20%", "20+": ">20%"}
PAGE_SIZE = 1000
MAX_PAGES = 30
QUOTA_WINDOW = 5  # seconds

_ADVICE = {403: "the Reader role on a subscription is needed"}


class _Page(BaseModel):
    data: list[Any]
    token: str | None = Field(default=None, alias="$skipToken")
    truncated: bool = Field(default=False, alias="resultTruncated")


class _Rate(BaseModel):
    sku: str
    location: str
    rate: str | None = None


def interruptions(context: Context) -> SideReading[Interruption] | None:
    if not context.secrets.get("AZURE_SUBSCRIPTION_ID"):
        return None
    # The table has its sizes in lower case.
    spot = {(o.instance_name.lower(), o.region): o for o in context.previous if o.spot and o.has_accelerator}
    if not spot:
        return SideReading()

    def band_of(raw: Any) -> Interruption | None:
        row = _Rate.model_validate(raw)
        offer = spot.get((row.sku.lower(), row.location.lower()))
        if offer is None or not row.rate:
            return None
        if row.rate not in BANDS:
            raise ValueError("rate: not one of the five bands")
        return Interruption("azure", offer.instance_name, offer.region, BANDS[row.rate])

    found, faults = readable(_rows(context.http, _authorization(context)), band_of)
    if not (found or faults):
        raise ProviderError("Azure Resource Graph shows this tenant no eviction rates")
    rows = list({(row.instance_name, row.region): row for row in found if row}.values())
    return SideReading(rows, warnings=left_out("eviction rates", len(rows), faults))


def _authorization(context: Context) -> dict[str, str]:
    try:
        from gpuradar.providers.azure.sdk import authorization
    except ImportError:
        raise ProviderError(NO_SDK) from None
    return authorization(context.http, context.secrets)


def _rows(http: Http, headers: dict[str, str]) -> Iterator[Any]:
    options: dict[str, Any] = {"resultFormat": "objectArray", "$top": PAGE_SIZE}
    for _ in range(MAX_PAGES):
        with advising(_ADVICE):
            reply = http.post(URL, {"query": QUERY, "options": options}, headers)
        page = envelope(_Page, reply)
        yield from page.data
        if not page.token:
            if page.truncated:
                raise ProviderError(f"{reply.where} cut its answer short")
            return
        options["$skipToken"] = page.token
        if reply.headers.get("x-ms-user-quota-remaining") == "0":
            http.sleep(min(_reset_seconds(reply), http.limits.longest_wait, http.deadline.remaining()))
    raise ProviderError(f"Azure Resource Graph has not finished after {MAX_PAGES} pages")


def _reset_seconds(reply: Reply) -> int:
    found = re.match(r"(\d\d):(\d\d):(\d\d)", reply.headers.get("x-ms-user-quota-resets-after", ""))
    return 3600 * int(found[1]) + 60 * int(found[2]) + int(found[3]) if found else QUOTA_WINDOW
