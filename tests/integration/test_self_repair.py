"""Each kind of stored file is damaged, singly and together, and the next runs need no hand."""

import io
import os
import zipfile
from dataclasses import replace
from random import Random

import pytest

from gpuradar.catalog import layout
from gpuradar.catalog.exports.gpuhunt import NAMES
from gpuradar.catalog.reader import Catalog
from gpuradar.repair import whole
from gpuradar.store.sqlite import SqliteTable
from tests.support.damage import HARMS, Radar
from tests.support.pipeline import deployment

EVERY = bool(os.environ.get("ALL_FAULTS"))
# Damage that no run meets or minds, and files that a sound store may lack.
UNREAD = {"sweep.json", "message bodies", "an earlier manifest", "an earlier gpu file"}
OPTIONAL = {"prune.json", "summary", "page", "the series' index"}


def survives(radar, harms, *, only_due=False):
    """Damages the store as `harms` says by kind, runs three times, and returns the health alerts."""
    files, listed, blobs = radar.files(), radar.versions(), radar.live.blobs
    for kind, how in harms.items():
        assert files[kind], kind
        radar.harm(files[kind], how)
    intact = set(listed) - ({listed[-3]} if "an earlier manifest" in harms else set())
    if {"the latest manifest", "latest.json"} <= harms.keys():
        intact.remove(listed[-1])

    # The west reaches 11% below its peak in the very first run. The east wobbles within its cooldown.
    reports = [radar.run(east, 8.9, only_due=only_due) for east in (7.9, 8, 7.9)]
    assert radar.news() == [("drops", "us-west-2", 10, 8.9)], harms
    assert [report.errors for report in reports] == [[], [], []], harms
    assert intact <= set(radar.versions()), harms
    assert len(set(radar.versions()) - set(listed)) == 3 or "prune.json" in harms, harms
    assert len(Catalog(blobs).query()) == 3
    if not only_due:
        assert [finding.subject for finding in whole.present(radar.live)] == [], harms
        for name in NAMES:
            key = f"gpuhunt/v3/{name}/{blobs.get(f'gpuhunt/v3/{name}/version').decode()}/catalog.zip"
            assert zipfile.ZipFile(io.BytesIO(blobs.get(key))).testzip() is None
    assert blobs.get(layout.STATUS)
    return radar.notices()


def cases(storage, script):
    """The kinds of file, and a function that gives the undamaged store again."""
    radar = Radar.with_a_past(storage and storage / "store", script)
    return list(radar.files()), radar.copies()


def test_any_one_kind_of_file_is_mended_with_one_health_alert(storage, script):
    if not (storage or EVERY):
        pytest.skip("moto is slow: ALL_FAULTS=1 tries each kind on S3")
    (kinds, fresh), dice = cases(storage, script), Random(12)
    for kind in kinds:
        for how in HARMS if EVERY else [dice.choice(list(HARMS))]:
            is_silent = kind in UNREAD or (kind in OPTIONAL and how == "deleted")
            assert len(survives(fresh(), {kind: how})) == (0 if is_silent else 1), (kind, how)


def test_kinds_that_are_damaged_together_are_mended_with_one_health_alert(storage, script):
    (kinds, fresh), dice = cases(storage, script), Random(13)
    for size in [len(kinds), *[2, 3, 5, 8] * (12 if EVERY else 2)][: None if storage or EVERY else 1]:
        harms = {kind: dice.choice(list(HARMS)) for kind in dice.sample(kinds, size)}
        assert len(survives(fresh(), harms)) <= 1, harms


@pytest.mark.parametrize("mended_by", ["a run", "repair", "repair, with a new table"])
@pytest.mark.parametrize(("readings", "told"), [(1, []), (2, [("drops", "us-west-2", 40, 10)])])
def test_after_damage_a_glitch_is_still_told_apart_from_a_drop(tmp_path, script, mended_by, readings, told):
    radar = Radar(deployment(tmp_path, {"rules": [{"name": "drops"}]}), script)
    for west in [10, *[40] * readings]:
        radar.run(10, west)
    radar.harm(radar.keys("state/collect/"), "cut")
    if "table" in mended_by:
        radar = Radar(replace(radar.live, table=SqliteTable(tmp_path / "new.sqlite")), script)
    if "repair" in mended_by:
        whole.repair(radar.live)
    radar.run(10, 10)
    radar.run(10, 10)
    assert radar.news() == told


@pytest.mark.parametrize("how", HARMS if EVERY else ["deleted"])
def test_scheduled_ticks_mend_what_they_meet_between_their_daily_looks(tmp_path, script, how):
    radar = Radar.with_a_past(tmp_path / "store", script)
    radar.run(8, 9.5, only_due=True)
    fresh, kinds = radar.copies(), ["latest.json", "this month's index", "gpuhunt.json", "rule state"]
    for kind in kinds:
        assert len(survives(fresh(), {kind: how}, only_due=True)) == 1, kind
    survives(fresh(), dict.fromkeys(radar.files(), how), only_due=True)
