"""The real SDK, against a loopback server."""

import subprocess
import sys
import threading

import pytest

from gpuradar.demo.server import Response, Server
from gpuradar.providers.azure import collect
from gpuradar.providers.errors import ProviderError
from gpuradar.providers.http import Limits
from tests.providers.test_azure_prices import A100, row
from tests.support import shared
from tests.support.network import context_for

SECRET = "a-made-up-secret"
KEYS = {
    "AZURE_SUBSCRIPTION_ID": "sub",
    "AZURE_TENANT_ID": "tenant",
    "AZURE_CLIENT_ID": "client",
    "AZURE_CLIENT_SECRET": SECRET,
}
LOGIN = "login.microsoftonline.com/tenant"
SKUS = "management.azure.com/subscriptions/sub/providers/Microsoft.Compute/skus"
WRONG_SECRET = {"error": "invalid_client", "error_description": f"AADSTS7000215: {SECRET}"}
RESTRICTED = "Standard_D13_v2_Promo"  # in the recorded list
NEW_CPU, NEW_GPU, NEW_SLICE = "Standard_E8-2s_v99", "Standard_ND48s_H200_v9", "Standard_NV2s_L4_v9"


def sku(name, restriction=None, **capabilities):
    rule = {"type": restriction, "values": ["EastUS"], "restrictionInfo": {"locations": ["EastUS"], "zones": ["1"]}}
    return {
        "resourceType": "virtualMachines",
        "name": name,
        "locations": ["eastus"],
        "capabilities": [{"name": key, "value": str(value)} for key, value in capabilities.items()],
        "restrictions": [rule] if restriction else [],
    }


def answer(request):
    if request.path.startswith("prices."):
        return Response(
            {"Items": [row(name) for name in (A100, NEW_CPU, NEW_GPU, NEW_SLICE, "Standard_NV6", RESTRICTED)]}
        )
    if request.path == f"{LOGIN}/v2.0/.well-known/openid-configuration":
        paths = {"authorization_endpoint": "oauth2/v2.0/authorize", "token_endpoint": "oauth2/v2.0/token"}
        return Response({name: f"https://{LOGIN}/{path}" for name, path in (paths | {"issuer": "v2.0"}).items()})
    if request.path == f"{LOGIN}/oauth2/v2.0/token" and SECRET.encode() in request.body:
        return Response({"access_token": "token", "token_type": "Bearer", "expires_in": 3600})
    if request.path != SKUS or request.headers.get("authorization") != "Bearer token":
        return None
    if "page" in request.query:
        return Response({"value": [sku(NEW_GPU, vCPUs=48, GPUs=4), sku(NEW_SLICE, MemoryGB=8, GPUs=1)]})
    first = [
        sku(A100, "Location", vCPUs=1, GPUs=7),
        sku(NEW_CPU, "Zone", vCPUs=8, vCPUsAvailable=2, MemoryGB=64, CpuArchitectureType="Arm64"),
        sku("Standard_NV6", "Location") | {"resourceType": "disks"},
    ]
    return Response({"value": first, "nextLink": f"https://{SKUS}?page=2"})


@pytest.fixture
def azure():
    pytest.importorskip("azure.mgmt.compute")
    with Server(answer) as server:
        yield server


def run(server, secrets=KEYS, **options):
    context = context_for(server, regions=["eastus"], secrets=secrets, limits=Limits(backoff=0), **options)
    collection = collect(context)
    assert not collection.failures
    offers = {offer.instance_name: offer for offer in collection.readings["eastus"].offers}
    return offers, " ".join(warning for warning in collection.warnings if "not updated" in warning)


def override(server, path, response):
    server.routes.insert(0, lambda request: response if path in request.path else None)


def test_credentials_add_specs_that_the_table_lacks_and_overrule_none(azure):
    offers, warning = run(azure)
    assert warning == ""
    assert (offers[NEW_CPU].cpu, offers[NEW_CPU].memory, offers[NEW_CPU].cpu_arch) == (2, 64, "arm")
    assert (offers[NEW_GPU].gpu_count, offers[NEW_GPU].gpu_name) == (4, "H200")
    assert (offers[NEW_SLICE].gpu_count, offers[NEW_SLICE].memory) == (None, 8)
    assert (offers[A100].cpu, offers[A100].gpu_count) == (24, 1)
    assert next(r for r in azure.requests if r.path == SKUS).query["$filter"] == "location eq 'eastus'"


def test_only_a_size_restricted_in_the_whole_region_is_unavailable(azure):
    offers, _ = run(azure)
    assert {name: o.availability for name, o in offers.items() if o.availability != "unknown"} == {A100: "unavailable"}


def test_a_lifted_restriction_is_forgotten_and_unlisted_sizes_keep_their_specs(azure):
    before, _ = run(azure)
    override(azure, SKUS, Response({"value": [sku(A100)]}))
    after, _ = run(azure, previous=list(before.values()))
    assert after == before | {A100: before[A100]._replace(availability="unknown")}


def test_a_recorded_list_is_understood(azure):
    override(azure, SKUS, Response(shared.shared_path("data/azure/resource_skus_eastus_cut.json").read_bytes()))
    offers, warning = run(azure)
    assert (warning, offers["Standard_NV6"].availability) == ("", "unknown")
    assert offers[RESTRICTED].availability == "unavailable"


@pytest.mark.parametrize(
    ("path", "response", "reason"),
    [
        ("/token", Response(WRONG_SECRET, 401), "AADSTS7000215"),
        (SKUS, Response({"error": {"code": "AuthorizationFailed", "message": SECRET}}, 403), "Reader role"),
        (SKUS, Response("", 500), "HTTP 500"),
        (SKUS, Response("<html>"), "HTML"),
        (SKUS, Response({"value": []}), "no sizes"),
        (SKUS, Response({"value": [], "nextLink": f"https://{SKUS}"}), "not finished"),
        (SKUS, Response({"value": [], "nextLink": "https://elsewhere.invalid/skus"}), "another host"),
    ],
)
def test_a_failure_warns_and_changes_no_offer(azure, caplog, path, response, reason):
    before, _ = run(azure)
    override(azure, path, response)
    after, warning = run(azure, previous=list(before.values()))
    assert after == before
    assert reason in warning
    assert SECRET not in warning + caplog.text


def test_prices_are_returned_at_the_deadline_while_the_sdk_still_waits(azure):
    run(azure)  # so that importing the SDK does not use up the time
    released = threading.Event()
    azure.routes.insert(0, lambda request: released.wait(60) and None if request.path == SKUS else None)
    try:
        offers, warning = run(azure, seconds=1.5)
    finally:
        released.set()
    assert A100 in offers
    assert "not updated in 1 of 1 regions" in warning


@pytest.mark.parametrize(
    ("secrets", "reason"),
    [
        ({"AZURE_SUBSCRIPTION_ID": "sub"}, "default credential chain is not used with GPURADAR_ENDPOINT"),
        (KEYS | {"AZURE_CLIENT_ID": ""}, "needs AZURE_CLIENT_ID"),
        (KEYS | {"AZURE_TENANT_ID": "a/b"}, "AZURE_TENANT_ID is not"),
    ],
)
def test_unusable_credentials_are_named_and_nothing_is_signed(azure, monkeypatch, secrets, reason):
    monkeypatch.setattr("gpuradar.providers.azure.sdk.DefaultAzureCredential", None)
    assert reason in run(azure, secrets)[1]
    assert [request.path for request in azure.requests] == ["prices.azure.com/api/retail/prices"]


def test_with_no_endpoint_and_no_secret_the_default_chain_is_chosen(azure, monkeypatch):
    from gpuradar.providers.azure import sdk

    http = context_for(azure).http
    http.endpoint = None
    monkeypatch.setattr(sdk, "DefaultAzureCredential", lambda **_: "the chain")
    assert sdk._credential(http, {"AZURE_SUBSCRIPTION_ID": "sub"}, {}) == "the chain"


def test_a_plain_http_request_cannot_go_around_the_endpoint(azure):
    from azure.core.rest import HttpRequest

    from gpuradar.providers.azure import sdk

    with Server() as other, pytest.raises(ProviderError, match="only HTTPS"):
        sdk._Transport(context_for(azure).http).send(HttpRequest("GET", other.url))
    assert other.requests == []


def test_a_missing_extra_names_its_install_command(azure, monkeypatch):
    monkeypatch.delitem(sys.modules, "gpuradar.providers.azure.sdk", raising=False)
    monkeypatch.setitem(sys.modules, "azure.identity", None)
    offers, warning = run(azure)
    assert A100 in offers
    assert 'pip install ".[azure]"' in warning


def test_the_sdk_is_not_imported_with_the_collector():
    code = "import sys, gpuradar.providers.azure; sys.exit('azure.core' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0
