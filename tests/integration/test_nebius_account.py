from datetime import timedelta
from decimal import Decimal
from urllib.parse import parse_qsl

import jwt
import pytest
from cryptography.hazmat.primitives.asymmetric import rsa
from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat

from gpuradar.demo.server import Response, Server
from gpuradar.providers.registry import PROVIDERS
from tests.support.nebius_cloud import LARGE, SMALL, TOKEN, Nebius
from tests.support.network import NOW, context_for
from tests.support.provider_suite import collect, fired

PRIVATE = rsa.generate_private_key(65537, 2048)
PEM = PRIVATE.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, NoEncryption()).decode()
IDS = {"NEBIUS_SERVICE_ACCOUNT_ID": "serviceaccount-1", "NEBIUS_PUBLIC_KEY_ID": "publickey-1"}
KEYS = IDS | {"NEBIUS_PRIVATE_KEY": PEM}
EIGHT = f"nebius|gpu-h200-sxm_{LARGE}|eu-north1||on-demand|"


@pytest.fixture
def server():
    with Server(Nebius()) as server:
        yield server


def read(server, after=None, secrets=KEYS, **fields):
    run = collect(server, "nebius", after, secrets=secrets, **fields)
    assert not any(secret in repr((run.verdict, run.warnings)) for secret in (TOKEN, PEM[40:80]))
    return run


def on_demand(run):
    return {offer.instance_name: offer.price for offer in run.verdict.offers if not offer.spot}


def test_a_key_adds_the_on_demand_gpu_machines_that_have_a_price(server):
    run = read(server)
    assert on_demand(run) == {f"gpu-h200-sxm_{SMALL}": Decimal("4.5"), f"gpu-h200-sxm_{LARGE}": 36}
    assert (run.warnings, run.verdict.bad_rows, run.offers[EIGHT].gpu_count) == ([], {}, 8)
    token = dict(parse_qsl(run.requests[1].body.decode()))["subject_token"]
    claims = jwt.decode(token, PRIVATE.public_key(), ["RS256"], options={"verify_exp": False})
    assert claims == {"iss": "serviceaccount-1", "sub": "serviceaccount-1", "exp": NOW.timestamp() + 300}
    assert jwt.get_unverified_header(token)["kid"] == "publickey-1"


@pytest.mark.parametrize(
    ("supply", "stock"),
    [
        ({"available": 1, "availabilityLevel": "AVAILABILITY_LEVEL_LOW"}, "available"),
        ({"limit": 8, "availabilityLevel": "AVAILABILITY_LEVEL_LOW"}, "unavailable"),
        ({"availabilityLevel": "AVAILABILITY_LEVEL_LIMIT_REACHED"}, "unknown"),
        ({"available": 4, "dataState": "DATA_STATE_STALE"}, "unknown"),
    ],
)
def test_stock_is_the_best_of_the_fabrics_and_a_spent_quota_is_not_sold_out(server, supply, stock):
    server.routes[0].supply = {"onDemand": supply}
    assert read(server).offers[EIGHT].availability == stock


def test_setting_or_removing_the_key_fires_nothing_and_is_no_loss(server):
    runs = [read(server, secrets={})]
    for secrets in (KEYS, KEYS, {}, {}):
        runs.append(read(server, runs[-1], secrets))
    assert [len(on_demand(run)) for run in runs] == [0, 2, 2, 0, 0]
    assert fired("new_offer", runs) == fired("sold_out", runs) == []
    assert not any(run.verdict.notices for run in runs)


@pytest.mark.parametrize("path", ["exchange", "tenants", "projects", "platforms", "estimate-batch"])
@pytest.mark.parametrize("fault", [Response({"message": TOKEN}, 403), Response({"v9": []})], ids=["403", "shape"])
def test_a_fault_in_a_signed_call_costs_no_spot_price_and_keeps_on_demand_ones_for_a_day(server, path, fault):
    good = read(server)
    server.routes[0].spot["eu-north1", "gpu-h200-sxm"] = "0.9"
    server.routes.insert(0, lambda request: fault if request.path.endswith(path) else None)
    run = read(server, good)
    assert run.offers[EIGHT.replace("on-demand", "spot")].price == Decimal("7.2")
    assert (on_demand(run), run.verdict.doubts.misses) == (on_demand(good), {})
    assert "could not be read" in run.warnings[0]
    assert EIGHT in read(server, run, now=NOW + timedelta(days=1)).verdict.doubts.misses


def test_the_key_may_be_a_file_or_have_escaped_line_ends(server, tmp_path):
    (tmp_path / "key.pem").write_text(PEM)
    assert on_demand(read(server, secrets=IDS | {"NEBIUS_PRIVATE_KEY_FILE": str(tmp_path / "key.pem")}))
    assert on_demand(read(server, secrets=IDS | {"NEBIUS_PRIVATE_KEY": PEM.replace("\n", "\\n")}))


@pytest.mark.parametrize(
    ("secrets", "advice"),
    [
        (IDS, "set NEBIUS_PRIVATE_KEY too"),
        (IDS | {"NEBIUS_PRIVATE_KEY": PEM[:200]}, "RSA private key in PEM form"),
        (IDS | {"NEBIUS_PRIVATE_KEY_FILE": "/no/such/key"}, "NEBIUS_PRIVATE_KEY_FILE cannot be read"),
    ],
)
def test_bad_credentials_are_named_and_spot_prices_still_come(server, secrets, advice):
    run = read(server, secrets=secrets)
    assert (len(run.offers), advice in run.warnings[0]) == (6, True)


def test_a_look_shows_stock_and_asks_for_no_estimate(server):
    good = read(server)
    server.routes[0].supply = {"onDemand": {"limit": 8, "availabilityLevel": "AVAILABILITY_LEVEL_LOW"}}
    server.requests.clear()
    seen = PROVIDERS["nebius"].look(context_for(server, secrets=KEYS, previous=good.verdict.offers)).readings["*"]
    sold_out = good.offers[EIGHT]._replace(availability="unavailable")
    assert ({o.key: o for o in seen.offers}, len(server.requests)) == (good.offers | {EIGHT: sold_out}, 4)
