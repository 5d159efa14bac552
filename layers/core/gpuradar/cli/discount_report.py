"""What `config check` and `config push` say about each discount."""

from gpuradar.catalog.descriptions import subject
from gpuradar.cli.output import say
from gpuradar.config.discount_reach import Reach
from gpuradar.notify.comparisons import off
from gpuradar.wording import counted


def summaries(reaches: list[Reach]) -> list[dict[str, object]]:
    return [{"percent": one.discount.share * 100, "offers": one.offers, "problem": one.problem} for one in reaches]


def warnings(reaches: list[Reach]) -> list[str]:
    return [f"discount {n} applies to no offer: {one.problem}" for n, one in enumerate(reaches, 1) if one.problem]


def print_reaches(reaches: list[Reach]) -> None:
    for (share, filters, purchases), offers, _ in reaches:
        scope = f" ({subject(filters)})" if filters else ""
        count = "" if offers is None else f" applies to {counted(offers, 'offer')}"
        say(f"  {off(share)} off {' and '.join(purchases)} prices{scope}{count}.")
