import pytest

from gpuradar.clock import Deadline
from gpuradar.pipeline import diff
from gpuradar.pipeline.diff import cursors
from gpuradar.pipeline.diff.timeline import MOST_STEPS
from gpuradar.pipeline.plan import plan
from gpuradar.state.cursors import Cursors
from gpuradar.state.diffs import read_diffed
from gpuradar.state.heads import read_head
from tests.support.faults import Tap
from tests.support.offers import gpu
from tests.support.pipeline import collect_once, deployment, listing, queued, reconfigured

IN, OUT = gpu(availability="available"), gpu(availability="unavailable")
H100 = gpu(30, instance_name="p5", gpu_name="H100", availability="available")
DROPS = {"name": "drops"}
STOCK = {"name": "stock", "when": "in_stock", "match": {"gpu_name": "A100"}}
HOPPER = {"name": "hopper", "when": "in_stock", "match": {"gpu_name": "H100"}}
GONE = {"name": "gone", "when": "sold_out"}
NEW = {"name": "new", "when": "new_offer"}


class Team:
    def __init__(self, folder, script):
        self.live, self._script, self._told = deployment(folder), script, set()

    def configure(self, *rules, **config):
        self.live = reconfigured(self.live, {"rules": rules, **config})
        return self

    def collect(self, reply, provider="aws"):
        self.live.clock.advance(minutes=1)
        self._script.set(provider, reply)
        collect_once(self.live, provider)

    def diff(self):
        """The rules' alerts since the last call."""
        for step in (diff.prices, diff.availability):
            step(self.live, "aws", Deadline(60))
        alerts = [alert for alert in queued(self.live) if alert.rule and alert.id not in self._told]
        self._told |= {alert.id for alert in alerts}
        return sorted(alerts, key=lambda alert: alert.rule)

    def see(self, reply):
        self.collect(reply)
        return names(self.diff())

    def is_behind(self):
        marks, head = read_diffed(self.live.table), read_head(self.live.table, "aws")
        return any(
            marks["aws", family].is_behind(
                head.version, cursors.rules_of(self.live.rules(), "aws", family), self.live.clock()
            )
            for family in cursors.FAMILIES
        )

    def state_file(self, key):
        return self.live.blobs.root / Cursors(self.live.table, "aws", "availability").read(key).state


def names(alerts):
    return [alert.rule for alert in alerts]


@pytest.fixture
def team(tmp_path, script):
    return Team(tmp_path, script)


def test_one_message_holds_a_rules_offers_best_deal_first_with_their_comparisons(team):
    rival, on_demand = gpu(4, provider="azure"), gpu(32, spot=False)
    team.configure(DROPS).collect([rival], "azure")
    assert team.see([gpu(10), gpu(10, region="us-west-2"), on_demand]) == []
    team.collect([gpu(9), gpu(5, region="us-west-2"), on_demand])
    [alert] = team.diff()
    found = [(hit.old_price, hit.offer.price, hit.on_demand, hit.cheapest) for hit in alert.hits]
    assert found == [(10, 5, None, rival), (10, 9, 32, rival)]
    assert (alert.provider, alert.seen_at) == ("aws", team.live.clock())


def test_a_new_rule_starts_from_now_and_says_once_what_matches(team):
    team.configure().see([gpu(20, availability="available"), H100._replace(region="us-west-2")])
    team.see([IN, H100])
    alerts = team.configure(DROPS, STOCK, GONE, NEW).diff()
    assert [(alert.rule, alert.already) for alert in alerts] == [("stock", True)]
    assert team.diff() == []


def test_a_region_that_the_provider_newly_lists_is_news(team):
    team.configure(NEW).see([IN])
    assert team.see([IN, gpu(region="us-west-2")]) == ["new"]


def test_a_region_that_we_newly_ask_for_is_a_baseline(team):
    offers = [IN, IN._replace(region="us-west-2")]
    team.configure(NEW, STOCK, providers={"aws": {"regions": "us-east-1"}}).see(offers)
    team.configure(NEW, STOCK).collect(offers)
    assert [(alert.rule, alert.already, len(alert.hits)) for alert in team.diff()] == [("stock", True, 1)]


def test_a_region_that_answers_for_the_first_time_is_a_baseline(team):
    team.configure(NEW).see(listing(IN, failed=["us-west-2"]))
    assert team.see([IN, gpu(region="us-west-2")]) == []


@pytest.mark.parametrize(
    "failure",
    [OSError("down"), [], listing(gpu(region="us-west-2"), failed=[IN.region])],
    ids=["error", "empty", "region"],
)
def test_a_failed_collection_never_reads_as_sold_out(team, failure):
    offers = [IN, gpu(region="us-west-2")]
    team.configure(STOCK, GONE, NEW).see(offers)
    for reply in (failure, failure, failure, failure, offers):
        team.live.clock.advance(hours=2)
        assert team.see(reply) == []


def test_an_offer_in_stock_has_sold_out_on_its_second_miss(team):
    team.configure(GONE).see([IN, H100])
    assert [team.see([H100]) for _ in range(3)] == [[], ["gone"], []]


def test_held_news_is_told_when_the_cooldown_ends_though_no_version_is_made(team):
    team.configure(STOCK)
    assert [team.see([offer]) for offer in (OUT, IN, OUT, IN)] == [[], ["stock"], [], []]
    assert not team.is_behind()
    team.live.clock.advance(hours=1)
    assert team.is_behind()
    assert names(team.diff()) == ["stock"]
    team.live.clock.advance(days=30)
    assert not team.is_behind()


@pytest.mark.parametrize("rules", [[], [STOCK | {"match": {"gpu_name": "H100"}}]], ids=["removed", "edited"])
def test_a_rule_that_no_longer_asks_is_not_woken_for_what_it_held(team, rules):
    team.configure(STOCK)
    for offer in (IN, OUT, IN):
        team.see([offer])
    assert team.configure(*rules).diff() == []
    team.live.clock.advance(hours=2)
    assert not team.is_behind()


@pytest.mark.parametrize(
    "configurations",
    [
        [[STOCK | {"cooldown": "5m", "mention": "here"}, HOPPER]],
        [[STOCK | {"match": {"gpu_name": "A100", "max_price": 50}}, HOPPER]],
        [[STOCK | {"name": "renamed"}, HOPPER]],
        [[STOCK | {"name": "hopper"}, HOPPER | {"name": "stock"}]],
        [[STOCK | {"name": "hopper"}, HOPPER | {"name": "third"}]],
        [[STOCK], [STOCK | {"name": "hopper"}]],
        [[HOPPER], [], [HOPPER, STOCK]],
        [[HOPPER], [HOPPER, STOCK | {"name": "back"}]],
    ],
    ids=["settings", "match", "rename", "swap", "shift", "reused name", "restore", "restore renamed"],
)
def test_changing_a_rule_makes_neither_it_nor_the_others_fire_again(team, configurations):
    assert team.configure(STOCK, HOPPER).see([IN, H100]) == ["hopper", "stock"]
    for rules in configurations:
        team.live.clock.advance(days=1)
        assert team.configure(*rules).diff() == []
        assert not team.is_behind()
    team.see([OUT, H100])
    assert team.see([IN, H100]) == [rule["name"] for rule in rules if rule["match"]["gpu_name"] == "A100"]


def test_a_rename_that_meets_a_run_with_the_old_name_is_not_taken_for_a_new_rule(team):
    old = team.configure(STOCK).live
    team.see([IN])
    team.collect([IN, H100])
    renamed = team.configure(STOCK | {"name": "renamed"}).live
    tap = Tap(0, lambda: diff.availability(old, "aws", Deadline(60)))
    assert diff.availability(tap.on(renamed), "aws", Deadline(60)) == 0
    assert team.diff() == []
    assert not team.is_behind()


def test_a_widened_rule_says_only_what_is_new_to_it(team):
    team.configure(STOCK).see([IN, H100])
    team.configure(STOCK | {"match": {}}).collect([IN, H100._replace(cpu=1)])
    assert [hit.offer.gpu_name for alert in team.diff() for hit in alert.hits] == ["H100"]


def test_an_edit_keeps_the_cooldown_of_an_offer_that_is_away(team):
    assert [team.configure(STOCK).see(offers) for offers in ([IN, H100], [H100], [H100])] == [["stock"], [], []]
    team.configure(STOCK | {"match": {"gpu_name": "A100", "spot": True}}).diff()
    assert team.see([IN, H100]) == []


@pytest.mark.parametrize("steps", [[[DROPS | {"match": {"spot": True}}]], [[DROPS | {"name": "x"}]], [[], [DROPS]]])
def test_peaks_survive_an_edit_a_rename_and_a_removal(team, steps):
    team.configure(DROPS).see([gpu(100)])
    team.see([gpu(95)])
    for rules in steps:
        team.configure(*rules).diff()
    team.collect([gpu(90)])
    assert [hit.old_price for alert in team.diff() for hit in alert.hits] == [100]


def test_a_restored_rule_does_not_tell_what_happened_while_it_was_away(team):
    team.configure(DROPS, GONE, NEW).see([IN])
    team.configure().see([gpu(5, availability="unavailable"), H100])
    assert team.configure(DROPS, GONE, NEW).diff() == []


def test_a_long_backlog_is_worked_off_over_several_runs_and_nothing_is_skipped(team):
    machines = [OUT._replace(instance_name=f"m{number:02}") for number in range(2 * MOST_STEPS + 3)]
    team.configure(STOCK).see(machines)
    for lucky in machines:
        team.collect([m._replace(availability="available") if m == lucky else m for m in machines])
    told = []
    for size in (MOST_STEPS, MOST_STEPS, 3):
        assert team.is_behind()
        [alert] = team.diff()
        assert len(alert.hits) == len({hit.seen_at for hit in alert.hits}) == size
        told += [hit.offer.key for hit in alert.hits]
    assert told == [machine.key for machine in machines]
    assert not team.is_behind()


def test_rules_that_a_deadline_cut_off_are_picked_up_by_the_next_tick(team):
    team.configure(STOCK, HOPPER).collect([IN, H100])
    assert diff.availability(team.live, "aws", Deadline(0)) == 1
    assert [task.unfinished for task in plan(team.live, only_due=True, providers=["aws"]).tasks] == [True]
    assert names(team.diff()) == ["hopper", "stock"]


def test_a_rules_damaged_state_is_rebuilt_and_repeats_nothing(team):
    team.configure(STOCK, HOPPER).see([IN, H100._replace(availability="unavailable")])
    team.state_file("in_stock#stock").write_bytes(b"junk")
    assert team.see([IN._replace(price=IN.price + 1), H100]) == ["hopper"]
    assert not team.is_behind()


def test_another_providers_damaged_file_does_not_hold_up_an_alert(team):
    team.configure(DROPS).collect([gpu(4, provider="azure")], "azure")
    team.see([gpu(10)])
    team.live.blobs.put(read_head(team.live.table, "azure").entry["files"]["gpu"]["path"], b"junk")
    assert team.see([gpu(8)]) == ["drops"]


def test_only_the_current_state_of_a_rule_is_kept(team):
    team.configure(DROPS)
    for price in (100, 99, 98, 97):
        team.see([gpu(price)])
    assert len(list((team.live.blobs.root / "state/alerts/aws").iterdir())) == 1
