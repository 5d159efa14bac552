from datetime import timedelta
from functools import reduce

import pytest

from gpuradar.state.uptime import NEVER, Uptime
from tests.support.network import NOW

MONTH = list(range(31))


def day(number):
    return NOW + timedelta(days=number)


def seen(days):
    return reduce(Uptime.seeing, map(day, days), Uptime(first=day(days[0]), last=day(days[0])))


@pytest.mark.parametrize(
    ("days", "expected"),
    [
        pytest.param(MONTH, 20, id="no gap"),
        pytest.param([*MONTH, 3650], 20, id="one run ahead"),
        pytest.param([*MONTH, *range(3650, 3657)], 20, id="a week ahead"),
        pytest.param([*MONTH, 3650, 3660, 3670, 7300], 20, id="ahead, and far apart"),
        pytest.param([*MONTH, 3650, 31], 21, id="right after ahead"),
        pytest.param([*MONTH, -100, 31], 21, id="right after behind"),
        pytest.param([*MONTH, *range(200, 208)], 28, id="a pause counts one day"),
        pytest.param([*MONTH, *range(200, 211)], 200, id="a pause has passed"),
        pytest.param(list(range(0, 210, 7)), 203 - 7 * 17, id="weekly runs count a day each"),
        pytest.param([*MONTH, -100], None, id="behind"),
        pytest.param([*MONTH, 20], None, id="a little behind"),
        pytest.param([0, 1, 2], None, id="too young"),
    ],
)
def test_ten_days_ago_counts_only_time_that_was_seen(days, expected):
    assert seen(days).ago(timedelta(days=10), day(days[-1])) == (NEVER if expected is None else day(expected))


@pytest.mark.parametrize(
    ("days", "expected"),
    [
        pytest.param([*MONTH, -100, -99], 30, id="before all that it has seen"),
        pytest.param([*MONTH, 10], 30, id="a day that it has lived through"),
        pytest.param([*MONTH, 3650, 3651, 30.5], 30.5, id="right after ahead"),
        pytest.param([3650, 0], 0, id="the first run was ahead"),
        pytest.param([3650, 3651, 0, 1], 1, id="the first days were ahead"),
    ],
)
def test_a_clock_that_went_back_is_believed_unless_the_store_knows_better(days, expected):
    assert seen(days).believed(day(days[-1])) == day(expected)
