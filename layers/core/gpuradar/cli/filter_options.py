"""The catalog's filters as options, for any command.

@with_filters()
def export(filters: Filters, version: VersionOption = None, store: StoreOption = None, stack: StackOption = None):
    offers = open_catalog(store, stack, version).query(**filters)
"""

import inspect
import re
from collections.abc import Callable, Container, Iterable, Mapping
from functools import cache, wraps
from typing import Annotated, Any, cast

import typer

from gpuradar.catalog.descriptions import subject
from gpuradar.catalog.reader import Catalog
from gpuradar.cli.options import reader, split
from gpuradar.cli.output import note, warn
from gpuradar.errors import GpuradarError, InputError
from gpuradar.inputs.spelling import did_you_mean, fold, quoted
from gpuradar.offers.accelerators import models
from gpuradar.offers.filters import CHOICES, Filter, Filters
from gpuradar.offers.interruption_limit import read_limit
from gpuradar.offers.names import asides_in, stated
from gpuradar.offers.words import WordError, combine, parse
from gpuradar.providers.registry import PROVIDERS

Command = Callable[..., None]
Names = Callable[[], Mapping[str, Iterable[str]]]

VersionOption = Annotated[
    str | None,
    typer.Option("--version", "--at", help="An earlier catalog: a version's id, a time, a day, or an age such as 7d."),
]

_LISTS = {
    "gpu_name": (("--gpu", "--gpu-name", "-g"), "A model: A100, A100:8, a100-80gb, or a size: 80GB."),
    "provider": (("--provider", "-p"), "A cloud, such as aws."),
    "location": (("--location",), "A country (us, Japan), eu, or a continent (europe)."),
    "region": (("--region", "-r"), "A cloud's own name for a region, or a pattern: us-east-*."),
    "zone": (("--zone",), "A zone, or a pattern."),
    "instance_name": (("--instance", "--instance-name"), "A machine type, or a pattern: p4d.*."),
    "variant": (("--variant",), "A tier or another variant, or a pattern."),
    "availability": (("--availability",), "available, unavailable or unknown."),
    "gpu_vendor": (("--gpu-vendor",), "nvidia, amd, google, ..."),
    "gpu_form": (("--gpu-form",), "SXM or PCIe."),
    "fabric": (("--fabric",), "The network between machines: infiniband, efa, roce, rdma (all three), gpudirect, any."),
    "cpu_arch": (("--cpu-arch",), "x86 or arm."),
    "exclude_provider": (("--exclude-provider",), "A cloud to leave out."),
    "exclude_location": (("--exclude-location",), "A country, eu or a continent to leave out."),
    "exclude_region": (("--exclude-region",), "A region, or a pattern, to leave out."),
    "allowed_flags": (("--allowed-flags",), "Leave out offers with any other of dstack's flags."),
}
_BOUNDS = {
    "price": ("USD", "hourly price of the machine"),
    "price_per_gpu": ("USD", "hourly price of one GPU"),
    "gpu_count": ("N", "number of GPUs"),
    "gpu_memory": ("GB", "memory of one GPU"),
    "total_gpu_memory": ("GB", "memory of all GPUs together"),
    "compute_capability": ("N", "CUDA compute capability"),
    "peak_tflops": ("N", "peak TFLOPS of all GPUs together, in dense FP16"),
    "fabric_gbit_s": ("N", "Gbit/s of the machine's fabric"),
    "cpu": ("N", "number of vCPUs"),
    "memory": ("GB", "RAM"),
    "disk_size": ("GB", "disk size"),
}


def open_catalog(store: str | None, stack: str | None, version: str | None = None) -> Catalog:
    """A catalog whose warnings are printed as the command's own."""
    return Catalog(reader(store, stack), version, warn=warn)


def with_filters(*, words: bool = True, without: Container[str] = ()) -> Callable[[Command], Command]:
    """Replace a command's `filters` parameter with an option for each filter.

    `words` also takes filter words as arguments. `without` names the filters to leave out, as is one whose name the
    command has a parameter for.
    """

    def decorate(command: Command) -> Command:
        own = dict(inspect.signature(command, eval_str=True).parameters)
        del own["filters"]
        added = {name: p for name, p in _parameters().items() if name not in without and name not in own}
        if not words:
            added.pop("words", None)

        @wraps(command)
        def run(**given: Any) -> None:
            typed = {name: given.pop(name, None) for name in added}
            command(filters=_read(typed, cache(lambda: _names(given))), **given)

        parameters = [p.replace(kind=p.KEYWORD_ONLY) for p in (*own.values(), *added.values())]
        run.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
        run.__annotations__ = {p.name: p.annotation for p in parameters}
        return run

    return decorate


def spell(name: str, value: object) -> str:
    """A filter as the option that sets it."""
    if name == "spot":
        return "--spot" if value else "--on-demand"
    if isinstance(value, list):
        return f"{_LISTS[name][0][0]} {','.join(value)}"
    return f"--{name.replace('_', '-')} {value:g}{'%' * (name == 'max_interruption')}"


@cache
def _parameters() -> dict[str, inspect.Parameter]:
    def option(kind: Any, *flags: str, panel: str = "Filters", **settings: Any) -> Any:
        return Annotated[kind | None, typer.Option(*flags, rich_help_panel=panel, show_default=False, **settings)]

    said = "Filters in words: a100, A100:8, 80GB, spot, on-demand, in-stock, us, europe, aws, not:china, under 2.50."
    found: dict[str, Any] = {"words": Annotated[list[str] | None, typer.Argument(help=said, show_default=False)]}
    found |= {name: option(list[str], *flags, help=text) for name, (flags, text) in _LISTS.items()}
    found["spot"] = option(bool, "--spot/--on-demand", help="Only one market.")
    found["in_stock"] = option(bool, "--in-stock", help="Only offers known to be in stock.")
    for field, (unit, noun) in _BOUNDS.items():
        for name, side in ((f"min_{field}", "lowest"), (f"max_{field}", "highest")):
            flag, text = f"--{name.replace('_', '-')}", f"The {side} {noun}."
            found[name] = option(str, flag, panel="Bounds", metavar=unit, help=text)
    banded = "Only spot offers whose band of interruptions ends at or below this: 5%, 10%, 15% or 20%."
    found["max_interruption"] = option(str, "--max-interruption", panel="Bounds", metavar="PERCENT", help=banded)
    keyword = inspect.Parameter.KEYWORD_ONLY
    return {name: inspect.Parameter(name, keyword, default=None, annotation=kind) for name, kind in found.items()}


def _names(given: Mapping[str, Any]) -> Mapping[str, Iterable[str]]:
    """The names in the command's catalog, for a word that our tables lack, such as a machine type."""
    try:
        return Catalog(
            reader(given.get("store"), given.get("stack")), given.get("version"), warn=lambda _: None
        ).names()
    except InputError:
        raise
    except GpuradarError:  # the command itself will say so
        return {}


def _read(typed: dict[str, Any], names: Names) -> Filters:
    said = typed.pop("words", None) or []
    stock = Filters(availability=["available"] if typed.pop("in_stock", None) else None)
    lists = {name: split(given) or [] for name in _LISTS if (given := typed.pop(name, None))}
    if empty := [name for name, values in lists.items() if not values and name != "allowed_flags"]:
        raise InputError(f"{_LISTS[empty[0]][0][0]} is empty: give it a value, or leave it out")
    gpus = lists.pop("gpu_name", [])
    plain: dict[str, Any] = {name: [_choice(name, word) for word in values] for name, values in lists.items()}
    plain["spot"] = typed.pop("spot", None)
    for name in sorted(lists.keys() & {"provider", "exclude_provider"}):
        plain[name] = [provider_named(word, names, _LISTS[name][0][0]) for word in lists[name]]
    plain |= {name: _bound(name, text) for name, text in typed.items() if text is not None}
    try:
        filters = combine(_words(said, names), stock, _gpus(gpus, names), cast(Filters, plain))
        Filter(**filters)
    except ValueError as error:
        raise InputError(str(error)) from None
    if said:
        asked = {name: value for name, value in filters.items() if name != "allowed_flags"}
        note(f"Looking for: {subject(asked, 'offers')}.")
    return filters


def _words(said: list[str], names: Names) -> Filters:
    try:
        return parse(said, PROVIDERS)
    except WordError:
        return parse(said, PROVIDERS, names())


def _gpus(values: list[str], names: Names) -> Filters:
    """The filters for --gpu. An unknown name is kept as it is, since a provider may list a model that we lack."""
    understood, raw = [], []
    for value in values:
        try:
            found = parse(value)
        except WordError as error:
            if stated(value) and asides_in(value):  # as a name it would match, less a word that was meant to count
                raise
            listed = {"gpu_name": names().get("gpu_name", ())}
            if ":" in value:
                return parse(values, names=listed)
            if value.lower() not in map(str.lower, listed["gpu_name"]):
                warn(str(error))
            raw.append(value)
        else:
            if not found or not all("gpu_" in name for name in found):
                raise InputError(f"--gpu takes a model or a size, such as A100:8 or 80GB, not {value!r}")
            understood.append(value)
    return combine(parse(understood), Filters(gpu_name=raw or None))


def provider_named(word: str, names: Names, flag: str = "--provider") -> str:
    for provider in PROVIDERS.values():
        if fold(word) in (provider.name, fold(provider.title)):
            return provider.name
    return _one_of(flag, word, {*PROVIDERS, *names().get("provider", ())})


def _choice(name: str, word: str) -> str:
    choices = {model.vendor for model in models().values()} if name == "gpu_vendor" else CHOICES.get(name)
    return _one_of(_LISTS[name][0][0], word, choices) if choices else word


def _one_of(flag: str, word: str, choices: Iterable[str]) -> str:
    known = sorted(choices)
    if word.lower() not in known:
        hint = did_you_mean(word, known) or f" Choose from: {', '.join(known)}."
        raise InputError(f"{flag} {quoted(word)} is not known.{hint}")
    return word.lower()


def _bound(name: str, text: str) -> object:
    from gpuradar.inputs import values  # its patterns are slow to compile, and most queries have no bound

    flag = f"--{name.replace('_', '-')}"
    if name == "max_interruption":
        try:
            return read_limit(text)
        except ValueError as error:
            raise InputError(f"{flag}: {error}") from None
    unit = _BOUNDS[name[4:]][0]
    if name.endswith("gpu_count") and (share := re.fullmatch(r"(\d\d?)/([1-9]\d?)", text)):
        return int(share[1]) / int(share[2])
    read: Any = {"USD": values.money, "GB": values.gigabytes}.get(unit, values.number)
    try:
        amount = read(text)
    except InputError as error:
        raise InputError(f"{flag}: {error}") from None
    if amount < 0:
        raise InputError(f"{flag} cannot be negative")
    return amount if unit == "USD" else float(amount)
