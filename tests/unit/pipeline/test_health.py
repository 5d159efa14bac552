import pytest

from gpuradar.pipeline.collect import record_crash
from gpuradar.providers.errors import ProviderError, UnreachableError
from gpuradar.state.heads import read_head
from tests.support.offers import cpu, gpu
from tests.support.pipeline import collect_once, deployment, listing, queued

WEST = gpu(region="us-west-2")
GOOD, DOWN = [gpu(), WEST], ProviderError("HTTP 500")
WEST_DOWN, EAST_DOWN = listing(gpu(), failed=["us-west-2"]), listing(WEST, failed=["us-east-1"])


@pytest.fixture
def stack(tmp_path):
    return deployment(tmp_path)


@pytest.fixture
def alerts(stack, script):
    """Collect each reply in turn. Gives (the reply's position, kind, text) for each alert."""

    def alerts(*replies):
        said = []
        for position, reply in enumerate(replies):
            stack.clock.advance(minutes=5)
            script.set("aws", reply)
            collect_once(stack)
            said += [(position, alert.kind, alert.text) for alert in queued(stack)[len(said) :]]
        return said

    return alerts


def kinds(said):
    return [(position, kind) for position, kind, _ in said]


@pytest.mark.parametrize(
    ("bad", "cause"),
    [
        (DOWN, "3 failures in a row: HTTP 500"),
        ([], "no offers"),
        (listing(empty=["us-east-1", "us-west-2"]), "empty where there were offers"),
        (WEST_DOWN, "in us-west-2: HTTP 503"),
    ],
    ids=["provider", "empty reply", "every region", "one region"],
)
def test_the_third_failure_in_a_row_alerts_once_and_so_does_the_recovery(alerts, bad, cause):
    said = alerts(GOOD, *[bad] * 5, GOOD, GOOD)
    assert kinds(said) == [(3, "failing"), (6, "recovered")]
    assert cause in said[0][2]


@pytest.mark.parametrize("bad", [DOWN, WEST_DOWN])
def test_failures_that_are_not_in_a_row_say_nothing(alerts, bad):
    assert alerts(GOOD, bad, bad, GOOD, bad, bad, GOOD) == []


def test_a_second_outage_alerts_again(alerts):
    assert kinds(alerts(*[DOWN, DOWN, DOWN, GOOD] * 2)) == [
        (2, "failing"),
        (3, "recovered"),
        (6, "failing"),
        (7, "recovered"),
    ]


def test_a_recovery_in_part_names_what_still_fails_and_does_not_alert_for_it_again(alerts):
    said = alerts(GOOD, DOWN, DOWN, DOWN, WEST_DOWN, WEST_DOWN, GOOD)
    assert kinds(said) == [(3, "failing"), (4, "recovered"), (6, "recovered")]
    assert "Still failing: us-west-2" in said[1][2]


def test_each_region_has_its_own_count(alerts):
    said = alerts(GOOD, *[WEST_DOWN] * 3, *[EAST_DOWN] * 3)
    assert kinds(said) == [(3, "failing"), (4, "recovered"), (6, "failing")]
    assert "us-east-1" in said[2][2]


def test_many_failing_regions_make_one_short_message(alerts):
    [(_, _, text)] = alerts(*[listing(gpu(), failed=[f"r{n:02}" for n in range(40)])] * 3)
    assert "r07 and 32 more" in text


def test_a_region_that_never_had_offers_is_healthy_when_empty(alerts):
    assert alerts(*[listing(gpu(), empty=["eastus2euap"])] * 4) == []


def test_a_large_loss_gives_one_notice(alerts):
    assert alerts([gpu(), cpu()], *[[cpu()]] * 3) == [
        (2, "notice", "No longer listed anywhere: A100. 1 of 2 offers have gone.")
    ]


def test_crashes_count_as_failures_once_for_each_run(stack, alerts):
    alerts(UnreachableError("no route"))
    for run in ("a", "a"):
        record_crash(stack, "aws", run, "States.Timeout")
    assert queued(stack) == []
    record_crash(stack, "aws", "b", "States.Timeout")
    [alert] = queued(stack)
    assert (alert.kind, alert.provider) == ("failing", "aws")
    assert "did not finish (States.Timeout)" in alert.text
    assert not read_head(stack.table, "aws").unreachable


def test_a_crash_after_the_offers_were_stored_is_no_failure(stack, script):
    script.set("aws", GOOD)
    collect_once(stack, run="a")
    record_crash(stack, "aws", "a", "States.Timeout")
    assert read_head(stack.table, "aws").failures == 0
