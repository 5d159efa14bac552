import csv
import io
import json
import os
import shutil
import zipfile
from pathlib import Path

import boto3
import pytest

from gpuradar.catalog.exports import gpuhunt, published
from gpuradar.catalog.exports.gpuhunt import NAMES
from gpuradar.catalog.reader import Catalog
from gpuradar.errors import GpuradarError
from gpuradar.pipeline.publish import is_behind, publish
from gpuradar.pipeline.publish.pruning import EVERY
from gpuradar.state.heads import read_heads
from gpuradar.state.marks import take_turn_to_check
from gpuradar.store.errors import StoreError
from tests.support.faults import Killed, Tap, restorer
from tests.support.offers import gpu
from tests.support.pipeline import BUCKET, collect_once, deployment, keep_running, reconfigured

KEYS = {"LAMBDA_API_KEY": "dummy-key", "VAST_API_KEY": "dummy-key"}


@pytest.fixture
def stack(tmp_path):
    return deployment(tmp_path, secrets=KEYS)


@pytest.fixture
def give(script):
    def give(stack, **prices):
        for name, price in prices.items():
            price, stock = price if isinstance(price, tuple) else (price, "unknown")
            script.set(name, [gpu(price, provider=name, availability=stock)])
            collect_once(stack, name)

    return give


def pointers(stack):
    return [stack.blobs.get(f"gpuhunt/v3/{name}/version").decode() for name in NAMES]


def prices(stack, version=None):
    """What a client gets. Fails if a zip is missing."""
    found = {}
    for name, latest in zip(NAMES, pointers(stack), strict=True):
        data = stack.blobs.get(f"gpuhunt/v3/{name}/{version or latest}/catalog.zip")
        text = zipfile.ZipFile(io.BytesIO(data)).read(f"{name}.csv").decode()
        for row in csv.DictReader(io.StringIO(text)):
            found[name] = int(row["price"])
    return found


def watch(stack):
    """Publishes, and returns the keys that were read and the writes that were made."""
    tap, reads = Tap(), []
    take_turn_to_check(stack.table, stack.clock(), EVERY)  # the daily look for damage reads everything
    tapped = tap.on(stack)
    tapped.blobs.get = lambda key: reads.append(key) or stack.blobs.get(key)
    publish(tapped, scheduled=True)
    return reads, [effect for effect in tap.effects if "gpuhunt/" in effect]


def test_a_changed_provider_is_zipped_and_the_rest_are_copied_unread_before_any_version_moves(storage, give):
    stack = deployment(storage, secrets=KEYS)
    give(stack, aws=10, lambdalabs=20)
    first = publish(stack)
    give(stack, lambdalabs=19)
    reads, writes = watch(stack)
    assert [key for key in reads if "/aws/" in key] == []
    assert [write.split()[0] for write in writes] == ["copy"] * 4 + ["put"] + ["copy"] * 4 + ["swap"] * 9
    assert set(pointers(stack)) == {Catalog(stack.blobs).version}
    assert (prices(stack), prices(stack, first)) == ({"aws": 10, "lambdalabs": 19}, {"aws": 10, "lambdalabs": 20})
    assert watch(stack)[1] == []


def test_in_s3_a_change_that_gpuhunt_cannot_see_makes_no_export(mocked_aws, give):
    stack = deployment(secrets=KEYS)
    give(stack, aws=10, lambdalabs=(20, "available"))
    first = publish(stack)
    give(stack, lambdalabs=(20, "unavailable"), scaleway=3)
    assert watch(stack)[1] == []
    assert set(pointers(stack)) == {first} != {Catalog(stack.blobs).version}
    assert not is_behind(stack, read_heads(stack.table))
    give(stack, aws=9)
    assert [key for key in watch(stack)[0] if "/lambdalabs/" in key] == []

    heads = (boto3.client("s3").head_object(Bucket=BUCKET, Key=f"gpuhunt/v3/oci/{key}")
             for key in ("version", f"{pointers(stack)[0]}/catalog.zip"))  # fmt: skip
    assert [head["CacheControl"] for head in heads] == ["max-age=60", "max-age=31536000, immutable"]


def test_in_s3_a_change_undone_while_another_run_exports_it_is_exported_too(mocked_aws, give, monkeypatch):
    stack, manifests = deployment(secrets=KEYS), []
    give(stack, aws=10)
    publish(stack)
    with monkeypatch.context() as patch:
        patch.setattr(published, "export", lambda blobs, manifest, *_: manifests.append(manifest))
        for price in (9, 10):
            give(stack, aws=price)
            publish(stack)
    tap = Tap(0, lambda: published.export(stack.blobs, manifests[0], stack.clock()))
    published.export(tap.on(stack).blobs, manifests[1], stack.clock())
    assert (prices(stack), prices(stack, manifests[0]["version"])) == ({"aws": 10}, {"aws": 9})


def test_in_a_folder_every_version_can_be_pinned_and_unchanged_zips_are_stored_once(stack, give, tmp_path):
    for stock in ("available", "unavailable", "available"):
        give(stack, aws=10, lambdalabs=(20, stock))
        publish(stack)
    listed = [entry["version"] for entry in Catalog(stack.blobs).versions()]
    assert [prices(stack, version) for version in listed] == [{"aws": 10, "lambdalabs": 20}] * 3
    assert len({path.stat().st_ino for path in tmp_path.glob("gpuhunt/v3/*/*/catalog.zip")}) == 9


def test_a_file_system_without_hard_links_gets_copies(stack, give, monkeypatch):
    def refuse(*_):
        raise PermissionError

    monkeypatch.setattr(os, "link", refuse)
    for price in (10, 9):
        give(stack, aws=price, azure=20)
        publish(stack)
    assert prices(stack) == {"aws": 9, "azure": 20}


def test_private_and_switched_off_providers_are_in_no_export(stack, give, script):
    script.register("verda", private=True)
    give(stack, aws=10, azure=20, verda=30, vastai=40)
    publish(stack)
    assert prices(stack) == {"aws": 10, "azure": 20}
    publish(reconfigured(stack, {"providers": {"azure": False}}))
    assert prices(stack) == {"aws": 10}


@pytest.mark.parametrize("fault", [StoreError("disk full"), KeyError("disk full")])
def test_an_export_fault_stops_no_version_and_the_next_tick_finishes_it(stack, give, monkeypatch, fault):
    def fail(*_):
        raise fault

    give(stack, aws=10)
    publish(stack)
    give(stack, aws=9)
    with monkeypatch.context() as patch:
        patch.setattr(stack.blobs, "copy", fail)
        with pytest.raises(GpuradarError, match=r"is published, but .*disk full"):
            publish(stack)
    assert (Catalog(stack.blobs).query(), prices(stack)) == ([gpu(9)], {"aws": 10})
    assert is_behind(stack, read_heads(stack.table))
    publish(stack)
    assert (prices(stack), is_behind(stack, read_heads(stack.table))) == ({"aws": 9}, False)


def test_a_corrupt_catalog_file_never_becomes_an_empty_export(stack, give, tmp_path):
    give(stack, aws=10)
    publish(stack)
    give(stack, aws=9)
    max(tmp_path.glob("catalog/offers/aws/gpu/*/*")).write_bytes(b"")
    with pytest.raises(GpuradarError, match="corrupt"):
        publish(stack)
    assert prices(stack) == {"aws": 10}


def test_old_exports_expire_and_the_current_one_never_does(stack, give, tmp_path):
    def kept():
        return sorted({path.name for path in tmp_path.glob("gpuhunt/v3/*/*") if path.is_dir()})

    give(stack, aws=10)
    first = publish(stack)
    keep_running(stack, days=40)
    assert (publish(stack), prices(stack)) == (first, {"aws": 10})
    give(stack, aws=9)
    second = publish(stack)
    keep_running(stack, days=13)
    publish(stack)
    assert kept() == [first, second]
    stack.clock.advance(days=1)
    publish(stack)
    assert kept() == list(json.loads(stack.blobs.get(published.STATE))["expires"]) == [second]
    assert prices(stack) == {"aws": 9}


@pytest.mark.parametrize("removed", ["gpuhunt", "gpuhunt/v3/aws", "state/publish"])
def test_a_removed_export_or_ledger_is_built_again(stack, give, tmp_path, removed):
    give(stack, aws=10, azure=20)
    publish(stack)
    shutil.rmtree(tmp_path / removed)
    publish(stack)
    assert prices(stack) == {"aws": 10, "azure": 20}


def test_a_zip_that_cannot_be_copied_because_it_is_gone_is_built_again(storage, give):
    stack = deployment(storage)
    give(stack, aws=10, azure=20)
    stack.blobs.delete(f"gpuhunt/v3/azure/{publish(stack)}/catalog.zip")
    give(stack, aws=9)
    publish(stack)
    assert prices(stack) == {"aws": 9, "azure": 20}


def test_a_new_revision_of_the_rows_reaches_providers_that_did_not_change(stack, give, monkeypatch):
    give(stack, aws=10, azure=20)
    publish(stack)
    monkeypatch.setattr(gpuhunt, "REVISION", gpuhunt.REVISION + 1)
    monkeypatch.setattr(gpuhunt, "obstacle", lambda offer: offer.provider == "azure" and "a new rule")
    give(stack, aws=9)
    publish(stack)
    assert prices(stack) == {"aws": 9}


@pytest.fixture
def points(stack, give):
    """A fresh store for each point in a publish that makes one export and sweeps another."""
    for price in (11, 10):
        give(stack, aws=price, azure=20)
        publish(stack)
    keep_running(stack, days=15)
    give(stack, aws=9)
    restore = restorer(stack)
    publish((whole := Tap()).on(restore()))
    assert sum(effect.startswith("delete gpuhunt") for effect in whole.effects) == 9
    return ((restore(), point) for point in range(1, 2 * len(whole.effects) - 1, 2))


@pytest.mark.parametrize("next_price", [9, 8], ids=["nothing new", "a newer head"])
def test_a_kill_at_any_write_leaves_a_whole_export_and_no_zip_that_is_never_swept(points, give, next_price):
    for stack, point in points:
        with pytest.raises(Killed):
            publish(Tap(point).on(stack))
        assert prices(stack) in ({"aws": 10, "azure": 20}, {"aws": 9, "azure": 20})
        assert is_behind(stack, read_heads(stack.table))
        give(stack, aws=next_price)
        version = publish(stack)
        assert (prices(stack), set(pointers(stack))) == ({"aws": next_price, "azure": 20}, {version})
        keep_running(stack, days=15)
        publish(stack)
        assert {path.parent.name for path in Path(stack.blobs.location).glob("gpuhunt/v3/*/*/catalog.zip")} == {version}


def test_a_publish_overtaken_at_any_write_moves_nothing_backwards(points, give):
    for stack, point in points:

        def overtake(stack=stack):
            give(stack, aws=8, azure=19)
            publish(stack)

        publish(Tap(point, overtake).on(stack))
        assert (prices(stack), set(pointers(stack))) == ({"aws": 8, "azure": 19}, {Catalog(stack.blobs).version})
