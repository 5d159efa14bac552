"""A reseller's offers beside the clouds that are collected directly."""

from dataclasses import replace

import pytest

from gpuradar import Catalog
from gpuradar.demo import lambdalabs
from gpuradar.demo.server import Response, Server
from gpuradar.deployment.secrets import EnvironmentSecrets
from gpuradar.pipeline.run import run
from gpuradar.pipeline.watch.step import Lookout
from tests.support.faults import receive_messages
from tests.support.nebius_cloud import Nebius
from tests.support.pipeline import deployment, reconfigured
from tests.support.resellers import place, prime, prime_item, shade, shadeform

KINDS = ("new_offer", "in_stock", "sold_out", "price_drop", "price_rise", "best_price_drop")
RULES = [{"name": kind.replace("_", "-"), "when": kind, "match": "h100"} for kind in KINDS]
RULES.append({"name": "cheap", "when": "price_below", "match": {"gpu_name": "H100", "max_price_per_gpu": 2.5}})
SPOT = place("helsinki-finland-1", rental_type="spot", hourly_price="1.10")


class Market:
    def __init__(self, folder, server, received):
        self.rows = [
            shade("crusoe", "H100", 390),
            shade("lambdalabs", "H100", 240, place("dulles-usa-1"), place("tokyo-japan-1"), SPOT),
            shade("nebius", "H100", 385, place("helsinki-finland-1"), SPOT),
        ]
        self.server, self.received = server, received
        server.routes = [shadeform(self.rows), Nebius(), lambda r: lambdalabs.answer(r, lambdalabs.starting_stock())]
        self.radar = deployment(folder, endpoint=server.url)
        self.set()

    def set(self, keys=(), **providers):
        secrets = EnvironmentSecrets({"SLACK_WEBHOOK_URL": "https://hooks.test/a", **dict.fromkeys(keys, "a-key")})
        self.radar = replace(reconfigured(self.radar, {"providers": providers, "rules": RULES}), secrets=secrets)

    def resold(self, *first):
        """The clouds, markets and countries that the reseller has after a collection of these, and then of it."""
        self.radar.clock.advance(hours=2)
        for name in (*first, "shadeform"):
            assert run(self.radar, [name]).errors == []
        offers = Catalog(self.radar.blobs).query(provider="shadeform")
        return {f"{offer.resold_from} {offer.market} {offer.country}" for offer in offers}

    def told(self):
        alerts, self.received[:] = [alert for _, alert in self.received], []
        return [(alert.kind, [hit.offer.resold_from for hit in alert.hits]) for alert in alerts]


@pytest.fixture
def market(tmp_path, monkeypatch):
    with Server() as server:
        yield Market(tmp_path / "store", server, receive_messages(monkeypatch))


LAMBDA = {"lambdalabs on-demand US", "lambdalabs on-demand JP"}
OTHERS = {"crusoe on-demand US", "nebius on-demand FI", "lambdalabs spot FI"}


def test_only_the_markets_and_countries_that_are_really_collected_are_left_out(market):
    market.set(lambdalabs={"enabled": True})  # but it has no key
    assert market.resold() == LAMBDA | OTHERS
    market.set(["LAMBDA_API_KEY"])
    assert market.resold("lambdalabs") == OTHERS
    market.set(["LAMBDA_API_KEY"], lambdalabs={"regions": ["us-*"]}, nebius={"enabled": False})
    assert market.resold() == OTHERS | {"lambdalabs on-demand JP", "nebius spot FI"}
    market.set(["NEBIUS_SERVICE_ACCOUNT_ID"])
    assert market.resold() == (LAMBDA | OTHERS) - {"nebius on-demand FI"}


def test_a_cloud_that_has_never_answered_hides_nothing(market):
    market.server.routes.insert(0, lambda request: Response({}, 401) if "lambda" in request.path else None)
    market.set(["LAMBDA_API_KEY"])
    assert market.resold("lambdalabs", "lambdalabs", "lambdalabs") >= LAMBDA


def test_switching_a_cloud_on_and_off_is_no_news_but_a_new_machine_is(market):
    market.set(["LAMBDA_API_KEY"])
    market.resold()
    market.told()
    for keys in ((), (), ["LAMBDA_API_KEY"], ["LAMBDA_API_KEY"], (), ()):
        market.set(keys)
        assert (market.resold() >= LAMBDA, market.told()) == (not keys, [])
    market.rows.append(shade("lambdalabs", "H100x2", 900, place("paris-france-1")))
    market.resold()
    assert ("new_offer", ["lambdalabs"]) in market.told()


def test_offers_that_come_back_after_a_failed_collection_are_no_news(market):
    market.set(["LAMBDA_API_KEY"])
    market.resold()
    market.told()
    market.set()
    market.server.routes.insert(0, lambda request: Response({}, 404))
    market.resold()
    del market.server.routes[0]
    assert (market.resold() >= LAMBDA, market.told()) == (True, [])


@pytest.mark.filterwarnings("ignore::gpuradar.catalog.errors.CatalogWarning")
def test_a_reseller_with_nothing_left_is_healthy(market):
    market.rows[:] = [shade("lambda_labs", "H100", 240)]
    assert market.resold() == {"lambda_labs on-demand US"}
    market.told()
    market.set(["LAMBDA_API_KEY"])
    assert ([market.resold() for _ in range(3)], market.told()) == ([set()] * 3, [])


def test_a_machine_that_two_resellers_list_counts_once_and_changes_hands_as_no_news(market):
    market.rows[:] = [shade("crusoe", "H100x8", 3120, interconnect="sxm5")]
    items = [
        prime_item("crusoecloud", "same", 8, 31.5, country="US"),
        prime_item("crusoecloud", "smaller", 4, 16, country="US"),
        prime_item("crusoecloud", "abroad", 8, 31.5, country="IS"),
        prime_item("massedcompute", "rival", 8, 31.5, country="US"),
    ]
    market.server.routes.insert(0, prime(items))

    def kept(**providers):
        market.set(["PRIME_API_KEY"], **providers)
        market.radar.clock.advance(hours=2)
        assert run(market.radar, ["primeintellect"]).errors == []
        return {o.instance_name.split()[0] for o in Catalog(market.radar.blobs).query(provider="primeintellect")}

    market.resold()
    others = {"smaller", "abroad", "rival"}
    assert kept() == others
    market.told()
    assert (kept(shadeform={"enabled": False}), kept(), kept()) == (others | {"same"}, others, others)
    assert market.told() == []


def test_the_watch_takes_no_offer_that_was_left_out_for_news(market):
    market.set(["LAMBDA_API_KEY"])
    market.resold()
    assert Lookout().look(market.radar, ["shadeform"]) == {}
    market.rows[0]["availability"][0]["available"] = False
    market.radar.clock.advance(minutes=1)
    assert Lookout().look(market.radar, ["shadeform"]).keys() == {"shadeform"}
