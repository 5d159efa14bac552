"""Times `gpuradar invoice` on a month of a large cluster, in a fresh process, and checks its total.

    python benchmarks/invoice.py [--pods 10000] [--days 31] [--churn]

It makes one metrics file a day, at 15-minute samples, in a temporary folder. Every pod runs all month and has a CPU and
a memory series; one in ten also has an H100. With --churn, every pod also raises its CPU request each day, at a time
of its own, and lowers it at midnight.
"""

import argparse
import json
import resource
import shutil
import subprocess
import sys
import tempfile
import time
from collections import Counter
from datetime import UTC, datetime, timedelta
from decimal import ROUND_HALF_UP, Decimal
from pathlib import Path

START = datetime(2025, 7, 1, tzinfo=UTC)
STEP, SAMPLES, PROJECTS = 900, 96, 200
PRICES = {"CPU": Decimal("0.013"), "GPUH100": Decimal(4)}
MOST_SECONDS, MOST_MB = 60, 1000


def write_day(path: Path, day: int, pods: int, churn: bool, unit_samples: Counter[tuple[int, str]]) -> None:
    midnight = START + timedelta(days=day)
    samples = [f'[{int(midnight.timestamp()) + index * STEP}, "@"]' for index in range(SAMPLES)]
    steady = ", ".join(samples)
    # On disk, since the peak memory of the command that this process starts is at least this process's own.
    lists = {f"{kind}_metrics": tempfile.TemporaryFile("w+") for kind in ("cpu", "memory", "gpu")}  # noqa: SIM115
    for pod in range(pods):
        project, cores, has_gpu = pod % PROJECTS, 2 + pod % 7, pod // PROJECTS % 10 == 0
        labels = {"namespace": f"project-{project}", "pod": f"pod-{pod}", "node": f"wrk-{pod % 300}"}
        labels |= {"job": "scheduler", "prometheus": "openshift-monitoring/k8s", "scheduler": "default-scheduler"}
        change = 1 + (pod + day) % (SAMPLES - 1) if churn else SAMPLES
        cpu = steady.replace("@", str(cores), change).replace("@", str(cores + 1))
        series = [("cpu_metrics", "cpu", cpu), ("memory_metrics", "memory", steady.replace("@", str(2**32 + pod)))]
        if has_gpu:
            labels["label_nvidia_com_gpu_product"] = "NVIDIA-H100-80GB-HBM3"
            series.append(("gpu_metrics", "nvidia.com/gpu", steady.replace("@", "1")))
            unit_samples[project, "GPUH100"] += SAMPLES
        else:
            unit_samples[project, "CPU"] += cores * SAMPLES + SAMPLES - change
        for kind, name, values in series:
            lists[kind].write(f', {{"metric": {json.dumps(labels | {"resource": name})}, "values": [{values}]}}')
    header = {"start_date": f"{midnight:%F}", "end_date": f"{midnight:%F}", "interval_minutes": STEP // 60}
    with path.open("w") as file:
        file.write(json.dumps(header)[:-1])
        for kind, found in lists.items():
            with found:
                file.write(f', "{kind}": [')
                found.seek(len(", "))
                shutil.copyfileobj(found, file)
                file.write("]")
        file.write("}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--pods", type=int, default=10_000)
    parser.add_argument("--days", type=int, default=31, choices=range(1, 32), metavar="1-31")
    parser.add_argument("--churn", action="store_true")
    options = parser.parse_args()
    unit_samples: Counter[tuple[int, str]] = Counter()
    with tempfile.TemporaryDirectory(prefix="gpuradar-invoice-") as scratch:
        files = [Path(scratch, f"metrics-{day:02}.json") for day in range(options.days)]
        for day, path in enumerate(files):
            write_day(path, day, options.pods, options.churn, unit_samples)
        size = sum(path.stat().st_size for path in files)
        rates = [{"name": f"{u} SU Rate", "history": [{"value": str(p), "from": "2025-01"}]} for u, p in PRICES.items()]
        Path(scratch, "rates.yaml").write_text(json.dumps(rates))
        command = [sys.executable, "-m", "gpuradar", "invoice", *map(str, files), "--rates=rates.yaml", "-o", "out"]
        began = time.monotonic()
        done = subprocess.run([*command, "--json"], cwd=scratch, capture_output=True, text=True)
        wall, used = time.monotonic() - began, resource.getrusage(resource.RUSAGE_CHILDREN)
        if done.returncode:
            sys.exit(done.stderr)
        segments = Path(scratch, "out", f"Pod NERC OpenShift {START:%Y-%m}.csv").read_bytes().count(b"\n") - 1

    costs = (PRICES[unit] * -(-count * STEP // 3600) for (_, unit), count in unit_samples.items())
    expected = sum(cost.quantize(Decimal("0.01"), ROUND_HALF_UP) for cost in costs)
    total = json.loads(done.stdout, parse_float=Decimal)["total"]
    cpu = used.ru_utime + used.ru_stime
    peak = used.ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e6
    print(f"{options.pods:,} pods, {options.days} files, {size / 1e9:.2f} GB, {segments:,} segments, total ${total:,}")
    print(f"CPU {cpu:.1f} s, wall {wall:.1f} s, peak memory {peak:.0f} MB")
    if total != expected:
        sys.exit(f"the total should be ${expected:,}")
    if cpu >= MOST_SECONDS or peak >= MOST_MB:
        sys.exit(f"over the target of {MOST_SECONDS} s and {MOST_MB} MB")


if __name__ == "__main__":
    main()
