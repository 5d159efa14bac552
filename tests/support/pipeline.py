"""A deployment on either kind of storage, with a clock and providers that a test controls."""

from collections import defaultdict
from dataclasses import replace
from datetime import timedelta
from itertools import count

import boto3
import pytest

from gpuradar.clock import Deadline
from gpuradar.config.model import Config
from gpuradar.deployment.model import SQLITE_FILE, Deployment
from gpuradar.deployment.secrets import EnvironmentSecrets
from gpuradar.offers.collection import Collection, Failure, Reading
from gpuradar.pipeline.collect import collect
from gpuradar.pipeline.publish.uptime import uptime_of
from gpuradar.providers.registry import PROVIDERS, Provider
from gpuradar.store.dynamodb import DynamoTable
from gpuradar.store.folder import FolderBlobs
from gpuradar.store.s3 import S3Blobs
from gpuradar.store.sqlite import SqliteTable
from tests.support.network import NOW

BUCKET, TABLE = "gpuradar-test", "gpuradar-test"
_runs = count(1)


class Clock:
    """Stands still until it is moved."""

    def __init__(self, now=NOW):
        self.now = now

    def __call__(self):
        return self.now

    def advance(self, **length):
        self.now += timedelta(**length)


def listing(*offers, failed=(), empty=(), skipped=()):
    """A collection with a reading for each of the offers' regions. The keywords name further regions."""
    readings = {region: Reading() for region in empty}
    for offer in offers:
        readings.setdefault(offer.region, Reading()).offers.append(offer)
    return Collection(readings, {region: Failure("HTTP 503") for region in failed}, set(skipped))


class Script:
    """Stands in for every provider's collector. A provider gives its last set reply until it is given another."""

    def __init__(self, monkeypatch):
        self.replies = {}
        self.glimpses = {}  # by provider: what a look is told, if not the same
        self.contexts = defaultdict(list)  # by provider: what each of its collections was given
        self.looks = defaultdict(list)  # the same for the watch's looks
        self.sides = {}  # by provider and kind: a function from the Context to a SideReading
        self._monkeypatch = monkeypatch
        monkeypatch.setattr(Provider, "side", lambda provider, kind: self.sides.get((provider.name, kind)))
        monkeypatch.setattr(Provider, "look", lambda provider, context: self._look(provider.name, context))
        monkeypatch.setattr(Provider, "collect", lambda provider, context: self._collect(provider.name, context))

    def set(self, provider, reply):
        """`reply` is a list of offers, a Collection, an error to raise, or a function from the Context to any."""
        self.replies[provider] = reply

    def register(self, name, **fields):
        """Add a provider to the registry, or change one, until the test ends."""
        provider = PROVIDERS.get(name) or Provider(name, name.title(), 60)
        self._monkeypatch.setitem(PROVIDERS, name, replace(provider, **fields))

    def _collect(self, name, context):
        self.contexts[name].append(context)
        return self._answer(self.replies.get(name, LookupError(f"the test set no reply for {name}")), context)

    def _look(self, name, context):
        self.looks[name].append(context)
        return self._answer(self.glimpses.get(name, self.replies.get(name)), context)

    def _answer(self, reply, context):
        reply = reply(context) if callable(reply) else reply
        if isinstance(reply, BaseException):
            raise reply
        return reply if isinstance(reply, Collection) else listing(*reply)


def s3_blobs(prefix=""):
    """Needs the `mocked_aws` fixture, as does `dynamo_table`."""
    boto3.client("s3").create_bucket(Bucket=BUCKET)
    return S3Blobs(f"s3://{BUCKET}/{prefix}")


def dynamo_table():
    boto3.client("dynamodb").create_table(
        TableName=TABLE,
        KeySchema=[{"AttributeName": "pk", "KeyType": "HASH"}, {"AttributeName": "sk", "KeyType": "RANGE"}],
        AttributeDefinitions=[{"AttributeName": name, "AttributeType": "S"} for name in ("pk", "sk")],
        BillingMode="PAY_PER_REQUEST",
    )
    return DynamoTable(TABLE)


def deployment(folder=None, config=None, *, secrets=None, **fields):
    """In `folder` with SQLite or, with no folder, in S3 and DynamoDB. `config` is gpuradar.yaml as a dict."""
    settings = Config.model_validate(config or {})
    if folder is None:
        stores = Deployment(s3_blobs(), dynamo_table(), settings, local=False)
    else:
        stores = Deployment(FolderBlobs(folder), SqliteTable(folder / SQLITE_FILE), settings)
    return replace(stores, **{"clock": Clock(), "secrets": EnvironmentSecrets(secrets or {}), **fields})


def reconfigured(deployment, config):
    """The same stores and clock under another configuration."""
    return replace(deployment, config=Config.model_validate(config))


def keep_running(deployment, **length):
    """Move the clock on, with the store seen running all the while. After a bare `advance`, it deletes nothing."""
    clock, end = deployment.clock, deployment.clock() + timedelta(**length)
    uptime_of(deployment, clock.now)
    while clock.now < end:
        clock.now = min(end, clock.now + timedelta(days=2))
        uptime_of(deployment, clock.now)


def collect_once(deployment, provider="aws", run=None, **options):
    """The collect step, under a new run id unless one is given."""
    return collect(deployment, provider, run or f"run-{next(_runs)}", Deadline(120), **options)


def queued(deployment):
    """The alerts in the outbox, oldest first."""
    return [deployment.outbox.alert(entry) for entry in deployment.outbox.waiting()]


@pytest.fixture
def script(monkeypatch):
    return Script(monkeypatch)


@pytest.fixture(params=["local", "aws"])
def storage(request, tmp_path):
    """The first argument of `deployment`, once for each kind of storage. moto is slow: prefer `tmp_path`."""
    if request.param == "local":
        return tmp_path
    request.getfixturevalue("mocked_aws")
    return None
