from types import MappingProxyType
from urllib.parse import urlencode

from gpuradar.demo import aws, azure
from gpuradar.demo.server import Response
from tests.support.provider_suite import ProviderSuite


class TestAws(ProviderSuite):
    provider = "aws"
    keyless = "the price feeds are public"
    unpaged = "each feed is one file"
    unknown_machine = "p99.48xlarge"

    def routes(self):
        return [lambda request: aws.answer(request, {})]

    def tables(self, request, body):
        if request.path == aws.SPOT:
            return [kind["sizes"] for region in body["config"]["regions"] for kind in region["instanceTypes"]]
        return list(body["regions"].values()) if request.path.endswith("/index.json") else []

    def bad_row(self, request, row):
        return row | ({"valueColumns": 7} if request.path == aws.SPOT else {"price": "ask us"})

    def unknown_gpu(self, request, row):
        if "size" in row and not row["size"].startswith("p"):
            return None  # the table of CPU machines
        return row | {"size" if request.path == aws.SPOT else "Instance Type": self.unknown_machine}


class TestAzure(ProviderSuite):
    provider = "azure"
    keyless = "the Retail Prices API is public"
    fields = MappingProxyType({"regions": list(azure.REGIONS)})
    unknown_machine = "Standard_ND96isr_Z900_v9"

    def routes(self):
        return [lambda request: azure.answer(request, {})]

    def tables(self, request, body):
        return [body["Items"]]

    def page(self, request, body):
        start = int(request.query.get("$skip", 0))
        end = start + 20
        if end < len(body["Items"]):
            body["NextPageLink"] = (
                f"https://prices.azure.com:443/api/retail/prices?{urlencode(request.query | {'$skip': end})}"
            )
        return Response(body | {"Items": body["Items"][start:end]})

    def bad_row(self, request, row):
        return row | {"retailPrice": "ask us", "unitPrice": "ask us"}

    def unknown_gpu(self, request, row):
        names = dict.fromkeys(("armSkuName", "skuName", "meterName"), self.unknown_machine)
        return row | names | {"productName": "Virtual Machines NDsrZ900v9 Series"}
