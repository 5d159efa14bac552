"""The shape of gpuradar.yaml."""

from __future__ import annotations

from collections.abc import Container
from datetime import UTC, timedelta, tzinfo
from decimal import Decimal
from functools import cached_property
from typing import Annotated, Any
from zoneinfo import ZoneInfo

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    ValidationInfo,
    field_validator,
    model_validator,
)

from gpuradar.alerts.capacity_entry import MOST_ENTRIES, CapacityEntry
from gpuradar.alerts.match import Words, known_gpu, one_of, words
from gpuradar.alerts.rules import Digest, Duration, QuietAudience, Rule, default_rule
from gpuradar.alerts.week import QuietHours
from gpuradar.catalog.exports import published
from gpuradar.config.discounts import MOST_DISCOUNTS, DiscountSettings, as_list
from gpuradar.inputs import values, weekly
from gpuradar.notify.settings import DestinationSettings, SlackSettings, SnsSettings
from gpuradar.offers.machine_names import gpus_in
from gpuradar.offers.names import stated
from gpuradar.providers.registry import PROVIDERS
from gpuradar.terms.discounts import Discounts

MOST_RULES = 1000
MOST_DIGESTS = 50
SHORTEST_INTERVAL = timedelta(minutes=1)

known_provider = one_of(PROVIDERS, "provider")


def _currency(code: object) -> str:
    if not (len(str(code)) == 3 and str(code).isalpha()):
        raise ValueError(f"{code!r} is not a currency code such as EUR")
    return str(code).upper()


Switch = Annotated[bool, BeforeValidator(values.boolean)]
Rate = Annotated[Decimal, BeforeValidator(values.number), Field(gt=0)]


def _switch_or_interval(value: object) -> object:
    if value is None or not any(character.isdigit() for character in str(value)):
        return value if value is None else values.boolean(value)
    if values.duration(value) < SHORTEST_INTERVAL:
        raise ValueError("the shortest interval is 1m, and `false` turns watching off")
    return value


def _card_or_machine(word: str) -> str:
    """A GPU in any spelling as its model, `all` as a pattern, and a machine's name as it is."""
    if word.lower() == "all":
        return "*"
    return card.name if (card := stated(word)) and not gpus_in(word).gpu_count else word


class ProviderSettings(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    enabled: Switch | None = None  # by default on, if it has the key that it needs
    regions: Words | None = None
    every: Duration | None = None
    watch: Annotated[bool | Duration | None, BeforeValidator(_switch_or_interval)] = None
    zones: Switch | None = None
    models: Annotated[tuple[str, ...], BeforeValidator(lambda v: tuple(map(known_gpu, words(v))))] | None = None
    trusted_prices: Annotated[Words, AfterValidator(lambda names: tuple(map(_card_or_machine, names)))] | None = None

    @model_validator(mode="before")
    @classmethod
    def _short_forms(cls, value: Any) -> Any:
        """`azure:` alone, and `azure: false`."""
        return {} if value is None else {"enabled": value} if isinstance(value, bool | str) else value

    @field_validator("every")
    @classmethod
    def _is_not_too_often(cls, every: timedelta | None) -> timedelta | None:
        if every is not None and every < SHORTEST_INTERVAL:
            raise ValueError("the shortest interval is 1m")
        return every


def _at_least_a_day(length: timedelta) -> timedelta:
    if length < timedelta(days=1):
        raise ValueError("the shortest retention is 1d")
    return length


Kept = Annotated[Duration, AfterValidator(_at_least_a_day)]


class Retention(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    versions: Kept | None = None  # by default, for good
    exports: Kept = published.KEEP
    history: Kept = timedelta(days=90)  # each offer's changes in the table


class Config(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    timezone: Annotated[str, BeforeValidator(weekly.zone_name)] = "UTC"
    quiet_hours: QuietHours | None = None  # for the rules and health alerts that have none of their own
    providers: dict[Annotated[str, BeforeValidator(lambda name: known_provider(str(name)))], ProviderSettings] = {}
    exchange_rates: dict[Annotated[str, BeforeValidator(_currency)], Rate] = {}
    discounts: Annotated[tuple[DiscountSettings, ...], BeforeValidator(as_list), Field(max_length=MOST_DISCOUNTS)] = ()
    destinations: dict[Annotated[str, Field(min_length=1, max_length=100)], DestinationSettings] = {}
    rules: tuple[Rule, ...] = Field(
        default_factory=lambda: (default_rule(),), max_length=MOST_RULES, validate_default=True
    )
    digests: tuple[Digest, ...] = Field(default=(), max_length=MOST_DIGESTS)
    capacity: tuple[CapacityEntry, ...] = Field(default=(), max_length=MOST_ENTRIES)
    health: QuietAudience = QuietAudience()
    retention: Retention = Retention()
    watch: Switch = True
    _in_watching_stack: bool = False

    @model_validator(mode="before")
    @classmethod
    def _empty_sections_are_absent(cls, value: Any) -> Any:
        if not isinstance(value, dict):
            return value
        return {key: item for key, item in value.items() if item is not None or key not in cls.model_fields}

    @field_validator("rules")
    @classmethod
    def _rules_know_the_discounts(cls, rules: tuple[Rule, ...], info: ValidationInfo) -> tuple[Rule, ...]:
        discounts = Discounts(entry.discount() for entry in info.data.get("discounts", ()))
        return tuple(rule.with_discounts(discounts) for rule in rules) if discounts else rules

    @property
    def zone(self) -> tzinfo:
        return UTC if self.timezone == "UTC" else ZoneInfo(self.timezone)

    @cached_property
    def your_discounts(self) -> Discounts:
        return Discounts(entry.discount() for entry in self.discounts)

    def quiet_hours_of(self, audience: QuietAudience) -> QuietHours | None:
        hours = audience.quiet_hours or self.quiet_hours
        return hours if hours and hours.slots else None

    def provider(self, name: str) -> ProviderSettings:
        return self.providers.get(name) or ProviderSettings()

    def every(self, name: str) -> timedelta:
        settings, provider = self.provider(name), PROVIDERS[name]
        is_watched = self._in_watching_stack and self.watch and settings.watch is not False
        return settings.every or (provider.every_when_watched if is_watched else provider.every)

    def in_stack(self, *, watching: bool) -> Config:
        """This configuration with the default intervals of a stack."""
        config = self.model_copy()
        config._in_watching_stack = watching
        return config

    def is_on(self, name: str, keys: Container[str]) -> bool:
        enabled = self.provider(name).enabled
        return PROVIDERS[name].has_key(keys) if enabled is None else enabled

    def is_switched_off(self, name: str) -> bool:
        """Whether the file turns this provider off. One that only lacks its key keeps its offers in the catalog."""
        return self.provider(name).enabled is False

    def providers_on(self, keys: Container[str]) -> list[str]:
        return [name for name in PROVIDERS if self.is_on(name, keys)]

    def all_destinations(self) -> dict[str, DestinationSettings]:
        return {"slack": SlackSettings(type="slack"), **self.destinations}

    def is_for_people(self, destination: str) -> bool:
        """Whether it is Slack or e-mail. Programs get every event at once, as it was raised."""
        return isinstance(self.all_destinations().get(destination), SlackSettings | SnsSettings)
