"""Compares the CPU time of `gpuradar query a100 spot` with the first release's, in fresh processes, in turn."""

from __future__ import annotations

import argparse
import os
import pty
import resource
import subprocess
import sys
import termios
from contextlib import suppress
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

import sample_catalog

FIRST_RELEASE = "6f59c14"
ROOT = Path(__file__).parents[1]
TARGET = 0.5  # of the first release's time
# Title, further arguments, and whether it prints to a terminal.
CASES = (("to a pipe", (), False), ("--json", ("--json",), False), ("to a terminal", (), True))


def run_once(source: Path, arguments: list[str], scratch: Path, *, terminal: bool) -> tuple[float, bytes]:
    """The process's CPU time, and what it printed."""
    kept = {name: value for name, value in os.environ.items() if not name.startswith(("GPURADAR_", "PYTHON"))}
    settings = {
        "PYTHONPATH": str(source / "layers/core"),
        "PYTHONPYCACHEPREFIX": str(scratch / "bytecode"),  # both run compiled, as they do once installed
        "TERM": "xterm-256color",
    }
    reading, writing = pty.openpty() if terminal else os.pipe()
    if terminal:
        termios.tcsetwinsize(writing, (40, 120))
    command, printed, before = [sys.executable, "-m", "gpuradar", *arguments], b"", _children_seconds()
    with subprocess.Popen(
        command, env=kept | settings, stdin=subprocess.DEVNULL, stdout=writing, stderr=writing
    ) as run:
        os.close(writing)
        with suppress(OSError):  # how a terminal ends on Linux
            while part := os.read(reading, 2**16):
                printed += part
    os.close(reading)
    if run.returncode:
        sys.exit(f"{source} failed:\n{printed.decode()}")
    return _children_seconds() - before, printed


def _children_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--size", type=int, default=100_000, help="offers in the catalog")
    parser.add_argument("--repeats", type=int, default=15, help="pairs of processes for each figure")
    options = parser.parse_args()

    with TemporaryDirectory() as name:
        scratch, met = Path(name), True
        archive = subprocess.check_output(["git", "-C", ROOT, "archive", FIRST_RELEASE, "layers/core"])
        subprocess.run(["tar", "-xC", scratch], input=archive, check=True)
        sample_catalog.write(scratch, options.size)
        print(f"{f'query a100 spot, {options.size:,} offers':<34}{'now':>8}{FIRST_RELEASE:>10}{'share':>7}")
        for title, more, terminal in CASES:
            arguments = ["query", "a100", "spot", "--store", str(scratch / "gpuradar"), *more]
            _compiling, *pairs = (
                [run_once(source, arguments, scratch, terminal=terminal) for source in (ROOT, scratch)]
                for _ in range(options.repeats + 1)
            )
            if not all(b"A100" in printed for pair in pairs for _, printed in pair):
                sys.exit(f"{title}: no offer was printed")
            now, first = (median(seconds for seconds, _ in runs) * 1000 for runs in zip(*pairs, strict=True))
            share = median(ours / theirs for (ours, _), (theirs, _) in pairs)
            met &= share <= TARGET
            verdict = "met" if share <= TARGET else "NOT MET"
            print(
                f"{title:<34}{now:>5.0f} ms{first:>7.0f} ms{share:>7.0%}  at most {TARGET:.0%}: {verdict}", flush=True
            )
    sys.exit(not met)


if __name__ == "__main__":
    main()
