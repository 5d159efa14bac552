"""The sample is made up, in the format of CloudRift's spec."""

import json
from decimal import Decimal

import pytest

from gpuradar.demo.server import Response
from tests.support.provider_suite import KEY, ProviderSuite, collect

GIB = 2**30
EAST, WEST = "us-east-nc-nr-1", "us-west-1"


def variant(name="rtx49.1", gpus=1, **fields):
    return {
        "name": name,
        "cost_per_hour": 40.56 * (gpus or 1),
        "cpu_count": 7,
        "logical_cpu_count": 14,
        "dram": 48 * GIB,
        "disk": 500 * GIB,
        "vram": 24 * GIB,
        "gpu_count": gpus,
        "nodes_per_dc": {EAST: 3, WEST: 2},
        "available_nodes_per_dc": {EAST: 1},
    } | fields


def host(*variants, brand="RTX 4090", **fields):
    return {"name": "host", "brand_short": brand, "variants": list(variants)} | fields


def listing(*hosts):
    return lambda request: Response({"version": "2025-03-21", "data": {"instance_types": list(hosts)}}, 201)


class TestCloudRift(ProviderSuite):
    provider = "cloudrift"
    secrets = {"CLOUDRIFT_API_KEY": KEY}  # noqa: RUF012
    unpaged = "one reply lists every type"

    def routes(self):
        pro = host(variant("pro.1", vram=96 * GIB), brand="RTX PRO 6000")
        return [listing(host(variant(), variant("rtx49.2", 2)), pro, host(variant("cpu.1", 0, vram=0), brand="EPYC"))]

    def tables(self, request, body):
        return [body["data"]["instance_types"]]

    def bad_row(self, request, row):
        return row | {"variants": KEY}

    def unknown_gpu(self, request, row):
        return host(variant(self.unknown_machine), brand="Z900")


def look(cloud, *hosts, **options):
    cloud.routes = [listing(*hosts)]
    return collect(cloud, "cloudrift", **options)


def stock(run):
    return {offer.region: offer.availability for offer in run.verdict.offers}


def test_cents_and_bytes_become_dollars_and_sizes_and_vram_is_of_one_card(cloud):
    offer = look(cloud, host(variant(gpus=2, vram=80 * GIB), brand="A100 SXM4")).verdict.offers[0]
    assert (offer.price, offer.price_per_gpu) == (Decimal("0.8112"), Decimal("0.4056"))
    assert (offer.cpu, offer.memory, offer.disk_size) == (14, 48, 537)
    assert (offer.gpu_count, offer.gpu_name, offer.gpu_memory, offer.gpu_form) == (2, "A100", 80, "SXM")


@pytest.mark.parametrize(
    ("fields", "expected"),
    [
        ({}, {EAST: "available", WEST: "unavailable"}),
        ({"available_nodes_per_dc": {EAST: 0, WEST: 2}}, {EAST: "unavailable", WEST: "available"}),
        ({"available_nodes_per_dc": None}, {EAST: "unknown", WEST: "unknown"}),
        ({"available_nodes_per_dc": {}, "nodes_per_dc": {}}, {WEST: "unavailable"}),
    ],
)
def test_stock_is_the_free_nodes_and_not_the_installed_ones(cloud, fields, expected):
    assert stock(look(cloud, host(variant(**fields), datacenters=[{"name": WEST}]))) == expected


@pytest.mark.parametrize(
    ("brand", "profile", "vram", "expected"),
    [
        ("A100", "1g.10gb", 80, ("A100", 80, 1 / 8)),
        ("RTX PRO 6000", "1g.24gb", 24, ("RTXPRO6000", 96, 1 / 4)),
        ("A100", "3g.40gb", 40, ("A100 MIG 3g.40gb", None, 1)),
    ],
)
def test_a_mig_slice_never_passes_for_a_whole_card(cloud, brand, profile, vram, expected):
    offer = look(cloud, host(variant(mig_profile=profile, vram=vram * GIB), brand=brand)).verdict.offers[0]
    assert (offer.gpu_name, offer.gpu_memory, offer.gpu_count) == expected


@pytest.mark.parametrize(
    ("brand", "vram", "expected"),
    [("EPYC", 0, (None, 0)), ("RTX 4090", 0, ("RTX4090", 1)), ("Z900", 24 * GIB, ("Z900", 1))],
)
def test_a_size_without_a_gpu_count_has_its_names_if_it_has_vram_or_a_card(cloud, brand, vram, expected):
    offer = look(cloud, host(variant(gpus=None, vram=vram), brand=brand)).verdict.offers[0]
    assert (offer.gpu_name, offer.gpu_count) == expected


def test_an_unreadable_size_costs_no_other_size_of_its_host(cloud):
    run = look(cloud, host(variant("bad", cost_per_hour="free"), variant("good")))
    assert {offer.instance_name for offer in run.verdict.offers} == {"good"}
    assert run.verdict.bad_rows.total() == 1


def test_virtual_machines_are_asked_for_without_a_key_and_a_refusal_says_to_set_one(cloud):
    (request,) = look(cloud, host(variant())).requests
    assert (request.method, request.path) == ("POST", "api.cloudrift.ai/api/v1/instance-types/list")
    assert json.loads(request.body)["data"]["selector"] == {"ByServiceAndLocation": {"services": ["vm"]}}
    assert "x-api-key" not in request.headers
    cloud.routes = [lambda request: Response({}, 401)]
    assert "set CLOUDRIFT_API_KEY" in collect(cloud, "cloudrift").reasons
