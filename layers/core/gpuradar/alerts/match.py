"""A rule's `match`: the catalog's filters, read as people write them and checked for slips."""

from __future__ import annotations

import re
from collections.abc import Callable, Collection
from decimal import Decimal
from typing import Annotated, Any, Self

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, PlainSerializer, PrivateAttr, model_validator

from gpuradar.inputs import values
from gpuradar.inputs.spelling import did_you_mean
from gpuradar.offers.accelerators import models
from gpuradar.offers.filters import CHOICES, Filter
from gpuradar.offers.interruption_limit import Bands, read_limit
from gpuradar.offers.names import stated
from gpuradar.offers.places import known_location
from gpuradar.offers.words import parse
from gpuradar.providers.registry import PROVIDERS

_MACHINE_TYPE = re.compile(r"(?<![^\s,])(?:[a-z][a-z\d-]*\.[a-z\d.-]+|standard_\w+)(?![^\s,])", re.IGNORECASE)


def words(value: object) -> tuple[str, ...]:
    """A list, one word, or words with commas between them. A repeated word counts once."""
    items = value if isinstance(value, list | tuple) else str(value).split(",")
    found = tuple(dict.fromkeys(word for item in items if item is not None and (word := str(item).strip())))
    if not found or isinstance(value, dict | bool) or any(isinstance(item, dict | list) for item in items):
        raise ValueError("expected a name or a list of names")
    return found


def one_of(choices: Collection[str], noun: str) -> Callable[[str], str]:
    def check(word: str) -> str:
        if word.lower() not in choices:
            hint = did_you_mean(word, choices).strip() or f"Choose from: {', '.join(sorted(choices))}."
            raise ValueError(f"unknown {noun} {word!r}. {hint}")
        return word.lower()

    return check


def known_gpu(word: str) -> str:
    """A model in our table. `raw:NAME` asks for one that is not, as its provider spells it."""
    if word.startswith("raw:"):
        if not word.removeprefix("raw:").strip():
            raise ValueError("raw: needs the provider's name for the GPU after it, such as raw:Z900")
        return word
    card = stated(word)
    if card is None:
        if "*" in word:
            raise ValueError("GPU names take no patterns: list the models, like [H100, H200]")
        hint = did_you_mean(word, models())
        raise ValueError(f"unknown GPU {word!r}.{hint} For a model that gpuradar lacks, write raw:{word}")
    sizes = models()[card.name].memories
    if card.memory and sizes and card.memory not in sizes:
        raise ValueError(f"no {card.name} has {card.memory:g} GB; it comes with {' or '.join(map(str, sizes))}")
    return word


def _from_words(text: str) -> dict[str, Any]:
    """The `match` that filter words stand for. With no catalog to ask, a machine type is known by its look."""
    found: dict[str, Any] = dict(parse(text, PROVIDERS, {"instance_name": _MACHINE_TYPE.findall(text)}))
    if not found:
        raise ValueError("these words name no filter: write some, such as `a100 spot us`, or leave `match` out")
    if "gpu_name" in found:
        found["gpu_name"] = [name if stated(name) else f"raw:{name}" for name in found["gpu_name"]]
    # 8 and not 8.0, so that the words and the mapping make the same rule.
    return {name: int(value) if isinstance(value, float) and value % 1 == 0 else value for name, value in found.items()}


def _each(check: Callable[[str], str]) -> BeforeValidator:
    return BeforeValidator(lambda value: tuple(map(check, words(value))))


Words = Annotated[tuple[str, ...], BeforeValidator(words)]
Locations = Annotated[tuple[str, ...], _each(known_location)]
Count = Annotated[Decimal, BeforeValidator(values.number), Field(ge=0)]
Size = Annotated[Decimal, BeforeValidator(values.gigabytes), Field(ge=0)]
Money = Annotated[Decimal, BeforeValidator(values.money), Field(ge=0)]
Rate = Annotated[float, BeforeValidator(read_limit), PlainSerializer(lambda rate: f"{rate:g}%", when_used="json")]

# An offer moves in and out of these as its price, stock and band change, so detectors watch it on both sides of them.
CHANGING = frozenset(
    {"min_price", "max_price", "min_price_per_gpu", "max_price_per_gpu", "availability", "max_interruption"}
)


class Match(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    provider: Words | None = None
    instance_name: Words | None = None
    region: Words | None = None
    zone: Words | None = None
    variant: Words | None = None
    location: Locations | None = None
    exclude_location: Locations | None = None
    exclude_region: Words | None = None
    exclude_provider: Words | None = None
    spot: Annotated[bool, BeforeValidator(values.boolean)] | None = None
    availability: Annotated[tuple[str, ...], _each(one_of(CHOICES["availability"], "availability"))] | None = None
    cpu_arch: Annotated[tuple[str, ...], _each(one_of(CHOICES["cpu_arch"], "architecture"))] | None = None
    gpu_name: Annotated[tuple[str, ...], _each(known_gpu)] | None = None
    gpu_vendor: Annotated[tuple[str, ...], _each(one_of({m.vendor for m in models().values()}, "vendor"))] | None = None
    gpu_form: Annotated[tuple[str, ...], _each(one_of(CHOICES["gpu_form"], "form"))] | None = None
    fabric: Annotated[tuple[str, ...], _each(one_of(CHOICES["fabric"], "fabric"))] | None = None
    min_cpu: Count | None = None
    max_cpu: Count | None = None
    min_memory: Size | None = None
    max_memory: Size | None = None
    min_disk_size: Size | None = None
    max_disk_size: Size | None = None
    min_gpu_count: Count | None = None
    max_gpu_count: Count | None = None
    min_gpu_memory: Size | None = None
    max_gpu_memory: Size | None = None
    min_total_gpu_memory: Size | None = None
    max_total_gpu_memory: Size | None = None
    min_compute_capability: Count | None = None
    max_compute_capability: Count | None = None
    min_peak_tflops: Count | None = None
    max_peak_tflops: Count | None = None
    min_fabric_gbit_s: Count | None = None
    max_fabric_gbit_s: Count | None = None
    min_price: Money | None = None
    max_price: Money | None = None
    min_price_per_gpu: Money | None = None
    max_price_per_gpu: Money | None = None
    max_interruption: Rate | None = None

    _bands: Bands | None = PrivateAttr(None)

    @model_validator(mode="before")
    @classmethod
    def _may_be_words(cls, value: Any) -> Any:
        items = value if isinstance(value, list) else [value]
        is_text = all(isinstance(item, str | int) and not isinstance(item, bool) for item in items)
        return _from_words(", ".join(map(str, items))) if is_text else value

    @model_validator(mode="after")
    def _ranges_are_not_empty(self) -> Self:
        given = self.given()
        if self.spot is False and self.max_interruption:
            raise ValueError("only spot offers have a band for max_interruption, so nothing on demand can match")
        for name, low in given.items():
            if name.startswith("min_") and low > given.get(high := f"max_{name[4:]}", low):
                raise ValueError(f"{name} ({low}) is above {high} ({given[high]}), so nothing can match")
        return self

    def given(self) -> dict[str, Any]:
        return self.model_dump(exclude_none=True)

    def as_filters(self, without: Collection[str] = ()) -> dict[str, Any]:
        """The arguments of a query for the same offers."""
        given = {name: value for name, value in self.given().items() if name not in without}
        if "gpu_name" in given:
            given["gpu_name"] = [name.removeprefix("raw:").strip() for name in given["gpu_name"]]
        return given

    def filter(self, without: Collection[str] = ()) -> Filter:
        return Filter(self._bands, **self.as_filters(without))

    def with_bands(self, bands: Bands) -> Self:
        """A copy whose filters look up interruption bands there."""
        bound = self.model_copy()
        bound._bands = bands
        return bound
