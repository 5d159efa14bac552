"""Reads the many spellings of an accelerator's name.

A spelling is taken apart into brand, count, size, form and MIG profile. All that is left must be exactly a model's
name or alias, so a new model is never taken for an old one whose name it contains.
"""

import math
import re
from functools import cache, lru_cache
from typing import NamedTuple, TypedDict

from gpuradar.offers.accelerators import GRACE_CHIPS, AcceleratorModel, models, read_table

_BRANDS = {
    **dict.fromkeys(("nvidia", "tesla", "geforce", "quadro", "q"), "nvidia"),
    **dict.fromkeys(("amd", "instinct"), "amd"),
    **dict.fromkeys(("intel", "habana"), "intel"),
    "aws": "aws",
}
_ASIDES = {"spot", "vws", "vf", "nvlink", "oam"}  # they say something, but not which card it is
_FILLER = {"gpu", "gpus", "generation", "tensor", "core", *_ASIDES}
_FORMS = {"sxm": "SXM", "pci": "PCIe"}

# Plan ids wrap the card's name in the host's cores and RAM.
_PLAN = re.compile(
    r"vbm-\d+c-\d+gb-(?:\d+-)?(.+)"  # Vultr
    r"|dedicated \d+ ?gb \+ (.+)|g\d-gpu-([a-z0-9]+)-\d+"  # Linode
    r"|(?:oci|oracle cloud infrastructure)?[ -]*compute - gpu - (.+)"
)
_SEPARATORS = re.compile(r"[\s_\-(),\u00ae\u2122]+")
_GLUED = re.compile(r"\b(?:geforce|gpu|instinct)(?=[a-z]+\d)|\bradeon (?=rx)")
_COUNT = re.compile(r"^\d{1,2} ?[x\u00d7]| (?:[x\u00d7] ?\d{1,2}|\d{1,2}x)$")
_MIG = re.compile(r"\bmig (?:\dg\.)?(\d{1,3}) ?gb\b")
_MEMORY = re.compile(r"(?<![\w.])(\d{1,4}(?:\.\d+)?) ?(?:gib|gb|g)\b")
_MEMORY_TYPE = re.compile(r"\b(?:hbm\de?|gddr\dx?)\b")
_FORM = re.compile(r"(sxm\d?|pci ?e)\b")
# Only on an RTX PRO are these editions of one card: an "RTX 2080 Max-Q" is a laptop part.
_PRO_EDITION = re.compile(r"(rtxpro\d{4})(?:blackwell|maxq|workstation|server|edition|bse|se|wk|ws|s)+")
_GEFORCE_NUMBER = re.compile(r"[2-5]0[5-9]0")

# Error correction and GiB take up to a tenth off a card's nominal size; decimal GB and reserved stacks add less.
_LOWEST, _HIGHEST = 0.88, 1.08
_MIG_SHARES = (1 / 8, 1 / 4, 1 / 2, 1)


class GpuFields(TypedDict):
    gpu_count: float | None
    gpu_name: str
    gpu_memory: float | None
    gpu_vendor: str | None
    gpu_form: str | None


class Card(NamedTuple):
    """What a spelling stands for. For a model that the table lacks, `name` is the raw name and `known` is False."""

    name: str
    memory: float | None = None
    vendor: str | None = None
    form: str | None = None
    known: bool = True
    share: float = 1  # below 1 for a MIG slice

    @property
    def host_arch(self) -> str | None:
        """The host's CPU architecture, for a cloud whose only Arm GPU machines are Grace ones."""
        return "arm" if self.name in GRACE_CHIPS else "x86" if self.known else None

    def fields(self, count: float | None) -> GpuFields:
        """The GPU fields of an Offer with `count` of these: `Offer(..., **card.fields(8))`."""
        return GpuFields(
            gpu_count=None if count is None else count * self.share,
            gpu_name=self.name,
            gpu_memory=self.memory,
            gpu_vendor=self.vendor,
            gpu_form=self.form,
        )


@lru_cache(maxsize=4096)
def identify(raw: str, memory: float | None = None) -> Card:
    """Read a provider's spelling. `memory` is the GB per card that it reports, which picks among a model's sizes.

    A size in the name beats a reported one. A report that fits no size is ignored, as clouds put slices and machine
    totals in that field. It is passed on only where the table has no size to give.
    """
    reported = memory if memory and 0 < memory < math.inf else None
    card = _label(raw) or stated(raw)
    if card is None:
        brands = (_BRANDS[word] for word in _words(raw) if word in _BRANDS)
        return Card(raw, reported, next(brands, None), known=False)
    found = models()[card.name]
    return card._replace(memory=card.memory or _size(found, reported), form=card.form or found.form)


@lru_cache(maxsize=4096)
def stated(raw: str) -> Card | None:
    """The card with only what the text says of it (`a100` has no memory or form), or None if it is not known."""
    card = _parse(_unwrap(raw))
    if card is None and (label := _label(raw)):
        return Card(label.name, vendor=label.vendor)
    return card


def count_in(raw: str) -> float | None:
    """The number of cards that a known card's name states, as `8 x H100` and a MIG slice do."""
    card, found = stated(raw), _COUNT.search(" ".join(_words(_unwrap(raw))))
    if card is None or (found is None and card.share == 1):
        return None
    return (int(re.sub(r"\D", "", found[0])) if found else 1) * card.share


def asides_in(raw: str) -> list[str]:
    """The words of a name that `stated` passes over although they mean something, such as `nvlink`."""
    return [] if _label(raw) else [word for word in _words(raw) if word in _ASIDES]


def is_brand(word: str) -> bool:
    return word.lower() in _BRANDS


def _parse(text: str) -> Card | None:
    text = " ".join(_words(text)).replace("max q", "maxq")  # a lone Q stands for Quadro
    text = _COUNT.sub("", _GLUED.sub("", text))
    text, slices = _take(_MIG, _MEMORY_TYPE.sub(" ", text))
    text, sizes = _take(_MEMORY, text)
    text, forms = _take(_FORM, text)
    words = text.split()
    found = _find([word for word in words if word not in _BRANDS and word not in _FILLER])
    if found is None or any(_BRANDS.get(word, found.vendor) != found.vendor for word in words):
        return None
    if max(len(slices), len(sizes), len(forms)) > 1:
        return None
    card = Card(found.name, vendor=found.vendor, form=_FORMS[forms[0][:3]] if forms else None)
    if sizes:
        written = float(sizes[0])
        size = _nearest(found.memories + found.rare_memories, written) if found.memories else written
        if not size:
            return None  # an "A100 20GB" is a slice or a new card, and must not pass for a whole A100
        card = card._replace(memory=size)
    return _slice(card, found, int(slices[0])) if slices else card


def _slice(card: Card, found: AcceleratorModel, memory: int) -> Card | None:
    """A MIG slice, as its share of the card's memory. None unless exactly one size of card has such a slice."""
    fits = [
        card._replace(memory=size, share=share)
        for size in ((card.memory,) if card.memory else found.memories)
        for share in _MIG_SHARES
        if _nearest((size * share,), memory)
    ]
    return fits[0] if len(fits) == 1 else None


def _size(found: AcceleratorModel, reported: float | None) -> float | None:
    if not found.memories:
        return reported
    if reported and (size := _nearest(found.memories + found.rare_memories, reported)):
        return size
    return found.memories[0] if len(found.memories) == 1 else None


def _nearest(sizes: tuple[float, ...], figure: float) -> float | None:
    near = (size for size in sizes if _LOWEST <= figure / size <= _HIGHEST)
    return min(near, key=lambda size: abs(size - figure), default=None)


def _take(pattern: re.Pattern[str], text: str) -> tuple[str, list[str]]:
    return pattern.sub(" ", text), pattern.findall(text)


def _tidy(raw: str) -> str:
    return " ".join(raw.lower().split())


def _words(text: str) -> list[str]:
    return _SEPARATORS.sub(" ", text.lower()).split()


def _unwrap(raw: str) -> str:
    text = _tidy(raw)
    plan = _PLAN.fullmatch(text)
    return "".join(plan.groups("")) if plan else text


def _key(words: list[str]) -> str:
    # Numbers stay apart, or "A10 0" would be an A100.
    return re.sub(r"(?<!\d) | (?!\d)", "", " ".join(words))


def _find(words: list[str]) -> AcceleratorModel | None:
    key = _key(words)
    if edition := _PRO_EDITION.fullmatch(key):
        key = edition[1]
    elif _GEFORCE_NUMBER.match(key):
        key = "rtx" + key
    return _keys().get(key)


def _label(raw: str) -> Card | None:
    return _labels().get(_tidy(raw)) or _labels().get(_unwrap(raw))


@cache
def _keys() -> dict[str, AcceleratorModel]:
    aliases = {row["alias"]: models()[row["name"]] for row in read_table("aliases.csv")}
    return {_key(_words(name)): found for name, found in (aliases | models()).items()}


@cache
def _labels() -> dict[str, Card]:
    return {
        _tidy(row["label"]): Card(
            row["name"],
            int(row["memory"]) if row["memory"] else None,
            models()[row["name"]].vendor,
            row["form"] or None,
        )
        for row in read_table("labels.csv")
    }
