"""Where a region is, and which countries a `location` stands for. A region that the tables lack has no country."""

import re
import unicodedata
from collections.abc import Iterable
from functools import cache, lru_cache
from typing import NamedTuple

from gpuradar.offers.accelerators import read_table

EU = "EU"
_PLACEHOLDERS = ("", "unknown", "global")

# These clouds put the country's code in a region's name.
_SCHEMES = {
    "vastai": r"([a-z]{2})",
    "primeintellect": r"([a-z]{2})(?:-.*)?",
    "shadeform": r"(us)-.+|(?:[a-z]+-)*?([a-z]{3,}|uk)-\d+",
    "runpod": r"(us|ca)-[a-z]{2,3}-\d+|(?:eur?|ap|oc|sea)-([a-z]{2})-\d+",
    "cloudrift": r"(us)-[a-z]+-[a-z]{2}-[a-z]+-\d+|(?:eu|ap)-[a-z]+-([a-z]{2})-[a-z]+-\d+",
}


class Country(NamedTuple):
    code: str  # ISO 3166 alpha-2
    name: str
    continent: str
    in_eu: bool
    other_names: tuple[str, ...]


@cache
def countries() -> dict[str, Country]:
    """Every country by its code."""
    return {
        row["code"]: Country(
            row["code"],
            row["name"],
            row["continent"],
            bool(row["eu"]),
            tuple(filter(None, row["other_names"].split(";"))),
        )
        for row in read_table("countries.csv")
    }


@cache
def regions() -> dict[tuple[str, str], str]:
    """The country's code by provider and region, in lower case."""
    return {(row["provider"], row["region"]): row["country"] for row in read_table("places.csv")}


@lru_cache(maxsize=4096)
def country_of(provider: str, region: str) -> Country | None:
    region = region.lower()
    return countries().get(regions().get((provider, region)) or _named_in(provider, region) or "")


def is_new(provider: str, region: str) -> bool:
    """Whether it is a real region that the tables lack, and not a stand-in for one that the cloud does not name."""
    return region not in _PLACEHOLDERS and "*" not in region and country_of(provider, region) is None


def is_outpost(provider: str, region: str) -> bool:
    """Whether it is a part of another region, and so may lie in another country than its name suggests."""
    return (provider, region.rsplit("-", 2)[0]) in regions()


def possible_regions(provider: str) -> list[str]:
    """The regions that this cloud is known to have. A marketplace may have one in any country."""
    if provider in ("vastai", "primeintellect"):
        return list(countries())
    if provider == "shadeform":
        return [f"{_fold(country.name)}-1" for country in countries().values()]
    if provider == "tensordock":
        return [country.name.lower().replace(" ", "-") for country in countries().values()]
    return [region for cloud, region in regions() if cloud == provider]


def location(text: str) -> str | None:
    """The one spelling of a location (`US`, `EU`, `north-america`), or None if the text is none."""
    if any(map(str.isdigit, text)):  # as in `a100 spot`, which then needs no table read
        return None
    return _spellings().get(_fold(text))


def known_location(text: str) -> str:
    """The one spelling of a location. Raises ValueError for text that is none."""
    if found := location(text):
        return found
    from difflib import get_close_matches

    close = get_close_matches(_fold(text), _spellings(), n=1, cutoff=0.8)
    hint = f"Give a country (US, Japan), EU or a continent ({', '.join(continents())})."
    if close:
        hint = f"Did you mean {title(_spellings()[close[0]])!r}?"
    if "*" in text or any(text.lower() == region for _, region in regions()):
        hint = "A cloud's own name for a place, or a pattern, goes in `region`."
    raise ValueError(f"unknown location {text[:60]!r}. {hint}")


def countries_in(locations: Iterable[str]) -> set[str]:
    """The codes of the countries that lie in any of the locations. Raises ValueError for an unknown one."""
    wanted = set(map(known_location, locations))
    return {
        code
        for code, country in countries().items()
        if code in wanted or country.continent in wanted or (country.in_eu and EU in wanted)
    }


def title(location: str) -> str:
    """A location's name in English, from its one spelling."""
    if location in countries():
        return countries()[location].name
    return location if location == EU else location.replace("-", " ").title()


def continents() -> list[str]:
    return sorted({country.continent for country in countries().values()})


def _named_in(provider: str, region: str) -> str | None:
    if provider == "tensordock":  # country-state-city, or less where one is missing, so Georgia may be the state
        words = region.split("-")
        starts = (location(" ".join(words[:count])) for count in range(len(words), 0, -1))
        return next((code for code in starts if code in countries() and code != "GE"), None)
    found = re.fullmatch(_SCHEMES[provider], region.replace("_", "-")) if provider in _SCHEMES else None
    return location("".join(found.groups(""))) if found else None


def _fold(text: str) -> str:
    if not text.isascii():
        text = "".join(char for char in unicodedata.normalize("NFKD", text) if not unicodedata.combining(char))
    return re.sub(r"^\s*the[\s_-]|[\s_.'-]", "", text.lower())


@cache
def _spellings() -> dict[str, str]:
    found = {_fold(name): name for name in (EU, *continents())} | {"europeanunion": EU}
    for code, country in countries().items():
        found |= {_fold(name): code for name in (country.name, *country.other_names, code)}
    return found
