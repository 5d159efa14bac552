import os
from datetime import timedelta
from pathlib import Path

import boto3
import pytest

import gpuradar
from gpuradar import Catalog, CatalogError, CatalogWarning, InputError, StoreError, UnreachableStoreError
from gpuradar.catalog import default, layout
from gpuradar.catalog.cache import Cache, default_folder
from gpuradar.store.blobs import open_blobs
from tests.support.network import NOW
from tests.support.offers import cpu, gpu
from tests.support.published import Store, serve

pytestmark = pytest.mark.filterwarnings("error::gpuradar.CatalogWarning")
FIRST = [cpu(), gpu(10)]


@pytest.fixture
def store(tmp_path):
    made = Store(tmp_path / "store")
    made.publish(NOW, *FIRST)
    return made


@pytest.fixture
def web(store):
    with serve(store.folder) as server:
        yield server


def test_a_file_is_fetched_once(web):
    assert Catalog(web.url).query() == FIRST
    web.asked.clear()
    assert (Catalog(web.url).query(), web.asked) == (FIRST, ["/catalog/latest.json"])


def test_an_outage_is_answered_from_the_cache_with_one_warning(web):
    version = Catalog(web.url).version
    Catalog(web.url).query()
    web.status = 503
    with pytest.warns(CatalogWarning, match="HTTP 503. Using the cached catalog") as warned:
        assert Catalog(web.url).query() == FIRST
    assert (len(warned), Catalog(web.url, version).query()) == (1, FIRST)


def test_an_outage_falls_back_on_the_newest_version_that_is_whole_in_the_cache(store, web):
    Catalog(web.url).query()
    store.publish(NOW + timedelta(hours=1), gpu(9), cpu(2))
    Catalog(web.url).query(gpu_name="A100")
    web.status, said = 503, []
    assert Catalog(web.url, warn=said.append).query() == FIRST
    assert "so this is the cached" in said[-1]


def test_an_outage_with_part_of_the_files_cached_is_an_error_and_never_fewer_rows(web):
    Catalog(web.url).query(gpu_name="A100")
    web.status = 503
    with pytest.raises(UnreachableStoreError, match="the cache has no copy"):
        Catalog(web.url, warn=[].append).query()


def test_a_refusal_or_a_bad_manifest_is_not_hidden_by_the_cache_and_does_not_spoil_it(store, web):
    Catalog(web.url).query()
    store.blobs.put(layout.LATEST, b'{"format": 2}')
    with pytest.raises(CatalogError, match="upgrade gpuradar"):
        Catalog(web.url)
    web.status = 403
    with pytest.raises(StoreError, match="403"):
        Catalog(web.url)
    web.status = 503
    assert Catalog(web.url, warn=[].append).query() == FIRST


@pytest.mark.parametrize(
    "damage", [lambda data: b"", lambda data: data[:-1], lambda data: data.replace(b"aws", b"gcp")]
)
def test_a_damaged_cache_is_fetched_again(web, damage):
    version = Catalog(web.url).version
    Catalog(web.url).query()
    for path in Path(default_folder()).iterdir():
        path.write_bytes(damage(path.read_bytes()))
    assert Catalog(web.url, version).query(provider="aws") == Catalog(web.url).query() == FIRST


@pytest.mark.parametrize("setting", ["off", "a-file/cache"])
def test_reading_needs_no_cache(web, tmp_path, monkeypatch, setting):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "a-file").touch()
    monkeypatch.setenv("GPURADAR_CACHE", setting)
    assert Catalog(web.url).query() == FIRST
    assert sorted(path.name for path in tmp_path.iterdir()) == ["a-file", "store"]


def test_the_cache_drops_its_least_recently_used_and_nothing_else(tmp_path):
    (tmp_path / "notes.txt").write_text("mine")
    cache = Cache(tmp_path, limit=100_000)
    for number in range(30):
        cache.put(str(number), bytes(10_000))
        for path in tmp_path.iterdir():
            os.utime(path, (0, path.stat().st_mtime - 10))
        assert cache.get("0")
    assert (cache.get("1"), cache.get("29"), (tmp_path / "notes.txt").read_text()) == (None, bytes(10_000), "mine")
    assert sum(path.stat().st_size for path in tmp_path.iterdir()) <= 100_000


def test_a_private_provider_is_skipped_over_the_web_and_a_query_for_it_is_told(store, web):
    private = gpu(1, provider="vastai")
    store.publish(NOW, private)
    assert (Catalog(web.url).query(), Catalog(store.folder).query(provider="vastai")) == (FIRST, [private])
    assert Catalog(web.url).diff().added == []
    with pytest.warns(CatalogWarning, match="vastai is not served"):
        assert Catalog(web.url).query(provider="vastai") == []
    assert not [path for path in web.asked if "private" in path]


def test_a_long_lived_process_follows_new_versions_and_outlives_an_outage(store, web, monkeypatch):
    monkeypatch.setenv("GPURADAR_STORE", web.url)
    monkeypatch.setenv("GPURADAR_CACHE", "off")
    monkeypatch.setattr(default, "FRESH_FOR", 0)
    assert gpuradar.query() == FIRST
    store.publish(NOW, gpu(9), cpu())
    web.asked.clear()
    assert (gpuradar.query(), len(web.asked)) == ([cpu(), gpu(9)], 2)
    web.status = 503
    with pytest.warns(CatalogWarning, match="from memory"):
        assert gpuradar.query() == [cpu(), gpu(9)]


def test_with_no_series_history_reads_only_the_versions_and_files_that_changed(store, web):
    for number in range(1, 11):
        store.publish(NOW + timedelta(hours=number), gpu(number, provider="azure"))
    store.publish(NOW + timedelta(hours=11), gpu(10), cpu(3))
    store.publish(NOW + timedelta(hours=12), gpu(8), cpu(3))
    assert [point.price for point in Catalog(web.url).history(provider="aws").points] == [1.25, 1]
    assert sorted(path.split("/")[2] for path in web.asked) == [
        *["backfill"] * 2,  # AWS's and Nebius's
        "index",
        "latest.json",
        *["manifests"] * 2,
        *["offers"] * 2,
        "series",
    ]


def test_a_secret_in_a_url_is_refused_without_being_shown():
    with pytest.raises(InputError, match="no user name") as raised:
        Catalog("https://me:hunter2@gpus.example")
    assert "hunter2" not in str(raised.value)


def test_a_bucket_is_read_and_cached_with_its_private_provider(mocked_aws, store):
    s3, private = boto3.client("s3"), gpu(20, provider="vastai")
    s3.create_bucket(Bucket="gpus")
    store.blobs, store.entries = open_blobs("s3://gpus/team"), {}
    store.publish(NOW, *FIRST, private)
    assert Catalog("s3://gpus/team").query() == [*FIRST, private]
    store.blobs.delete(store.entries["aws"]["files"]["gpu"]["path"])
    assert Catalog("s3://gpus/team").query() == [*FIRST, private]
