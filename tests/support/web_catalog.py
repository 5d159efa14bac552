"""A catalog for the page's tests: made-up prices in all of Azure's regions, with 40 days of history that end now."""

from datetime import timedelta
from decimal import Decimal
from functools import cache

import pytest

from gpuradar.clock import utcnow
from gpuradar.offers.interruption import Interruption
from gpuradar.offers.names import identify
from gpuradar.offers.offer import Offer
from gpuradar.offers.places import possible_regions
from gpuradar.providers.errors import StatusError
from gpuradar.providers.side import SideReading
from gpuradar.terms.term import Term
from tests.support.pipeline import Clock, Script, deployment, listing
from tests.support.web import tick

AWS_REGIONS = ("us-east-1", "us-west-2", "eu-west-2", "ap-southeast-2")
P4D = "p4d.24xlarge"
# Days ago, and the spot price of a p4d from then on in London and in Oregon. Virginia's is always the lowest.
PAST = ((40, "9", "9"), (20, "7", "9"), (14, "6", "9"), (6, "7.696", "7"), (2, "7.696", "9.5"), (0.1, "6.544", "9.5"))


def offer(provider, name, region, price, card, count, **fields):
    price = Decimal(str(price))
    return Offer(provider, name, region, price, cpu=96, memory=640.5, **identify(card).fields(count), **fields)


def aws(london="6.544", oregon="9.5"):
    machines = (
        (P4D, "21.957642", "A100 40GB SXM", 8),
        ("p5.48xlarge", "55.04", "H100 SXM", 8),
        ("p5.4xlarge", "6.88", "H100 SXM", 1),
        ("p6-b200.48xlarge", "159.72", "B200", 8),
        ("g6.48xlarge", "13.3504", "L4", 8),
        ("g6.xlarge", "0.8048", "L4", 1),
        ("g6e.xlarge", "1.861", "L40S", 1),
        ("g4dn.xlarge", "0.526", "T4", 1),
        ("inf1.xlarge", "0.228", "Inferentia", 1),
        ("f2.6xlarge", "19.8", "VU47P", 1),
    )
    spot = dict(zip(AWS_REGIONS, ("5.208", oregon, london, "12.55"), strict=True))
    for region in AWS_REGIONS:
        for name, price, card, count in machines:
            yield offer("aws", name, region, price, card, count, cpu_arch="x86", disk_size=8000)
            cheaper = spot[region] if name == P4D else Decimal(price) * Decimal("0.4")
            yield offer("aws", name, region, cheaper, card, count, cpu_arch="x86", spot=True)


def azure():
    machines = (
        ("Standard_ND96isr_H100_v5", "98.32", "H100 SXM", 8),
        ("Standard_NC24ads_A100_v4", "3.673", "A100 80GB PCIe", 1),
        ("Standard_NV6ads_A10_v5", "0.454", "A10", 1 / 6),
    )
    for number, region in enumerate(possible_regions("azure")):
        for name, price, card, count in machines:
            for spot, share in ((False, 100 + number), (True, 30 + number % 7)):
                yield offer("azure", name, region, Decimal(price) * share / 100, card, count, spot=spot)


GCP = [
    offer("gcp", "n1-standard-8", "us-central1", "2.859", "V100 16GB", 1, zone="us-central1-a", variant="1x v100"),
    offer("gcp", "a3-ultragpu-8g", "us-central1", "42.4", "H200", 8, zone="us-central1-b", spot=True),
]
SCALEWAY = [
    offer("scaleway", "L4-1-24G", "fr-par", "0.87", "L4", 1, currency="EUR", native_price=Decimal("0.75")),
    offer("scaleway", '=HYPERLINK("x","y")', "fr-par", "1.6", "L40S", 1, variant="@a, b", availability="available"),
    offer("scaleway", "H100-1-80G", "pl-waw", "2.9", "H100 PCIe", 1, availability="unavailable"),
]
UNREAD = [offer("verda", "1A100.22V", "FIN-01", "0.89", "A100 80GB SXM", 1, availability="available")]
RESELLER = [
    offer("shadeform", "A6000", "desmoines-usa-1", "0.49", "A6000", 1, variant="resold:crusoe"),
    offer("shadeform", "A6000", "unknown", "0.57", "A6000", 1, variant="resold:+voltage"),
]
HOT_AISLE = [offer("hotaisle", "vm-1", "us-michigan-1", "1.99", "MI300X", 1, availability="available")]
# Paris is the cheaper, and fails from 6 days ago.
LINODE = [offer("linode", "g2", *place, "RTX4000Ada", 1) for place in (("us-ord", "0.62"), ("fr-par", "0.52"))]


def _term(provider, name, region, purchase, hours, hourly, plan="", **fields):
    return Term(provider, name, region, purchase, hours, Decimal(hourly), plan, **fields)


SIDES = {
    ("aws", "terms"): [
        _term("aws", P4D, "us-east-1", "reserved", 8760, "13.92", "standard"),
        _term("aws", P4D, "us-east-1", "reserved", 26280, "8.333333333333333333333333333", upfront=Decimal(219000)),
        _term("aws", P4D, "eu-west-2", "savings-plan", 8760, "17.10455", "compute"),
    ],
    ("azure", "terms"): [
        _term("azure", "Standard_ND96isr_H100_v5", region, "reserved", 8760, "70")
        for region in possible_regions("azure")
    ],
    ("aws", "interruptions"): [
        Interruption("aws", P4D, "eu-west-2", "5-10%"),
        Interruption("aws", P4D, "us-east-1", ">20%"),
    ],
    ("gcp", "terms"): [
        _term("gcp", "n1-standard-8", "us-central1", "on-demand", 0, "2.0013", "sustained-use", variant="1x v100"),
        _term("gcp", "n1-standard-8", "us-central1", "committed", 8760, "1.801", variant="1x v100"),
        _term("gcp", "a3-ultragpu-8g", "us-central1", "flex-start", 0, "42.4", most_hours=168),
        _term(
            "gcp",
            "a3-ultragpu-8g",
            "us-central1",
            "capacity-block",
            0,
            "59.36",
            "calendar",
            least_hours=24,
            most_hours=2160,
        ),
    ],
}


@cache
def _build(folder):
    now = utcnow()
    secrets = {"LAMBDA_API_KEY": "key", "GCP_CREDENTIALS_JSON": "{}", "HOTAISLE_API_KEY": "key"}
    radar = deployment(folder, secrets=secrets, clock=Clock(now))
    with pytest.MonkeyPatch.context() as monkeypatch:
        script = Script(monkeypatch)
        script.sides = {key: lambda _, rows=rows: SideReading(rows) for key, rows in SIDES.items()}
        for ago, london, oregon in PAST:
            radar.clock.now = now - timedelta(days=ago)
            others = {"verda": UNREAD, "linode": LINODE} if ago in (40, 6) else {}
            tick(radar, script, aws=list(aws(london, oregon)), **others)
        radar.clock.now = now
        failing = {
            "verda": StatusError("api.verda.com/heron answered HTTP 404", 404),
            "lambdalabs": StatusError("heron answered HTTP 401: the credentials were refused", 401),
            "linode": listing(LINODE[0], failed=["fr-par"]),
        }
        small = {"gcp": GCP, "scaleway": SCALEWAY, "shadeform": RESELLER, "hotaisle": HOT_AISLE}
        tick(radar, script, aws=list(aws()), azure=list(azure()), **small, **failing)
    return folder


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    """The folder of the store. It is made once, so no test may change it."""
    return _build(tmp_path_factory.getbasetemp() / "web-catalog")
