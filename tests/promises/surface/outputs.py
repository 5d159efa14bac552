"""What the commands give in a session of use: exit codes, JSON keys with their types, and CSV columns."""

import csv
import json
import shlex
import shutil
import signal
import sqlite3
import subprocess
import sys
from contextlib import chdir, closing
from decimal import Decimal
from pathlib import Path

from gpuradar.demo.cloud import SLACK_WEBHOOK, SampleCloud
from gpuradar.demo.server import Response
from tests.promises.release import NOWHERE, ROOT
from tests.support import compute, gcp, invoice

TYPES = {bool: "boolean", int: "number", float: "number", str: "string", list: "array", dict: "object"}
HOOK = "alerts.example.com/gpu"
RULES = f"""
destinations: {{hook: {{type: webhook, url: "https://{HOOK}"}}}}
rules: [{{name: drops, when: price_drop, match: {{gpu_name: A100, spot: true}}, to: [hook]}}]
"""


def keys(value, path=""):
    """Every key's path, with its type unless it is null."""
    yield f"{path or '.'} is {TYPES[type(value)]}" if value is not None else path
    if isinstance(value, dict):
        for key, item in value.items():
            yield from keys(item, f"{path}.{key}")
    elif isinstance(value, list):
        for item in value:
            yield from keys(item, f"{path}[]")


def columns(text):
    """By position, since scripts cut by it."""
    return [f"column {number}: {name}" for number, name in enumerate(next(csv.reader(text.splitlines()), ()), 1)]


class Session:
    def __init__(self, release, folder):
        self.release, self.folder, self.variables, self.found = release, folder, {}, {}

    def run(self, line, when="", name="", **variables):
        done = self.release.gpuradar(self.folder, *shlex.split(line), **self.variables | variables)
        print(f"gpuradar {line}: exit {done.returncode}\n{done.stderr}", end="")  # shown if the test fails
        facts = self.found[f"gpuradar {name or line}{when and f' ({when})'}"] = [f"exits {done.returncode}"]
        if done.stdout and "json" in line:
            facts += dict.fromkeys(keys(json.loads(done.stdout)))
        elif "csv" in line:
            facts += columns(done.stdout)
        return done

    def files(self, pattern):
        for path in sorted(self.folder.glob(pattern)):
            self.found[path.relative_to(self.folder).as_posix()] = columns(path.read_text())

    def holds(self, subject, fact, is_true):
        self.found.setdefault(subject, []).extend([fact] * bool(is_true))


def observe(release, folder):
    session = Session(release, folder)
    for part in (_stored, _collecting, _reading, _tools, _machines):
        part(session)
    return session.found


def _stored(session):
    """The only folder that has a watch and a mute."""
    shutil.copytree(ROOT / "tests/stored/format-1", session.folder / "stored")
    with closing(sqlite3.connect(session.folder / "stored/state/table.sqlite")) as table, table:
        table.execute(
            "UPDATE items SET ttl = NULL, data = replace(data, '2026-08-22', '2999-01-01') WHERE pk = 'mutes'"
        )
    session.run("status --json --store stored")
    session.run("torchx --unpriced --json --store stored", "some machines are left out")
    session.run("dead-letters discard --all --json --store stored")
    session.run("config unwatch watch:b200-3f2a9c --store stored")
    shutil.copy(Path(__file__).with_name("every_key.yaml"), session.folder)
    session.run("config show --json --config every_key.yaml")
    session.run("config check every_key.yaml --json")
    session.run("config check absent.yaml")


def _collecting(session):
    (session.folder / "gpuradar.yaml").write_text(RULES)
    session.variables = {"GPURADAR_STORE": "store", "LAMBDA_API_KEY": "sample-key", "SLACK_WEBHOOK_URL": SLACK_WEBHOOK}
    with SampleCloud() as cloud:
        session.variables |= {"GPURADAR_ENDPOINT": cloud.url, "GPURADAR_WEBHOOK_SECRET": "whsec_" + "c2FtcGxl" * 4}
        session.run("run -p aws -p lambdalabs --json")
        session.holds("GPURADAR_STORE", "names the store", (session.folder / "store").exists())
        session.run("collect aws -o aws.out")
        session.files("aws.out")
        session.run("status --check --json", "some providers fail")

        cloud.spot_scale["p4d.24xlarge"] = Decimal("0.8")
        cloud.stock.update(gpu_8x_h100_sxm5=["us-west-1"])
        done = session.run("run -p aws -p lambdalabs -p azure --json", "the webhook refuses", GPURADAR_LOG="1")
        session.holds("GPURADAR_LOG", "prints the log", "could not deliver" in done.stderr)
        session.run("dead-letters list --json")
        cloud.routes.insert(0, lambda request: Response("ok") if request.path == HOOK else None)
        session.run("dead-letters resend --json")
        for request in [request for request in cloud.requests if request.path == HOOK][-1:]:
            headers = [f"header {name}" for name in request.headers if name.startswith("webhook-")]
            session.found["a webhook's request"] = [*headers, *dict.fromkeys(keys(json.loads(request.body)))]
        session.run("config test --json")
        _interrupt(session)
    session.variables["GPURADAR_ENDPOINT"] = NOWHERE
    with SampleCloud() as cloud:
        session.run("run -p oci --json --store failed", "every provider fails", GPURADAR_ENDPOINT=cloud.url)


def _interrupt(session):
    with subprocess.Popen(
        [sys.executable, "-m", "gpuradar", "run", "--watch", "-p", "aws", "--store", "watched"],
        cwd=session.folder,
        env=session.release.environment(session.folder) | session.variables,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.PIPE,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),  # a background job inherits "ignore"
    ) as process:
        while (line := process.stderr.readline()) and b"Ctrl-C" not in line:
            pass
        process.send_signal(signal.SIGINT)
        process.communicate()
    session.found["gpuradar run --watch (Ctrl-C)"] = [f"exits {process.returncode}"]


def _reading(session):
    for line in ("query --json", "query --csv", "history a100 --json", "backtest --json", "diff --json"):
        session.run(line)
    first = json.loads(session.run("versions --json").stdout)[0].get("version", "")
    session.run(f"diff latest {first} --json", name="diff NEW OLD --json")  # what was added is then removed
    for line in ("export -f csv", "export -f json", "export -f skypilot -o sky --json", "report -o page.html --json"):
        session.run(line)
    session.files("sky/**/aws/vms.csv")
    session.run("query a100 under 0.01", "nothing matches")
    for line in ("query nonsense", "query --no-such-flag", "query --store absent"):
        session.run(line)

    with SampleCloud() as site:
        served = lambda request: session.folder / "store" / request.path.partition("/")[2]  # noqa: E731
        site.routes[:] = [lambda request: Response(served(request).read_bytes()) if served(request).is_file() else None]
        session.run("query a100 --store https://example.com", GPURADAR_ENDPOINT=site.url, GPURADAR_CACHE="copies")
    session.holds("GPURADAR_CACHE", "names the cache", (session.folder / "copies").exists())


def _tools(session):
    session.run("fit --params 8B --dtype bf16 --json")
    session.run("fit --params 8B --dtype bf16 --budget 0.01 --json", "nothing fits")
    session.run("torchx --json -o resources")
    with chdir(session.folder):
        known = invoice.pod(1, 4, 24, gpus=1, product=invoice.A100, label_nerc_mghpcc_org_class="physics")
        unknown = invoice.pod(1, 4, gpus=1, name="other", product="NVIDIA-Z900")
        invoice.metrics(known, unknown, invoice.pod(1, 0, name="idle"))
        invoice.rates()
        invoice.outages(("2025-05-01T01:00:00Z", "2025-05-01T02:00:00Z"))
    line = "invoice metrics.json --rates rates.yaml --outages outages.yaml -o invoices --compare --json"
    session.run(line, "a GPU has no rate")
    session.files("invoices/*.csv")


def _machines(session):
    engine = compute.Engine()
    engine.stock[compute.ZONES[0]] = 0
    with engine.server:
        session.variables |= {"GPURADAR_ENDPOINT": engine.server.url, "GCP_CREDENTIALS_JSON": gcp.service_account_key()}
        session.run("find --gpu T4 --json")
        session.run("find --gpu T4 --create --yes --json")
        session.run("find --delete --yes --json")
