"""One file of offers in memory. A row stays a line of text until a query returns it.

A file has far fewer kinds of machine than rows, and the columns that describe the machine end each line. So those are
read, and filtered, once for each kind. Rows are cheapest first, so a price limit is a binary search.
"""

from __future__ import annotations

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from decimal import Decimal
from functools import lru_cache
from itertools import chain, compress, count, pairwise, starmap
from operator import le
from sys import intern
from typing import Any

from gpuradar.catalog import rows
from gpuradar.offers.filters import Filter, Test, passing
from gpuradar.offers.offer import Offer, cheapest_first
from gpuradar.store.unpacking import TooLargeError

MAX_MACHINES = 250_000

_SALE_COLUMNS = rows.COLUMNS.index("cpu")
_SALE_FIELDS = Offer._fields.index("cpu")
_MACHINE = Offer._fields[_SALE_FIELDS:]
_HEADER = ",".join((*rows.COLUMNS[:_SALE_COLUMNS], *_MACHINE)) + "\n"
_BLANK = Offer("", "", "", Decimal(1))
# The filter on disk_size depends on the provider.
_ON_THE_MACHINE = {*_MACHINE, "total_gpu_memory", "compute_capability", "peak_tflops"} - {"disk_size"}
_ON_A_COLUMN = ("spot", "instance_name", "region", "zone", "variant")
_SPOT = {"true": True, "false": False}


class OfferFile:
    def __init__(self, text: str | Iterable[str]) -> None:
        """Read a file's text, or its pieces, which may be gone through twice. Raises ValueError if a row is wrong."""
        self._lines: list[str] = []  # empty once the row is an offer
        self._offers: list[Any] = []  # None until a query needs it
        self._kinds: list[int] = []  # each row's place in _machines
        self._machines: list[Offer] = []
        self._columns: dict[str, tuple[list[Any], set[Any]]] = {}  # the cells, and the distinct ones
        pieces = [text] if isinstance(text, str) else text
        try:
            if not self._read_lines(iter(pieces)):
                self._read_offers(rows.decode(pieces))
        except (KeyError, ArithmeticError) as error:
            raise ValueError(f"{type(error).__name__}: {error}") from error

    def __len__(self) -> int:
        return len(self._offers)

    def select(self, wanted: Filter) -> list[Offer]:
        """The offers that pass the filter, cheapest first."""
        tests = dict(wanted.tests)
        priced = self._priced(tests.pop("min_price", None), tests.pop("max_price", None))
        places: Sequence[int] = priced
        if early := [name for name in tests if name.removeprefix("min_").removeprefix("max_") in _ON_THE_MACHINE]:
            kept = set(map(id, passing(map(tests.pop, early), self._machines)))
            passes, kinds = [id(machine) in kept for machine in self._machines], self._kinds[priced.start : priced.stop]
            places = list(compress(priced, map(passes.__getitem__, kinds))) if kept else ()
        for name in _ON_A_COLUMN:
            if places and (test := tests.pop(name, None)):
                cells, distinct = self._column(name)
                good = {cell for cell in distinct if test(_BLANK._replace(**{name: cell}))}
                places = [place for place in places if cells[place] in good]
        return passing(tests.values(), self._at(places))

    def _read_lines(self, pieces: Iterator[str]) -> bool:
        """Check and keep the lines. Returns False, and keeps none, unless they are plain and in order of price."""
        if not (first := next(pieces, "")).startswith(_HEADER):
            return False
        numbers: dict[str, int] = defaultdict(count().__next__)
        lines, kinds, spots, lowest = [], [], [], 0.0
        for piece in chain([first.removeprefix(_HEADER)], pieces):
            *more, unfinished = piece.split("\n")
            if unfinished or '"' in piece or "\r" in piece:
                return False
            for line in more:
                _, _, _, _, spot, _, price, _, machine = line.split(",", _SALE_COLUMNS)
                if not lowest <= (lowest := float(price)):
                    return False
                kinds.append(numbers[machine])
                spots.append(_SPOT[spot])
            _check_count(len(numbers))
            lines += more
        self._lines, self._offers, self._kinds = lines, [None] * len(lines), kinds
        self._machines = list(map(_machine, numbers))
        self._columns["spot"] = spots, {True, False}
        return True

    def _read_offers(self, offers: list[Offer]) -> None:
        """Keep offers that were decoded whole, as quoted cells and another release's columns have to be."""
        numbers: dict[tuple[Any, ...], int] = {}
        if not all(starmap(le, pairwise(map(cheapest_first, offers)))):  # sorting takes half as much memory again
            offers.sort(key=cheapest_first)
        self._lines, self._offers = [""] * len(offers), offers
        for offer in offers:
            self._kinds.append(numbers.setdefault(offer[_SALE_FIELDS:], len(numbers)))
            _check_count(len(numbers))
        self._machines = [Offer._make(_BLANK[:_SALE_FIELDS] + fields) for fields in numbers]

    def _priced(self, enough: Test | None, within: Test | None) -> range:
        places = range(len(self))
        start = bisect_left(places, True, key=lambda place: enough(*self._at([place]))) if enough else 0
        stop = bisect_left(places, True, key=lambda place: not within(*self._at([place]))) if within else len(self)
        return range(start, stop)

    def _column(self, name: str) -> tuple[list[Any], set[Any]]:
        if name not in self._columns:
            at = rows.COLUMNS.index(name)
            both = zip(self._lines, self._offers, strict=True)
            cells = [intern(line.split(",", at + 1)[at]) if line else getattr(offer, name) for line, offer in both]
            self._columns[name] = cells, set(cells)
        return self._columns[name]

    def _at(self, places: Sequence[int]) -> list[Offer]:
        offers, lines, kinds, machines, new = self._offers, self._lines, self._kinds, self._machines, tuple.__new__
        written, amount = "", Decimal(0)
        for place in places:
            if line := lines[place]:
                provider, name, region, zone, spot, variant, price, _ = line.split(",", _SALE_COLUMNS - 1)
                if price != written:  # neighbours often cost the same
                    written, amount = price, Decimal(price)
                sale = (intern(provider), intern(name), intern(region), amount, _SPOT[spot], zone, variant)
                offers[place] = new(Offer, sale + machines[kinds[place]][_SALE_FIELDS:])
                lines[place] = ""  # after the offer, which another thread then finds
        return list(map(offers.__getitem__, places))


def _check_count(machines: int) -> None:
    if machines > MAX_MACHINES:
        raise TooLargeError(f"{MAX_MACHINES:,} kinds of machine")


@lru_cache(maxsize=8192)  # the versions of one file share nearly all of them
def _machine(cells: str) -> Offer:
    return Offer._make(_BLANK[:_SALE_FIELDS] + rows.decode_cells(_MACHINE, cells.split(",")))
