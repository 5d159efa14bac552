"""gpuradar export"""

import hashlib
import sys
from collections import Counter
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from gpuradar.catalog.exports import gpuhunt, saving, skypilot, tables
from gpuradar.catalog.exports.bundle import Bundle
from gpuradar.catalog.privacy import is_private, public
from gpuradar.catalog.reader import Catalog
from gpuradar.cli.filter_options import VersionOption, open_catalog, with_filters
from gpuradar.cli.options import JsonOption, StackOption, StoreOption, store_location
from gpuradar.cli.output import note, print_json, warn
from gpuradar.errors import GpuradarError, InputError
from gpuradar.offers.filters import Filters
from gpuradar.offers.offer import Offer
from gpuradar.wording import counted

STANDARD_OUTPUT = Path("-")


class Format(StrEnum):
    GPUHUNT = "gpuhunt"
    GPUHUNT_V1 = "gpuhunt-v1"
    SKYPILOT = "skypilot"
    CSV = "csv"
    JSON = "json"


@with_filters()
def export(
    filters: Filters,
    form: Annotated[Format, typer.Option("--format", "-f", case_sensitive=False, help="What to write.")],
    output: Annotated[
        Path | None,
        typer.Option(
            "--output",
            "-o",
            help="A file for csv and json, a folder for the others.",
            show_default="standard output, or ./FORMAT-export",
        ),
    ] = None,
    force: Annotated[bool, typer.Option("--force", help="Replace even a file that is not an earlier export.")] = False,
    version: VersionOption = None,
    store: StoreOption = None,
    stack: StackOption = None,
    as_json: JsonOption = False,
) -> None:
    is_table = form in (Format.CSV, Format.JSON)
    output = output or (STANDARD_OUTPUT if is_table else Path(f"{form}-export"))
    if output == STANDARD_OUTPUT and not is_table:
        raise InputError(f"the {form} format is several files: give --output a folder")
    if output == STANDARD_OUTPUT and as_json and form == Format.CSV:
        raise InputError("with --json, standard output cannot hold the CSV too: give --output a file")
    if output != STANDARD_OUTPUT and not stack:
        _refuse_the_stores_own(output, store_location(store))
    catalog = open_catalog(store, stack, version)
    offers = _public(catalog, catalog.query(**filters))

    if is_table:
        data = tables.to_csv(offers) if form == Format.CSV else tables.to_json(offers)
        if output == STANDARD_OUTPUT:
            sys.stdout.buffer.write(data)
            return
        files, rows = {output: data}, len(offers)
    else:
        bundle = _bundle(form, catalog, offers, filtered=any(value is not None for value in filters.values()))
        note_left_out(bundle.left_out)
        if not bundle.rows:  # these clients take an empty catalog in place of a good one, and say nothing
            raise GpuradarError(f"no offer is left to export as {form}, so nothing was written")
        for warning in bundle.warnings:
            warn(warning)
        files, rows = {output / path: data for path, data in bundle.files.items()}, bundle.rows
    saving.save_all(files, force=force)
    if as_json:
        print_json({"version": catalog.version, "format": form, "rows": rows, "files": list(map(str, files))})
    note(f"Wrote {counted(rows, 'row')} of version {catalog.version} to {output}.")


def note_left_out(left_out: Counter[str]) -> None:
    for reason, count in left_out.most_common():
        note(f"Left out {counted(count, 'offer')} with {reason}.")


def _public(catalog: Catalog, offers: list[Offer]) -> list[Offer]:
    for name, count in Counter(offer.provider for offer in offers).items():
        if is_private(name, catalog.manifest):
            note(f"Left out {counted(count, 'offer')} of {name}, whose terms restrict passing its data on.")
    return public(offers, catalog.manifest)


def _bundle(form: Format, catalog: Catalog, offers: list[Offer], *, filtered: bool) -> Bundle:
    if form == Format.SKYPILOT:
        return skypilot.catalogs(offers, catalog.query(provider=list(skypilot.NEED_UNFILTERED)) if filtered else ())
    # A running client does not notice other rows under a version that it has.
    version = catalog.version + (f"-{hashlib.sha256(tables.to_csv(offers)).hexdigest()[:8]}" if filtered else "")
    return gpuhunt.v3(offers, version) if form == Format.GPUHUNT else gpuhunt.v1(offers, version)


def _refuse_the_stores_own(output: Path, store: str) -> None:
    """Refuse an output inside the store: later publishes copy its zips, so a filtered one there would spread."""
    for folder in ("catalog", "gpuhunt", "private", "state"):
        if output.resolve().is_relative_to(Path(store, folder).expanduser().resolve()):
            raise InputError(f"{output} is part of the store, which only a run may write: choose another --output")
