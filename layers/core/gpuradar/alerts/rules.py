"""What a user asks to be told."""

from __future__ import annotations

import hashlib
import re
from collections.abc import Callable
from datetime import timedelta
from decimal import Decimal
from functools import cached_property
from typing import Annotated, Self

from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    PlainSerializer,
    PrivateAttr,
    field_validator,
    model_validator,
)

from gpuradar.alerts.alert import RuleKind
from gpuradar.alerts.match import CHANGING, Match, Words
from gpuradar.alerts.week import QuietHours, Times
from gpuradar.inputs import values
from gpuradar.inputs.spelling import narrow
from gpuradar.offers.filters import Filter
from gpuradar.terms.capacity import CLOUDS
from gpuradar.terms.discounts import NO_DISCOUNTS, Discounts

MARKET_KINDS = frozenset({"best_price_drop"})  # about all clouds at once
DROP_KINDS = MARKET_KINDS | {"price_drop"}
PRICE_KINDS = frozenset({"price_drop", "price_rise", "price_below"})
STOCK_KINDS = frozenset({"in_stock", "sold_out"})
AVAILABILITY_KINDS = STOCK_KINDS | {"new_offer"}
HEALTH_KINDS = frozenset({"failing", "recovered", "notice"})
WATCH_PREFIX = "watch:"  # of every watch's name, and of no name in gpuradar.yaml
MOST_DESTINATIONS = 20  # their outbox entries share one transaction

_ONLY_FOR = {
    "min_drop": DROP_KINDS,
    "min_rise": {"price_rise"},
    "near_best": {"price_drop"},
    "window": DROP_KINDS | {"price_rise", "new_offer"},
    "cooldown": MARKET_KINDS | PRICE_KINDS | STOCK_KINDS | {"capacity"},
    "entries": {"capacity"},
}
_COOLDOWNS = {**dict.fromkeys(AVAILABILITY_KINDS, timedelta(hours=1)), "capacity": timedelta(hours=6)}


def _written(length: timedelta) -> str:
    seconds = int(length.total_seconds())
    unit, size = next(pair for pair in (("d", 86400), ("h", 3600), ("m", 60), ("s", 1)) if seconds % pair[1] == 0)
    return f"{seconds // size}{unit}"


Duration = Annotated[timedelta, BeforeValidator(values.duration), PlainSerializer(_written)]
Percent = Annotated[
    Decimal, BeforeValidator(values.percent), PlainSerializer(lambda share: f"{(share * 100).normalize():f}%")
]


def _mention(value: object) -> str:
    text = narrow(str(value)).strip().rstrip(".").strip("<>").lstrip("@!").removeprefix("subteam^").partition("|")[0]
    if text.lower() in ("here", "channel", "everyone"):
        return text.lower()
    if not re.fullmatch(r"[UWS][A-Z0-9]{2,}", text):
        raise ValueError(
            f"Slack cannot ping {value!r} by name: write here, channel, a member id (U…) or a group id (S…)"
        )
    return text


class Audience(BaseModel):
    """Who is told."""

    model_config = ConfigDict(frozen=True, extra="forbid", coerce_numbers_to_str=True)

    to: Annotated[Words, Field(max_length=MOST_DESTINATIONS)] = ("slack",)
    channel: Annotated[str, Field(min_length=1, max_length=100)] | None = None
    mention: Annotated[str, BeforeValidator(_mention)] | None = None

    @field_validator("to", "channel", "mention", mode="before")
    @classmethod
    def _is_no_secret(cls, value: object) -> object:
        """Refuse a URL or token without quoting it, before `config show` or a message can repeat it."""
        if re.search(r"://|hooks\.slack\.com|\bxox[a-z]-", str(value)):
            raise ValueError(
                "a URL or token does not go in this file: set SLACK_WEBHOOK_URL or SLACK_BOT_TOKEN, "
                "or name another variable under `destinations`"
            )
        return value


class QuietAudience(Audience):
    """Who is told, and when they would rather not be."""

    quiet_hours: QuietHours | None = None  # by default, the configuration's


class Digest(Audience):
    """A summary that goes out by the calendar."""

    name: Annotated[str, Field(min_length=1, max_length=100)]
    at: Times
    match: Match = Match()

    def settings(self) -> dict[str, object]:
        """The digest as gpuradar.yaml would write it."""
        written = self.model_dump(mode="json", exclude_none=True)
        return {name: written[name] for name in ("name", "at", "match", *Audience.model_fields) if name in written}


class Rule(QuietAudience):
    name: Annotated[str, Field(min_length=1, max_length=100)]
    when: RuleKind = "price_drop"
    match: Match = Match()
    min_drop: Percent = Decimal("0.1")
    min_rise: Annotated[Percent, Field(ge=0)] = Decimal("0.1")
    window: Duration = timedelta(days=30)
    cooldown: Duration | None = None
    near_best: Annotated[Percent, Field(ge=0)] | None = None
    entries: Words | None = None  # of `capacity`, by name; by default all
    _discounts: Discounts = PrivateAttr(default_factory=lambda: NO_DISCOUNTS)
    _bands_edition: Callable[[], str] | None = PrivateAttr(None)

    @field_validator("min_drop")
    @classmethod
    def _is_a_fall(cls, share: Decimal) -> Decimal:
        if not 0 <= share < 1:
            raise ValueError("a drop is at least 0% and below 100%")
        return share

    @model_validator(mode="after")
    def _fits_its_kind(self) -> Self:
        for name, kinds in _ONLY_FOR.items():
            if name in self.model_fields_set and self.when not in kinds:
                raise ValueError(f"{name} does nothing in a {self.when} rule; it is for {' and '.join(sorted(kinds))}")
        if self.when == "price_below" and self.match.max_price is None and self.match.max_price_per_gpu is None:
            raise ValueError("a price_below rule needs max_price or max_price_per_gpu in its match")
        if not self.window:
            raise ValueError("window has to be longer than 0")
        return self

    @property
    def quiet_for(self) -> timedelta:
        default = _COOLDOWNS.get(self.when, timedelta(days=7))
        return default if self.cooldown is None else self.cooldown

    @property
    def reach(self) -> timedelta:
        """How far back its peaks and cooldowns reach."""
        return max(self.window, self.quiet_for) if self.when in _ONLY_FOR["window"] else self.quiet_for

    @cached_property
    def matches(self) -> Filter:
        # A stock rule is itself about availability.
        return self.discounts.limiting(self.match.filter(without={"availability"} if self.when in STOCK_KINDS else ()))

    @cached_property
    def discounts(self) -> Discounts:
        """Those by which it limits and compares prices."""
        return self._discounts

    @property
    def view(self) -> str:
        """A digest of what it judges by, besides the offers: the discounts and the interruption bands."""
        return self.discounts.fingerprint + (self._bands_edition() if self._bands_edition else "")

    def with_discounts(self, discounts: Discounts) -> Self:
        rule = self.model_copy()
        rule._discounts = discounts
        for name in ("discounts", "matches"):
            rule.__dict__.pop(name, None)
        return rule

    @cached_property
    def watches(self) -> Filter:
        return self.match.filter(without=CHANGING)

    @cached_property
    def kinds(self) -> tuple[str, ...]:
        """The kinds of catalog file that it reads."""
        return ("gpu", "cpu") if self.watches.asks_for_cpu_machines else ("gpu",)

    @cached_property
    def fingerprint(self) -> str:
        """A digest of what the rule looks for, whatever it is called and whoever it tells."""
        return hashlib.sha256(f"{self.when} {self.match.model_dump_json(exclude_none=True)}".encode()).hexdigest()[:16]

    def covers(self, provider: str) -> bool:
        return self.watches.covers(provider) and (self.when != "capacity" or provider in CLOUDS)

    def follows(self, entry: str) -> bool:
        """Whether it reports on this `capacity` entry."""
        return self.when == "capacity" and (self.entries is None or entry in self.entries)

    def settings(self) -> dict[str, object]:
        """The rule as gpuradar.yaml would write it, with its defaults filled in."""
        unused = {name for name, kinds in _ONLY_FOR.items() if self.when not in kinds}
        written = self.model_dump(mode="json", exclude_none=True) | {"cooldown": _written(self.quiet_for)}
        order = ("name", "when", "match", *_ONLY_FOR, *QuietAudience.model_fields)
        return {name: written[name] for name in order if name in written and name not in unused}


def default_rule() -> Rule:
    return Rule.model_validate({"name": "a100-spot-drops", "match": {"gpu_name": "A100", "spot": True}})


def rules_digest(rules: list[Rule]) -> str:
    """A digest that changes when a rule comes, goes, is renamed or looks for something else."""
    text = repr(sorted((rule.name, rule.fingerprint) for rule in rules))
    return hashlib.sha256(text.encode()).hexdigest()[:16]
