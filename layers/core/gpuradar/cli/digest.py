"""gpuradar digest"""

import sys
from datetime import UTC
from typing import Annotated

import typer

from gpuradar.catalog.digest import Best, Summary, summarize
from gpuradar.catalog.reader import Catalog
from gpuradar.catalog.source import Source
from gpuradar.catalog.versions import moment_of
from gpuradar.cli.discounts import open_discounts
from gpuradar.cli.filter_options import with_filters
from gpuradar.cli.options import ConfigOption, JsonOption, StackOption, StoreOption, reader
from gpuradar.cli.output import note, print_json, say, warn
from gpuradar.cli.query import why_empty
from gpuradar.clock import stamp, utcnow
from gpuradar.errors import InputError
from gpuradar.notify import digest_text
from gpuradar.offers.filters import Filter, Filters
from gpuradar.offers.offer import Offer
from gpuradar.terms.discounts import Discounts


@with_filters()
def digest(
    filters: Filters,
    since: Annotated[str, typer.Option(help="An age (7d), a day or a time.")] = "7d",
    store: StoreOption = None,
    stack: StackOption = None,
    config: ConfigOption = None,
    as_json: JsonOption = False,
) -> None:
    start, now = moment_of(since, end_of_day=False), utcnow()
    if start > now:
        raise InputError(f"--since is {stamp(start)}, which has yet to come")
    blobs, discounts = reader(store, stack), open_discounts(store, stack, config)
    summary = summarize(Source(blobs, warn), Filter(**filters), start, now, discounts)
    if as_json:
        print_json(_json(summary))
    else:
        say(digest_text.title(summary), "bold")
        say(digest_text.period(summary, UTC))
        for section in digest_text.sections(summary, most_models=None):
            say(f"\n{section.heading}", "bold")
            say("\n".join(f"  {line}" for line in section.lines))
    sys.stdout.flush()
    if not summary.best:
        catalog = Catalog(blobs, warn=warn)
        listed = discounts.select(lambda asked: catalog.select(Filter(**asked)), filters)
        note(
            "A best price needs a whole GPU that is not sold out." if listed else why_empty(catalog, filters, discounts)
        )
    elif summary.since > start:
        note("The catalog goes back no further than that.")


def _json(summary: Summary) -> dict[str, object]:
    yours = summary.discounts
    stock = {"came_into_stock": summary.came, "left_stock": summary.left, "briefly_in_stock": summary.passed}
    return {
        "since": summary.since,
        "until": summary.until,
        "best": [_best(best, yours) for best in summary.best],
        "moves": [
            {
                "old_price": yours.listed(pair.before).price,
                "change": pair.price_change,
                "offer": _offer(pair.after, yours),
            }
            for pair in summary.moves
        ],
        **{name: [_offer(offer, yours) for offer in offers] for name, offers in stock.items()},
        "failing": [one._asdict() for one in summary.failing],
    }


def _best(best: Best, yours: Discounts) -> dict[str, object]:
    ends = {"price_per_gpu": best.after, "old_price_per_gpu": best.before}
    return {
        **{name: getattr(best.offer, name) for name in ("gpu_name", "gpu_memory", "spot")},
        **{name: paid and yours.listed(paid).price_per_gpu for name, paid in ends.items()},
        **{f"your_{name}": paid and paid.price_per_gpu for name, paid in ends.items() if yours},
        "change": best.change,
        "offers": best.offers,
        "offer": best.after and _offer(best.after, yours),
    }


def _offer(paid: Offer, yours: Discounts) -> dict[str, object]:
    return yours.to_json(yours.listed(paid))
