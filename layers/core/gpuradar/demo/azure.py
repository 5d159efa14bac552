"""A small made-up Azure, in the format of the Retail Prices API. The prices are invented."""

from __future__ import annotations

import re
from collections.abc import Iterator
from decimal import Decimal
from typing import Any

from gpuradar.demo.server import ReceivedRequest, Response

# The location's name, and what its prices are multiplied by.
REGIONS = {"eastus": ("US East", Decimal(1)), "westeurope": ("EU West", Decimal("1.25"))}
# The series, and the on-demand and spot prices.
SIZES = {
    "Standard_NC24ads_A100_v4": ("NCads A100 v4", "3.60", "1.20"),
    "Standard_NC48ads_A100_v4": ("NCads A100 v4", "7.20", "2.40"),
    "Standard_NC96ads_A100_v4": ("NCads A100 v4", "14.40", "4.80"),
    "Standard_ND96asr_v4": ("NDasr A100 v4", "27.00", "10.80"),
    "Standard_NC40ads_H100_v5": ("NCadsH100v5", "7.00", "2.80"),
    "Standard_ND96isr_H100_v5": ("NDsrH100v5", "96.00", "32.00"),
    "Standard_NV6ads_A10_v5": ("NVadsA10v5", "0.48", "0.12"),
    "Standard_NV36ads_A10_v5": ("NVadsA10v5", "3.20", "0.64"),
    "Standard_NC4as_T4_v3": ("NCasT4 v3", "0.52", "0.16"),
    "Standard_D2s_v5": ("Dsv5", "0.10", "0.02"),
    "Standard_D4ps_v5": ("Dpsv5", "0.16", "0.04"),
    "Standard_E16-4s_v5": ("Esv5", "1.00", "0.20"),
}
WINDOWS_SURCHARGE = Decimal("1.4")


def answer(request: ReceivedRequest, spot_scale: dict[str, Decimal]) -> Response | None:
    if request.path != "prices.azure.com/api/retail/prices":
        return None
    condition = request.query.get("$filter", "")
    regions = re.findall(r"armRegionName eq '([^']*)'", condition) or REGIONS
    names = re.findall(r"armSkuName eq '([^']*)'", condition) or SIZES
    rows = [
        row
        for region in REGIONS
        for name in SIZES
        if region in regions and name in names
        for row in _rows(name, region, Decimal(str(spot_scale.get(name, 1))))
    ]
    page = {"BillingCurrency": "USD", "CustomerEntityId": "Default", "CustomerEntityType": "Retail"}
    return Response(page | {"Items": rows, "NextPageLink": None, "Count": len(rows)})


def _rows(name: str, region: str, spot_scale: Decimal) -> Iterator[dict[str, Any]]:
    series, on_demand, spot = SIZES[name]
    product, base = f"Virtual Machines {series} Series", Decimal(on_demand)
    yield _row(name, region, base, product=product)
    yield _row(name, region, Decimal(spot) * spot_scale, sku=f"{name} Spot", product=product)
    yield _row(name, region, base / 5, sku=f"{name} Low Priority", product=product)
    yield _row(name, region, base * WINDOWS_SURCHARGE, product=f"{product} Windows")


def _row(name: str, region: str, price: Decimal, *, product: str, sku: str | None = None) -> dict[str, Any]:
    location, scale = REGIONS[region]
    amount = float(round(price * scale, 6))
    return {
        "currencyCode": "USD",
        "tierMinimumUnits": 0.0,
        "retailPrice": amount,
        "unitPrice": amount,
        "armRegionName": region,
        "location": location,
        "effectiveStartDate": "2020-01-01T00:00:00Z",
        "meterId": "00000000-0000-0000-0000-000000000000",
        "meterName": sku or name,
        "productId": "SAMPLE",
        "skuId": "SAMPLE/0000",
        "productName": product,
        "skuName": sku or name,
        "serviceName": "Virtual Machines",
        "serviceId": "SAMPLE",
        "serviceFamily": "Compute",
        "unitOfMeasure": "1 Hour",
        "type": "Consumption",
        "isPrimaryMeterRegion": True,
        "armSkuName": name,
    }
