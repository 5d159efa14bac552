"""Committed use, sustained use, flex-start and calendar mode, each the sum of a machine's parts."""

from __future__ import annotations

from collections.abc import Iterator

from gpuradar.providers.context import Context
from gpuradar.providers.gcp.collector import plan_book
from gpuradar.providers.gcp.machines import NAME, Shape
from gpuradar.providers.gcp.plan_book import CALENDAR, FLEX_START, ONE_YEAR, THREE_YEARS, Plan
from gpuradar.providers.plans import believable, on_demand
from gpuradar.providers.side import SideReading
from gpuradar.terms import sustained
from gpuradar.terms.term import Term


def terms(context: Context) -> SideReading[Term]:
    machines = sorted({(o.instance_name, o.variant, o.region) for o in context.previous if o.has_accelerator})
    listed = {(o.instance_name, o.variant, o.region): o.price for o in on_demand(context.previous)}
    reading: SideReading[Term] = SideReading()
    if not machines:
        return reading
    book = plan_book(context)
    for name, variant, region in machines:
        shape, price = book.shapes.get((name, variant)), listed.get((name, variant, region))
        if price and variant:  # an N1 with cards, all of which earns the discount
            reading.rows.append(Term(NAME, name, region, "on-demand", 0, price, sustained.PLAN, variant))
        if shape is None:
            continue
        for plan in _plans_of(shape):
            hourly = shape.price(book.rates, region, plan)
            try:
                if hourly:
                    hourly = believable(hourly, price) if price else hourly
                    reading.rows.append(Term(NAME, name, region, hourly=hourly, variant=variant, **plan._asdict()))
                elif faults := [
                    book.faults[key] for part in shape.parts if (key := (part, plan.purchase)) in book.faults
                ]:
                    raise ValueError(faults[0])
            except ValueError as error:
                reading.failures[region, plan.purchase] = f"{name} cannot be priced ({error})"
    return reading


def _plans_of(shape: Shape) -> Iterator[Plan]:
    """The plans that the machine is sold under. Its parts have rates under others too."""
    name = shape.offer.instance_name
    whole_host = name.startswith(("a3-", "a4-")) and shape.offer.gpu_count == 8
    if shape.on_demand or whole_host:  # the smaller A3 High types are sold only as spot and flex-start
        yield from (ONE_YEAR, THREE_YEARS)
    yield FLEX_START
    if whole_host:
        yield CALENDAR
