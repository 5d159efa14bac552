import pytest

from gpuradar.clock import Deadline
from gpuradar.pipeline.collect.offers_table import copy_offers
from gpuradar.store.errors import StoreError
from tests.support.offers import cpu, gpu
from tests.support.pipeline import collect_once, deployment

WEST = gpu(region="us-west-2")


def give(stack, script, *replies):
    for reply in replies:
        stack.clock.advance(hours=1)
        script.set("aws", reply)
        collect_once(stack)


def prices(stack):
    return {item.key: item.data["price"] for item in stack.table.query("offers#aws")}


def test_the_table_holds_the_accelerator_offers_and_their_changes(storage, script):
    stack, stocked = deployment(storage), gpu("9.5", availability="available")
    give(stack, script, [gpu(), WEST, cpu()], [stocked, cpu()], [stocked, cpu()])
    [item] = stack.table.query("offers#aws")
    assert item.data == stocked.to_json() | {"changed_at": "2026-08-20T14:00:00Z"}
    assert [change.data for change in stack.table.query(f"changes#{stocked.key}")] == [
        {
            "at": "2026-08-20T14:00:00Z",
            "old_price": 10,
            "price": 9.5,
            "old_availability": "unknown",
            "availability": "available",
        }
    ]
    assert [change.data["price"] for change in stack.table.query(f"changes#{WEST.key}")] == [None]


def test_only_what_changed_is_written(tmp_path, script):
    stack = deployment(tmp_path)
    give(stack, script, [gpu(), WEST, cpu()])
    east, west = stack.table.query("offers#aws")
    give(stack, script, [gpu(), WEST, cpu()], [gpu(), WEST, cpu("0.2")])
    assert stack.table.query("offers#aws") == [east, west]  # with their revisions
    give(stack, script, [gpu(9), WEST, cpu()])
    assert [item in (east, west) for item in stack.table.query("offers#aws")] == [False, True]


def test_a_corrected_spec_updates_the_offer_and_records_no_change(tmp_path, script):
    stack = deployment(tmp_path)
    give(stack, script, [gpu()], [gpu(cpu=48)])
    assert stack.table.get("offers#aws", gpu().key).data["cpu"] == 48
    assert stack.table.query(f"changes#{gpu().key}") == []


def test_a_half_written_version_leaves_no_stale_row_once_the_mirror_catches_up(tmp_path, script, monkeypatch):
    stack = deployment(tmp_path)
    give(stack, script, [gpu(10), WEST])
    write_many = stack.table.write_many

    def dies(writes):
        write_many(writes[:1])
        raise StoreError("throttled")

    with monkeypatch.context() as patch:
        patch.setattr(stack.table, "write_many", dies)
        for price in (9, 10):
            with pytest.raises(StoreError):
                give(stack, script, [gpu(price), WEST])
    copy_offers(
        stack.blobs, stack.table, "aws", stack.config.retention.history, Deadline(0)
    )  # time for one version only
    assert prices(stack) == {gpu().key: 9, WEST.key: 10}
    give(stack, script, [gpu(10), WEST])
    assert prices(stack) == {gpu().key: 10, WEST.key: 10}
    assert [change.data["price"] for change in stack.table.query(f"changes#{gpu().key}")] == [9, 10]
