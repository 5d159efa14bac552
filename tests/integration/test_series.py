"""The series gives what the versions give, and publish keeps it so."""

import gzip
import json
import random
import shutil
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from itertools import count

import pytest

from gpuradar.alerts.rules import Rule
from gpuradar.alerts.steps import Step, changes_between, first_look, snapshot
from gpuradar.backtest.engine import backtest
from gpuradar.catalog import layout
from gpuradar.catalog.errors import CatalogError
from gpuradar.catalog.reader import Catalog
from gpuradar.catalog.series.format import INDEX, key_of
from gpuradar.catalog.source import Source
from gpuradar.clock import Deadline
from gpuradar.offers.offer import cheapest_first, unit_price
from gpuradar.pipeline.diff.past import from_catalog
from gpuradar.pipeline.plan import plan
from gpuradar.pipeline.publish import publish, series
from gpuradar.pipeline.publish.pruning import prune
from gpuradar.pipeline.run import run
from gpuradar.store.errors import StoreError
from tests.support.faults import Killed, Tap
from tests.support.offers import cpu, gpu
from tests.support.pipeline import collect_once, deployment, keep_running, reconfigured
from tests.support.published import Store, serve

START = datetime(2025, 1, 29, tzinfo=UTC)
LATER = START + timedelta(days=365)
SEARCHES = [
    {},
    {"gpu_name": "a100"},
    {"gpu_name": ["H100", "Z900"], "spot": True, "availability": "available"},
    {"gpu_name": "A100", "min_price_per_gpu": 1.2, "max_price": 14},
    {"provider": "vastai"},
    {"provider": "aws", "instance_name": "*"},
]
RULES = [
    Rule.model_validate({"name": when, "when": when, "match": {"gpu_name": "A100", **match}, **settings})
    for when, match, settings in [
        ("price_drop", {}, {"cooldown": "2d"}),
        ("price_below", {"max_price": 9}, {"cooldown": "1d"}),
        ("in_stock", {}, {"cooldown": "1d"}),
        ("sold_out", {}, {}),
        ("new_offer", {}, {"window": "1d"}),
    ]
]


def wander(store, seed, versions=40, after_each=lambda now: None):
    """Prices, stock and names of cards change, and offers and providers come and go, over two turns of the month."""
    dice, now, market = random.Random(seed), START, {"aws": {}, "azure": {}, "vastai": {}}
    for _ in range(versions):
        now += timedelta(hours=dice.choice([1, 1, 5, 30, 90]))
        name = dice.choice(list(market))
        for _ in range(dice.choice([1, 5])):
            place = {"region": dice.choice(["east", "west, far"]), "spot": dice.random() < 0.7}
            offer = gpu(
                dice.choice([8, 9.5, 12, 16]), provider=name, instance_name=dice.choice("ab"), **place
            )._replace(
                gpu_name=dice.choice(["A100", "A100", "A100", "H100", "Z900"]),
                gpu_count=dice.choice([8, 8, 1 / 6, None]),
                availability=dice.choice(["available", "unavailable"]),
            )
            market[name][offer.key] = offer if dice.random() < 0.8 else None
        if dice.random() < 0.15 and len(store.entries) > 1:
            store.entries.pop(dice.choice(list(store.entries)))
        store.publish(now, *filter(None, market[name].values()), cpu(dice.choice([1, 2]), provider=name))
        after_each(now)


def climb(folder, *days):
    store = Store(folder)
    for number, day in enumerate(days):
        store.publish(START + timedelta(days=day), gpu(8 * (number + 1)))
    return store


def prices(location, **options):
    return [point.price for point in Catalog(location).history(**options).points]


def cheapest_in_each_version(store, filters):
    found = []
    for entry in Catalog(store.folder).versions():
        offers = Catalog(store.folder, entry["version"]).query(**filters)
        offers = [offer for offer in offers if offer.has_accelerator or "instance_name" in filters]
        best = min(offers, key=lambda offer: (unit_price(offer), cheapest_first(offer)), default=None)
        if not found or len({offer and (unit_price(offer), offer.identity) for offer in (best, found[-1][1])}) > 1:
            found.append((entry["version"], best))
    return found


def steps_from_whole_versions(store):
    world = {}
    for version in (entry["version"] for entry in Catalog(store.folder).versions()):
        catalog = Catalog(store.folder, version)
        world = {name: offers for name, offers in world.items() if name in catalog.providers}
        for name in catalog.providers:
            offers = snapshot(offer for offer in catalog.query(provider=name) if offer.has_accelerator)
            changes = changes_between(world[name], offers) if name in world else first_look(offers)
            world[name] = offers
            others = [offer for other in world if other != name for offer in world[other].values()]
            time = layout.time_of(catalog.manifest["providers"][name]["version"] if changes else version)
            yield name, Step(time, changes, offers, others.copy)


def alerts(steps):
    return [alert.model_dump(exclude={"id"}) for alert in backtest(RULES, steps)]


def index(blobs):
    return json.loads(blobs.get(INDEX))


def stored(blobs):
    return {path.relative_to(blobs.root).as_posix() for path in blobs.root.glob("*/series/*/*")}


def in_use(blobs):
    return {key_of(segment, name) for segment in index(blobs)["segments"] for name in segment["files"]}


@pytest.mark.parametrize(("seed", "share_of_publishes"), [(0, 1), (1, 0.3), (2, 0.1), (3, 0)])
def test_history_and_backtest_are_those_of_the_versions_however_far_the_series_has_got(
    tmp_path, seed, share_of_publishes
):
    store, dice = Store(tmp_path), random.Random(seed)
    wander(store, seed, after_each=lambda now: dice.random() < share_of_publishes and series.extend(store.blobs, now))
    expected, sent = [cheapest_in_each_version(store, f) for f in SEARCHES], alerts(steps_from_whole_versions(store))
    assert len({alert["kind"] for alert in sent}) >= 3
    parts = []
    for _ in ("as far as it has got", "whole"):
        catalog = Catalog(tmp_path)
        assert [[(p.version, p.offer) for p in catalog.history(**f).points] for f in SEARCHES] == expected
        assert alerts(from_catalog(Source(store.blobs), catalog.versions(), RULES)) == sent
        parts.append(catalog.history("2025-02-03T07:00", "2025-03-02", every="2d", gpu_name="A100"))
        assert series.extend(store.blobs, LATER)
    store.blobs.delete(INDEX)
    assert parts == [Catalog(tmp_path).history("2025-02-03T07:00", "2025-03-02", every="2d", gpu_name="A100")] * 2


def test_a_card_that_gets_its_right_name_is_no_new_offer_at_the_turn_of_a_month(tmp_path):
    store = Store(tmp_path)
    store.publish(START, gpu(gpu_name="Z900"))
    store.publish(START + timedelta(days=4), gpu())
    store.publish(START + timedelta(days=5), gpu(), gpu(region="new"))
    series.extend(store.blobs, LATER)
    found = alerts(from_catalog(Source(store.blobs), Catalog(tmp_path).versions(), RULES))
    assert [hit["offer"]["region"] for alert in found for hit in alert["hits"]] == ["new"]


def test_a_models_history_takes_two_reads_a_month_and_none_of_a_version_or_a_private_file(tmp_path):
    store = Store(tmp_path)
    wander(store, 0)
    series.extend(store.blobs, LATER)
    with serve(tmp_path) as web:
        served = Catalog(web.url).history(gpu_name="A100").points
    assert served == Catalog(tmp_path).history(gpu_name="A100", provider=["aws", "azure"]).points
    months = len(index(store.blobs)["segments"])
    assert sorted(path.split("/")[2] for path in web.asked) == [
        *["backfill"] * 2,  # AWS's and Nebius's
        *["index"] * months,
        "latest.json",
        *["series"] * (months + 1),
    ]


def test_no_served_file_has_a_private_providers_rows(tmp_path):
    store = Store(tmp_path)
    wander(store, 0, after_each=lambda now: series.extend(store.blobs, START))
    texts = {key: gzip.decompress(store.blobs.get(key)) for key in stored(store.blobs)}
    assert {key.split("/")[0] for key, text in texts.items() if b"vastai," in text or b"vastai|" in text} == {"private"}


def test_a_publish_rewrites_one_small_file_and_replaced_ones_go_after_an_hour(tmp_path):
    store, tap = Store(tmp_path), Tap()
    for minutes in (0, 20, 40, 100):
        store.publish(START + timedelta(minutes=minutes), gpu(8 + minutes), gpu(9 + minutes, region="b", gpu_name="L4"))
        tap.effects.clear()
        series.extend(
            tap.on(replace(deployment(tmp_path / "table"), blobs=store.blobs)).blobs, START + timedelta(minutes=minutes)
        )
    assert [(effect.split()[0], "recent" in effect) for effect in tap.effects] == [
        ("put", True),
        ("delete", True),
        ("swap", False),
    ]
    assert len(stored(store.blobs) - in_use(store.blobs)) == 1


def test_a_stack_builds_it_over_several_ticks_and_a_local_run_at_once(tmp_path, script, monkeypatch):
    monkeypatch.setattr(series, "VERSIONS_AT_ONCE", 2)
    stack = deployment(tmp_path)
    for price in (8, 16, 24, 32, 40):
        script.set("aws", [gpu(price)])
        collect_once(stack)
        latest = publish(stack)
    shutil.rmtree(tmp_path / "catalog/series")
    behind = []
    for _ in range(3):
        publish(stack, deadline=Deadline(0))
        behind.append(plan(stack, only_due=True, providers=["aws"]).publish)
        assert prices(tmp_path) == [1, 2, 3, 4, 5]
    assert (behind, index(stack.blobs)["version"]) == ([True, True, False], latest)
    shutil.rmtree(tmp_path / "catalog/series")
    run(stack, ["aws"])
    assert index(stack.blobs)["version"] == latest


def test_a_fault_in_the_series_is_a_warning_and_the_prices_are_published(tmp_path, script, monkeypatch):
    def refuse(*_):
        raise StoreError("the disk is full")

    monkeypatch.setattr(series, "extend", refuse)
    script.set("aws", [gpu()])
    report = run(deployment(tmp_path), ["aws"])
    assert (report.errors, Catalog(tmp_path).query()) == ([], [gpu()])
    assert report.warnings == ["the series is left to the next publish, so history may be slow: the disk is full"]


@pytest.mark.parametrize(
    "damage", [lambda data: None, lambda data: b"", lambda data: data[:-30], lambda data: b'{"format": 1}']
)
def test_whichever_file_is_damaged_history_is_right_and_the_series_goes_on(tmp_path, damage):
    whole = climb(tmp_path / "whole", 0, 1, 5, 5.1)
    series.extend(whole.blobs, START)
    for number, key in enumerate([INDEX, *in_use(whole.blobs)]):
        store = Store(shutil.copytree(whole.folder, tmp_path / str(number)))
        store.entries, data = dict(whole.entries), damage(store.blobs.get(key))
        store.blobs.delete(key) if data is None else store.blobs.put(key, data)
        assert prices(store.folder) == [1, 2, 3, 4]
        latest = store.publish(START + timedelta(days=6), gpu(40))
        assert series.extend(store.blobs, LATER)
        assert (prices(store.folder), index(store.blobs)["version"]) == ([1, 2, 3, 4, 5], latest)


def test_a_later_releases_series_is_left_alone(tmp_path):
    store = climb(tmp_path, 0, 1)
    store.blobs.put(INDEX, b'{"format": 2}')
    with pytest.raises(CatalogError, match="upgrade gpuradar"):
        series.extend(store.blobs, LATER)
    assert (prices(tmp_path), index(store.blobs)) == ([1, 2], {"format": 2})


def test_a_version_that_cannot_be_read_is_left_out_and_is_still_an_error_to_a_reader(tmp_path):
    store = climb(tmp_path, 4, 5, 6, 7)
    made = [entry["version"] for entry in Catalog(tmp_path).versions()]
    store.blobs.delete(Catalog(tmp_path, made[1]).manifest["providers"]["aws"]["files"]["gpu"]["path"])
    assert series.extend(store.blobs, LATER)
    assert [(s["first"], s["last"]) for s in index(store.blobs)["segments"]] == [(made[0], made[0]), (made[2], made[3])]
    assert prices(tmp_path, since=made[2]) == [3, 4]
    with pytest.raises(CatalogError, match="is missing"):
        prices(tmp_path)


def test_a_catalog_that_is_restored_from_a_backup_loses_the_later_versions_in_the_series_too(tmp_path):
    store = climb(tmp_path, 0, 5)
    backup = {key: store.blobs.get(key) for key in (layout.LATEST, layout.index_key("2025-02"))}
    store.publish(START + timedelta(days=6), gpu(24), gpu(1, region="forgotten"))
    series.extend(store.blobs, START)
    for key, data in backup.items():
        store.blobs.put(key, data)
    store.publish(START + timedelta(days=7), gpu(32))
    series.extend(store.blobs, LATER)
    assert prices(tmp_path) == [1, 2, 4]
    assert not any(b"forgotten" in gzip.decompress(store.blobs.get(key)) for key in in_use(store.blobs))


@pytest.mark.parametrize("overtaken", [False, True])
def test_a_publish_that_dies_or_is_overtaken_at_any_write_leaves_it_right(tmp_path, overtaken):
    before = climb(tmp_path / "before", 0, 0.1)
    series.extend(before.blobs, START)
    for day, price in ((0.2, 24), (5, 32)):
        before.publish(START + timedelta(days=day), gpu(price))
    for point in count():
        stack = deployment(shutil.copytree(before.folder, tmp_path / str(point)))
        tap = Tap(point, (lambda blobs=stack.blobs: series.extend(blobs, LATER)) if overtaken else None)
        try:
            series.extend(tap.on(stack).blobs, LATER)
        except Killed:
            assert prices(stack.blobs) == [1, 2, 3, 4]
        assert series.extend(stack.blobs, LATER)
        if overtaken:
            assert stored(stack.blobs) <= in_use(stack.blobs) | index(stack.blobs)["retired"].keys()
        shutil.rmtree(stack.blobs.root / "catalog/offers")
        assert prices(stack.blobs) == [1, 2, 3, 4]
        if not tap.struck:
            break
    assert point > 10


def test_what_retention_deletes_leaves_the_series_too(tmp_path, script):
    stack = deployment(tmp_path, secrets={"VAST_API_KEY": "key"})
    for price, days in ((808, 40), (816, 1), (24, 1), (32, 1)):
        for name in ("vastai", "aws"):
            script.set(name, [gpu(price / 8, provider=name, region=f"place-{price}"), gpu(800, provider=name)])
            collect_once(stack, name)
            collect_once(stack, name)  # an offer leaves at its second miss
        publish(stack)
        keep_running(stack, days=days)
    stack = reconfigured(stack, {"retention": {"versions": "2d"}})
    prune(stack, Deadline(60))
    stack = reconfigured(stack, {"retention": {"versions": "3d"}})
    stack.clock.advance(days=1)
    prune(stack, Deadline(60))
    assert stored(stack.blobs) == in_use(stack.blobs)
    texts = b"".join(gzip.decompress(stack.blobs.get(key)) for key in stored(stack.blobs))
    assert [place for place in (808, 816, 24, 32) if f"place-{place}".encode() in texts] == [24, 32]
    for root in ("catalog", "private"):
        shutil.rmtree(tmp_path / root / "offers")
    assert prices(tmp_path, provider="vastai", until=stack.clock()) == [0.375, 0.5]
