"""gpuradar repair, and what `run` and `status` say of damage."""

import shutil
import sqlite3
from contextlib import closing
from decimal import Decimal
from pathlib import Path

import pytest

from gpuradar.clock import utcnow
from gpuradar.deployment.model import SQLITE_FILE
from gpuradar.pipeline.notify import Delivery
from gpuradar.state.mutes import Mute
from gpuradar.store.sqlite import SqliteTable

STORE = Path(".gpuradar")
TABLE = STORE / SQLITE_FILE
CONFIG = """providers: {aws: {zones: false}, azure: {regions: eastus}}
rules:
  - {name: drops, match: {gpu_name: A100, spot: true}}
  - {name: cheap, when: price_below, match: {gpu_name: A100, max_price: 500}}
"""


@pytest.fixture
def run(gpuradar, cloud):
    """Runs with p4d's spot price at a share of its first. Twice already: it has slid by 5%, and told what is cheap."""

    def run(scale, providers="aws"):
        cloud.spot_scale["p4d.24xlarge"] = Decimal(scale)
        return gpuradar("run", "--provider", providers)

    Path("gpuradar.yaml").write_text(CONFIG)
    run("1", "aws,azure")
    run("0.95")
    return run


def contents():
    return {path: path.read_bytes() for path in STORE.rglob("*") if path.is_file()}


def execute(statement):
    with closing(sqlite3.connect(TABLE)) as db, db:
        db.execute(statement)


def test_a_sound_store_is_left_as_it_is_and_a_folder_with_none_is_refused(gpuradar, run):
    before = contents()
    assert gpuradar("repair", "--json")[:2] == (0, '{"dry_run": false, "damage": [], "lost": [], "errors": []}\n')
    assert (contents(), gpuradar("status", "--json").json["damage"]) == (before, [])
    assert (gpuradar("repair", "--store", "elsewhere").code, Path("elsewhere").exists()) == (2, False)


def test_status_shows_a_cut_rule_state_and_then_what_the_run_did_about_it(gpuradar, run):
    for path in (STORE / "state/alerts/aws").iterdir():
        path.write_bytes(path.read_bytes()[:20])
    assert "The store is damaged" in gpuradar("status").out
    result = run("0.95")
    assert (result.code, result.out.count("The store was damaged"), "price limit" in result.out) == (0, 1, False)
    assert [path.stat().st_size for path in (STORE / "state/damaged").rglob("*.gz")] == [20, 20]
    shown = gpuradar("status").out
    assert ("The store is damaged" in shown, "the rule drops were rebuilt" in shown) == (False, True)
    assert "down 12%" in run("0.88").out


@pytest.mark.parametrize(
    "harm",
    [
        TABLE.unlink,
        lambda: TABLE.write_bytes(b""),
        lambda: TABLE.write_bytes(TABLE.read_bytes()[: TABLE.stat().st_size // 2]),
        lambda: execute("UPDATE items SET data = '{\"entry\": 1}' WHERE pk = 'heads'"),
    ],
    ids=["deleted", "emptied", "cut", "wrong items"],
)
def test_a_damaged_table_stops_a_run_until_repair_rebuilds_it(gpuradar, run, harm):
    versions = gpuradar("versions", "--json").json
    harm()
    stopped = run("0.88")
    assert (stopped.code, "`gpuradar repair`" in stopped.err) == (1, True)
    before = contents()
    assert (gpuradar("repair", "--dry-run").code, contents()) == (3, before)

    repaired = gpuradar("repair")
    assert (repaired.code, gpuradar("versions", "--json").json) == (0, versions)
    assert "Watches from Slack: 0 left" in repaired.out
    assert gpuradar("repair", "--json").json["damage"] == []
    result = run("0.88")
    assert (result.code, "down 12%" in result.out, "1 alert." in result.out) == (0, True, True)
    assert gpuradar("query", "--provider", "azure", "--json").json


def test_what_a_corrupt_table_still_gives_is_saved(gpuradar, run):
    mute = Mute(rule="drops", channel="C1", channel_name="deals", user="U1", since=utcnow(), until="2999-01-01T00:00Z")
    SqliteTable(TABLE).commit(mute.put())
    execute("UPDATE items SET data = '{' WHERE pk = 'diffs' OR pk LIKE 'cursors#%'")
    assert "Mutes: 1 left" in gpuradar("repair").out
    assert len(list((STORE / "state/damaged").glob("table-*.sqlite"))) == 1
    assert "1 alert." in run("0.88").out


def test_repair_writes_an_earlier_file_again_from_the_series_or_says_that_it_is_lost(gpuradar, run):
    earlier = min((STORE / "catalog/offers/aws/gpu").rglob("*.gz"))
    data = earlier.read_bytes()
    earlier.unlink()
    assert ("Nothing was lost" in gpuradar("repair").out, earlier.read_bytes()) == (True, data)
    earlier.unlink()
    shutil.rmtree(STORE / "catalog/series")
    [lost] = gpuradar("repair", "--json").json["lost"]
    assert earlier.name in lost


def test_a_waiting_message_whose_body_is_damaged_is_reported_as_lost(gpuradar, run, monkeypatch):
    monkeypatch.setattr("gpuradar.pipeline.run.deliver", lambda *_: Delivery())
    run("0.88")
    for path in (STORE / "state/outbox").iterdir():
        path.write_bytes(b"")
    [lost] = gpuradar("repair", "--json").json["lost"]
    assert ("A message from the rule drops" in lost, gpuradar("status", "--json").json["waiting"]) == (True, [])
