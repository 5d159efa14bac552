"""The shared suite and GCP's own pitfalls, through the real SDKs. The rows here are written for the tests."""

import subprocess
import sys
from decimal import Decimal

import pytest

from gpuradar.demo.server import Response
from gpuradar.offers.offer import cheapest_first
from tests.support import sample_gcp as sample
from tests.support.gcp import listing, look, machine, prices, private_key, service_account_key
from tests.support.provider_suite import ProviderSuite

REGION, ZONE = "us-central1", "us-central1-a"
DEMAND, SPOT = (ZONE, "on-demand"), (ZONE, "spot")


def cards(kind, count):
    return [{"guestAcceleratorType": kind, "guestAcceleratorCount": count}]


class TestGcp(ProviderSuite):
    provider = "gcp"
    unknown_machine = "a2-nextgpu-8g"

    @property
    def secrets(self):
        return {"GCP_CREDENTIALS_JSON": service_account_key()}

    def hidden(self):
        return [sample.TOKEN, private_key().splitlines()[3]]

    def routes(self):
        return [lambda request: sample.answer(request, {})]

    def is_login(self, request):
        return request.path in sample.LOGINS

    def tables(self, request, body):
        scopes = body.get("items", {}).values()
        return [rows for scope in (body, *scopes) for rows in scope.values() if isinstance(rows, list)]

    def page(self, request, body):
        later = "pageToken" in request.query
        for table in self.tables(request, body):
            table[:] = table[2:] if later else table[:2]
        return Response(body | {"nextPageToken": "" if later else "more"})

    def bad_row(self, request, row):
        return row | {"name": None, "pricingInfo": sample.TOKEN}

    def unknown_gpu(self, request, row):
        if request.path == sample.SKUS:
            return row | {"description": "Nvidia Z900 GPU running in Americas"}
        if "guestCpus" in row:
            return row | {"name": self.unknown_machine, "accelerators": cards("nvidia-z900", 8)}
        return row | {"name": "nvidia-z900"}


def sku(description, price, unit="h", region=REGION, usage=""):
    return sample.sku(f"{description} running in Americas", Decimal(price), [region], unit, usage)


def host(family, core="0.03", ram="0.004", region=REGION, unit="GiBy.h"):
    return [sku(f"{family} Instance Core", core, "h", region), sku(f"{family} Instance Ram", ram, unit, region)]


def spot_card(name, price, unit="h", region=REGION):
    return sku(f"{name} attached to Spot Preemptible VMs", price, unit, region)


def priced(skus, *machines):
    return look(listing(skus, {ZONE: list(machines)}))


A2 = machine("a2-highgpu-1g", 12, 85)
A2_SKUS = [*host("A2"), sku("Nvidia Tesla A100 GPU", "2.9")]


def test_a_gpu_machine_is_one_zonal_offer_with_host_and_card_in_its_price():
    (offer,) = priced(A2_SKUS, A2).verdict.offers
    assert (offer.region, offer.zone, offer.price, offer.availability) == (REGION, ZONE, Decimal("3.6"), "unknown")
    assert (offer.gpu_name, offer.gpu_count, offer.gpu_memory, offer.cpu, offer.memory) == ("A100", 1, 40, 12, 85)


def test_bundled_ssd_is_in_the_price():
    region = "europe-west4"
    skus = [
        *host("Spot Preemptible A2", "0.01", "0.001", region),
        spot_card("Nvidia Tesla A100 80GB GPU", "1.5656375", region=region),  # 14.8451 with the host
        sample.sku(
            f"{sample.SSD} attached to Spot Preemptible VMs in Netherlands", Decimal("0.062"), [region], "GiBy.mo"
        ),
    ]
    (offer,) = look(listing(skus, {"europe-west4-a": [machine("a2-ultragpu-8g", 96, 1360)]})).verdict.offers
    assert (round(offer.price, 2), offer.disk_size, offer.gpu_memory) == (Decimal("15.10"), 3221, 80)


def test_b200_spot_is_eight_slices_even_when_typed_as_on_demand():
    name = "A4 Nvidia B200 (1 gpu slice)"
    skus = [
        sku(f"Spot Preemptible {name}", "4.9542", usage="OnDemand"),
        sku(name, "16.11"),
        sku(sample.SSD, 1, "GiBy.mo"),
    ]
    run = priced(skus, machine("a4-highgpu-8g", 224, 3968))
    assert prices(run, "a4-highgpu-8g") == {SPOT: Decimal("39.6336")}
    assert not run.warnings


def test_small_a3_high_and_a3_ultra_are_not_sold_on_demand():
    skus = [sku(sample.SSD, "0.08", "GiBy.mo"), spot_card(sample.SSD, "0.04", "GiBy.mo")]
    for family, card in (("A3", "Nvidia H100 80GB GPU"), ("A3Ultra", "H200 141GB GPU")):
        skus += [*host(family), *host(f"Spot Preemptible {family}"), sku(card, 9), spot_card(card, 3)]
    names = ("a3-highgpu-1g", "a3-highgpu-4g", "a3-highgpu-8g", "a3-ultragpu-8g")
    run = priced(skus, *(machine(name, 26, 234) for name in names))
    assert [set(prices(run, name)) for name in names] == [{SPOT}, {SPOT}, {DEMAND, SPOT}, {SPOT}]


def test_spot_has_each_regions_own_price():
    skus, zones = [], ("us-central1-a", "asia-east1-c")
    for region, demand, spot in ((REGION, "2.593", "0.937"), ("asia-east1", "2.74", "0.8")):
        skus += host("N1 Predefined", region=region) + host("Spot Preemptible N1 Predefined", "0.005", "0.002", region)
        skus += [
            sku("Nvidia Tesla V100 GPU", demand, region=region),
            spot_card("Nvidia Tesla V100 GPU", spot, "h", region),
        ]
    machines, v100 = [machine("n1-standard-8", 8, 30)], [{"name": "nvidia-tesla-v100"}]
    run = look(listing(skus, dict.fromkeys(zones, machines), dict.fromkeys(zones, v100)))
    offers = sorted((o for o in run.verdict.offers if o.gpu_count == 1), key=cheapest_first)
    assert [(o.region, o.spot, float(o.price)) for o in offers] == [
        ("asia-east1", True, 0.9),
        (REGION, True, 1.037),
        (REGION, False, 2.953),
        ("asia-east1", False, 3.1),
    ]


@pytest.mark.parametrize(
    "name", ["Nvidia H100 80GB Mega GPU", "Nvidia H100 Mega 80GB GPU", "Nvidia H100 80GB Plus GPU"]
)
def test_a3_mega_takes_its_own_host_and_card_rates(name):
    skus = [*host("A3", 1, 1), sku("Nvidia H100 80GB GPU", 50), *host("A3Plus"), sku(name, 10)]
    run = priced([*skus, sku(sample.SSD, "0.073", "GiBy.mo")], machine("a3-megagpu-8g", 208, 1872))
    assert prices(run, "a3-megagpu-8g") == {DEMAND: Decimal("94.328")}


def test_a_share_of_a_g4_card_is_a_fraction_at_the_slice_rate():
    skus = [*host("G4", "0.04891", "0.00587"), sku("RTX 6000 96GB", "1.09565"), sku("1/8 vGPU no lssd", "0.64688")]
    one = cards("nvidia-rtx-pro-6000", 1)
    run = priced(skus, *(machine(f"g4-standard-{cpu}", cpu, cpu * 3.75, accelerators=one) for cpu in (12, 48)))
    assert {(o.gpu_count, float(o.price)) for o in run.verdict.offers} == {(0.25, 1.29376), (1, 4.49993)}


def test_shared_cores_and_decimal_gigabytes_bill_as_on_googles_pages():
    skus = [*host("E2", "0.02181159", "0.00292353"), *host("C4D", "0.0327035", "0.003495578", unit="GBy.h")]
    run = priced(skus, machine("e2-micro", 2, 1), machine("c4d-standard-8", 8, 31))
    assert {(o.cpu, float(o.price)) for o in run.verdict.offers} == {(2, 0.008376), (8, 0.377982)}


def test_a_cpu_machine_with_disks_is_priced_only_when_their_number_is_known():
    skus = [*host("C4"), sku("C4 Instance Local SSD", "0.146", "GiBy.mo"), sku(sample.SSD, "0.073", "GiBy.mo")]
    counted = machine("c4-standard-8-lssd", 8, 30, bundledLocalSsds={"partitionCount": 1})
    (offer,) = priced(skus, counted, machine("c4-standard-16-lssd", 16, 60)).verdict.offers
    assert offer.price == Decimal("0.435")


@pytest.mark.parametrize("price", ["0", "0.01", "99"])
def test_other_ways_to_buy_never_set_the_price(price):
    others = [
        "Reserved Nvidia Tesla A100 GPU",
        "Nvidia Tesla A100 GPU attached to DWS Defined Duration VMs",
        "Nvidia Tesla A100 GPU in Calendar Mode",
        "DWS Calendar Mode A2 Instance Core",
        "A2 Custom Instance Core",
        "A2 Sole Tenancy Instance Core",
        "Sole Tenancy Premium for A2 Instance Core",
    ]
    skus = [*(sku(name, price) for name in others), sku("A2 Instance Core", price, usage="Commit1Yr"), *A2_SKUS]
    assert prices(priced(skus, A2), "a2-highgpu-1g") == {DEMAND: Decimal("3.6")}


@pytest.mark.parametrize("part", range(3))
@pytest.mark.parametrize("free", [False, True])
def test_a_missing_or_free_part_leaves_the_offer_out_with_a_warning(part, free):
    skus = [*A2_SKUS, *host("E2")]
    gone = skus.pop(part)
    if free:
        unit = gone["pricingInfo"][0]["pricingExpression"]["usageUnit"]
        skus.append(sample.sku(gone["description"], Decimal(0), [REGION], unit))
    run = priced(skus, A2, machine("e2-standard-2", 2, 8), machine("n2-standard-2", 2, 8))
    assert [offer.instance_name for offer in run.verdict.offers] == ["e2-standard-2"]
    assert run.warnings == ["left out in a region or market where part of the price is missing: a2-highgpu-1g"]
    assert not run.verdict.bad_rows


def test_two_skus_for_one_part_give_the_dearer_in_any_order():
    cheap = sku("Nvidia Tesla A100 GPU", 1)
    for skus in ([cheap, *A2_SKUS], [*A2_SKUS, cheap]):
        assert prices(priced(skus, A2), "a2-highgpu-1g") == {DEMAND: Decimal("3.6")}


def test_an_accelerator_family_that_cannot_be_priced_is_reported_and_never_a_cpu_offer():
    new = [machine("a4x-highgpu-4g", 140, 884, accelerators=cards("nvidia-gb200", 4)), machine("g2-standard-2", 2, 8)]
    run = priced([*A2_SKUS, *host("G2"), *host("A4X")], A2, *new, machine("ct6e-standard-4t", 180, 720))
    assert [offer.instance_name for offer in run.verdict.offers] == ["a2-highgpu-1g"]
    assert run.warnings[0].endswith("cannot price are left out: a4x-highgpu, ct6e-standard, g2-standard")


def test_cards_attach_to_an_n1_only_within_their_limits_and_zones():
    skus = [*host("N1 Predefined"), *(sku(f"Nvidia Tesla {name} GPU", 1) for name in ("V100", "T4", "P4"))]
    hosts = [machine("n1-standard-16", 16, 60), machine("n1-highmem-64", 64, 416), machine("n1-highcpu-16", 16, 14.4)]
    listed = [
        {"name": "nvidia-tesla-v100", "maximumCardsPerInstance": 4},
        {"name": "nvidia-tesla-t4"},
        {"name": "nvidia-tesla-p4-vws"},
        {"name": "nvidia-tesla-p4", "deprecated": {"state": "OBSOLETE"}},
    ]
    run = look(listing(skus, {ZONE: hosts, "us-central1-b": hosts}, {ZONE: listed}))
    assert {(o.zone, o.instance_name, o.variant) for o in run.verdict.offers if o.has_accelerator} == {
        *((ZONE, "n1-standard-16", f"{count}x-nvidia-tesla-v100") for count in (2, 4)),
        *((ZONE, "n1-standard-16", f"{count}x-nvidia-tesla-t4") for count in (1, 2, 4)),
        (ZONE, "n1-highmem-64", "4x-nvidia-tesla-t4"),
    }
    assert prices(run, "n1-standard-16", "4x-nvidia-tesla-t4") == {DEMAND: Decimal("4.72")}


def test_a_deprecated_type_is_left_out():
    old = machine("a2-highgpu-2g", 24, 170, deprecated={"state": "DEPRECATED"})
    run = priced(A2_SKUS, A2 | {"deprecated": {"state": "ACTIVE"}}, old)
    assert [offer.instance_name for offer in run.verdict.offers] == ["a2-highgpu-1g"]


@pytest.mark.parametrize("form", ["warning", "unreachables"])
def test_a_zone_that_google_cannot_list_fails_its_region_alone(form):
    def partial(request):
        if not request.path.endswith("machineTypes"):
            return None
        body = sample.answer(request, {}).body
        body["items"][f"zones/{ZONE}"] = {
            "warning": {"code": "UNREACHABLE" if form == "warning" else "NO_RESULTS_ON_PAGE"}
        }
        return Response(body | {"unreachables": [f"zones/{ZONE}"] if form == "unreachables" else []})

    good = look()
    run = look(partial, after=good)
    assert (set(run.verdict.failures), run.verdict.accepted) == ({REGION}, {"europe-west4"})
    assert run.offers == good.offers
    assert not run.verdict.doubts.misses


def test_an_empty_accelerator_list_does_not_remove_the_attached_cards():
    good = look()
    run = look(lambda request: Response({"items": {}}) if "accelerator" in request.path else None, after=good)
    assert "accelerator types" in run.reasons
    assert run.offers == good.offers


def test_a_page_token_that_repeats_ends_the_collection():
    run = look(lambda request: Response({"skus": [], "nextPageToken": "x"}) if request.path == sample.SKUS else None)
    assert "pages without end" in run.reasons


def test_only_the_configured_regions_are_priced():
    assert {offer.zone for offer in look(regions=["europe-*"]).verdict.offers} == {"europe-west4-b"}


def test_the_samples_spot_scale_moves_that_machines_spot_price_alone():
    good, run = look(), look(lambda request: sample.answer(request, {"a2-highgpu-1g": Decimal("0.8")}))
    moved = {(o.instance_name, o.spot, o.price / good.offers[key].price) for key, o in run.offers.items()}
    assert {entry for entry in moved if entry[2] != 1} == {("a2-highgpu-1g", True, Decimal("0.8"))}
    assert not good.warnings


def test_a_missing_extra_names_the_command_that_installs_it(monkeypatch):
    monkeypatch.delitem(sys.modules, "gpuradar.providers.gcp.listings", raising=False)
    monkeypatch.setitem(sys.modules, "google.cloud", None)
    assert 'pip install ".[gcp]"' in look().reasons


def test_importing_the_provider_imports_no_sdk():
    code = "import sys, gpuradar.providers.gcp; print([name for name in sys.modules if name.startswith('google.')])"
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout == "[]\n"
