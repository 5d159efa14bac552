"""The cases that every provider has to pass. `ProviderSuite` says how to use them."""

import logging
import threading
from collections import Counter
from copy import deepcopy
from importlib import import_module
from itertools import pairwise
from typing import NamedTuple

import pytest

from gpuradar.alerts.detectors import detect
from gpuradar.alerts.rules import Rule
from gpuradar.alerts.steps import Step, changes_between, first_look
from gpuradar.demo.server import Response, Server
from gpuradar.offers.accelerators import model
from gpuradar.offers.collection import EVERYWHERE, UNKNOWN_REGION, Collection
from gpuradar.pipeline.collect.gate import Doubts, Verdict, judge
from gpuradar.pipeline.watch.news import changes_in
from gpuradar.providers.context import failure_of
from gpuradar.providers.http import Limits
from gpuradar.providers.registry import PROVIDERS
from tests.support.network import NOW, context_for

KEY = "sample-key-7f3a9c1e5b"
LONGEST_HANG = 30  # seconds; only a collector that never gives up waits this long


class Run(NamedTuple):
    """One collection, and what the gate made of it."""

    number: int
    verdict: Verdict
    warnings: list
    memos: dict
    cache: dict
    requests: list
    waits: list

    @property
    def offers(self):
        return {offer.key: offer for offer in self.verdict.offers}

    @property
    def reasons(self):
        return " | ".join(failure.reason for failure in self.verdict.failures.values())


def collect(server, provider, after=None, *, secrets=None, forget=False, trusted=("*",), **fields):
    """Run the real collector and gate, following the Run `after`. `forget` drops its memos and cache.

    Samples have made-up prices, so by default none is checked for its unit.
    """
    previous, doubts = (after.verdict.offers, after.verdict.doubts) if after else ([], Doubts())
    memos, cache = deepcopy((after.memos, after.cache)) if after and not forget else ({}, {})
    number, asked, waits = after.number + 1 if after else 1, len(server.requests), []
    context = context_for(
        server, secrets=secrets or {}, previous=doubts.as_reported(previous), memos=memos, cache=cache, **fields
    )
    context.http.sleep = waits.append
    try:
        collection = PROVIDERS[provider].collect(context)
    except Exception as error:
        collection = Collection(failures={EVERYWHERE: failure_of(error)})
    finally:
        context.http.close()
    verdict = judge(previous, doubts, collection, f"run-{number}", context.regions, trusted)
    return Run(number, verdict, collection.warnings, memos | verdict.memos, cache, server.requests[asked:], waits)


def fired(when, runs):
    """What a rule for all GPUs fires after the first look."""
    rule = Rule.model_validate({"name": "any", "when": when})
    state, _ = detect(rule, {}, Step(NOW, first_look(runs[0].offers), runs[0].offers))
    told = []
    for before, after in pairwise(runs):
        changes = changes_between(before.offers, after.offers, after.verdict.quiet)
        state, firings = detect(rule, state, Step(NOW, changes, after.offers))
        told += [(firing.offer.instance_name, firing.offer.region) for firing in firings]
    return told


def suite_of(name):
    """The suite in this provider's own test module, or None if that has none."""
    module = vars(import_module(f"tests.providers.test_{name}"))
    return next((kind() for kind in ProviderSuite.__subclasses__() if module.get(kind.__name__) is kind), None)


class ProviderSuite:
    """Subclass this as `TestYourCloud` and describe a sample cloud. tests/providers/test_lambdalabs.py is short;
    test_suite_hyperscalers.py has paging, a sweep of regions and several feeds.

    Always give:
        provider             its name in the registry
        routes()             the healthy sample, as routes of gpuradar.demo.server with bodies as dicts or lists. Keep
                             it to a few requests, since each is broken in turn, and to 3 or more rows in a reply
        tables(request, body)        the lists or dicts in `body` that hold its rows; [] for a reply without any
        bad_row(request, row)        `row`, a copy of a table's first, made unreadable
        unknown_gpu(request, row)    the same, made into the machine `unknown_machine` with a GPU that we do not know.
                                     Either may return None to leave that table alone

    Give one of each pair, or the class is refused:
        page(request, body)  the Response that holds the asked-for page of the full `body`, in 2 or more pages
        unpaged              or why there is no paging
        secrets              variables and their values, such as {"X_API_KEY": KEY}
        keyless              or why there are none

    Where needed:
        fields               more of the Context, such as `regions`, `models` or `exchange_rates`
        hidden()             the text that must not leak, if not all of `secrets` (a private key, an access token)
        is_login(request)    a token request, whose body differs each time
        is_optional(request) its failure may cost stock or specs, with a warning, but no price
        lists_only_stock     True if the reply holds only what is free, so that an empty one means sold out
        retry_after          0 for an SDK that sleeps by itself. An SDK has to take its address, timeouts and deadline
                             from `context.http`, and should wait with `context.http.sleep`

    Every collection is also checked for leaked keys and for errors that the collector did not expect. Your own tests
    in the class can call `self.collect()`; those outside it can use this module's `collect`.
    """

    provider = unpaged = keyless = page = secrets = fields = None
    unknown_machine = "z900-8x"
    retry_after = 7
    lists_only_stock = False

    def __init_subclass__(cls):
        for given, excuse in (("page", "unpaged"), ("secrets", "keyless")):
            if bool(getattr(cls, given)) == bool(getattr(cls, excuse)):
                raise TypeError(f"{cls.__name__} has to give exactly one of `{given}` and `{excuse}`")

    def hidden(self):
        return list((self.secrets or {}).values())

    def is_login(self, request):
        return False

    def is_optional(self, request):
        return False

    @pytest.fixture(autouse=True)
    def _sample_cloud(self, caplog, monkeypatch):
        caplog.set_level(logging.DEBUG, "gpuradar")
        self.log, self.paging = caplog, False
        with Server(*self.routes()) as self.sample, Server() as self.server:
            monkeypatch.setenv("GPURADAR_ENDPOINT", self.server.url)
            self.good = self.collect()
            yield

    def collect(self, after=None, fault=lambda request: None, **options):
        """`fault` is a route that is asked before the sample."""
        self.server.routes = [fault, self._healthy]
        run = collect(self.server, self.provider, after, **{"secrets": self.secrets, **(self.fields or {}), **options})
        told = f"{run.verdict!r} {run.warnings} {self.log.text}"
        assert not any(secret in told for secret in self.hidden()), "a key is in an error, a warning, a log or an offer"
        crashes = [text for text in (*run.reasons.split(" | "), *run.warnings) if "unexpected " in text]
        assert not crashes, f"the collector raised something other than a ProviderError: {crashes}"
        return run

    def _healthy(self, request):
        response = self.sample.answer(request)
        return self.page(request, deepcopy(response.body)) if self.paging and self._has_rows(request) else response

    def _has_rows(self, request):
        response = self.sample.answer(request)
        return response.status < 300 and any(self.tables(request, response.body))

    def _identity(self, request):
        body = b"" if self.is_login(request) else request.body
        return request.method, request.path, tuple(sorted(request.query.items())), body

    def _only(self, target, fault):
        return lambda request: fault(request) if self._identity(request) == self._identity(target) else None

    def _editing(self, edit):
        """A fault that lets `edit(request, table)` change each table in place."""

        def fault(request):
            if not self._has_rows(request):
                return None
            response = deepcopy(self.sample.answer(request))
            for table in filter(None, self.tables(request, response.body)):
                edit(request, table)
            return response

        return fault

    def _adding(self, make_row):
        def add(request, table):
            row = make_row(request, deepcopy(_rows(table)[0]))
            if row is not None and isinstance(table, dict):
                table[self.unknown_machine] = row
            elif row is not None:
                table.insert(1, row)  # in the middle, so that the rows after it have to be read

        return self._editing(add)

    def _refusal(self, status):
        return lambda request: Response({"error": {"message": f"no: {self.hidden()} {request.headers}"}}, status)

    def _assert_same(self, run):
        assert not run.verdict.failures, f"it failed: {run.reasons}"
        assert run.offers == self.good.offers, _difference(self.good, run)

    def _assert_fails_and_keeps(self, fault, **options):
        """Twice, since the gate hides a first miss; then the provider has to recover."""
        run = self.good
        for forget in (False, True):
            run = self.collect(run, fault, forget=forget, **options)
            assert run.offers == self.good.offers, _difference(self.good, run)
            assert not run.verdict.doubts.misses, "a failure was taken for offers that have gone"
        assert run.verdict.failures, "the fault was not reported"
        self._assert_same(self.collect(run))
        return run

    def _assert_no_one_request_costs_offers(self, fault, requests):
        for request in requests:
            run = self.collect(self.good, self._only(request, fault), forget=True)
            where = f"with a fault in {request.path} {request.query}"
            assert run.verdict.failures or set(run.warnings) - set(self.good.warnings), f"nothing reported {where}"
            assert not run.verdict.doubts.misses, f"offers were taken to have gone {where}"
            view = _prices if self.is_optional(request) else lambda run: run.offers
            assert view(run) == view(self.good), f"{_difference(self.good, run)} {where}"

    def _assert_survives(self, fault):
        self._assert_no_one_request_costs_offers(fault, self.good.requests)
        return self._assert_fails_and_keeps(fault)

    def test_the_sample_gives_known_gpus_and_no_bad_row(self):
        verdict = self.good.verdict
        assert not verdict.failures, self.good.reasons
        assert not verdict.bad_rows, verdict.bad_rows
        assert not verdict.conflicts, "two rows have one identity"
        assert {offer.provider for offer in verdict.offers} == {self.provider}
        assert any(offer.gpu_name and model(offer.gpu_name) for offer in verdict.offers)
        assert any(map(self._has_rows, self.good.requests)), "`tables` finds no rows in any reply"
        has_stock = any(offer.availability != "unknown" for offer in verdict.offers)
        assert PROVIDERS[self.provider].stock or not has_stock, "a price alone means that stock is unknown"

    def test_an_unchanged_cloud_gives_unchanged_offers(self):
        self._assert_same(self.collect(self.good))

    def test_a_look_agrees_with_the_collection_in_no_more_requests(self):
        glance, stored = PROVIDERS[self.provider].glance, self.good.offers
        if glance is None:
            pytest.skip("it has no call that is cheap enough to watch")
        watched = [o for o in stored.values() if o.has_accelerator and (o.spot or not glance.spot_only)]
        carried = {"previous": list(stored.values()), "memos": self.good.memos, "cache": self.good.cache}
        fields = {"secrets": self.secrets or {}, "watched": watched, **(self.fields or {}), **carried}
        self.server.requests.clear()
        reading = PROVIDERS[self.provider].look(context_for(self.server, **fields))
        assert not reading.failures
        assert changes_in(reading, stored, watched, ()) == []
        seen = {offer.key for part in reading.readings.values() for offer in part.offers}
        assert {offer.key for offer in watched if offer.region != UNKNOWN_REGION} <= seen
        assert len(self.server.requests) <= len(self.good.requests)

    def test_every_page_is_read_and_a_failed_one_loses_nothing(self):
        if self.unpaged:
            asked = Counter(self._identity(r) for r in self.good.requests if not self.is_login(r))
            assert set(asked.values()) == {1}, "a request was repeated"
            paged = [r.query for r in self.good.requests if {"page", "cursor", "pageToken", "$skip"} & set(r.query)]
            assert not paged, f"declared unpaged, but it asks for {paged}"
            return
        self.paging = True
        run = self.collect()
        self._assert_same(run)
        later = [r for r in run.requests if self._identity(r) not in set(map(self._identity, self.good.requests))]
        assert later, "no second page was asked for"
        for status in (429, 500):
            self._assert_no_one_request_costs_offers(self._refusal(status), later)

    @pytest.mark.parametrize("status", [429, 503])
    def test_a_passing_refusal_is_retried_after_the_time_asked_for(self, status):
        refused = set()

        def once(request):
            if self.is_login(request) or self._identity(request) in refused:
                return None
            refused.add(self._identity(request))
            return Response("later", status, {"Retry-After": str(self.retry_after)})

        run = self.collect(fault=once)
        self._assert_same(run)
        assert max(run.waits, default=0) >= self.retry_after, f"it waited only {run.waits}"

    @pytest.mark.parametrize("status", [429, 500, 503])
    def test_a_lasting_http_error_is_named_and_keeps_the_last_good_offers(self, status):
        run = self._assert_survives(self._refusal(status))
        assert str(status) in run.reasons, run.reasons

    @pytest.mark.parametrize("status", [401, 403])
    def test_refused_credentials_are_named_and_not_tried_again(self, status):
        run = self._assert_fails_and_keeps(self._refusal(status))
        assert str(status) in run.reasons, run.reasons
        assert not run.waits, "a refusal was retried"

    def test_credentials_are_sent_only_if_there_are_any(self):
        sent = any(
            "authorization" in request.headers or any(secret in repr(request) for secret in self.hidden())
            for request in self.good.requests
        )
        assert sent == (not self.keyless)
        assert PROVIDERS[self.provider].has_key(self.secrets or {}), "the registry wants a key that the sample lacks"

    @pytest.mark.parametrize("limit", [{"limits": Limits(read_timeout=0.03)}, {"seconds": 0.2}], ids=["read", "run"])
    def test_a_hang_ends_at_a_time_limit_and_keeps_the_last_good_offers(self, limit):
        over, outwaited = threading.Event(), threading.Event()

        def hang(request):
            if self._has_rows(request) and not over.wait(LONGEST_HANG):
                outwaited.set()
                over.set()

        try:
            run = self.collect(self.good, hang, forget=True, **limit)
        finally:
            over.set()
        assert not outwaited.is_set(), "the collector ignored its time limit"
        assert run.verdict.failures, "the hang was not reported"
        assert run.offers == self.good.offers, _difference(self.good, run)

    def test_a_reply_without_rows_keeps_the_last_good_offers(self):
        empty = self._editing(lambda request, table: table.clear())
        if not self.lists_only_stock:
            self._assert_fails_and_keeps(empty)
            return
        run = self.collect(self.collect(self.good, empty), empty, forget=True)
        assert run.offers == {key: o._replace(availability="unavailable") for key, o in self.good.offers.items()}
        self._assert_same(self.collect(run))

    @pytest.mark.parametrize(
        "body", ["", "<html><h1>Down for maintenance</h1></html>", '{"data": [{"na'], ids=["blank", "html", "cut"]
    )
    def test_a_success_that_is_not_json_keeps_the_last_good_offers(self, body):
        self._assert_survives(lambda request: Response(body))

    def test_a_changed_envelope_keeps_the_last_good_offers(self):
        self._assert_survives(lambda request: Response({"v9": self.sample.answer(request).body, "key": self.hidden()}))

    def test_changed_rows_keep_the_last_good_offers(self):
        def rename(request, table):
            for row in _rows(table):
                for name in list(row):
                    row[f"v9_{name}"] = row.pop(name)

        self._assert_fails_and_keeps(self._editing(rename))

    def test_an_extra_field_changes_nothing(self):
        def extend(request, table):
            for row in _rows(table):
                row["added_later"] = {"echo": self.hidden()}

        def fault(request):
            response = self._editing(extend)(request)
            if (
                response
                and isinstance(response.body, dict)
                and response.body not in self.tables(request, response.body)
            ):
                response.body["added_later"] = 1
            return response

        run = self.collect(fault=fault)
        self._assert_same(run)
        assert not run.verdict.bad_rows, run.verdict.bad_rows

    def test_one_unreadable_row_is_counted_and_costs_no_other(self):
        counted = 0
        for request in filter(self._has_rows, self.good.requests):
            run = self.collect(self.good, self._only(request, self._adding(self.bad_row)), forget=True)
            self._assert_same(run)
            counted += run.verdict.bad_rows.total()
        assert counted, "the row was dropped without being counted"

    def test_a_gpu_never_seen_before_is_published_as_an_accelerator(self):
        run = self.collect(self.good, self._adding(self.unknown_gpu), forget=True)
        new = [offer for key, offer in run.offers.items() if key not in self.good.offers]
        assert not run.verdict.failures, run.reasons
        assert self.good.offers.items() <= run.offers.items(), _difference(self.good, run)
        assert new, f"it was left out: {run.verdict.bad_rows}"
        assert all(offer.has_accelerator and not model(offer.gpu_name) for offer in new), new


def _rows(table):
    return list(table.values() if isinstance(table, dict) else table)


def _prices(run):
    return {key: offer.price for key, offer in run.offers.items()}


def _difference(good, run):
    keys = sorted(key for key in good.offers | run.offers if good.offers.get(key) != run.offers.get(key))
    return keys and f"{len(keys)} offers differ, such as {good.offers.get(keys[0])} -> {run.offers.get(keys[0])}"
