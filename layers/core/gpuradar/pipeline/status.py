"""How each provider stands, and a check of it that stores nothing."""

from __future__ import annotations

from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path

from gpuradar.clock import Deadline
from gpuradar.offers.collection import Collection
from gpuradar.pipeline import fault_report
from gpuradar.pipeline.collect import gate
from gpuradar.pipeline.collect.fetch import ask
from gpuradar.pipeline.collect.side import warnings_of
from gpuradar.pipeline.needs import Connected
from gpuradar.providers.context import Context
from gpuradar.providers.http import Http
from gpuradar.providers.registry import PROVIDERS
from gpuradar.state.heads import Head, read_heads
from gpuradar.wording import counted, span

CHECK_SECONDS = 60


@dataclass(frozen=True)
class Check:
    ok: bool
    detail: str
    warnings: list[str] = field(default_factory=list)


@dataclass
class ProviderStatus:
    provider: str
    on: bool
    why: str
    every: str
    offers: int
    last_check: datetime | None
    last_success: datetime | None
    failures: int
    error: str | None
    failed_regions: dict[str, str | None]
    bad_rows: int
    conflicts: int
    unknown_gpus: list[str]
    warnings: list[str]
    check: Check | None = None
    new_regions: list[str] = field(default_factory=list)  # those that the table of places lacks


def statuses(deployment: Connected) -> list[ProviderStatus]:
    heads, keys = read_heads(deployment.table), deployment.secrets.names()
    found = []
    for name, provider in PROVIDERS.items():
        head, enabled = heads.get(name) or Head(provider=name), deployment.config.provider(name).enabled
        if enabled is False:
            why = "enabled: false"
        elif not provider.has_key(keys):
            why = f"needs {' or '.join(provider.keys)}"
        else:
            why = next((f"{key} is set" for key in provider.variables if key in keys), "needs no key")
        status = ProviderStatus(
            provider=name,
            on=deployment.config.is_on(name, keys),
            why=why,
            every=span(deployment.config.every(name)),
            failed_regions={} if head.failures else {n: health.error for n, health in head.failed_regions().items()},
            warnings=[*head.warnings, *warnings_of(head)],
            **{n: getattr(head, n) for n in _FROM_HEAD},
        )
        found.append(status)
    return found


_FROM_HEAD = (
    *("offers", "last_check", "last_success", "failures", "error"),
    *("bad_rows", "conflicts", "unknown_gpus"),
)


def check(deployment: Connected, providers: list[str], save: Path | None = None) -> dict[str, Check]:
    """Try each provider. With `save`, each one's replies are kept in a folder of its name there."""
    if save:
        fault_report.prepare(save, providers)
    with ThreadPoolExecutor(max(1, len(providers))) as pool:
        return dict(zip(providers, pool.map(lambda name: _check(deployment, name, save), providers), strict=True))


def _check(deployment: Connected, name: str, save: Path | None) -> Check:
    deadline = Deadline(CHECK_SECONDS)
    http, secrets, given = Http(deadline, deployment.endpoint), deployment.secrets.read(name), {}
    http.calls = [] if save else None

    def read(context: Context) -> Collection:
        given.update(fault_report.settings_of(context))
        return PROVIDERS[name].collect(context)

    collection = ask(deployment, name, read, http, secrets)
    settings, out_of_time = deployment.config.provider(name), deadline.passed()
    trusted = list(settings.trusted_prices or ())
    verdict = gate.judge([], gate.Doubts(), collection, "check", settings.regions, trusted)
    if save:
        report = {"out_of_time": out_of_time, "outcome": fault_report.outcome_of(verdict)}
        report |= {"settings": given, "trusted_prices": trusted}
        fault_report.save(save / name, list(http.calls or ()), secrets, verdict, report)
    failures = sorted(verdict.failures.items(), key=lambda pair: not pair[1].tried)
    if verdict.offers and out_of_time:  # a whole sweep may take longer than anyone waits for a check
        return Check(True, f"{len(verdict.offers):,} offers in the first {CHECK_SECONDS} s", verdict.warnings)
    if not failures:
        return Check(True, counted(len(verdict.offers), "offer"), verdict.warnings)
    scope, failure = failures[0]
    return Check(False, f"{scope}: {failure.reason}" if verdict.offers else failure.reason, verdict.warnings)
