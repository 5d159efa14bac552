"""gpuradar report"""

from pathlib import Path
from typing import Annotated

import typer

from gpuradar.catalog.exports.saving import check_place, save
from gpuradar.cli.deployments import find_stack
from gpuradar.cli.options import JsonOption, StackOption, StoreOption, reader, store_location
from gpuradar.cli.output import print_json, say, warn
from gpuradar.deployment.model import SQLITE_FILE
from gpuradar.errors import InputError
from gpuradar.state.outbox import Outbox
from gpuradar.store.blobs import BlobReader
from gpuradar.store.folder import FolderBlobs
from gpuradar.store.sqlite import SqliteTable
from gpuradar.web import site
from gpuradar.web.page import MARK, private_clouds, restriction
from gpuradar.wording import counted


def report(
    output: Annotated[Path, typer.Option("--output", "-o", help="A folder for index.html, or FILE.html.")] = Path(
        "report"
    ),
    include_vast: Annotated[
        bool, typer.Option("--include-vast", help=f"Add the offers of {private_clouds()}, not to be passed on.")
    ] = False,
    force: Annotated[bool, typer.Option("--force", help="Replace an index.html that is not a gpuradar page.")] = False,
    store: StoreOption = None,
    stack: StackOption = None,
    as_json: JsonOption = False,
) -> None:
    path = output.expanduser()
    if path.suffix.lower() != ".html" or path.is_dir():
        path /= "index.html"
    check_place(path)
    if not force and _is_foreign(path):
        raise InputError(f"{path} exists and is not a gpuradar page: choose another --output, or add --force")
    blobs, outbox = _open(store, stack)
    if include_vast and path.resolve() == Path(blobs.location, site.PAGE).expanduser().resolve():
        raise InputError(f"{path} is the store's served page, which holds no private offers: choose another --output")
    made = site.report(blobs, outbox, private=include_vast)
    save(path, made.html)
    if include_vast:
        warn(restriction())
    if as_json:
        print_json({"path": str(path), "version": made.version, "offers": made.offers})
    else:
        say(f"Wrote {counted(made.offers, 'GPU offer')} of version {made.version} to {path}")


def _open(store: str | None, stack: str | None) -> tuple[BlobReader, Outbox | None]:
    """The store's blobs and outbox. A store that is given by its URL has no outbox."""
    if stack and (found := find_stack(store, stack)):
        outbox = found.deployment().outbox
        return outbox.blobs, outbox
    location = store_location(store)
    table = Path(location).expanduser() / SQLITE_FILE
    has_table = "://" not in location and table.is_file()
    return reader(store, None), Outbox(FolderBlobs(location), SqliteTable(table)) if has_table else None


def _is_foreign(path: Path) -> bool:
    try:
        with path.open("rb") as file:
            return MARK not in file.read(200)
    except OSError as error:
        return not isinstance(error, FileNotFoundError)
