"""A watch, said back in plain words."""

from gpuradar import wording
from gpuradar.alerts.rules import Rule
from gpuradar.catalog.descriptions import spell, subject
from gpuradar.wording import span


def promise(rule: Rule) -> str:
    """What a watch reports, to follow "tell you"."""
    filters = rule.match.given()
    falls = f"falls by {wording.percent(rule.min_drop)} or more from its highest"
    if rule.when == "best_price_drop":
        return f"when the best price per GPU ({subject(filters)}) {falls} in {span(rule.window)}"
    if rule.when == "price_below":
        news = f"costs {spell('max_price_per_gpu', filters.pop('max_price_per_gpu'))}"
    elif rule.when == "price_drop":
        news = f"{falls} price in {span(rule.window)}"
    elif rule.when == "price_rise":
        news = f"rises by {wording.percent(rule.min_rise)} or more from its lowest price in {span(rule.window)}"
    else:
        news = {"in_stock": "comes into stock", "sold_out": "sells out", "new_offer": "is newly listed"}[rule.when]
    return f"when an offer ({subject(filters)}) {news}"
