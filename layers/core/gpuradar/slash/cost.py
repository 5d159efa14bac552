"""/gpu cost. Only the asker sees the answer, so it may hold private offers, discounts and the account's capacity."""

from __future__ import annotations

from datetime import datetime

from gpuradar import wording
from gpuradar.catalog.cost import text
from gpuradar.catalog.privacy import is_private
from gpuradar.deployment.model import Deployment
from gpuradar.errors import InputError
from gpuradar.inputs import jobs
from gpuradar.providers.registry import provider_title
from gpuradar.slash.market import NO_CATALOG, SHOWN, Market, place_notes, why_empty
from gpuradar.slash.replies import Answer, Paragraph
from gpuradar.terms.option import Option
from gpuradar.terms.ranking import shortlist

USAGE = Paragraph(
    "/gpu cost 64xH100 for 3w · the GPUs in all, and how long: 36h, 21d, 3w, 6mo, 1y\n"
    "/gpu cost 16xA100 for 1y 8h/day from 5 January reserved us · part-time, a start, a way to buy and filter words"
)


def cost(deployment: Deployment, market: Market, words: str) -> Answer:
    if (catalog := market.catalog) is None:
        return Answer(NO_CATALOG)
    now = deployment.clock()
    (words, ways), discounts = jobs.purchases(words), deployment.config.your_discounts
    try:
        found = catalog.cost(words, purchase=ways, discounts=discounts, ranges=False, now=now)
    except InputError as error:
        return Answer(str(error)[:1].upper() + str(error)[1:], [USAGE])
    heading, notes = text.heading(found.job, found.filters), [*found.notes, *place_notes(market.search, found.filters)]
    if not found.options:
        why = [why_empty(market.search, found.filters)] if found.nothing_matches else []
        return Answer("\n".join([heading, *why, *notes]))
    shown = catalog.with_ranges(shortlist(found.options, SHOWN), now=now)
    count = f"{len(shown)} of {wording.counted(len(found.options), 'option')}"
    lines = [
        count
        + (
            ": the best of each way to buy. `gpuradar cost --all` lists all."
            if len(shown) < len(found.options)
            else "."
        )
    ]
    if private := sorted({provider_title(option.provider) for option in shown if is_private(option.provider)}):
        lines.append(f"The terms of {' and '.join(private)} restrict passing its prices on.")
    rows = [_row(option, now) for option in shown]
    rows.append(Paragraph("", "\n".join([*lines, *text.order(shown), *text.assumptions(found.job, shown)])))
    return Answer(heading, rows, "\n".join(notes))


def _row(option: Option, now: datetime) -> Paragraph:
    offer = option.offer
    place = f"{provider_title(offer.provider)} {wording.place(offer)}"
    details = (
        f"{wording.money(option.price_per_gpu)} per GPU-hour",
        f"each {wording.hardware(offer)}",
        *text.details(option, now),
        not text.stock(option) and "stock unknown",
        option.as_of and f"checked {wording.span(now - option.as_of)} ago",
    )
    return Paragraph(
        f"{text.dollars(option.total)} · {text.way(option)} · {option.machines} x {wording.instance(offer)} · {place}",
        " · ".join(str(detail) for detail in details if detail),
    )
