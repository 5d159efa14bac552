import threading
from types import SimpleNamespace

import pytest

from gpuradar.demo.server import Response, Server
from gpuradar.offers.collection import Failure, Reading
from gpuradar.providers.context import Context
from gpuradar.providers.errors import ProviderError
from tests.support.network import CLOSED_PORT, context_for

OFFLINE = SimpleNamespace(url=CLOSED_PORT)


def recorder():
    seen = []
    return seen, lambda region: seen.append(region) or Reading()


def fetcher(context):
    return lambda region: Reading(memo=context.http.get(f"https://api.example/{region}").json())


def test_regions_never_tried_come_first_and_then_the_stalest():
    seen, read = recorder()
    context = context_for(OFFLINE, last_tried={"a": "2026-08-20T11:00:00Z", "b": "2026-08-20T09:00:00Z"})
    context.sweep(["a", "d", "b", "c", "a"], read, workers=1)
    assert seen == ["c", "d", "b", "a"]


def test_only_wanted_regions_that_are_due_are_read():
    seen, read = recorder()
    context = context_for(OFFLINE, regions=["us-*"], fresh=frozenset({"us-west-2", "eu-west-1"}))
    collection = context.sweep(["us-east-1", "us-west-2", "eu-west-1", "eu-west-2"], read)
    assert (seen, collection.skipped, collection.failures) == (["us-east-1"], {"us-west-2"}, {})


def test_regions_are_read_at_the_same_time():
    barrier = threading.Barrier(3, timeout=10)
    collection = context_for(OFFLINE).sweep("abc", lambda _: Reading(memo={"at": barrier.wait()}), workers=3)
    assert set(collection.readings) == set("abc")


def test_a_region_that_fails_takes_no_other_with_it():
    with Server(lambda request: None if request.path.endswith("b") else Response({"n": 1})) as server:
        context = context_for(server)
        collection = context.sweep("abc", fetcher(context))
    assert collection.readings == {"a": Reading(memo={"n": 1}), "c": Reading(memo={"n": 1})}
    assert collection.failures == {"b": Failure("api.example/b answered HTTP 404")}


def test_a_fault_in_a_collector_fails_only_its_region():
    collection = context_for(OFFLINE).sweep("ab", lambda region: {"a": Reading()}[region])
    assert list(collection.readings) == ["a"]
    assert collection.failures["b"].reason.startswith("unexpected KeyError")


def test_a_sweep_that_meets_its_deadline_keeps_what_it_got(monkeypatch):
    seen, read = recorder()
    context = context_for(OFFLINE)
    monkeypatch.setattr(context.http.deadline, "passed", lambda: bool(seen))
    collection = context.sweep("abc", read, workers=1)
    assert list(collection.readings) == ["a"]
    assert {region: failure.tried for region, failure in collection.failures.items()} == {"b": False, "c": False}


def test_with_no_network_one_region_is_tried_and_all_are_unreachable():
    context = context_for(OFFLINE)
    failures = context.sweep("abc", fetcher(context), workers=1).failures
    assert [(failures[each].tried, failures[each].unreachable) for each in "abc"] == [
        (True, True),
        (False, True),
        (False, True),
    ]


@pytest.mark.parametrize(("regions", "expected"), [("ab", [(0, 2), (1, 2), (2, 2)]), ("", [(0, 0)])])
def test_progress_counts_failed_regions_too(regions, expected):
    steps = []
    context = context_for(OFFLINE, progress=lambda *step: steps.append(step))
    context.sweep(regions, lambda region: {"a": Reading()}[region])
    assert steps == expected


def test_a_blank_variable_does_not_hide_the_key_in_the_next():
    context = Context(http=None, now=None, secrets={"FIRST": " \n", "SECOND": "key\n"})
    assert context.bearer("FIRST", "SECOND") == ("SECOND", {"Authorization": "Bearer key"})
    with pytest.raises(ProviderError, match="set FIRST or THIRD"):
        context.bearer("FIRST", "THIRD")
