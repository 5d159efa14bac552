"""The options that commands share, and the store that they name."""

import os
from pathlib import Path
from typing import Annotated

import typer

from gpuradar.errors import InputError
from gpuradar.store.blobs import BlobReader, open_reader

DEFAULT_STORE = ".gpuradar"

StoreOption = Annotated[
    str | None,
    typer.Option(
        "--store",
        help="A folder, s3://bucket or, for reading, an HTTPS URL.",
        show_default="$GPURADAR_STORE, or ./.gpuradar",
    ),
]
StackOption = Annotated[str | None, typer.Option("--stack", help="The name of a deployed stack, in place of --store.")]
ConfigOption = Annotated[
    Path | None, typer.Option("--config", help="The configuration.", show_default="./gpuradar.yaml, if it is there")
]
JsonOption = Annotated[bool, typer.Option("--json", help="Print one JSON document.")]
ProvidersOption = Annotated[list[str] | None, typer.Option("--provider", "-p", help="Only this one. May be repeated.")]


def store_location(store: str | None) -> str:
    return store or os.environ.get("GPURADAR_STORE") or DEFAULT_STORE


def refuse_both(as_json: bool, as_csv: bool) -> None:
    if as_json and as_csv:
        raise InputError("give --json or --csv, not both")


def split(given: list[str] | None) -> list[str] | None:
    """The values of a repeated option, each split at its commas, or None if there are none."""
    return [word.strip() for value in given or () for word in value.split(",") if word.strip()] or None


def reader(store: str | None, stack: str | None) -> BlobReader:
    if not stack:
        return open_reader(store_location(store))
    from gpuradar.cli.deployments import need_stack  # slow to import, and a query of a store does without

    return need_stack(store, stack).blobs()
