"""Counts a simulated day of the stack, and prices its twelfth month."""

from __future__ import annotations

import argparse
import sys
from pathlib import Path

from benchmarks.cost.clouds import VOLUMES, Cloud, collector_seconds
from benchmarks.cost.day import Day
from benchmarks.cost.meter import dollars, monthly
from benchmarks.cost.report import report
from benchmarks.cost.resources import Resources
from gpuradar.errors import GpuradarError
from gpuradar.providers.registry import PROVIDERS

BUDGET = 5  # USD a month, for the default stack
FULL_BUDGET, FULL_CONFIG = 8, Path(__file__).with_name("stock-rule.yaml")  # with every key and a stock rule


def main() -> None:
    keyed = [name for name, provider in PROVIDERS.items() if provider.keys]
    parser = argparse.ArgumentParser(prog="make cost", description=__doc__)
    parser.add_argument("parameters", nargs="*", metavar="NAME=VALUE", help="template parameters: TickMinutes=15")
    parser.add_argument("--config", type=Path, help="a gpuradar.yaml")
    parser.add_argument("--keys", nargs="+", default=[], choices=[*keyed, "all"], help="providers that have their key")
    parser.add_argument("--full", action="store_true", help=f"every key, and the rules in {FULL_CONFIG.name}")
    options = parser.parse_args()
    is_standard = not (options.parameters or options.config or options.keys)
    if options.full:
        options.keys, options.config = ["all"], options.config or FULL_CONFIG

    resources = Resources(dict(parameter.partition("=")[::2] for parameter in options.parameters))
    if str(resources.parameters["TickMinutes"]) not in map(str, range(1, 61)):
        parser.error("TickMinutes is a whole number from 1 to 60")
    names, seconds = [n for n in PROVIDERS if n not in keyed or {n, "all"} & {*options.keys}], collector_seconds()
    try:
        config = options.config.read_bytes() if options.config else b""
        print("Simulating a day, which takes a few minutes.", file=sys.stderr)
        day = Day(resources, {name: Cloud(name, VOLUMES[name], seconds[name]) for name in names}, config)
        day.run()
    except (OSError, GpuradarError) as error:
        sys.exit(str(error))
    print(*report(day), sep="\n")
    budget = FULL_BUDGET if options.full else BUDGET
    if is_standard and round(dollars(monthly(day.meter.total())), 2) > budget:
        sys.exit(f"This stack may cost at most ${budget} a month.")


if __name__ == "__main__":
    main()
