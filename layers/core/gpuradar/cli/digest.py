"""gpuradar digest"""

import sys
from datetime import UTC
from typing import Annotated

import typer

from gpuradar.catalog.digest import Best, Summary, summarize
from gpuradar.catalog.reader import Catalog
from gpuradar.catalog.source import Source
from gpuradar.catalog.versions import moment_of
from gpuradar.cli.filter_options import with_filters
from gpuradar.cli.options import JsonOption, StackOption, StoreOption, reader
from gpuradar.cli.output import note, print_json, say, warn
from gpuradar.cli.query import why_empty
from gpuradar.clock import stamp, utcnow
from gpuradar.errors import InputError
from gpuradar.notify import digest_text
from gpuradar.offers.filters import Filter, Filters


@with_filters()
def digest(
    filters: Filters,
    since: Annotated[str, typer.Option(help="An age (7d), a day or a time.")] = "7d",
    store: StoreOption = None,
    stack: StackOption = None,
    as_json: JsonOption = False,
) -> None:
    start, now = moment_of(since, end_of_day=False), utcnow()
    if start > now:
        raise InputError(f"--since is {stamp(start)}, which has yet to come")
    blobs = reader(store, stack)
    summary = summarize(Source(blobs, warn), Filter(**filters), start, now)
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
        listed = catalog.select(Filter(**filters))
        note("A best price needs a whole GPU that is not sold out." if listed else why_empty(catalog, filters))
    elif summary.since > start:
        note("The catalog goes back no further than that.")


def _json(summary: Summary) -> dict[str, object]:
    stock = {"came_into_stock": summary.came, "left_stock": summary.left, "briefly_in_stock": summary.passed}
    return {
        "since": summary.since,
        "until": summary.until,
        "best": list(map(_best, summary.best)),
        "moves": [
            {"old_price": pair.before.price, "change": pair.price_change, "offer": pair.after.to_json()}
            for pair in summary.moves
        ],
        **{name: [offer.to_json() for offer in offers] for name, offers in stock.items()},
        "failing": [one._asdict() for one in summary.failing],
    }


def _best(best: Best) -> dict[str, object]:
    return {
        **{name: getattr(best.offer, name) for name in ("gpu_name", "gpu_memory", "spot")},
        "price_per_gpu": best.after and best.after.price_per_gpu,
        "old_price_per_gpu": best.before and best.before.price_per_gpu,
        "change": best.change,
        "offers": best.offers,
        "offer": best.after and best.after.to_json(),
    }
