"""Replays one provider's folder from `gpuradar status --check --save`, or a folder with only a routes.json."""

import json
import os
import re
import sys
from contextlib import closing
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import NamedTuple, get_type_hints
from unittest import mock
from urllib.parse import parse_qsl, unquote, urlencode

from pydantic import TypeAdapter

from gpuradar.clock import Deadline
from gpuradar.demo.server import Response, Server
from gpuradar.offers.collection import EVERYWHERE, Collection
from gpuradar.pipeline.collect.fetch import without_secrets
from gpuradar.pipeline.collect.gate import Doubts, Verdict, judge
from gpuradar.pipeline.fault_report import OFFERS, REPORT, REQUESTS, ROUTES, outcome_of
from gpuradar.pipeline.scrubbing import STAND_IN
from gpuradar.providers.context import Context, failure_of
from gpuradar.providers.errors import ProviderError, UnreachableError
from gpuradar.providers.http import Http, Limits
from gpuradar.providers.registry import PROVIDERS
from tests.support.network import NOW

GOOGLE_LOGINS = ("oauth2.googleapis.com/token", "sts.googleapis.com/v1/token")


class Replayed(NamedTuple):
    verdict: Verdict
    outcome: dict  # as in report.json

    @property
    def offers(self):
        """As in offers.jsonl."""
        ordered = sorted(self.verdict.offers, key=lambda offer: offer.identity)
        return [json.loads(json.dumps(offer._asdict(), default=str)) for offer in ordered]


def report_of(folder):
    return json.loads((Path(folder) / REPORT).read_text())


def offers_of(folder):
    return [json.loads(line) for line in (Path(folder) / OFFERS).read_text().splitlines()]


def replay(folder, provider=None, **fields):
    """Run the collector and the gate on the folder's replies. `fields` of the Context replace the saved ones."""
    folder = Path(folder)
    report = (
        report_of(folder) if (folder / REPORT).exists() else {"provider": provider, "settings": {}, "variables": {}}
    )
    types = get_type_hints(Context)
    settings = {name: TypeAdapter(types[name]).validate_python(value) for name, value in report["settings"].items()}
    fields = {"now": NOW, "secrets": _secrets(report["variables"])} | settings | fields
    saved = _Saved(folder)
    with Server(saved.answer) as server, closing(_Http(saved, server.url)) as http, _only_loopback(server.url):
        try:
            collection = PROVIDERS[report["provider"]].collect(Context(http, **fields))
        except Exception as error:
            collection = Collection(failures={EVERYWHERE: failure_of(error)})
    safe = partial(without_secrets, fields["secrets"])
    collection.failures = {scope: replace(f, reason=safe(f.reason)) for scope, f in collection.failures.items()}
    collection.warnings = [safe(warning) for warning in dict.fromkeys(collection.warnings)]
    verdict = judge([], Doubts(), collection, "check", fields.get("regions"), report.get("trusted_prices", ()))
    return Replayed(verdict, outcome_of(verdict))


class _Saved:
    def __init__(self, folder):
        self.folder = folder
        self.routes = json.loads((folder / ROUTES).read_text())
        self.requests = json.loads((folder / REQUESTS).read_text()) if (folder / REQUESTS).exists() else None

    def last_attempt(self, method, path, query, body):
        """The saved request most like this one: a time or a signature in its body may differ."""
        place, asked = _place(path), _words(query, body)
        alike = []
        for number, one in enumerate(self.requests or ()):
            its_path, _, its_query = one["url"].partition("?")
            its_query = dict(parse_qsl(its_query))
            same_query = {n: _place(v) for n, v in its_query.items()} == {n: _place(v) for n, v in query.items()}
            if (one["method"], _place(unquote(its_path))) == (method, place) and same_query:
                unlike = len(asked ^ _words(its_query, one.get("sent", "")))
                alike.append((unquote(its_path) == path, -unlike, number, one))
        return max(alike)[-1] if alike else None

    def answer(self, request):
        if self.requests is None:
            url = f"{request.path}?{unquote(urlencode(request.query))}"
            file = next((file for part, file in self.routes.items() if unquote(part) in url), None)
            one = file and {"file": file, "status": 200, "headers": {}}
        else:
            # The stand-in for Google's credentials is always a key, whichever way the user signed in.
            paths = GOOGLE_LOGINS if request.path in GOOGLE_LOGINS else [request.path]
            found = (self.last_attempt(request.method, path, request.query, request.body.decode()) for path in paths)
            one = next(filter(None, found), None)
        if not one:
            return Response({"access_token": STAND_IN}) if request.path in GOOGLE_LOGINS else None
        if "fault" in one:
            raise ConnectionError  # the server hangs up on an SDK
        headers = {name.title(): value for name, value in one["headers"].items() if name != "retry-after"}
        return Response((self.folder / one["file"]).read_bytes(), one["status"], headers)


class _Http(Http):
    """Fails at once, and in the same words, where the saved request had no reply."""

    def __init__(self, saved, endpoint):
        super().__init__(Deadline(600), endpoint, Limits(backoff=0), sleep=lambda _: None)
        self.saved = saved

    def _send(self, method, url, options):
        path, _, query = url.partition("://")[2].partition("?")
        query = dict(parse_qsl(query) + parse_qsl(urlencode(options.get("params") or {})))
        one = self.saved.last_attempt(method, unquote(path), query, json.dumps(options.get("json") or ""))
        if one and "fault" in one:
            raise (UnreachableError if one["fault"].startswith("cannot connect") else ProviderError)(one["fault"])
        return super()._send(method, url, options)


def _place(text):
    return re.sub(rf"{STAND_IN}(-\d+)?|90{{6}}\d{{5}}", STAND_IN, text.replace(":443/", "/").rstrip("/"))


def _words(query, body):
    """Each field with its value, roughly."""
    return {*query.items(), *re.split(r"[&,{}]", unquote(body))}


def _secrets(variables):
    """The saved stand-ins, but for those that a collector has to sign with."""
    secrets = dict(variables)
    for name in variables:
        if name in ("GOOGLE_APPLICATION_CREDENTIALS", "GCP_CREDENTIALS_JSON"):
            from tests.support.gcp import service_account_key

            del secrets[name]
            secrets["GCP_CREDENTIALS_JSON"] = service_account_key(project_id=STAND_IN)
        elif "_PRIVATE_KEY" in name:
            from tests.support.gcp import private_key

            del secrets[name]
            secrets[name.removesuffix("_FILE")] = private_key()
    return secrets


def _only_loopback(url):
    """An environment in which boto3 has made-up keys, and no address but the server's."""
    kept = {name: value for name, value in os.environ.items() if not name.startswith("AWS_")}
    keys = dict.fromkeys(("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"), STAND_IN)
    return mock.patch.dict(
        os.environ, kept | keys | {"AWS_EC2_METADATA_DISABLED": "true", "GPURADAR_ENDPOINT": url}, clear=True
    )


if __name__ == "__main__":
    [source] = sys.argv[1:]
    replayed, was = replay(source), report_of(source)["outcome"]
    print(json.dumps(replayed.outcome, indent=1))
    print("The outcome is the saved one." if replayed.outcome == was else f"The saved outcome was {json.dumps(was)}")
    print("The offers are the saved ones." if replayed.offers == offers_of(source) else "The offers differ.")
