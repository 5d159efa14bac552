"""Runs the stack's handlers, and bills each call as Lambda and CloudWatch would."""

from __future__ import annotations

import io
import json
import os
import subprocess
import sys
import time
from collections import Counter
from collections.abc import Callable
from contextlib import redirect_stdout
from datetime import datetime, timedelta
from functools import cache
from importlib import import_module
from math import ceil
from types import SimpleNamespace
from typing import Any
from unittest.mock import patch

from benchmarks.cost.meter import GB
from benchmarks.cost.services import Services
from gpuradar.lambdas import runtime
from gpuradar.pipeline.watch import Lookout
from tests.support.template import ROOT, of_type

FUNCTIONS = of_type("AWS::Serverless::Function")
MB_PER_VCPU = 1769
# Allowances: Lambda does not say how long it keeps an environment.
IDLE_LIFE, LIFE = timedelta(minutes=10), timedelta(hours=2)
PLATFORM_LOG_BYTES = 400  # Lambda's own START, END and REPORT lines
LOG_EVENT_BYTES = 26

_COLD_START = """
import importlib, sys, time
importlib.import_module(sys.argv[1])
from gpuradar.lambdas import runtime
secrets = runtime._clients()[1]
secrets._ssm, secrets._manager
print(time.process_time())
"""


def gb_seconds(memory: int, cpu: float, waited: float) -> float:
    """Python uses one vCPU at most, and a function of under 1,769 MB gets only a share of one."""
    seconds = cpu * max(1, MB_PER_VCPU / memory) + waited
    return ceil(seconds * 1000) / 1000 * memory / 1024


@cache
def cold_start(module: str) -> float:
    """The CPU seconds that a new interpreter takes to import this and make its AWS clients."""
    command = [sys.executable, "-c", _COLD_START, module]
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONDONTWRITEBYTECODE"}
    runs = (subprocess.check_output(command, cwd=ROOT, env=environment) for _ in range(2))  # one may compile bytecode
    return min(map(float, runs))


class Functions:
    def __init__(self, services: Services, log_days: float, concurrency: int, memory: Callable[[str], int]) -> None:
        self.memory = memory  # in MB, by function
        self.services, self.log_days, self.concurrency = services, log_days, concurrency
        self.metrics: set[tuple[str, ...]] = set()
        self.usage: dict[str, Counter[str]] = {}  # by function
        self._environments: dict[tuple[str, int], tuple[datetime, datetime]] = {}  # started, last used
        self._calls: Counter[tuple[str, datetime]] = Counter()

    def invoke(self, name: str, event: dict[str, Any]) -> Any:
        properties, services = FUNCTIONS[name], self.services
        module, _, attribute = f"functions.{properties['Handler']}".rpartition(".")
        handler, memory = getattr(import_module(module), attribute), self.memory(name)
        context = SimpleNamespace(
            function_name=f"gpuradar-{name}-0123456789ab",
            memory_limit_in_mb=memory,
            invoked_function_arn=f"arn:aws:lambda:us-east-1:123456789012:function:gpuradar-{name}-0123456789ab",
            aws_request_id="0" * 36,
            get_remaining_time_in_millis=lambda: properties["Timeout"] * 1000,
        )
        runtime._clients()[1]._cache.clear()  # it lasts a minute of real time
        is_cold = self._is_cold(name)
        if is_cold and name == "WatchFunction":
            vars(import_module(module))["lookout"] = Lookout()  # it has kept nothing
        output = io.StringIO()
        services.waited = services.own_cpu = 0
        with redirect_stdout(output), patch.object(runtime.logger.registered_handler, "stream", output):
            started = time.process_time()
            result = handler(event, context)
            cpu = time.process_time() - started - services.own_cpu

        starting = cold_start(module) if is_cold else 0
        billed = gb_seconds(memory, cpu + starting, services.waited)
        services.meter.add("invocations")
        services.meter.add("gb_seconds", billed)
        usage = {"calls": 1, "cold": is_cold, "cpu": cpu, "starting": starting, "wait": services.waited, "gb": billed}
        self.usage.setdefault(name, Counter()).update(usage)
        self._log(output.getvalue().splitlines())
        return result

    def _is_cold(self, name: str) -> bool:
        """Calls in one execution overlap, so each takes its own environment, up to the Map's concurrency."""
        now = self.services.now()
        slot = (name, self._calls[name, now] % self.concurrency)
        self._calls[name, now] += 1
        started, used = self._environments.get(slot, (now - LIFE, now))
        is_cold = now - started >= LIFE or now - used > IDLE_LIFE
        self._environments[slot] = (now if is_cold else started, now)
        return is_cold

    def _log(self, lines: list[str]) -> None:
        size = PLATFORM_LOG_BYTES + sum(len(line.encode()) + LOG_EVENT_BYTES for line in lines)
        self.services.meter.add("log_gb", size / GB)
        self.services.meter.keep("kept_log_gb", size, self.log_days)
        for record in map(json.loads, lines):
            if record.get("level") in ("WARNING", "ERROR"):
                raise SystemExit(f"the simulated day did not go well, so its cost would mislead: {record}")
            for group in record.get("_aws", {}).get("CloudWatchMetrics", ()):
                self.metrics |= {
                    (group["Namespace"], metric["Name"], *(f"{name}={record[name]}" for name in dimensions))
                    for metric in group["Metrics"]
                    for dimensions in group["Dimensions"]
                }
