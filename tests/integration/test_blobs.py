"""One contract for the folder and S3, then what is particular to each."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from datetime import UTC, datetime, timedelta

import boto3
import pytest
from botocore.stub import Stubber

from gpuradar.errors import InputError
from gpuradar.store import documents
from gpuradar.store.blobs import open_blobs, open_reader
from gpuradar.store.errors import ConflictError, StoreError, UnreachableStoreError
from gpuradar.store.folder import FolderBlobs
from gpuradar.store.s3 import S3Blobs
from tests.support.pipeline import BUCKET, s3_blobs


@pytest.fixture
def blobs(storage):
    return FolderBlobs(storage / "not yet made") if storage else s3_blobs("some/prefix")


def test_bytes_come_back_as_they_were_put(blobs):
    contents = {"a/b/all.gz": bytes(range(256)), "empty": b"", "a/é +%20.json": b"{}"}
    for key, data in contents.items():
        blobs.put(key, b"older")
        blobs.put(key, data)
    assert {key: open_reader(blobs.location).get(key) for key in contents} == contents


def test_a_missing_or_deleted_key_reads_as_none(blobs):
    blobs.put("a", b"1")
    blobs.delete("a")
    blobs.delete("never/there")
    assert (blobs.get("a"), blobs.get_tagged("never/there")) == (None, (None, None))


@pytest.mark.parametrize(
    ("prefix", "after", "keys"),
    [
        ("", "", ["a-b", "a/b.json", "a/b/c", "a/b/é +", "a/d", "ab"]),
        ("a/", "", ["a/b.json", "a/b/c", "a/b/é +", "a/d"]),
        ("a/b", "", ["a/b.json", "a/b/c", "a/b/é +"]),
        ("a/", "a/b/c", ["a/b/é +", "a/d"]),
        ("a/", "b", []),
        ("never/there/", "", []),
        ("ab/", "", []),
    ],
)
def test_a_listing_has_the_keys_under_a_prefix_in_order(blobs, prefix, after, keys):
    for key in ("ab", "a/d", "a/b/é +", "a/b/c", "a/b.json", "a-b"):
        blobs.put(key, b"1")
    assert [key for key, _ in blobs.list(prefix, after)] == keys


def test_a_listing_says_when_each_key_was_written(blobs):
    assert list(blobs.list("")) == []
    before = datetime.now(UTC) - timedelta(seconds=2)  # stores round it
    blobs.put("a", b"1")
    assert before < dict(blobs.list(""))["a"] <= datetime.now(UTC)


def test_a_listing_of_a_folder_follows_no_link_out_of_it(tmp_path):
    FolderBlobs(tmp_path).put("outside/theirs", b"1")
    FolderBlobs(tmp_path).put("store/a/ours", b"1")
    (tmp_path / "store/a/link").symlink_to(tmp_path / "outside")
    assert [key for key, _ in FolderBlobs(tmp_path / "store").list("")] == ["a/ours"]


def test_a_swap_creates_only_what_is_absent(blobs):
    blobs.swap("a/b", b"first", None)
    with pytest.raises(ConflictError):
        blobs.swap("a/b", b"second", None)
    assert blobs.get("a/b") == b"first"


def test_a_swap_needs_the_current_tag(blobs):
    blobs.put("a", b"1")
    _, tag = blobs.get_tagged("a")
    blobs.swap("a", b"2", tag)
    with pytest.raises(ConflictError):
        blobs.swap("a", b"3", tag)
    data, tag = blobs.get_tagged("a")
    assert data == b"2"
    blobs.delete("a")
    with pytest.raises(ConflictError):
        blobs.swap("a", b"4", tag)


def test_a_document_is_saved_under_a_new_key_and_its_loss_or_damage_is_named(blobs):
    first, second = (documents.save(blobs, "state", {"é": [1, None]}) for _ in range(2))
    assert documents.load(blobs, first) == {"é": [1, None]}
    blobs.put(first, blobs.get(first)[:-5])
    with pytest.raises(StoreError, match="is corrupt"):
        documents.load(blobs, first)
    blobs.delete(second)
    with pytest.raises(documents.MissingDocumentError, match=second):
        documents.load(blobs, second)


def test_concurrent_swaps_in_a_folder_lose_no_update(tmp_path):
    # Only the folder: moto's conditional writes are not atomic, so a race there would test moto.
    def increment(_):
        blobs = FolderBlobs(tmp_path)
        while True:
            data, tag = blobs.get_tagged("count")
            with suppress(ConflictError):
                return blobs.swap("count", b"%d" % (int(data or 0) + 1), tag)

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(increment, range(20)))
    assert FolderBlobs(tmp_path).get("count") == b"20"


def test_a_full_disk_leaves_the_old_file_and_no_draft(tmp_path, monkeypatch):
    def full(_):
        raise OSError(28, "No space left on device")

    blobs = FolderBlobs(tmp_path)
    blobs.put("a", b"old")
    monkeypatch.setattr("os.fsync", full)
    with pytest.raises(StoreError, match="No space left"):
        blobs.put("a", b"new")
    assert {path.name: path.read_bytes() for path in tmp_path.iterdir()} == {"a": b"old"}


@pytest.mark.parametrize("key", ["../outside", "a/../../outside", "{tmp}/outside", "a\\b", "c:a", "a\0"])
def test_a_key_cannot_leave_the_folder(tmp_path, key):
    (tmp_path / "outside").write_text("not ours")
    with pytest.raises(StoreError, match="not a path inside"):
        FolderBlobs(tmp_path / "store").get(key.format(tmp=tmp_path))


@pytest.mark.parametrize("store", ["s3://", "s3:///prefix", "gs://bucket", "https://127.0.0.1/catalog"])
def test_a_place_that_cannot_be_written_is_refused(store):
    with pytest.raises(InputError, match="s3://bucket"):
        open_blobs(store)


def test_s3_objects_lie_under_the_prefix_and_say_how_long_to_cache_them(mocked_aws):
    blobs = s3_blobs("team/")
    blobs.put("fixed.csv.gz", b"1")
    blobs.put("page.html", b"1", mutable=True)
    heads = [boto3.client("s3").head_object(Bucket=BUCKET, Key=f"team/{key}") for key in ("fixed.csv.gz", "page.html")]
    assert [(head["CacheControl"], head["ContentType"]) for head in heads] == [
        ("max-age=31536000, immutable", "application/gzip"),
        ("max-age=60", "text/html; charset=utf-8"),
    ]


def test_a_missing_bucket_is_an_error_and_not_an_empty_store(mocked_aws):
    with pytest.raises(StoreError, match="NoSuchBucket"):
        S3Blobs("s3://misspelt").get("a")


@pytest.mark.parametrize(
    ("code", "status", "kind"),
    [
        ("ConditionalRequestConflict", 409, ConflictError),
        ("AccessDenied", 403, StoreError),
        ("SlowDown", 503, UnreachableStoreError),
    ],
)
def test_a_refusal_by_s3_is_told_from_a_race_and_an_outage(code, status, kind):
    blobs = S3Blobs("s3://bucket")
    with Stubber(blobs._s3) as s3:
        s3.add_client_error("put_object", code, http_status_code=status)
        with pytest.raises(StoreError) as raised:
            blobs.swap("a", b"1", None)
    assert raised.type is kind
