import gzip
import json
import random
from pathlib import Path

import pytest

from gpuradar.errors import InputError
from gpuradar.invoice import bill
from tests.support.invoice import DAY, H100, billed, epoch, metrics, pod, pod_report, write

CLASS = "label_nerc_mghpcc_org_class"


def day(number, *pods, file=None, **header):
    date = f"2025-05-{number:02}"
    return metrics(*pods, file=file or f"{number}.json", start_date=date, end_date=date, **header)


def test_days_join_into_one_segment_in_any_order(invoice):
    files = [day(number, pod(2, 4, 24, at=24 * (number - 1))) for number in (3, 1, 2)]
    assert invoice(*files).err == ""
    assert pod_report("Pod Start Time", "Duration (Hours)") == [("2025-05-01T00:00:00", "72.0000")]


def test_repeated_and_overlapping_files_bill_nothing_twice(invoice):
    first, copy = day(1, pod(2, 4, 24)), day(1, pod(2.0, 4, 24, node="wrk-1"), file="copy.json")
    result = invoice(first, first, copy, metrics(pod(2, 4, 24, at=12)))
    assert (result.code, billed()) == (0, [("one", "CPU", 72, "0.94")])
    assert "billed once" in result.err


def test_files_sampled_at_different_minutes_bill_no_moment_twice(invoice):
    invoice(day(1, pod(1, 4, seconds=[0, 900])), day(1, pod(2, 4, seconds=[1200, 2100]), file="b.json"))
    assert pod_report("Duration (Hours)", "CPU Request") == [("0.3333", "1"), ("0.5000", "2")]


@pytest.mark.parametrize(
    ("cores", "header", "message"),
    [
        (3, {}, "1.json and b.json disagree: cpu_metrics of pod 'one/pod' at 2025-05-01T00:00:00Z is '2'"),
        (2, {"interval_minutes": 5}, "interval_minutes is 15 in 1.json but 5 in b.json"),
        (2, {"cluster_name": "edu"}, "cluster_name is 'ocp-prod' in 1.json but 'edu' in b.json"),
    ],
)
def test_files_that_disagree_are_refused(invoice, cores, header, message):
    result = invoice(day(1, pod(2, 4), interval_minutes=15), day(1, pod(cores, 4), file="b.json", **header))
    assert (result.code, Path("out").exists()) == (2, False)
    assert message in result.err


def test_of_two_series_in_one_file_the_later_holds(invoice):
    result = invoice(metrics(pod(2, 4, 3), pod(4, 4, 1, at=1)))
    assert pod_report("CPU Request", "Duration (Hours)") == [("2", "1.0000"), ("4", "1.0000"), ("2", "1.0000")]
    assert "'one/pod'. The later series was billed" in result.err


def test_a_missing_day_is_pointed_out(invoice):
    assert "no metrics file covers 2025-05-02 to 2025-05-03" in invoice(day(1), day(4)).err


@pytest.mark.parametrize("seed", range(10))
def test_any_split_and_layout_of_the_samples_gives_their_plain_sum(seed):
    chance = random.Random(seed)
    slots = [range(24), sorted(chance.sample(range(24), 20))]  # pods share times, as on a real cluster
    pods = {}
    for name in "abcdefgh":
        choices = chance.choice([["4"], ["8"], ["4", "8"], ["4", "4.0"], ["0"]])
        pods[name] = {slot: chance.choice(choices) for slot in chance.choice(slots)}
    files = []
    for start, end in ((0, 12), (chance.randrange(12), 24), sorted(chance.sample(range(24), 2))):
        series = [
            pod(cores, 1, name=name, seconds=[slot * 900])
            for name, samples in pods.items()
            for slot, cores in samples.items()
            if start <= slot < end
        ]
        document = json.loads(Path(file := metrics(*series, file=f"{len(files)}.json")).read_text())
        for kind in ("cpu_metrics", "memory_metrics"):
            joined = {}
            for each in document[kind]:
                joined.setdefault(each["metric"]["pod"], each | {"values": []})["values"] += each["values"]
            document[kind] = list(joined.values())
        files.append(write(file, json.dumps(document, indent=chance.choice([None, 2]))))
    expected = sum(float(cores) for samples in pods.values() for cores in samples.values()) / 4
    assert [line.su_hours for line in bill(files, "rates.yaml").lines] == [expected]


def test_gzip_numbers_null_labels_and_unsorted_samples_are_read(invoice):
    series = pod(2, 4, node=None)
    series["cpu_metrics"][0]["values"] = [[epoch(DAY) + second + 0.0, 2] for second in (900, 0, 2700, 1800, 0)]
    Path("m.gz").write_bytes(gzip.compress(Path(metrics(series, cluster_name=None)).read_bytes()))
    assert invoice("m.gz", "--json").json["cluster"] == "Unknown Cluster"
    assert billed() == [("one", "CPU", 2, "0.03")]


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('"2"', '"NaN"', r"cpu_metrics\[0\].values: 'NaN' is not a number"),
        ('"2"', '"-2"', "'-2' is negative"),
        (', "2"]]', "]]", "each sample has to be a time and a value"),
        ('"2"]]', '"2",]]', r"metrics.json:1: this is not valid JSON \(.* at column 2\d\d\)"),
        ('"pod": "pod", ', "", r"cpu_metrics\[0\].metric: the label pod is required"),
        ("memory_metrics", "other", "memory_metrics: this key is required"),
        ("gpu_metrics", "gpu_metric", "Did you mean 'gpu_metrics'"),
        ("2025-05-31", "2025-04-30", "end_date: 2025-04-30 is before start_date"),
        ("[]}", "[", "cut short"),
    ],
)
def test_a_fault_in_a_file_is_named(old, new, message):
    write("metrics.json", Path(metrics(pod(2, 4))).read_text().replace(old, new))
    with pytest.raises(InputError, match=message):
        bill("metrics.json", "rates.yaml")


def test_the_node_map_names_a_gpu_that_has_no_label(invoice):
    file = metrics(pod(1, 4, gpus=1, node="wrk-1"), pod(1, 4, name="b", gpus=1, node="wrk-1", product=H100))
    assert "--node-map" in invoice(file).err
    write("gpu_node_map.json", '{"wrk-1": "Tesla-V100-PCIE-32GB"}')
    assert invoice(file, "--overwrite").code == 0
    assert billed() == [("one", "GPUV100", 1, "1.21"), ("one", "GPUH100", 1, "6.04")]


def test_the_class_invoice_splits_the_namespaces_that_have_classes(invoice):
    pods = [pod(1, 4, 10, project="rhods-notebooks"), pod(1, 4, 10, project="plain"), pod(1, 4, 100, name="b")]
    pods += [pod(1, 4, 10), pod(1, 4, 10, at=10, **{CLASS: "math"}), pod(1, 4, 30, at=30, **{CLASS: "art"})]
    invoice(metrics(*pods))
    hours = {project: hours for project, _, hours, _ in billed("NERC OpenShift Classes")}
    assert hours == {"one:art": 30, "one:math": 20, "one:noclass": 100, "rhods-notebooks:noclass": 10}
    invoice("metrics.json", "--class-namespace", "plain", "--overwrite")
    assert billed("NERC OpenShift Classes") == [("plain:noclass", "CPU", 10, "0.13")]


@pytest.mark.parametrize("minutes", [5, 60])
def test_an_interval_that_is_written_after_the_series_applies_to_them(monkeypatch, minutes):
    monkeypatch.setattr("gpuradar.invoice.metrics.MAX_RUNS", 2)
    document = json.loads(Path(metrics(pod(1, 4, 10, step=minutes * 60), interval_minutes=minutes)).read_text())
    write("metrics.json", json.dumps(document, sort_keys=True))
    assert [line.su_hours for line in bill("metrics.json", "rates.yaml").lines] == [10]


@pytest.mark.parametrize(
    ("limit", "unit"),
    [
        ("metrics_json.MAX_SERIES", "series"),
        ("metrics.MAX_RUNS", "runs of one value"),
        ("metrics.MAX_LABEL_BYTES", "bytes of different labels"),
        ("billing.MAX_SIZES", "sizes of pod a file"),
    ],
)
def test_metrics_over_a_limit_are_refused_with_it_and_the_remedy(monkeypatch, limit, unit):
    monkeypatch.setattr(f"gpuradar.invoice.{limit}", 2)
    with pytest.raises(InputError, match=f"over the limit of 2 {unit}. Split"):
        bill(metrics(*(pod(cores, 4, name=f"pod-{cores}") for cores in (1, 2, 3))), "rates.yaml")
