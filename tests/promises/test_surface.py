"""A program written against a release keeps working: nothing that releases/ records may go."""

import pytest
import yaml

from tests.promises.release import FIRST, WORKING_TREE
from tests.promises.surface import OBSERVERS, RECORDS, breaks


def recorded(commit, kind):
    return yaml.safe_load((RECORDS / commit / f"{kind}.yaml").read_text())


@pytest.mark.parametrize("kind", OBSERVERS)
def test_the_working_tree_keeps_what_every_release_promised(kind, tmp_path):
    found = OBSERVERS[kind](WORKING_TREE, tmp_path)
    commits = sorted({FIRST, *(path.parent.name for path in RECORDS.glob(f"*/{kind}.yaml"))})
    broken = [f"{commit}: {line}" for commit in commits for line in breaks(recorded(commit, kind), found)]
    assert not broken, "\n".join(broken)


@pytest.mark.parametrize(
    ("found", "expected"),
    [
        ({"query": ["--csv", ".zone", "requires --gpu", "--new"], "cost": ["requires --for"]}, []),
        ({"query": ["--csv", ".zone is string"]}, []),
        ({"query": [".zone"]}, ["query: lost `--csv`"]),
        ({"query": ["--csv VALUE", ".zone"]}, ["query: lost `--csv`"]),
        ({"query": ["--csv", ".zone_id"]}, ["query: lost `.zone`"]),
        ({"query": ["--csv", ".zone", "requires --store"]}, ["query: now requires --store"]),
        ({"search": ["--csv", ".zone"]}, ["query: gone"]),
    ],
    ids=["added", "relaxed", "flag-removed", "flag-takes-a-value", "key-renamed", "newly-required", "command-renamed"],
)
def test_a_loss_or_a_new_demand_is_a_break_and_an_addition_is_not(found, expected):
    assert breaks({"query": ["--csv", ".zone", "requires --gpu"]}, found) == expected
