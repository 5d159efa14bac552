from datetime import UTC, datetime, timedelta
from decimal import Decimal

import pytest

from gpuradar.errors import InputError
from gpuradar.inputs import jobs
from gpuradar.offers.words import parse

NOW = datetime(2026, 12, 25, 20, tzinfo=UTC)  # a Friday


def gpus(text):
    count, filters = jobs.gpus(jobs.request(text).words, lambda words: parse(words, ["aws"]))
    return count, {name: value[0].upper() if isinstance(value, list) else value for name, value in filters.items()}


@pytest.mark.parametrize(
    "text",
    [
        *("64xH100", "64 x h100", "64x h100", "64X H100", "64\u00d7H100", "64*h100", "64 H100", "64 H100s", "64xH100s"),
        *("H100:64", "H100x64", "h100 x 64", "h100 64x", "64 gpus h100", "64 H100 GPUs", "\uff16\uff14xH100"),
        *("64 GPUs of H100", "64x-h100", "H100 x64", "64 H100's", "64 H100S", "H100*64"),
    ],
)
def test_a_count_is_of_gpus_in_all(text):
    assert gpus(text) == (64, {"gpu_name": "H100"})


@pytest.mark.parametrize(
    ("text", "count", "filters"),
    [
        ("1,024 x H100", 1024, {"gpu_name": "H100"}),
        ("1024 H100", 1024, {"gpu_name": "H100"}),
        ("H100x128", 128, {"gpu_name": "H100"}),
        ("h100", 1, {"gpu_name": "H100"}),
        ("64", 64, {}),
        ("8 L40S", 8, {"gpu_name": "L40S"}),
        ("8xMI300X", 8, {"gpu_name": "MI300X"}),
        ("8x4090", 8, {"gpu_name": "4090"}),
        ("4090 x 8", 8, {"gpu_name": "4090"}),
        ("4090 spot", 1, {"gpu_name": "4090", "spot": True}),
        ("spot 16 a100", 16, {"gpu_name": "A100", "spot": True}),
        ("16xA100:80GB", 16, {"gpu_name": "A100", "min_gpu_memory": 80, "max_gpu_memory": 80}),
        ("80 GB", 1, {"min_gpu_memory": 80, "max_gpu_memory": 80}),
        ("80GB", 1, {"min_gpu_memory": 80, "max_gpu_memory": 80}),
        ("64 x86 h100", 64, {"gpu_name": "H100", "cpu_arch": "X86"}),
        ("64xH100 8x", 64, {"gpu_name": "H100", "min_gpu_count": 8, "max_gpu_count": 8}),
        ("16 gpus instance:p4d.24xlarge", 16, {"instance_name": "P4D.24XLARGE"}),
    ],
)
def test_the_other_words_are_filters(text, count, filters):
    assert gpus(text) == (count, filters)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("0xH100", "whole number"),
        ("0.5xH100", "whole number"),
        ("H100:4+", "whole number"),
        ("99999999 H100", "whole number"),
        ("8xH100:8", "two counts"),
        ("2x8xH100", "two counts"),
        ("8xH100 16xA100", "one GPU count"),
        ("2 instance:p5.48xlarge", "not of machines"),
        ("8 nodes of H100", "not of machines"),
        ("8xH100 for 3w for 4w", "given twice"),
    ],
)
def test_a_doubtful_job_is_refused(text, cause):
    with pytest.raises(ValueError, match=cause):
        gpus(text)


@pytest.mark.parametrize(
    ("text", "parts"),
    [
        ("64xH100 --for 3w us", ("64xH100 us", "3w", None, None)),
        ("64xH100 \u2014for=3w --start 2027-01-05 --hours-per-day 8", ("64xH100", "3w", "2027-01-05", "8")),
        ("64 H100 for 3 weeks from 5 January, 8 hours a day", ("64 H100", "3 weeks", "5 January", "8")),
        ("8 h100 1y 6mo 8h/day starting in 2 weeks", ("8 h100", "1y 6mo", "in 2 weeks", "8")),
        ("8 h100 for a year from Jan 5, 2027 eu", ("8 h100 eu", "a year", "Jan 5, 2027", None)),
        ("2 4090d under 3", ("2 4090d under 3", None, None, None)),
    ],
)
def test_times_may_stand_among_the_words(text, parts):
    assert jobs.request(text) == parts


@pytest.mark.parametrize(
    ("text", "hours"),
    [
        *(("3w", 504), ("21d", 504), ("3 Weeks", 504), ("3-week", 504), (timedelta(21), 504), ("36h", 36)),
        *(("6mo", 4380), ("6 months", 4380), ("1y", 8760), ("a year", 8760), ("12mo", 8760), ("1y6mo", 13140)),
        *(("1.5y", 13140), ("1,5 y", 13140), ("90min", "1.5"), ("1h30m", "1.5")),
    ],
)
def test_a_length_is_read_in_hours(text, hours):
    assert jobs.length(text) == Decimal(hours)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        *(("6m", "6mo for months"), ("6M", "ambiguous"), ("3", "no unit"), ("0d", "too short"), (None, "how long")),
        *(("-3w", "not a duration"), ("soon", "not a duration"), ("1y6m", "not a duration"), ("999y", "too long")),
    ],
)
def test_a_doubtful_length_is_refused(text, cause):
    with pytest.raises(InputError, match=cause):
        jobs.length(text)


@pytest.mark.parametrize(
    ("text", "day"),
    [
        *(("2027-01-05", "2027-01-05"), ("5 January", "2027-01-05"), ("Dec 25", "2026-12-25")),
        *(("tomorrow", "2026-12-26"), ("Monday", "2026-12-28"), ("next friday", "2027-01-01"), ("in 2w", "2027-01-08")),
    ],
)
def test_a_start_looks_ahead(text, day):
    assert jobs.start(text, NOW) == datetime.fromisoformat(f"{day}T00:00Z")


def test_a_start_that_has_passed_and_a_day_of_25_hours_are_refused():
    with pytest.raises(InputError, match="has passed"):
        jobs.start("2026-01-05", NOW)
    for hours in ("25", 0, "-1"):
        with pytest.raises(InputError, match="at most 24"):
            jobs.hours_per_day(hours)
    assert jobs.hours_per_day("7,5h") == Decimal("7.5")
