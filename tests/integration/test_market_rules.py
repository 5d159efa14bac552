"""best_price_drop and price_rise through whole runs."""

from dataclasses import replace
from decimal import Decimal

import pytest

from gpuradar.alerts.steps import snapshot
from gpuradar.backtest.engine import backtest
from gpuradar.catalog.reader import Catalog
from gpuradar.catalog.source import Source
from gpuradar.clock import Deadline
from gpuradar.pipeline.diff import market
from gpuradar.pipeline.diff.past import from_catalog
from gpuradar.pipeline.plan import plan
from gpuradar.pipeline.publish import orphans, pruning
from gpuradar.pipeline.run import run
from gpuradar.repair.whole import repair
from gpuradar.state.cursors import cursor_key, market_cursors
from gpuradar.state.heads import read_heads
from gpuradar.state.watches import Watch, WatchRule
from gpuradar.store.errors import UnreachableStoreError
from gpuradar.store.sqlite import SqliteTable
from tests.support.offers import gpu
from tests.support.pipeline import collect_once, deployment, queued, reconfigured

BEST = {"name": "best", "when": "best_price_drop", "match": "a100 spot"}


class World:
    def __init__(self, folder, script, *rules):
        self.script, self.shown = script, []
        self.stores = deployment(folder, {"rules": rules}, show=self.shown.append)

    def configure(self, *rules, **more):
        self.stores = reconfigured(self.stores, {"rules": rules, **more})

    def list(self, **prices):
        self.stores.clock.advance(hours=2)
        for name, price in prices.items():
            self.script.set(name, price if isinstance(price, list) else [gpu(price, provider=name)])

    def collect(self, **prices):
        self.list(**prices)
        for name in prices:
            collect_once(self.stores, name)

    def run(self, **prices):
        """What the rules told, as (provider, old price, price)."""
        self.list(**prices)
        start, report = len(self.shown), run(self.stores, list(prices))
        assert report.errors == []
        return told(self.shown[start:])

    @property
    def cursor(self):
        return market_cursors(self.stores.table).read(cursor_key(self.stores.config.rules[0]))

    def is_behind(self):
        return market.is_behind(self.stores, read_heads(self.stores.table))


def told(alerts):
    return [(hit.offer.provider, hit.old_price, hit.offer.price) for alert in alerts for hit in alert.hits]


@pytest.fixture
def world(tmp_path, script):
    return World(tmp_path, script, BEST)


@pytest.fixture
def sliding(world):
    """The best price has slid from 10 to 9.4, so 8.9 fires only if the peak is known."""
    assert world.run(aws=10, azure=14) == world.run(aws="9.4") == []
    return world


def test_only_a_fall_of_the_lowest_price_of_all_clouds_is_told_and_only_once(world):
    assert world.run(aws=10, azure=16) == world.run(azure=11) == []
    assert world.run(azure=[gpu(1, provider="azure", instance_name="one", gpu_count=1)]) == [("azure", 1.25, 1)]
    assert (world.shown[0].kind, world.shown[0].provider) == ("best_price_drop", "azure")
    assert not world.is_behind()
    assert world.run(aws="9.9") == []


def test_the_order_in_which_a_run_reads_the_clouds_makes_no_peak(world):
    assert world.run(aws=10, azure=15) == world.run(aws=15, azure=10) == world.run(aws=10, azure=15) == []


def test_a_provider_or_region_that_is_read_for_the_first_time_or_switched_on_is_a_baseline(world):
    world.configure(BEST, providers={"aws": {"regions": ["us-east-1"]}})
    assert world.run(aws=[gpu(10), gpu(6, region="us-west-2")]) == world.run(azure=8) == []
    world.configure(BEST, providers={"azure": {"enabled": False}, "aws": {"regions": ["us-east-1"]}})
    assert world.is_behind()
    assert world.run(aws=10) == []
    world.configure(BEST)
    assert world.run(aws=[gpu(10), gpu(6, region="us-west-2")]) == []
    assert world.run(aws=[gpu(10), gpu(5, region="us-west-2")]) == [("aws", 6, 5)]


def test_a_sold_out_offer_that_a_reply_leaves_out_does_not_come_back(world):
    dear = gpu(10, instance_name="dear")
    assert world.run(aws=[dear, gpu(5, availability="unavailable")]) == world.run(aws=[dear]) == []


def test_a_long_backlog_of_several_providers_is_taken_in_the_order_of_time(sliding):
    for step in range(14):
        sliding.collect(aws=9 - Decimal(step) / 100, azure=14 - Decimal(step) / 100)
    sliding.collect(azure=7)
    while sliding.is_behind():
        market.compare(sliding.stores, Deadline(60))
    assert sorted(told(queued(sliding.stores))) == [("aws", 10, 9), ("azure", 9, 7)]


def test_a_step_that_dies_at_any_write_loses_and_repeats_nothing(sliding, monkeypatch):
    sliding.collect(aws="8.9")
    commit, left = SqliteTable.commit, []

    def dying(table, *writes):
        if not left:
            raise UnreachableStoreError("killed")
        left.pop()
        return commit(table, *writes)

    monkeypatch.setattr(SqliteTable, "commit", dying)
    for allowed in (0, 1):
        left[:] = [None] * allowed
        with pytest.raises(UnreachableStoreError):
            market.compare(sliding.stores, Deadline(60))
        assert sliding.is_behind()
    left[:] = [None]
    assert market.compare(sliding.stores, Deadline(60)) == 0
    assert told(queued(sliding.stores)) == [("aws", 10, Decimal("8.9"))]
    assert not sliding.is_behind()


def test_a_renamed_rule_keeps_its_peak_and_an_edit_fires_nothing(sliding):
    sliding.configure(BEST | {"name": "renamed"})
    assert sliding.run(aws="8.9") == [("aws", 10, Decimal("8.9"))]
    for match in ("a100 spot azure", "a100 spot"):
        sliding.configure(BEST | {"name": "renamed", "match": match})
        assert sliding.run(aws="8.9") == []


def test_what_happened_while_a_rule_was_away_is_not_told(sliding):
    sliding.configure()
    assert sliding.run(aws=5) == []
    assert not sliding.is_behind()
    sliding.configure(BEST)
    assert sliding.run(aws=5) == []


@pytest.mark.parametrize("damage", ["missing", "corrupt", "no cursor"])
def test_a_damaged_state_is_rebuilt_with_its_peak(sliding, damage):
    stores, cursor = sliding.stores, sliding.cursor
    stores.blobs.delete(cursor.state)
    if damage == "corrupt":
        stores.blobs.put(cursor.state, b"junk")
    if damage == "no cursor":
        stores.table.commit(market_cursors(stores.table).delete(cursor_key(stores.config.rules[0]), cursor.revision))
    assert sliding.run(aws="8.9") == [("aws", 10, Decimal("8.9"))]
    assert "were rebuilt" in sliding.shown[-1].text


def test_repair_rebuilds_a_state_without_repeating_its_alert(sliding):
    assert sliding.run(aws="8.9")
    sliding.stores.blobs.delete(key := sliding.cursor.state)
    assert [finding.subject for finding in repair(sliding.stores).found] == [key]
    assert repair(sliding.stores).found == []
    assert sliding.run(aws="8.8") == []


def test_repair_rebuilds_the_peak_after_the_table_is_lost(sliding, tmp_path):
    sliding.stores = replace(sliding.stores, table=SqliteTable(tmp_path / "new.sqlite"))
    repair(sliding.stores)
    assert sliding.run(aws="8.9") == [("aws", 10, Decimal("8.9"))]


def test_the_sweep_and_pruning_keep_what_a_market_rule_needs(sliding):
    stores = sliding.stores
    stores.blobs.put(stray := f"state/alerts/market/{'0' * 24}.json.gz", b"")
    assert orphans.rule_states(stores.blobs, stores.table) == {stray}
    path = read_heads(stores.table)["aws"].entry["files"]["gpu"]["path"]
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(market, "compare", lambda *_: 0)
        sliding.run(aws="9.3")
    assert path in set(pruning.in_use(stores.table))
    sliding.run(aws="9.3")
    assert path not in set(pruning.in_use(stores.table))


def test_would_fire_says_what_a_collection_would_do_and_writes_nothing(sliding):
    stores, before = sliding.stores, sliding.cursor
    asked = [("aws", "9.1"), ("aws", "8.9"), ("azure", 10), ("azure", 9), ("oci", 1)]
    rule = stores.config.rules[0]
    answers = [market.would_fire(stores, rule, name, snapshot([gpu(price, provider=name)])) for name, price in asked]
    assert (answers, sliding.cursor, queued(stores)) == ([False, True, False, True, False], before, [])
    sliding.run(aws="8.9")
    assert not market.would_fire(stores, rule, "aws", snapshot([gpu("8.9")]))


def test_a_watch_hears_of_the_very_next_change_and_of_no_private_provider(world, script):
    script.register("azure", private=True)
    world.configure()
    world.run(aws=10, azure=5)
    rule = WatchRule.model_validate(BEST | {"name": "watch:best", "channel": "C1"})
    added = Watch(rule=rule, words="", channel_name="gpus", user="U1", added=world.stores.clock())
    world.stores.table.commit(added.put())
    world.collect(aws=8, azure=2)
    market.compare(world.stores, Deadline(60))
    (alert,) = queued(world.stores)
    assert told([alert]) == [("aws", 10, 8)]
    assert "azure" not in alert.model_dump_json()


def test_a_backtest_over_the_stored_versions_tells_what_was_told(sliding):
    sliding.run(aws=15, azure="9.4")
    sliding.run(azure=8, oci=20)
    sliding.configure(BEST, providers={"azure": {"enabled": False}})
    sliding.run(aws=15)
    sliding.run(aws=13)
    blobs, rules = sliding.stores.blobs, sliding.stores.config.rules
    steps = from_catalog(Source(blobs), Catalog(blobs).versions(), rules)
    assert told(backtest(rules, steps, versions=True)) == told(sliding.shown) == [("azure", 10, 8), ("aws", 15, 13)]


@pytest.mark.parametrize(("second", "fired"), [(30, [("aws", 10, 30)]), (29, [("aws", 10, 29)]), (10, [])])
def test_a_wild_rise_is_told_when_the_next_collection_bears_it_out(tmp_path, script, second, fired):
    world = World(tmp_path, script, {"name": "rises", "when": "price_rise"})
    assert world.run(aws=10) == world.run(aws=30) == []
    assert world.run(aws=second) == fired
    assert world.run(aws=second) == []


def test_a_wild_rise_waits_for_a_collection_without_keeping_ticks_busy(tmp_path, script):
    world = World(tmp_path, script, {"name": "rises", "when": "price_rise"})
    world.run(aws=10)
    world.run(aws=30)
    world.stores.clock.advance(minutes=1)
    run(world.stores, ["aws"], only_due=True)
    assert (told(world.shown), plan(world.stores, only_due=True, providers=["aws"]).tasks) == ([], [])
    world.stores.clock.advance(minutes=10)
    assert world.run(aws=30) == [("aws", 10, 30)]
