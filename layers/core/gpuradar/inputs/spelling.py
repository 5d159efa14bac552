"""Compares words as people type them, and suggests the one that was meant."""

from __future__ import annotations

import re
from collections.abc import Iterable
from difflib import get_close_matches

_LONGEST_SHOWN = 60
_FULL_WIDTH = {code: code - 0xFEE0 for code in range(0xFF01, 0xFF5F)}


def narrow(text: str) -> str:
    """The text with ASCII in place of the full-width letters and digits that East Asian keyboards type."""
    return text if text.isascii() else text.translate(_FULL_WIDTH)


def fold(word: str) -> str:
    """The form in which words are compared: `Min Drop`, `min-drop` and `min_drop` all give `mindrop`."""
    return re.sub(r"[\s_-]+", "", narrow(word)).casefold()


def nearest(word: str, choices: Iterable[str]) -> str | None:
    by_fold = {fold(choice): choice for choice in reversed(list(choices))}
    folded = fold(word)
    close = get_close_matches(folded, by_fold, n=5, cutoff=0.65)
    swapped = [choice for choice in close if sorted(choice) == sorted(folded)]  # the commonest slip
    return by_fold[(swapped or close)[0]] if close else None


def did_you_mean(word: str, choices: Iterable[str]) -> str:
    """A sentence to append after a full stop, with its leading space, or "" when nothing is near."""
    found = nearest(word, choices)
    return "" if found is None else f" Did you mean {found!r}?"


def quoted(value: object) -> str:
    """A user's value for a message: short, and with no control character."""
    text = str(value)
    return repr(text if len(text) <= _LONGEST_SHOWN else text[:_LONGEST_SHOWN] + "...")
