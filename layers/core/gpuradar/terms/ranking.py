"""The order in which options are listed, and which of them a short table shows."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Sequence
from decimal import Decimal

from gpuradar.terms.option import Option

_LIKELIHOOD = {"high": 0, "medium": 1, "low": 3}


def lowest_total(option: Option) -> tuple[object, ...]:
    """A sort key. Of equal totals, the one that is likelier to be had comes first."""
    likelihood = _LIKELIHOOD.get(option.score.level if option.score else "", 2)
    chance = option.availability == "unavailable", option.is_over_quota, option.availability != "available", likelihood
    return option.total, chance, option.offer.identity, option.purchase, option.term_hours, option.plan, option.upfront


def for_a_table(options: Iterable[Option]) -> list[Option]:
    """By total, with machines that no fabric joins after the others, and what is sold out last."""
    return sorted(options, key=lambda o: (o.availability == "unavailable", not o.is_joined, lowest_total(o)))


def shortlist(options: Sequence[Option], rows: int, *, fill: bool = False) -> list[Option]:
    """At most `rows` options, in a table's order. Each way to buy comes before a second place or cloud of any.

    The same option in further places only makes up the number with `fill`, or where all of them fit.
    """
    ranked = for_a_table(options)
    for_sale = [option for option in ranked if option.availability != "unavailable"]
    dearest = max((o.total for o in for_sale if not o.term_hours), default=Decimal("Infinity"))
    on_demand = {o.offer.identity: o.total for o in ranked if o.purchase == "on-demand"}

    def within(times: int, some: list[Option]) -> list[Option]:
        """Less the commitments that cost over so many times as much as paying by the hour."""
        return [o for o in some if not o.term_hours or o.total <= times * on_demand.get(o.offer.identity, dearest)]

    sound = within(1, for_sale)
    chosen = (
        *_first_of_each(ranked, lambda o: o.purchase),
        *sorted(for_sale, key=lowest_total)[:1],
        *_first_of_each(sound, _way),
        *_first_of_each((o for o in sound if _is_to_be_had(o)), lambda o: (o.purchase, o.provider)),
        *_first_of_each(sound, lambda o: (o.purchase, o.provider)),
        *_first_of_each((o for o in sound if o.interruption == "<5%"), lambda o: o.provider),
        *_first_of_each(sound, lambda o: (_way(o), bool(o.upfront))),
        *_first_of_each(sound, lambda o: (_way(o), o.provider, o.instance_name)),
        *_first_of_each(within(2, ranked), _way),
        *_first_of_each(within(1, ranked), kind),
        *(ranked if fill or len(ranked) <= rows else ()),
    )
    return for_a_table(list(dict.fromkeys(chosen))[:rows])


def kind(option: Option) -> Hashable:
    """What the same option in another place shares with it."""
    return option.provider, option.instance_name, option.offer.variant, _way(option), option.plan, bool(option.upfront)


def other_places(options: Iterable[Option], shown: Iterable[Option]) -> Counter[Hashable]:
    """By `kind`: how many options are not shown."""
    return Counter(map(kind, options)) - Counter(map(kind, shown))


def _way(option: Option) -> Hashable:
    return option.purchase, option.term_hours


def _is_to_be_had(option: Option) -> bool:
    is_likely = option.availability == "available" or (option.score is not None and option.score.level == "high")
    return is_likely and not option.is_over_quota


def _first_of_each(options: Iterable[Option], group: Callable[[Option], Hashable]) -> Iterable[Option]:
    first: dict[Hashable, Option] = {}
    for option in options:
        first.setdefault(group(option), option)
    return first.values()
