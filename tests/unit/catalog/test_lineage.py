"""Rebuilding latest.json and the indexes from the manifests."""

import json
from datetime import UTC, datetime, timedelta

import pytest

from gpuradar.catalog import layout, writer
from gpuradar.catalog.errors import CatalogError, CatalogWarning
from gpuradar.catalog.manifest import encode
from gpuradar.catalog.reader import Catalog
from gpuradar.pipeline.publish.catalog_checks import CatalogCheck
from gpuradar.pipeline.publish.pruning import Removals
from gpuradar.store.folder import FolderBlobs
from tests.support.offers import gpu

START = datetime(2026, 1, 20, tzinfo=UTC)
JANUARY, FEBRUARY = map(layout.index_key, ("2026-01", "2026-02"))


@pytest.fixture
def blobs(tmp_path):
    return FolderBlobs(tmp_path)


@pytest.fixture
def made(blobs):
    """Three versions in January and three in February. Azure changes only in the second."""
    entries, versions = {}, []
    for number in range(6):
        now = START + timedelta(days=5 * number)
        for name in ("aws", "azure") if number < 2 else ("aws",):
            entries[name] = writer.write_offers(blobs, name, [gpu(80 - 8 * number, provider=name)], now)
        versions.append(writer.publish(blobs, lambda: entries, now)["version"])
    return versions


def lose_a_race(blobs, winner, seconds):
    manifest = json.loads(blobs.get(layout.manifest_key(winner)))
    manifest["version"] = layout.new_version(layout.time_of(winner) + timedelta(seconds=seconds))
    blobs.put(layout.manifest_key(manifest["version"]), encode(manifest))


def mend(blobs, *lost, deep=False):
    for key in lost:
        blobs.delete(key)
    return [(finding.mend(), finding.subject)[1] for finding in CatalogCheck(blobs).findings(deep=deep)]


def listed(blobs):
    months = Catalog(blobs).manifest["months"]
    return [
        entry["version"] for month in months for entry in json.loads(blobs.get(layout.index_key(month)))["versions"]
    ]


def test_a_publish_never_starts_afresh_where_latest_is_lost(blobs, made):
    for key in (layout.LATEST, JANUARY, FEBRUARY):
        blobs.delete(key)
        with pytest.raises(CatalogError, match=r"latest\.json is missing"):
            writer.publish(blobs, dict, START + timedelta(days=60))


@pytest.mark.parametrize("seconds", [-1, 1])
def test_manifests_that_lost_a_race_stay_unlisted(blobs, made, seconds):
    for winner in made[:-1]:
        lose_a_race(blobs, winner, seconds)
    assert mend(blobs, deep=True) == []
    assert mend(blobs, layout.LATEST, JANUARY, FEBRUARY) == [JANUARY, FEBRUARY, layout.LATEST]
    assert listed(blobs) == made


def test_the_index_says_which_of_two_last_manifests_was_the_latest(blobs, made):
    lose_a_race(blobs, made[-1], 1)
    mend(blobs, layout.LATEST)
    assert (Catalog(blobs).version, listed(blobs)) == (made[-1], made)


def test_what_retention_has_unlisted_does_not_come_back(blobs, made):
    Removals(versions=made[:4]).save(blobs)
    mend(blobs, layout.LATEST, JANUARY, FEBRUARY)
    assert listed(blobs) == made[4:]


def test_a_loser_that_has_outlived_its_pruned_rival_stays_unlisted(blobs, made):
    lose_a_race(blobs, made[1], 1)
    Removals().save(blobs)
    pruned = Catalog(blobs, made[1]).manifest["providers"]["aws"]["files"]["gpu"]["path"]
    mend(blobs, layout.LATEST, JANUARY, FEBRUARY, pruned, *map(layout.manifest_key, made[:3]))
    assert listed(blobs) == made[3:]


def test_the_oldest_kept_version_stays_listed_though_both_its_neighbours_are_gone(blobs, made):
    Removals().save(blobs)
    mend(blobs, JANUARY, *map(layout.manifest_key, made[:3:2]))
    assert listed(blobs) == [made[1], *made[3:]]


@pytest.mark.parametrize("indexes", [(), (JANUARY, FEBRUARY)])
def test_a_lost_manifest_costs_only_its_version_and_its_changes_pass_to_the_next(blobs, made, indexes):
    mend(blobs, layout.manifest_key(made[1]), *indexes, deep=True)
    assert listed(blobs) == [made[0], *made[2:]]
    assert [point.price for point in Catalog(blobs).history(provider="azure").points] == [10, 9]


def test_readers_pass_over_a_listed_version_whose_manifest_is_lost(blobs, made):
    blobs.delete(layout.manifest_key(made[2]))
    with pytest.warns(CatalogWarning, match=f"{made[2]} is left out"):
        assert [point.price for point in Catalog(blobs).history(provider="aws").points] == [10, 9, 7, 6, 5]
    with pytest.warns(CatalogWarning):
        assert Catalog(blobs, layout.time_of(made[2]) + timedelta(hours=1)).version == made[1]


def test_months_that_a_fresh_start_has_cut_off_are_listed_again(blobs, made):
    writer.update(blobs, layout.LATEST, lambda latest: latest | {"months": ["2026-02"]})
    assert (mend(blobs, deep=True), listed(blobs)) == ([layout.LATEST], made)


def test_with_no_manifest_left_the_catalog_can_start_anew(blobs, made):
    mend(blobs, layout.LATEST, *map(layout.manifest_key, made))
    entry = writer.write_offers(blobs, "aws", [gpu()], START)
    assert [writer.publish(blobs, lambda: {"aws": entry}, START)["version"]] == listed(blobs)


def test_a_later_releases_file_is_no_damage(blobs, made):
    blobs.put(JANUARY, b'{"format": 2}')
    with pytest.raises(CatalogError, match="upgrade gpuradar"):
        mend(blobs)
    assert blobs.get(JANUARY) == b'{"format": 2}'
