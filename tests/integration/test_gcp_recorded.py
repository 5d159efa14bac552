"""GCP against recorded replies, and against totals that others published."""

import csv
import gzip
import json
from collections import defaultdict
from decimal import Decimal
from functools import cache

import pytest
import yaml

from gpuradar.demo.server import Response
from gpuradar.providers.gcp.rates import part_of
from gpuradar.providers.gcp.tables import family_of, gpu_machines
from tests.support import sample_gcp as sample
from tests.support.gcp import listing, look, machine, prices
from tests.support.shared import shared_path

CUTS = ("skus_cut_a100_2023.json", "skus_cut_l4_2026-11.json", "skus_cut_cpu_2023.json", "skus_cut_2020.json")
# The published tables' names for cards, as keys of the patterns and of the bundles.
CARDS = {
    "a100": "nvidia-tesla-a100",
    "a100.80gb": "nvidia-a100-80gb",
    "h100.80gb": "nvidia-h100-80gb",
    "h100.80gb.mega": "nvidia-h100-mega-80gb",
    "l4": "nvidia-l4",
    "rtx6000": "nvidia-rtx-pro-6000",
} | {name: f"nvidia-tesla-{name}" for name in ("k80", "p100", "p4", "t4", "v100")}
FAMILIES = {"compute.optimized": "c2", "memory.optimized": "m1", "m4-ultramem-224": "m4ultramem224"}


def text(name):
    data = shared_path(f"data/gcp/{name}").read_bytes()
    return (gzip.decompress(data) if name.endswith(".gz") else data).decode()


def recorded_skus():
    cuts = (json.loads(text(name)) for name in CUTS)
    return [sku for cut in cuts for sku in (cut["skus"] if isinstance(cut, dict) else cut)]


def by_zone(name, row_of):
    zones = defaultdict(list)
    for row in csv.DictReader(text(name).splitlines(), delimiter=";"):
        zones[row["ZONE"]].append(row_of(row))
    return zones


def listed_machine(row):
    deprecated = {"deprecated": {"state": row["DEPRECATED"]}} if row["DEPRECATED"] else {}
    return machine(row["NAME"], int(row["CPUS"]), float(row["MEMORY_GB"]), **deprecated)


@cache
def bundles():
    return yaml.safe_load(text("machine_bundles.yml"))["compute"]["instance"]


def test_the_recorded_skus_give_googles_totals_in_the_zones_that_list_the_machine():
    machines = by_zone("machine_types_by_zone.csv.gz", listed_machine)
    run = look(
        listing(recorded_skus(), machines, by_zone("accelerator_types_by_zone.csv", lambda r: {"name": r["NAME"]}))
    )
    for name, price in (("a2-highgpu-1g", "3.673385"), ("g2-standard-4", "0.706832"), ("f1-micro", "0.0076")):
        found = prices(run, name)
        assert found["us-central1-a", "on-demand"] == Decimal(price)
        assert all(name in {row["name"] for row in machines[zone]} for zone, _ in found)
    assert not prices(run, "a2-ultragpu-1g"), "its card has no recorded SKU"
    assert not prices(run, "e2-standard-2"), "its recorded SKUs are in rupiah"
    assert "4 SKUs are not priced in USD and were not used" in run.warnings
    assert not run.verdict.failures
    assert not run.verdict.bad_rows


def test_a_recorded_page_of_machine_types_is_read_with_its_empty_zones():
    page = json.loads(text("machine_types_aggregated_2018.json.gz"))
    a2 = {"zones/us-east1-b": json.loads(text("machine_types_cut_a2.json"))["items"]}

    def pages(request):
        if not request.path.endswith("machineTypes"):
            return None
        return Response({"items": a2} if request.query.get("pageToken") == page["nextPageToken"] else page)

    run = look(pages, listing(recorded_skus(), {}))
    assert prices(run, "f1-micro")["us-central1-a", "on-demand"] == Decimal("0.0076")
    assert prices(run, "a2-megagpu-16g") == {("us-east1-b", "on-demand"): Decimal("55.739504")}
    assert not run.verdict.failures
    assert not run.verdict.bad_rows


def expected_part(key):
    """What a key of the published patterns stands for; None for a SKU that must not price a machine."""
    if key.startswith("gce.storage.ssd.local") and not key.endswith("y"):
        return f"{key.removeprefix('gce.storage.ssd.local').strip('.')} local ssd".strip()
    if not key.startswith("gce.compute.") or any(
        word in key for word in (".1y", ".3y", "reserved", "custom", "premium")
    ):
        return None
    kind, name = key.removeprefix("gce.compute.").split(".", 1)
    if kind == "gpu":
        return CARDS[name]
    whole = {"f1": "f1-micro", "g1": "g1-small"}
    return whole.get(name) or f"{FAMILIES.get(name, name)} {'core' if kind == 'cpu' else 'ram'}"


def filled_in(pattern, key):
    """A description that fits the pattern, in the form of the recorded ones."""
    start = pattern.removesuffix("%").replace("%", " Core in Americas for ")
    if key.startswith(("gce.compute.cpu", "gce.compute.ram")) and not start.endswith(("Core", "Ram", "CPU")):
        start += " Core" if ".cpu." in key else " Ram"
    for tail in (" running in", " running"):
        start = start.removesuffix(tail)
    if " attached" in start:
        start = start.partition(" attached")[0] + " attached to Spot Preemptible VMs"
    return f"{start} running in Americas"


def test_every_published_description_pattern_names_the_right_part_or_none():
    rows = [row for row in csv.DictReader(text("sku_description_patterns.csv").splitlines()) if row["SKU_DESCRIPTION"]]
    wrong = {}
    for row in rows:
        key, description = row["MAPPING"], filled_in(row["SKU_DESCRIPTION"], row["MAPPING"])
        part = expected_part(key.removesuffix(".spot"))
        if part_of(description) != (part and (part, key.endswith(".spot"))):
            wrong[key] = description, part_of(description)
    assert len(rows) > 350
    assert not wrong


def test_our_gpu_machines_agree_with_the_published_bundles():
    published = {
        name: (accelerator, bundle[key.replace(".", "-")], bundle.get("local-ssd", 0))
        for name, bundle in bundles().items()
        for key, accelerator in CARDS.items()
        if key.replace(".", "-") in bundle
    }
    assert len(published) == 29
    assert {name: gpu_machines()[name][:3] for name in published} == published


# No recording holds a whole catalog, so rates are solved from a few published totals, and must then give the rest.
# By SKU name: two machines that give the core and RAM rates.
SOLVED_FROM = {
    "E2": ("e2-standard-32", "e2-highcpu-32"),
    "N1 Predefined": ("n1-standard-96", "n1-highmem-96"),
    "N2": ("n2-standard-96", "n2-highcpu-96"),
    "N2D AMD": ("n2d-standard-96", "n2d-highcpu-96"),
    "N4": ("n4-standard-80", "n4-highcpu-80"),
    "C2D AMD": ("c2d-standard-112", "c2d-highcpu-112"),
    "C3": ("c3-standard-176", "c3-highcpu-176"),
    "C3D": ("c3d-standard-360", "c3d-highmem-360"),
    "C4": ("c4-standard-192", "c4-highcpu-192"),
    "C4A Arm": ("c4a-standard-72", "c4a-highcpu-72"),
    "C4D": ("c4d-standard-384", "c4d-highcpu-384"),
}
# Within these, cores and RAM grow together, so any split serves: two machines give the host's and the card's rate.
GPUS_SOLVED_FROM = {
    "G2": ("Nvidia L4 GPU", "g2-standard-32", "g2-standard-96"),
    "A2": ("Nvidia Tesla A100 GPU", "a2-highgpu-8g", "a2-megagpu-16g"),
}


def solve(totals, names, second):
    (a, b, x), (c, d, y) = ((bundles()[name]["cpu"], second(name), totals[name]) for name in names)
    return (x * d - b * y) / (a * d - b * c), (a * y - x * c) / (a * d - b * c)


def solved_skus(region, totals):
    def sku(name, price, unit="h"):
        return sample.sku(f"{name} running in Americas", Decimal(price), [region], unit)

    for family, names in SOLVED_FROM.items():
        if totals.keys() >= set(names):
            core, ram = solve(totals, names, lambda name: bundles()[name]["ram"])
            yield from (sku(f"{family} Instance Core", core), sku(f"{family} Instance Ram", ram, "GiBy.h"))
    for family, (card, *names) in GPUS_SOLVED_FROM.items():
        if totals.keys() >= set(names):
            ram = 0.004
            rest = {name: totals[name] - ram * bundles()[name]["ram"] for name in names}
            core, rate = solve(rest, names, lambda name: bundles()[name].get("l4") or bundles()[name]["a100"])
            yield from (sku(f"{family} Instance Core", core), sku(f"{family} Instance Ram", ram, "GiBy.h"))
            yield sku(card, rate)


def page_totals():
    regions = json.loads(text("truth_pricing_pages_2026-03.json.gz"))["prices"]
    return {
        region: {name: price["on_demand"] for name, price in machines.items() if "on_demand" in price}
        for region, machines in regions.items()
    }


def api_machine(name):
    bundle = bundles()[name]
    return machine(name, 2 if name in ("e2-micro", "e2-small", "e2-medium") else int(bundle["cpu"]), bundle["ram"])


def test_rates_solved_from_two_sizes_give_the_other_totals_on_googles_pages():
    totals = page_totals()
    skus = [sku for region, known in totals.items() for sku in solved_skus(region, known)]
    machines = {
        f"{region}-a": [api_machine(name) for name in known if name in bundles() and family_of(name)]
        for region, known in totals.items()
    }
    offers = look(listing(skus, machines)).verdict.offers
    offers = [offer for offer in offers if not offer.variant]
    errors = defaultdict(float)
    for offer in offers:
        error = abs(float(offer.price) / totals[offer.region][offer.instance_name] - 1)
        errors[offer.instance_name] = max(errors[offer.instance_name], error)
    assert (len(offers), sum(offer.has_accelerator for offer in offers)) == (10283, 528)
    # The pages' totals for these fit another amount of memory than the machines have.
    odd = {"n4-highcpu-48", *(f"c3d-highcpu-{cpu}" for cpu in (30, 60, 90, 180, 360))}
    assert {name for name, error in errors.items() if error > 0.001} == odd
    assert max(errors.values()) < 0.01


def test_a2_ultra_totals_on_googles_pages_include_the_bundled_ssd():
    # Only the host's SKUs are recorded: these two are written here.
    card = sample.sku("Nvidia Tesla A100 80GB GPU running in Americas", Decimal("3.92808"), ["us-central1"])
    ssd = sample.sku(sample.SSD, Decimal("0.08"), ["us-central1"], "GiBy.mo")
    names = [f"a2-ultragpu-{count}g" for count in (1, 2, 4, 8)]
    run = look(listing([*recorded_skus(), card, ssd], {"us-central1-a": list(map(api_machine, names))}))
    expected = {name: page_totals()["us-central1"][name] for name in names}
    assert {o.instance_name: float(o.price) for o in run.verdict.offers} == pytest.approx(expected, rel=1e-5)
