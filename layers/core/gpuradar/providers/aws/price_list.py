"""On-demand prices from the Price List API: supported, but signed and slow, so it only stands in for the feed."""

from __future__ import annotations

from collections.abc import Iterator
from decimal import Decimal

from pydantic import AliasPath, BaseModel, Field, Json, RootModel

from gpuradar.offers.collection import Reading
from gpuradar.offers.offer import Offer
from gpuradar.providers.aws.feeds import quantity
from gpuradar.providers.aws.signed import Signed
from gpuradar.providers.aws.specs import priced
from gpuradar.providers.replies import read_rows

API_REGION = "us-east-1"
PLAIN_LINUX = {
    "operatingSystem": "Linux",
    "tenancy": "Shared",
    "preInstalledSw": "NA",
    "capacitystatus": "Used",
    "marketoption": "OnDemand",  # or each Capacity Block appears as a free machine
}


class _Dimension(BaseModel):
    unit: str
    price: Decimal = Field(validation_alias=AliasPath("pricePerUnit", "USD"))


class _Term(BaseModel):
    dimensions: dict[str, _Dimension] = Field(alias="priceDimensions")


class _Product(BaseModel):
    attributes: dict[str, str] = Field(validation_alias=AliasPath("product", "attributes"))
    terms: dict[str, _Term] = Field({}, validation_alias=AliasPath("terms", "OnDemand"))


class _EncodedProduct(RootModel[Json[_Product]]):
    """A product as a page holds it: JSON within a string."""


def fetch_on_demand(signed: Signed, region: str) -> Reading:
    wanted = PLAIN_LINUX | {"regionCode": region}

    def offers_of(item: _EncodedProduct) -> Iterator[Offer]:
        facts = item.root.attributes
        if "instanceType" not in facts or any(facts.get(name, value) != value for name, value in wanted.items()):
            return
        for dimension in (found for term in item.root.terms.values() for found in term.dimensions.values()):
            if dimension.unit != "Hrs":
                raise ValueError("an on-demand price that is not by the hour")
            offer = priced(facts["instanceType"], region, dimension.price, facts.get("instanceFamily", ""))
            yield offer._replace(cpu=quantity(facts.get("vcpu", "")), memory=quantity(facts.get("memory", "")))

    filters = [{"Type": "TERM_MATCH", "Field": name, "Value": value} for name, value in wanted.items()]
    items = signed.items("pricing", API_REGION, "get_products", "PriceList", ServiceCode="AmazonEC2", Filters=filters)
    return read_rows(items, _EncodedProduct, offers_of)
