import pytest

from gpuradar.invoice import bill
from tests.support.invoice import HOUR, metrics, pod

HOURLY = range(0, 24 * HOUR, HOUR)


def outcome(*files):
    invoice = bill(files, "rates.yaml")
    return round(sum(row.seconds for row in invoice.months[0].pods) / HOUR, 1), " ".join(invoice.warnings)


@pytest.mark.parametrize(
    ("seconds", "stated", "hours", "said"),
    [
        (HOURLY, None, 24, "no interval_minutes, and the samples are 60 minutes apart"),
        (HOURLY, 15, 24, "interval_minutes is 15, but the samples are 60 minutes apart"),
        (HOURLY, 60, 24, ""),
        (range(0, HOUR, 300), 60, 1, "interval_minutes is 60, but the samples are 5 minutes apart"),
        (range(0, 1800, 30), None, 0.5, "0.5 minutes apart"),
        ([*HOURLY, 900], 15, 24, "60 minutes apart"),
        ([second + second % 7 * 9 for second in HOURLY], None, 24, "the samples are 60 minutes apart"),
        ([second for second in HOURLY if second != 5 * HOUR], None, 23, "60 minutes apart"),
        ([0, 900, 2700, 4500, 6300], 15, 1.2, ""),
        ([0, 2400, 6000, 10800, 13500, 18000], None, 6, "spaced irregularly"),
        ([900, 1800, 2700, *HOURLY], None, 6.8, "60 minutes or more apart, so it may be billed short"),
        ([0], None, 0.2, "no series has two samples"),
        ([0], 60, 1, "no series has two samples"),
        ([0, HOUR], None, 2, "too few samples"),
        ([0, 6 * HOUR], 15, 0.5, "the few samples are 360 minutes apart"),
    ],
)
def test_the_interval_comes_from_the_samples(seconds, stated, hours, said):
    billed, warnings = outcome(metrics(pod(1, 4, seconds=seconds), interval_minutes=stated))
    assert (billed, said in warnings, bool(warnings)) == (hours, True, bool(said))


def test_a_pod_with_sparser_samples_than_its_file_is_named():
    hours, warnings = outcome(metrics(pod(1, 4, 24), pod(1, 4, name="cron", seconds=HOURLY)))
    assert (hours, "pod 'one/cron' has samples 60 minutes or more apart" in warnings) == (30, True)


def test_each_file_is_billed_at_its_own_interval():
    assert outcome(metrics(pod(1, 4, 24, step=HOUR)), metrics(pod(2, 4, 24, at=24), file="b.json"))[0] == 48


@pytest.mark.parametrize("order", [1, -1])
def test_a_file_of_single_samples_takes_the_interval_of_the_others(order):
    files = metrics(pod(1, 4, 24, step=HOUR)), metrics(pod(2, 4, seconds=[24 * HOUR]), file="b.json")
    assert outcome(*files[::order])[0] == 25
