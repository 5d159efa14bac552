"""News of flapping stock is not lost in a backlog."""

from tests.support.offers import gpu
from tests.unit.pipeline.test_backlog import Outage


def flapping(tmp_path, script, monkeypatch, turns):
    """An offer whose stock turns every ten minutes, while Slack works."""
    outage = Outage(tmp_path, script, monkeypatch)
    outage.rules({"name": "stock", "when": "in_stock"})
    error, outage.error = outage.error, None
    for turn in range(turns):
        outage.see(*offers(turn % 2), minutes=10)
    outage.error, outage.got = error, []
    return outage


def offers(first, second=False):
    return [
        gpu(region=region, availability="available" if there else "unavailable")
        for region, there in (("first", first), ("second", second))
    ]


def test_the_notice_arrives_whichever_way_the_stock_has_turned_since(tmp_path, script, monkeypatch):
    outage = flapping(tmp_path, script, monkeypatch, 7)
    for turn in range(7, 11):
        outage.see(*offers(turn % 2), minutes=10)
    [alert] = outage.back()
    assert [hit.flapping for hit in alert.hits] == ["started"]


def test_stock_that_settled_as_sold_out_is_named_beside_another_offer_s_news(tmp_path, script, monkeypatch):
    outage = flapping(tmp_path, script, monkeypatch, 11)
    outage.see(*offers(False), minutes=200)
    outage.see(*offers(False, True), minutes=10)
    [alert] = outage.back()
    assert [hit.offer.region for hit in alert.hits] == ["second"]
    assert "Settled as sold out: p4d.24xlarge spot in first." in alert.text
