"""Whether a stack has greeted. The note is written with the greeting, so that there is never a second."""

from gpuradar.state.digests import DIGESTS
from gpuradar.store.table import ABSENT, Put, Table

_GREETED = (DIGESTS, "greeted")


def has_greeted(table: Table) -> bool:
    return table.get(*_GREETED) is not None


def greeted(alert: str) -> Put:
    return Put(*_GREETED, {"alert": alert}, ABSENT)
