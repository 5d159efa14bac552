"""A model's files under an S3 prefix."""

from __future__ import annotations

from gpuradar.errors import InputError
from gpuradar.sizing.folders import Folder
from gpuradar.store.aws import client, translated

MOST_ENTRIES = 20_000


class S3Folder:
    def __init__(self, bucket: str, prefix: str) -> None:
        self._bucket, self._prefix = bucket, f"{prefix}/" if prefix else ""
        self.location = f"s3://{bucket}/{prefix}".rstrip("/")
        self._s3 = client("s3")
        self.files: dict[str, int] = {}
        self.folders: list[str] = []
        pages, skip = self._s3.get_paginator("list_objects_v2"), len(self._prefix)
        with translated(f"list {self.location}"):
            for page in pages.paginate(Bucket=bucket, Prefix=self._prefix, Delimiter="/"):
                self.files |= {each["Key"][skip:]: each["Size"] for each in page.get("Contents", ())}
                self.folders += [each["Prefix"][skip:-1] for each in page.get("CommonPrefixes", ())]
                if len(self.files) + len(self.folders) > MOST_ENTRIES:
                    raise InputError(f"{self.location} has over {MOST_ENTRIES:,} entries. Name one model's prefix.")

    def read(self, name: str, start: int, length: int) -> bytes:
        if not length:
            return b""
        with translated(f"read {self.location}/{name}"):
            span = f"bytes={start}-{start + length - 1}"
            with self._s3.get_object(Bucket=self._bucket, Key=self._prefix + name, Range=span)["Body"] as body:
                return bytes(body.read(length))

    def child(self, name: str) -> Folder:
        return S3Folder(self._bucket, self._prefix + name)


def open_prefix(url: str) -> tuple[Folder, str | None]:
    bucket, _, key = url[len("s3://") :].rstrip("/").partition("/")
    if not bucket:
        raise InputError(f"{url} names no bucket. Write s3://bucket/prefix.")
    folder = S3Folder(bucket, key)
    if folder.files or folder.folders:
        return folder, None
    above, _, name = key.rpartition("/")
    parent = S3Folder(bucket, above)
    if "." in name and name in parent.files:
        return parent, name
    raise InputError(f"{url}: there is nothing under this prefix. Check the path.")
