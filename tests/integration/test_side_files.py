"""Terms and interruption rates, from a provider's function to the reader."""

import json
from datetime import UTC, datetime, timedelta
from decimal import Decimal
from itertools import count

import pytest

from gpuradar.catalog import layout
from gpuradar.catalog.reader import Catalog
from gpuradar.clock import Deadline
from gpuradar.offers.interruption import Interruption
from gpuradar.pipeline.collect import collect
from gpuradar.pipeline.plan import plan
from gpuradar.pipeline.publish import publish, unpublished
from gpuradar.pipeline.publish.sweeping import sweep
from gpuradar.pipeline.run import run
from gpuradar.pipeline.status import statuses
from gpuradar.providers.errors import ProviderError
from gpuradar.providers.side import SideReading
from gpuradar.repair.whole import present, repair
from gpuradar.state.heads import read_head
from gpuradar.state.looks import Look, Looks, News
from gpuradar.terms.term import Term
from tests.support.faults import Killed, Tap, receive_messages
from tests.support.network import NOW
from tests.support.offers import cpu, gpu
from tests.support.pipeline import collect_once, deployment, keep_running, reconfigured
from tests.support.published import Store, serve

EAST, WEST, P4D = "us-east-1", "us-west-2", "p4d.24xlarge"
BAND = Interruption("aws", P4D, EAST, "10-15%")


def term(hourly=12, region=EAST, **fields):
    return Term("aws", P4D, region, "reserved", 8760, Decimal(str(hourly)), "standard")._replace(**fields)


def offers(spot=10, regions=(EAST, WEST), **fields):
    machines = [gpu(20, spot=False, region=region, **fields) for region in regions]
    return [*machines, gpu(spot, **fields), cpu(**fields)]


class Cloud:
    """A store, and an AWS whose `reply` is its terms: rows, a SideReading, None or an error."""

    def __init__(self, script, stack):
        self.script, self.stack, self.reply, self.asked = script, stack, [term(), term(13, WEST)], []
        script.set("aws", offers())
        script.sides["aws", "terms"] = self._terms

    def _terms(self, context):
        self.asked.append(context)
        if isinstance(self.reply, BaseException):
            raise self.reply
        return SideReading(self.reply) if isinstance(self.reply, list) else self.reply

    def tick(self, only_due=True, **later):
        """The outcome of a run after this long."""
        keep_running(self.stack, **later)
        report = run(self.stack, ["aws"], only_due=only_due)
        assert (report.errors, [outcome.status for outcome in report.outcomes]) == ([], ["ok"])
        return report.outcomes[0]

    def catalog(self, version=None, warn=pytest.fail):
        return Catalog(self.stack.blobs, version, warn=warn)

    def age(self):
        return self.stack.clock() - self.catalog().side.as_of("aws", "terms")

    def files(self):
        return [key for key, _ in self.stack.blobs.list("catalog/terms/")]


@pytest.fixture
def aws(tmp_path, script, monkeypatch):
    receive_messages(monkeypatch)
    return Cloud(script, deployment(tmp_path / "store"))


def test_they_come_with_the_first_collection_and_are_in_no_query(aws):
    aws.script.sides["aws", "interruptions"] = lambda context: SideReading([BAND], as_of=NOW - timedelta(days=150))
    assert aws.tick().warnings == []
    catalog = aws.catalog()
    assert (catalog.terms(), catalog.terms(region=WEST), catalog.terms(spot=True)) == (aws.reply, aws.reply[1:], [])
    assert [catalog.side.interruption_of(offer) for offer in offers()] == [None, None, BAND, None]
    assert catalog.side.as_of("aws", "interruptions") == NOW - timedelta(days=150)
    assert len(catalog.query()) == catalog.manifest["providers"]["aws"]["rows"] == 4
    assert set(aws.asked[0].previous) == set(offers()[:3])


def test_they_outlive_later_offers_and_are_read_weekly_into_the_same_file(aws):
    aws.tick()
    aws.script.set("aws", offers(spot=11))
    aws.tick(days=6)
    assert (len(aws.asked), aws.catalog().terms(), aws.age()) == (1, aws.reply, timedelta(days=6))
    aws.reply.reverse()
    assert not aws.tick(days=1).changed
    assert (len(aws.asked), len(aws.files()), aws.age()) == (2, 1, timedelta(0))
    assert aws.catalog().manifest["changed"] == {}


def test_a_pinned_catalog_has_the_terms_of_its_time(aws):
    aws.tick()
    then, aws.reply = aws.catalog(), [term(11), term(13, WEST)]
    aws.tick(days=7)
    assert [c.terms(region=EAST) for c in (aws.catalog(then.version), aws.catalog())] == [[term(12)], [term(11)]]


@pytest.mark.parametrize(("monthly", "readings"), [(True, 2), (False, 1)])
def test_the_first_of_a_month_is_due_where_the_registry_says_so(aws, monthly, readings):
    aws.script.register("aws", monthly_terms=monthly)
    aws.stack.clock.now = datetime(2026, 8, 30, tzinfo=UTC)
    for days in (0, 1, 1, 1):
        aws.tick(days=days)
    assert len(aws.asked) == readings


def test_a_new_region_or_credential_does_not_wait_a_week(aws):
    aws.reply = None
    assert (aws.tick().warnings, aws.tick(hours=2).warnings, len(aws.asked), aws.files()) == ([], [], 1, [])
    aws.script.register("aws", extra_keys=("SOME_KEY",))
    aws.stack.secrets = type(aws.stack.secrets)({"SOME_KEY": "a-long-secret"})
    aws.reply = [term()]
    aws.tick(hours=2)
    aws.script.set("aws", offers(regions=(EAST, WEST, "eu-west-1")))
    aws.tick(hours=2)
    assert len(aws.asked) == 3
    aws.reply = ProviderError("refused ?key=a-long-secret")
    assert "a-long-secret" not in aws.tick(days=7).warnings[0] + str(read_head(aws.stack.table, "aws"))


@pytest.mark.parametrize(
    "reply", [ProviderError("cut short"), KeyError("price"), [], [term(0)], SideReading(failures={("*", "*"): "403"})]
)
def test_a_failure_is_a_warning_and_the_last_good_rows_stay_with_their_age(aws, reply):
    aws.tick()
    good, aws.reply = aws.reply, reply
    aws.script.set("aws", offers(spot=11))
    warnings = aws.tick(days=40).warnings
    assert warnings[0].endswith("The last good ones stay, the oldest from 2026-08-20.")
    assert statuses(aws.stack)[0].warnings == warnings
    assert (aws.catalog().terms(), aws.age()) == (good, timedelta(days=40))
    assert aws.catalog().query(spot=True)[0].price == 11
    aws.reply = good
    assert (aws.tick(hours=2).warnings, aws.age()) == ([], timedelta(0))


def test_retries_back_off_to_a_day_but_a_run_by_hand_tries_at_once(aws):
    aws.reply = ProviderError("down")
    for _ in range(10):
        collect_once(aws.stack)
    assert len(aws.asked) == 10
    for _ in range(24):
        aws.stack.clock.advance(hours=2)
        collect_once(aws.stack, only_due=True)
    assert len(aws.asked) == 12


def test_a_part_that_fails_keeps_its_own_age_beside_the_fresh_rows(aws):
    aws.tick()
    aws.reply = SideReading([term(11)], {(WEST, "reserved"): "HTTP 503"})
    for _ in range(2):
        assert "reserved in us-west-2: HTTP 503" in aws.tick(days=20).warnings[0]
    catalog = aws.catalog()
    assert {row: catalog.side.date_of(row) for row in catalog.terms()} == {
        term(11): aws.stack.clock(),
        term(13, WEST): NOW,
    }
    aws.tick(hours=2)
    assert aws.catalog().version == catalog.version


def test_a_feed_that_stays_missing_while_others_answer_is_taken_as_withdrawn(aws):
    aws.tick()
    aws.reply = [term()]
    assert (len(aws.tick(days=7).warnings), len(aws.catalog().terms())) == (1, 2)
    assert (aws.tick(days=21).warnings, aws.catalog().terms()) == ([], [term()])


@pytest.mark.parametrize(
    "bad", [term(0), term(-1), term("NaN"), term(1.99), term(30.01), term(hours=-1), term(upfront=Decimal(10**6))]
)
def test_an_impossible_row_is_left_out(aws, bad):
    aws.reply = [term(2, plan="least"), term(30, plan="most"), bad, term(instance_name="m5.large")]
    (warning,) = collect_once(aws.stack).warnings
    publish(aws.stack)
    assert (aws.catalog().terms(), warning[:17]) == (aws.reply[:2], "Terms: left out 1")


def test_of_two_prices_for_one_plan_the_dearer_stays(aws):
    aws.reply = [term(13), term(12), term(11, upfront=Decimal(11 * 8760))]
    aws.tick()
    assert aws.catalog().terms() == [aws.reply[2], term(13)]


def test_neither_news_nor_a_collection_that_is_out_of_time_waits_for_them(aws):
    collect(aws.stack, "aws", "late", Deadline(20))
    aws.stack.clock.advance(minutes=5)
    news = News(regions=[EAST], head=read_head(aws.stack.table, "aws").revision, digest="", at=NOW)
    Looks(providers={"aws": Look(news=news)}).save(aws.stack.table)
    aws.tick()
    assert (len(aws.script.contexts["aws"]), aws.asked) == (2, [])
    aws.tick(hours=2)
    assert len(aws.asked) == 1


def test_a_reading_that_kills_the_process_costs_no_price_and_backs_off(aws):
    aws.reply = Killed()
    with pytest.raises(Killed):
        collect_once(aws.stack, only_due=True)
    outcome = collect_once(aws.stack, only_due=True)
    assert (outcome.offers, len(aws.asked), len(outcome.warnings)) == (4, 1, 1)


def test_a_collection_killed_at_any_write_is_made_good(aws, tmp_path):
    for point in count():
        aws.stack, tap = deployment(tmp_path / str(point)), Tap(point)
        try:
            collect_once(tap.on(aws.stack))
        except Killed:
            aws.stack.clock.advance(hours=2)
            collect_once(aws.stack, only_due=True)
        publish(aws.stack)
        assert aws.catalog().terms() == aws.reply
        if not tap.struck:
            break


def test_new_terms_alone_are_published_by_the_next_tick(aws):
    aws.tick()
    aws.stack.clock.advance(days=7)
    collect_once(aws.stack)
    assert plan(aws.stack, only_due=True, providers=["aws"]).publish


def test_pruning_deletes_a_file_with_the_last_version_that_names_it(aws):
    aws.stack = reconfigured(aws.stack, {"retention": {"versions": "10d"}})
    for spot, days in enumerate((0, 20, 20, 2), 10):
        aws.script.set("aws", offers(spot))
        aws.tick(days=days)
    (first,) = aws.files()
    assert (aws.catalog().terms(), len(aws.catalog().versions())) == (aws.reply, 3)
    aws.reply = [term(11), term(13, WEST)]
    for days in (7, 20, 2):
        aws.tick(days=days)
    assert (first in aws.files(), aws.catalog().terms()) == (False, aws.reply)


@pytest.mark.parametrize("stretch", [2, 1000])
def test_the_sweep_deletes_only_files_that_no_version_names(aws, monkeypatch, stretch):
    monkeypatch.setattr(unpublished, "STRETCH", stretch)
    for hourly in (10, 11, 12):
        aws.reply = [term(hourly)]
        aws.tick(days=7)
    aws.stack.blobs.put("catalog/terms/aws/notes.csv.gz", b"?")
    kept = aws.files()
    for days in (-10, 1):
        version = layout.new_version(aws.stack.clock() + timedelta(days=days))
        aws.stack.blobs.put(layout.side_key("aws", "terms", version, private=False), b"?")
    for _ in range(8):
        aws.stack.clock.advance(days=1)
        sweep(aws.stack, Deadline(60), pytest.fail)
    assert aws.files() == kept


def test_a_damaged_file_is_a_warning_until_repair_has_it_read_anew(aws):
    aws.tick()
    (path,), warnings = aws.files(), []
    aws.stack.blobs.put(path, b"?")
    catalog = aws.catalog(warn=warnings.append)
    assert (catalog.terms(), catalog.side.as_of("aws", "terms"), len(warnings)) == ([], None, 1)
    assert [f.subject for f in present(aws.stack)] == [f.subject for f in repair(aws.stack).found] == [path]
    assert repair(aws.stack).found == []
    aws.tick(hours=2)
    assert (aws.catalog(catalog.version).terms(), list(present(aws.stack))) == (aws.reply, [])


@pytest.mark.parametrize("side", [7, {"terms": None}, {"terms": {"path": 1}}])
def test_a_bad_record_in_the_manifest_costs_no_price(aws, side):
    aws.tick()
    manifest = aws.catalog().manifest
    manifest["providers"]["aws"]["side"] = side
    aws.stack.blobs.put(layout.LATEST, json.dumps(manifest).encode())
    assert (len(aws.catalog().query()), aws.catalog().terms()) == (4, [])


def test_over_https_they_are_cached_and_a_private_providers_are_not_served(tmp_path):
    store, ours = Store(tmp_path), term(plan='a "plan", odd', least_hours=24, most_hours=168)
    store.publish(NOW, *offers(), *offers(provider="vastai"))
    store.publish_side(NOW, ours, term(provider="vastai"))
    assert (len(Catalog(tmp_path).terms()), list(store.blobs.list("catalog/terms/vastai"))) == (2, [])
    with serve(tmp_path) as server:
        assert Catalog(server.url).query()
        assert not any("terms" in path for path in server.asked)
        assert Catalog(server.url).terms() == Catalog(server.url).terms() == [ours]
        assert sum("terms" in path for path in server.asked) == 1
