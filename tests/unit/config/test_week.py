from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import pytest

from gpuradar.alerts.week import Quiet, QuietHours, Times
from gpuradar.config.loader import parse
from gpuradar.errors import InputError

BERLIN = ZoneInfo("Europe/Berlin")


def utc(text):
    return datetime.fromisoformat(text).replace(tzinfo=UTC)


def at(text):
    return str(parse(f"digests:\n- name: d\n  at: {text}\n", "f").digests[0].at)


def quiet(text):
    return str(parse(f"rules:\n- name: r\n  quiet_hours: {text}\n", "f").rules[0].quiet_hours)


@pytest.mark.parametrize(
    ("meant", "typed"),
    [
        ("mon 09:00", ["Monday 9:00", "every Monday at 9am", "Mondays, 9 AM", "9:00 on Mon.", "mon 9", "MON 09.00"]),
        ("mon 09:00", ["mon 0900", "mo 9h", "weekly on monday at 9 a.m.", "mon\u00a0\uff10\uff19\uff1a\uff10\uff10"]),
        ("daily 09:00", ["09:00", "9:00", "9", "every day at 09:00:00", "mon-sun 9am"]),
        ("daily 22:30", ["22:30", "10:30pm", "22.30", "22h30"]),
        ("daily 00:00", ["midnight", "12am", "24:00"]),
        ("weekdays 12:00", ["Mon\u2013Fri noon", "monday to friday 12pm", "every weekday 12:00"]),
        ("mon thu 09:00", ["mon,thu 09:00", "[mon, thu 9am]", "Mon & Thurs 9:00", "9:00 on mon and thu", "mon/thu 9"]),
        ("mon fri sat sun 09:00", ["fri-mon 09:00"]),
        ("mon 09:00, fri 16:00", ["[mon 09:00, fri 16:00]", "9am mon; 4pm fri"]),
        ("daily 09:00, daily 17:00", ["daily 09:00 and 17:00", "[09:00, 17:00]"]),
    ],
)
def test_a_digests_time_is_read_as_typed_and_as_shown(meant, typed):
    assert {at(text) for text in (*typed, meant)} == {meant}


@pytest.mark.parametrize(
    ("meant", "typed"),
    [
        (
            "22:00-07:00",
            ["22-7", "10pm - 7am", "from 22:00 to 7:00", "22:00\u201307:00", "22:00\u301c7:00", "10pm-07:00"],
        ),
        ("weekdays 18:00-09:00", ["mon-fri 6pm-9am", "18:00-09:00 on weekdays"]),
        ("22:00-07:00, weekends", ["[weekends, 22:00-07:00]", "weekends and 22-7"]),
        ("weekends", ["sat-sun", "sat sun 00:00-24:00"]),
        ("none", ["false", "off", "[]"]),
    ],
)
def test_quiet_hours_are_read_as_typed_and_as_shown(meant, typed):
    assert {quiet(text) for text in (*typed, meant)} == {meant}


@pytest.mark.parametrize(
    ("read", "typed", "said"),
    [
        (at, "mon", "has no time of day"),
        (at, "mnoday 09:00", "Did you mean 'monday'"),
        (at, "mon 25:00", "not a time of day"),
        (at, "mon 13pm", "not a time of day"),
        (at, "mon 09:00 CET", "goes in `timezone`"),
        (at, "mon 09:00-10:00", "not one time"),
        (at, "mon 9 fri 16", "Put a comma"),
        (at, "0 9 * * 1", "not a day or a time"),
        (at, "true", "takes days and times"),
        (quiet, "22:00", "needs a start and an end"),
        (quiet, "[22:00, 07:00]", "needs a start and an end"),
        (quiet, "07:00-07:00", "the same time"),
        (quiet, "10-7am", "am or pm on both"),
        (quiet, "sat, sun 10:00-12:00", "ambiguous"),
        (quiet, "[00:00-12:00, 12:00-24:00]", "the whole week"),
    ],
)
def test_a_wrong_time_is_refused_with_its_line_and_cause(read, typed, said):
    with pytest.raises(InputError, match=f"^f:3: .*{said}"):
        read(typed)


def test_a_time_that_the_clock_skips_comes_at_the_skip():
    assert Times.read("sun 02:30").following(utc("2026-03-28T12:00"), BERLIN) == utc("2026-03-29T01:00")


def test_a_time_that_the_clock_shows_twice_comes_once():
    times, first = Times.read("02:30"), utc("2026-10-25T00:30")
    assert times.latest(first + timedelta(hours=5), BERLIN) == first
    assert times.following(first, BERLIN) == utc("2026-10-26T01:30")


@pytest.mark.parametrize(
    ("hours", "moment", "end"),
    [
        ("22:00-07:00", "2026-03-28T20:59", "2026-03-28T20:59"),
        ("22:00-07:00", "2026-03-28T21:00", "2026-03-29T05:00"),  # a night of 8 hours
        ("22:00-07:00", "2026-10-24T20:00", "2026-10-25T06:00"),  # and of 10
        ("22:00-02:30", "2026-10-25T01:10", "2026-10-25T01:10"),  # 02:10 for the second time
        ("02:30-07:00", "2026-10-25T01:10", "2026-10-25T06:00"),
        ("22:00-02:30", "2026-03-28T23:00", "2026-03-29T01:00"),
        ("22:00-07:00, weekends", "2026-08-21T21:00", "2026-08-24T05:00"),
        ("fri 22:00-07:00", "2026-08-21T02:00", "2026-08-21T02:00"),  # Thursday's night
    ],
)
def test_quiet_hours_end_by_the_wall_clock(hours, moment, end):
    assert Quiet(QuietHours.read(hours), BERLIN).end(utc(moment)) == utc(end)


def test_digests_are_checked_as_rules_are():
    with pytest.raises(InputError, match=r"digests\[1\].name: another digest"):
        parse("digests: [{name: a, at: 9am}, {name: a, at: 5pm}]", "f")
    with pytest.raises(InputError, match=r"digests\[0\].to: unknown destination 'slak'"):
        parse("digests: [{name: a, at: 9am, to: slak}]", "f")
