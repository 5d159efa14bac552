"""Blobs as S3 objects."""

from __future__ import annotations

from collections.abc import Iterator
from datetime import datetime
from typing import TYPE_CHECKING, Any

from botocore.exceptions import ClientError

from gpuradar.errors import InputError
from gpuradar.store.aws import client, error_code, translated
from gpuradar.store.errors import ConflictError
from gpuradar.store.unpacking import check_stored

if TYPE_CHECKING:
    from mypy_boto3_s3 import S3Client

CONTENT_TYPES = {
    "json": "application/json",
    "gz": "application/gzip",
    "zip": "application/zip",
    "html": "text/html; charset=utf-8",
    "js": "text/javascript; charset=utf-8",
}


class S3Blobs:
    def __init__(self, url: str, region: str | None = None) -> None:
        self.location = url.rstrip("/")
        self.bucket, _, prefix = self.location.removeprefix("s3://").partition("/")
        if not self.location.startswith("s3://") or not self.bucket:
            raise InputError(f"{url} names no bucket: write s3://bucket")
        self._prefix = f"{prefix}/" if prefix else ""
        self._s3: S3Client = client("s3", region)

    def get(self, key: str) -> bytes | None:
        return self.get_tagged(key)[0]

    def get_tagged(self, key: str) -> tuple[bytes, str] | tuple[None, None]:
        with translated(f"read {self.location}/{key}"):
            try:
                found = self._s3.get_object(Bucket=self.bucket, Key=self._prefix + key)
            except self._s3.exceptions.NoSuchKey:
                return None, None
            check_stored(found["ContentLength"], f"{self.location}/{key}")
            return found["Body"].read(), found["ETag"]

    def put(self, key: str, data: bytes, *, mutable: bool = False) -> None:
        with translated(f"write {self.location}/{key}"):
            self._put(key, data, mutable)

    def swap(self, key: str, data: bytes, tag: str | None) -> None:
        with translated(f"write {self.location}/{key}"):
            try:
                self._put(key, data, True, **({"IfMatch": tag} if tag else {"IfNoneMatch": "*"}))
            except ClientError as error:
                if error_code(error) in ("PreconditionFailed", "ConditionalRequestConflict", "NoSuchKey"):
                    raise ConflictError(f"{key} was changed by another run") from None
                raise

    def copy(self, source: str, key: str) -> bool:
        with translated(f"copy {self.location}/{source}"):
            try:
                self._s3.copy_object(
                    Bucket=self.bucket,
                    Key=self._prefix + key,
                    CopySource={"Bucket": self.bucket, "Key": self._prefix + source},
                )
            except self._s3.exceptions.NoSuchKey:
                return False
            return True

    def list(self, prefix: str, after: str = "") -> Iterator[tuple[str, datetime]]:
        pages = self._s3.get_paginator("list_objects_v2").paginate(
            Bucket=self.bucket, Prefix=self._prefix + prefix, StartAfter=self._prefix + after
        )
        with translated(f"list {self.location}/{prefix}"):
            for page in pages:
                for found in page.get("Contents", ()):
                    yield found["Key"].removeprefix(self._prefix), found["LastModified"]

    def delete(self, key: str, *, prune: bool = False) -> None:
        with translated(f"delete {self.location}/{key}"):
            self._s3.delete_object(Bucket=self.bucket, Key=self._prefix + key)

    def _put(self, key: str, data: bytes, mutable: bool, **conditions: Any) -> None:
        self._s3.put_object(
            Bucket=self.bucket,
            Key=self._prefix + key,
            Body=data,
            ContentType=CONTENT_TYPES.get(key.rpartition(".")[2], "text/plain; charset=utf-8"),
            CacheControl="max-age=60" if mutable else "max-age=31536000, immutable",
            **conditions,
        )
