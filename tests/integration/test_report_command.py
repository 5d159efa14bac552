from pathlib import Path

import pytest

from gpuradar.store.folder import FolderBlobs
from gpuradar.web import site
from tests.support.offers import gpu
from tests.support.pipeline import deployment
from tests.support.web import data_of, serve, tick

URL = "https://prices.example.com"


@pytest.fixture
def store(tmp_path, script):
    """Two days of versions, and no summary."""
    radar = deployment(tmp_path / ".gpuradar", secrets={"VAST_API_KEY": "key"})
    for price in (16, 12):
        radar.clock.advance(days=1)
        tick(radar, script, None, aws=[gpu(price)], vastai=[gpu(price / 2, provider="vastai")])
    return radar


def written(folder="report"):
    return data_of(Path(folder, "index.html").read_bytes())


def last_days(page):
    return {key.partition("|")[0]: prices[-3:] for key, prices in page["history"]["series"].items()}


def test_a_store_with_no_summary_gets_a_whole_report_and_is_left_alone(gpuradar, store):
    before = set(Path(".gpuradar").rglob("*"))
    result = gpuradar("report", "--output", "a/b", "--json")
    page = written("a/b")
    assert result.json == {"path": "a/b/index.html", "version": page["version"], "offers": 1}
    assert last_days(page) == {"aws": [None, 2, 1.5]}
    assert [drop["provider"] for drop in page["drops"]] == ["aws"]
    assert set(Path(".gpuradar").rglob("*")) == before


def test_vast_is_included_only_on_request_and_never_in_the_served_page(gpuradar, store):
    site.update(store)
    assert "do not share" in gpuradar("report", "--include-vast").err
    assert written()["private"]
    assert last_days(written()) == {"aws": [None, 2, 1.5], "vastai": [None, 1, 0.75]}
    assert gpuradar("report").code == 0
    assert "vast" not in str(written())
    assert gpuradar("report", "--include-vast", "--output", ".gpuradar/site").code == 2
    assert "vast" not in str(written(".gpuradar/site"))


def test_a_report_over_https_asks_only_for_the_catalog(gpuradar, store, monkeypatch):
    with serve(store.blobs) as server:
        monkeypatch.setenv("GPURADAR_ENDPOINT", server.url)
        assert gpuradar("report", "--store", URL).code == 0
        assert gpuradar("report", "--store", URL, "--include-vast").code == 2
    assert {request.path.split("/")[1] for request in server.requests} == {"catalog"}
    assert (last_days(written()), written()["drops"]) == ({"aws": [None, 2, 1.5]}, None)


def test_someone_elses_index_is_replaced_only_by_force(gpuradar, store):
    Path("index.html").write_text("<h1>Mine</h1>")
    result = gpuradar("report", "--output", ".")
    assert (result.code, Path("index.html").read_text()) == (2, "<h1>Mine</h1>")
    assert "--force" in result.err
    assert gpuradar("report", "--output", ".", "--force").code == 0
    assert written(".")["clouds"]
    assert "is not a folder" in gpuradar("report", "--output", "index.html/site").err


def test_a_report_of_an_empty_store_says_what_to_do(gpuradar):
    result = gpuradar("report")
    assert (result.code, list(Path().iterdir())) == (1, [])
    assert "gpuradar run" in result.err


def test_run_writes_the_page_and_says_where(gpuradar, cloud):
    assert ".gpuradar/site/index.html" in gpuradar("run", "--provider", "aws").err
    page = written(".gpuradar/site")
    assert page["clouds"][0]["rows"]
    assert not page["sample"]


def test_the_demo_ends_with_a_page_of_90_days_of_samples(gpuradar, monkeypatch):
    monkeypatch.setenv("no_proxy", "")
    path = Path(gpuradar("demo", "--store", "sample").out.split()[-1])
    page = data_of(path.read_bytes())
    prices = page["history"]["series"]["aws|spot|A100 40 GB"]
    assert page["sample"]
    assert page["drops"]
    assert all(prices)
    assert len(set(prices)) > 60
    gpuradar("report", "--store", "sample")
    assert written()["sample"]
    with serve(FolderBlobs("sample")) as server:
        monkeypatch.setenv("GPURADAR_ENDPOINT", server.url)
        assert gpuradar("report", "--store", URL, "--output", "served").code == 0
    assert written("served")["sample"]
