"""Capacity in words, for an alert and for `status`."""

from __future__ import annotations

from collections.abc import Sequence
from decimal import Decimal

from gpuradar import wording
from gpuradar.alerts.alert import Section
from gpuradar.alerts.detectors.capacity import Chance, News
from gpuradar.providers.registry import provider_title
from gpuradar.terms.capacity import Block
from gpuradar.terms.outlook import Outlook, Way
from gpuradar.wording import money

MOST_CHANCES = 5  # of one entry and way

_NEWS = {"spot": "a high spot score", "block": "a block for sale"}


def title(news: Sequence[News]) -> str:
    """`training is obtainable: a block for sale, 8 x p5.48xlarge on AWS us-east-2`."""
    first, best = news[0], news[0].chances[0]
    question, more = best.outlook.question, sum(len(one.chances) for one in news) - 1
    where = f"{provider_title(question.offer.provider)} {wording.name(question.offer.region)}"
    what = f"{_NEWS[first.way]}, {question.machines:,} x {wording.instance(question.offer)} on {where}"
    return f"{wording.name(first.entry)} is obtainable: {what}" + f" (+{more:,} more)" * bool(more)


def sections(news: Sequence[News]) -> tuple[Section, ...]:
    return tuple(map(_section, news))


def block(one: Block) -> str:
    """Its start, its own length and its fee."""
    days, hours = divmod(one.hours, 24)
    length = f"{one.hours:.1f}".removesuffix(".0") + " hours" if hours else wording.counted(int(days), "day")
    return f"{wording.moment(one.start)} for {length}" + (f", {money(one.total)}" if one.total else "")


def _section(news: News) -> Section:
    lines = [line for chance in news.chances[:MOST_CHANCES] for line in _lines(chance, news.way)]
    if rest := news.chances[MOST_CHANCES:]:
        lines.append(f"And {len(rest):,} more: see `gpuradar status`.")
    cloud = provider_title(news.chances[0].outlook.question.offer.provider)
    return Section(heading=f"{wording.name(news.entry)}: {_NEWS[news.way]} on {cloud}", lines=tuple(lines))


def _lines(chance: Chance, way: Way) -> list[str]:
    question, score, sold = chance.outlook.question, chance.outlook.score, chance.block
    machines, offer = sold.machines if sold else question.machines, question.offer
    place = wording.place(offer._replace(zone=sold.zone if sold else score.zone if score else ""))
    what = f"{machines:,} x {wording.instance(offer)} ({wording.hardware(offer)}) in {place}"
    if sold:
        hours = f"{sold.hours:.1f}".removesuffix(".0")
        when = f"From {wording.moment(sold.start)} to {wording.moment(sold.end)} ({hours} hours)"
    else:
        when = f"Now, with a score of {score.text if score else 'high'}, which is no guarantee"
    return [what, f"  {when}", f"  {_price(chance, machines)}", f"  {_quota(chance.outlook, way)}"]


def _price(chance: Chance, machines: int) -> str:
    if chance.hourly is None:
        return "Its price is unknown"
    per_gpu = chance.outlook.question.offer.per_gpu(chance.hourly)
    each = f"{money(chance.hourly)}/h for each machine" + (f" ({money(per_gpu)} per GPU)" if per_gpu else "")
    total = (chance.hourly * machines * chance.block.hours).quantize(Decimal("0.01")) if chance.block else None
    return f"{money(total)} in all, or {each}" if total else each


def _quota(outlook: Outlook, way: Way) -> str:
    if (quota := outlook.quota(way)) is None:
        return "Whether the quota allows it is unknown"
    if outlook.within_quota(way):
        return f"The quota allows it: {quota.text}"
    return f"The quota does not allow it: {quota.text}, which is {wording.counted(quota.machines, 'machine')}"
