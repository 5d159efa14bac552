"""Where NERC's scripts give a wrong figure."""

import socket

import pytest

from gpuradar.invoice import bill
from tests.support.invoice import A100, H100, SXM4, billed, metrics, outages, pod, pod_report, rates, table, write


def test_overlapping_outages_are_deducted_once(invoice):
    down = outages(("2025-05-01T01:00Z", "2025-05-01T04:00Z"), ("2025-05-01T02:00Z", "2025-05-01T05:00Z"))
    invoice(metrics(pod(1, 4, 8, gpus=1, product=H100)), "--outages", down)
    assert billed() == [("one", "GPUH100", 4, "24.16")]
    assert pod_report("Duration (Hours)") == [("4.0000",)]


def test_sixty_one_minute_segments_are_one_hour(invoice):
    pods = (pod(1 + minute % 2, 4, gpus=1, product=H100, seconds=[minute * 60]) for minute in range(60))
    invoice(metrics(*pods, interval_minutes=1))
    assert len(pod_report()) == 60
    assert billed() == [("one", "GPUH100", 1, "6.04")]


def test_gpus_with_no_memory_request_stay_unbilled_with_a_warning(invoice):
    result = invoice(metrics(pod(4, None, 10, gpus=8, product=H100)), "--json")
    assert (result.code, billed()) == (0, [])
    assert "80.00 GPU-hours and $483.20" in result.err
    assert [(gap["project"], gap["gpu_hours"], gap["would_cost"]) for gap in result.json["unbilled"]] == [
        ("one", 80, 483.2)
    ]


def test_gpus_with_no_memory_request_are_billed_when_asked(invoice):
    result = invoice(metrics(pod(4, None, 10, gpus=8, product=H100)), "--bill-zero-requests")
    assert (billed(), result.err) == ([("one", "GPUH100", 80, "483.20")], "")


@pytest.mark.parametrize("product", ["NVIDIA-H200", "NVIDIA-A100-SXM4-80GB", "NVIDIA-A100-80GB-PCIe"])
def test_a_gpu_with_no_rate_is_reported_and_the_rest_is_billed(invoice, product):
    result = invoice(metrics(pod(8, 64, 10, gpus=8, product=product), pod(1, 4, 35, name="b")), "--json")
    assert result.code == 3
    assert f"unpriced: one used 80.00 GPU-hours of {product}" in result.err
    assert [(gap["gpu_type"], gap["gpu_hours"]) for gap in result.json["unpriced"]] == [(product, 80)]
    assert [line["cost"] for line in result.json["lines"]] == [0.46, None]
    assert billed() == [("one", "CPU", 35, "0.46"), ("one", "Unknown GPU", 80, "0.00")]


def test_the_api_lists_unpriced_usage_and_gives_it_no_cost():
    result = bill(metrics(pod(8, 64, 10, gpus=8, product="NVIDIA-H200")), "rates.yaml")
    assert [(line.rate, line.cost) for line in result.lines] == [(None, None)]
    assert [gap.gpu_hours for gap in result.unpriced] == [80]


def test_a_new_gpu_needs_only_its_entries_in_the_rates(invoice):
    rates(GPUH200=("5", 1, 24, 245760))
    assert invoice(metrics(pod(8, 64, 10, gpus=8, product="NVIDIA-H200"))).code == 0
    assert billed() == [("one", "GPUH200", 80, "400.00")]


@pytest.mark.parametrize("product", [SXM4, H100])
def test_a_mig_slice_of_unstated_size_is_unpriced(invoice, product):
    result = invoice(metrics(pod(1, 4, 10, gpus=1, product=product, resource="nvidia.com/mig-1g.10gb")), "--json")
    assert result.code == 3
    assert [(gap["su_type"], gap["su_hours"]) for gap in result.json["unpriced"]] == [("OpenShift Unknown MIG GPU", 10)]


@pytest.mark.parametrize(("product", "line"), [(SXM4, ("GPUA100SXM4", 5, "10.39")), (H100, ("GPUH100", 5, "30.20"))])
def test_a_mig_slice_is_billed_as_its_part_of_the_card(invoice, product, line):
    gpus = write("gpus.yaml", f"mig:\n  {product}:\n    3g.40gb: 1/2\n")
    file = metrics(pod(1, 4, 10, gpus=1, product=product, resource="nvidia.com/mig-3g.40gb"))
    assert invoice(file, "--gpu-types", gpus).code == 0
    assert billed() == [("one", *line)]


@pytest.mark.parametrize("mib", [29184, 512])
def test_a_unit_s_memory_is_not_cut_to_whole_gibibytes(invoice, mib):
    rates(GPUA100=("1", 1, 6, mib))
    invoice(metrics(pod(6, mib / 1024, gpus=1, product=A100)))
    assert pod_report("SU Count") == [("1",)]


def test_usage_outside_the_report_is_clipped(invoice):
    pods = pod(1, 4, 100, at=-50), pod(1, 4, 100, at=500, name="later")
    result = invoice(metrics(*pods, end_date="2025-05-01"))
    assert billed() == [("one", "CPU", 24, "0.31")]
    assert pod_report("Pod Start Time", "Pod End Time") == [("2025-05-01T00:00:00", "2025-05-02T00:00:00")]
    assert "176.00 pod-hours are outside" in result.err


def test_an_outage_on_the_last_day_counts(invoice):
    down = outages(("2025-05-31T12:00Z", "2025-05-31T21:00Z"))
    invoice(metrics(pod(1, 4, 24, day="2025-05-31", gpus=1, product=H100)), "--outages", down)
    assert billed() == [("one", "GPUH100", 15, "90.60")]


def test_each_month_has_its_own_rates_sizes_and_files(invoice):
    def changing(old, new):
        return [(old, "2025-01", "2025-05"), (new, "2025-06", None)]

    rates(GPUH100=(changing("6.04", "4"), 1, changing(63, 124), 368640))
    series = pod(100, 4, 20, day="2025-05-31", at=14, gpus=1, product=H100)
    assert invoice(metrics(series, start_date="2025-05-31", end_date="2025-06-01"), "--json").json["total"] == 160.8
    assert billed() == [("one", "GPUH100", 20, "120.80")]
    assert billed(month="2025-06") == [("one", "GPUH100", 10, "40.00")]
    period = table(month="2025-06", columns=("Invoice Month", "Report Start Time", "Report End Time"))
    assert period == [("2025-06", "2025-06-01T00:00:00+00:00", "2025-06-02T00:00:00+00:00")]


def test_both_of_a_pod_s_gpu_resources_are_billed_and_its_cores_count_once(invoice):
    second = pod(None, None, 10, gpus=1, resource="nvidia.com/A100_SXM4_40GB")
    invoice(metrics(pod(155, 8, 10, gpus=1, product=H100), second))
    assert billed() == [("one", "GPUA100SXM4", 10, "20.78"), ("one", "GPUH100", 10, "60.40")]
    assert pod_report("CPU Request", "SU Count") == [("31", "1"), ("124", "1")]


def test_rates_with_no_unit_sizes_need_no_download(invoice, monkeypatch):
    monkeypatch.delattr(socket, "socket")
    rates(CPU=("0.013",), GPUH100=("6.04",))
    result = invoice(metrics(pod(1, 8, 48), pod(125, 4, name="b", gpus=1, product=H100)))
    assert billed() == [("one", "CPU", 96, "1.25"), ("one", "GPUH100", 2, "12.08")]
    assert "does not define CPU, GPUH100, so NERC's unit sizes were used" in result.err
