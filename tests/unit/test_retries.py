import pytest

from gpuradar.retries import with_backoff


class BusyError(Exception):
    def __init__(self, retry_after=None, worth=4):
        self.retry_after, self.worth = retry_after, worth


def run(*errors, seconds_left=1000):
    """The waits, and the result or the last error, of a call that raises each of `errors` and then succeeds."""
    waits, pending = [], list(errors)

    def call():
        if pending:
            raise pending.pop(0)
        return "done"

    retrying = with_backoff(
        BusyError,
        attempts=lambda error: error.worth,
        backoff=2,
        longest_wait=60,
        time_left=lambda: seconds_left,
        sleep=waits.append,
    )
    try:
        return waits, retrying(call)
    except Exception as error:
        return waits, error


@pytest.mark.parametrize(("pick", "waits"), [(min, [1, 2, 31]), (max, [2, 4, 32])])
def test_waits_double_unless_the_service_names_one(monkeypatch, pick, waits):
    monkeypatch.setattr("random.uniform", pick)
    assert run(BusyError(), BusyError(), BusyError(30)) == (waits, "done")


def test_the_latest_error_says_how_many_attempts_it_is_worth():
    last = BusyError(worth=2)
    waits, outcome = run(BusyError(), last)
    assert (len(waits), outcome) == (1, last)


@pytest.mark.parametrize(("error", "seconds_left"), [(BusyError(60), 1000), (BusyError(5), 5), (KeyError(), 1000)])
def test_a_wait_that_is_too_long_or_another_kind_of_error_ends_it_at_once(error, seconds_left):
    assert run(error, seconds_left=seconds_left) == ([], error)
