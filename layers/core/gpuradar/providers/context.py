"""What a collector is given. A provider's module has `collect(context) -> Collection`.

It may also have `glance(context) -> Collection`, a cheaper reading of `context.watched` for the watch.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from dataclasses import dataclass, field
from datetime import datetime
from decimal import Decimal
from typing import Any

from gpuradar.offers.collection import EVERYWHERE, Collection, Failure, Reading
from gpuradar.offers.offer import Offer
from gpuradar.offers.regions import in_scope
from gpuradar.providers.errors import NotTriedError, ProviderError, UnreachableError
from gpuradar.providers.http import Http


@dataclass
class Context:
    http: Http
    now: datetime
    secrets: Mapping[str, str] = field(default_factory=dict, repr=False)  # by the names in the provider's registry line

    # From the configuration.
    regions: Sequence[str] | None = None  # patterns; None for all
    zones: bool = False  # AWS: make signed calls
    models: Sequence[str] = ()  # Vast: the canonical GPU names to ask for
    exchange_rates: Mapping[str, Decimal] = field(default_factory=dict)  # USD for one unit
    default_credentials: bool = False  # the machine's own, where the provider's SDK can find them

    # From earlier collections.
    previous: Sequence[Offer] = ()  # each region's offers as last reported, before the gate held any back
    memos: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)  # each region's last accepted Reading.memo
    cache: dict[str, Any] = field(default_factory=dict)  # JSON that a collector may change; always kept
    last_tried: Mapping[str, str] = field(default_factory=dict)  # by region; sorts stalest first
    fresh: frozenset[str] = frozenset()  # regions that are not due
    watched: Sequence[Offer] = ()  # in a glance: the stored offers that rules watch

    scratch: dict[str, Any] = field(default_factory=dict)  # what `collect` leaves for `terms`; never stored

    progress: Callable[[int, int], None] = lambda done, total: None

    def wants(self, region: str) -> bool:
        return in_scope(region, self.regions)

    def memo(self) -> dict[str, Any]:
        """A copy of the last accepted memo, for a provider that lists every region in one reply."""
        return dict(self.memos.get(EVERYWHERE, {}))

    def secret(self, variable: str) -> str:
        """The variable's value without surrounding space. Empty if it is not set."""
        return self.secrets.get(variable, "").strip()

    def bearer(self, *variables: str) -> tuple[str, dict[str, str]]:
        """The first of these variables that holds a key, and the header that sends it."""
        for variable in variables:
            if key := self.secret(variable):
                return variable, bearer_header(key)
        raise ProviderError(f"no credentials: set {' or '.join(variables)}")

    def sweep(self, regions: Iterable[str], read: Callable[[str], Reading], workers: int = 4) -> Collection:
        """Read the wanted regions concurrently, stalest first. One that raises fails alone."""
        wanted = {region for region in regions if self.wants(region)}
        collection = Collection(skipped=wanted & self.fresh)
        due = sorted(wanted - self.fresh, key=lambda region: (self.last_tried.get(region, ""), region))
        self.progress(0, len(due))
        with ThreadPoolExecutor(workers) as pool:
            futures = {pool.submit(self._read_in_time, read, region): region for region in due}
            for done, future in enumerate(as_completed(futures), 1):
                try:
                    collection.readings[futures[future]] = future.result()
                except Exception as error:
                    collection.failures[futures[future]] = failure_of(error)
                self.progress(done, len(due))
        return collection

    def _read_in_time(self, read: Callable[[str], Reading], region: str) -> Reading:
        self.http.check_time()
        return read(region)


def bearer_header(key: str) -> dict[str, str]:
    """The header that sends a key. Empty for an optional key that is not set."""
    return {"Authorization": f"Bearer {key}"} if key else {}


def failure_of(error: Exception) -> Failure:
    """The Failure for an error of any kind, so that a collector's own fault costs only the region it was reading."""
    if not isinstance(error, ProviderError):
        return Failure(f"unexpected {type(error).__name__}: {error}")
    unreachable = isinstance(error, UnreachableError) or isinstance(error.__cause__, UnreachableError)
    return Failure(str(error), tried=not isinstance(error, NotTriedError), unreachable=unreachable)
