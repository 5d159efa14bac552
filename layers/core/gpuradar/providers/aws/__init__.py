"""AWS: prices from two keyless feeds and, with `zones`, from signed calls."""

from __future__ import annotations

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from gpuradar.offers.collection import Collection
    from gpuradar.offers.interruption import Interruption
    from gpuradar.providers.context import Context
    from gpuradar.providers.side import SideReading
    from gpuradar.terms.term import Term


def collect(context: Context) -> Collection:
    # Imported here, so that a reader of the type table needs only the standard library.
    from gpuradar.providers.aws.collector import collect

    return collect(context)


def glance(context: Context) -> Collection:
    from gpuradar.providers.aws.spot_glance import glance

    return glance(context)


def terms(context: Context) -> SideReading[Term]:
    from gpuradar.providers.aws.commitments import read

    return read(context)


def interruptions(context: Context) -> SideReading[Interruption]:
    from gpuradar.providers.aws.advisor import read

    return read(context)
