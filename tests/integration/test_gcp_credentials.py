"""Signing in, through google-auth against a loopback server."""

import json
from urllib.parse import parse_qsl, unquote

import google.auth
import pytest
from cryptography.hazmat.primitives import serialization
from google.api_core.exceptions import GoogleAPICallError
from google.auth import jwt

from gpuradar.clock import Deadline
from gpuradar.demo.server import Response, Server
from gpuradar.providers.errors import ProviderError
from gpuradar.providers.gcp.clients import connect
from gpuradar.providers.http import Http
from tests.support import sample_gcp as sample
from tests.support.gcp import AUDIENCE, PROJECT, federation_config, look, private_key, service_account_key
from tests.support.network import CLOSED_PORT, context_for

PATH, CONTENT = "GOOGLE_APPLICATION_CREDENTIALS", "GCP_CREDENTIALS_JSON"


def form(request):
    return dict(parse_qsl(request.body.decode()))


def federated(*routes, **changes):
    return look(*routes, secrets={CONTENT: federation_config(**changes), "GCP_PROJECT_ID": PROJECT})


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_key_file_signs_in_once_and_names_the_project(tmp_path, encoding):
    (tmp_path / "key.json").write_text(service_account_key(), encoding)
    run = look(secrets={PATH: str(tmp_path / "key.json")})
    (login,) = (request for request in run.requests if request.path in sample.LOGINS)
    public = serialization.load_pem_private_key(private_key().encode(), None).public_key()
    pem = public.public_bytes(serialization.Encoding.PEM, serialization.PublicFormat.SubjectPublicKeyInfo)
    assert jwt.decode(form(login)["assertion"], certs=pem)["iss"].startswith("gpuradar@")
    assert f"/projects/{PROJECT}/" in run.requests[-1].path
    assert run.offers


def test_the_project_variable_beats_the_keys_project():
    run = look(secrets={CONTENT: service_account_key(), "GCP_PROJECT_ID": "another-one"})
    assert "/projects/another-one/" in run.requests[-1].path


def test_federation_trades_a_request_signed_by_the_aws_role_for_a_token(monkeypatch):
    role = {
        "ACCESS_KEY_ID": "ROLEKEY",
        "SECRET_ACCESS_KEY": "role-secret",
        "SESSION_TOKEN": "s1",
        "REGION": "eu-west-1",
    }
    for name, value in role.items():
        monkeypatch.setenv(f"AWS_{name}", value)
    run = federated()
    exchange = form(run.requests[0])
    signed = json.loads(unquote(exchange["subject_token"]))
    headers = {header["key"].lower(): header["value"] for header in signed["headers"]}
    assert (run.requests[0].path, exchange["audience"]) == ("sts.googleapis.com/v1/token", AUDIENCE)
    assert signed["url"].startswith("https://sts.eu-west-1.amazonaws.com?Action=GetCallerIdentity")
    assert headers["authorization"].startswith("AWS4-HMAC-SHA256 Credential=ROLEKEY/")
    assert headers["x-amz-security-token"] == "s1"
    assert "role-secret" not in repr(run.requests)
    assert run.offers


def test_federation_may_go_on_to_impersonate_a_service_account():
    path = "iamcredentials.googleapis.com/v1/projects/-/serviceAccounts/a@b.iam.gserviceaccount.com:generateAccessToken"

    def google_side(request):
        if request.path in sample.LOGINS:
            return Response({"access_token": "federated", "expires_in": 3600})
        if request.path == path and request.headers["authorization"] == "Bearer federated":
            return Response({"accessToken": sample.TOKEN, "expireTime": "2099-01-01T00:00:00Z"})
        return None

    assert federated(google_side, service_account_impersonation_url=f"https://{path}").offers


def test_with_an_endpoint_no_metadata_address_is_asked_for_aws_credentials(monkeypatch):
    for name in ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"):
        monkeypatch.delenv(name)
    with Server() as stand_in:
        monkeypatch.setenv("AWS_CONTAINER_CREDENTIALS_FULL_URI", stand_in.url)
        run = federated(source=stand_in.url)
    assert "needs AWS credentials" in run.reasons
    assert not stand_in.requests


def test_a_token_address_that_would_bypass_the_endpoint_is_refused():
    with Server() as stand_in:
        run = look(secrets={CONTENT: service_account_key(token_uri=stand_in.url)})
    assert "not HTTPS" in run.reasons
    assert not stand_in.requests


@pytest.mark.parametrize(
    ("secrets", "cause"),
    [
        (dict, "no credentials: set"),
        (lambda: {PATH: service_account_key()}, f"content goes in {CONTENT}"),
        (lambda: {PATH: private_key()}, "file that can be read"),
        (lambda: {CONTENT: service_account_key()[:900]}, "not a JSON object"),
        (lambda: {CONTENT: service_account_key(private_key=private_key()[:900])}, "incomplete or damaged"),
        (lambda: {CONTENT: service_account_key(type=private_key())}, "neither a service-account key"),
        (lambda: {CONTENT: service_account_key(), "GCP_PROJECT_ID": private_key()}, "a project's id"),
        (lambda: {CONTENT: federation_config()}, "set GCP_PROJECT_ID"),
        (lambda: {CONTENT: federation_config(audience=None)}, "incomplete or damaged"),
    ],
)
def test_bad_credentials_are_explained_without_being_quoted(secrets, cause):
    run = look(secrets=secrets())
    assert cause in run.reasons
    assert not any(line in run.reasons for line in private_key().splitlines())
    assert not run.requests


@pytest.mark.parametrize(
    ("api", "advice"), [("cloudbilling", "Cloud Billing API"), ("compute", "acceleratorTypes.list")]
)
def test_a_refusal_names_what_to_enable_or_grant(api, advice):
    assert advice in look(lambda request: Response({}, 403) if request.path.startswith(api) else None).reasons


def test_a_users_login_file_is_billed_to_its_quota_project():
    user = {"type": "authorized_user", "client_id": "c", "client_secret": "s", "refresh_token": "r"}
    run = look(secrets={CONTENT: json.dumps(user | {"quota_project_id": PROJECT})})
    assert run.requests[-1].headers["x-goog-user-project"] == PROJECT
    assert run.offers


def test_default_credentials_are_looked_for_only_on_request_and_with_no_endpoint(monkeypatch):
    monkeypatch.setattr(google.auth, "default", lambda scopes: (object(), "from-gcloud"))
    assert connect(Http(Deadline(0)), {}, default=True).project == "from-gcloud"
    with pytest.raises(ProviderError, match="no credentials"):
        connect(Http(Deadline(0)), {})
    with pytest.raises(ProviderError, match="not used with GPURADAR_ENDPOINT"):
        connect(Http(Deadline(0), CLOSED_PORT), {}, default=True)


def test_any_compute_client_reads_with_retries_and_sends_a_change_once():
    from google.cloud import compute_v1

    replies = [
        Response("later", 503),
        Response({"name": "probe", "status": "RUNNING"}),
        Response({"name": "operation-1"}),
        Response({"error": {"message": "no capacity"}}, 503),
    ]
    with Server(lambda request: sample.answer(request, {}) or replies.pop(0)) as server:
        account = connect(context_for(server).http, {CONTENT: service_account_key()})
        client, place = account.client(compute_v1.InstancesClient), {"project": account.project, "zone": "us-east1-b"}
        assert client.get(instance="probe", **place).status == "RUNNING"
        assert client.delete_unary(instance="probe", **place).name == "operation-1"
        with pytest.raises(GoogleAPICallError, match="no capacity"):
            client.insert_unary(instance_resource=compute_v1.Instance(name="probe"), **place)
    assert [request.method for request in server.requests[1:]] == ["GET", "GET", "DELETE", "POST"]
    assert json.loads(server.requests[-1].body) == {"name": "probe"}
    assert server.requests[-1].headers["authorization"] == f"Bearer {sample.TOKEN}"
