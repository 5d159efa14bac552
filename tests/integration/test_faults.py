"""A run is killed, or overtaken by another, at each of its writes and sends in turn."""

import os
import re
from collections import Counter
from contextlib import contextmanager
from datetime import timedelta

import pytest

from gpuradar.catalog import layout
from gpuradar.catalog.reader import Catalog
from gpuradar.clock import Deadline
from gpuradar.pipeline import diff
from gpuradar.pipeline.collect import collect
from gpuradar.pipeline.notify import backlog, deliver
from gpuradar.pipeline.plan import plan
from gpuradar.pipeline.publish import publish
from gpuradar.pipeline.run import run
from gpuradar.state.heads import read_head
from tests.support.faults import Killed, Tap, receive_messages, restorer
from tests.support.offers import cpu, gpu
from tests.support.pipeline import deployment, listing

CONFIG = {
    "destinations": {"bus": {"type": "eventbridge"}},
    "rules": [
        {"name": "drops", "match": {"gpu_name": "A100"}, "to": ["slack", "bus"]},
        {"name": "stock", "when": "in_stock", "match": {"gpu_name": "H100"}},
    ],
    "health": {"to": "bus"},
}
OTHER_EXPORT = re.compile(" gpuhunt/v3/(?!aws/)")
REMOTE = gpu(10, region="eu-west-1")  # its region answers once, and then fails


def world(a100, other_a100, h100):
    stock = gpu(30, instance_name="h100", gpu_name="H100", availability=h100)
    return [gpu(a100, instance_name="a100"), gpu(other_a100, instance_name="other"), stock, cpu(), REMOTE]


CALM = world(10, 20, "unavailable")
EVENTFUL = world(8, 20, "available")
LATER = world(10, 15, "unavailable")  # the news of EVENTFUL is over, and there is other news

DROP = [(to, "price_drop", "a100") for to in ("slack", "eventbridge")]
LATER_DROP = [(to, "price_drop", "other") for to in ("slack", "eventbridge")]
STOCK = [("slack", "in_stock", "h100")]
HEALTH = [("eventbridge", "failing", "")]


class Stage:
    """A store with a history, and one run from there to interfere with."""

    def __init__(self, storage, script, monkeypatch):
        self.script, self.received = script, receive_messages(monkeypatch)
        self.live = deployment(storage, CONFIG)
        self.is_empty = True

    def with_history(self):
        """The remote region has failed twice, so the next run has a health alert to send too."""
        self.script.set("aws", CALM)
        self.is_empty = False
        for _ in range(3):
            self.run()
            self.show(CALM)
            self.live.clock.advance(hours=1)
        assert self.received == []
        return self

    def show(self, offers):
        self.script.set("aws", offers if self.is_empty else listing_without_remote(offers))

    def run(self, tap=None, run_id=None):
        report = run(tap.on(self.live) if tap else self.live, ["aws"], run_id=run_id)
        assert report.errors == []

    def points(self, *, thinned=False):
        """Yields each point of a run that finds EVENTFUL, with the store put back as it was.

        Nothing is written between the point after one effect and the point before the next, so on moto, which is slow,
        and with `thinned`, only the first of the two is tried. `thinned` also leaves out the export's files for other
        clouds, and on moto keeps one in six of the rest. With ALL_FAULTS set, every point is tried.
        """
        restore = restorer(self.live)

        def reset():
            self.live = restore()
            self.received.clear()
            self.show(EVENTFUL)

        reset()
        self.run(whole := Tap())
        self.effects = whole.effects
        points = list(range(2 * len(whole.effects)))
        if (thinned or not self.live.local) and not os.environ.get("ALL_FAULTS"):
            points = [0, *points[1::2]]
            if thinned:
                points = [point for point in points if not OTHER_EXPORT.search(whole.effects[point // 2])]
                points = points if self.live.local else points[2::6]
        for point in points:
            reset()
            yield point

    @contextmanager
    def naming(self, point):
        try:
            yield
        except Exception as error:
            error.add_note(f"at point {point}: {('before', 'after')[point % 2]} {self.effects[point // 2]}")
            raise

    def kill(self, point):
        """Returns the message that arrived without our recording it, if there is one: it alone may come twice."""
        tap = Tap(point)
        with pytest.raises(Killed):
            self.run(tap, "first")
        assert len(tap.effects) == (point + 1) // 2
        return self.received[-1:] if tap.effects[-1:] == ["send"] else []

    def was_stored(self):
        return "first" in read_head(self.live.table, "aws").runs

    def assert_reader_sees_one_of(self, *worlds):
        if self.is_empty and self.live.blobs.get(layout.LATEST) is None:
            return
        latest = Catalog(self.live.blobs)
        listed = {entry["version"] for entry in latest.versions()} - {latest.version}
        for catalog in (latest, *(Catalog(self.live.blobs, version) for version in listed if self.live.local)):
            assert set(catalog.query()) in map(set, worlds)

    def assert_settled(self, offers, news, repeated=()):
        messages = Counter((to, alert.id) for to, alert in self.received)
        assert messages - Counter(set(messages)) == Counter((to, alert.id) for to, alert in repeated)
        distinct = {(to, alert.id): alert for to, alert in self.received}
        told = [(to, alert.kind, name) for (to, _), alert in distinct.items() for name in subjects(alert)]
        assert sorted(told) == sorted(news)

        assert set(Catalog(self.live.blobs).query()) == set(offers)
        rows = {item.key: item.data for item in self.live.table.query("offers#aws")}
        for row in rows.values():
            del row["changed_at"]
        assert rows == {offer.key: offer.to_json() for offer in offers if offer.has_accelerator}
        left = plan(self.live, only_due=True, providers=["aws"])
        assert (left.tasks, left.publish, self.live.outbox.waiting()) == ([], False, [])


def listing_without_remote(offers):
    return listing(*(offer for offer in offers if offer != REMOTE), failed=[REMOTE.region])


def subjects(alert):
    return [hit.offer.instance_name for hit in alert.hits] or [""]


@pytest.fixture
def stage(storage, script, monkeypatch):
    monkeypatch.setattr(backlog, "LATE", timedelta(hours=1))  # so that news is told as raised; see test_backlog.py
    return Stage(storage, script, monkeypatch)


def test_a_kill_at_any_point_loses_nothing_and_repeats_only_an_unrecorded_message(stage):
    repeats = 0
    for point in stage.with_history().points():
        with stage.naming(point):
            unrecorded = stage.kill(point)
            stage.assert_reader_sees_one_of(CALM, EVENTFUL)
            stage.live.clock.advance(minutes=20)  # past the dead run's lease and claims
            stage.run()
            stage.assert_settled(EVENTFUL, DROP + STOCK + HEALTH, unrecorded)
            repeats += len(unrecorded)
    assert stage.effects.count("send") == 4 <= repeats


def test_what_a_killed_run_stored_is_told_even_if_it_is_over_by_the_next_run(stage):
    outcomes = set()
    for point in stage.with_history().points(thinned=True):
        with stage.naming(point):
            unrecorded = stage.kill(point)
            outcomes.add(stored := stage.was_stored())
            stage.live.clock.advance(minutes=20)
            stage.show(LATER)
            stage.run()
            stage.assert_settled(LATER, LATER_DROP + HEALTH + (DROP + STOCK if stored else []), unrecorded)
    assert outcomes == {False, True}


def test_a_kill_in_the_very_first_run_keeps_its_baseline(stage):
    outcomes = set()
    for point in stage.points(thinned=True):
        with stage.naming(point):
            unrecorded = stage.kill(point)
            stage.assert_reader_sees_one_of(EVENTFUL)
            outcomes.add(stored := stage.was_stored())
            stage.live.clock.advance(minutes=20)
            stage.show(LATER)
            stage.run()
            stage.assert_settled(LATER, STOCK + LATER_DROP if stored else [], unrecorded)
    assert outcomes == {False, True}


@pytest.mark.parametrize("second", ["another run", "the same event"])
def test_a_whole_second_run_at_any_point_of_the_first_repeats_nothing(stage, second):
    def overtake():
        stage.run(run_id="first" if second == "the same event" else "second")
        stage.assert_reader_sees_one_of(CALM, EVENTFUL)

    for point in stage.with_history().points(thinned=True):
        with stage.naming(point):
            stage.run(tap := Tap(point, overtake), "first")
            assert tap.struck
            stage.assert_settled(EVENTFUL, DROP + STOCK + HEALTH)
            if second == "the same event":
                assert read_head(stage.live.table, "aws").regions[REMOTE.region].failures == 3


def test_a_run_that_stalls_past_its_lease_undoes_nothing_of_the_run_that_took_over(stage):
    stored = []

    def take_over():
        stored.append(stage.was_stored())
        stage.live.clock.advance(minutes=20)
        stage.show(LATER)
        stage.run()

    for point in stage.with_history().points(thinned=True):
        with stage.naming(point):
            stage.run(Tap(point, take_over), "first")
            assert set(Catalog(stage.live.blobs).query()) == set(LATER)
            stage.run()  # it may have written old rows to the table, which the next collection puts right

            # To the other run, one that stalls with a message in hand is no different from one that was killed.
            in_hand = "send" in stage.effects[max(0, point // 2 - 1 + point % 2) : point // 2 + 1 + point % 2]
            seen = [(to, alert.id) for to, alert in stage.received]
            twice = [message for i, message in enumerate(stage.received) if seen[i] in seen[:i]]
            assert len(twice) == in_hand
            stage.assert_settled(LATER, LATER_DROP + HEALTH + (DROP + STOCK if stored[-1] else []), twice)


def test_each_step_called_again_with_the_same_run_id_writes_and_sends_nothing_more(stage):
    stage.with_history().show(EVENTFUL)
    steps = [
        lambda live: collect(live, "aws", "first", Deadline(60)),
        lambda live: diff.prices(live, "aws", Deadline(60)),
        lambda live: diff.availability(live, "aws", Deadline(60)),
        lambda live: deliver(live, Deadline(60), "aws"),
        publish,
    ]
    for done, step in enumerate(steps, 1):
        step(stage.live)
        for earlier in steps[:done]:
            earlier((tap := Tap()).on(stage.live))
            assert set(tap.effects) <= {"commit leases"}
    stage.assert_settled(EVENTFUL, DROP + STOCK + HEALTH)
