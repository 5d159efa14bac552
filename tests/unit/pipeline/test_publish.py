import gzip
import json

import boto3
import pytest

from gpuradar.catalog import layout
from gpuradar.catalog.reader import Catalog
from gpuradar.catalog.series.format import INDEX
from gpuradar.pipeline.publish import is_behind, publish
from gpuradar.providers.errors import ProviderError
from gpuradar.state.heads import read_heads
from gpuradar.store.errors import StoreError
from tests.support.network import NOW
from tests.support.offers import cpu, gpu
from tests.support.pipeline import BUCKET, collect_once, deployment, listing, reconfigured

AZURE, WEST = gpu(20, provider="azure"), gpu(11, region="us-west-2")


@pytest.fixture
def stack(tmp_path):
    return deployment(tmp_path)


def give(stack, script, **replies):
    for name, reply in replies.items():
        script.set(name, reply)
        collect_once(stack, name)


def status(stack):
    return json.loads(stack.blobs.get(layout.STATUS))["providers"]


def test_with_no_offers_there_is_a_status_and_no_version(stack, script):
    give(stack, script, aws=ProviderError("HTTP 500"))
    assert (publish(stack), stack.blobs.get(layout.LATEST)) == (None, None)
    assert status(stack)["aws"]["failures"] == 1


def test_unchanged_offers_move_the_status_and_not_the_version(stack, script):
    give(stack, script, aws=[gpu()])
    version = publish(stack)
    stack.clock.advance(hours=1)
    give(stack, script, aws=[gpu()])
    assert publish(stack) == version
    assert status(stack)["aws"]["regions"]["us-east-1"]["last_success"] == "2026-08-20T13:00:00Z"


def test_a_failed_provider_or_region_keeps_its_offers_and_their_age_while_the_rest_publish(stack, script):
    give(stack, script, aws=[gpu(), WEST], azure=[AZURE])
    publish(stack)
    stack.clock.advance(days=2)
    give(stack, script, aws=listing(gpu(9), empty=["us-west-2", "never-had-any"]), azure=ProviderError("HTTP 500"))
    publish(stack)
    catalog = Catalog(stack.blobs)
    assert {offer: catalog.checked_at(offer) for offer in catalog.query()} == {
        gpu(9): stack.clock(),
        WEST: NOW,
        AZURE: NOW,
    }


def test_a_version_records_the_age_of_the_regions_that_it_carried_over(stack, script):
    carried = []
    for reply in ([gpu(), WEST], listing(gpu(9), failed=["us-west-2"]), [gpu(8), WEST]):
        give(stack, script, aws=reply)
        carried.append(Catalog(stack.blobs, publish(stack)).manifest["providers"]["aws"].get("carried"))
        stack.clock.advance(days=1)
    assert carried == [None, {"us-west-2": "2026-08-20T12:00:00Z"}, None]


def test_overlapping_publishers_lose_no_provider(storage, script, monkeypatch):
    stack = deployment(storage)
    give(stack, script, aws=[gpu()])
    swap = stack.blobs.swap

    def overtaken(*args):
        monkeypatch.setattr(stack.blobs, "swap", swap)
        give(stack, script, aws=[gpu(9)], azure=[AZURE])
        publish(stack)
        swap(*args)

    monkeypatch.setattr(stack.blobs, "swap", overtaken)
    version = publish(stack)
    catalog = Catalog(stack.blobs)
    assert (catalog.query(), [known["version"] for known in catalog.versions()]) == ([gpu(9), AZURE], [version])


@pytest.mark.parametrize("dies_at", ["manifests", "latest", "index", "status"])
@pytest.mark.parametrize("next_price", [9, 8], ids=["nothing new", "a newer head"])
def test_a_publish_that_dies_leaves_a_readable_catalog_and_the_next_repairs_it(
    stack, script, monkeypatch, dies_at, next_price
):
    give(stack, script, aws=[gpu(10)])
    publish(stack)
    stack.clock.advance(hours=1)
    give(stack, script, aws=[gpu(9)])
    put = stack.blobs.put

    def dies(key, data, **options):
        if key.startswith(f"catalog/{dies_at}"):
            raise StoreError("killed")
        put(key, data, **options)

    with monkeypatch.context() as patch:
        patch.setattr(stack.blobs, "put", dies)
        with pytest.raises(StoreError):
            publish(stack)
    left = Catalog(stack.blobs)
    assert left.query() == [gpu(10 if dies_at in ("manifests", "latest") else 9)]
    assert is_behind(stack, read_heads(stack.table))

    give(stack, script, aws=[gpu(next_price)])
    version = publish(stack)
    assert Catalog(stack.blobs).query() == [gpu(next_price)]
    assert {left.version, version} <= {known["version"] for known in left.versions()}
    assert not is_behind(stack, read_heads(stack.table))


def test_only_the_objects_that_change_are_cached_for_a_minute(mocked_aws, script):
    stack, s3 = deployment(), boto3.client("s3")
    give(stack, script, aws=[gpu(), cpu()])
    publish(stack)
    keys = [found["Key"] for found in s3.list_objects_v2(Bucket=BUCKET, Prefix="catalog/")["Contents"]]
    heads = {key: s3.head_object(Bucket=BUCKET, Key=key)["CacheControl"] for key in keys}
    caching = {key if key == INDEX else key.split("/")[1]: header for key, header in heads.items()}
    assert caching == {
        **dict.fromkeys(["latest.json", "status.json", "index", INDEX], "max-age=60"),
        **dict.fromkeys(["manifests", "offers", "series"], "max-age=31536000, immutable"),
    }


def test_a_private_providers_offers_and_regions_are_never_under_the_served_prefix(stack, script, tmp_path):
    script.register("market", private=True)
    offer = gpu(provider="market", region="hidden-place")
    other = gpu(9, provider="market")
    give(stack, script, market=[offer])
    give(stack, script, market=listing(other, failed=["hidden-place"]))
    publish(stack)
    served = [path for path in (tmp_path / "catalog").rglob("*") if path.is_file()]
    assert not (tmp_path / "catalog/offers").exists()
    texts = [gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes() for path in served]
    assert not any(b"hidden-place" in text or b"A100" in text for text in texts)
    assert Catalog(stack.blobs).query() == [other, offer]


def test_a_provider_leaves_when_switched_off_and_not_when_its_key_is_missing(tmp_path, script):
    keyed, offer = deployment(tmp_path, secrets={"LAMBDA_API_KEY": "dummy-key"}), gpu(provider="lambdalabs")
    give(keyed, script, lambdalabs=[offer], azure=[AZURE])
    publish(keyed)
    publish(reconfigured(deployment(tmp_path), {"providers": {"azure": False}}))
    assert (Catalog(tmp_path).query(), list(status(keyed))) == ([offer], ["lambdalabs"])
