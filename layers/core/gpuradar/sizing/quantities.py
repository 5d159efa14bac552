"""Parameter counts, sizes and number formats, as people write them."""

from __future__ import annotations

import math
import re
from functools import cache
from typing import NamedTuple

from gpuradar.errors import InputError
from gpuradar.inputs import values
from gpuradar.inputs.spelling import did_you_mean, fold, narrow, quoted
from gpuradar.offers.accelerators import read_table

GIB = 2**30

_SCALES = {"k": 3, "thousand": 3, "m": 6, "million": 6, "b": 9, "bn": 9, "billion": 9, "t": 12, "trillion": 12}
_FEWEST_BARE_PARAMETERS = 10_000
_LARGEST = 10**16


class Dtype(NamedTuple):
    name: str
    bits: int
    compute_capability: tuple[int, ...]
    native: tuple[int, ...] = ()  # an older card holds the weights in this format, and computes in 16 bits

    @property
    def quantised(self) -> bool:
        return self.bits < 16


def table(filename: str) -> list[dict[str, str]]:
    return read_table(filename, "gpuradar.sizing")


@cache
def _dtypes() -> dict[str, Dtype]:
    return {
        fold(word): Dtype(row["name"], int(row["bits"]), _version(row["compute_capability"]), _version(row["native"]))
        for row in table("dtypes.csv")
        for word in (row["name"], *row["aliases"].split())
    }


def _version(text: str) -> tuple[int, ...]:
    return tuple(int(part) for part in text.split(".") if part)


def known_dtype(word: str) -> Dtype | None:
    return _dtypes().get(fold(word).removeprefix("torch."))


def dtype(word: str) -> Dtype:
    if found := known_dtype(word):
        return found
    names = list(dict.fromkeys(each.name for each in _dtypes().values()))
    raise InputError(f"{quoted(word)} is not a dtype.{did_you_mean(word, names)} The dtypes are {', '.join(names)}.")


def parameters(value: object) -> int:
    """A parameter count, from `70B`, `350M`, `1.5 billion` or `7e9`."""
    text = _plain(value)
    if re.match(r"\d+ ?[x\u00d7*] ?\d", text):
        raise InputError(f"{quoted(value)} does not give the total, as experts share layers. Write it like 46.7B.")
    digits, unit = _split(text, "|".join(_SCALES))
    amount = _scaled(digits, 10 ** _SCALES.get(unit, 0), value, "a parameter count. Write it like 70B or 350M")
    if not unit and amount < _FEWEST_BARE_PARAMETERS:
        raise InputError(f"{quoted(value)} parameters is too few to be meant. Add the unit, like {digits}B.")
    return amount


def size(value: object) -> int:
    """A size in bytes. `13GB` is 13 x 10^9, as hubs count; `13GiB`, `13G` as du prints it, and `13` are 13 x 2^30."""
    digits, unit = _split(_plain(value), "[kmgt](?:ib?|b)?|bytes")
    power = 0 if unit == "bytes" else "kmgt".index(unit[:1] or "g") + 1
    base = 1000 if unit[1:] == "b" else 1024
    return _scaled(digits, base**power, value, "a size. Write it like 13GB, 12GiB or 500MB")


def tokens(value: object) -> int:
    """A number of tokens, from `8192` or `8k`, where k is 1,024."""
    digits, unit = _split(_plain(value), "k|m")
    if digits == "0":
        return 0
    if re.fullmatch(r"\d{1,3}(,\d{3})+", digits) and not unit:  # tokens have no fractions
        digits = digits.replace(",", "")
    return _scaled(digits, {"k": 2**10, "m": 2**20, "": 1}[unit], value, "a length. Write it like 8192 or 8k")


def gib(amount: float) -> str:
    return f"{amount / GIB:,.{1 if amount >= 10 * GIB else 2}f} GiB"


def short_count(count: int) -> str:
    scale, unit = next(pair for pair in ((1e12, "T"), (1e9, "B"), (1e6, "M"), (1e3, "K"), (1, "")) if count >= pair[0])
    return f"{count / scale:.{4 if count / scale >= 999.5 else 3}g}{unit}"


def _plain(value: object) -> str:
    return " ".join(narrow(str(value)).lower().split())


def _split(text: str, units: str) -> tuple[str, str]:
    found = re.fullmatch(rf"(.*?) ?({units})", text)
    return (found[1], found[2]) if found else (text, "")


def _scaled(digits: str, scale: int, value: object, expected: str) -> int:
    try:
        amount = values.number(digits) * scale
    except InputError:
        if values.either_way(digits) == digits:
            raise
        raise InputError(f"{quoted(value)} is not {expected}.") from None
    if not 0 < amount < _LARGEST:
        raise InputError(f"{quoted(value)} is {'too large' if amount > 0 else 'not above 0'}. It has to be {expected}.")
    return math.ceil(amount)
