"""Digests, through whole runs on a simulated clock, and from the command."""

import re
import shutil
from datetime import UTC, datetime, timedelta
from decimal import Decimal

import pytest

from gpuradar.catalog.digest import summarize
from gpuradar.catalog.source import Source
from gpuradar.config.loader import parse
from gpuradar.errors import InputError
from gpuradar.notify.text import plain
from gpuradar.offers.filters import Filter
from gpuradar.pipeline import digests
from gpuradar.pipeline.plan import plan
from gpuradar.pipeline.run import run
from gpuradar.providers.errors import ProviderError
from gpuradar.store.table import Put
from tests.support.aws_cloud import EAST
from tests.support.offers import gpu
from tests.support.pipeline import Clock, deployment, listing, queued, reconfigured

THURSDAY = datetime(2025, 8, 21, 12, tzinfo=UTC)
MONDAY = datetime(2025, 8, 25, 0, tzinfo=UTC)  # 09:00 in Tokyo
WEEKLY = {"timezone": "Asia/Tokyo", "rules": [], "digests": [{"name": "weekly", "at": "mon 09:00"}]}
WEEK = timedelta(days=7)


def h100(price, stock="available", region="fr-par-2", **fields):
    machine = {"provider": "scaleway", "instance_name": "H100-1", "gpu_name": "H100", "gpu_memory": 80, "gpu_count": 1}
    return gpu(price, **machine, spot=False, region=region, availability=stock, **fields)


class Team:
    def __init__(self, folder, script):
        self.folder, self.script, self.shown = folder, script, []
        self.live = deployment(folder, WEEKLY, clock=Clock(THURSDAY), show=self.shown.append)
        script.set("aws", [gpu(16)])

    def run(self, when, **replies):
        """The digests that a run at this time sends."""
        self.live.clock.now = when if isinstance(when, datetime) else self.live.clock.now + timedelta(hours=when)
        for provider, reply in replies.items():
            self.script.set(provider, reply)
        self.shown.clear()
        assert run(self.live, list(replies) or ["aws"]).errors == []
        return [alert for alert in self.shown if alert.kind == "digest"]

    def sections(self):
        [digest] = self.run(MONDAY)
        return {section.heading: list(section.lines) for section in digest.sections}


@pytest.fixture
def team(tmp_path, script):
    return Team(tmp_path / "store", script)


def test_a_new_digest_goes_out_once_at_its_next_time(team):
    assert team.run(THURSDAY) == team.run(MONDAY - timedelta(minutes=1), aws=[gpu(12)]) == []
    assert not plan(team.live, only_due=True, providers=["aws"]).close
    team.live.clock.now = MONDAY
    assert plan(team.live, only_due=True, providers=["aws"]).close
    [digest] = team.run(MONDAY)
    assert digest.title == "GPU digest (weekly): A100 40 GB spot $1.50/h per GPU, down 25%"
    assert "late" not in plain(digest)
    assert team.run(0.1) == []
    assert not digests.is_due(team.live)
    [digest] = team.run(MONDAY + WEEK)
    assert digest.title == "GPU digest (weekly): no best price has changed"
    assert digest.text == "Changes since Mon 2025-08-25 09:00 JST."


def test_missed_digests_go_out_as_one_that_says_it_is_late(team):
    team.run(THURSDAY)
    [digest] = team.run(MONDAY + 2 * WEEK + timedelta(days=1), aws=[gpu(12)])
    assert "This digest is 15d late: it was due on Mon 2025-08-25 09:00 JST." in digest.text
    assert "down 25%" in digest.title
    assert team.run(1) == []


def test_a_digest_that_is_moved_or_put_back_owes_nothing_for_the_past(team):
    team.run(THURSDAY)
    team.live = reconfigured(team.live, WEEKLY | {"digests": [{"name": "weekly", "at": "fri 09:00"}]})
    assert team.run(MONDAY) == []
    team.live = reconfigured(team.live, {"rules": []})
    team.run(1)
    team.live = reconfigured(team.live, WEEKLY | {"digests": [{"name": "weekly", "at": "fri 09:00"}]})
    assert team.run(MONDAY + WEEK) == []
    assert len(team.run(MONDAY + 2 * WEEK)) == 1


def sent_at(live, moments):
    found = []
    for live.clock.now in moments:
        found += [live.clock.now] * (digests.queue_due(live) if digests.is_due(live) else 0)
        assert not digests.is_due(live)
    return found


@pytest.mark.parametrize(("day", "expected"), [("2025-03-30", "01:00"), ("2025-10-26", "00:30")])
def test_a_change_of_daylight_saving_neither_loses_nor_doubles_a_digest(tmp_path, day, expected):
    live = deployment(tmp_path, {"timezone": "Europe/Berlin", "digests": [{"name": "d", "at": "sun 02:30"}]})
    start = datetime.fromisoformat(f"{day}T00:00Z")
    moments = (start + timedelta(minutes=15 * step) for step in range(-8, 16))
    assert sent_at(live, moments) == [datetime.fromisoformat(f"{day}T{expected}Z")]


def test_a_wrong_clock_neither_repeats_a_digest_nor_silences_the_next(tmp_path):
    live, hour = deployment(tmp_path, WEEKLY), timedelta(hours=1)
    behind = [THURSDAY, MONDAY, THURSDAY, datetime(1970, 1, 1, tzinfo=UTC), MONDAY + hour]
    assert sent_at(live, behind) == [MONDAY]
    assert sent_at(live, [MONDAY + 100 * WEEK, MONDAY + 2 * hour, MONDAY + WEEK])[1:] == [MONDAY + WEEK]


def test_a_damaged_note_of_progress_is_started_anew(tmp_path):
    live = deployment(tmp_path, WEEKLY)
    live.table.commit(Put("digests", "progress", {"digests": "?"}))
    assert sent_at(live, [THURSDAY, MONDAY]) == [MONDAY]


def test_of_two_overlapping_runs_one_queues_the_digest(tmp_path, monkeypatch):
    live = deployment(tmp_path, WEEKLY)
    sent_at(live, [THURSDAY])
    live.clock.now, put = MONDAY, live.blobs.put

    def overtaken(*arguments, **options):
        monkeypatch.undo()
        assert digests.queue_due(live) == 1
        put(*arguments, **options)

    monkeypatch.setattr(live.blobs, "put", overtaken)
    assert digests.queue_due(live) == 0
    assert [alert.title for alert in queued(live)] == ["GPU digest (weekly): no prices could be read"]


def busy_week(team):
    steady = [gpu(40 + number, region="eu-west-1", zone=f"z{number}") for number in range(4)]
    paris = [h100(3), h100(3, "unavailable", "nl-ams-1"), h100(3, "unavailable", "pl-waw-2")]
    team.run(THURSDAY, aws=[gpu(16), gpu(20, region="us-west-2"), *steady], scaleway=paris)
    team.run(5, scaleway=[*paris[:2], h100(3, region="pl-waw-2")])
    team.run(5, scaleway=[h100(3, "unavailable"), h100(3, region="nl-ams-1"), paris[2]])
    team.run(5, aws=[gpu(20), gpu(12, region="us-west-2"), *steady], azure=ProviderError("HTTP 403 for account 42"))


def test_a_digest_has_best_prices_moves_stock_and_failing_clouds(team):
    busy_week(team)
    assert team.sections() == {
        "Best prices": [
            "A100 40 GB spot: $1.50/h per GPU, down 25% from $2.00 (AWS p4d.24xlarge, us-west-2)",
            "H100 80 GB on-demand: $3.00/h per GPU, unchanged (Scaleway H100-1, nl-ams-1)",
        ],
        "Largest moves": [
            "A100 40 GB spot: $2.50 → $1.50/h per GPU, down 40% (AWS p4d.24xlarge, us-west-2)",
            "A100 40 GB spot: $2.00 → $2.50/h per GPU, up 25% (AWS p4d.24xlarge, us-east-1)",
        ],
        "Came into stock": ["H100 80 GB on-demand on Scaleway: 1 offer in nl-ams-1, from $3.00/h per GPU"],
        "Left stock": ["H100 80 GB on-demand on Scaleway: 1 offer in fr-par-2, was $3.00/h per GPU"],
        "In stock only for a while": ["H100 80 GB on-demand on Scaleway: 1 offer in pl-waw-2, was $3.00/h per GPU"],
        "Failing clouds": ["Azure: 1 failure in a row; never read"],
    }


def test_a_new_cloud_an_exchange_rate_and_a_slice_are_no_news(team):
    def euros(price):
        return [h100(price, currency="EUR", native_price=Decimal(2))]

    team.run(THURSDAY, aws=[gpu(16)], scaleway=euros("2.2"))
    cheap = gpu(8, provider="azure", availability="available")
    team.run(5, scaleway=euros("2.4"), azure=[cheap], aws=[gpu(16), gpu("0.1", instance_name="part", gpu_count=0.5)])
    assert team.sections() == {
        "Best prices": [
            "A100 40 GB spot: $1.00/h per GPU, unchanged (Azure p4d.24xlarge, us-east-1)",
            "H100 80 GB on-demand: $2.40/h per GPU, unchanged (Scaleway H100-1, fr-par-2)",
        ]
    }


def test_a_cloud_that_is_switched_off_has_not_sold_out(team):
    team.run(THURSDAY, aws=[gpu(16)], scaleway=[h100(3)])
    team.live = reconfigured(team.live, WEEKLY | {"providers": {"scaleway": False}})
    assert list(team.sections()) == ["Best prices"]


def test_only_the_failing_regions_that_match_are_named(team):
    team.live = reconfigured(team.live, WEEKLY | {"digests": [{"name": "us", "at": "mon 09:00", "match": "us"}]})
    team.run(THURSDAY, aws=listing(gpu(16), failed=["us-west-2", "eu-west-1"]))
    assert team.sections()["Failing clouds"] == ["AWS: failing in us-west-2"]


def test_the_command_gives_the_same_with_and_without_the_series(team, gpuradar):
    busy_week(team)
    asked = ("digest", "--since", "2025-08-21", "--store", team.folder)
    found = gpuradar(*asked, "--json").json
    assert [(one["gpu_name"], one["price_per_gpu"], one["change"]) for one in found["best"]] == [
        ("A100", 1.5, -0.25),
        ("H100", 3, 0),
    ]
    assert [len(found[name]) for name in ("moves", "came_into_stock", "left_stock", "briefly_in_stock")] == [2, 1, 1, 1]
    shutil.rmtree(team.folder / "catalog/series")
    assert gpuradar(*asked, "--json").json | {"until": None} == found | {"until": None}
    narrow = gpuradar(*asked, "a100", "aws", "under", "1.80")
    assert "down 25% from $2.00" in narrow.out
    assert not {"H100", "Azure:", "us-east-1)"} & set(narrow.out.split())


def test_a_first_week_has_the_backfills_changes_and_nothing_new(radar):
    radar.aws.past((60, "12"), (5, "11"))
    radar.run()
    now = radar.clock()
    summary = summarize(Source(radar.deployment.blobs), Filter(gpu_name="A100", region=EAST), now - WEEK, now)
    assert [(best.before.price, best.after.price) for best in summary.best] == [(20, 20), (12, 11)]


def test_the_command_says_why_it_has_nothing(team, gpuradar):
    assert "has no catalog yet" in gpuradar("digest", "--store", team.folder).err
    team.run(THURSDAY)
    assert "matches none" in gpuradar("digest", "b200", "--store", team.folder).err
    late = gpuradar("digest", "--since", "2099-01-01", "--store", team.folder)
    assert (late.code, "has yet to come" in late.err) == (2, True)


@pytest.mark.parametrize("typed", ["America/New_York", "america/new_york", "New York"])
def test_a_time_zone_is_read_as_typed(typed):
    assert parse(f"timezone: {typed}", "f").timezone == "America/New_York"


@pytest.mark.parametrize(
    ("typed", "said"),
    [
        ("Europe/Berln", "Did you mean 'Europe/Berlin'"),
        ("EST", "no daylight saving"),
        *((name, "is not a time zone") for name in ("JST", "UTC+9", "GMT+1", "Europe", "../zone.tab")),
    ],
)
def test_a_wrong_time_zone_is_refused(typed, said):
    with pytest.raises(InputError, match=said):
        parse(f"timezone: {typed}", "f")


def test_the_example_is_valid_and_never_replaces_a_file(gpuradar, tmp_path):
    assert gpuradar("config", "init").code == 0
    example = (tmp_path / "gpuradar.yaml").rename(tmp_path / "gpuradar.yml").read_text()
    assert gpuradar("config", "show", "--json").json["rules"][0]["when"] == "best_price_drop"
    assert "gpuradar.yml is already there" in gpuradar("config", "init").err
    assert len(parse(re.sub(r"(?m)^( +)# ", r"\1", example), "f").rules) == 2


def test_check_and_show_cover_digests_and_quiet_hours(team, gpuradar, tmp_path):
    team.run(THURSDAY)
    file = tmp_path / "gpuradar.yaml"
    file.write_text(
        "timezone: tokyo\nquiet_hours: 10pm-7am\nhealth: {quiet_hours: off}\n"
        "digests: [{name: weekly, at: Monday 9am, match: b200}]\n"
    )
    checked = gpuradar("config", "check", "--store", team.folder)
    assert "Digest weekly (B200): mon 09:00 (Asia/Tokyo), next on Mon " in checked.out
    assert "Quiet hours 22:00-07:00 (Asia/Tokyo): a100-spot-drops.\n" in checked.out
    assert "digest weekly: it matches no offer" in checked.err
    shown, written = parse(gpuradar("config", "show").out, "f"), parse(file.read_text(), "f")
    for key in ("timezone", "quiet_hours", "health", "digests"):
        assert getattr(shown, key) == getattr(written, key)
