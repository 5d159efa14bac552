"""Caps what a stack spends on news. A cloud whose stock never rests would otherwise be collected every minute.

Each provider may have BURST collections at once. They come back at the configured rate, which the providers that have
spent any share equally, so a busy one takes nothing from the burst of a quiet one.
"""

from __future__ import annotations

from datetime import datetime, timedelta

from gpuradar.state.looks import Look, Looks

BURST = 20
DAY = timedelta(days=1)


def settle(looks: Looks, per_day: int, now: datetime) -> None:
    """Give back what has been earned since the last time."""
    spenders = [look for look in looks.providers.values() if look.spent]
    earned = abs(now - (looks.settled or now)) / DAY * per_day
    for look in spenders:
        look.spent = round(max(0, look.spent - earned / len(spenders)), 4)
    looks.settled, looks.per_day = now, per_day


def is_spent(look: Look) -> bool:
    return look.spent > BURST - 1


def is_busy(look: Look) -> bool:
    """Whether its next collection for news would be its last for a while."""
    return look.spent > BURST - 2


def pause(looks: Looks) -> timedelta:
    """How long a provider that has spent all waits for each further collection."""
    return DAY / looks.per_day * sum(1 for look in looks.providers.values() if look.spent)
