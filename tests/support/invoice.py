"""Writes metrics, rates and outages files for the invoice's tests."""

import csv
import json
from datetime import UTC, datetime
from decimal import Decimal
from pathlib import Path

import yaml

HOUR, GIB = 3600, 2**30
A100, SXM4, H100 = "NVIDIA-A100-40GB", "NVIDIA-A100-SXM4-40GB", "NVIDIA-H100-80GB-HBM3"
DAY = "2025-05-01"
UNITS = {  # rate, GPUs, vCPUs, MiB
    "CPU": ("0.013", 0, 1, 4096),
    "GPUA100": ("1.803", 1, 24, 75776),
    "GPUA100SXM4": ("2.078", 1, 31, 245760),
    "GPUV100": ("1.214", 1, 48, 196608),
    "GPUH100": ("6.04", 1, 124, 368640),
}


def epoch(text):
    return int(datetime.fromisoformat(text).replace(tzinfo=UTC).timestamp())


def pod(cpu, gib, hours=1, *, at=0, name="pod", project="one", gpus=None, product=None, **more):
    """One pod's series. It starts `at` hours into `day`, or has samples at `seconds` from that midnight."""
    midnight, step = epoch(more.pop("day", DAY)), more.pop("step", 900)
    seconds = more.pop("seconds", range(int(at * HOUR), int((at + hours) * HOUR), step))
    labels = {"namespace": project, "pod": name, "resource": "nvidia.com/gpu"} | more
    if product:
        labels["label_nvidia_com_gpu_product"] = product
    amounts = {"cpu_metrics": cpu, "memory_metrics": gib and Decimal(str(gib)) * GIB, "gpu_metrics": gpus}
    names = {"cpu_metrics": {"resource": "cpu"}, "memory_metrics": {"resource": "memory"}, "gpu_metrics": {}}
    return {
        kind: [{"metric": labels | names[kind], "values": [[midnight + second, str(amount)] for second in seconds]}]
        for kind, amount in amounts.items()
        if amount is not None
    }


def metrics(*pods, file="metrics.json", **header):
    document = {"start_date": DAY, "end_date": "2025-05-31", "cluster_name": "ocp-prod"} | header
    for kind in ("cpu_metrics", "memory_metrics", "gpu_metrics"):
        document[kind] = [series for each in pods for series in each.get(kind, ())]
    return write(file, json.dumps(document))


def rates(**units):
    """A unit's value is one for all time, a list of (value, from, until), or None for no entry."""
    entries = []
    for unit, values in (UNITS | units).items():
        names = (f"{unit} SU Rate", f"GPUs in {unit} SU", f"vCPUs in {unit} SU", f"RAM in {unit} SU")
        for name, value in zip(names, values, strict=False):
            if value is not None:
                periods = value if isinstance(value, list) else [(value, "1970-01", None)]
                history = [{"value": str(amount), "from": start, "until": end} for amount, start, end in periods]
                entries.append({"name": name, "type": "Decimal", "history": history})
    return write("rates.yaml", yaml.safe_dump(entries, sort_keys=False))


def outages(*periods, service="ocp-prod"):
    frames = [{"from": start, "until": end, "affected_services": [service]} for start, end in periods]
    return write("outages.yaml", yaml.safe_dump([{"url": "https://example.org/outage", "timeframes": frames}]))


def write(name, text):
    Path(name).write_text(text, encoding="utf-8")
    return name


def table(name="NERC OpenShift", month="2025-05", columns=None):
    with Path(f"out/{name} {month}.csv").open(encoding="utf-8", newline="") as file:
        rows = list(csv.DictReader(file))
    return [tuple(row[column] for column in columns) for row in rows] if columns else rows


def billed(name="NERC OpenShift", month="2025-05"):
    rows = table(name, month, ("Project - Allocation", "SU Type", "SU Hours (GBhr or SUhr)", "Cost"))
    return [(project, unit.removeprefix("OpenShift "), int(hours), cost) for project, unit, hours, cost in rows]


def pod_report(*columns, month="2025-05"):
    return table("Pod NERC OpenShift", month, columns)
