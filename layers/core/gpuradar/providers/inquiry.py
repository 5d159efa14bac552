"""One round of asking a cloud about capacity. Its module `capacity` has `ask(context, inquiry)`."""

from __future__ import annotations

import hashlib
import threading
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from datetime import datetime, timedelta

from gpuradar.providers.errors import ProviderError
from gpuradar.providers.replies import describe
from gpuradar.terms.capacity import Finding
from gpuradar.terms.outlook import Question
from gpuradar.wording import first_few

WORKERS = 8
DAY = timedelta(days=1)


class Calls:
    """When rationed calls were made in the last day. Each is saved before it is made, so that a killed run counts."""

    def __init__(
        self, times: dict[str, list[datetime]], clock: Callable[[], datetime], save: Callable[[], None]
    ) -> None:
        self._times, self._clock, self._save, self._lock = times, clock, save, threading.Lock()
        for key in [key for key in times if not self.count(key, DAY)]:
            del times[key]

    def ages(self, key: str) -> list[timedelta]:
        # A time that is far ahead is a wrong clock's, and as good as one long past.
        return [abs(self._clock() - time) for time in self._times.get(key, ())]

    def count(self, key: str, period: timedelta) -> int:
        return sum(age < period for age in self.ages(key))

    def note(self, key: str, keep: int = 1) -> None:
        with self._lock:
            self._times[key] = [*self._times.get(key, ()), self._clock()][-keep:]
            self._save()

    def forget(self, key: str) -> None:
        with self._lock:
            self._times.pop(key, None)


class Inquiry:
    """The questions, and what has been found so far. What is not answered stays unknown."""

    def __init__(self, questions: Sequence[Question], calls: Calls) -> None:
        self.questions, self.calls = questions, calls
        self.found: dict[Question, list[Finding]] = {question: [] for question in questions}
        self._faults: dict[tuple[str, str], set[str]] = {}

    def tell(self, question: Question, *findings: Finding) -> None:
        self.found[question] += [finding._replace(variant=question.offer.variant) for finding in findings]

    @contextmanager
    def trying(self, subject: str, *regions: str) -> Iterator[None]:
        """Turn the block's failure into a warning that `subject` is unknown in these regions."""
        try:
            yield
        except ProviderError as error:
            self._faults.setdefault((subject, str(error)), set()).update(regions)
        except (ValueError, ArithmeticError) as error:
            reason = f"the reply has an unknown shape ({describe(error)})"
            self._faults.setdefault((subject, reason), set()).update(regions)

    def by_region(self, ask: Callable[[str, list[Question]], None]) -> None:
        """Call `ask` for all regions side by side."""
        regions = defaultdict(list)
        for question in self.questions:
            regions[question.offer.region].append(question)
        with ThreadPoolExecutor(WORKERS) as pool:
            list(pool.map(ask, regions, regions.values()))

    def warnings(self) -> list[str]:
        """One line for each fault, however many regions share it."""
        return [
            f"{subject} not read in {first_few(sorted(regions), 4)}: {reason}"
            for (subject, reason), regions in sorted(self._faults.items())
        ]


def in_lists(items: Iterable[str], most: int) -> list[tuple[str, ...]]:
    """The distinct items in order, cut to a request's limit. The same items always give the same requests."""
    ordered = sorted(set(items))
    return [tuple(ordered[start : start + most]) for start in range(0, len(ordered), most)]


def short_digest(*parts: object) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:10]


def whole_days(length: timedelta) -> int:
    return -(-length // DAY)
