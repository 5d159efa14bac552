"""Cloud GPU prices and stock: a versioned catalog, and alerts on what changes."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from gpuradar.catalog.cost.estimate import Estimate
    from gpuradar.catalog.default import query
    from gpuradar.catalog.diff import Changed, Diff
    from gpuradar.catalog.errors import CatalogError, CatalogWarning
    from gpuradar.catalog.history import History, Point
    from gpuradar.catalog.reader import Catalog
    from gpuradar.errors import GpuradarError, InputError
    from gpuradar.offers.filters import Filters
    from gpuradar.offers.offer import Offer
    from gpuradar.store.errors import StoreError, UnreachableStoreError
    from gpuradar.terms.option import Option

__all__ = [
    "Catalog",
    "CatalogError",
    "CatalogWarning",
    "Changed",
    "Diff",
    "Estimate",
    "Filters",
    "GpuradarError",
    "History",
    "InputError",
    "Offer",
    "Option",
    "Point",
    "StoreError",
    "UnreachableStoreError",
    "query",
]

# Imported on first use, since every function and command imports this package.
_HOMES = {
    "catalog.cost.estimate": ("Estimate",),
    "catalog.default": ("query",),
    "catalog.diff": ("Changed", "Diff"),
    "catalog.errors": ("CatalogError", "CatalogWarning"),
    "catalog.history": ("History", "Point"),
    "catalog.reader": ("Catalog",),
    "errors": ("GpuradarError", "InputError"),
    "offers.filters": ("Filters",),
    "offers.offer": ("Offer",),
    "store.errors": ("StoreError", "UnreachableStoreError"),
    "terms.option": ("Option",),
}

if not TYPE_CHECKING:  # or a type checker would accept any name

    def __getattr__(name: str) -> object:
        for module, names in _HOMES.items():
            if name in names:
                return getattr(__import__(f"gpuradar.{module}", fromlist=[name]), name)
        raise AttributeError(f"module 'gpuradar' has no attribute {name!r}")

    def __dir__() -> list[str]:
        return sorted({*globals(), *__all__})
