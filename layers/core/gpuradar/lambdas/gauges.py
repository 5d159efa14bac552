"""The two figures that alarms watch. Each custom metric is billed by the month, so there are no others."""

from __future__ import annotations

from datetime import timedelta

from aws_lambda_powertools.metrics import EphemeralMetrics, MetricUnit

from gpuradar.deployment.model import Deployment
from gpuradar.state.heads import read_heads


def report(deployment: Deployment, tick: timedelta) -> None:
    metrics = EphemeralMetrics(namespace="gpuradar")
    for name, value in measure(deployment, tick).items():
        metrics.add_metric(name, MetricUnit.Count, value)
    metrics.flush_metrics()


def measure(deployment: Deployment, tick: timedelta) -> dict[str, float]:
    dead = len(deployment.outbox.dead())  # left out at 0: a metric is billed for each hour in which it has a value
    return {"Staleness": staleness(deployment, tick)} | ({"DeadLetters": dead} if dead else {})


def staleness(deployment: Deployment, tick: timedelta) -> float:
    """The most intervals that any provider has gone without a success. Before its first one, each failure counts."""
    now, on = deployment.clock(), deployment.providers_on()
    ages = (
        (now - head.last_success) / max(deployment.config.every(name), tick) if head.last_success else head.failures
        for name, head in read_heads(deployment.table).items()
        if name in on
    )
    return round(max([0, *ages]), 2)
