"""Stops or interrupts a run at any one of its writes and sends."""

import copy
import shutil
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import replace
from itertools import count
from types import SimpleNamespace

from gpuradar.deployment.model import Deployment
from gpuradar.pipeline import run
from gpuradar.pipeline.notify import delivery as notify
from tests.support.pipeline import BUCKET, TABLE, Clock


class Killed(BaseException):
    """Like a signal, it passes every `except Exception`."""


class Tap:
    """Counts a run's effects. Point 2n is just before its effect number n, and point 2n + 1 just after."""

    def __init__(self, point=None, action=None):
        self.effects = []  # those that were made, or refused by the store
        self.struck = self.dead = False
        self._point, self._action = point, action

    @contextmanager
    def effect(self, name):
        self._reach(2 * len(self.effects))
        self.effects.append(name)
        yield
        self._reach(2 * len(self.effects) - 1)

    def _reach(self, point):
        if point == self._point and not self.struck:
            self.struck, self.dead = True, self._action is None
            if self._action:
                self._action()
        if self.dead:  # for good, so that no `finally` gets to tidy up
            raise Killed

    def on(self, deployment):
        return replace(
            deployment,
            blobs=_TappedBlobs(deployment.blobs, self),
            table=_TappedTable(deployment.table, self),
            endpoint=self,  # the one thing of a deployment's that `connect` is given
        )


class _TappedBlobs:
    def __init__(self, blobs, tap):
        self.location, self.get, self.get_tagged = blobs.location, blobs.get, blobs.get_tagged
        self.list = blobs.list
        self._blobs, self._tap = blobs, tap

    def put(self, key, data, **options):
        with self._tap.effect(f"put {key}"):
            self._blobs.put(key, data, **options)

    def swap(self, key, data, tag):
        with self._tap.effect(f"swap {key}"):
            self._blobs.swap(key, data, tag)

    def copy(self, source, key):
        with self._tap.effect(f"copy {key}"):
            return self._blobs.copy(source, key)

    def delete(self, key, **options):
        with self._tap.effect(f"delete {key}"):
            self._blobs.delete(key, **options)


class _TappedTable:
    def __init__(self, table, tap):
        self.get, self.query = table.get, table.query
        self._table, self._tap = table, tap

    def commit(self, *writes):
        with self._tap.effect(f"commit {' '.join(write.partition for write in writes)}"):
            return self._table.commit(*writes)

    def write_many(self, writes):
        for write in writes:  # a batch is not atomic
            with self._tap.effect(f"write {write.partition}"):
                self._table.write_many([write])


def receive_messages(monkeypatch):
    """Returns the list that gets a (destination's type, alert) for each message sent."""
    received = []

    def connect(settings, secrets, tap):
        def send(alert, deadline):
            with (tap if isinstance(tap, Tap) else Tap()).effect("send"):
                received.append((settings.type, alert))

        return SimpleNamespace(send=send)

    monkeypatch.setattr(notify, "connect", connect)
    for module in (notify, run):  # one thread at a time, so that a point is the same place in every run
        monkeypatch.setattr(module, "ThreadPoolExecutor", lambda _: ThreadPoolExecutor(1))
    return received


def restorer(deployment):
    """A function that gives the deployment as it is now, again and again."""
    stores = _folder_restorer(deployment) if deployment.local else _moto_restorer()
    now = deployment.clock()
    return lambda: replace(deployment, clock=Clock(now), **stores())


def _folder_restorer(deployment):
    root, numbers = deployment.blobs.root, count()

    def restore():
        fresh = Deployment.in_folder(shutil.copytree(root, f"{root}-{next(numbers)}"), deployment.config)
        return {"blobs": fresh.blobs, "table": fresh.table}

    return restore


def _moto_restorer():
    """Straight into moto's memory: through its API, restoring would take longer than the run."""
    from moto.core import DEFAULT_ACCOUNT_ID
    from moto.dynamodb.models import dynamodb_backends
    from moto.s3.models import s3_backends

    s3, tables = s3_backends[DEFAULT_ACCOUNT_ID]["aws"], dynamodb_backends[DEFAULT_ACCOUNT_ID]["us-east-1"].tables
    objects = {key: s3.get_object(BUCKET, key).value for key in s3.get_bucket(BUCKET).keys}
    items = copy.deepcopy(tables[TABLE].items)

    def restore():
        for key in list(s3.get_bucket(BUCKET).keys):
            s3.delete_object(BUCKET, key)
        for key, value in objects.items():
            s3.put_object(BUCKET, key, value)
        tables[TABLE].items = copy.deepcopy(items)
        return {}

    return restore
