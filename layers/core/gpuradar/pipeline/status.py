"""How each provider stands, and a check of it that stores nothing."""

from __future__ import annotations

from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from datetime import datetime

from gpuradar.clock import Deadline
from gpuradar.pipeline.collect import gate
from gpuradar.pipeline.collect.fetch import fetch
from gpuradar.pipeline.collect.side import warnings_of
from gpuradar.pipeline.needs import Connected
from gpuradar.providers.registry import PROVIDERS
from gpuradar.state.heads import Head, read_heads
from gpuradar.wording import span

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


def check(deployment: Connected, providers: list[str]) -> dict[str, Check]:
    with ThreadPoolExecutor(max(1, len(providers))) as pool:
        return dict(zip(providers, pool.map(lambda name: _check(deployment, name), providers), strict=True))


def _check(deployment: Connected, name: str) -> Check:
    deadline = Deadline(CHECK_SECONDS)
    collection = fetch(deployment, name, deadline)
    settings = deployment.config.provider(name)
    verdict = gate.judge([], gate.Doubts(), collection, "check", settings.regions, settings.trusted_prices or ())
    failures = sorted(verdict.failures.items(), key=lambda pair: not pair[1].tried)
    if verdict.offers and deadline.passed():  # a whole sweep may take longer than anyone waits for a check
        return Check(True, f"{len(verdict.offers):,} offers in the first {CHECK_SECONDS} s", verdict.warnings)
    if not failures:
        return Check(True, f"{len(verdict.offers):,} offers", verdict.warnings)
    scope, failure = failures[0]
    return Check(False, f"{scope}: {failure.reason}" if verdict.offers else failure.reason, verdict.warnings)
