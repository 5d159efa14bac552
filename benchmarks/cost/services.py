"""S3, DynamoDB and the secrets, in memory behind boto3, counting each request as AWS bills it.

One execution runs at a time, so no condition can fail and none is checked.
"""

from __future__ import annotations

import io
import time
from collections import defaultdict
from collections.abc import Callable, Mapping
from datetime import datetime
from decimal import Decimal
from math import ceil
from typing import Any

from benchmarks.cost.meter import AGE_DAYS, GB, Meter

# Allowances, in seconds. They include boto3's own work on a request.
LATENCY = {"s3": 0.030, "dynamodb": 0.008, "ssm": 0.030, "secretsmanager": 0.030}
BATCH_LATENCY = 0.025  # in place of that, for a batch or a transaction
S3_BYTES_PER_SECOND = 50 * 2**20
PAGE = 1000  # keys in one answer to a listing
ITEM_OVERHEAD = 100  # bytes that DynamoDB adds to each stored item

Json = dict[str, Any]


class MissingError(Exception):
    """Holds the code of the error that AWS would answer with."""


def item_size(item: Json) -> int:
    return sum(len(name.encode()) + _value_size(value) for name, value in item.items())


def _value_size(typed: Json) -> int:
    ((kind, value),) = typed.items()
    if kind == "S":
        return len(value.encode())
    if kind == "N":
        return 1 + ceil(len(Decimal(value).normalize().as_tuple().digits) / 2)
    if kind == "M":
        return 3 + len(value) + item_size(value)
    if kind == "L":
        return 3 + len(value) + sum(map(_value_size, value))
    return {"BOOL": 1, "NULL": 1}[kind]


def _units(size: int, unit: int) -> int:
    return max(1, ceil(size / unit))


class Services:
    def __init__(self, meter: Meter, now: Callable[[], datetime], lifetimes: Mapping[str, float]) -> None:
        """`lifetimes`: the days after which objects go, by a part of their keys."""
        self.meter, self.now, self.lifetimes = meter, now, lifetimes
        self.objects: dict[str, bytes] = {}
        self.written: dict[str, datetime] = {}
        self.items: dict[str, dict[str, tuple[Json, int]]] = defaultdict(dict)  # with their sizes
        self.secrets: dict[str, str] = {}
        self.waited = 0.0
        self.own_cpu = 0.0  # spent on being AWS, and so not the function's

    def call(self, client: Any, operation: str, request: Json) -> Json:
        started = time.thread_time()
        is_batch = operation in ("BatchWriteItem", "TransactWriteItems")
        self.waited += BATCH_LATENCY if is_batch else LATENCY[client.meta.service_model.service_name]
        try:
            return self.answer(operation, request)
        except MissingError as error:
            code = str(error)
            raise client.exceptions.from_code(code)({"Error": {"Code": code}}, operation) from None
        finally:
            self.own_cpu += time.thread_time() - started

    def answer(self, operation: str, request: Json) -> Json:
        handlers: dict[str, Callable[[Json], Json | None]] = {
            "GetObject": self._get_object,
            "PutObject": self._put_object,
            "CopyObject": self._copy_object,
            "ListObjectsV2": self._list_objects,
            "DeleteObject": lambda request: self._store(request["Key"], None),  # free
            "GetItem": self._get_item,
            "Query": self._query,
            "PutItem": self._write,
            "DeleteItem": self._write,
            "BatchWriteItem": self._batch,
            "TransactWriteItems": self._transact,
            "GetParameter": self._get_parameter,
            "GetSecretValue": self._get_secret,
        }
        if operation not in handlers:
            raise SystemExit(f"the stack now calls {operation}, which benchmarks/cost/services.py does not count")
        return handlers[operation](request) or {}

    def count_what_is_stored(self) -> None:
        self.meter.add("s3_gb", sum(map(len, self.objects.values())) / GB)
        sizes = (size + ITEM_OVERHEAD for partition in self.items.values() for _, size in partition.values())
        self.meter.add("table_gb", sum(sizes) / GB)

    def _get_object(self, request: Json) -> Json:
        self.meter.add("s3_gets")
        data = self._object(request["Key"])
        self.waited += len(data) / S3_BYTES_PER_SECOND
        return {"Body": io.BytesIO(data), "ETag": '"tag"', "ContentLength": len(data)}

    def _put_object(self, request: Json) -> None:
        self.meter.add("s3_puts")
        self.waited += len(request["Body"]) / S3_BYTES_PER_SECOND
        self._store(request["Key"], request["Body"])

    def _copy_object(self, request: Json) -> None:
        self.meter.add("s3_puts")
        self._store(request["Key"], self._object(request["CopySource"]["Key"]))

    def _list_objects(self, request: Json) -> Json:
        self.meter.add("s3_puts")  # a listing costs as much
        after = request.get("ContinuationToken") or request.get("StartAfter", "")
        keys = sorted(key for key in self.objects if key.startswith(request["Prefix"]) and key > after)
        more = {"IsTruncated": True, "NextContinuationToken": keys[PAGE - 1]} if len(keys) > PAGE else {}
        return {"Contents": [{"Key": key, "LastModified": self.written[key]} for key in keys[:PAGE]], **more}

    def _object(self, key: str) -> bytes:
        if key not in self.objects:
            raise MissingError("NoSuchKey")
        return self.objects[key]

    def _store(self, key: str, data: bytes | None) -> None:
        days = min((days for part, days in self.lifetimes.items() if part in key), default=AGE_DAYS)
        old = self.objects.pop(key, b"")
        if data is not None:
            self.objects[key], self.written[key] = data, self.now()
        if data is not None or days == AGE_DAYS:  # a lifetime already allows for the deletion
            self.meter.keep("s3_gb", len(data or b"") - len(old), days)

    def _get_item(self, request: Json) -> Json:
        item, size = self.items[request["Key"]["pk"]["S"]].get(request["Key"]["sk"]["S"], (None, 0))
        self._read(request, size)
        return {"Item": item} if item else {}

    def _query(self, request: Json) -> Json:
        values = {name: value["S"] for name, value in request["ExpressionAttributeValues"].items()}
        partition = self.items[values[":pk"]]
        found = [partition[key] for key in sorted(partition) if key > values.get(":sk", "")][: request.get("Limit")]
        self._read(request, sum(size for _, size in found))
        return {"Items": [item for item, _ in found]}

    def _read(self, request: Json, size: int) -> None:
        self.meter.add("read_units", _units(size, 4096) * (1 if request.get("ConsistentRead") else 0.5))

    def _batch(self, request: Json) -> None:
        for writes in request["RequestItems"].values():
            for write in writes:
                self._write(*write.values())

    def _transact(self, request: Json) -> None:
        for write in request["TransactItems"]:
            self._write(*write.values(), times=2)

    def _write(self, request: Json, *, times: int = 1) -> None:
        item = request.get("Item")
        key = item or request["Key"]
        partition, size = self.items[key["pk"]["S"]], item_size(item or {})
        old, old_size = partition.pop(key["sk"]["S"], (None, 0))
        self.meter.add("write_units", times * _units(max(size, old_size), 1024))
        if old:
            self.meter.keep("table_gb", -(old_size + ITEM_OVERHEAD), self._life(old))
        if item:
            partition[key["sk"]["S"]] = (item, size)
            self.meter.keep("table_gb", size + ITEM_OVERHEAD, self._life(item))

    def _life(self, item: Json) -> float:
        return (int(item["ttl"]["N"]) - self.now().timestamp()) / 86400 if "ttl" in item else AGE_DAYS

    def _get_parameter(self, request: Json) -> Json:
        """Standard parameters are free, but KMS bills for decrypting one."""
        if request["Name"] not in self.secrets:
            raise MissingError("ParameterNotFound")
        self.meter.add("decryptions")
        return {"Parameter": {"Value": self.secrets[request["Name"]]}}

    def _get_secret(self, request: Json) -> Json:
        self.meter.add("secret_reads")
        self.meter.add("decryptions")
        return {"SecretString": self.secrets[request["SecretId"]]}
