"""Reads the GPUs that a machine's name states, as `gpu_8x_h100_sxm5`, `8A100.176V` and `H100-SXM-2-80G` do."""

import re
from functools import lru_cache
from typing import NamedTuple

from gpuradar.offers.names import Card, identify, stated

_WORD = re.compile(r"[a-z0-9]+")
_COUNT = re.compile(r"(\d{1,2})(?:x|x?gpus?)|x(\d{1,2})")
_COUNT_FIRST = re.compile(r"(\d{1,2})x?([a-z]+\d\w*)")
_COUNT_LAST = re.compile(r"(\w+)x(\d{1,2})")
_GPU_WORD = re.compile(r"(?:\d+x?|v)?gpus?\d*")
_DENIED = re.compile(r"(?<![a-z0-9])(?:no|non|without|0x?)[^a-z0-9]?gpu")
_SIZE = re.compile(r"(\d{1,3})gb?")
_LONG_NUMBER = re.compile(r"\d{3}")
_BARE_COUNTS = ("1", "2", "3", "4", "8")  # any other number after a card's name is its host's RAM or cores
_MOST_WORDS = 6  # in a card's name


class Named(NamedTuple):
    card: Card | None = None
    gpu_count: int | None = None
    is_clear: bool = False  # whether the name alone shows that the machine has GPUs: an `A2` may be a CPU series


@lru_cache(maxsize=8192)
def gpus_in(name: str) -> Named:
    """What the name says, matched in whole words."""
    if _DENIED.search(name.lower()):
        return Named()
    whole = _WORD.findall(name.lower())
    says_gpu = any(map(_GPU_WORD.fullmatch, whole))
    words = [part for word in whole for part in _apart(word)]
    counts = {int(found[1] or found[2]) for word in words if (found := _COUNT.fullmatch(word))}
    card, rest = _card_among([word for word in words if not _COUNT.fullmatch(word)])
    if not counts and rest and rest[0] in _BARE_COUNTS:
        counts = {int(rest[0])}
    is_slice = "mig" in words and not (card and card.share < 1)
    count = counts.pop() if len(counts) == 1 and not is_slice else None
    is_telling = card is not None and card.name != "A2" and bool(count or _LONG_NUMBER.search(card.name))
    return Named(card, count or None, says_gpu or (is_telling and "cpu" not in words))


def _apart(word: str) -> list[str]:
    """The word, or the count and the card that are written as one."""
    if (first := _COUNT_FIRST.fullmatch(word)) and stated(first[2]):
        return [f"{first[1]}x", first[2]]
    if last := _COUNT_LAST.fullmatch(word):
        # In mi300x8 one x serves twice.
        return [f"{last[1]}x" if not stated(last[1]) and stated(f"{last[1]}x") else last[1], f"x{last[2]}"]
    return [word]


def _card_among(words: list[str]) -> tuple[Card | None, list[str]]:
    """The card that the longest run of words spells, and the words after it."""
    for length in range(min(len(words), _MOST_WORDS), 0, -1):
        for start in range(len(words) - length + 1):
            run, rest = words[start : start + length], words[start + length :]
            if not all(map(str.isdigit, run)) and stated(text := " ".join(run)):
                size = next((int(found[1]) for word in rest if (found := _SIZE.fullmatch(word))), None)
                return identify(text, size), rest
    return None, []
