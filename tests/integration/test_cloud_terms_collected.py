"""Azure's and GCP's terms and bands, from a collection to the catalog."""

from decimal import Decimal

from gpuradar.catalog.reader import Catalog
from gpuradar.demo.server import Server
from gpuradar.pipeline.publish import publish
from tests.integration import test_gcp_side as gcp
from tests.integration.test_azure_recorded import AUGUST_FIRST
from tests.support import sample_gcp
from tests.support.gcp import listing, service_account_key
from tests.support.pipeline import Clock, collect_once, deployment


def published(radar, provider, folder):
    outcome = collect_once(radar, provider)
    publish(radar)
    assert outcome.status == "ok"
    return Catalog(folder), " ".join(outcome.warnings)


def test_gcp_reads_the_billing_catalog_once_for_prices_and_terms(tmp_path):
    with Server(listing(gcp.catalog(), {gcp.ZONE: gcp.MACHINES})) as server:
        secrets = {"GCP_CREDENTIALS_JSON": service_account_key()}
        catalog, warnings = published(deployment(tmp_path, secrets=secrets, endpoint=server.url), "gcp", tmp_path)
    assert sum(request.path == sample_gcp.SKUS for request in server.requests) == 1
    hourly = [str(round(term.hourly, 6)) for term in catalog.terms(instance_name="a3-highgpu-8g")]
    assert (hourly, warnings) == (["38.320038", "38.864381", "61.383672"], "")
    assert catalog.terms(instance_name="a3-highgpu-8g", spot=True) == []
    spot_only = [term.purchase for term in catalog.terms(gpu_name="B200")]
    assert spot_only == ["committed", "committed", "capacity-block"]
    (spot,) = catalog.query(instance_name="a3-highgpu-8g", spot=True)
    assert catalog.side.interruption_of(spot).band == "5-10%"


def test_azure_keeps_its_reservations_when_a_sweep_is_refused(tmp_path, replay):
    replay.set(azure="month-change")
    config = {"providers": {"azure": {"regions": ["eastus2"]}}}
    radar = deployment(tmp_path, config, endpoint=replay.url, clock=Clock(AUGUST_FIRST))
    catalog, warnings = published(radar, "azure", tmp_path)
    before = catalog.terms()
    assert [round(term.hourly * term.hours, 2) for term in before] == [Decimal(71642), Decimal(42066)]
    assert "Terms" not in warnings

    replay.set(overrides=[{"match": "Reservation", "status": 403}])
    radar.clock.advance(days=8)
    catalog, warnings = published(radar, "azure", tmp_path)
    assert catalog.terms() == before
    assert "reserved: prices.azure.com/api/retail/prices answered HTTP 403" in warnings
