"""The offers table: current accelerator offers, each one's changes, and the version that they are up to."""

from __future__ import annotations

from datetime import timedelta
from decimal import Decimal
from typing import Any

from gpuradar.alerts.steps import Change
from gpuradar.catalog import layout
from gpuradar.clock import stamp
from gpuradar.offers.offer import Offer
from gpuradar.store.table import Delete, Put, Table, Write

COPIED = "mirrors"


def copied_version(table: Table, provider: str) -> str | None:
    item = table.get(COPIED, provider)
    return item.data["version"] if item else None


def copied_versions(table: Table) -> dict[str, str]:
    return {item.key: item.data["version"] for item in table.query(COPIED)}


def read_offers(table: Table, provider: str) -> list[Offer]:
    """The provider's accelerator offers, as of its copied version. A row that is no offer is left out."""
    return [offer for item in table.query(f"offers#{provider}") if (offer := _offer(item.data))]


def copy_version(table: Table, provider: str, version: str, changes: list[Change], keep: timedelta) -> None:
    """Write a version's changes, and only then note it as copied. `keep` is how long each change is on record."""
    table.write_many([write for change in changes for write in _writes(change, version, keep)])
    table.commit(Put(COPIED, provider, {"version": version}))


def _writes(change: Change, version: str, keep: timedelta) -> list[Write]:
    provider, time = change.offer.provider, layout.time_of(version)
    writes: list[Write] = [
        Put(f"offers#{provider}", change.key, change.after.to_json() | {"changed_at": stamp(time)})
        if change.after
        else Delete(f"offers#{provider}", change.key)
    ]
    if change.is_real and not change.quiet:
        record = {
            "at": stamp(time),
            "old_price": float(change.before.price) if change.before else None,
            "price": float(change.after.price) if change.after else None,
            "old_availability": change.before.availability if change.before else None,
            "availability": change.after.availability if change.after else None,
        }
        writes.append(Put(f"changes#{change.key}", version, record, expires=(time + keep).timestamp()))
    return writes


def _offer(row: dict[str, Any]) -> Offer | None:
    try:
        prices = {name: Decimal(str(row[name])) for name in ("price", "native_price") if row[name] is not None}
        return Offer._make(prices.get(name, row[name]) for name in Offer._fields)
    except (KeyError, ArithmeticError):
        return None
