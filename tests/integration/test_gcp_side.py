"""GCP's terms and preemption rates. No SKU of a plan was recorded, so these are worded as other clients report them."""

import csv
import gzip
import json
import re
from contextlib import suppress
from decimal import Decimal

import pytest

from gpuradar.demo.server import Response, Server
from gpuradar.offers.offer import Offer
from gpuradar.providers.errors import ProviderError
from gpuradar.providers.gcp import collect, interruptions, preemptions, terms
from gpuradar.providers.gcp.plan_book import plan_part
from gpuradar.terms.sustained import sustained_cost
from tests.support import sample_gcp as sample
from tests.support.gcp import PROJECT, listing, machine, service_account_key
from tests.support.network import context_for
from tests.support.shared import shared_path

REGION, ZONE = "us-central1", "us-central1-a"
YEAR = 8760

# Rates chosen to give us-central1's known totals: on demand, for 1 year and for 3 years.
PARTS = {
    ("A2 Instance Core", "A2 Cpu"): ("0.031611", "0.019915", "0.011064"),
    ("A2 Instance Ram", "A2 Ram"): ("0.004237", "0.002669", "0.001483"),
    ("Nvidia Tesla A100 GPU",): ("2.933908", "1.848362", "1.026885"),
    ("Nvidia Tesla A100 80GB GPU",): ("3.92808", "0", "0"),
    ("G2 Instance Core", "G2 Cpu"): ("0.024988212", "0.015742574", "0.011244695"),
    ("G2 Instance Ram", "G2 Ram"): ("0.002927448", "0.001844292", "0.001317352"),
    ("Nvidia L4 GPU",): ("0.560040239", "0.352825351", "0.252018108"),
    ("G4 Instance Core", "G4 Cpu"): ("0.04891", "0.03375", "0.02152"),
    ("G4 Instance Ram", "G4 Ram"): ("0.00587", "0.00405", "0.00258"),
    ("RTX 6000 96GB",): ("1.09565", "0.756", "0.48209"),
    ("SSD backed Local Storage", "Local SSD"): ("0.08", "0.0504", "0.036"),
    ("N1 Predefined Instance Core", "Cpu"): ("0.031611", "0.019915", "0.014225"),
    ("N1 Predefined Instance Ram", "Ram"): ("0.004237", "0.002669", "0.001907"),
    ("Nvidia Tesla T4 GPU",): ("0.35", "0.22", "0.16"),
    ("A3 Instance Core", "A3 Cpu"): ("0.025498", "0.0177", "0.0112"),
    ("A3 Instance Ram", "A3 Ram"): ("0.00222", "0.0015", "0.001"),
    ("Nvidia H100 80GB GPU",): ("9.796627", "6.809978175", "4.295861324"),
    ("A4 Nvidia B200 (1 gpu slice)",): ("16", "11", "7"),
}
SCHEDULED = {
    "Nvidia H100 80GB GPU attached to DWS Defined Duration VMs running in Americas": "4.200761",
    "DWS Defined Duration A3 Core running in Americas": "0.010934",
    "DWS Defined Duration A3 Ram running in Americas": "0.000952",
    "DWS Defined Duration SSD backed Local Storage running in Americas": "0.08",
    "Reserved Nvidia H100 80GB GPU in Americas in Calendar Mode": "4.57",
    "DWS Calendar Mode A4 Nvidia B200 (1 gpu slice) in Americas": "11.28",
    "Reserved Nvidia Tesla A100 GPU in Americas": "0",
}
MACHINES = [
    machine("a2-highgpu-1g", 12, 85),
    machine("a2-ultragpu-1g", 12, 170),
    machine("a3-highgpu-1g", 26, 234),
    machine("a3-highgpu-8g", 208, 1872),
    machine("a4-highgpu-8g", 224, 3968),
    machine("g2-standard-4", 4, 16),
    machine("g4-standard-48", 48, 180),
    machine("n1-standard-8", 8, 30),
]


def sku(description, price, usage=""):
    unit = "GiBy.mo" if "SSD" in description else "GiBy.h" if "Ram" in description else "h"
    return sample.sku(description, Decimal(price), [REGION], unit, usage)


def catalog():
    rows = [sku(*pair) for pair in SCHEDULED.items()]
    for names, (listed, one, three) in PARTS.items():
        place = "running in Americas" if "GPU" in names[-1] else "in Americas"
        rows += [
            sku(f"{names[0]} running in Americas", listed),
            sku(f"Spot Preemptible {names[0]} running in Americas", Decimal(listed) / 2),
            sku(f"Commitment v1: {names[-1]} {place} for 1 Year", one, "Commit1Yr"),
            sku(f"Commitment v1: {names[-1]} {place} for 3 Year{'s' * ('GPU' in names[-1])}", three, "Commit3Yr"),
        ]
    return rows


def context_of(server, **fields):
    return context_for(server, secrets={"GCP_CREDENTIALS_JSON": service_account_key()}, **fields)


def read(skus, *, same_collection=True):
    """The terms, and how often the billing catalog was asked for."""
    with Server(listing(skus, {ZONE: MACHINES}, {ZONE: [{"name": "nvidia-tesla-t4"}]})) as server:
        context = context_of(server)
        (whole,) = collect(context).readings.values()
        assert not whole.unreadable
        context = context if same_collection else context_of(server)
        context.previous = whole.offers
        return terms(context), sum(request.path == sample.SKUS for request in server.requests)


@pytest.fixture(scope="module")
def reading():
    reading, downloads = read(catalog())
    assert (reading.failures, downloads) == ({}, 1)
    return reading


def of(reading, name, purchase, variant=""):
    return [t for t in reading.rows if (t.instance_name, t.purchase, t.variant) == (name, purchase, variant)]


@pytest.mark.parametrize(
    ("name", "variant", "one", "three"),
    [
        ("g2-standard-4", "", "0.445304", "0.318075"),
        ("a2-highgpu-1g", "", "2.314207", "1.285708"),
        ("a3-highgpu-8g", "", "61.383672", "38.864381"),
        ("g4-standard-48", "", "3.105", "1.97945"),
        ("n1-standard-8", "2x-nvidia-tesla-t4", "0.67939", "0.49101"),
        ("a4-highgpu-8g", "", "88", "56"),
    ],
)
def test_committed_use_is_the_sum_of_the_parts(reading, name, variant, one, three):
    found = {term.hours: term.hourly for term in of(reading, name, "committed", variant)}
    assert found == {YEAR: Decimal(one), 3 * YEAR: Decimal(three)}


@pytest.mark.parametrize("name", ["a2-ultragpu-1g", "a3-highgpu-1g", "n1-standard-8"])
def test_a_part_at_zero_a_machine_that_is_not_sold_so_and_a_cpu_machine_have_no_commitment(reading, name):
    assert of(reading, name, "committed") == []


def test_only_an_n1_with_cards_earns_sustained_use(reading):
    sustained = [term for term in reading.rows if term.purchase == "on-demand"]
    assert {(t.instance_name, t.plan, t.hours) for t in sustained} == {("n1-standard-8", "sustained-use", 0)}
    (term,) = of(reading, "n1-standard-8", "on-demand", "1x-nvidia-tesla-t4")
    assert sustained_cost(term.hourly, 730) == Decimal("194.178978") + Decimal("0.35") * 511


def test_flex_start_runs_for_a_week_at_most_and_covers_machines_that_are_not_sold_on_demand(reading):
    (term,) = of(reading, "a3-highgpu-8g", "flex-start")
    assert (term.hourly, term.hours, term.most_hours) == (Decimal("38.320038"), 0, 168)
    assert [term.hourly for term in of(reading, "a3-highgpu-1g", "flex-start")] == [Decimal("4.790005")]


def test_calendar_mode_needs_every_part(reading):
    (term,) = (term for term in reading.rows if term.purchase == "capacity-block")
    assert (term.instance_name, term.plan, term.hourly) == ("a4-highgpu-8g", "calendar", Decimal("90.24"))
    assert (term.hours, term.least_hours, term.most_hours) == (0, 24, 2160)


def test_calendar_mode_is_only_for_eight_gpus():
    parts = {"A3 Core": "0.01", "A3 Ram": "0.001", "SSD backed Local Storage": "0.073"}
    more = [sku(f"Reserved {name} in Americas in Calendar Mode", price) for name, price in parts.items()]
    reading, _ = read(catalog() + more)
    assert [term.hourly for term in of(reading, "a3-highgpu-8g", "capacity-block")] == [Decimal("41.112")]
    assert of(reading, "a3-highgpu-1g", "capacity-block") == []


def test_terms_asked_for_alone_read_the_catalog_themselves(reading):
    assert read(catalog(), same_collection=False) == (reading, 2)


@pytest.mark.parametrize(
    "change",
    [
        lambda row: row | {"serviceRegions": None},
        lambda row: json.loads(json.dumps(row).replace("USD", "EUR")),
        lambda row: json.loads(json.dumps(row).replace('"h"', '"mo"')),
        lambda row: json.loads(json.dumps(row).replace('"units": "0"', '"units": "250"')),
    ],
)
def test_a_wrong_sku_of_a_plan_fails_that_purchase_and_costs_no_price(change):
    wrong = "Commitment v1: Nvidia L4"
    reading, _ = read([change(row) if row["description"].startswith(wrong) else row for row in catalog()])
    assert list(reading.failures) == [(REGION, "committed")]
    assert (of(reading, "g2-standard-4", "committed"), len(of(reading, "a2-highgpu-1g", "committed"))) == ([], 2)


@pytest.mark.parametrize(
    ("description", "part"),
    [
        ("Commitment v1: Nvidia Tesla A100 80GB GPU running in Americas for 1 Year", "nvidia-a100-80gb"),
        ("Commitment v1: Nvidia H100 80GB Mega GPU running in Netherlands for 3 Years", "nvidia-h100-mega-80gb"),
        ("Commitment v1: A3Plus Cpu in Salt Lake City for 1 Year", "a3plus core"),
        ("Commitment - dollar based v1: GCE for 1 year", None),
        ("Commitment v1: Memory-optimized Cpu in Americas for 1 Year", None),
        ("Commitment v1: A2 Sole Tenancy Cpu in Americas for 1 Year", None),
        ("Commitment v1: SLES for SAP for VM with 4 VCPU for 1 Year", None),
        ("Committed Use Discount Premium for G2 Custom Instance Core running in Americas", None),
        ("Reserved A3 Core in Americas", None),
    ],
)
def test_a_description_names_exactly_one_part(description, part):
    assert plan_part(description) == (part and (part, "committed"))


def test_the_reported_wordings_of_flex_start_and_calendar_mode_are_understood():
    with shared_path("data/gcp/dws_rates.csv").open() as file:
        found = [plan_part(row["description"]) for row in csv.DictReader(file)]
    flex = ["nvidia-h100-80gb", "a3 core", "a3 ram", "local ssd", "nvidia-h100-mega-80gb", "g4 slice"]
    calendar = ["nvidia-h100-mega-80gb", "nvidia-h100-80gb", "a4 slice"]
    assert found == [*((part, "flex-start") for part in flex), *((part, "capacity-block") for part in calendar), None]


def test_commitments_equal_a_third_partys_sums_for_every_size():
    with gzip.open(shared_path("data/gcp/machine_types_by_region.csv.gz"), "rt") as file:
        sizes = {
            row["NAME"]: (int(row["CPUS"]), float(row["MEMORY_GB"])) for row in csv.DictReader(file, delimiter=";")
        }
    with shared_path("data/gcp/truth_commitments_2026-07-30.csv").open() as file:
        rows = [row for row in csv.DictReader(file) if row["region"] == REGION]
    rows = [row for row in rows if not re.fullmatch("a3-highgpu-[124]g", row["machine"])]  # not sold so
    with Server(
        listing(catalog(), {ZONE: [machine(row["machine"], *sizes[row["machine"]]) for row in rows]})
    ) as server:
        context = context_of(server)
        context.previous = collect(context).readings["*"].offers
        reading = terms(context)
    assert len(rows) == 22
    for row in rows:
        expected = [float(row[column]) for column in ("commit_1y", "commit_3y") if row[column]]
        assert [float(t.hourly) for t in of(reading, row["machine"], "committed")] == pytest.approx(expected, rel=1e-5)


def spot(name="a2-highgpu-1g", region=REGION, **fields):
    return Offer("gcp", name, region, Decimal(1), True, f"{region}-a", gpu_name="A100", gpu_count=1)._replace(**fields)


def history(*rates):
    """A reply as the SDK's own model writes it."""
    from google.cloud.compute_v1 import CapacityHistoryResponse

    interval = {"start_time": "2026-08-01T07:00:00Z", "end_time": "2026-08-02T07:00:00Z"}
    days = [{"interval": interval, "preemption_rate": rate} for rate in rates]
    return Response(CapacityHistoryResponse.to_json(CapacityHistoryResponse(preemption_history=days)))


def bands(answer, offers):
    """The reading, and the requests for it. `answer` gets a request's region and machine type."""
    asked = []

    def route(request):
        if request.path.endswith("capacityHistory") and request.headers["authorization"] == f"Bearer {sample.TOKEN}":
            asked.append(request)
            return answer(request.path.split("/")[-3], json.loads(request.body)["instanceProperties"]["machineType"])
        return sample.answer(request, {})

    with Server(route) as server:
        return interruptions(context_of(server, previous=offers)), asked


@pytest.mark.parametrize(
    ("rate", "band"),
    [("0", "<5%"), ("0.05", "5-10%"), ("0.1", "10-15%"), ("0.15", "15-20%"), ("0.2", "15-20%"), ("0.201", ">20%")],
)
def test_a_rate_falls_in_one_of_five_bands(rate, band):
    assert preemptions.band_of(Decimal(rate)) == band


def test_the_band_is_of_the_mean_day_and_each_type_and_region_is_asked_about_once():
    others = [spot(zone="us-central1-b"), spot("n1-standard-8", variant="1x-t4"), spot("g2-standard-4", spot=False)]
    reading, asked = bands(lambda *_: history(0.0, 0.02, 0.31, None), [spot(), *others])
    assert (reading.rows, len(asked)) == ([("gcp", "a2-highgpu-1g", REGION, "10-15%")], 1)


def test_the_request_is_the_one_that_the_sdk_makes():
    from google.cloud import compute_v1

    from gpuradar.providers.gcp.collector import account_of

    _, (ours,) = bands(lambda *_: history(0.1), [spot()])
    body = compute_v1.CapacityHistoryRequest.from_json(ours.body)  # it refuses an unknown field
    assert body.types[0] in body.Types.__members__
    scheduling = body.instance_properties.scheduling
    assert scheduling.provisioning_model == scheduling.ProvisioningModel.SPOT.name
    with Server(lambda request: sample.answer(request, {}) or history()) as server:
        client = account_of(context_of(server)).client(compute_v1.AdviceClient)
        client.capacity_history(project=PROJECT, region=REGION, capacity_history_request_resource=body)
    theirs = server.requests[-1]
    assert (ours.method, ours.path, json.loads(ours.body)) == (theirs.method, theirs.path, json.loads(theirs.body))


def test_a_type_without_rates_is_unknown_and_a_region_fails_alone():
    by_type = {"a": Response({}, 400), "b": Response({}, 404), "c": history(), "d": history(0.5)}
    by_region = {"africa-south1": Response({}, 403), "europe-west4": history(7.0), "us-east1": Response("<html>")}
    offers = [spot(name, region) for name in by_type for region in (REGION, *by_region)]
    reading, _ = bands(lambda region, name: by_region.get(region) or by_type[name], offers)
    assert reading.rows == [("gcp", "d", REGION, ">20%")]
    assert set(reading.failures) == {(region, "*") for region in by_region}


@pytest.mark.parametrize(("status", "reason"), [(403, "compute.advice.capacityHistory"), (404, "HTTP 404")])
def test_a_refusal_of_every_call_fails_the_whole(status, reason):
    with pytest.raises(ProviderError, match=reason) as error:
        bands(lambda *_: Response({"error": sample.TOKEN}, status), [spot()])
    assert sample.TOKEN not in str(error.value)


@pytest.mark.parametrize("status", [403, 429])
def test_a_refusal_is_not_tried_on_every_region(status, monkeypatch):
    monkeypatch.setattr(preemptions, "WORKERS", 1)
    refused = set()

    def refuse(region, name):
        refused.add(region)
        return Response({}, status)

    with suppress(ProviderError):
        bands(refuse, [spot(region=f"region{number}") for number in range(40)])
    assert 0 < len(refused) <= 8


def test_regions_past_the_limit_of_calls_fail_and_so_keep_their_rows(monkeypatch):
    monkeypatch.setattr(preemptions, "MOST_CALLS", 2)
    reading, asked = bands(lambda *_: history(0.1), [spot(region=region) for region in "abc"])
    ((left, _),) = reading.failures
    assert (len(asked), sorted([left, *(row.region for row in reading.rows)])) == (2, ["a", "b", "c"])
