import subprocess
import sys
from contextlib import suppress
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gpuradar.errors import InputError
from gpuradar.inputs.values import boolean, duration, gigabytes, moment, money, number, percent

DAY = datetime(2026, 12, 1, tzinfo=UTC)
SPELLINGS = [
    (number, Decimal("1234.5"), ["1234.5", "1,234.5", "1.234,5", "1 234,5", "1'234.5", "1.2345e3", 1234.5]),
    (number, 1234567, ["1,234,567", "1.234.567", "12,34,567", 1234567]),
    (number, Decimal("0.125"), ["0,125", ".125", "\uff10.125"]),
    (money, Decimal("2.5"), ["$2.50", "2.50 USD", "2,50", "US$ 2.5", "2,50\xa0$", "$2.50/hr", Decimal("2.50")]),
    (money, Decimal("-2.5"), ["-$2.50", "($2.50)", "\u22122.5"]),
    (money, Decimal("1.234"), ["1.234"]),
    (percent, Decimal("0.1"), [10, "10", "10%", "10 %", "10,0%", "10 percent"]),
    (percent, Decimal("0.001"), ["0.1%"]),
    (percent, Decimal("0.01"), [1, "1%"]),
    (duration, timedelta(minutes=90), ["90m", "1h30m", "1h 30min", "1.5H", "1 hour and 30 minutes"]),
    (duration, timedelta(days=14), ["2w", "14d", "14 days"]),
    (duration, timedelta(), [0, "0", "0s"]),
    (boolean, True, [True, "TRUE", " yes", "on", 1]),
    (boolean, False, [False, "No", "off", 0]),
    (gigabytes, 80, [80, "80GB", "80 GiB", "80g"]),
    (gigabytes, 1536, ["1.5TB", "1,5 TB"]),
    (gigabytes, 0.5, ["512MiB"]),
    (moment, DAY, ["2026-12-01", "20261201", "2026/12/01", "1 December 2026", "Dec 1, 2026", "01-Dec-26", "1.12.2026"]),
    (moment, DAY, [1796083200, "1796083200000", date(2026, 12, 1), "Tuesday, December 1st, 2026", "2026-12-1 12 am"]),
    (moment, DAY, ["2026-11-30T19:00-05:00", "Tue, 01 Dec 2026 01:00:00 +0100", "2026-12-01 00:00:00 UTC"]),
    (moment, DAY.replace(hour=15, minute=5), ["Dec 1, 2026 3:05 PM", "1 Dec 2026 at 3:05p.m.", "2026-12-01t15:05z"]),
    (moment, DAY.replace(day=25), ["25/12/2026", "12/25/2026", "12/25/26 0:00"]),
]
REFUSALS = [
    (number, "is not a number", ["", "1,2,3", "1.2.3", "NaN", "inf", "8 4", True, "0x10"]),
    (number, "too large", ["1e999"]),
    (number, "single value", [[1], {"a": 1}]),
    (number, "empty", [None]),
    (money, "ambiguous. Write 1234 or 1.234", ["1,234", "$1,234"]),
    (money, "not in US dollars", ["€2,50", "2.50 EUR", "C$3"]),
    (percent, "ambiguous. Write 10% or 0.1%", ["0.1", 0.1, Decimal("0.1"), "0,1"]),
    (percent, "ambiguous. Write 100% or 1.0%", [Decimal("1.0")]),
    (duration, "no unit", [15, "1.5"]),
    (duration, "not a duration", ["", "1 month", "-5m", "1h30", "1:30"]),
    (duration, "too long", ["9" * 20 + "w"]),
    (boolean, "neither true nor false", ["maybe", 2]),
    (gigabytes, "negative", ["-1GB"]),
    (gigabytes, "not a size", ["80 cores"]),
    (moment, "ambiguous", ["01/02/2024", "1-2-24 10:00", "2026-12-01 10:00 CST"]),
    (moment, "no year", ["1 December"]),
    (moment, "not a date", ["", None, 2026, "2026-02-30", "December 2026", "2026-12-01 13:00 pm", "45000.5"]),
]


@pytest.mark.parametrize(("read", "meant", "value"), [(*case, each) for *case, all_ in SPELLINGS for each in all_])
def test_each_spelling_gives_the_same_value(read, meant, value):
    assert read(value) == meant


@pytest.mark.parametrize(("read", "reason", "value"), [(*case, each) for *case, all_ in REFUSALS for each in all_])
def test_a_wrong_or_ambiguous_value_is_refused_with_the_cause(read, reason, value):
    with pytest.raises(InputError, match=reason):
        read(value)


def test_a_known_decimal_mark_settles_three_digits():
    assert (money("1,234", ","), money("1,234", "."), money("1.234", ",")) == (Decimal("1.234"), 1234, 1234)


def test_a_known_order_settles_day_and_month():
    assert moment("01/12/2026", order="dmy") == moment("12/01/2026", order="mdy") == DAY


def test_a_day_with_no_year_is_the_latest_one():
    assert moment("1 December", DAY) == moment("Dec 1", DAY + timedelta(days=300)) == DAY
    assert moment("29 Feb", DAY).year == 2024


@settings(derandomize=True, deadline=None, database=None, max_examples=200)
@given(st.lists(st.sampled_from([*"0129.,-/:e%$ hT²٣", "2026", "dec", "pm", "+99"]), max_size=12).map("".join))
def test_any_text_gives_a_value_or_an_input_error(text):
    for read in (number, money, percent, duration, boolean, gigabytes, moment):
        with suppress(InputError):
            assert read(text) is not None


def test_values_are_read_with_the_standard_library_alone():
    code = """
import datetime, sys
before = set(sys.modules)
from gpuradar.inputs.values import moment
print(moment("1 December 2pm", datetime.datetime(2026, 12, 25)))
print({name.partition(".")[0] for name in sys.modules.keys() - before} - sys.stdlib_module_names)
"""
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True)
    assert done.stdout.splitlines() == ["2026-12-01 14:00:00+00:00", "{'gpuradar'}"]
