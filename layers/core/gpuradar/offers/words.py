"""Filters as people say them: `a100:8 spot us under 2.50`. The command line, Slack and rules share this."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping
from decimal import Decimal
from typing import Any, cast

from gpuradar.offers import phrases, places
from gpuradar.offers.accelerators import models
from gpuradar.offers.filters import Filters
from gpuradar.offers.interruption_limit import read_limit
from gpuradar.offers.names import asides_in, count_in, stated

EXAMPLES = "a100, A100:8, a100-80gb, 80GB, spot, on-demand, in-stock, us, europe, aws, not:china, under 2.50"
MOST_WORDS = 50
LONGEST_WORD = 240

_KEYWORDS: dict[str, tuple[str, Any]] = {
    **dict.fromkeys(("spot", "preemptible", "interruptible"), ("spot", True)),
    "on-demand": ("spot", False),
    **dict.fromkeys(("in-stock", "available"), ("availability", "available")),
    **dict.fromkeys(("sold-out", "unavailable"), ("availability", "unavailable")),
    **{form: ("gpu_form", form) for form in ("sxm", "pcie")},
    **{arch: ("cpu_arch", arch) for arch in ("x86", "arm")},
    **{vendor: ("gpu_vendor", vendor) for vendor in ("nvidia", "amd", "intel")},
    **{fabric: ("fabric", fabric) for fabric in ("infiniband", "efa", "rdma", "roce", "gpudirect")},
    "ib": ("fabric", "infiniband"),
    "fabric": ("fabric", "any"),
    "cpu": ("max_gpu_count", 0),
}
_FILLER = {"gpu", "gpus", "on", "and", "with", "the", "cheapest"}
_PREPOSITIONS = {"in", "at"}  # also the codes of India and Austria
_SOMEWHERE = {"location", "region", "zone", "provider"}
# In lower case these are likelier to mean something other than the country with that code.
_DOUBTFUL_CODES = {
    *("af", "ai", "am", "as", "at", "by", "do", "hr", "in", "is"),
    *("la", "me", "ml", "my", "na", "no", "sa", "so", "to", "va"),
}
_LABELS = {"provider": "provider", "region": "region", "zone": "zone", "instance": "instance_name", "raw": "gpu_name"}

_RATE_ADVICE = "For a limit on a spot offer's band, write: interruption under 10%."

_NUMBER = r"\d{1,6}(?:\.\d+)?(?:/[1-9]\d?)?"
_RANGE = re.compile(rf"({_NUMBER})(\+|\.\.)?|({_NUMBER})?(?:\.\.|(?<=\d)-)({_NUMBER})")
_COUNT = re.compile(rf"x({_NUMBER}\+?)|({_NUMBER}\+?)x")
_COUNTED = re.compile(rf"(?P<before>{_NUMBER})x-?(?P<first>.+)|(?P<last>.+\d[a-z]*?)-?x(?P<after>\d\d?)")
_GIGABYTES = re.compile(r"(?<=\d)(gib|gb|g)(?![a-z\d])")
_PRICE = re.compile(r"\$?(\d{1,7}(?:\.\d*|,\d\d?)?|\.\d+)(?:\$|usd)?(?:/gpu)?(?:/(?:h|hr|hour))?,?")
_REGION = re.compile(r"[a-z]{2,}(-[a-z]{3,})+-?\d\d?")


class WordError(ValueError):
    """The words are not understood. The message is written for whoever typed them."""


def parse(
    words: str | Iterable[str], providers: Iterable[str] = (), names: Mapping[str, Iterable[str]] | None = None
) -> Filters:
    """The filters that the words stand for. Words of one kind are alternatives; all kinds must hold.

    `names` holds what else a word may be, by filter: `{"region": ["eastus"]}`, or all of `Catalog.names()`.
    """
    reading = _Reading(providers, names or {})
    rest = phrases.split(words if isinstance(words, str) else " ".join(words), reading.providers)
    if len(rest) > MOST_WORDS or any(len(word) > LONGEST_WORD for word in rest):
        raise WordError(f"That is too long. Give a few words, such as: {EXAMPLES}.")
    rest = phrases.with_cloud_names(rest, reading.providers)
    while rest:
        reading.take(rest)
    return reading.filters()


def combine(*parts: Filters) -> Filters:
    """Several sets of filters as one. Lists are joined, and a single value that is given twice has to agree."""
    merged: dict[str, Any] = {}
    for name, value in (item for part in parts for item in part.items() if item[1] is not None):
        if isinstance(value, list):
            merged[name] = list(dict.fromkeys([*merged.get(name, ()), *value]))
        elif merged.setdefault(name, value) != value:
            if name == "spot":
                raise WordError("Give spot or on-demand, or neither for both.")
            raise WordError(f"{name} is given twice, as {merged[name]:g} and as {value:g}.")
    if merged.get("spot") is False and "max_interruption" in merged:
        raise WordError("Only spot offers have a band of interruptions, so nothing on demand can match.")
    for name, low in merged.items():
        if name.startswith("min_") and low > merged.get(high := f"max_{name[4:]}", low):
            raise WordError(f"{name} ({low}) is above {high} ({merged[high]}), so nothing can match.")
    return cast(Filters, merged)


def _fold(word: str) -> str:
    return re.sub(r"[ _-]", "", word.lower())


def _amount(text: str) -> float:
    top, _, bottom = text.partition("/")
    return float(top) / int(bottom or 1)


def _range(text: str, field: str) -> dict[str, float] | None:
    """The bounds that `8`, `8+`, `4..8` or `..8` stands for, or None for other text."""
    found = _RANGE.fullmatch(text)
    if found is None:
        return None
    ends = {"min": found[1] or found[3], "max": found[4] or (None if found[2] else found[1])}
    return {f"{side}_{field}": _amount(end) for side, end in ends.items() if end}


def _memory(text: str) -> dict[str, float] | None:
    bare, units = _GIGABYTES.subn("", text)
    return _range(bare, "gpu_memory") if units else None


def _location(word: str) -> Mapping[str, Any] | None:
    label, _, value = word.partition(":")
    if value and label.lower() == "location":
        try:
            return {"location": [places.known_location(value)]}
        except ValueError as error:
            raise WordError(f"That is an {error}") from None
    place = places.location(word)
    if place and word.lower() in _DOUBTFUL_CODES and not word.isupper():
        name = places.title(place)
        also = " To leave something out, write not:aws." if word.lower() == "no" else ""
        raise WordError(f"{word!r} is not clear here. For {name}, write {name.lower()} or location:{word}.{also}")
    return {"location": [place]} if place else None


def _interruption(value: str) -> Mapping[str, Any]:
    try:
        return {"max_interruption": read_limit(value)}
    except ValueError as error:
        raise WordError(f"That is no filter: {error}.") from None


def _about_aside(word: str) -> str:
    advice = {"spot": "Write it as a word of its own.", "nvlink": "For cards on an NVLink board, write sxm."}
    return f"{word!r} is no part of a GPU's name. {advice.get(word, 'No filter asks for it, so leave it out.')}"


class _Reading:
    def __init__(self, providers: Iterable[str], names: Mapping[str, Iterable[str]]) -> None:
        self._names = {field: list(values) for field, values in names.items()}
        self.providers = self._names["provider"] = sorted({*providers, *self._names.get("provider", ())})
        self._parts: list[Any] = []
        self._counts: set[tuple[tuple[str, float], ...]] = set()  # one for each model named

    def filters(self) -> Filters:
        counts = {item for part in self._parts for item in part.items() if item[0].endswith("gpu_count")}
        if len(self._counts) > 1 or len(counts) > len(dict(counts)):
            raise WordError("One query takes one GPU count: write A100:8 H100:8, or a100 h100 8x.")
        return combine(*self._parts)

    def take(self, rest: list[str]) -> None:
        """Read the next phrase, and take its words from the list."""
        word, low = rest[0], rest[0].lower()
        if low in _FILLER:
            del rest[0]
        elif low == "or":
            del rest[0]
            if not self._kinds(0) & self._next_kinds(rest):
                raise WordError("'or' stands between two of a kind, as in a100 or h100. Different kinds must all hold.")
        elif low in _PREPOSITIONS:
            self._preposition(rest.pop(0), rest)
        elif side := phrases.LIMITS.get(low):
            if "".join(rest[1:2]).isdigit() and "".join(rest[2:3]).lower() in ("gpu", "gpus"):
                raise WordError(f"{word!r} limits the price. For a number of GPUs, write 8x, 8+x or A100:2..4.")
            self._price(word, side, "".join(rest[1:2]))
            del rest[:2]
        else:
            phrase = phrases.take_count(rest) or (rest.pop(0) if self._plain(word) else phrases.take_name(rest))
            self._parts.append(self._phrase(phrase))

    def _kinds(self, start: int) -> set[str]:
        return {name for part in self._parts[start:] for name in part}

    def _next_kinds(self, rest: list[str]) -> set[str]:
        """Read on to the next filter, and return the names that it sets."""
        start = len(self._parts)
        while rest and len(self._parts) == start:
            self.take(rest)
        return self._kinds(start)

    def _preposition(self, word: str, rest: list[str]) -> None:
        """Read on after `in` or `at`. Where it leads nowhere, or stands among countries, it has to be a country."""
        before = self._kinds(-1)
        after = set() if rest and rest[0].lower() in ("or", "and") else self._next_kinds(rest)
        if not after or "location" in before & after or (word.isupper() and not after & _SOMEWHERE):
            self._parts.append(self._phrase(word))

    def _price(self, word: str, side: str, amount: str) -> None:
        found = _PRICE.fullmatch(amount.lower())
        if found is None:
            also = f" {_RATE_ADVICE}" if amount.endswith("%") else ""
            raise WordError(f"{word!r} takes US dollars per GPU and hour, as in: {word} 2.50.{also}")
        self._parts.append({f"{side}_price_per_gpu": Decimal(found[1].replace(",", "."))})

    def _phrase(self, word: str) -> Mapping[str, Any]:
        part = self._plain(word) or self._excluded(word) or self._gpu(word) or _location(word) or self._named(word)
        if part is None:
            raise WordError(self._complaint(word))
        return part

    def _excluded(self, word: str) -> Mapping[str, Any] | None:
        label, _, value = word.partition(":")
        if label.lower() != "not":
            return None
        place = places.location(value)
        part = {"location": [place]} if place else self._plain(value) or _location(value) or self._named(value)
        if part is None or not part.keys() <= {"location", "region", "provider"}:
            what = f"{value[:60]!r} is none of these" if value else "write it with a colon and no space"
            raise WordError(f"'not:' leaves out a place, a region or a provider, as in not:china or not:aws; {what}.")
        return {f"exclude_{name}": values for name, values in part.items()}

    def _plain(self, word: str) -> Mapping[str, Any] | None:
        low, folded = word.lower(), _fold(word)
        # A cloud's short name will do: lambda, vast.
        clouds = [name for name in self.providers if _fold(name) == folded] or [
            name for name in self.providers if len(folded) > 3 and name.startswith(folded)
        ]
        if len(clouds) == 1:
            return {"provider": clouds}
        for keyword, (name, value) in _KEYWORDS.items():
            if _fold(keyword) == folded:
                return {name: [value] if isinstance(value, str) else value}
        label, _, value = word.partition(":")
        if value and label.lower() in _LABELS:
            return {_LABELS[label.lower()]: [value]}
        if value and label.lower() == "interruption":
            return _interruption(value)
        if count := _COUNT.fullmatch(low):
            return _range(count[1] or count[2], "gpu_count")
        return _memory(low)

    def _gpu(self, word: str) -> Mapping[str, Any] | None:
        name, *details = word.split(":")
        counted = _COUNTED.fullmatch(name.lower())
        if counted and stated(bare := counted["first"] or counted["last"]):
            name, details = bare, [*details, counted["before"] or counted["after"]]
        if not stated(name) and name.lower() not in map(str.lower, self._names.get("gpu_name", ())):
            return None
        if stated(name) and (asides := asides_in(name)):
            raise WordError(_about_aside(asides[0]))
        count: dict[str, float] = {}
        if (number := count_in(name)) is not None:  # h100-8x
            count = {"min_gpu_count": number, "max_gpu_count": number}
            self._parts.append(dict(count))
        for detail in details:
            found = _memory(detail.lower()) or _range(detail, "gpu_count")
            if found is None or found.get("max_gpu_count") == 0:
                raise WordError(
                    f"After the colon in {word!r} comes a count or a size: {name}:8, {name}:2+, {name}:80GB."
                )
            count |= {bound: value for bound, value in found.items() if bound.endswith("count")}
            self._parts.append(found)
        self._counts.add(tuple(count.items()))
        return {"gpu_name": [name]}

    def _named(self, word: str) -> Mapping[str, Any] | None:
        low = word.lower()
        for field in ("region", "zone", "instance_name"):
            if low in map(str.lower, self._names.get(field, ())):
                return {field: [word]}
        if "*" in word or "?" in word:
            return {"instance_name" if "." in word or "_" in word else "region": [word]}
        is_a_region = _REGION.fullmatch(low) or any(low == region for _, region in places.regions())
        return {"region": [word]} if is_a_region else None

    def _complaint(self, word: str) -> str:
        from difflib import get_close_matches

        name = word.partition(":")[0]
        if asides_in(name) == [name.lower()]:
            return _about_aside(name.lower())
        if name.lower().startswith(("interruption", "eviction", "preemption")):
            return f"{name[:60]!r} is no filter by itself. {_RATE_ADVICE}"
        if name.lower() in ("except", "without", "exclude", "excluding"):
            return f"{name!r} is no filter. To leave something out, write not:china or not:aws."
        card = stated(re.sub(r"(?i)[ _-]\d+ ?gi?b?$", "", name))
        if card and (sizes := models()[card.name].memories):
            return f"No {card.name} is a {name!r}: it comes with {' or '.join(f'{size:g}' for size in sizes)} GB."
        if _RANGE.fullmatch(word.removeprefix("$")):
            return f"{word!r} could be a count, a size or a price. Write 8x, 80GB or under 2.50."
        typed = _fold(name).replace("o", "0")  # A1OO
        known = [*models(), *_KEYWORDS, "under", "over", *(each for names in self._names.values() for each in names)]
        known += [*places.continents(), *(country.name for country in places.countries().values())]
        spellings = {_fold(each).replace("o", "0"): each for each in reversed(known)}
        close = get_close_matches(typed, spellings, n=5, cutoff=0.65)
        close.sort(key=lambda each: sorted(each) != sorted(typed))  # swapped letters are the commonest slip
        hint = f"Did you mean {spellings[close[0]]!r}?" if close else f"Try words such as: {EXAMPLES}."
        return f"{word[:60]!r} is no known GPU, provider, place or filter. {hint}"
