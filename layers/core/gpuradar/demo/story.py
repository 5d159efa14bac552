"""The demo's rounds: the real collectors and pipeline, while the sample cloud changes under them."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import timedelta
from decimal import Decimal
from pathlib import Path
from tempfile import TemporaryDirectory

from gpuradar.alerts.alert import Alert
from gpuradar.catalog.reader import Catalog
from gpuradar.clock import utcnow
from gpuradar.config.loader import parse
from gpuradar.demo.cloud import SLACK_WEBHOOK, SampleCloud
from gpuradar.demo.past import write_past
from gpuradar.deployment.model import Deployment
from gpuradar.deployment.secrets import EnvironmentSecrets
from gpuradar.errors import GpuradarError
from gpuradar.pipeline.publish import PageWriter
from gpuradar.pipeline.run import Report, run
from gpuradar.state.heads import Head

PROVIDERS = ("aws", "azure", "lambdalabs")
PAST_DAYS = 88  # before the first round, so that the page's chart and an alert's record are full
CONFIG = """
timezone: UTC
rules:
  - name: a100-spot-drops
    when: price_drop
    match: {gpu_name: A100, spot: true}
  - name: h100-in-stock
    when: in_stock
    match: {gpu_name: H100, min_gpu_count: 8}
  - name: best-h100
    when: best_price_drop
    match: h100 spot us eu
digests:
  - name: weekly
    at: mon 09:00
    match: a100 h100
"""


@dataclass(frozen=True)
class Round:
    story: str
    spot: dict[str, str] = field(default_factory=dict)  # by machine, as a share of the first round's price
    stock: dict[str, list[str]] = field(default_factory=dict)


ROUNDS = (
    Round("The first collection sets the baseline."),
    Round("A100 spot on AWS slips 4%.", {"p4d.24xlarge": "0.96"}),
    Round("It slips another 4%.", {"p4d.24xlarge": "0.9216"}),
    Round("And another 4%: now it is more than 10% below its peak.", {"p4d.24xlarge": "0.884736"}),
    Round("8 x H100 comes into stock on Lambda.", stock={"gpu_8x_h100_sxm5": ["us-west-1"]}),
    Round("Azure cuts H100 spot, and undercuts AWS's best price.", {"Standard_ND96isr_H100_v5": "0.6"}),
    Round("Nothing moves, and the weekly digest is due."),
)


@dataclass(frozen=True)
class Played:
    story: str
    offers: int
    alerts: list[Alert]  # those that reached the sample cloud's Slack inbox


def play(folder: Path, page: PageWriter | None = None) -> Iterator[Played]:
    """Play the rounds, one a day up to today. The user's own keys, webhook and configuration are never used."""
    with SampleCloud() as cloud:
        deployment = _deployment(folder, cloud)
        with TemporaryDirectory(prefix="gpuradar-demo-", ignore_cleanup_errors=True) as scratch:
            _run(_deployment(Path(scratch), cloud), None)
            offers = Catalog(scratch).query()
        past = write_past(deployment.blobs, offers, utcnow() - timedelta(days=len(ROUNDS)), PAST_DAYS)
        for name, entry in past.items():  # a provider that is published and has no head would pass for damage
            deployment.table.commit(Head(provider=name, entry=entry).put())
        last = ""
        for number, round_ in enumerate(ROUNDS, 1):
            ago = timedelta(days=len(ROUNDS) - number)
            deployment.clock = lambda ago=ago: utcnow() - ago  # type: ignore[misc]
            cloud.spot_scale.update({machine: Decimal(share) for machine, share in round_.spot.items()})
            cloud.stock.update(round_.stock)
            report = _run(deployment, page)
            sent = deployment.outbox.sent(after=last)
            last = sent[-1].key if sent else last
            yield Played(round_.story, sum(o.offers for o in report.outcomes), list(map(deployment.outbox.alert, sent)))


def _deployment(folder: Path, cloud: SampleCloud) -> Deployment:
    config = CONFIG.replace("mon 09:00", f"{utcnow():%a %H:%M}")  # so that it is due in the last round
    deployment = Deployment.in_folder(folder, parse(config, "the demo's configuration"))
    deployment.endpoint = cloud.url
    deployment.secrets = EnvironmentSecrets({"SLACK_WEBHOOK_URL": SLACK_WEBHOOK, "LAMBDA_API_KEY": "sample-key"})
    return deployment


def _run(deployment: Deployment, page: PageWriter | None) -> Report:
    report = run(deployment, PROVIDERS, page=page)
    faults = [*(o.error for o in report.outcomes if o.error), *report.errors, *report.delivery.errors]
    if faults:
        raise GpuradarError(f"the demo's sample cloud on {deployment.endpoint} failed: {faults[0]}")
    return report
