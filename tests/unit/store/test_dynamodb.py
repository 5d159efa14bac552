"""The replies of a busy DynamoDB, which moto never gives."""

import pytest
from botocore.stub import Stubber

from gpuradar.store import dynamodb
from gpuradar.store.errors import ConflictError, StoreError
from gpuradar.store.table import ABSENT, Delete, Put
from tests.support.pipeline import dynamo_table

TWO = (Put("p", "a", {}), Put("p", "b", {}, ABSENT))


@pytest.fixture
def stubbed(monkeypatch):
    monkeypatch.setattr(dynamodb, "BACKOFF", 0)
    table = dynamodb.DynamoTable("table")
    with Stubber(table._db) as replies:
        yield table, replies
        replies.assert_no_pending_responses()


def cancel(replies, *codes):
    reasons = {"CancellationReasons": [{"Code": code} for code in codes]}
    message = f"Transaction cancelled {list(codes)}"
    replies.add_client_error("transact_write_items", "TransactionCanceledException", message, modeled_fields=reasons)


def test_a_transaction_cancelled_by_a_rival_or_a_throttle_is_sent_again(stubbed):
    table, replies = stubbed
    for code in ("TransactionConflict", "ThrottlingError", "ProvisionedThroughputExceeded"):
        cancel(replies, "None", code)
    replies.add_response("transact_write_items", {})
    assert table.commit(*TWO)


def test_a_single_write_that_meets_a_transaction_is_sent_again(stubbed):
    table, replies = stubbed
    replies.add_client_error("put_item", "TransactionConflictException")
    replies.add_response("put_item", {})
    assert table.commit(TWO[0])


def test_a_failed_condition_is_a_conflict_whatever_else_went_wrong(stubbed):
    table, replies = stubbed
    cancel(replies, "TransactionConflict", "ConditionalCheckFailed")
    with pytest.raises(ConflictError, match="p b"):
        table.commit(*TWO)


@pytest.mark.parametrize(("code", "attempts"), [("ValidationError", 1), ("ThrottlingError", dynamodb.ATTEMPTS)])
def test_another_cancellation_is_an_error_and_not_a_conflict(stubbed, code, attempts):
    table, replies = stubbed
    for _ in range(attempts):
        cancel(replies, "None", code)
    with pytest.raises(StoreError, match=code) as raised:
        table.commit(*TWO)
    assert raised.type is StoreError


LEFT = {"table": [{"DeleteRequest": {"Key": {"pk": {"S": "p"}, "sk": {"S": "b"}}}}]}


def test_only_the_unprocessed_items_are_sent_again(stubbed):
    table, replies = stubbed
    replies.add_response("batch_write_item", {"UnprocessedItems": LEFT})
    replies.add_response("batch_write_item", {}, {"RequestItems": LEFT})
    table.write_many([Put("p", "a", {}), Delete("p", "b")])
    replies.assert_no_pending_responses()


def test_items_that_stay_unprocessed_are_an_error(stubbed):
    table, replies = stubbed
    for _ in range(dynamodb.ATTEMPTS):
        replies.add_response("batch_write_item", {"UnprocessedItems": LEFT})
    with pytest.raises(StoreError, match="throttling"):
        table.write_many([Delete("p", "b")])


def test_a_put_repeated_after_a_lost_reply_is_no_conflict(mocked_aws, monkeypatch):
    table = dynamo_table()
    put = table._db.put_item
    monkeypatch.setattr(table._db, "put_item", lambda **request: (put(**request), put(**request)))
    revision = table.commit(Put("p", "k", {}, table.commit(Put("p", "k", {}, ABSENT))))
    assert table.get("p", "k").revision == revision


def test_reads_are_strongly_consistent(mocked_aws):
    table, asked = dynamo_table(), []
    table._db.meta.events.register("provide-client-params", lambda params, **_: asked.append(params["ConsistentRead"]))
    table.get("p", "k")
    table.query("p")
    assert asked == [True, True]
