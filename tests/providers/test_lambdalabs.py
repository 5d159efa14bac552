import csv
from decimal import Decimal

import pytest

from gpuradar.demo import lambdalabs as sample
from gpuradar.demo.server import Response
from gpuradar.offers.accelerators import model
from tests.support.provider_suite import KEY, ProviderSuite, collect, fired
from tests.support.shared import shared_path

H100 = "gpu_8x_h100_sxm5"


class TestLambda(ProviderSuite):
    provider = "lambdalabs"
    secrets = {"LAMBDA_API_KEY": KEY}  # noqa: RUF012
    unpaged = "one reply lists every type"

    def routes(self):
        return [lambda request: sample.answer(request, sample.starting_stock())]

    def tables(self, request, body):
        return [body["data"]]

    def bad_row(self, request, row):
        row["instance_type"]["price_cents_per_hour"] = KEY
        return row

    def unknown_gpu(self, request, row):
        row["instance_type"] |= {"name": self.unknown_machine, "gpu_description": "Z900 (512 GB SXM9)"}
        return row


def look(cloud, after=None, **options):
    return collect(cloud, "lambdalabs", after, **{"secrets": {"LAMBDA_API_KEY": KEY}, **options})


def serve(cloud, machines):
    rows = {name: sample.row(name, machine, machine.regions) for name, machine in machines.items()}
    cloud.routes = [lambda request: Response({"data": rows})]


def machine(run, name):
    return next(offer for offer in run.verdict.offers if offer.instance_name == name)


def stock(run, name):
    return {offer.region: offer.availability for offer in run.verdict.offers if offer.instance_name == name}


def follow(cloud, first, count, **options):
    runs = [first]
    for _ in range(count):
        runs.append(look(cloud, runs[-1], **options))
    return runs


def test_a_type_has_its_price_in_dollars_and_its_hardware(cloud):
    offer = machine(look(cloud), H100)
    assert (offer.price, offer.price_per_gpu, offer.spot) == (Decimal("23.20"), Decimal("2.90"), False)
    assert (offer.gpu_count, offer.gpu_name, offer.gpu_memory, offer.gpu_form) == (8, "H100", 80, "SXM")
    assert (offer.cpu, offer.memory, offer.disk_size, offer.cpu_arch) == (208, 1800, 24189, "x86")


def test_a_gh200_has_an_arm_cpu(cloud):
    assert machine(look(cloud), "gpu_1x_gh200").cpu_arch == "arm"


def test_the_count_comes_from_the_specs_or_else_the_name(cloud):
    a10 = sample.MACHINES["gpu_1x_a10"]
    cpu = sample.MACHINES["cpu_4x_general"]
    serve(cloud, {"cpu_4x_generalx": cpu, "gpu_1x_a10": a10._replace(gpus=2), "gpu_4x_a10": a10._replace(gpus=0)})
    run = look(cloud)
    counts = {(offer.instance_name, offer.gpu_count, offer.gpu_name) for offer in run.verdict.offers}
    assert counts == {("cpu_4x_generalx", 0, None), ("gpu_1x_a10", 2, "A10"), ("gpu_4x_a10", 4, "A10")}


def test_every_type_of_march_2026_is_read(cloud):
    with shared_path("data/lambdalabs/instance-type-facts.tsv").open() as file:
        facts = {row["name"]: row for row in csv.DictReader(file, delimiter="\t") if row["name"].startswith("gpu")}
    machines = {}
    for name, row in facts.items():
        count, card = row["description"].split("x ", 1)
        machines[name] = sample.LambdaType(card, int(count), int(Decimal(row["usd_per_hour"]) * 100), 1, 1, 1)
    serve(cloud, machines)
    offers = look(cloud).verdict.offers
    assert {o.instance_name: o.price for o in offers} == {n: Decimal(r["usd_per_hour"]) for n, r in facts.items()}
    assert all(model(o.gpu_name) and f"({o.gpu_memory} GB" in facts[o.instance_name]["description"] for o in offers)


def test_a_type_that_sells_out_stays_in_its_regions_as_unavailable(cloud):
    first = look(cloud)
    cloud.stock["gpu_1x_a10"] = ["us-west-1"]
    runs = follow(cloud, first, 3)
    assert stock(runs[-1], "gpu_1x_a10") == {"us-east-1": "unavailable", "us-west-1": "available"}
    assert fired("sold_out", runs) == [("gpu_1x_a10", "us-east-1")]


def test_regions_are_remembered_across_a_reply_that_lacks_the_type(cloud):
    first = look(cloud)
    serve(cloud, {H100: sample.MACHINES[H100]})
    second = look(cloud, first)
    assert set(stock(second, "gpu_1x_a10").values()) == {"unknown"}
    serve(cloud, {"gpu_1x_a10": sample.MACHINES["gpu_1x_a10"]._replace(regions=())})
    assert stock(look(cloud, second), "gpu_1x_a10") == {"us-east-1": "unavailable", "us-west-1": "unavailable"}


def test_the_first_stock_of_a_type_fires_once_and_replaces_its_placeholder(cloud):
    first = look(cloud)
    assert stock(first, H100) == {"unknown": "unavailable"}
    cloud.stock[H100] = ["us-east-1"]
    runs = follow(cloud, first, 3)
    assert fired("in_stock", runs) == [(H100, "us-east-1")]
    assert stock(runs[1], H100) == {"us-east-1": "available"}


@pytest.mark.parametrize("regions", [None, ["us-*"], ["us-west-1", "us-east-1"]])
def test_all_sold_out_is_not_empty_and_a_wide_restock_raises_no_false_alarm(cloud, regions):
    cloud.stock.clear()
    first = look(cloud, regions=regions)
    assert [offer.availability for offer in first.verdict.offers] == ["unavailable"] * len(sample.MACHINES)
    cloud.stock |= {name: ["us-east-1"] for name in sample.MACHINES}
    runs = follow(cloud, first, 3, regions=regions)
    assert not any(run.verdict.failures or run.verdict.notices for run in runs)
    assert fired("sold_out", runs) == []
    assert sorted(fired("in_stock", runs)) == sorted((n, "us-east-1") for n in sample.MACHINES if n.startswith("gpu"))
    assert {offer.region for offer in runs[-1].verdict.offers} == {"us-east-1"}


def test_a_configured_region_that_never_had_stock_is_pointed_out(cloud):
    (warning,) = look(cloud, regions=["us-east-1", "us-eats-2"]).warnings
    assert "in us-eats-2:" in warning


def test_an_empty_reply_fires_no_sold_out_alert(cloud):
    first = look(cloud)
    serve(cloud, {})
    runs = follow(cloud, first, 3)
    assert "empty" in runs[-1].reasons
    assert fired("sold_out", runs) == []


def test_either_variable_holds_the_key_and_a_refusal_names_the_one_used(cloud):
    assert look(cloud, secrets={"LAMBDALABS_TOKEN": KEY}).requests[0].headers["authorization"] == f"Bearer {KEY}"
    assert "set LAMBDA_API_KEY or LAMBDALABS_TOKEN" in look(cloud, secrets={}).reasons
    cloud.routes = [lambda request: Response({}, 401)]
    assert "check LAMBDALABS_TOKEN" in look(cloud, secrets={"LAMBDALABS_TOKEN": KEY}).reasons


def test_a_misspelt_region_fails_and_keeps_the_catalog_though_placeholders_match(cloud):
    first = look(cloud)
    second = look(cloud, first, regions=["typo"])
    assert "typo" in second.reasons
    assert second.offers == first.offers
