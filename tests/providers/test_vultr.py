"""The sample is made up, in the format that other clients describe."""

from decimal import Decimal

import pytest

from gpuradar.demo.server import Response, Server
from tests.support.provider_suite import KEY, ProviderSuite, collect

A40, H100, CPU = "vcg-a40-24c-120g-48vram", "vbm-112c-2048gb-8-h100-gpu", "vc2-2c-4gb"
KEYED = {"VULTR_API_KEY": KEY}


def plan(name=A40, **fields):
    listed = {"id": name, "type": name[:3], "hourly_cost": 1.712, "hourly_cost_preemptible": 1.2, "ram": 122880}
    return listed | {"locations": ["ewr"], "location_cost": [], "deploy_preemptible": False} | fields


def vultr(*plans, **stock):
    """`stock` gives the plans that each region has, beside one that all have."""

    def answer(request):
        path = request.path.removeprefix("api.vultr.com/v2/")
        if path.endswith("/availability"):
            return Response({"available_plans": ["vc2-1c-1gb", *stock.get(path.split("/")[1], ())]})
        rows = [row for row in plans if row["id"].startswith("vbm") == (path == "plans-metal")]
        return Response({path.replace("-", "_"): rows, "meta": {"links": {"next": ""}}})

    return answer


class TestVultr(ProviderSuite):
    provider = "vultr"
    secrets = KEYED

    def routes(self):
        names = (A40, "vcg-a16-2c-8g-2vram", CPU, H100, "vbm-72c-480gb-gh200-gpu", "vbm-4c-32gb")
        return [vultr(*map(plan, names), ewr=[A40, H100])]

    def tables(self, request, body):
        return [body[name] for name in ("plans", "plans_metal") if name in body]

    def page(self, request, body):
        (rows,) = self.tables(request, body)
        later = request.query.get("cursor") == "bmV4dA=="
        rows[:] = rows[2:] if later else rows[:2]
        return Response(body | {"meta": {"links": {"next": "" if later else "bmV4dA=="}}})

    def bad_row(self, request, row):
        return row | {"hourly_cost": KEY}

    def unknown_gpu(self, request, row):
        return plan(f"{row['id'][:3]}-z900", gpu_type="NVIDIA_Z900", gpu_count=8)

    def is_optional(self, request):
        return request.path.endswith("availability")


def look(cloud, *routes, **options):
    cloud.routes = list(routes)
    return collect(cloud, "vultr", **options)


def stock(run, name=A40):
    return {offer.region: offer.availability for offer in run.verdict.offers if offer.instance_name == name}


def asked(run):
    return [request.path.split("/")[3] for request in run.requests if request.path.endswith("availability")]


@pytest.mark.parametrize(
    ("name", "fields", "expected"),
    [
        ("vcg-a16-2c-8g-2vram", {"gpu_type": "NVIDIA_A16", "gpu_count": "1/8", "gpu_vram_gb": 2}, ("A16", 1 / 8, 16)),
        ("vcg-a40-1c-5g-2vram", {"gpu_count": 1}, ("A40", 1 / 24, 48)),
        ("vcg-a100-6c-60g-40vram", {"gpu_type": "NVIDIA_A100", "gpu_vram_gb": 40}, ("A100", 1 / 2, 80)),
        ("vcg-a100-96c-960g-640vram", {"type": "vdm"}, ("A100", 8, 80)),
        ("vcg-a100-96c-896g-320vram", {"gpu_count": 8}, ("A100", 8, 40)),
        ("vcg-b200-248c-2826g-1536vram", {"type": "vdm"}, ("B200", 8, 180)),
        ("vcg-mi325x-252c-2872g-1536vram", {"type": "vdm"}, ("MI325X", 8, 256)),
        ("vcg-l40s-32c-375g-96vram", {"gpu_count": "2"}, ("L40S", 2, 48)),
        ("vcg-z900-8c-64g-512vram", {}, ("z900", None, None)),
        ("vbm-48c-1024gb-4-a100-gpu", {}, ("A100", 4, 80)),
        ("vbm-64c-2048gb-8-l40-gpu", {}, ("L40S", 8, 48)),
        ("vbm-72c-480gb-gh200-gpu", {}, ("GH200", 1, 96)),
        (H100, {"gpu_type": "NVIDIA_H100", "gpu_count": 8, "gpu_vram_gb": 640}, ("H100", 8, 80)),
        (H100, {"gpu_type": "NVIDIA_H100", "gpu_count": 8, "gpu_vram_gb": 80}, ("H100", 8, 80)),
        (CPU, {"gpu_count": None}, (None, 0, None)),
    ],
)
def test_a_plan_has_its_model_its_count_and_the_memory_of_one_whole_card(cloud, name, fields, expected):
    (offer,) = look(cloud, vultr(plan(name, **fields))).verdict.offers
    assert (offer.gpu_name, offer.gpu_count, offer.gpu_memory) == expected


def test_a_slice_is_priced_per_whole_gpu(cloud):
    (offer,) = look(cloud, vultr(plan("vcg-a40-1c-5g-2vram", hourly_cost=0.075))).verdict.offers
    assert (offer.price, offer.price_per_gpu) == (Decimal("0.075"), Decimal("1.8"))


def test_bare_metal_has_its_threads_and_all_its_disks(cloud):
    metal = plan(H100, cpu_count=112, cpu_threads=224, cpu_manufacturer="Intel", ram=2097152, disk=960, disk_count=2)
    (offer,) = look(cloud, vultr(metal)).verdict.offers
    assert (offer.cpu, offer.memory, offer.disk_size, offer.cpu_arch) == (224, 2048, 1920, "x86")


@pytest.mark.parametrize(
    ("on_demand", "spot", "expected"),
    [(True, False, ["1.712", "2.5"]), (False, True, ["1.2", "2"]), (True, True, ["1.712", "1.2", "2.5", "2"])],
)
def test_only_deployable_markets_are_listed_each_at_its_location_s_cost(cloud, on_demand, spot, expected):
    listed = plan(locations=["ewr", "", "sao"], deploy_ondemand=on_demand, deploy_preemptible=spot)
    listed["location_cost"] = {"sao": {"hourly_cost": 2.5, "hourly_cost_preemptible": 2}}
    run = look(cloud, vultr(listed, plan("vc2-1c-0.5gb-free", hourly_cost=0)))
    assert ([str(offer.price) for offer in run.verdict.offers], run.verdict.bad_rows) == (expected, {})


def test_stock_is_asked_for_only_in_wanted_regions_with_gpus(cloud):
    route = vultr(plan(locations=["blr", "ewr", "fra"]), plan(CPU, locations=["ams"]), ewr=[A40])
    run = look(cloud, route, regions=["ams", "blr", "ewr"])
    assert asked(run) == ["blr", "ewr"]
    assert (stock(run), stock(run, CPU)) == ({"blr": "unavailable", "ewr": "available"}, {"ams": "unknown"})


@pytest.mark.parametrize(("secrets", "expected"), [({}, "unknown"), (KEYED, "unavailable")])
def test_a_family_that_no_answer_names_is_sold_out_only_with_a_key(cloud, secrets, expected):
    assert stock(look(cloud, vultr(plan()), secrets=secrets)) == {"ewr": expected}


def test_a_key_finds_stock_in_a_region_that_the_plan_does_not_name(cloud):
    route = vultr(plan(locations=[]), plan(CPU, locations=["blr"]), blr=[A40])
    assert stock(look(cloud, route)) == {"unknown": "unknown"}
    assert stock(look(cloud, route, secrets=KEYED)) == {"blr": "available"}


def test_a_plan_stays_in_a_region_that_it_has_left_unless_it_had_its_own_cost_there(cloud):
    costs = {"sao": {"hourly_cost": 2.5}}
    run = look(cloud, vultr(plan(locations=["blr", "ewr", "sao"], location_cost=costs)))
    for _ in range(2):
        run = look(cloud, vultr(plan(), ewr=[A40]), after=run)
    assert stock(run) == {"blr": "unavailable", "ewr": "available"}


@pytest.mark.parametrize("reply", [Response({}, 500), Response({"available_plans": []})], ids=["error", "empty"])
def test_a_region_whose_stock_fails_loses_only_its_stock(cloud, reply):
    route = vultr(plan(locations=["blr", "ewr"]), ewr=[A40])
    run = look(cloud, lambda request: reply if "/blr/" in request.path else None, route)
    assert stock(run) == {"blr": "unknown", "ewr": "available"}
    assert run.warnings[0].startswith("stock is unknown in blr:")


def test_a_refused_key_is_tried_once_and_costs_no_price(cloud):
    route = vultr(plan(locations=["blr", "ewr"]))
    run = look(cloud, lambda r: Response({}, 401) if "authorization" in r.headers else None, route, secrets=KEYED)
    assert (asked(run), stock(run)) == (["blr"], {"blr": "unknown", "ewr": "unknown"})
    assert "check VULTR_API_KEY" in run.warnings[0]


def test_an_empty_list_of_bare_metal_keeps_the_last_good_offers(cloud):
    first = look(cloud, vultr(plan(), plan(H100)))
    second = look(cloud, vultr(plan()), after=first)
    assert (second.offers, "bare metal" in second.reasons) == (first.offers, True)


def test_a_list_that_never_ends_fails(cloud):
    endless = Response({"plans": [plan()], "meta": {"links": {"next": "again"}}})
    assert "does not end" in look(cloud, lambda request: endless).reasons


def test_a_missing_list_of_bare_metal_fails_only_once_it_has_had_offers():
    plans = [{"id": name, "hourly_cost": 1, "locations": ["ewr"]} for name in (CPU, "vbm-4c-32gb")]
    lists = {"plans": Response({"plans": plans[:1]}), "plans-metal": Response({"plans_metal": plans[1:]})}
    with Server(lambda request: lists.get(request.path.rpartition("/")[2])) as server:
        both = collect(server, "vultr")
        del lists["plans-metal"]
        first, later = collect(server, "vultr"), collect(server, "vultr", both)
    assert [offer.instance_name for offer in first.verdict.offers] == [CPU]
    assert "bare metal is left out" in first.warnings[0]
    assert "404" in later.reasons
    assert later.offers == both.offers
