from contextlib import suppress
from itertools import count

import pytest

from gpuradar.clock import Deadline
from gpuradar.notify.text import plain
from gpuradar.pipeline import greeting
from gpuradar.pipeline.publish.sweeping import sweep
from gpuradar.pipeline.run import run
from gpuradar.providers.errors import ProviderError
from tests.support.faults import Killed, Tap
from tests.support.offers import gpu
from tests.support.pipeline import deployment, keep_running, queued, reconfigured


@pytest.fixture
def stack(tmp_path, script):
    """A new stack's stores, in a folder. What Slack would get is in `shown`."""
    script.set("aws", [gpu(12), gpu(16, region="us-west-2"), gpu(40, instance_name="p5", gpu_name="H100")])
    shown = []
    live = deployment(tmp_path / "store", local=False, show=shown.append)
    greeting.owe(live.blobs)
    return live, shown


def test_a_new_stack_greets_once_when_it_has_prices(stack, script):
    live, shown = stack
    script.set("azure", ProviderError("HTTP 503"))
    run(live, ["azure"])
    assert shown == []
    for _ in range(2):
        run(live, ["aws"])
    [said] = map(plain, shown)
    assert "a100-spot-drops (A100, spot): a message when a price falls by 10% or more" in said
    assert "A100 40 GB spot: $1.50/h per GPU (AWS p4d.24xlarge, us-east-1)" in said
    assert "gpuradar config push" in said
    assert "H100" not in said
    assert not greeting.is_owed(live)
    greeting.owe(live.blobs)  # as when CloudFormation delivers its request again
    run(live, ["aws"])
    assert len(shown) == 1


def test_an_upgraded_stack_and_a_local_run_do_not_greet(stack):
    live, shown = stack
    live.local = True
    run(live, ["aws"])
    live.local = False
    live.blobs.delete(greeting.OWED)
    run(live, ["aws"])
    assert shown == []


def test_rules_that_match_nothing_yet_get_the_prices_that_there_are(stack):
    live, shown = stack
    run(reconfigured(live, {"rules": [{"name": "big", "when": "in_stock", "match": "b200"}]}), ["aws"])
    assert "H100 40 GB spot: $5.00/h per GPU" in plain(shown[0])


def test_a_stack_without_slack_starts_with_no_dead_letter(stack):
    live, _ = stack
    live.show = None
    assert run(live, ["aws"]).delivery.errors == live.outbox.waiting() == live.outbox.dead() == []


@pytest.mark.parametrize("overlapped", [False, True])
def test_a_run_that_dies_or_is_overlapped_at_any_point_greets_once(tmp_path, stack, overlapped):
    for point in count():
        live = deployment(tmp_path / str(point))
        run(live, ["aws"])
        greeting.owe(live.blobs)
        live.local = False
        tap = Tap(point, (lambda live=live: greeting.greet(live)) if overlapped else None)
        with suppress(Killed):
            greeting.greet(tap.on(live))
        greeting.greet(live)
        assert ([alert.kind for alert in queued(live)], greeting.is_owed(live)) == (["greeting"], False)
        if not tap.struck:
            break
    assert point >= 4


def test_the_sweep_and_repair_leave_a_greeting_owed(stack, gpuradar):
    live, _ = stack
    live.local = True
    run(live, ["aws"])
    for _ in range(3):
        keep_running(live, days=20)
        sweep(live, Deadline(60))
    assert gpuradar("repair", "--store", live.blobs.location).code == 0
    live.local = False
    assert greeting.greet(live)
