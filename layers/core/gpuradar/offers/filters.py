"""The filters that queries and rules share. Names and meanings follow gpuhunt's where it has them."""

from collections.abc import Callable, Container, Iterable
from decimal import Decimal
from functools import cache
from operator import attrgetter, ge, le
from typing import Any, TypedDict, Unpack

from gpuradar.offers.accelerators import model, model_names
from gpuradar.offers.offer import Offer

Test = Callable[[Offer], bool]
Words = str | Iterable[str] | None
Number = float | Decimal | None
Capability = str | float | tuple[int, int] | None


class Filters(TypedDict, total=False):
    provider: Words
    instance_name: Words  # this and the next three take patterns: `p4d.*`
    region: Words
    zone: Words
    variant: Words
    location: Words  # a country, EU or a continent
    exclude_location: Words
    exclude_region: Words
    exclude_provider: Words
    spot: bool | None
    availability: Words
    cpu_arch: Words
    gpu_name: Words
    gpu_vendor: Words
    gpu_form: Words
    fabric: Words  # infiniband, efa, roce, gpudirect, rdma or any
    min_cpu: Number
    max_cpu: Number
    min_memory: Number
    max_memory: Number
    min_disk_size: Number
    max_disk_size: Number
    min_gpu_count: Number
    max_gpu_count: Number
    min_gpu_memory: Number
    max_gpu_memory: Number
    min_total_gpu_memory: Number
    max_total_gpu_memory: Number
    min_compute_capability: Capability
    max_compute_capability: Capability
    min_peak_tflops: Number
    max_peak_tflops: Number
    min_fabric_gbit_s: Number
    max_fabric_gbit_s: Number
    min_price: Number
    max_price: Number
    min_price_per_gpu: Number
    max_price_per_gpu: Number
    max_interruption: str | Number  # a percentage or a band; only spot offers have one
    allowed_flags: Container[str] | None  # dstack's: an offer with any other flag is left out


_ALL = tuple(Filters.__annotations__)
NAMES = tuple(name for name in _ALL if name != "allowed_flags")  # those on an offer's own fields
CHOICES = {
    "availability": ("available", "unavailable", "unknown"),
    "cpu_arch": ("x86", "arm"),
    "gpu_form": ("sxm", "pcie"),
    "fabric": ("infiniband", "ib", "efa", "roce", "rdma", "gpudirect", "gpudirect-tcpx", "gpudirect-tcpxo", "any"),
}
_PATTERNS = ("instance_name", "region", "zone", "variant")
# The filters that a provider and a region alone decide.
ON_PLACE = frozenset({"provider", "region", "location", "exclude_provider", "exclude_region", "exclude_location"})
_ON_WORDS = {"gpu_name", "gpu_vendor", *ON_PLACE, *_PATTERNS, *CHOICES}
_PLAIN_MACHINE = Offer("", "", "", Decimal(1))


class Filter:
    """All the given filters at once. One that is None is not applied; a value that is unknown passes no bound.

    `bands` gives a spot offer's Interruption, for `max_interruption`.
    """

    def __init__(self, bands: Callable[[Offer], Any] | None = None, /, **filters: Unpack[Filters]) -> None:
        if unknown := sorted(filters.keys() - _ALL):
            raise TypeError(f"unknown filter {unknown[0]!r}; the filters are {', '.join(_ALL)}")
        given: dict[str, Any] = {name: value for name, value in filters.items() if value is not None}
        given |= {name: _words(name, value) for name, value in given.items() if name in _ON_WORDS}
        self.tests = {name: _test(name, given[name], bands) for name in _ALL if name in given}
        self._given, self._bands = given, bands
        if given.get("min_gpu_count") == 0:  # as in gpuhunt: "this GPU, or none at all"
            for name in filter(_is_about_the_card, self.tests):
                self.tests[name] = _or_no_card(self.tests[name])

    def __call__(self, offer: Offer) -> bool:
        for test in self.tests.values():  # noqa: SIM110, since a generator would cost more than the tests
            if not test(offer):
                return False
        return True

    def select(self, offers: Iterable[Offer]) -> list[Offer]:
        return passing(self.tests.values(), offers)

    def covers(self, provider: str) -> bool:
        """Whether any of this provider's offers could match."""
        offer = _PLAIN_MACHINE._replace(provider=provider)
        return all(self.tests[name](offer) for name in ("provider", "exclude_provider") if name in self.tests)

    @property
    def needs_accelerator(self) -> bool:
        """Whether no CPU machine can match, so that their far larger files need not be read."""
        return not all(test(_PLAIN_MACHINE) for name, test in self.tests.items() if name.endswith(_GPU_SUFFIXES))

    @property
    def asks_for_cpu_machines(self) -> bool:
        """Whether it names a machine type or a GPU count of 0, and a CPU machine could pass.

        Rules, histories and /gpu count CPU machines only then, since they would always be the cheapest.
        """
        counts = (self._given.get("min_gpu_count"), self._given.get("max_gpu_count"))
        return bool(self._given.get("instance_name") or 0 in counts) and not self.needs_accelerator

    @property
    def models(self) -> set[str] | None:
        """The GPU names that can pass, in lower case, or None if it names none."""
        return {_card(word)[0] for word in self._given["gpu_name"]} if "gpu_name" in self._given else None

    def without(self, *names: str) -> "Filter":
        return Filter(self._bands, **{name: value for name, value in self._given.items() if name not in names})

    def with_bands(self, bands: Callable[[Offer], Any]) -> "Filter":
        return Filter(bands, **self._given) if "max_interruption" in self._given else self


def passing(tests: Iterable[Test], offers: Iterable[Offer]) -> list[Offer]:
    for test in tests:
        offers = filter(test, offers)
    return list(offers)


_CARD_SUFFIXES = ("gpu_name", "gpu_vendor", "gpu_form", "gpu_count", "gpu_memory", "compute_capability", "tflops")
_GPU_SUFFIXES = (*_CARD_SUFFIXES, "price_per_gpu", "fabric", "fabric_gbit_s", "interruption")


def _is_about_the_card(name: str) -> bool:
    return name.endswith(_CARD_SUFFIXES)


def _or_no_card(test: Test) -> Test:
    return lambda offer: offer.gpu_name is None or test(offer)


def _words(name: str, value: Any) -> list[str]:
    words = list(value) if isinstance(value, Iterable) and not isinstance(value, str) else [value]
    if not all(isinstance(word, str) for word in words):
        raise ValueError(f"{name} takes text or a list of texts, not {value!r}")
    return words


def _test(name: str, value: Any, bands: Callable[[Offer], Any] | None = None) -> Test:
    if name == "max_interruption":
        from gpuradar.offers.interruption_limit import within

        return within(value, bands)
    if name.startswith(("min_", "max_")):
        return _bound(name, value)
    if name.startswith("exclude_"):
        is_named = _test(name.removeprefix("exclude_"), value)
        return lambda offer: not is_named(offer)
    if name == "location":
        return _located(value)
    if name == "allowed_flags":
        return _only_flags(value)
    if name == "spot":
        if value not in (True, False):
            raise ValueError(f"spot is True, False or None, not {value!r}")
        return lambda offer: offer.spot == value
    if name == "gpu_name":
        return _any_card(value)
    wanted = {word.lower() for word in value}
    if name in CHOICES and (wrong := sorted(wanted - set(CHOICES[name]))):
        raise ValueError(f"{name} is one of {', '.join(CHOICES[name])}, not {wrong[0]!r}")
    if name == "fabric":
        return _joined_by(wanted)
    matches = _patterns(wanted) if name in _PATTERNS else wanted.__contains__

    @cache
    def accepts(text: str | None) -> bool:
        return text is not None and matches(text.lower())

    field = attrgetter(name)
    return lambda offer: accepts(field(offer))


def _patterns(wanted: set[str]) -> Callable[[str], bool]:
    from gpuradar.offers.regions import in_scope, is_pattern

    patterns = list(filter(is_pattern, wanted))  # each costs a regular expression, which a plain name does without
    return lambda text: text in wanted or in_scope(text, patterns)


def _located(locations: list[str]) -> Test:
    from gpuradar.offers.places import countries_in

    codes = countries_in(locations)
    return lambda offer: offer.country in codes


def _joined_by(words: set[str]) -> Test:
    from gpuradar.offers.hardware import fabrics_called

    names = fabrics_called(words)
    return lambda offer: offer.fabric in names


def _only_flags(allowed: Any) -> Test:
    from gpuradar.offers.flags import flags

    if isinstance(allowed, str):  # or `in` would look for a substring
        allowed = allowed.split()
    if not isinstance(allowed, Container):
        raise ValueError(f"allowed_flags takes a list or a set of flags, not {allowed!r}")
    return lambda offer: all(flag in allowed for flag in flags(offer))


def _any_card(words: list[str]) -> Test:
    wanted = [_card(word) for word in words]

    @cache
    def accepts(name: str | None, *details: object) -> bool:
        return name is not None and any(
            name.lower() == card[0] and all(asked in (None, has) for asked, has in zip(card[1:], details, strict=True))
            for card in wanted
        )

    return lambda offer: accepts(offer.gpu_name, offer.gpu_memory, offer.gpu_form, offer.gpu_count)


def _card(word: str) -> tuple[str, float | None, str | None, float | None]:
    """The name, memory, form and count that a word asks for. A name outside our table stands for itself."""
    if word.lower() not in model_names():
        from gpuradar.offers.names import count_in, stated

        if card := stated(word):
            return card.name.lower(), card.memory, card.form, count_in(word)
    return word.lower(), None, None, None


def _bound(name: str, value: Any) -> Test:
    field, holds = name[4:], ge if name.startswith("min_") else le
    try:
        limit = _limit(field, value)
    except (TypeError, ValueError, ArithmeticError):
        raise ValueError(f"{name} takes a number, not {value!r}") from None
    measure = _MEASURES.get(field) or attrgetter(field)
    unknown_passes = field == "disk_size"  # no fixed disk means that the buyer chooses its size
    return lambda offer: unknown_passes if (found := measure(offer)) is None else holds(found, limit)


def _limit(field: str, value: Any) -> Any:
    if field == "compute_capability":
        major, minor = value if isinstance(value, tuple | list) else _major_minor(str(value))
        return int(major), int(minor)
    exact = Decimal(str(value))
    if exact.is_nan():
        raise ValueError
    return exact if field.startswith("price") else float(exact)


def _major_minor(text: str) -> tuple[str, str]:
    major, dot, minor = text.partition(".")
    return major, minor if dot else "0"


def _total_gpu_memory(offer: Offer) -> float | None:
    if not offer.has_accelerator:
        return 0
    return None if offer.gpu_count is None or offer.gpu_memory is None else round(offer.gpu_count * offer.gpu_memory, 6)


def _compute_capability(offer: Offer) -> tuple[int, int] | None:
    found = model(offer.gpu_name) if offer.gpu_name else None
    return found.compute_capability if found else None


_MEASURES: dict[str, Callable[[Offer], Any]] = {
    "gpu_memory": lambda offer: offer.gpu_memory if offer.has_accelerator else 0,
    "disk_size": attrgetter("fixed_disk"),
    "total_gpu_memory": _total_gpu_memory,
    "compute_capability": _compute_capability,
}
