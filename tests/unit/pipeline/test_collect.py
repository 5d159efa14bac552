import logging
import os
import socket
import subprocess
import sys
from datetime import timedelta
from urllib.parse import quote

import pytest

from gpuradar.catalog.files import read_file
from gpuradar.clock import Deadline
from gpuradar.offers.collection import Collection, Failure, Reading
from gpuradar.pipeline.collect import collect, record_crash
from gpuradar.pipeline.publish import publish
from gpuradar.providers.errors import NotTriedError, ProviderError, UnreachableError
from gpuradar.state.heads import read_head
from gpuradar.state.leases import LEASES
from gpuradar.state.versions import read_log
from gpuradar.store.claims import Claim
from gpuradar.store.errors import StoreError
from gpuradar.store.table import Put
from tests.support.offers import cpu, gpu
from tests.support.pipeline import collect_once, deployment, listing, queued, reconfigured


@pytest.fixture
def stack(tmp_path):
    return deployment(tmp_path)


@pytest.fixture
def give(stack, script):
    """Collect once, with this reply."""

    def give(reply, on=stack, **options):
        script.set("aws", reply)
        return collect_once(on, **options)

    return give


def stored(stack):
    files = read_head(stack.table, "aws").entry["files"]
    return {offer for file in files.values() for offer in read_file(stack.blobs, file)}


def test_only_a_change_makes_a_version(storage, script):
    stack, outcomes = deployment(storage), []
    for price in (1, 1, 0.9):
        script.set("aws", [gpu(price, gpu_count=1 / 6), cpu()])
        outcomes.append(collect_once(stack))
    assert [(o.status, o.offers, o.changed) for o in outcomes] == [("ok", 2, True), ("ok", 2, False), ("ok", 2, True)]
    first, second = read_log(stack.table, "aws", None)
    assert [o.version for o in outcomes] == [first.version, first.version, second.version]
    assert second.before == first.files
    assert stored(stack) == {gpu(0.9, gpu_count=1 / 6), cpu()}


@pytest.mark.parametrize("price", ["9.1234567890123456789", "10.000"])
def test_a_value_that_a_file_spells_differently_is_no_change(give, price):
    offers = [gpu(price, gpu_form="", memory=1152.0)]
    assert [give(offers).changed for _ in range(2)] == [True, False]


@pytest.mark.parametrize(
    ("error", "text", "unreachable"),
    [(KeyError("price"), "unexpected KeyError: 'price'", False), (UnreachableError("no route"), "no route", True)],
)
def test_a_collectors_error_is_an_outcome_and_keeps_the_offers(stack, give, error, text, unreachable):
    assert give(error).version is None
    version = give([gpu()]).version
    outcome = give(error)
    assert (outcome.status, outcome.error, outcome.unreachable) == ("failed", text, unreachable)
    assert (outcome.version, stored(stack)) == (version, {gpu()})


def test_one_failed_region_makes_a_partial_outcome(give):
    outcome = give(listing(gpu(), failed=["us-west-2"]))
    assert (outcome.status, outcome.error, outcome.offers) == ("partial", "us-west-2: HTTP 503", 1)


def test_doubts_survive_without_a_version_and_a_retry_confirms_none(stack, give, script):
    give([gpu(10), cpu()])
    assert [give([gpu(1)], run="same").changed for _ in range(2)] == [False, False]
    assert (stored(stack), len(script.contexts["aws"])) == ({gpu(10), cpu()}, 2)
    assert give([gpu(1)]).changed
    assert stored(stack) == {gpu(1)}


def test_a_retry_reports_the_version_that_its_first_attempt_made(give):
    assert give([gpu()], run="same") == give([gpu(9)], run="same")


def test_an_unchanged_feed_confirms_a_pending_fall_and_miss(stack, give):
    give([gpu(10), cpu()])
    give([gpu(1)])
    give(lambda context: context.previous)
    assert stored(stack) == {gpu(1)}


def test_a_memo_is_kept_only_with_its_offers_and_the_cache_always(give, script, tmp_path):
    def rejected(context):
        context.cache["seen"] = 1
        return Collection({"us-east-1": Reading(memo={"etag": "bad"})})

    give(Collection({"us-east-1": Reading([gpu()], memo={"etag": "good"})}))
    give(rejected)
    give(rejected)
    assert script.contexts["aws"][-1].memos == {"us-east-1": {"etag": "good"}}
    give(lambda context: [gpu(10 + context.cache["seen"])])
    assert script.contexts["aws"][-1].cache == {"seen": 1}
    assert len(list(tmp_path.glob("state/collect/aws/*"))) == 1


def test_collection_goes_on_when_its_memory_is_lost(stack, give):
    give([gpu(10)])
    give([gpu(1)])
    stack.blobs.delete(read_head(stack.table, "aws").memory)
    assert [give([gpu(1)]).changed for _ in range(2)] == [False, True]


def test_a_store_that_fails_midway_loses_nothing_and_frees_the_lease(stack, give, monkeypatch):
    def refuse(*_, **__):
        raise StoreError("disk full")

    give([gpu(10)])
    with monkeypatch.context() as patch:
        patch.setattr(stack.blobs, "put", refuse)
        with pytest.raises(StoreError):
            give([gpu(9)])
    assert stored(stack) == {gpu(10)}
    assert give([gpu(9)]).changed


def test_an_unknown_accelerator_is_published_and_reported(stack, give):
    assert give([gpu(gpu_name="Zeta 9")]).warnings == ["unknown accelerators: Zeta 9"]
    assert list(read_head(stack.table, "aws").entry["files"]) == ["gpu"]


def test_a_run_finds_the_provider_busy_while_another_collects_it(storage, script):
    stack, meanwhile = deployment(storage), []

    def slow(context):
        meanwhile.extend(collect_once(stack, name).status for name in ("aws", "azure"))
        return [gpu()]

    script.set("aws", slow)
    script.set("azure", [gpu(provider="azure")])
    assert (collect_once(stack).status, meanwhile) == ("ok", ["busy", "ok"])
    assert stack.table.query(LEASES) == []


def test_a_run_that_outlasts_its_lease_cannot_overwrite_its_successor(stack, give):
    def stalls(context):
        stack.clock.advance(hours=1)
        assert give([gpu(9)]).status == "ok"
        return [gpu(10)]

    assert give(stalls).status == "busy"
    assert stored(stack) == {gpu(9)}


def hold(stack, holder, **process):
    claim = Claim(holder=holder, until=stack.clock() + timedelta(minutes=10), **process)
    stack.table.commit(Put(LEASES, "aws", claim.model_dump(mode="json")))


def test_a_retry_takes_over_the_lease_of_its_dead_attempt(stack, give):
    hold(stack, "died")
    assert [give([gpu()], run=run).status for run in ("other", "died")] == ["busy", "ok"]


def test_a_killed_local_run_is_not_waited_for(stack, give):
    with subprocess.Popen([sys.executable, "-S", "-c", ""]) as ended:
        pass
    hold(stack, "other", host=socket.gethostname(), pid=os.getpid())
    assert give([gpu()]).status == "busy"
    hold(stack, "other", host=socket.gethostname(), pid=ended.pid)
    assert give([gpu()]).status == "ok"


def test_a_crash_frees_its_own_lease(stack, give):
    hold(stack, "died")
    record_crash(stack, "aws", "died", "States.Timeout")
    assert give([gpu()]).status == "ok"


def test_another_runs_crash_does_not_cost_a_sweep_its_offers(stack, give):
    def sweep(context):
        record_crash(stack, "aws", "throttled", "Lambda.TooManyRequestsException")
        return [gpu()]

    assert (give(sweep).status, stored(stack)) == ("ok", {gpu()})


def sweep(order, room=9):
    """A collector of three regions that has time for `room` of them."""

    def read(region):
        if len(order) == room:
            raise NotTriedError("time ran out")
        order.append(region)
        return Reading([gpu(region=region)])

    return lambda context: context.sweep("abc", read, workers=1)


@pytest.mark.parametrize("setback", ["none", "outage", "crash"])
def test_a_sweep_cut_short_keeps_what_it_got_and_the_next_takes_the_stalest_first(stack, give, setback):
    assert give(sweep([], room=2)).status == "partial"
    assert {offer.region for offer in stored(stack)} == {"a", "b"}
    stack.clock.advance(minutes=5)
    if setback == "outage":
        give(ProviderError("HTTP 503"))
    elif setback == "crash":
        record_crash(stack, "aws", "died", "States.Timeout")
    give(sweep(order := []))
    assert order == ["c", "a", "b"]


def test_a_retry_of_what_is_due_reads_only_the_regions_that_failed(stack, give):
    give(sweep([], room=2))
    stack.clock.advance(minutes=5)
    outcome = give(sweep(order := []), only_due=True)
    assert (order, outcome.status, outcome.offers) == (["c"], "ok", 3)


def test_the_collector_stops_early_enough_to_store_what_it_read(stack, script):
    script.set("aws", [gpu()])
    collect(stack, "aws", "run", Deadline(900))
    assert 600 < script.contexts["aws"][0].http.deadline.remaining() <= 840


def test_a_region_is_quiet_when_we_change_our_view_and_not_when_the_provider_adds_it(stack, give):
    def within(*regions):
        return reconfigured(stack, {"providers": {"aws": {"regions": regions}}})

    a1, a2, a3, b1 = (gpu(region=region) for region in ("a1", "a2", "a3", "b1"))
    give(listing(a1, failed=["a2"]), within("a*"))
    give([a1, a2], within("a*"))
    give([a1, a2, a3], within("a*"))
    give([a1, a2, a3], within("misspelt"))
    give([a1, a2, a3, b1], within("a*", "b*"))
    give([b1], within("b*"))
    quiet = [logged.quiet for logged in read_log(stack.table, "aws", None)]
    assert quiet == [["a1"], ["a2"], [], ["b1"], ["a1", "a2", "a3"]]


def test_a_provider_without_its_key_says_which_to_set(stack, script):
    assert "set LAMBDA_API_KEY" in collect_once(stack, "lambdalabs").error
    assert not script.contexts


def test_no_secret_reaches_a_head_an_alert_the_status_or_a_log(tmp_path, script, caplog):
    caplog.set_level(logging.DEBUG, "gpuradar")
    key = "hunter2/hunter2+="
    stack = deployment(tmp_path, secrets={"LAMBDA_API_KEY": key})
    text = f"bad key {key} in ?key={quote(key, safe='')} {'.' * 252}{key}"
    in_part = Collection({"us-east-1": Reading([gpu()], [text])}, {"b": Failure(text)}, warnings=[text])
    seen = []
    for reply in (in_part, *[RuntimeError(text)] * 3):
        script.set("lambdalabs", reply)
        seen += [collect_once(stack, "lambdalabs"), stack.table.query("heads")]
    publish(stack)
    for place in (repr(seen), repr(queued(stack)), caplog.text):
        assert "bad key [secret]" in place
        assert "hunter" not in place
    assert b"bad key" not in stack.blobs.get("catalog/status.json")
