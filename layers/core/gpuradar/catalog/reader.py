"""Reads a catalog, with nothing but GET. What a plain query does not need is imported when it is used."""

from __future__ import annotations

import os
import warnings
from bisect import bisect_left
from collections.abc import Callable, Iterable, Sequence
from datetime import date, datetime, timedelta
from functools import cached_property
from operator import attrgetter
from typing import TYPE_CHECKING, Any, Unpack

from gpuradar.catalog import layout
from gpuradar.catalog.errors import CatalogError, CatalogWarning
from gpuradar.catalog.files import KINDS, File
from gpuradar.catalog.manifest import IndexEntry, Manifest, decode
from gpuradar.catalog.offer_file import OfferFile
from gpuradar.catalog.source import Source
from gpuradar.errors import GpuradarError, InputError
from gpuradar.offers.filters import Filter, Filters
from gpuradar.offers.offer import Offer
from gpuradar.store.blobs import BlobReader, open_reader
from gpuradar.store.errors import UnreachableStoreError

if TYPE_CHECKING:
    from gpuradar.catalog.checks import Checks
    from gpuradar.catalog.cost.estimate import Estimate
    from gpuradar.catalog.diff import Diff
    from gpuradar.catalog.history import History
    from gpuradar.catalog.side.reader import SideFiles
    from gpuradar.terms.discounts import Discounts
    from gpuradar.terms.option import Option
    from gpuradar.terms.term import Term

When = str | datetime | date | None

MAX_QUERY_ROWS = 3_200_000

_PRICE = attrgetter("price")


def _warn(text: str) -> None:
    warnings.warn(text, CatalogWarning, stacklevel=2)


class Catalog:
    """One version of the catalog in a folder, at `s3://bucket` or at an HTTPS URL: by default the latest.

    `version` is an id, or a time: a datetime, a date, or text such as "1 December" or "7d". `warn` takes the text of
    each warning, in place of a CatalogWarning.
    """

    manifest: Manifest
    as_of: datetime | None  # the moment that a pinned catalog stands at

    def __init__(
        self,
        store: str | os.PathLike[str] | BlobReader,
        version: When = None,
        *,
        warn: Callable[[str], object] = _warn,
    ) -> None:
        if not store:  # as from an unset variable
            raise InputError("name a store: a folder, s3://bucket or an HTTPS URL")
        self._source = Source(open_reader(store) if isinstance(store, str | os.PathLike) else store, warn)
        self.manifest, self.as_of = self._find(version)
        self._read: dict[str, OfferFile] = {}  # by checksum
        self._has_answered = False

    def __repr__(self) -> str:
        return f"Catalog({self._source.location!r}, {self.version!r})"

    @property
    def version(self) -> str:
        return self.manifest["version"]

    @property
    def providers(self) -> list[str]:
        """Those whose offers can be read from here."""
        return sorted(name for name, entry in self.manifest["providers"].items() if self._source.serves(entry))

    def query(self, **filters: Unpack[Filters]) -> list[Offer]:
        """The offers that pass every filter, cheapest first, in a list that is the caller's own.

        With `location` or `max_interruption`, a warning counts the offers left out as their place or band is unknown.
        """
        wanted = self._filter(filters)
        offers = self.select(wanted)
        self._warn_of_unknown(wanted)
        return offers

    def select(self, wanted: Filter) -> list[Offer]:
        """The same as `query` without its warnings about the filters, for a caller that tries several."""
        wanted = wanted.with_bands(self._band_of)
        try:
            offers = self._select(wanted)
        except UnreachableStoreError:
            if not self._fall_back(wanted):
                raise
            offers = self._select(wanted)
        if self.as_of is None and not self._has_answered:
            self._source.remember(self.manifest)
        self._has_answered = True
        return offers

    def versions(self) -> list[IndexEntry]:
        """Every version in the store, oldest first."""
        from gpuradar.catalog.versions import newest_first

        return list(newest_first(self._source, self._source.latest()))[::-1]

    def diff(self, a: When = None, b: When = None, **filters: Unpack[Filters]) -> Diff:
        """What changed from `a` to `b`. By default `b` is this version, and `a` the one before `b`."""
        from gpuradar.catalog.diff import between

        wanted = self._filter(filters)
        new = self.manifest if b is None else self._find(b)[0]
        start = new["previous"] if a is None else a
        old = None if start is None else self._find(start)[0]
        before = self._files(old, wanted) if old else []
        self._warn_of_unknown(wanted)
        return between(
            self._source, before, self._files(new, wanted), wanted, (old["version"] if old else None, new["version"])
        )

    def history(
        self,
        since: When | timedelta = None,
        until: When = None,
        *,
        every: timedelta | str | None = None,
        progress: Callable[[int, int], object] | None = None,
        **filters: Unpack[Filters],
    ) -> History:
        """The lowest price per GPU among the matching offers, by default from the first version up to this one.

        `every` reads only the last version of each such period. `progress` gets the versions read, and their total.
        """
        from gpuradar.catalog import history
        from gpuradar.catalog.series.reader import Series
        from gpuradar.catalog.series.updates import Scope
        from gpuradar.catalog.versions import moment_of, period_of, with_times, worth_reading
        from gpuradar.clock import stamp, utcnow

        wanted, step = self._filter(filters), None if every is None else period_of(every)
        now = max(utcnow(), layout.time_of(self.version))
        end = min(now, moment_of(until) if until else self.as_of or now)
        start = end - since if isinstance(since, timedelta) else moment_of(since, end_of_day=False) if since else None
        if start and start > end:
            raise InputError(f"the period starts at {stamp(start)}, after its end at {stamp(end)}")
        kinds = KINDS if wanted.asks_for_cpu_machines else ("gpu",)
        self._warn_of_unknown(wanted, cpu_machines="cpu" in kinds)
        # An old manifest may name months that have since been pruned.
        newest = self._source.latest() if until or self.as_of else self.manifest
        entries = with_times(self._source, newest, end)
        versions = worth_reading(entries, start, lambda name, kind: kind in kinds and wanted.covers(name), step)
        updates = Series(self._source).replay(list(versions), Scope(wanted, wanted.models, kinds), progress)
        return history.History(history.trace(updates, versions, wanted, start), end)

    @cached_property
    def side(self) -> SideFiles:
        """This version's terms and interruption rates."""
        from gpuradar.catalog.side.reader import SideFiles

        return SideFiles(self._source, self.manifest["providers"])

    def terms(self, **filters: Unpack[Filters]) -> list[Term]:
        """The terms of the machines whose on-demand offers pass every filter, lowest hourly price first.

        A machine that is not sold on demand is judged by its spot offers.
        """
        offers = self.query(**filters)
        if spot := [offer._replace(spot=False) for offer in offers if offer.spot and offer.has_accelerator]:
            clouds = sorted({offer.provider for offer in spot})
            sold = {offer[:3] for offer in self.select(Filter(provider=clouds, spot=False, min_gpu_count=1e-6))}
            offers = offers + [offer for offer in spot if offer[:3] not in sold]
        found = dict.fromkeys(term for offer in offers for term in self.side.terms_of(offer))
        return sorted(found, key=attrgetter("hourly"))

    def cost(
        self,
        job: str | int,
        duration: str | timedelta | None = None,
        *,
        start: When = None,
        hours_per_day: str | float | None = None,
        purchase: str | Iterable[str] | None = None,
        discounts: Discounts | None = None,
        ranges: bool = True,
        now: datetime | None = None,
        **filters: Unpack[Filters],
    ) -> Estimate:
        """Each way to buy a job's machines, lowest total first: `cost("64xH100 us", "3w")`.

        `job` is the number of GPUs in all, with any filter words. With `ranges=False` the past is not read.
        """
        from gpuradar.catalog.cost import estimate
        from gpuradar.inputs.jobs import request
        from gpuradar.terms.discounts import NO_DISCOUNTS

        now, ways = now or estimate.moment_of(self), estimate.purchases(purchase)
        typed = request(
            f"{job} gpus" if isinstance(job, int) else job, length=duration, start=start, hours_per_day=hours_per_day
        )
        asked, filters = estimate.job_of(self, typed, filters, now)
        self._warn_of_unknown(self._filter(filters), cpu_machines=False)
        found = estimate.Gathering(self, self._source, asked, discounts or NO_DISCOUNTS, now).estimate(filters, ways)
        return found._replace(options=self.with_ranges(found.options, now=now)) if ranges else found

    def with_ranges(self, options: Sequence[Option], *, now: datetime | None = None) -> list[Option]:
        """These options of `cost`, the spot ones with their lowest and highest price of the last 90 days."""
        from gpuradar.catalog.cost.estimate import moment_of
        from gpuradar.catalog.cost.ranges import with_ranges

        # An old manifest may name months that have since been pruned.
        newest = self._source.latest() if self.as_of else self.manifest
        return with_ranges(self._source, newest, options, max(now or moment_of(self), layout.time_of(self.version)))

    def checked_at(self, offer: Offer) -> datetime:
        """When this offer's region was last read successfully. A pinned catalog knows of no check after its moment."""
        return self.checks.read_at(offer.provider, offer.region)

    @cached_property
    def checks(self) -> Checks:
        """When each cloud and region was last read."""
        from gpuradar.catalog.checks import Checks

        return Checks(self.manifest, self._status(), self.as_of)

    def names(self) -> dict[str, list[str]]:
        """The providers, GPUs, regions, zones and machine types in this version, by the name of their filter."""
        offers = self.query()
        fields = ("provider", "gpu_name", "region", "zone", "instance_name")
        return {field: sorted(filter(None, set(map(attrgetter(field), offers)))) for field in fields}

    def refreshed(self) -> Catalog:
        """The latest version, without reading again the files that it shares with this one. This one is unchanged."""
        fresh = object.__new__(type(self))
        fresh._source, fresh.manifest, fresh.as_of = self._source, self._source.latest(), None
        fresh._has_answered = self._has_answered and fresh.version == self.version
        kept = {file["sha256"] for entry in fresh.manifest["providers"].values() for file in entry["files"].values()}
        fresh._read = {checksum: file for checksum, file in self._read.copy().items() if checksum in kept}
        return fresh

    def _find(self, version: When) -> tuple[Manifest, datetime | None]:
        if isinstance(version, str):
            version = version.strip()
        if version is None or (isinstance(version, str) and version.lower() in ("", "latest")):
            return self._source.latest(), None
        if isinstance(version, str) and layout.is_version(version):
            return self._source.manifest(version), layout.time_of(version)
        from gpuradar.catalog.versions import in_force, moment_of

        moment = moment_of(version)
        return in_force(self._source, moment), moment

    def _filter(self, filters: Filters) -> Filter:
        try:
            wanted = Filter(self._band_of, **filters)
        except ValueError as error:
            raise InputError(str(error)) from None
        for name, entry in self.manifest["providers"].items() if "provider" in wanted.tests else ():
            if wanted.covers(name) and not self._source.serves(entry):
                why = "its terms restrict passing its data on"
                self._source.warn(f"{name} is not served over HTTPS, as {why}. Read it from the bucket or the folder.")
        return wanted

    def _warn_of_unknown(self, wanted: Filter, *, cpu_machines: bool = True) -> None:
        if "location" in wanted.tests:
            from gpuradar.wording import unplaced

            anywhere = self.select(wanted.without("location"))
            if note := unplaced(offer for offer in anywhere if cpu_machines or offer.has_accelerator):
                self._source.warn(note)
        if "max_interruption" in wanted.tests:
            from gpuradar.wording import unbanded

            spot = (offer for offer in self.select(wanted.without("max_interruption")) if offer.spot)
            if note := unbanded(o for o in spot if (cpu_machines or o.has_accelerator) and not self._band_of(o)):
                self._source.warn(note)

    def _band_of(self, offer: Offer) -> object:
        return self.side.interruption_of(offer)

    def _files(self, manifest: Manifest, wanted: Filter) -> list[File]:
        return [file for files in self._by_provider(manifest, wanted) for file in files]

    def _by_provider(self, manifest: Manifest, wanted: Filter) -> list[list[File]]:
        kinds = ("gpu",) if wanted.needs_accelerator else KINDS
        return [
            [entry["files"][kind] for kind in kinds if kind in entry["files"]]
            for name, entry in sorted(manifest["providers"].items())
            if wanted.covers(name) and self._source.serves(entry)
        ]

    def _select(self, wanted: Filter) -> list[Offer]:
        offers: list[Offer] = []
        by_provider = self._by_provider(self.manifest, wanted)
        if sum(file["rows"] for files in by_provider for file in files) > MAX_QUERY_ROWS:
            limit = f"{MAX_QUERY_ROWS:,} rows for one query. Ask for fewer providers, or only for GPUs"
            raise CatalogError(f"{self._source.location} is over the limit of {limit}")
        for files in by_provider:
            parts = [part for file in files if (part := self._offer_file(file).select(wanted))]
            offers += _merged(*parts) if len(parts) == 2 else parts[0] if parts else []
        offers.sort(key=_PRICE)  # stable, and each provider's are in order, so ties end up by identity
        return offers

    def _offer_file(self, file: File) -> OfferFile:
        if file["sha256"] not in self._read:
            self._read[file["sha256"]] = self._source.offer_file(file)
        return self._read[file["sha256"]]

    def _fall_back(self, wanted: Filter) -> bool:
        """Become an earlier version whose files are cached. Never once pinned or used, or answers would disagree."""
        if self.as_of is None and not self._has_answered:
            for manifest in self._source.remembered(before=self.version):
                files = self._files(manifest, wanted)
                if files and all(map(self._source.is_cached, files)):
                    self._source.warn(
                        f"version {self.version} cannot be read, so this is the cached {manifest['version']}"
                    )
                    self.manifest = manifest
                    for derived in ("side", "checks"):
                        self.__dict__.pop(derived, None)
                    return True
        return False

    def _status(self) -> Any:
        """Each provider's status, or None if it cannot be read."""
        try:
            return (self._source.document(layout.STATUS, decode) or {}).get("providers")
        except CatalogError as error:
            self._source.warn(f"{error}. Offers may be newer than they are shown.")
        except GpuradarError:
            pass
        return None


def _merged(gpus: list[Offer], cpus: list[Offer]) -> list[Offer]:
    """Two sorted lists as one. Placing the few among the many takes far fewer comparisons than sorting them all."""
    few, many = sorted((gpus, cpus), key=len)
    merged: list[Offer] = []
    start = 0
    for offer in few:
        stop = bisect_left(many, offer.price, start, key=_PRICE)
        while stop < len(many) and many[stop].price == offer.price and many[stop].identity < offer.identity:
            stop += 1
        merged += many[start:stop]
        merged.append(offer)
        start = stop
    return merged + many[start:]
