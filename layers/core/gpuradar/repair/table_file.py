"""Opens a folder whose table.sqlite may be damaged, with a new table in place of one that is."""

from pathlib import Path

from gpuradar.catalog import layout
from gpuradar.clock import utcnow
from gpuradar.config.model import Config
from gpuradar.deployment.model import SQLITE_FILE, Deployment
from gpuradar.errors import InputError, explaining
from gpuradar.pipeline.damage import CORRUPT, MISSING, SET_ASIDE, Finding
from gpuradar.state.inventory import IRREPLACEABLE
from gpuradar.store.errors import StoreError
from gpuradar.store.folder import FolderBlobs
from gpuradar.store.sqlite import SqliteTable, is_intact, salvage
from gpuradar.wording import counted

SIDE_FILES = ("-journal", "-wal", "-shm")  # SQLite would apply an old journal to the new table


def open_folder(folder: str, config: Config, *, dry_run: bool) -> tuple[Deployment, Finding | None]:
    """The deployment, and what was wrong with its table. A dry run keeps the new table in memory."""
    blobs, path = FolderBlobs(folder), Path(folder).expanduser() / SQLITE_FILE
    exists = path.exists()
    if exists and is_intact(path):
        return Deployment(blobs, SqliteTable(path), config), None
    if not exists and not any(blobs.list("catalog/")):
        raise InputError(f"{folder} holds no store to repair: name one with --store or --stack")

    aside, draft = f"{SET_ASIDE}/table-{layout.new_version(utcnow())}.sqlite", path.with_suffix(".new")
    with explaining(f"replace {path}", StoreError):
        if not dry_run:
            draft.unlink(missing_ok=True)
        table = SqliteTable(Path(":memory:") if dry_run else draft)
        saved = salvage(path, table, IRREPLACEABLE) if exists else 0
        if not dry_run:
            del table
            for ending in ("", *SIDE_FILES):
                if (old := Path(f"{path}{ending}")).exists():
                    (blobs.root / SET_ASIDE).mkdir(parents=True, exist_ok=True)
                    old.rename(blobs.root / f"{aside}{ending}")
            table = SqliteTable(draft.rename(path))
    outcome = f"It is kept as {aside}. {counted(saved, 'item')} could be saved." if exists else "It was made anew."
    return Deployment(blobs, table, config), Finding(SQLITE_FILE, CORRUPT if exists else MISSING, outcome)
