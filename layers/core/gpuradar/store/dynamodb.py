"""The table in DynamoDB: keys `pk` and `sk`, the revision in `rev`, expiry in `ttl`, the rest as plain attributes."""

from __future__ import annotations

import json
from collections.abc import Sequence
from decimal import Decimal
from typing import Any

from boto3.dynamodb.types import TypeDeserializer, TypeSerializer
from botocore.exceptions import ClientError
from tenacity import Retrying

from gpuradar.retries import with_full_jitter
from gpuradar.store.aws import client, error_code, translated
from gpuradar.store.errors import ConflictError, StoreError
from gpuradar.store.table import ABSENT, ANY, Item, Put, Write, check, new_revision

BATCH = 25
ATTEMPTS = 8
BACKOFF = 0.05
_REFUSED = {"ConditionalCheckFailed", "ConditionalCheckFailedException"}
# Causes of a refused write that say nothing about its condition, and that boto3 does not retry in a transaction.
_PASSING = {"TransactionConflict", "TransactionConflictException", "ThrottlingError", "ProvisionedThroughputExceeded"}


class _UnprocessedError(StoreError):
    """DynamoDB took only a part of a batch."""


class DynamoTable:
    def __init__(self, name: str, region: str | None = None) -> None:
        self.name = name
        self._db = client("dynamodb", region)

    def get(self, partition: str, key: str) -> Item | None:
        with translated(f"read the table {self.name}"):
            found = self._db.get_item(TableName=self.name, Key=_key(partition, key), ConsistentRead=True)
        return _item(found["Item"]) if "Item" in found else None

    def query(self, partition: str, after: str = "", limit: int | None = None) -> list[Item]:
        if limit == 0:
            return []
        pages = self._db.get_paginator("query").paginate(
            TableName=self.name,
            KeyConditionExpression="pk = :pk" + (" AND sk > :sk" if after else ""),
            ExpressionAttributeValues={":pk": {"S": partition}} | ({":sk": {"S": after}} if after else {}),
            ConsistentRead=True,
            PaginationConfig={"MaxItems": limit, "PageSize": limit},
        )
        with translated(f"read the table {self.name}"):
            return [_item(raw) for page in pages for raw in page["Items"]]

    def commit(self, *writes: Write) -> str:
        check(writes, transaction=True)
        revision = new_revision()
        with translated(f"write to the table {self.name}"):
            try:
                _retrying()(self._send, writes, revision)
            except ClientError as error:
                for write, cause in zip(writes, _causes(error), strict=False):
                    if cause in _REFUSED:
                        raise ConflictError(f"{write.partition} {write.key} was changed by another run") from None
                raise
        return revision

    def write_many(self, writes: Sequence[Write]) -> None:
        check(writes, transaction=False)
        revision = new_revision()
        for start in range(0, len(writes), BATCH):
            requests = [{f"{type(w).__name__}Request": _target(w, revision)} for w in writes[start : start + BATCH]]
            self._send_batch({self.name: requests})

    def _send(self, writes: Sequence[Write], revision: str) -> None:
        requests = [{"TableName": self.name, **_target(w, revision), **_condition(w, revision)} for w in writes]
        if len(writes) == 1:  # a transaction costs twice as much
            (self._db.put_item if isinstance(writes[0], Put) else self._db.delete_item)(**requests[0])
        elif writes:
            items = [{type(write).__name__: request} for write, request in zip(writes, requests, strict=True)]
            self._db.transact_write_items(TransactItems=items)

    def _send_batch(self, pending: dict[str, Any]) -> None:
        for attempt in _retrying():
            with attempt, translated(f"write to the table {self.name}"):
                if pending := self._db.batch_write_item(RequestItems=pending).get("UnprocessedItems"):
                    raise _UnprocessedError(f"cannot write to the table {self.name}: it is throttling")


def _retrying() -> Retrying:
    return with_full_jitter(_is_passing, attempts=ATTEMPTS, backoff=BACKOFF)


def _is_passing(error: BaseException) -> bool:
    if isinstance(error, ClientError):
        return _REFUSED.isdisjoint(causes := _causes(error)) and not _PASSING.isdisjoint(causes)
    return isinstance(error, _UnprocessedError)


def _causes(error: ClientError) -> list[str]:
    """The error's code or, for a cancelled transaction, each write's."""
    return [reason.get("Code", "") for reason in error.response.get("CancellationReasons", [])] or [error_code(error)]


def _key(partition: str, key: str) -> dict[str, Any]:
    return {"pk": {"S": partition}, "sk": {"S": key}}


def _target(write: Write, revision: str) -> dict[str, Any]:
    if not isinstance(write, Put):
        return {"Key": _key(write.partition, write.key)}
    data = json.loads(json.dumps(write.data), parse_float=Decimal) | {"rev": revision}
    if write.expires is not None:
        data["ttl"] = int(write.expires)
    return {"Item": {**TypeSerializer().serialize(data)["M"], **_key(write.partition, write.key)}}


def _condition(write: Write, revision: str) -> dict[str, Any]:
    if write.expect == ANY:
        return {}
    # Our own revision passes too: boto3 repeats a request whose reply was lost.
    values = {":new": {"S": revision}} | ({":old": {"S": write.expect}} if write.expect else {})
    expected = "attribute_not_exists(pk)" if write.expect is ABSENT else "rev = :old"
    return {"ConditionExpression": f"{expected} OR rev = :new", "ExpressionAttributeValues": values}


def _item(raw: dict[str, Any]) -> Item:
    data = json.loads(json.dumps(TypeDeserializer().deserialize({"M": raw}), default=_number))
    for name in ("pk", "ttl"):
        data.pop(name, None)
    key, revision = data.pop("sk"), data.pop("rev")
    return Item(key, data, revision)


def _number(value: Decimal) -> float:
    return int(value) if value == value.to_integral_value() else float(value)
