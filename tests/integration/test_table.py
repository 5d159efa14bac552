"""One contract for SQLite and DynamoDB, then what is particular to SQLite."""

import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import pytest

from gpuradar.store.errors import ConflictError, StoreError
from gpuradar.store.sqlite import SqliteTable
from gpuradar.store.table import ABSENT, Delete, Item, Put, revision_of
from tests.support.pipeline import dynamo_table


@pytest.fixture
def table(storage):
    return SqliteTable(storage / "new" / "table.sqlite") if storage else dynamo_table()


def keys(items):
    return [item.key for item in items]


def test_an_item_comes_back_as_it_was_put(table):
    data = {"text": "é'\"", "empty": "", "none": None, "flag": True, "sixth": 1 / 6, "deep": {"rev": [1e-9, 7, {}, []]}}
    revision = table.commit(Put("p", "k", data, expires=time.time() + 60.5))
    assert table.get("p", "k") == Item("k", data, revision)
    assert table.get("p", "other") is table.get("other", "k") is None


def test_a_put_replaces_the_whole_item_and_its_revision(table):
    first = table.commit(Put("p", "k", {"a": 1}))
    second = table.commit(Put("p", "k", {"b": 2}, first))
    assert first != second
    assert table.get("p", "k") == Item("k", {"b": 2}, second)


def test_a_write_that_expects_something_else_changes_nothing(table):
    stale = table.commit(Put("p", "k", {"n": 1}, ABSENT))
    current = table.commit(Put("p", "k", {"n": 1}))
    wrong = [Put("p", "k", {}, ABSENT), Put("p", "k", {}, stale), Delete("p", "k", stale)]
    for write in [*wrong, Put("p", "absent", {}, current), Delete("p", "absent", current)]:
        with pytest.raises(ConflictError):
            table.commit(write)
    assert table.query("p") == [Item("k", {"n": 1}, current)]
    table.commit(Delete("p", "k", current))
    table.commit(Delete("p", "k"))
    assert table.query("p") == []


def test_a_transaction_makes_all_of_its_writes_or_none(table):
    revision = table.commit(Put("p", "a", {}), Put("p", "b", {}))
    writes = [Delete("p", "a", revision), Put("q", "c", {}, ABSENT)]
    with pytest.raises(ConflictError, match="p b was changed"):
        table.commit(*writes, Put("p", "b", {}, ABSENT))
    assert (keys(table.query("p")), table.query("q")) == (["a", "b"], [])
    table.commit(*writes, Put("p", "b", {}, revision))
    assert (keys(table.query("p")), keys(table.query("q"))) == (["b"], ["c"])


def test_a_query_goes_in_key_order_from_a_key_up_to_a_limit(table):
    table.write_many([*(Put("p", key, {}) for key in ("b", "é", "a#2", "Z", "a#10")), Put("pp", "a", {})])
    assert keys(table.query("p")) == ["Z", "a#10", "a#2", "b", "é"]
    assert keys(table.query("p", "a#10", 2)) == ["a#2", "b"]
    assert keys(table.query("p", "c", 9)) == ["é"]
    assert table.query("p", limit=0) == table.query("p", "é") == []


def test_a_query_reads_past_a_page_of_one_megabyte(table):
    table.write_many([Put("p", str(n), {"text": "x" * 300_000}) for n in range(8)])
    assert keys(table.query("p")) == list("01234567")
    assert keys(table.query("p", "0", 5)) == list("12345")


def test_many_writes_are_not_held_to_one_batch_or_transaction(table):
    table.write_many([])
    table.write_many([Put("p", f"{n:03}", {}) for n in range(130)])
    table.write_many([Delete("p", f"{n:03}") for n in range(1, 129)])
    assert keys(table.query("p")) == ["000", "129"]


def test_a_transaction_holds_one_hundred_writes(table):
    writes = [Put("p", str(n), {}) for n in range(101)]
    with pytest.raises(StoreError, match="at most 100"):
        table.commit(*writes)
    table.commit(*writes[:100])
    assert len(table.query("p")) == 100


def test_what_either_table_cannot_hold_is_refused_before_any_write(table):
    refused = {
        "twice": Delete("p", "good"),
        "empty or too long": Put("p", "é" * 513, {}),
        "empty": Put("p", "", {}),
        "'rev' is taken": Put("p", "k", {"rev": 1}),
        "not JSON": Put("p", "k", {"n": float("nan")}),
        "over the limit": Put("p", "k", {"text": "x" * 410_000}),
    }
    for cause, write in refused.items():
        for send in (table.write_many, lambda writes: table.commit(*writes)):
            with pytest.raises(StoreError, match=cause):
                send([Put("p", "good", {}), write])
    assert table.query("p") == []


@pytest.mark.parametrize("shared", [True, False], ids=["one connection", "a connection each"])
def test_concurrent_commits_to_sqlite_lose_no_update(tmp_path, shared):
    # Only SQLite: moto's conditional writes are not atomic, so a race there would test moto.
    first = SqliteTable(tmp_path / "t")

    def increment(_):
        table = first if shared else SqliteTable(tmp_path / "t")
        while True:
            item = table.get("p", "k")
            with suppress(ConflictError):
                return table.commit(Put("p", "k", {"n": item.data["n"] + 1 if item else 1}, revision_of(item)))

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(increment, range(24)))
    assert first.get("p", "k").data == {"n": 24}


def test_a_sweep_removes_only_expired_items(tmp_path):
    table, now = SqliteTable(tmp_path / "t"), time.time()
    table.commit(Put("p", "old", {}, expires=now - 1), Put("p", "new", {}, expires=now + 600), Put("p", "kept", {}))
    table.sweep()
    assert keys(table.query("p")) == ["kept", "new"]


def test_a_file_that_is_no_database_is_named_and_left_alone(tmp_path):
    path = tmp_path / "notes"
    path.write_text("my notes\n" * 50)
    with pytest.raises(StoreError, match="notes: file is not a database"):
        SqliteTable(path)
    assert path.read_text() == "my notes\n" * 50
