"""best_price_drop: price_drop on the lowest price per GPU of all providers, for each model, memory size and market.

Providers' steps are taken one by one, and those of one run are then judged together, so the order in which they were
read makes no peak. Each change is one of three things:

- a move of an exchange rate, at which the peaks are restated;
- a baseline, where only our view has changed. If that changes the best price, the series starts anew;
- news.

An offer that sells out or leaves is expected back for a while, and until then the next cheapest makes no peak.

Steps and firings have list prices. In between, all is as paid, since a discount may decide which offer is the best.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Container, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from decimal import Decimal
from typing import Any

from pydantic import TypeAdapter

from gpuradar.alerts.detectors.best_series import Absent, BestSeries, Peak, Told
from gpuradar.alerts.detectors.price_drop import fell, is_told
from gpuradar.alerts.rules import Rule
from gpuradar.alerts.steps import Change, Firing, Step, at_todays_rate, is_cooling, rule_watches
from gpuradar.offers.best import best_deal, sets_best_price
from gpuradar.offers.offer import Offer, is_wild, unit_price
from gpuradar.terms.discounts import Discounts

BRIEF_ABSENCE = timedelta(days=1).total_seconds()

_STORED: TypeAdapter[dict[str, BestSeries]] = TypeAdapter(dict[str, BestSeries])
_NANO = Decimal("1e-9")


def series_name(offer: Offer) -> str:
    return f"{offer.gpu_name}|{offer.gpu_memory or 0:g}|{offer.market}"


class BestPrices:
    """One rule's series. It does no I/O. A `state` that `dump` did not make raises ValueError."""

    def __init__(self, rule: Rule, state: object = None) -> None:
        self.rule, self._quiet = rule, rule.quiet_for.total_seconds()
        self._series = defaultdict(BestSeries, {} if state is None else _STORED.validate_python(state))
        self.loaded = state
        # A fall from above this limit to below it is a fall, so it is tested only on firing.
        self._passes = rule.match.filter(without={"max_price_per_gpu"})

    def dump(self) -> dict[str, Any]:
        for series in self._series.values():
            series.note_shares(self.rule.discounts)
        kept = {name: one for name, one in self._series.items() if one != BestSeries()}
        state: dict[str, Any] = _STORED.dump_python(kept, mode="json")
        return state

    @property
    def wake(self) -> float | None:
        """When it has to be judged even if nothing changes."""
        return min((series.held for series in self._series.values() if series.held), default=None)

    @contextmanager
    def in_a_new_view(self, time: datetime) -> Iterator[None]:
        """Around the first looks after the discounts or bands have changed. What that makes true counts as told."""
        for series in self._series.values():
            series.reprice(self.rule.discounts, time.timestamp())
        yield
        for series in self._series.values():
            if not series.held and self._decide(untold := replace(series, told=None), time):
                series.peaks, series.told = [], untold.told

    def look(self, provider: str, step: Step) -> None:
        """Take all of a provider's offers as a baseline. Those that it knew already change nothing."""

        def is_unknown(key: str) -> bool:
            return key in step.offers and step.offers[key].availability == "unknown"

        def may_return(offer: Offer) -> bool:
            return offer.provider != provider or bool(step.offers and rule_watches(self.rule, offer))

        now, step = step.time.timestamp(), step.paid(self.rule.discounts)
        listed = {name: found for name, offers in _by_series(step).items() if (found := self._passes.select(offers))}
        for name in self._series.keys() | listed.keys():
            series = self._series[name]
            series.unsure = [key for key in series.unsure if not key.startswith(f"{provider}|") or is_unknown(key)]
            with series.baseline(now):
                series.absent = {key: one for key, one in series.absent.items() if may_return(one.offer)}
                series.choose(provider, (offer for offer in listed.get(name, ()) if self._counts(series, offer)))

    def take(self, provider: str, step: Step) -> None:
        """Take in a provider's changes. `judge` then says what they come to."""
        step = step.paid(self.rule.discounts)
        touched: dict[str, list[Change]] = defaultdict(list)
        for change in step.changes:
            sides = {series_name(o) for o in (change.before, change.after) if o and rule_watches(self.rule, o)}
            for name in sides:
                touched[name].append(self._as_seen(name, change))
        for name, changes in touched.items():
            series, keys = self._series[name], {change.key for change in changes}
            unchanged = series.best.get(provider)
            if unchanged and unchanged.key in keys:
                others = (offer for offer in _by_series(step)[name] if offer.key not in keys)
                unchanged = min((o for o in others if self._counts(series, o)), key=best_deal, default=None)
            was = series.offer if self.rule.discounts else None
            self._move(series, provider, unchanged, changes, step.time.timestamp())
            series.note_former(was, step.time.timestamp())

    def news(self, time: datetime) -> list[Firing]:
        """What `judge` would fire, with nothing changed."""
        return [firing for series in self._due(time) if (firing := self._decide(replace(series), time))]

    def judge(self, time: datetime) -> list[Firing]:
        """What the steps taken since the last call fire, and what a cooldown has held back until now."""
        return [firing for series in self._due(time) if (firing := self._decide(series, time))]

    def has_adopted(self, extent: int) -> bool:
        return all(series.adopted == extent for series in self._series.values() if series.best)

    def adopt(
        self, past: BestPrices, end: float, known: Container[str], present: Step, extent: int, *, saw_the_end: bool
    ) -> None:
        """Add the peaks of a time up to `end`, when only the `known` keys of the provider of `present` were read.

        The rule's first look was at that time's last prices or, failing that, is at the present ones.
        """
        now, rivals = present.time.timestamp(), _by_series(present.paid(self.rule.discounts))
        for name, series in self._series.items():
            series.adopted, earlier, level = extent, past._series[name], series.level(now)
            if series.told or not (level and (last := earlier.level(end))):  # a peak from before an alert is spent
                continue
            # Any other offer may have been there all along, at its present price.
            others = (o for o in (*series.best.values(), *rivals[name]) if o.key not in known)
            limit = min((unit_price(o) for o in others if self._counts(series, o)), default=Decimal("Infinity"))
            recent = (p for p in (*earlier.peaks, Peak(last, end)) if now - p.ended < self.rule.window.total_seconds())
            series.add_peaks(*(peaks := [Peak(min(price, limit), ended) for price, ended in recent]))
            series.note_former(earlier.offer if self.rule.discounts else None, end)
            if any(fell(min(last, limit) if saw_the_end else level, peak.price, self.rule) for peak in peaks):
                series.unwatched = end

    def _counts(self, series: BestSeries, offer: Offer) -> bool:
        return sets_best_price(offer) and self._passes(offer) and not (series.unsure and offer.key in series.unsure)

    def _as_seen(self, name: str, change: Change) -> Change:
        """The change as it concerns one series. It is quiet unless the offer itself has changed."""
        before, after = (
            offer if offer and series_name(offer) == name and rule_watches(self.rule, offer) else None
            for offer in (change.before, change.after)
        )
        is_corrected = before is not change.before or after is not change.after
        is_restated = before and after and (before.gpu_count, before.currency) != (after.gpu_count, after.currency)
        quiet = bool(change.quiet or is_corrected or is_restated or not change.is_real)
        return Change(change.key, before, after, quiet, change.glitch)

    def _move(
        self, series: BestSeries, provider: str, unchanged: Offer | None, changes: list[Change], now: float
    ) -> None:
        """Apply one provider's changes: the exchange rate first, then the baselines, then the news."""
        before = {c.key: _rerated(c.before, c.after) for c in changes if c.before and self._counts(series, c.before)}
        _note_unsure(series, changes)
        after = {c.key: c.after for c in changes if c.after and self._counts(series, c.after)}

        with series.restating(now):
            for change in (change for change in changes if change.key in series.absent):
                absent = series.absent[change.key]
                series.absent[change.key] = replace(absent, offer=_rerated(absent.offer, change.after))
            series.choose(provider, [unchanged, *before.values()])

        with series.baseline(now):
            for change in changes:
                if change.quiet:
                    before.pop(change.key, None)
                    before |= {change.key: after[change.key]} if change.key in after else {}
                    if change.is_repriced:
                        series.absent.pop(change.key, None)
                elif change.glitch and series.is_wild(change.key):
                    before[change.key] = series.absent[change.key].offer
            series.choose(provider, [unchanged, *before.values()])

        news = [change for change in changes if not change.quiet]
        for change in news:
            if change.after and change.is_repriced and series.is_wild(change.key):  # borne out, or undone above
                del series.absent[change.key]
        with series.news(now):
            for key in (change.key for change in news if not series.is_wild(change.key)):
                self._note_absence(series, key, before.get(key), after.get(key), now)
            series.choose(provider, [unchanged, *after.values()])

    def _note_absence(self, series: BestSeries, key: str, old: Offer | None, new: Offer | None, now: float) -> None:
        if old and new and is_wild(new.billed_price, old.billed_price):
            series.absent[key] = Absent(old, now + BRIEF_ABSENCE, wild=True)
        elif new:
            series.absent.pop(key, None)
        elif old:
            cooled = min(series.told.time, now) + self._quiet if series.told else now
            series.absent[key] = Absent(old, max(now + min(BRIEF_ABSENCE, self._quiet), cooled))

    def _due(self, time: datetime) -> Iterable[BestSeries]:
        now = time.timestamp()
        for series in self._series.values():
            if series.moved is not None or (series.held and not now < series.held <= now + self._quiet):
                yield series

    def _decide(self, series: BestSeries, time: datetime) -> Firing | None:
        rule, offer, told = self.rule, series.offer, series.told
        now = time.timestamp() if series.moved is None or series.held else series.moved
        series.forget(now, rule.window.total_seconds(), max(BRIEF_ABSENCE, self._quiet))
        series.moved = series.held = None
        if not (offer and series.peaks and rule.matches(listed := rule.discounts.listed(offer))):
            return None
        price, peak = unit_price(offer), series.peaks[0]
        if not any(fell(price, one.price, rule) for one in series.peaks if one.ended > series.unwatched):
            return None
        # A price that keeps bouncing is told twice, and from then on once in a cooldown.
        if told and is_cooling(told.time, now, self._quiet):
            rearms_at = None if told.repeated else told.peak
            if is_told(rule, price, peak.price, told.price, rearms_at):
                series.held = told.time + self._quiet
                return None
        is_recent = told and is_cooling(told.time, now, 2 * self._quiet)
        repeated = bool(told and is_recent and not fell(price, told.price, rule) and not fell(told.price, price, rule))
        series.peaks, series.told = [], Told(now, price, peak.price, repeated)
        old_paid = (peak.price * Decimal(offer.gpu_count or 1)).quantize(_NANO)
        old_price = (old_paid / (1 - rule.discounts.share(offer))).normalize() + 0
        return Firing(listed, datetime.fromtimestamp(now, UTC), old_price, datetime.fromtimestamp(peak.ended, UTC))


def old_best_for(offer: Offer, then: Offer, old_price: Decimal, discounts: Discounts) -> Decimal:
    """A former best price that was told with `then`, as one for `offer`: for its number of GPUs and its discount."""
    paid = old_price * (1 - discounts.share(then)) * Decimal(offer.gpu_count or 1) / Decimal(then.gpu_count or 1)
    return paid / (1 - discounts.share(offer))


def _by_series(step: Step) -> dict[str, list[Offer]]:
    """The step's accelerator offers, sorted out once for all rules."""
    if "series" not in step.memo:
        step.memo["series"] = defaultdict(list)
        for offer in step.offers.values():
            if offer.has_accelerator:
                step.memo["series"][series_name(offer)].append(offer)
    found: dict[str, list[Offer]] = step.memo["series"]
    return found


def _rerated(offer: Offer, now: Offer | None) -> Offer:
    """An earlier form of an offer, at the exchange rate of its present one."""
    if now is None or now.native_price is None or now.currency != offer.currency:
        return offer
    is_same = now.billed_price == offer.billed_price
    return offer._replace(price=now.price if is_same else at_todays_rate(offer.billed_price, now))


def _note_unsure(series: BestSeries, changes: list[Change]) -> None:
    """Stock reads as unknown when a reply lacks the offer, which does not bring a sold-out one back."""
    unsure = set(series.unsure)
    for key, before, after, *_ in changes:
        was_out = before and (before.availability == "unavailable" or key in unsure)
        unsure.discard(key)
        if (
            before
            and after
            and was_out
            and after.availability == "unknown"
            and after.billed_price == before.billed_price
        ):
            unsure.add(key)
    series.unsure = sorted(unsure)
