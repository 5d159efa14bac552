import pytest

from gpuradar.catalog.writer import publish, write_offers
from gpuradar.clock import utcnow
from gpuradar.store.folder import FolderBlobs
from tests.support.models import LLAMA_8B, MILLION, write
from tests.support.offers import cpu, gpu


@pytest.fixture(autouse=True)
def catalog(tmp_path):
    blobs = FolderBlobs(tmp_path / ".gpuradar")
    entry = write_offers(blobs, "aws", [gpu(10), gpu(12, region="us-west-2"), cpu()], utcnow())
    publish(blobs, lambda: {"aws": entry}, utcnow())


def test_the_sum_is_shown_above_each_machines_cheapest_place(gpuradar):
    result = gpuradar("fit", "--params", "70B", "--dtype", "bf16")
    assert result.code == 0
    for text in ("split over 4 GPUs", "130.4 GiB", "KV cache", "overhead", "headroom", "us-east-1"):
        assert text in result.out
    assert "us-west-2" not in result.out
    assert "estimate" in result.err


def test_json_has_every_offer_and_a_sum_that_adds_up(gpuradar):
    document = gpuradar("fit", "--params", "70B", "--context", "8k", "--json").json
    assert [offer["price"] for offer in document["offers"]] == [10, 12]
    assert "reason" not in document
    assert document["needs"]["kv_cache"] == 2.5
    assert document["needs"].pop("total") == pytest.approx(sum(document["needs"].values()), abs=0.001)


@pytest.mark.parametrize(
    ("arguments", "reason"), [("70B --budget 2", "budget"), ("405B --budget 2", "size"), ("8B --on-demand", "filters")]
)
def test_no_offer_exits_1_with_the_reason_and_the_nearest(gpuradar, arguments, reason):
    result = gpuradar("fit", "--json", "--params", *arguments.split())
    assert (result.code, result.json["offers"], result.json["reason"]) == (1, [], reason)
    assert result.json["nearest"]["instance_name"] == "p4d.24xlarge"
    assert "p4d.24xlarge" in result.err


def test_a_model_too_large_for_one_machine_is_shown_over_several(gpuradar):
    result = gpuradar("fit", "--params", "405B")
    assert "split over 24 GPUs in 3 machines" in result.out
    assert "MACHINES" in result.out
    assert "It takes 3 machines joined by EFA, $30.00 an hour in all" in result.err
    clusters = gpuradar("fit", "--params", "405B", "--json").json["clusters"]
    assert [(each["machines"], each["price"], each["hourly"]) for each in clusters] == [(3, 10, 30), (3, 12, 36)]


def test_a_doubt_is_shown_beside_the_figures(gpuradar, tmp_path):
    write(tmp_path, {"m.json": LLAMA_8B | {"memory_bank_size": 2**20}})
    assert "in doubt: ./m.json has keys that are not understood ('memory_bank_size')" in gpuradar("fit", "m.json").out
    assert len(gpuradar("fit", "m.json", "--json").json["model"]["doubts"]) == 1


def test_a_folder_is_sized_for_the_cpu(gpuradar, tmp_path):
    write(tmp_path / "m", {"model.safetensors": MILLION, "config.json": LLAMA_8B})
    assert "2 vCPU, 8 GiB" in gpuradar("fit", "m", "--cpu").out
    document = gpuradar("fit", "m", "--cpu", "--workers", "2", "--json").json
    assert (document["model"]["weight_bytes"], document["offers"][0]["instance_name"]) == (2_000_000, "m5.large")


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("", "name a model"),
        ("./meta-llama/Llama-3.1-8B", "no such folder"),
        ("--params 7B --size 13GB", "not both"),
        ("--params 70", "like 70B"),
        ("--params 8x7B", "experts share layers"),
        ("--params nan", "not a parameter count"),
        ("--size 0", "not above 0"),
        ("--size 1,234GB", "ambiguous"),
        ("--params 7B --dtype bf17", "Did you mean 'bf16'"),
        ("--params 7B --task lroa", "Did you mean 'lora'"),
        ("--params 7B --budget 0", "above 0"),
        ("--params 7B --budget €2", "--budget"),
        ("--params 7B --context long", "--context"),
        ("--params 7B --headroom 100%", "under 100%"),
        ("--params 7B --cpu --gpu A100", "no filter on GPUs"),
    ],
)
def test_wrong_input_exits_2_with_the_cause(gpuradar, arguments, cause):
    result = gpuradar("fit", *arguments.split())
    assert (result.code, result.out) == (2, "")
    assert cause in result.err
