import json
from datetime import timedelta
from itertools import count

import pytest

from gpuradar.catalog import layout
from gpuradar.catalog.reader import Catalog
from gpuradar.clock import Deadline
from gpuradar.config.loader import parse
from gpuradar.errors import InputError
from gpuradar.pipeline import diff
from gpuradar.pipeline.publish import pruning, publish
from gpuradar.pipeline.publish.sweeping import sweep
from gpuradar.pipeline.run import run
from gpuradar.state.heads import read_head
from tests.support.faults import Killed, Tap, restorer
from tests.support.offers import cpu, gpu
from tests.support.pipeline import collect_once, deployment, keep_running, queued, reconfigured

LIMIT = {"retention": {"versions": "30d"}}


@pytest.fixture
def stack(tmp_path):
    return deployment(tmp_path / "store", LIMIT, secrets={"VAST_API_KEY": "dummy-key"})


@pytest.fixture
def give(script):
    def give(stack, price, provider="aws", *, days=20, diffs=(diff.prices, diff.availability)):
        """A version with this GPU price and an unchanged CPU file, and then `days` without a change."""
        script.set(provider, [gpu(price, provider=provider), cpu(provider=provider)])
        collect_once(stack, provider)
        for step in diffs:
            step(stack, provider, Deadline(60))
        version = publish(stack)
        keep_running(stack, days=days)
        return version

    return give


def prune(stack, days=1):
    """Once a day. Gives the number of versions deleted."""
    deleted = 0
    for _ in range(days):
        deleted += pruning.prune(stack, Deadline(60))
        stack.clock.advance(days=1)
    return deleted


def versions(stack):
    return [entry["version"] for entry in Catalog(stack.blobs.location).versions()]


def stored(stack):
    """The keys of the versions. The series has its own tests."""
    root = stack.blobs.root
    found = (path for folder in ("catalog", "private") for path in (root / folder).rglob("*") if path.is_file())
    return {path.relative_to(root).as_posix() for path in found if "series" not in path.relative_to(root).parts}


def reachable(stack):
    """Reads every listed version whole, and gives the keys that it took."""
    catalogs = [Catalog(stack.blobs.location, version) for version in versions(stack)]
    keys = {layout.LATEST, layout.STATUS}
    for catalog in catalogs:
        entries = catalog.manifest["providers"].values()
        assert len(catalog.query()) == sum(entry["rows"] for entry in entries)
        keys |= {layout.manifest_key(catalog.version), layout.index_key(layout.month_of(catalog.version))}
        keys |= {file["path"] for entry in entries for file in entry["files"].values()}
    return keys


def test_without_a_limit_every_version_stays_and_nothing_is_written(tmp_path, give):
    stack, tap = deployment(tmp_path), Tap()
    made = [give(stack, price, days=400) for price in (10, 11, 12)]
    assert (prune(tap.on(stack), 3), tap.effects, versions(stack)) == (0, [], made)


def test_old_versions_go_but_the_one_in_force_and_a_reused_file_stay(storage, give):
    stack = deployment(storage, LIMIT)
    made = [give(stack, price) for price in (10, 11, 12, 13)]
    first = Catalog(stack.blobs.location, made[0]).manifest["providers"]["aws"]["files"]
    assert prune(stack, 2) == 2
    assert versions(stack) == made[2:]
    assert Catalog(stack.blobs.location, stack.clock() - timedelta(days=30)).version == made[2]
    assert first["cpu"]["path"] in reachable(stack)
    assert stack.blobs.get(first["gpu"]["path"]) is stack.blobs.get(layout.manifest_key(made[0])) is None


def test_what_is_left_is_just_what_the_kept_versions_need(stack, give):
    for price, provider in enumerate(["vastai", "vastai", "aws", "azure", "aws", "aws", "aws"], 10):
        give(stack, price, provider)
    prune(stack, 2)
    give(stack, 20)
    assert stored(stack) == reachable(stack)
    months = json.loads(stack.blobs.get(layout.LATEST))["months"]
    assert months == sorted(set(map(layout.month_of, versions(stack))))
    assert len(versions(stack)) == 3


def test_a_local_run_prunes_and_a_pinned_catalog_still_has_its_history(stack, give):
    made = [give(stack, price, days=40) for price in (10, 11)]
    assert run(stack, ["aws"]).errors == []
    assert versions(stack) == made[1:]
    stack.clock.advance(days=1)
    assert run(stack, ["aws"]).errors == []
    assert stored(stack) == reachable(stack)
    assert [point.version for point in Catalog(stack.blobs.location, made[1]).history().points] == made[1:]


def test_exports_are_kept_as_long_as_the_configuration_says(tmp_path, give):
    stack = deployment(tmp_path, {"retention": {"exports": "3d"}})
    made = [give(stack, price, days=2) for price in (10, 11, 12, 13)]
    assert sorted(path.parent.name for path in tmp_path.glob("gpuhunt/v3/aws/*/catalog.zip")) == made[1:]


@pytest.mark.parametrize(("history", "left"), [("5d", 0), ("400d", 1)])
def test_an_offer_s_changes_are_kept_as_long_as_the_configuration_says(tmp_path, give, history, left):
    stack = deployment(tmp_path, {"retention": {"history": history}})
    for price, days in ((10, 1), (11, 6 if history == "5d" else 100)):
        give(stack, price, days=days)
    sweep(stack, Deadline(60))
    assert len(stack.table.query(f"changes#{gpu().key}")) == left


def test_a_version_leaves_the_index_a_day_before_it_is_deleted(stack, give):
    made = [give(stack, price, days=40) for price in (10, 11)]
    before = stored(stack)
    pruning.prune(stack, Deadline(60))
    stack.clock.advance(hours=23)
    tap = Tap()
    pruning.prune(tap.on(stack), Deadline(60))
    assert (versions(stack), stored(stack), tap.effects) == (made[1:], before, [])
    stack.clock.advance(hours=1)
    assert prune(stack) == 1


def test_the_head_of_a_provider_that_is_switched_off_keeps_its_files(stack, give):
    give(stack, 10, "azure")
    without = reconfigured(stack, LIMIT | {"providers": {"azure": False}})
    give(without, 10, days=40)
    assert prune(without, 2) == 1
    publish(stack)
    assert len(Catalog(stack.blobs.location).query(provider="azure")) == 2


def test_a_file_that_came_back_with_its_provider_stays_for_the_later_version(stack, give):
    give(stack, 10, "azure")
    give(reconfigured(stack, LIMIT | {"providers": {"azure": False}}), 10, days=40)
    back = publish(stack)
    give(stack, 11, "azure", days=1)
    assert prune(stack, 2) == 1
    assert back in versions(stack)
    assert stored(stack) == reachable(stack)


def test_an_unfinished_diff_keeps_its_files_until_it_has_fired(stack, give):
    give(stack, 10, days=1)
    for price in (8, 10):
        give(stack, price, days=20, diffs=[diff.availability])
    keep_running(stack, days=20)
    assert prune(stack, 2) == 2
    diff.prices(stack, "aws", Deadline(60))
    assert [alert.kind for alert in queued(stack)] == ["price_drop"]
    prune(stack)
    assert stored(stack) == reachable(stack)


def test_a_version_that_the_table_has_not_taken_in_keeps_its_files(stack, give, monkeypatch):
    give(stack, 10)
    path = read_head(stack.table, "aws").entry["files"]["gpu"]["path"]
    monkeypatch.setattr("gpuradar.pipeline.collect.step.copy_offers", lambda *_: None)
    give(stack, 11, days=40)
    assert prune(stack, 2) == 1
    assert path in stored(stack)


def test_a_backlog_is_worked_off_over_several_days(stack, give, monkeypatch):
    monkeypatch.setattr(pruning, "BATCH", 2)
    monkeypatch.setattr(pruning, "MOST_SECONDS", 0)
    for price in (10, 11, 12, 13):
        give(stack, price, days=40)
    assert [prune(stack) for _ in range(4)] == [0, 2, 1, 0]
    assert stored(stack) == reachable(stack)


def test_a_crash_at_any_point_harms_no_listed_version_and_strands_nothing(stack, give, monkeypatch):
    monkeypatch.setattr(pruning, "THREADS", 1)
    made = [give(stack, price, days=days) for price, days in ((10, 35), (11, 1), (12, 40), (13, 1))]
    restore = restorer(stack)
    for point in count():
        fresh, tap = restore(), Tap(point)
        try:
            prune(tap.on(fresh), 2)
        except Killed:
            assert reachable(fresh) <= stored(fresh)
        prune(fresh, 3)
        assert (versions(fresh), stored(fresh)) == (made[2:], reachable(fresh)), tap.effects
        if not tap.struck:
            break
    assert point > 10


def test_a_kept_version_that_is_lost_costs_the_others_no_file(stack, give):
    made = [give(stack, price) for price in (10, 11, 12)]
    prune(stack)
    stack.blobs.delete(layout.manifest_key(made[1]))
    prune(stack)
    assert layout.manifest_key(made[0]) not in stored(stack)
    assert Catalog(stack.blobs, made[2]).query()


@pytest.mark.parametrize(("given", "words"), [("0", "shortest"), ("12m", "shortest"), ("365", "no unit")])
def test_a_limit_that_is_likely_a_slip_is_refused(given, words):
    with pytest.raises(InputError, match=words):
        parse(f"retention: {{versions: {given}}}", "gpuradar.yaml")
