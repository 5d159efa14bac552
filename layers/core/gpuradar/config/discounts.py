"""The `discounts` of gpuradar.yaml."""

from __future__ import annotations

import re
from decimal import Decimal
from typing import Annotated, Any, Self, get_args

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, TypeAdapter, model_validator

from gpuradar.alerts.match import CHANGING, Match, one_of, words
from gpuradar.alerts.rules import Percent
from gpuradar.inputs.spelling import fold
from gpuradar.providers.registry import PROVIDERS
from gpuradar.terms.discounts import Discount
from gpuradar.terms.term import Purchase

MOST_DISCOUNTS = 200

_PURCHASES: tuple[str, ...] = get_args(Purchase)
_SPELLINGS = {fold(name) + plural: name for name in _PURCHASES for plural in ("", "s")}
# Not after a word that turns it round, as in `no spot`: the filter words read those.
_PURCHASE_WORD = re.compile(
    rf"(?<![^\s,])(?<!\bno )(?<!\bno[nt] )(?:(?:and|or) )?({'|'.join(_PURCHASES).replace('-', '[-_ ]?')})s?(?![^\s,])",
    re.IGNORECASE,
)
_provider = one_of(PROVIDERS, "provider")


def _purchases(value: object) -> tuple[str, ...]:
    known = one_of(_PURCHASES, "purchase")
    return tuple(dict.fromkeys(_SPELLINGS.get(fold(word)) or known(word) for word in words(value)))


def _is_a_part(share: Decimal) -> Decimal:
    if not 0 <= share < 1:
        raise ValueError("a discount is at least 0% and below 100%. Write what is taken off, like 18%")
    return share


Share = Annotated[Percent, AfterValidator(_is_a_part)]
Provider = Annotated[str, BeforeValidator(lambda name: _provider(str(name).strip()))]


class DiscountMatch(Match):
    """The offers that a discount is for, and the ways of buying them: by default on demand."""

    purchase: Annotated[tuple[str, ...], BeforeValidator(_purchases)] | None = None

    @model_validator(mode="before")
    @classmethod
    def _may_be_words(cls, value: Any) -> Any:
        items = value if isinstance(value, list) else [value]
        if not all(isinstance(item, str | int) and not isinstance(item, bool) for item in items):
            return value
        text = " ".join(", ".join(map(str, items)).split())
        named, rest = _PURCHASE_WORD.findall(text), _PURCHASE_WORD.sub("", text).strip(", ")
        found = Match.model_validate(rest).given() if rest or not named else {}
        return found | ({"purchase": named} if named else {})

    @model_validator(mode="after")
    def _is_fixed(self) -> Self:
        given = self.given()
        if moving := sorted(name for name in given if name in CHANGING or "interruption" in name):
            raise ValueError(f"a discount cannot depend on {moving[0]}, which changes by itself. Leave it out")
        if self.spot is not None and any((way == "spot") != self.spot for way in self.purchase or ()):
            raise ValueError("`spot` and `purchase` disagree. Keep `purchase`, such as [on-demand, spot]")
        for name in (*(self.provider or ()), *(self.exclude_provider or ())):
            _provider(name)
        return self


class DiscountSettings(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    match: DiscountMatch = DiscountMatch()
    percent: Share

    def discount(self) -> Discount:
        purchases = self.match.purchase or ("spot" if self.match.spot else "on-demand",)
        return Discount(self.percent, self.match.as_filters(without={"spot", "purchase"}), purchases)

    def settings(self) -> dict[str, object]:
        """The discount as gpuradar.yaml would write it, with its defaults filled in."""
        written = self.model_dump(mode="json", exclude_none=True, exclude={"match": {"spot"}})
        return written | {"match": written["match"] | {"purchase": list(self.discount().purchases)}}


def as_list(value: Any) -> Any:
    """The list that `{aws: 18%}`, or one discount by itself, stands for."""
    if not isinstance(value, dict):
        if not isinstance(value, list | tuple):
            raise ValueError("write a percentage for each provider, like {aws: 18%}, or a list of {match, percent}")
        return value
    if value.keys() & DiscountSettings.model_fields.keys():
        return [DiscountSettings.model_validate(value)]
    shares = TypeAdapter(dict[Provider, Share]).validate_python(value)
    if len(shares) < len(value):
        raise ValueError("a provider is set twice, in two spellings. Keep one")
    return [{"match": {"provider": name}, "percent": f"{share * 100:f}%"} for name, share in shares.items()]
