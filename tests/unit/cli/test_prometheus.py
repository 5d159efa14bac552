from datetime import timedelta
from pathlib import Path

import pytest
from prometheus_client.parser import text_string_to_metric_families

from gpuradar.catalog import layout, writer
from gpuradar.clock import stamp
from tests.support.network import NOW
from tests.support.offers import cpu, gpu
from tests.support.published import Store

HOUR = timedelta(hours=1)
AWS = ("A100", "40", "aws", "spot")


@pytest.fixture
def store(gpuradar, tmp_path, monkeypatch):
    monkeypatch.setattr("gpuradar.cli.export.utcnow", lambda: NOW)
    return Store(tmp_path / ".gpuradar")


@pytest.fixture
def metrics(gpuradar):
    def metrics(*arguments):
        result = gpuradar("export", "--format", "prometheus", *arguments)
        assert result.code == 0, result.err
        return parsed(result.out)

    return metrics


def parsed(text):
    found = {}
    for family in text_string_to_metric_families(text):
        samples = {tuple(sample.labels.values()): sample.value for sample in family.samples}
        assert (family.type, len(samples)) == ("gauge", len(family.samples))
        assert {sample.timestamp for sample in family.samples} <= {None}
        found[family.name.removeprefix("gpuradar_")] = samples
    return found


def health(store, provider, last_success, failures=0, **regions):
    return {
        "version": store.entries.get(provider, {}).get("version"),
        "last_success": last_success and stamp(last_success),
        "failures": failures,
        "regions": {region: {"last_success": stamp(time)} for region, time in regions.items()},
    }


def write_status(store, providers):
    writer.update(store.blobs, layout.STATUS, lambda _: {"providers": providers})


def test_each_model_size_cloud_and_market_has_its_lowest_price_per_gpu(store, metrics):
    store.publish(
        NOW,
        gpu(10),
        gpu(2, instance_name="cheaper-machine", gpu_count=1),
        gpu(32, spot=False),
        gpu(20, instance_name="p4de.24xlarge", gpu_memory=80),
        gpu(12, provider="azure"),
        cpu(),
    )
    assert metrics()["best_price_usd"] == {
        AWS: 1.25,
        ("A100", "40", "aws", "on-demand"): 4,
        ("A100", "80", "aws", "spot"): 2.5,
        ("A100", "40", "azure", "spot"): 1.5,
    }


def test_what_is_sold_out_sliced_or_uncounted_is_stock_but_no_best_price(store, metrics):
    store.publish(
        NOW,
        gpu(10, availability="available"),
        gpu(1, region="us-west-2", availability="unavailable"),
        gpu("0.1", instance_name="slice", gpu_count=0.5),
        gpu("0.2", instance_name="uncounted", gpu_count=None),
        gpu(8, provider="runpod", availability="unavailable"),
    )
    found, sold_out = metrics(), ("A100", "40", "runpod", "spot")
    assert found["best_price_usd"] == {AWS: 1.25}
    assert found["offers"] == {
        (*group, word): count
        for group, counts in ((AWS, (1, 1, 2)), (sold_out, (0, 1, 0)))
        for word, count in zip(("available", "unavailable", "unknown"), counts, strict=True)
    }


def test_a_cloud_is_as_old_as_its_last_reading_and_a_price_as_old_as_its_regions(store, metrics):
    store.publish(NOW - 72 * HOUR, gpu(8, region="lost"), gpu(10, region="fine"), gpu(provider="azure"))
    write_status(
        store,
        {
            "aws": health(store, "aws", NOW - HOUR, lost=NOW - 5 * HOUR, fine=NOW - HOUR),
            "azure": health(store, "azure", NOW - 72 * HOUR, failures=6),
            "runpod": health(store, "runpod", None, failures=3),
        },
    )
    found = metrics()
    assert found["cloud_age_seconds"] == {("aws",): 3600, ("azure",): 72 * 3600}
    assert found["cloud_last_success_timestamp_seconds"]["aws",] == (NOW - HOUR).timestamp()
    assert found["cloud_failures"] == {("aws",): 0, ("azure",): 6, ("runpod",): 3}
    assert found["best_price_age_seconds"][AWS] == 5 * 3600


@pytest.mark.parametrize("status", [None, [], {"aws": None}, {"aws": {"failures": "many", "last_success": 1}}])
def test_without_a_usable_status_a_cloud_is_as_old_as_its_offers(store, metrics, status):
    store.publish(NOW - 2 * HOUR, gpu())
    write_status(store, status)
    found = metrics()
    assert (found["cloud_age_seconds"], found["cloud_failures"]) == ({("aws",): 7200}, {})


def test_a_past_version_knows_of_no_later_check(store, metrics):
    store.publish(NOW - 9 * HOUR, gpu(16))
    store.publish(NOW - HOUR, gpu(8))
    write_status(store, {"aws": health(store, "aws", NOW, failures=1), "runpod": health(store, "runpod", None, 1)})
    found = metrics("--version", stamp(NOW - 6 * HOUR))
    assert found["best_price_usd"] == {AWS: 2}
    assert (found["cloud_age_seconds"], found["cloud_failures"]) == ({("aws",): 3 * 3600}, {})


@pytest.mark.parametrize("words", [["aws", "us"], ["not:azure", "not:europe"]])
def test_filters_choose_the_offers_and_the_clouds(store, metrics, words):
    store.publish(NOW, gpu(10), gpu(8, region="eu-west-1"), gpu(provider="azure", region="eastus"))
    found = metrics(*words)
    assert (found["best_price_usd"], found["cloud_age_seconds"]) == ({AWS: 1.25}, {("aws",): 0})


def test_with_no_gpu_the_ages_remain(store, gpuradar):
    store.publish(NOW, cpu())
    result = gpuradar("export", "-f", "prometheus")
    assert [name for name, samples in parsed(result.out).items() if samples] == [
        "cloud_age_seconds",
        "cloud_last_success_timestamp_seconds",
    ]
    assert (result.code, "No GPU offer matches" in result.err) == (0, True)


def test_a_private_cloud_is_not_even_named(store, gpuradar):
    store.publish(NOW, gpu(), gpu(provider="vastai"))
    write_status(store, {"vastai": health(store, "vastai", NOW)})
    text = gpuradar("export", "-f", "prometheus").out
    assert ("aws" in text, "vast" in text) == (True, False)


def test_a_discount_is_not_exported(store, metrics):
    store.publish(NOW, gpu(32, spot=False))
    Path("gpuradar.yaml").write_text("discounts: {aws: 50%}")
    assert list(metrics()["best_price_usd"].values()) == [4]


@pytest.mark.parametrize(
    "name", ['X"} 1\ngpuradar_cloud_failures{cloud="aws', "back\\slash\\n", "Ascend 昇腾 {910}, #1"]
)
def test_a_providers_text_stays_a_labels_value(store, metrics, name):
    store.publish(NOW, gpu(gpu_name=name, gpu_memory=None))
    found = metrics()
    assert (found["best_price_usd"], found["cloud_failures"]) == ({(name, "", "aws", "spot"): 1.25}, {})


def test_a_file_replaces_an_earlier_export_but_no_other_metrics(store, gpuradar):
    for hours, price in ((1, 16), (0, 8)):
        store.publish(NOW - hours * HOUR, gpu(price))
        assert gpuradar("export", "-f", "prometheus", "-o", "gpus.prom", "--json").json["rows"] == 7
    assert parsed(Path("gpus.prom").read_text())["best_price_usd"] == {AWS: 1}
    Path("other.prom").write_text("# HELP backups_total Mine.\n")
    result = gpuradar("export", "-f", "prometheus", "-o", "other.prom")
    assert (result.code, Path("other.prom").read_text()) == (2, "# HELP backups_total Mine.\n")


def test_json_and_the_metrics_cannot_share_standard_output(store, gpuradar):
    store.publish(NOW, gpu())
    result = gpuradar("export", "-f", "prometheus", "--json")
    assert (result.code, result.out, "--output" in result.err) == (2, "", True)
