"""`gpuradar.query`: the latest version of the store in GPURADAR_STORE."""

from __future__ import annotations

import os
import time
import warnings
from typing import Unpack

from gpuradar.catalog.errors import CatalogWarning
from gpuradar.catalog.reader import Catalog
from gpuradar.offers.filters import Filters
from gpuradar.offers.offer import Offer
from gpuradar.store.errors import UnreachableStoreError

DEFAULT_STORE = ".gpuradar"
FRESH_FOR = 15  # seconds between looks at a remote store; a folder is looked at on every call

_open: dict[str, tuple[Catalog, float]] = {}  # at most one: the catalog, and when to look again


def query(**filters: Unpack[Filters]) -> list[Offer]:
    """The offers that pass every filter, cheapest first. A long-lived process sees each new version."""
    store = os.environ.get("GPURADAR_STORE") or DEFAULT_STORE
    remote = "://" in store
    if not remote:
        store = os.path.abspath(os.path.expanduser(store))  # noqa: PTH100, PTH111
    catalog, due = _open.get(store, (None, 0))
    if catalog is None or not remote or time.monotonic() >= due:
        try:
            catalog = catalog.refreshed() if catalog else Catalog(store)
        except UnreachableStoreError as error:  # and there is no cache on disk, as in a Lambda function
            if catalog is None:
                raise
            text = f"{error}. Using version {catalog.version} from memory, which may be out of date."
            warnings.warn(text, CatalogWarning, stacklevel=2)
        _open.clear()
        _open[store] = catalog, time.monotonic() + FRESH_FOR
    return catalog.query(**filters)
