"""A deployment with `zones`, against an EC2 that answers for a period as the real one does."""

from collections import defaultdict
from datetime import datetime, timedelta
from functools import cache
from urllib.parse import parse_qsl

import boto3
import pytest

from gpuradar import Catalog
from gpuradar.pipeline.run import run
from tests.support import aws_cloud
from tests.support.aws_cloud import EAST, P4D, WEST, Aws
from tests.support.faults import receive_messages
from tests.support.network import NOW
from tests.support.pipeline import deployment, reconfigured

ZONES = {"use1-az1": EAST, "use1-az2": EAST, "usw2-az1": WEST}
one_session = cache(boto3.Session)  # loading EC2's model takes longer than the rest of a test


class AwsWithPast(Aws):
    def __init__(self):
        super().__init__()
        self.changes = defaultdict(list)  # by type and zone id: (time, price)
        self.refuse = lambda region, name: None  # the reply to a question about the past, if it is not the answer

    def past(self, *changes, zone="use1-az1", name=P4D):
        """Each change is how many days ago it was, and the price."""
        self.changes[name, zone] += [(NOW - timedelta(days=days), price) for days, price in changes]

    def asked_about_the_past(self):
        return self.asked("EndTime")

    def _history(self, region, form):
        start = datetime.fromisoformat(form["StartTime"])
        end = datetime.fromisoformat(form["EndTime"]) if "EndTime" in form else start
        for (name, zone), changes in self.changes.items():
            before = sorted((change for change in changes if change[0] < start), key=lambda change: change[0])[-1:]
            for time, price in reversed([*before, *(change for change in changes if start <= change[0] <= end)]):
                if ZONES[zone] == region:
                    facts = {"instanceType": name, "availabilityZoneId": zone}
                    yield facts | {"spotPrice": price, "timestamp": time.isoformat()}

    def _ec2(self, request):
        form = dict(parse_qsl(request.body.decode()))
        region = WEST if WEST in request.headers.get("authorization", "") else EAST
        refusal = "EndTime" in form and self.refuse(region, form["Filter.1.Value.1"])
        return refusal or super()._ec2(request)


class Radar:
    def __init__(self, folder, aws, received):
        self.aws, self._received = aws, received
        self.deployment = deployment(folder, endpoint=aws.url, secrets={"SLACK_WEBHOOK_URL": "https://hooks.test/a"})
        self.clock = self.deployment.clock
        self.configure()

    def configure(self, aws=None, **settings):
        self.deployment = reconfigured(
            self.deployment, {"providers": {"aws": {"zones": True, **(aws or {})}}, **settings}
        )

    def run(self, providers=("aws",), **options):
        report = run(self.deployment, providers, **options)
        assert report.errors == []
        return report

    def move(self, price, zone="use1-az1", hours=2):
        """What fires when the price changes some hours on: each hit's old and new price."""
        self.clock.advance(hours=hours)
        self.aws.changes[P4D, zone].append((self.clock() - timedelta(minutes=1), price))
        self.run()
        return self.told()

    def told(self):
        hits = [hit for _, alert in self._received for hit in alert.hits]
        self.alerts, self._received[:] = [alert for _, alert in self._received], []
        return [(float(hit.old_price or 0), float(hit.offer.price)) for hit in hits]

    def history(self, *period, **filters):
        """Each point's days before the first collection, and its machine's price."""
        points = Catalog(self.deployment.blobs).history(*period, **{"gpu_name": "A100", "spot": True} | filters).points
        return [(round((NOW - p.time) / timedelta(days=1), 3), p.offer and float(p.offer.price)) for p in points]


@pytest.fixture
def radar(tmp_path, monkeypatch):
    monkeypatch.delenv("AWS_ENDPOINT_URL")
    monkeypatch.setattr(boto3, "Session", one_session)
    monkeypatch.setattr(aws_cloud, "PAGE", 3)
    monkeypatch.setattr("botocore.retries.standard.ExponentialBackoff.delay_amount", lambda *_: 0)
    with AwsWithPast() as aws:
        aws.past((200, "15"), zone="usw2-az1")
        yield Radar(tmp_path / "store", aws, receive_messages(monkeypatch))
