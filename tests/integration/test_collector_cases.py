"""Replies that the first release misread, and others of their kinds, through the real collectors and the gate."""

import json
from pathlib import Path

import pytest
import yaml

from gpuradar.demo.server import Response, Server
from gpuradar.offers.accelerators import models
from gpuradar.offers.names import identify
from gpuradar.providers import vastai
from gpuradar.providers.registry import PROVIDERS
from tests.integration import test_sparse_replies as sparse
from tests.support import gcp
from tests.support.provider_suite import KEY, collect, fired

CASES = Path(__file__).parents[1] / "cases" / "collectors"


def route_of(case, renamed=("", "")):
    folder = CASES / case
    files = json.loads((folder / "routes.json").read_text())

    def route(request):
        for part, name in files.items():
            if part in f"{request.path}?":
                body = json.loads((folder / name).read_text().replace(*renamed))
                if "offers" in body:
                    asked = json.loads(request.body)["gpu_name"]["in"]
                    body["offers"] = [row for row in body["offers"] if row["gpu_name"] in asked]
                return Response(body)
        return None

    return route


def read(case, *renamed, after=None, **fields):
    provider, settings = case.partition("-")[0], CASES / case / "gpuradar.yaml"
    route = route_of(case, renamed or ("", ""))
    if provider == "gcp":
        return gcp.look(route, after=after, **fields)
    fields |= yaml.safe_load(settings.read_text())["providers"][provider] if settings.exists() else {}
    with Server(route) as server:
        return collect(server, provider, after, secrets=dict.fromkeys(PROVIDERS[provider].keys, KEY), **fields)


def facts(run, name, *fields):
    found = (offer for offer in run.verdict.offers if offer.instance_name == name)
    return {tuple(float(o.price) if f == "price" else getattr(o, f) for f in fields) for o in found}


def test_vast_is_asked_in_its_own_spellings():
    run = read("vastai-spellings")
    assert len(run.verdict.offers) == 9
    assert facts(run, "1x A100 80GB SXM", "price") == {(0.802,)}


def test_every_name_in_vasts_list_is_a_known_model_that_is_asked_for_by_that_name():
    names = (CASES / "vastai-spellings" / "names-unknown-to-accelerators.txt").read_text().strip().split(", ")
    cards = {name: identify(name) for name in names}
    assert len({card.name for card in cards.values()} & models().keys()) == 43
    assert [name for name, card in cards.items() if name not in vastai._spellings([card.name])] == []


@pytest.mark.parametrize("suffix", ["-roce", "-ib-v2", "-400g"])
def test_a_suffix_does_not_cost_a_vultr_plan_its_count(suffix):
    run = read("vultr-plan-suffix", "-roce", suffix)
    assert facts(run, f"vcg-b200-248c-2826g-1536vram{suffix}", "gpu_name", "gpu_count", "price") == {("B200", 8, 25.6)}


def test_a_vultr_plan_whose_count_cannot_be_known_is_warned_of():
    run = read("vultr-plan-suffix", "-1536vram-roce", "-roce")
    assert "no GPU count, and so no price per GPU: vcg-b200-248c-2826g-roce" in run.verdict.warnings


@pytest.mark.parametrize("case", ["vultr-h100-form", "digitalocean-h100-form"])
def test_an_h100_on_an_hgx_board_is_sxm(case):
    assert {(o.gpu_name, o.gpu_count, o.gpu_form) for o in read(case).verdict.offers} == {("H100", 8, "SXM")}


def test_a_gcp_machine_without_disks_is_priced_without_them():
    run = read("gcp-nolssd")
    assert facts(run, "a3-edgegpu-8g-nolssd", "spot", "price") == {(False, 87.904), (True, 43.952)}
    assert facts(run, "a3-ultragpu-8g-nolssd", "spot", "price", "disk_size") == {(True, 41.192, None)}


def test_what_an_earlier_release_could_not_see_is_not_newly_offered_but_later_ones_are():
    blind = read("gcp-nolssd", "a3-edgegpu-8g-nolssd", "a3-edgegpu-8g")
    assert read("gcp-nolssd", after=blind, forget=True).verdict.quiet >= {
        "gcp|a3-edgegpu-8g-nolssd|us-central1|us-central1-a|spot|"
    }
    assert read("gcp-nolssd", after=blind).verdict.quiet == set()


def test_what_a_new_spelling_first_finds_on_vast_is_no_drop():
    blind = read("vastai-spellings", '"A100 SXM"', '"Other"')
    assert len(fired("price_drop", [blind, read("vastai-spellings", after=blind)])) == 1
    del blind.memos["*"]["respelt"]
    assert fired("price_drop", [blind, read("vastai-spellings", after=blind)]) == []


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("Standard_ND96isrf_H200_v5", (96, 8, "H200", "SXM")),
        ("Standard_ND96is_noIB_H200_v5", (96, 8, "H200", "SXM")),
        ("Standard_ND96amsrf_A100_v4", (96, 8, "A100", "SXM")),
        ("Standard_NC80ads_H100_v5", (80, 2, "H100NVL", "PCIe")),
        ("Standard_ND48s_H200_v5", (48, None, "H200", "SXM")),
    ],
)
def test_an_azure_size_has_the_cards_of_its_series(name, expected):
    run = read("azure-sizes", "Standard_ND96isrf_H200_v5", name)
    assert facts(run, name, "cpu", "gpu_count", "gpu_name", "gpu_form") == {expected}
    assert facts(run, "Standard_NV24ads_V710_v5", "gpu_memory") == {(24,)}


@pytest.mark.parametrize(
    ("name", "card", "count"), [("p6e-gb200.36xlarge", "GB200", 4), ("p6e-gb300.36xlarge", "GB300", None)]
)
def test_an_aws_type_has_the_card_in_its_name(name, card, count):
    run = read("aws-p6e", "p6e-gb200.36xlarge", name)
    assert facts(run, name, "gpu_name", "gpu_count", "cpu", "memory", "cpu_arch") == {(card, count, 144, 960, "arm")}
    assert sum(name in warning for warning in run.verdict.warnings) == (count is None)


def without(body, fields):
    if isinstance(body, dict):
        return {key: without(value, fields) for key, value in body.items() if key not in fields}
    return [without(item, fields) for item in body] if isinstance(body, list) else body


@pytest.mark.parametrize(
    ("provider", "fields"),
    [
        ("lambdalabs", "gpus description"),
        ("verda", "gpu model gpu_memory"),
        ("vultr", "gpu_type gpu_vram_gb"),
        ("oci", "gpuQty gpuMemoryQty"),
        ("digitalocean", "gpu_info"),
        ("cloudrift", "gpu_count vram"),
        ("scaleway", "gpu gpu_info"),
        ("linode", "gpus class label"),
    ],
)
def test_the_name_supplies_the_gpus_that_a_reply_leaves_out(provider, fields):
    bodies, rows = sparse.CASES[provider]

    def route(request):
        body = bodies.get(request.path)
        return body and Response(without(body.body if isinstance(body, Response) else body, fields.split()))

    with Server(route) as server:
        secrets = dict.fromkeys(PROVIDERS[provider].keys[:1], KEY)
        run = collect(server, provider, secrets=secrets, exchange_rates={"EUR": 1})
    assert {(offer.gpu_count, offer.gpu_name) for offer in run.verdict.offers} == {row[3:5] for row in rows}
