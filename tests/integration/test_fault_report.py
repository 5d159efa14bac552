"""`status --check --save`: the folder holds nothing private, and replays as the check went."""

import json
from pathlib import Path

import pytest

from gpuradar.demo.server import Response, Server
from gpuradar.providers.registry import PROVIDERS
from tests.integration import test_azure_sdk, test_nebius_account
from tests.providers import test_hotaisle
from tests.support import aws_cloud, gcp, nebius_cloud, sample_gcp, saved
from tests.support.network import CLOSED_PORT, NOW
from tests.support.provider_suite import KEY, suite_of
from tests.support.shared import shared_path

GUID = "7c9e6679-7425-40de-944b-e07fc1f90ae7"
SMALL = [name for name in PROVIDERS if (Path(test_hotaisle.__file__).with_name(f"test_{name}.py")).exists()]


@pytest.fixture
def check(gpuradar, server, monkeypatch):
    """Saves one provider's check, and gives the folder."""

    def check(provider, *routes, secrets=None, endpoint=None, **settings):
        server.routes = list(routes)
        monkeypatch.setenv("GPURADAR_ENDPOINT", endpoint or server.url)
        for name, value in (secrets or {}).items():
            monkeypatch.setenv(name, value)
        providers = {name: {"enabled": False} for name in PROVIDERS} | {provider: {"enabled": True, **settings}}
        Path("gpuradar.yaml").write_text(json.dumps({"exchange_rates": {"EUR": 1.1}, "providers": providers}))
        result = gpuradar("status", "--check", "--save", "replies")
        assert "The replies are in replies" in result.out, result.err
        server.routes = []
        return Path("replies", provider)

    return check


def assert_replays(folder, *private):
    """Returns the outcome."""
    text = "".join(file.read_text(errors="replace") for file in folder.iterdir()).lower()
    assert [value for value in private if value.lower() in text] == []
    replayed = saved.replay(folder)
    assert replayed.outcome == saved.report_of(folder)["outcome"]
    assert replayed.offers == saved.offers_of(folder)
    return replayed.outcome


@pytest.mark.parametrize("name", [name for name in SMALL if name not in ("aws", "gcp")])
def test_each_clouds_sample_replays_page_by_page_to_the_same_offers(check, name):
    suite = suite_of(name)
    suite.sample, suite.paging = Server(*suite.routes()), not suite.unpaged
    with suite.sample:
        regions = {"regions": suite.fields["regions"]} if "regions" in (suite.fields or {}) else {}
        folder = check(name, suite._healthy, secrets=suite.secrets, **regions)
    assert assert_replays(folder, *suite.hidden(), *(suite.secrets or {}).values())["offers"]


@pytest.mark.parametrize(
    ("reply", "fault"),
    [
        (Response(f"Unauthorized: Token {KEY} of our-team, user {GUID}, me@example.com, from 203.0.113.9", 401), "401"),
        (Response(f'[{{"Quantity": 1, "api_key": "{KEY}", "Spe'), "not JSON"),
        (Response(b"<html>\xff\xfe</html>"), "HTML"),
        (Response({"machines": [], "owner": {"account_id": 48151623, "email": "me@example.com"}}), "unknown shape"),
        (Response("", 302, {"Location": f"https://login.example/?token={KEY}", "Set-Cookie": GUID}), "another host"),
        (Response(b"\x1f\x8b\x00 not gzip at all"), "damaged gzip"),
    ],
)
def test_a_fault_replays_in_the_same_words(check, reply, fault):
    folder = check("hotaisle", lambda request: reply, secrets=test_hotaisle.SECRETS)
    outcome = assert_replays(folder, KEY, "our-team", GUID, "me@example.com", "203.0.113.9", "48151623")
    assert fault in outcome["failures"]["*"]


def test_a_host_that_cannot_be_reached_replays_as_such(check, monkeypatch):
    monkeypatch.setattr("gpuradar.providers.http.Limits.__init__.__defaults__", (5, 20, 1, 1, 0, 120, 2**20, 4))
    assert assert_replays(check("ovhcloud", endpoint=CLOSED_PORT))["failures"] == {"*": "cannot connect to api.ovh.com"}


def test_a_short_id_leaves_the_url_and_spares_the_data(check):
    rows = [test_hotaisle.row(1) | {"note": "amd"}]
    secrets = test_hotaisle.SECRETS | {"HOTAISLE_TEAM_HANDLE": "amd"}
    folder = check("hotaisle", lambda request: Response(rows), secrets=secrets)
    [(url, file)] = json.loads((folder / "routes.json").read_text()).items()
    assert url == "admin.hotaisle.app/api/teams/redacted/virtual_machines/available/"
    assert (folder / file).read_text() == json.dumps(rows)
    assert assert_replays(folder)["offers"] == 1


def test_googles_replies_replay_without_the_key_file_the_token_or_the_project(check):
    Path("key.json").write_text(gcp.service_account_key())

    def answer(request):
        reply = sample_gcp.answer(request, {})
        link = {"selfLink": f"https://{request.path}", "id": "projects/481516234210/aggregated"}
        return Response(reply.body | link) if "aggregated" in request.path else reply

    folder = check("gcp", answer, secrets={"GOOGLE_APPLICATION_CREDENTIALS": "key.json"})
    private = gcp.PROJECT, "481516234210", sample_gcp.TOKEN, "eyJ", gcp.private_key().splitlines()[1]
    assert assert_replays(folder, *private)["offers"]


@pytest.mark.parametrize("refused", [False, True])
def test_azures_sdk_replays_without_the_tenant_or_the_subscription(check, refused):
    pytest.importorskip("azure.mgmt.compute")
    ids = {"sub": GUID, "tenant": GUID[::-1]}

    def answer(request):
        path = request.path.replace(ids["sub"], "sub").replace(ids["tenant"], "tenant")
        if refused and "skus" in path:
            return Response({"error": {"message": f"object id '{GUID[:-4]}0000' at {ids['sub'].upper()}"}}, 403)
        reply = test_azure_sdk.answer(type(request)(**vars(request) | {"path": path}))
        text = json.dumps(reply.body).replace("/sub/", f"/{ids['sub']}/").replace("/tenant/", f"/{ids['tenant']}/")
        return Response(text, headers={"Content-Type": "application/json"})

    secrets = test_azure_sdk.KEYS | {"AZURE_SUBSCRIPTION_ID": ids["sub"], "AZURE_TENANT_ID": ids["tenant"]}
    folder = check("azure", answer, secrets=secrets | {"AZURE_CLIENT_ID": KEY}, regions=["eastus"])
    outcome = assert_replays(folder, GUID[:-4], ids["tenant"], test_azure_sdk.SECRET, KEY)
    assert any("Reader role" in warning for warning in outcome["warnings"]) == refused
    assert any(offer["availability"] == "unavailable" for offer in saved.offers_of(folder)) != refused


@pytest.mark.parametrize("refused", [False, True])
def test_signed_calls_to_aws_replay_without_the_account(check, monkeypatch, refused):
    monkeypatch.delenv("AWS_ENDPOINT_URL")
    keys = {"AWS_ACCESS_KEY_ID": "ASIAMADEUP0123456789", "AWS_SESSION_TOKEN": KEY}
    price = {"spotPrice": "9.5", "timestamp": NOW.isoformat(), "instanceType": aws_cloud.P4D}
    with aws_cloud.Aws() as aws:
        aws.history[aws_cloud.EAST] = [price | {"availabilityZoneId": f"use1-az{n}"} for n in range(1, 6)]
        if refused:
            message = f"User arn:aws:sts::481516234210:assumed-role/Admin/ada of 481516234210, {keys}"
            error = f"<Error><Code>UnauthorizedOperation</Code><Message>{message}</Message></Error>"
            aws.broken["DescribeSpotPriceHistory"] = Response(f"<Response><Errors>{error}</Errors></Response>", 403)
        folder = check("aws", aws.answer, secrets=keys, zones=True, regions=[aws_cloud.EAST])
    outcome = assert_replays(folder, "481516234210", "Admin/ada", *keys.values())
    assert ("UnauthorizedOperation" in str(outcome)) == refused
    assert sum(bool(offer["zone"]) for offer in saved.offers_of(folder)) == (0 if refused else 5)


def test_nebius_replays_each_estimate_without_the_private_key_or_the_ids(check):
    keys = test_nebius_account.KEYS
    folder = check("nebius", nebius_cloud.Nebius(), secrets=keys)
    assert_replays(folder, nebius_cloud.TOKEN, "eyJ", *keys.values(), *test_nebius_account.PEM.splitlines()[1:-2])
    assert not all(offer["spot"] for offer in saved.offers_of(folder))


def test_a_cleaned_reply_is_still_json_and_keeps_its_other_values(check):
    note = {"link": f'<a href="https://x.example/?token={GUID}">', "help": "<team>", "user": "Specs", "owner_id": 299}
    folder = check("hotaisle", lambda request: Response([note | test_hotaisle.row(1)]), secrets=test_hotaisle.SECRETS)
    assert assert_replays(folder, GUID)["offers"] == 1


@pytest.mark.parametrize(
    "note",
    [
        {"team": {"currency": {"code": "USD"}, "id": "t-481516", "name": "Acme Labs", "slug": "acme"}},
        {"relationships": {"team": {"data": {"id": "t-481516"}}}, "link": "/x/t-481516"},
        {"account": {"id": 481516}},
        {"projects": [{"id": "one"}, {"id": "p-481516", "display_name": "Acme"}], "teams": []},
        {"account_ids": ["4815162342", 481516, "acme"]},
        {"parent_path": "billingAccounts/481516-C4D5E6-F7A8B9/skus"},
        {"metadata": {"name": "acme", "id": "tenant-e00481516abc"}},
        {"detail": json.dumps({"account_id": "a-481516"})},
        {"detail": "team_481516AbCdEfGhIjKlMn is suspended"},
    ],
)
def test_an_account_is_removed_from_inside_an_object_a_list_or_a_string(check, note):
    row = test_hotaisle.row(1)
    folder = check("hotaisle", lambda request: Response([note | row]), secrets=test_hotaisle.SECRETS)
    assert assert_replays(folder, "481516", "acme")["offers"] == 1
    assert json.loads((folder / "0001.json").read_text())[0].items() >= row.items()


def test_routes_json_alone_replays_a_saved_folder(check):
    suite = suite_of("hyperstack")
    folder = check("hyperstack", *suite.routes(), secrets=suite.secrets)
    (folder / "requests.json").unlink()
    assert saved.replay(folder).offers == saved.offers_of(folder) != []


def test_a_folder_of_routes_that_was_written_by_other_means_replays():
    offers = saved.replay(shared_path("cases/collectors/vultr-h100-form"), "vultr").verdict.offers
    assert "H100" in {offer.gpu_name for offer in offers}


def test_saving_again_replaces_a_report_and_nothing_else(check, gpuradar):
    suite = suite_of("hyperstack")
    check("hyperstack", *suite.routes(), secrets=suite.secrets)
    folder = check("hyperstack")
    assert [file.name for file in folder.glob("0*")] == ["0001.txt"]
    assert [path.name for path in folder.parent.iterdir()] == ["hyperstack"]
    (folder / "report.json").unlink()
    for target, words in (("replies", "is not a saved check"), ("gpuradar.yaml", "cannot save to gpuradar.yaml")):
        result = gpuradar("status", "--save", target)
        assert (result.code, words in result.err) == (2, True), result.err
    assert (folder / "0001.txt").exists()
