"""What a store raises."""

from gpuradar.errors import GpuradarError

REMEDY = "`gpuradar repair` rebuilds the table from the catalog, and says what was lost."


class StoreError(GpuradarError):
    """The store could not be read or written."""


class UnreachableStoreError(StoreError):
    """The store did not answer."""


class ConflictError(StoreError):
    """Someone else changed it first, so a conditional write changed nothing."""


class DamagedTableError(StoreError):
    """The table is corrupt, or has lost items. No step can derive all that it held."""

    def __init__(self, fault: str) -> None:
        super().__init__(f"{fault}. {REMEDY}")
