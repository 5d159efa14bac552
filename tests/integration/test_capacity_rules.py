"""`capacity` entries through the pipeline: their turns, their rule and `status`."""

import json
from datetime import timedelta
from decimal import Decimal

import pytest

from gpuradar.catalog.capacity import key_of, read_entries
from gpuradar.catalog.side.reader import SideFiles
from gpuradar.catalog.source import Source
from gpuradar.cli.run import exit_code
from gpuradar.clock import Deadline
from gpuradar.notify import event
from gpuradar.notify.text import plain
from gpuradar.offers.interruption import Interruption
from gpuradar.pipeline import capacity
from gpuradar.pipeline.notify import deliver
from gpuradar.pipeline.plan import plan
from gpuradar.pipeline.run import run
from gpuradar.pipeline.watch import Lookout
from gpuradar.providers.errors import ProviderError
from gpuradar.state.capacity import CAPACITY
from gpuradar.store.errors import StoreError
from gpuradar.store.table import Put
from gpuradar.terms.capacity import Block, BlockQuota, NoBlock, Quota, Score
from gpuradar.terms.term import Term
from tests.support.capacity import P5, START, machine
from tests.support.pipeline import collect_once, deployment, queued, reconfigured

EAST, WEST = "us-east-2", "us-west-2"
ENTRY = {"name": "training", "match": "h100:8 us", "machines": 8, "for": "21d"}
RULE = {"name": "get-it", "when": "capacity"}
FEE = Decimal("192528.00")


def config(*entries, rules=(RULE,), **more):
    return {"providers": {"aws": {"every": "30d"}}, "capacity": list(entries or [ENTRY]), "rules": list(rules), **more}


class Account:
    """Stands in for AWS's module. A region with no level, or no list of fees, gets no answer."""

    def __init__(self, monkeypatch):
        self.levels, self.fees, self.asked, self.fault = {EAST: "low", WEST: "low"}, {}, [], None
        monkeypatch.setattr("gpuradar.providers.aws.capacity.ask", self.ask)

    def ask(self, context, inquiry):
        self.asked.append(sorted({question.entry for question in inquiry.questions}))
        if self.fault:
            raise self.fault
        for one in inquiry.questions:
            about, now = one.about, context.now
            inquiry.tell(
                one, Quota(*about, True, 1, "a limit of 192 P vCPUs", now), BlockQuota(*about, 8, "1,536", now)
            )
            if level := self.levels.get(about[2]):
                inquiry.tell(one, Score(*about, one.machines, level, "9/10", now, "use2-az1"))
            if (fees := self.fees.get(about[2])) is not None:
                start = max(START, now + timedelta(days=1))
                blocks = [
                    Block(*about, one.machines, start, start + one.length, fee, now, f"{about[2]}a") for fee in fees
                ]
                inquiry.tell(one, *blocks or [NoBlock(*about, "none for sale", now)])


@pytest.fixture
def account(monkeypatch):
    return Account(monkeypatch)


@pytest.fixture
def radar(tmp_path, script, account):
    script.set("aws", machine(regions=[EAST, WEST, "eu-north-1"]))
    made = deployment(tmp_path, config())
    collect_once(made)
    return made


def turn(radar, hours=1):
    radar.clock.advance(hours=hours)
    return capacity.advance(radar, "aws", Deadline(60)).alerts


def readings(radar, account, *levels):
    """The alerts at each hourly turn, with these levels in one region."""
    return [account.levels.update({EAST: level}) or turn(radar) for level in levels]


def stored(radar, warn=pytest.fail):
    return [one for some in read_entries(Source(radar.blobs, warn), "aws").values() for one in some]


def is_planned(radar):
    return [(task.collect, task.unfinished) for task in plan(radar, only_due=True, providers=["aws"]).tasks]


def test_without_entries_nothing_is_asked_read_or_written(radar, account, monkeypatch):
    bare = reconfigured(radar, {})
    monkeypatch.setattr(bare, "table", None)
    monkeypatch.setattr(bare, "blobs", None)
    assert capacity.due(bare, {}) == set()
    assert capacity.advance(bare, "aws", Deadline(60), only_due=False) == capacity.Turn()


def test_entries_are_asked_at_their_own_turns_without_a_collection_or_a_look(radar, account, script):
    radar = reconfigured(radar, config(ENTRY, ENTRY | {"name": "slow", "every": "3h"}))
    run(radar, ["aws"], only_due=True)
    for _ in range(6):
        assert is_planned(radar) == []
        radar.clock.advance(minutes=30)
        Lookout().look(radar)
        run(radar, ["aws"], only_due=True)
    assert account.asked == [["slow", "training"], ["training"], ["training"], ["slow", "training"]]
    assert (len(script.contexts["aws"]), script.looks["aws"]) == (1, [])
    assert {fact.region for fact in stored(radar)} == {EAST, WEST}
    run(radar, ["aws"])
    assert len(account.asked) == 5


def test_a_high_score_fires_once_and_says_what_where_when_the_price_and_the_quota(radar, account):
    assert readings(radar, account, "low", "medium", "high", "high") == [0, 0, 1, 0]
    [alert] = queued(radar)
    assert plain(alert).splitlines() == [
        "training is obtainable: a high spot score, 8 x p5.48xlarge on AWS us-east-2",
        "",
        "training: a high spot score on AWS",
        "  8 x p5.48xlarge (8 x H100 80 GB) in us-east-2 (use2-az1)",
        "    Now, with a score of 9/10, which is no guarantee",
        "    $20.00/h for each machine ($2.50 per GPU)",
        "    The quota does not allow it: a limit of 192 P vCPUs, which is 1 machine",
        "",
        "Seen 2026-08-20 15:00 UTC by rule get-it.",
    ]
    sent = json.loads(event.encode(alert))
    assert (sent["kind"], sent["provider"], len(sent["sections"])) == ("capacity", "aws", 1)


def test_a_block_is_news_beside_a_high_score_but_not_each_time_its_start_moves(radar, account):
    account.levels[EAST], account.fees = "high", {EAST: [], WEST: []}
    assert turn(radar) == 1
    account.fees[WEST] = [FEE * 2, FEE]
    assert [turn(radar), turn(radar, 48), turn(radar, 48)] == [1, 0, 0]
    first, second = queued(radar)
    assert (first.already, second.already) == (True, False)
    assert second.sections[0].lines[:4] == (
        "8 x p5.48xlarge (8 x H100 80 GB) in us-west-2a",
        "  From 2026-08-22 11:30 UTC to 2026-09-12 11:30 UTC (504 hours)",
        "  $192,528.00 in all, or $47.75/h for each machine ($5.969 per GPU)",
        "  The quota allows it: 1,536",
    )


def test_an_unknown_is_no_change_either_way(radar, account):
    radar = reconfigured(radar, config(rules=[RULE | {"cooldown": "0"}]))
    levels = ("unknown", "high", "unknown", "high", None, "high", "low", None, "unknown", "high")
    assert readings(radar, account, *levels) == [0, 1, 0, 0, 0, 0, 0, 0, 0, 1]


def test_news_within_the_cooldown_waits_for_its_end_and_needs_a_fresh_answer(radar, account):
    levels = ("high", "low", "high", "high", "high", "high", None, "high", "high")
    assert readings(radar, account, *levels) == [1, 0, 0, 0, 0, 0, 0, 1, 0]


def test_a_rule_follows_its_own_entries_and_its_match_narrows_them(radar, account):
    rules = [
        RULE | {"name": "other", "entries": "europe"},
        RULE | {"name": "west", "match": {"region": WEST}},
        RULE | {"name": "cheap", "match": {"max_price_per_gpu": 6}},
        RULE | {"name": "cheaper", "match": {"max_price_per_gpu": 5}},
        RULE | {"name": "spot", "match": "spot"},
    ]
    radar = reconfigured(radar, config(ENTRY, {"name": "europe", "match": "h100 europe"}, rules=rules))
    account.fees[EAST] = [FEE]
    turn(radar)
    assert [alert.rule for alert in queued(radar)] == ["cheap"]


def test_a_rule_is_held_to_the_price_after_discounts_and_to_the_interruption_band(radar, account, monkeypatch):
    band = Interruption("aws", P5, EAST, "5-10%")
    monkeypatch.setattr(SideFiles, "interruption_of", lambda side, offer: band if offer.spot else None)
    rules = [RULE | {"name": str(most), "match": {"max_interruption": most, "max_price": 10}} for most in ("5%", "10%")]
    radar = reconfigured(radar, config(rules=rules, discounts=[{"match": "aws spot", "percent": "50%"}]))
    readings(radar, account, "high")
    [alert] = queued(radar)
    assert (alert.rule, alert.sections[0].lines[2]) == ("10%", "  $10.00/h for each machine ($1.25 per GPU)")


@pytest.mark.parametrize("purchase", ["spot", "capacity-block"])
def test_an_edited_discount_fires_nothing_and_a_lower_price_still_does(radar, account, script, purchase):
    rules, discounts = [RULE | {"match": {"max_price": 15}}], [{"match": f"aws {purchase}", "percent": "70%"}]
    account.levels, account.fees = ({EAST: "high"}, {}) if purchase == "spot" else ({}, {EAST: [FEE]})
    assert turn(reconfigured(radar, config(rules=rules))) == 0
    radar = reconfigured(radar, config(rules=rules, discounts=discounts))
    assert [turn(radar), turn(radar)] == [0, 0]

    script.set("aws", [one._replace(price=one.price * 7 / 10) for one in machine(regions=[EAST, WEST, "eu-north-1"])])
    collect_once(radar)
    account.fees = {region: [FEE / 4] for region in account.fees}
    assert [turn(radar), turn(radar)] == [1, 0]


def test_an_edited_rule_is_told_what_a_discount_had_brought_within_its_limit(radar, account):
    account.levels[EAST], half = "high", [{"match": "aws spot", "percent": "50%"}]
    edits = (15, []), (15, half), (14, half)
    configs = (config(rules=[RULE | {"match": {"max_price": most}}], discounts=off) for most, off in edits)
    assert [turn(reconfigured(radar, one)) for one in configs] == [0, 0, 1]


def test_a_new_band_fires_nothing_and_the_next_spell_does(radar, account, monkeypatch):
    radar = reconfigured(radar, config(rules=[RULE | {"match": {"max_interruption": "10%"}}]))
    monkeypatch.setattr(SideFiles, "interruption_of", lambda *_: Interruption("aws", P5, EAST, ">20%"))
    assert readings(radar, account, "high") == [0]
    monkeypatch.setattr(SideFiles, "interruption_of", lambda *_: Interruption("aws", P5, EAST, "<5%"))
    assert readings(radar, account, "high", None, "high", "low", "high") == [0, 0, 0, 0, 1]


@pytest.mark.parametrize(("hourly", "said"), [([40], "$161,280.00 in all, or $40.00/h"), ([], "Its price is unknown")])
def test_a_block_without_a_fee_is_priced_from_the_terms(radar, account, monkeypatch, hourly, said):
    terms = [Term("aws", P5, EAST, "capacity-block", 0, Decimal(price)) for price in hourly]
    monkeypatch.setattr(SideFiles, "terms_of", lambda side, offer: terms)
    account.fees[EAST] = [None]
    turn(radar)
    assert said in plain(queued(radar)[0])


def test_a_rationed_call_is_counted_though_its_run_is_killed(radar, monkeypatch):
    counts = []

    def ask(context, inquiry):
        counts.append(inquiry.calls.count("new", timedelta(days=1)))
        inquiry.calls.note("new", keep=10)
        raise KeyboardInterrupt

    monkeypatch.setattr("gpuradar.providers.aws.capacity.ask", ask)
    for hours in (0, 1, 2, 25):
        with pytest.raises(KeyboardInterrupt):
            turn(radar, hours)
    assert counts == [0, 1, 2, 0]


def test_a_new_rule_is_told_at_once_a_rename_is_no_news_and_an_edited_entry_is_asked_anew(radar, account):
    account.levels[EAST] = "high"
    assert turn(reconfigured(radar, config(rules=[]))) == 0
    assert turn(radar, 0) == 1
    assert turn(reconfigured(radar, config(ENTRY | {"name": "renamed"}, rules=[RULE | {"name": "new"}])), 0) == 0
    assert turn(reconfigured(radar, config(ENTRY | {"machines": 16})), 0) == 1


def test_a_removed_entry_s_facts_go_though_no_other_covers_its_cloud(radar):
    turn(radar)
    radar = reconfigured(radar, config(ENTRY | {"match": "h100 gcp"}))
    assert is_planned(radar) == [(False, True)]
    run(radar, ["aws"], only_due=True)
    assert (stored(radar), is_planned(radar)) == ([], [])


@pytest.mark.parametrize("fault", [ProviderError("refused"), KeyError("Score")])
def test_a_fault_is_a_warning_and_the_last_answers_stay_for_a_day_with_their_age(radar, account, fault):
    turn(radar)
    then, account.fault = radar.clock.now, fault
    radar.clock.advance(hours=24)
    report = run(radar, ["aws"])
    assert (exit_code(report), len(report.warnings)) == (0, 1)
    assert report.warnings[0].startswith("aws: capacity: not read: ")
    assert {fact.read_at for fact in stored(radar)} == {then}
    turn(radar, 2)
    assert stored(radar) == []


@pytest.mark.parametrize("after", [False, True])
@pytest.mark.parametrize("fatal", range(5))
def test_a_run_that_is_killed_at_any_write_neither_loses_nor_repeats_the_alert(
    radar, account, monkeypatch, fatal, after
):
    account.levels[EAST], writes = "high", []

    def dying(write):
        def written(*arguments, **options):
            writes.append(write)
            result = write(*arguments, **options) if after or len(writes) <= fatal else None
            if len(writes) > fatal:
                raise KeyboardInterrupt
            return result

        return written

    with monkeypatch.context() as patch:
        patch.setattr(radar.table, "commit", dying(radar.table.commit))
        patch.setattr(radar.blobs, "put", dying(radar.blobs.put))
        with pytest.raises(KeyboardInterrupt):
            turn(radar)
    turn(radar, 0.1)
    assert len(queued(radar)) == 1


def test_a_run_that_overlaps_another_asks_nothing(radar, account, monkeypatch):
    def twice(context, inquiry):
        assert capacity.advance(radar, "aws", Deadline(60), only_due=False) == capacity.Turn()
        account.ask(context, inquiry)

    monkeypatch.setattr("gpuradar.providers.aws.capacity.ask", twice)
    assert (capacity.advance(radar, "aws", Deadline(60)).warnings, len(account.asked)) == ((), 1)


def test_a_store_that_keeps_failing_starts_no_execution_at_every_tick(radar, account, monkeypatch):
    def refuse(*_, **__):
        raise StoreError("denied")

    monkeypatch.setattr(radar.blobs, "put", refuse)
    for _ in range(12):
        turn(radar, 1 / 12)
    assert len(account.asked) == 2


def test_a_clock_that_was_ahead_holds_up_neither_the_turns_nor_the_rule(radar, account):
    radar.clock.advance(days=400)
    assert readings(radar, account, "high") == [1]
    radar.clock.advance(days=-400)
    assert readings(radar, account, "low", "high") == [0, 1]


@pytest.mark.parametrize("damage", [b"{", b"[]", b'{"entries": {"training": [{"kind": "score", "machines": "8"}]}}'])
def test_damage_is_a_warning_to_readers_and_the_next_turn_mends_it(radar, damage):
    turn(radar)
    radar.blobs.put(key_of("aws"), damage)
    radar.table.commit(Put(CAPACITY, "aws", {"entries": 3}))
    warnings = []
    assert (stored(radar, warnings.append), len(warnings)) == ([], 1)
    turn(radar, 0)
    assert stored(radar)


def test_alerts_that_waited_for_quiet_hours_go_as_one_that_has_them_all(radar, account):
    radar, shown = reconfigured(radar, config(quiet_hours="12:00-18:00")), []
    radar.show, account.levels[EAST] = shown.append, "high"
    turn(radar)
    account.fees[WEST] = [FEE]
    turn(radar)
    radar.clock.advance(hours=5)
    deliver(radar, Deadline(60))
    [alert] = shown
    assert [section.heading for section in alert.sections] == [
        "training: a block for sale on AWS, 2026-08-20 14:00 UTC",
        "training: a high spot score on AWS, 2026-08-20 13:00 UTC",
    ]
    assert "waited up to 6h" in alert.text


def test_the_commands_show_the_entries_and_nothing_that_is_served_does(gpuradar, tmp_path, script, account):
    (tmp_path / "gpuradar.yaml").write_text(json.dumps(config()))
    script.set("aws", machine(regions=[EAST, WEST]))
    account.levels, account.fees = {EAST: "high"}, {EAST: [FEE]}
    store = ("--store", str(tmp_path / "store"))
    assert "training is obtainable" in gpuradar("run", "--provider", "aws", *store).out
    files = [path for path in (tmp_path / "store").rglob("*") if path.is_file() and b"9/10" in path.read_bytes()]
    assert [path.relative_to(tmp_path / "store").as_posix() for path in files] == [key_of("aws")]

    shown = " ".join(gpuradar("status", *store).out.split())
    assert "aws p5.48xlarge us-east-2 unknown spot yes: 9/10 no: a limit of 192 P vCPUs" in shown
    assert "for 21 days, $192,528.00" in shown
    assert "get-it 1h aws" in shown
    [entry] = json.loads(gpuradar("status", "--json", *store).out)["capacity"]
    east, west = entry["places"]
    assert (east["instance_name"], east["blocks"][0]["total"], east["score"]["text"]) == (P5, FEE, "9/10")
    assert east["obtainable"] == {"spot": True, "on-demand": None, "block": True}
    assert (west["obtainable"]["spot"], west["within_quota"]["block"]) == (None, True)

    checked = gpuradar("config", "check", *store)
    assert "get-it (capacity: every entry) matches 4 offers: aws 4." in checked.out
    assert "azure is not asked until AZURE_SUBSCRIPTION_ID is set" in checked.err
    assert "capacity rules are left out: get-it" in gpuradar("backtest", *store).err
    settings = gpuradar("config", "show", *store).out
    (tmp_path / "gpuradar.yaml").write_text(settings)
    assert gpuradar("config", "show", *store).out == settings
