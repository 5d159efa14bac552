"""Watches: the rules that Slack channels add with /gpu. They live in the table, so no push erases them."""

from __future__ import annotations

import hashlib
import logging
from datetime import datetime
from functools import cached_property
from typing import Annotated, Any, NamedTuple

from pydantic import AwareDatetime, BaseModel, Field

from gpuradar.alerts.rules import WATCH_PREFIX, Rule
from gpuradar.catalog.privacy import is_private
from gpuradar.store.table import ABSENT, Delete, Item, Put, Table

log = logging.getLogger(__name__)

WATCHES = "watches"


class WatchRule(Rule):
    """A watch's rule. It sees no private provider, since its channel may be shared with another organisation."""

    name: Annotated[str, Field(pattern=f"^{WATCH_PREFIX}", max_length=100)]
    channel: Annotated[str, Field(pattern=r"^[A-Z0-9]+$")]

    def covers(self, provider: str) -> bool:
        return not is_private(provider) and super().covers(provider)

    @cached_property
    def fingerprint(self) -> str:
        """A digest that includes the name. Without it, a new watch would take over a removed one's cursor."""
        return hashlib.sha256(f"{self.name} {self.when} {self.match.given()}".encode()).hexdigest()[:16]

    def asks_the_same(self, other: Rule) -> bool:
        def essence(rule: Rule) -> object:
            given = rule.match.given().items()
            match = {name: set(map(str.lower, value)) if isinstance(value, tuple) else value for name, value in given}
            return rule.when, rule.min_drop, rule.min_rise, match

        return essence(self) == essence(other)


class Watch(BaseModel):
    rule: WatchRule
    words: str  # as they were typed
    channel_name: str
    user: str
    added: AwareDatetime

    def put(self) -> Put:
        data = self.model_dump(mode="json", exclude={"rule"}) | {"rule": self.rule.settings()}
        return Put(WATCHES, self.rule.name, data, ABSENT)


class StoredWatch(NamedTuple):
    """An item of the table. One that cannot be read still has a name to be removed by, and usually a channel."""

    name: str
    channel: str | None
    watch: Watch | None


def stored(table: Table) -> list[StoredWatch]:
    return [StoredWatch(item.key, _channel(item.data.get("rule")), _watch(item)) for item in table.query(WATCHES)]


def rules(table: Table) -> list[WatchRule]:
    found = stored(table)
    for name in (one.name for one in found if one.watch is None):
        log.warning("the watch %r cannot be read and is skipped: `gpuradar config unwatch` removes it", name)
    return [one.watch.rule for one in found if one.watch]


def added(table: Table, name: str) -> datetime | None:
    item = table.get(WATCHES, name)
    return watch.added if item and (watch := _watch(item)) else None


def exists(table: Table, name: str) -> bool:
    return bool(name) and table.get(WATCHES, name) is not None


def delete(name: str) -> Delete:
    return Delete(WATCHES, name)


def _watch(item: Item) -> Watch | None:
    try:
        watch = Watch.model_validate(item.data)
        watch.rule.match.filter()
    except (ValueError, TypeError, ArithmeticError):
        return None
    return watch if watch.rule.name == item.key else None


def _channel(rule: Any) -> str | None:
    return str(rule["channel"]) if isinstance(rule, dict) and rule.get("channel") else None
