"""An estimate in words, for the command line and for /gpu."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from datetime import datetime, timedelta
from decimal import Decimal
from typing import Any

from gpuradar import wording
from gpuradar.catalog.cost.ranges import WINDOW
from gpuradar.catalog.descriptions import subject
from gpuradar.terms.job import CALENDAR, DAY_HOURS, Job
from gpuradar.terms.option import Option, length
from gpuradar.terms.ranking import lowest_total


def heading(job: Job, filters: Mapping[str, Any]) -> str:
    """64 GPUs for 3w (504 hours): H100, in the United States."""
    part_time = f" at {_plain(job.hours_per_day)} hours a day" if job.hours_per_day < DAY_HOURS else ""
    start = f", from {job.start:%Y-%m-%d}" if job.start else ""
    asked = {name: value for name, value in filters.items() if name != "allowed_flags"}
    time = f"{length(job.hours)}{part_time} ({_plain(job.used_hours)} hours){start}"
    return f"{wording.counted(job.gpus, 'GPU')} for {time}: {subject(asked)}"


def dollars(amount: Decimal) -> str:
    return f"${amount:,.2f}"


def way(option: Option) -> str:
    """reserved 1y standard upfront, or committed 3 x 1mo."""
    term = f"{option.terms} x {option.term}" if (option.terms or 0) > 1 else option.term
    paid = "upfront" if option.upfront and option.term else ""
    return " ".join(filter(None, (option.purchase, term, wording.name(option.plan), paid)))


def wins(option: Option) -> str:
    """The use above which a commitment or a block beats on-demand: 62% of 1y."""
    if not option.is_binding or not option.offer.price:
        return ""
    return f"{wording.percent(option.break_even)} of {length(option.hours)}" if option.break_even else "never"


def stock(option: Option) -> str:
    """What is known of getting the machines, or nothing."""
    if option.is_withheld:
        return "not offered to you"
    parts = [f"starts {wording.moment(option.block.start)}" if option.block else wording.STOCK.get(option.availability)]
    if score := option.score:
        asked = "" if score.machines == option.machines else f" for {score.machines}"
        parts.append(f"score {wording.name(score.text)}{asked}")
    if option.quota and option.is_over_quota:
        parts.append(f"quota {option.quota.machines} of {option.machines}")
    return ", ".join(filter(None, parts))


def network(option: Option) -> str:
    offer = option.offer
    return f"{offer.fabric} {offer.fabric_gbit_s}G" if offer.fabric_gbit_s else offer.fabric or ""


def spread(option: Option, now: datetime) -> str:
    """The totals at a spot offer's lowest and highest price, and their period if it is short."""
    if not (option.price_range and option.total_range):
        return ""
    known = now - option.price_range.since
    if known < timedelta(hours=1) and option.price_range.low == option.price_range.high:
        return "no past yet"
    period = "" if known > WINDOW - timedelta(days=1) else f" in {wording.span(known)}"
    return (
        "-".join(dict.fromkeys(dollars(end) if end < 1000 else f"${end:,.0f}" for end in option.total_range)) + period
    )


def details(option: Option, now: datetime) -> list[str]:
    """What a wide table has in its last columns, in phrases that need no header."""
    breaks_even, totals = wins(option), spread(option, now)
    phrases = (
        option.spare_gpus and f"{wording.counted(option.spare_gpus, 'GPU')} spare",
        network(option) or (option.machines > 1 and "no known fabric"),
        breaks_even and ("never beats on-demand" if breaks_even == "never" else f"beats on-demand above {breaks_even}"),
        stock(option),
        option.interruption and f"interrupted {option.interruption}",
        totals and f"90-day range: {totals}",
    )
    return [str(phrase) for phrase in phrases if phrase]


def order(shown: Sequence[Option]) -> Iterator[str]:
    """Why these rows of a table are in their order, if any needs several machines."""
    why = "Training over several machines waits on the network between them"
    if not any(option.is_joined for option in shown):
        yield f"{why}, and none of these is known to have a fabric."
    elif any(option.machines > 1 for option in shown):
        cheapest = min(shown, key=lambda option: (option.availability == "unavailable", lowest_total(option)))
        lower = "" if cheapest.is_joined else f" The lowest total without one is {dollars(cheapest.total)}."
        yield f"{why}, so options with a fabric, or in one machine, come first.{lower}"


def assumptions(job: Job, shown: Sequence[Option]) -> Iterator[str]:
    """What the totals of these options rest on."""
    if any(option.offer.spot for option in shown):
        past = f"Its range is the total at the lowest and highest price of the last {WINDOW.days} days, as far as known"
        yield f"A spot total assumes today's price throughout, and no work lost to interruptions. {past}."
    if any(option.term_hours for option in shown):
        yield "A commitment counts its whole term, used or not, and reserves no capacity."
    if any(option.purchase == "flex-start" for option in shown):
        again = ", and again each day" if job.used_hours > job.hours_per_day < DAY_HOURS else ""
        yield f"Flex-start waits in a queue until the machines are free{again}."
    if any(option.plan == CALENDAR and not option.block for option in shown):
        yield "Calendar mode is booked at least 87 hours ahead, for whole days, if machines are free."
    if job.start and any(o.block and o.block.start - job.start >= timedelta(days=1) for o in shown):
        yield f"A block that is listed starts later than {job.start:%Y-%m-%d}."
    if any(option.spare_gpus for option in shown):
        yield "Machines are rented whole, so spare GPUs are paid for."
    if shown:
        yield f"Totals are {_prices(shown)}, without tax, storage or traffic."


def _prices(shown: Sequence[Option]) -> str:
    off = dict.fromkeys(f"{wording.percent(o.discount)} off {o.provider} {o.purchase}" for o in shown if o.discount)
    return f"after your discounts ({wording.clean(', '.join(off))})" if off else "at list prices"


def _plain(hours: Decimal) -> str:
    return f"{round(hours, 2).normalize():,f}"
