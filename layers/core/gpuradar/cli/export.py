"""gpuradar export"""

import hashlib
import sys
from collections import Counter
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from gpuradar.catalog.exports import gpuhunt, prometheus, saving, skypilot, tables
from gpuradar.catalog.exports.bundle import Bundle
from gpuradar.catalog.privacy import is_private, public
from gpuradar.catalog.reader import Catalog
from gpuradar.cli.filter_options import VersionOption, open_catalog, with_filters
from gpuradar.cli.options import JsonOption, StackOption, StoreOption, store_location
from gpuradar.cli.output import note, print_json, warn
from gpuradar.clock import utcnow
from gpuradar.errors import GpuradarError, InputError
from gpuradar.offers.filters import Filter, Filters
from gpuradar.offers.offer import Offer
from gpuradar.wording import counted

STANDARD_OUTPUT = Path("-")


class Format(StrEnum):
    GPUHUNT = "gpuhunt"
    GPUHUNT_V1 = "gpuhunt-v1"
    SKYPILOT = "skypilot"
    CSV = "csv"
    JSON = "json"
    PROMETHEUS = "prometheus"


@with_filters()
def export(
    filters: Filters,
    form: Annotated[Format, typer.Option("--format", "-f", case_sensitive=False, help="What to write.")],
    output: Annotated[
        Path | None,
        typer.Option(
            "--output",
            "-o",
            help="A file for csv, json and prometheus, a folder for the others.",
            show_default="standard output, or ./FORMAT-export",
        ),
    ] = None,
    force: Annotated[bool, typer.Option("--force", help="Replace even a file that is not an earlier export.")] = False,
    version: VersionOption = None,
    store: StoreOption = None,
    stack: StackOption = None,
    as_json: JsonOption = False,
) -> None:
    is_one_file = form in (Format.CSV, Format.JSON, Format.PROMETHEUS)
    output = output or (STANDARD_OUTPUT if is_one_file else Path(f"{form}-export"))
    if output == STANDARD_OUTPUT and not is_one_file:
        raise InputError(f"the {form} format is several files: give --output a folder")
    if output == STANDARD_OUTPUT and as_json and form != Format.JSON:
        what = "CSV" if form == Format.CSV else "metrics"
        raise InputError(f"with --json, standard output cannot hold the {what} too: give --output a file")
    if output != STANDARD_OUTPUT and not stack:
        _refuse_the_stores_own(output, store_location(store))
    catalog = open_catalog(store, stack, version)
    offers = _public(catalog, catalog.query(**filters))

    if is_one_file:
        data, rows = _metrics(catalog, offers, filters) if form == Format.PROMETHEUS else _table(form, offers)
        if output == STANDARD_OUTPUT:
            sys.stdout.buffer.write(data)
            sys.stdout.flush()  # at exit, a fault would go unexplained
            return
        files = {output: data}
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


def _table(form: Format, offers: list[Offer]) -> tuple[bytes, int]:
    return tables.to_csv(offers) if form == Format.CSV else tables.to_json(offers), len(offers)


def _metrics(catalog: Catalog, offers: list[Offer], filters: Filters) -> tuple[bytes, int]:
    """The text, and its number of samples. With no offer it still has the clouds' ages, which may be the reason."""
    if not any(offer.has_accelerator for offer in offers):
        note("No GPU offer matches, so there is no price or stock to export.")
    wanted, now = Filter(**filters), utcnow()
    clouds = [
        cloud
        for cloud in catalog.checks.clouds()
        if wanted.covers(cloud.provider) and not is_private(cloud.provider, catalog.manifest)
    ]
    gauges = prometheus.gauges(offers, clouds, catalog.checks, min(catalog.as_of or now, now))
    return prometheus.to_text(gauges), sum(len(gauge.samples) for gauge in gauges)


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
