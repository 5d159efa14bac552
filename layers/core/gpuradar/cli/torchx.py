"""gpuradar torchx"""

import shlex
from collections import defaultdict
from pathlib import Path
from typing import Annotated

import typer

from gpuradar import wording
from gpuradar.cli.filter_options import VersionOption, open_catalog, with_filters
from gpuradar.cli.options import JsonOption, StackOption, StoreOption
from gpuradar.cli.output import note, print_json, print_table, say, warn
from gpuradar.errors import InputError
from gpuradar.offers.filters import Filters
from gpuradar.torchx import NamedResource, named_resources, write_module, write_package
from gpuradar.torchx.source import DEFAULT_NAME


@with_filters()
def torchx(
    filters: Filters,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", metavar="DIR", help="Write a package for pip here.")
    ] = None,
    name: Annotated[
        str | None, typer.Option(help="The name of that package and its module.", show_default="gpuradar_torchx")
    ] = None,
    module: Annotated[
        Path | None, typer.Option(metavar="FILE.py", help="Write only the module for TORCHX_CUSTOM_NAMED_RESOURCES.")
    ] = None,
    unpriced: Annotated[bool, typer.Option("--unpriced", help="Add the EC2 types that have no offer.")] = False,
    version: VersionOption = None,
    store: StoreOption = None,
    stack: StackOption = None,
    as_json: JsonOption = False,
) -> None:
    if output and module:
        raise InputError("give --output or --module, not both: the package holds the module too")
    if name is not None and not output:
        raise InputError("--name names the package that --output writes")
    catalog = open_catalog(store, stack, version)
    found = named_resources(catalog, unpriced=unpriced, **filters)
    resources = list(found.resources.values())
    files = []
    if resources and output:
        files = write_package(resources, output, DEFAULT_NAME if name is None else name)
    elif resources and module:
        files = [write_module(resources, module)]

    if as_json:
        print_json(
            {
                "version": catalog.version,
                "resources": [resource.to_json() for resource in resources],
                "left_out": [{"name": key, "reason": reason} for key, reason in found.left_out.items()],
                "files": [str(file) for file in files],
            }
        )
    found.require_some()
    _warn_of(found.left_out)
    if as_json:
        return
    count = wording.counted(len(resources), "named resource")
    if not files:
        header = ("NAME", "CPU", "GPU", "MEMMB", "BASIS", "DEVICES", "HARDWARE", "$/H", "MARKET", "PLACE")
        second_line = ("HARDWARE", "DEVICES", "BASIS", "MARKET", "PLACE")
        print_table(header, map(_row, resources), ("CPU", "GPU", "MEMMB", "$/H"), second_line)
        note(f"{count}, version {catalog.version}. --output DIR writes them for TorchX.")
        return
    folder = shlex.quote(str(files[0].parent.absolute()))
    say(f"Wrote {count} to {output or module}. In TorchX's environment:")
    if output:
        say(f"  pip install {folder}")
    else:
        say(f"  export PYTHONPATH={folder} TORCHX_CUSTOM_NAMED_RESOURCES={files[0].stem}")
        note("TorchX 0.7.0 ignores that variable, and needs the package from --output.")


def _warn_of(left_out: dict[str, str]) -> None:
    by_reason = defaultdict(list)
    for name, reason in left_out.items():
        by_reason[reason].append(name)
    for reason, (first, *others) in by_reason.items():
        warn(f"left out {first}: {reason}" + (f" (and {len(others)} more; --json lists them)" if others else ""))


def _row(resource: NamedResource) -> tuple[str, ...]:
    offer = resource.offer
    devices = ", ".join(f"{count} {device.rpartition('/')[2]}" for device, count in resource.devices.items())
    sale = ("", "-", "", "")
    if offer:
        sale = (wording.hardware(offer), wording.money(offer.price), offer.market, wording.place(offer))
    sizes = map(str, (resource.cpu, resource.gpu, resource.memMB))
    return (resource.name, *sizes, resource.memory_basis, devices, *sale)
