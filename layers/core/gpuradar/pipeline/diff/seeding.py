"""Gives a rule its head start from the backfill, and again whenever more of that has been read."""

from __future__ import annotations

from collections.abc import Callable
from datetime import datetime, timedelta
from typing import NamedTuple

from gpuradar.alerts import head_start
from gpuradar.alerts.rules import Rule
from gpuradar.alerts.steps import Firing, Snapshot, State, is_cooling
from gpuradar.catalog import layout
from gpuradar.pipeline.diff.rebuild import backfill_for, replayed
from gpuradar.pipeline.needs import Stores
from gpuradar.state.cursors import Cursor


class Seeded(NamedTuple):
    state: State
    since: str | None  # the cursor's
    untold: list[Firing]  # news since the first look, which only the older peaks bring to light


def seeded(
    deployment: Stores,
    provider: str,
    rule: Rule,
    cursor: Cursor,
    live: State,
    now: datetime,
    offers: Callable[[], Snapshot],
) -> Seeded:
    """The state at the cursor, with the peaks and lows that the backfill adds. `offers` gives those at the cursor."""
    unchanged, is_edited = Seeded(live, cursor.since, []), cursor.fingerprint != rule.fingerprint
    if is_edited:  # what it now looks for, it first sees here
        cursor = cursor.model_copy(update={"since": cursor.version})
    if cursor.retired or not (cursor.since and timedelta() <= now - layout.time_of(cursor.since) < rule.window):
        return unchanged
    backfill = backfill_for(deployment, provider, rule, cursor)
    if backfill is None or (backfill.extent(rule.watches.models) == head_start.extent_of(live) and not is_edited):
        return unchanged
    state, firings = replayed(deployment, provider, rule, cursor, current := offers(), backfill)
    state = head_start.with_told(state, live)
    if is_edited:
        return Seeded(state | {key: entry for key, entry in live.items() if key != head_start.KEY}, cursor.since, [])

    def is_untold(firing: Firing) -> bool:
        offer, then = current.get(firing.offer.key), firing.offer.price
        holds = offer is not None and (offer.price - then) * (then - (firing.old_price or then)) >= 0
        # Once its cooldown is over, the live state no longer shows whether it was told.
        is_recent = is_cooling(firing.time.timestamp(), now.timestamp(), rule.quiet_for.total_seconds())
        return holds and is_recent and not live.get(firing.offer.key, {}).get("fired")

    return Seeded(state, cursor.since, list(filter(is_untold, firings)))
