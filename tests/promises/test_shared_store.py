"""The first release and the working tree take turns in one folder, as in an upgrade and a rollback."""

import gzip
import json
from decimal import Decimal

import pytest

from gpuradar.catalog.reader import Catalog
from gpuradar.demo.cloud import SLACK_WEBHOOK
from gpuradar.web import summary
from tests.promises.release import WORKING_TREE, as_known_to

DROPS, SLIDES, COMES_IN = "p4d.24xlarge", "p4de.24xlarge", "gpu_8x_h100_sxm5"
RULES = """
rules:
  - {name: drops, when: price_drop, match: {gpu_name: A100, spot: true}}
  - {name: stock, when: in_stock, match: {gpu_name: H100, min_gpu_count: 8}}
"""


@pytest.mark.parametrize("starter", ["the-first-release", "the-working-tree"])
def test_each_release_goes_on_where_the_other_stopped_and_both_read_the_same(starter, first, cloud, tmp_path):
    one, other = (first, WORKING_TREE) if starter == "the-first-release" else (WORKING_TREE, first)
    (tmp_path / "gpuradar.yaml").write_text(RULES)
    variables = {"GPURADAR_ENDPOINT": cloud.url, "SLACK_WEBHOOK_URL": SLACK_WEBHOOK, "LAMBDA_API_KEY": "sample-key"}

    def run(release, drops, slides):
        """The version, and the machines that Slack heard of. Spot prices are given as shares of the starting ones."""
        cloud.spot_scale.update({DROPS: Decimal(drops), SLIDES: Decimal(slides)})
        cloud.slack.clear()
        report = release.answer(tmp_path, "run", "-p", "aws", "-p", "lambdalabs", **variables)
        told = [name for message in cloud.slack for name in (DROPS, SLIDES, COMES_IN) if name in json.dumps(message)]
        return report["version"], told

    def assert_both_read_the_same(versions):
        for question in (
            ("query",),
            ("query", "--version", versions[0]),
            ("history", "a100", "spot", "--until", versions[-1]),
            ("history", "h100:8", "in-stock", "--until", versions[-1]),
            ("versions",),
            ("diff", versions[0], "latest"),
            ("backtest",),
            ("status",),
        ):
            old, new = (release.answer(tmp_path, *question, **variables) for release in (first, WORKING_TREE))
            if question == ("versions",):
                assert [entry["version"] for entry in old] == list(versions)
            if question == ("status",):  # a cloud may be added
                names = [entry["provider"] for entry in old["providers"]]
                new["providers"] = [entry for entry in new["providers"] if entry["provider"] in names]
            assert old, question
            assert as_known_to(old, new) == old, question

    versions, told = zip(run(one, "1", "1"), run(one, "0.6", "0.94"), strict=True)
    assert told == ([], [DROPS])
    assert_both_read_the_same(versions)

    unchanged, told = run(other, "0.6", "0.94")
    assert (unchanged != versions[-1], told) == (other is WORKING_TREE, [])  # its version adds only the terms
    versions = tuple(dict.fromkeys((*versions, unchanged)))
    # The second fall of one is inside its cooldown. The other is 10% down only from the peak that `one` saw.
    later, told = zip(run(other, "0.8", "0.94"), run(other, "0.6", "0.88"), strict=True)
    assert told == ([], [SLIDES])
    assert_both_read_the_same((*versions, *later))

    cloud.stock[COMES_IN] = ["us-west-1"]
    last, told = run(one, "0.59", "0.87")
    assert told == [COMES_IN]
    assert_both_read_the_same((*versions, *later, last))


def test_the_pages_chart_keeps_the_days_that_no_version_holds_through_an_upgrade_and_a_rollback(first, cloud, tmp_path):
    def run(release, spot):
        cloud.spot_scale[DROPS] = Decimal(spot)
        release.answer(tmp_path, "run", "-p", "aws", "--store", "store", GPURADAR_ENDPOINT=cloud.url)
        return json.loads(gzip.decompress(path.read_bytes()))

    path = tmp_path / "store" / summary.KEY
    stored = run(first, "1")
    key = min(stored["history"]["series"])
    stored["history"]["series"][key][10:20] = [7] * 10  # as if retention had deleted the versions of these days
    path.write_bytes(summary.pack(stored))
    for release, spot in ((WORKING_TREE, "0.9"), (first, "0.8")):
        assert run(release, spot)["history"]["series"][key].count(7) == 10


def test_the_first_release_reads_and_runs_on_a_store_with_side_files_and_an_upgrade_reads_them_again(
    first, cloud, tmp_path
):
    def run(release, spot):
        cloud.spot_scale[DROPS] = Decimal(spot)
        release.answer(tmp_path, "run", "-p", "aws", GPURADAR_ENDPOINT=cloud.url)
        return Catalog(tmp_path / ".gpuradar")

    ours = run(WORKING_TREE, "1")
    assert ours.manifest["providers"]["aws"]["side"].keys() == {"terms", "interruptions"}
    assert len(first.answer(tmp_path, "query")) == len(WORKING_TREE.answer(tmp_path, "query")) > 0
    assert run(first, "0.9").version != ours.version
    assert run(WORKING_TREE, "0.9").terms() == ours.terms() != []
