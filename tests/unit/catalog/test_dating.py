from datetime import timedelta

import pytest

from gpuradar.catalog import layout
from gpuradar.catalog.dating import dated, times_of
from tests.support.network import NOW


def day(number):
    return NOW + timedelta(days=number)


def entries(days):
    versions = [None]
    for number in days:
        versions.append(layout.new_version(day(number), versions[-1]))
    return [{"version": version} for version in versions[1:]]


def test_an_id_after_one_from_the_future_sorts_after_it_and_has_its_own_time():
    ahead, right = (entry["version"] for entry in entries([3650, 1.5]))
    assert (layout.is_version(right), right > ahead, layout.time_of(right)) == (True, True, day(1.5))


@pytest.mark.parametrize(
    ("clock", "right"),
    [
        pytest.param([1, 2, 3], [1, 2, 3], id="right"),
        pytest.param([1, 900, 901, 902, 3], [1, 3, 3, 3, 3], id="ahead"),
        pytest.param([1, 20, 3, 4, 21], [1, 3, 3, 4, 21], id="ahead, and caught up with"),
        pytest.param([1, 2, -90, 4], [1, 2, 4, 4], id="behind"),
        pytest.param([1, 2, -90], [1, 2, 2], id="behind at last"),
        pytest.param([1, 2, -3650, 4], [1, 2, 2, 4], id="before gpuradar"),
        pytest.param([1, 900, 3, 4, -90, 6], [1, 3, 3, 4, 6, 6], id="ahead, then behind"),
        pytest.param([900, 2], [2, 2], id="ahead at first"),
    ],
)
def test_versions_get_times_in_order_whatever_the_clock_did(clock, right):
    assert [time.replace(microsecond=0) for time in times_of(entries(clock), day(30))] == list(map(day, right))


def test_versions_of_a_right_clock_are_not_read_ahead():
    newest_first = reversed(entries([1, 2, 3]))
    next(dated(newest_first, day(30)))
    assert len(list(newest_first)) == 2
