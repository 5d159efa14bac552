import gzip
import os

import pytest

from gpuradar.catalog.errors import CatalogError
from gpuradar.catalog.series.format import decode_updates
from gpuradar.store import documents, unpacking
from gpuradar.store.errors import StoreError
from gpuradar.store.folder import FolderBlobs
from gpuradar.web import summary

BOMBS = {
    "over the limit of 2,000,000 bytes unpacked": b" " * 2_000_001,
    "over the limit of 20,000,000 bytes of memory": b"[" + b"{}," * 400_000 + b"{}]",
    "corrupt": b"[" * 500_000,
}


@pytest.mark.parametrize("cause", BOMBS)
def test_no_stored_document_unpacks_past_the_limits(tmp_path, monkeypatch, cause):
    monkeypatch.setattr(unpacking, "MAX_BYTES", 2_000_000)
    monkeypatch.setattr(unpacking, "MAX_PARSED_BYTES", 20_000_000)
    blobs, data = FolderBlobs(tmp_path), gzip.compress(BOMBS[cause])
    blobs.put("state", data)
    with pytest.raises(StoreError, match=f"state is {cause}"):
        documents.load(blobs, "state")
    with pytest.raises(CatalogError, match=f"series is {cause}"):
        decode_updates(data, "series")
    assert summary.unpack(data) is None


def test_a_huge_blob_is_refused_unread(tmp_path):
    (tmp_path / "f").touch()
    os.truncate(tmp_path / "f", 256 * 2**20 + 1)
    with pytest.raises(StoreError, match="f is over the limit of 268,435,456 bytes"):
        FolderBlobs(tmp_path).get("f")
