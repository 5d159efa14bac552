"""Compares gpuradar with gpuhunt on the same offers: fresh processes, an empty cache, CPU time and peak memory."""

from __future__ import annotations

import argparse
import json
import os
import platform
import subprocess
import sys
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from importlib.metadata import version
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory, mkdtemp
from typing import Any

import sample_catalog

LIBRARIES = ("gpuradar", "gpuhunt")
MOST_GROWTH = 12
# Query, measure, title, and how many times less than gpuhunt we aim to use at 100,000 offers.
ROWS = (
    ("a100", "first", "import, load, A100 query", 35),
    ("a100", "memory", "  its peak memory", 2),
    ("a100", "again", "  repeated", 50),
    ("whole", "first", "import, load, whole-catalog filter", 4),
    ("whole", "memory", "  its peak memory", None),
    ("whole", "again", "  repeated", 4),
    ("price", "first", "import, load, filter on price alone", 4),
    ("price", "memory", "  its peak memory", None),
    ("price", "again", "  repeated", 4),
)
OVER_HTTP = {("a100", "first"): 20}  # the targets that differ there

Results = dict[tuple[str, str, str], float]  # by query, measure and library


class Quiet(SimpleHTTPRequestHandler):
    def log_message(self, *_: object, **__: object) -> None:
        pass


class Server(ThreadingHTTPServer):
    request_queue_size = 64


def run_once(library: str, query: str, base: str, scratch: Path) -> dict[str, Any]:
    theirs = f"{base}/gpuhunt" if "://" in base else Path(base, "gpuhunt").as_uri()
    kept = {name: value for name, value in os.environ.items() if not name.startswith(("GPUHUNT_", "PYTHON"))}
    settings = {
        "GPUHUNT_CATALOG_URL": theirs,
        "GPURADAR_CACHE": mkdtemp(dir=scratch),
        "PYTHONPYCACHEPREFIX": str(scratch / "bytecode"),  # both run compiled, as they do once installed
        "no_proxy": "127.0.0.1",
    }
    command = [sys.executable, str(Path(__file__).with_name("one_reader.py")), library, f"{base}/gpuradar", query]
    done = subprocess.run(command, env=kept | settings, capture_output=True, text=True, check=False)
    if done.returncode or done.stderr:
        sys.exit(f"{library} failed or complained:\n{done.stderr}")
    measured: dict[str, Any] = json.loads(done.stdout)
    return measured


def measure(base: str, repeats: int, scratch: Path) -> Results:
    results: Results = {}
    for query in dict.fromkeys(row[0] for row in ROWS):
        runs = [{library: run_once(library, query, base, scratch) for library in LIBRARIES} for _ in range(repeats)]
        answers = {(one["rows"], one["digest"]) for run in runs for one in run.values()}
        if len(answers) != 1 or not runs[0]["gpuradar"]["rows"]:
            sys.exit(f"the {query} query gave different offers, or none: {answers}")
        for name in ("first", "memory", "again", "rows"):
            for library in LIBRARIES:
                results[query, name, library] = median(run[library][name] for run in runs)
    return results


def report(title: str, results: Results, *, has_targets: bool, tenth: Results | None, http: bool = False) -> None:
    print(f"\n{title:<38}{'gpuradar':>12}{'gpuhunt':>12}{'ratio':>8}")
    for query, name, label, usual in ROWS:
        target = OVER_HTTP.get((query, name), usual) if http else usual
        ours, theirs = (results[query, name, library] for library in LIBRARIES)
        shown = [f"{value:,.0f} MB" if name == "memory" else f"{value * 1000:,.1f} ms" for value in (ours, theirs)]
        notes = []
        if has_targets and target:
            notes.append(f"target {target}: {_verdict(theirs / ours >= target)}")
        if tenth:
            growth = ours / tenth[query, name, "gpuradar"]
            notes.append(f"grew {growth:.1f} times, at most {MOST_GROWTH}: {_verdict(growth <= MOST_GROWTH)}")
        if name == "first":
            notes.append(f"{results[query, 'rows', 'gpuradar']:,.0f} matches")
        print(f"{label:<38}{shown[0]:>12}{shown[1]:>12}{theirs / ours:>8.1f}  {'; '.join(notes)}", flush=True)


def _verdict(met: bool) -> str:
    return "met" if met else "NOT MET"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sizes", type=int, nargs="+", default=[100_000, 1_000_000], help="offers in the catalog")
    parser.add_argument("--repeats", type=int, help="processes for each figure (5; 3 above 100,000 offers)")
    options = parser.parse_args()
    print(f"Python {platform.python_version()}, gpuhunt {version('gpuhunt')}. Medians of CPU time and peak memory.")

    with TemporaryDirectory() as name, Server(("127.0.0.1", 0), partial(Quiet, directory=name)) as server:
        scratch, url = Path(name), f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, daemon=True).start()
        sample_catalog.write(scratch / "warm-up", 1000)
        for library in LIBRARIES:
            for base in (f"{name}/warm-up", f"{url}/warm-up"):
                run_once(library, "a100", base, scratch)

        from_folder: dict[float, Results] = {}
        for size in sorted(options.sizes):
            sample_catalog.write(scratch / str(size), size)
            repeats, usual = options.repeats or (5 if size <= 100_000 else 3), size == 100_000
            from_folder[size] = measure(f"{name}/{size}", repeats, scratch)
            report(f"{size:,} offers, folder", from_folder[size], has_targets=usual, tenth=from_folder.get(size / 10))
            if size <= 100_000:
                served = measure(f"{url}/{size}", repeats, scratch)
                report(f"{size:,} offers, loopback HTTP", served, has_targets=usual, tenth=None, http=True)
        server.shutdown()


if __name__ == "__main__":
    main()
