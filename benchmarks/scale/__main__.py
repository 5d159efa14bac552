"""What each step costs at scale, against its function in template.yaml: python -m benchmarks.scale"""

import argparse
import json
import os
import shutil
import subprocess
import sys
import tempfile
from dataclasses import replace
from decimal import Decimal
from itertools import count
from pathlib import Path
from typing import NamedTuple
from unittest.mock import patch

from benchmarks.cost.resources import Resources
from benchmarks.scale.clouds import CLOUDS, SIZES
from gpuradar.catalog.backfill.writer import BackfillWriter
from gpuradar.catalog.files import KINDS, read_file
from gpuradar.clock import Deadline
from gpuradar.config.loader import STORED
from gpuradar.config.model import Config
from gpuradar.demo.cloud import SLACK_WEBHOOK
from gpuradar.demo.server import Response, Server
from gpuradar.deployment.model import Deployment
from gpuradar.pipeline import backfill, diff
from gpuradar.pipeline.backfill.step import READING_SECONDS
from gpuradar.pipeline.collect import collect
from gpuradar.pipeline.diff.timeline import MOST_STEPS
from gpuradar.providers.aws import ec2
from gpuradar.providers.registry import Provider
from gpuradar.state.heads import read_head
from gpuradar.state.looks import read_looks
from tests.support import storm
from tests.support.gcp import service_account_key
from tests.support.pipeline import listing
from tests.support.template import ROOT

ONE_VCPU = 1769  # MB
MOST_TIME, MOST_MEMORY, MOST_GROWTH = 1 / 3, 1 / 2, 12
MOST_TO_SLACK = 30  # seconds, which leaves half of a minute for the network
STACK = Resources({"SlashCommand": "ENABLED"})
LONGEST_STEP = 1800  # seconds on the clock, after which the benchmark gives up
RUNS = (f"run-{number}" for number in count())


class Cost(NamedTuple):
    cpu: float
    memory: float


class Bench:
    """One size. This process serves the clouds, Slack and DynamoDB, and sets the scenes; children are measured."""

    def __init__(self, size, folder, server, full):
        self.size, self.folder, self.server, self.full = size, folder, server, full
        self.clouds = {name: CLOUDS[name](shape) for name, shape in SIZES[size].items()}
        server.routes = [_stand_ins, *self.clouds.values()]
        self.costs, self.missed = {}, []

    def steps(self, providers):
        """Two ticks with the default rule."""
        stack = self.stack("store", {})
        for when in ("first", "later"):
            for name in providers:
                cloud, before = self.clouds[name], _offers(stack, name, "gpu", "cpu")
                cloud.prepare(moved=when == "later")
                self.measure(f"Collect{name.title()}", f"{name}, {when}", "store", name, collect=True, only_due=False)
                if (name, when, self.size) == ("aws", "first", "expected"):
                    self.past(stack)
                head = read_head(stack.table, name)
                _expect(f"{name}'s offers ({head.error})", head.offers, cloud.offers)
                _expect(f"{name}'s failed regions", head.failed_regions(), {})
                if cloud.moved:
                    changed = len(set(_offers(stack, name, "gpu", "cpu")) - set(before))
                    _expect("the share of spot prices changed", round(changed / sum(o.spot for o in before), 1), 0.5)
                self.measure("DiffPrices", f"{name}, {when}", "store", name)
            self.measure("Publish", when, "store", results=[])
            self.measure("Market", when, "store")

    def past(self, stack):
        """One run of AWS's backfill is measured. This process reads the rest, so that later steps have all 90 days."""
        reading = READING_SECONDS / _seconds(1, "CollectAws")  # as much CPU time as the function gets for it
        self.measure("CollectAws", "aws, a run of the backfill", "store", "aws", collect=False, reading=reading)

        def history(signed, region, name, start, end):
            return self.clouds["aws"].past(int(region.rpartition("-")[2]), name, end)

        stack = replace(stack, local=False)
        with patch.object(ec2, "spot_history", history):
            while backfill.unfinished(stack):
                _expect("the backfill's warnings", backfill.advance(stack, "aws", Deadline(LONGEST_STEP)), [])
        size = self.clouds["aws"].size
        _expect("the parts read", len(BackfillWriter(stack.blobs).parts()), size.regions * size.with_gpus)

    def falls(self):
        """AWS's spot prices fall by a third: in one region, which the watch finds, and then in all the others."""
        cloud = self.clouds["aws"]
        cloud.prepare(moved=True, fallen=1)
        self.measure("Watch", "a look at every cloud", "store")
        looks = read_looks(self.stack("store", {}).table).providers
        _expect("failed looks", [look.error for look in looks.values() if look.error], [])
        _expect(
            "news", {name: look.news.regions for name, look in looks.items() if look.news}, {"aws": ["us-sample-0"]}
        )
        self.to_slack("aws, a fall in one region", MOST_TO_SLACK, only_due=True)
        cloud.prepare(moved=True, fallen=cloud.size.regions)
        self.to_slack("aws, a fall in all regions", 2 * MOST_TO_SLACK, only_due=False)

    def to_slack(self, case, most_seconds, only_due):
        """Each step from the start of a collection to its message."""
        self.measure("CollectAws", case, "store", "aws", collect=True, only_due=only_due)
        _expect("alerts", self.measure("DiffPrices", case, "store", "aws")["alerts"], 1)
        _expect("messages", self.measure("Notify", case, "store", "aws")["sent"], 1)
        seconds = sum(_seconds(self.costs[step, case].cpu, step) for step in ("CollectAws", "DiffPrices", "Notify"))
        met = self.size == "tenfold" or seconds < most_seconds
        self.tell(f"{self.size:9}{'These three':17}{'at their shares of a vCPU':45}{seconds:7.1f} s", met)
        self.measure("Publish", case, "store", results=[])

    def commands(self):
        """/gpu with a usual search, one that reads the CPU machines too, and a word that it has to look for."""
        event = json.loads((ROOT / "events/slash_answer.json").read_text())
        for text in ("a100 spot", "cpu", "nosuchword"):
            self.measure("SlashAnswer", f"/gpu {text}", "store", **event | {"text": text})

    def rules(self, name):
        """Every one of 200 rules fires."""
        stack, offers = self.scene("rules", name, storm.rules(), "gpu")
        _version(stack, name, storm.storm(offers))
        for function, rules in (("DiffPrices", storm.RULES * 2 // 5), ("DiffAvailability", storm.RULES * 3 // 5)):
            _expect("alerts", self.measure(function, f"{name}, 200 rules", "rules", name)["alerts"], rules)
        _expect("messages", self.measure("Notify", f"{name}, 200 messages", "rules", name)["sent"], storm.RULES)
        self.measure("Publish", f"{name}, 200 messages", "rules", results=[])

    def backlog(self, name):
        """As many versions as one diff takes on, half of the spot prices moving in each, and the storm last."""
        stack, offers = self.scene("backlog", name, storm.rules(), "gpu")
        for number in range(MOST_STEPS - 1):
            _version(stack, name, offers := _drifted(offers, number))
        _version(stack, name, storm.storm(offers))
        for function in ("DiffPrices", "DiffAvailability"):
            self.measure(function, f"{name}, 200 rules, {MOST_STEPS} versions", "backlog", name)
        _expect("alerts", len(stack.outbox.waiting()), storm.RULES)

    def cpu_backlog(self, name):
        """A rule that names instances reads the CPU machines' files too, which are twenty times as large."""
        rule = {"name": "machines", "match": {"instance_name": "*"}}
        stack, offers = self.scene("cpu", name, [rule], "gpu", "cpu")
        for number in range(MOST_STEPS):
            _version(stack, name, offers := _drifted(offers, number))
        self.measure("DiffPrices", f"{name}, a rule on every machine, {MOST_STEPS} versions", "cpu", name)

    def largest(self, providers, *kinds):
        """A diff takes one provider at a time, so this one is its worst case."""
        table = self.stack("store", {}).table
        return max(providers, key=lambda name: sum(read_head(table, name).entry["files"][k]["rows"] for k in kinds))

    def scene(self, store, name, rules, *kinds):
        """A new store in which the rules have seen the provider's offers once, beside the other clouds' GPUs."""
        source, stack = self.stack("store", {}), self.stack(store, {"rules": rules}, fresh=True)
        for other in self.clouds.keys() - {name}:
            if offers := _offers(source, other, "gpu"):
                _version(stack, other, offers)
        offers = storm.calm(_offers(source, name, *kinds))
        _version(stack, name, offers)
        for family in (diff.prices, diff.availability):
            family(stack, name, Deadline(LONGEST_STEP))
        for entry in stack.outbox.waiting():
            stack.outbox.delivered(entry, stack.clock())
        return stack, offers

    def stack(self, store, config, fresh=False):
        if fresh:
            shutil.rmtree(self.folder / store, ignore_errors=True)
        # The prices are made up, so the check on units does its work and holds none back.
        config = config | {"providers": {name: {"trusted_prices": ["*"]} for name in CLOUDS}}
        stack = Deployment.in_folder(self.folder / store, Config.model_validate(config))
        stack.blobs.put(STORED, json.dumps(config).encode())
        return replace(stack, endpoint=self.server.url)

    def measure(self, function, case, store, provider=None, **event):
        event |= {"run": next(RUNS)} | ({"provider": provider} if provider else {})
        arguments = (_setting(function, "Handler").partition(".")[0], self.folder / store, json.dumps(event))
        command = [sys.executable, "-m", "benchmarks.scale.one_step", *arguments]
        done = subprocess.run(
            command, cwd=ROOT, env=_environment(self.server.url), capture_output=True, text=True, timeout=LONGEST_STEP
        )
        if done.returncode:
            sys.exit(f"{function} ({case}) failed:\n{done.stderr[-3000:]}")
        self.server.requests.clear()
        measured = json.loads(done.stdout.splitlines()[-1])
        self.report(function, case, Cost(measured["cpu"], measured["memory"]))
        return measured["result"]

    def report(self, function, case, cost):
        self.costs[function, case] = cost
        time = _seconds(cost.cpu, function) / _setting(function, "Timeout")
        memory = cost.memory / _setting(function, "MemorySize")
        line = f"{self.size:9}{function:17}{case:45}{cost.cpu:7.1f} s {time:5.0%}{cost.memory:7.0f} MB {memory:5.0%}"
        met = time < MOST_TIME and memory < MOST_MEMORY
        if self.size == "tenfold":
            base = self.full.get((function, case))
            growth = [now / then for now, then in zip(cost, base, strict=True)] if base else []
            line += "".join(f"  x{factor:.1f}" for factor in growth)
            met = all(factor <= MOST_GROWTH for factor in growth)
        self.tell(line, met)

    def tell(self, line, met):
        if not met:
            self.missed.append(line)
        print(line + ("" if met else "  NOT MET"), flush=True)


def _setting(function, name):
    return STACK.setting(f"{function}Function", name)


def _seconds(cpu, function):
    return cpu * max(1, ONE_VCPU / _setting(function, "MemorySize"))  # a second vCPU does not speed Python up


def _stand_ins(request):
    if request.headers.get("x-amz-target", "").endswith("BatchWriteItem"):
        return Response({})
    return Response("ok") if request.path.startswith("hooks.slack.com/") else None


def _environment(url):
    """Nothing of the user's, so that no real key or endpoint reaches a step."""
    return {
        **{name: os.environ[name] for name in ("PATH", "PYTHONPATH") if name in os.environ},
        **dict.fromkeys(("GPURADAR_ENDPOINT", "AWS_ENDPOINT_URL"), url),
        **dict.fromkeys(("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"), "benchmark"),
        **dict.fromkeys(("AWS_CONFIG_FILE", "AWS_SHARED_CREDENTIALS_FILE"), os.devnull),
        **dict.fromkeys(("AWS_EC2_METADATA_DISABLED", "NO_GCE_CHECK"), "true"),
        "AWS_DEFAULT_REGION": "us-east-1",
        "GCP_CREDENTIALS_JSON": service_account_key(),
        "SLACK_WEBHOOK_URL": SLACK_WEBHOOK,
        "GPURADAR_STATE_MACHINE": "benchmark",
        "GPURADAR_TICK_MINUTES": str(STACK.parameters["TickMinutes"]),
        "GPURADAR_WATCH": STACK.parameters["Watch"],
        "GPURADAR_WATCH_BUDGET": str(STACK.parameters["WatchBudget"]),
    }


def _offers(stack, name, *kinds):
    entry = read_head(stack.table, name).entry
    return [offer for kind in kinds for offer in read_file(stack.blobs, entry["files"].get(kind))] if entry else []


def _version(stack, name, offers):
    with patch.object(Provider, "collect", lambda *_: listing(*offers)):
        outcome = collect(replace(stack, secrets=_AnyKey()), name, next(RUNS), Deadline(LONGEST_STEP))
    _expect("a new version", (outcome.changed, outcome.error), (True, None))


class _AnyKey:
    def read(self, scope):
        return {"GCP_CREDENTIALS_JSON": "never read"}


def _drifted(offers, number):
    lower = Decimal("0.01")
    return [o._replace(price=o.price - lower) if o.spot and (n + number) % 2 else o for n, o in enumerate(offers)]


def _expect(what, found, wanted):
    if found != wanted:
        sys.exit(f"{what}: {found}, not {wanted}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sizes", nargs="+", choices=SIZES, default=list(SIZES))
    parser.add_argument("--providers", nargs="+", choices=CLOUDS, default=list(CLOUDS))
    parser.add_argument(
        "--also", nargs="*", choices=("rules", "backlog", "cpu_backlog"), help="by default all, but none at tenfold"
    )
    options = parser.parse_args()
    print(f"{'Size':9}{'Function':17}{'Case':45}{'CPU':>9} {'timeout':>7}{'Peak':>8} {'memory':>6}  growth of each")
    full, missed = {}, []
    for size in (size for size in SIZES if size in options.sizes):
        with tempfile.TemporaryDirectory(prefix="gpuradar-scale-") as folder, Server() as server:
            bench = Bench(size, Path(folder), server, full)
            bench.steps(options.providers)
            bench.commands()
            if "aws" in options.providers:
                bench.falls()
            usual = () if size == "tenfold" else ("rules", "backlog", "cpu_backlog")
            for part in usual if options.also is None else options.also:
                getattr(bench, part)(bench.largest(options.providers, *(KINDS if part == "cpu_backlog" else ["gpu"])))
        full, missed = bench.costs if size == "full" else full, missed + bench.missed
    return f"{len(missed)} targets were not met" if missed else 0


if __name__ == "__main__":
    sys.exit(main())
