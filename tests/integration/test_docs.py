"""Every example of the manual runs. tests/support/manual/programs.py has the commands that can only be checked."""

import json
import re
import shlex
import shutil
from datetime import timedelta
from pathlib import Path

import boto3
import gpuhunt
import pytest

from gpuradar import Catalog
from gpuradar.alerts.alert import Alert
from gpuradar.catalog import writer
from gpuradar.clock import utcnow
from gpuradar.config.example import EXAMPLE
from gpuradar.config.loader import parse
from gpuradar.config.model import Config
from gpuradar.deployment.model import Deployment
from gpuradar.deployment.secrets import EnvironmentSecrets
from gpuradar.pipeline.run import run
from gpuradar.state.heads import Head
from gpuradar.state.watches import Watch, WatchRule
from gpuradar.store.blobs import open_blobs
from gpuradar.web import site
from tests.support import compute, invoice, models, moto_stack, saved
from tests.support.gcp import service_account_key
from tests.support.manual.clouds import CHEAPER, add_small_clouds
from tests.support.manual.pages import GUIDE, PAGES, blocks, cases, commands, inline
from tests.support.manual.reader import Reader, shell_blocks
from tests.support.network import NOW
from tests.support.offers import gpu
from tests.support.published import Store
from tests.support.sample_gcp import SampleCloudWithGcp
from tests.support.shared import ROOT

engine, stacks = compute.engine, moto_stack.stacks

DAY = timedelta(days=1)
MODEL = {"config.json": models.LLAMA_8B, "model.safetensors": models.MILLION}
OWN_TESTS = (  # pieces of Python examples
    "gpuhunt.Catalog(",  # below
    "def test_",  # below
    "import pandas",  # test_sql_examples.py
    "def verify(",  # tests/unit/notify/test_webhook.py
)


@pytest.fixture(scope="module")
def sample_store(tmp_path_factory):
    return tmp_path_factory.mktemp("manual") / "store"


def collect_samples(folder):
    """Three runs: before any date that an example names, three days ago, and yesterday, when A100s got cheaper."""
    with SampleCloudWithGcp() as cloud:
        add_small_clouds(cloud)
        deployment = Deployment.in_folder(folder, Config())
        deployment.endpoint, deployment.show = cloud.url, lambda alert: None
        deployment.secrets = EnvironmentSecrets({"LAMBDA_API_KEY": "sample-key"})
        for time, scale in ((NOW - 30 * DAY, {}), (utcnow() - 3 * DAY, {}), (utcnow() - DAY, CHEAPER)):
            deployment.clock, cloud.spot_scale = (lambda time=time: time), scale
            assert {outcome.status for outcome in run(deployment, page=site.update).outcomes} == {"ok"}


@pytest.fixture
def reader(page, example, request, sample_store):
    """A reader with a store, and whatever else this example takes them to have."""
    reader, example = Reader(request.getfixturevalue), re.sub(r"(?m)(^| )#.*", "", example)
    if not sample_store.exists():
        collect_samples(sample_store)
    shutil.copytree(sample_store, ".gpuradar")
    models.write(Path("Llama-3.1-8B"), MODEL)
    shutil.copy(ROOT / "tests/cases/backtest/same.csv", "history.csv")
    if "key.json" in example:
        Path("key.json").write_text(service_account_key())
    if "replies/" in example:
        reader.shell.type("gpuradar status --check --save replies")
    if "gpuradar.yaml" in example or ("config push" in example and "config init" not in example):
        Path("gpuradar.yaml").write_text(EXAMPLE)
    if re.search(r"gpuradar .*--stack ", example):
        reader.deploy()
        fill_stack(reader.stack.deployment(), example)
    if re.search(r"(gpuradar .*|\(\")s3://", example):
        reader.use_aws()
        fill_buckets()
    prepare_page(page, request)
    return reader


def fill_stack(deployment, example):
    """A run on moto takes seconds, so only `repair`, which would miss what a run leaves, gets one."""
    now = utcnow()
    if "repair" in example:
        run(deployment, ["azure"])
    else:
        entry = writer.write_offers(deployment.blobs, "aws", [gpu()], now, None)
        writer.publish(deployment.blobs, lambda: {"aws": entry}, now)
        deployment.table.commit(Head(provider="aws", entry=entry, offers=1).put())
    if "dead-letters" in example:
        alert = Alert(id="a1", kind="notice", rule="", provider="azure", seen_at=now, text="A dead letter.")
        deployment.table.commit(*deployment.outbox.prepare(alert, ["slack"], now))
        deployment.outbox.bury(deployment.outbox.waiting()[0], "Slack answered no_service")
    for name in re.findall(r"unwatch (watch:\S+)", example):
        rule = WatchRule(name=name, channel="C0DEALS", match="h100")
        deployment.table.commit(Watch(rule=rule, words="h100", channel_name="deals", user="U0SAMPLE", added=now).put())


def fill_buckets():
    for bucket in ("my-bucket", "models"):
        boto3.client("s3").create_bucket(Bucket=bucket)
    store = Store(Path())
    store.blobs = open_blobs("s3://my-bucket")
    store.publish(NOW, gpu())
    for name in MODEL:
        open_blobs("s3://models/llama-70b").put(name, Path("Llama-3.1-8B", name).read_bytes())


def prepare_page(page, request):
    if page == "docs/invoice.md":
        Path("data_2025-05").mkdir()
        for name in ("metrics.json", "data_2025-05/01.json"):
            invoice.write(name, blocks([page], "json")[0][1])
        invoice.rates()
        invoice.write("outages.yaml", blocks([page], "yaml")[1][1])
    if page == "docs/find.md":
        cloud = request.getfixturevalue("engine")
        cards = [{"guestAcceleratorType": "nvidia-tesla-a100", "guestAcceleratorCount": 4}]
        a2 = {"name": "a2-highgpu-4g", "guestCpus": 48, "memoryMb": 348160, "accelerators": cards}
        cloud.machines["us-west1-a"].append(a2)
        cloud.cards["us-west1-a"].append({"name": "nvidia-tesla-a100", "maximumCardsPerInstance": 16})
        cloud.quotas["us-west1"]["NVIDIA_A100_GPUS"] = (16, 0)
        wanted = {"machine_type": "n1-standard-2", "gpu_type": "nvidia-tesla-v100", "number_of_gpus": 1}
        Path("gpu-config.json").write_text(json.dumps({"project_id": "sample-project", "instance_config": wanted}))


def shell_examples():
    """test_docs_guide.py runs the guide's, in order."""
    return [(page, text) for page in PAGES if page != GUIDE for text in shell_blocks(page)]


@pytest.mark.parametrize(("page", "example"), cases(shell_examples()))
def test_a_shell_example_does_its_job(reader, example):
    for line, _ in commands(example):
        reader.shell.type(line)
    assert reader.log or example.startswith("export ")


@pytest.mark.parametrize(
    ("example", "fault"),
    [
        ("gpuradar query --no-such-option", "No such option"),
        ("gpuradar query a100 under 0.01", "No offers"),
        ("echo a100 | wc", "nothing runs or checks `wc`"),
        ("gpuradar status; gpuradar repair", "PRINTS does not say"),
        ("make dmeo", "No rule to make target"),
        ('make cost ARGS="--ful"', "has only"),
        ("sam deploy --parameter-overrides Ticks=15", "no parameter Ticks"),
        ("sam deploy --parameter-overrides Watch=OFF", "Watch refuses OFF"),
        ("aws sns subscribe-to --topic-arn ARN", "sns has no subscribe-to"),
        ("aws sns subscribe --topic ARN", "subscribe has only"),
        ("gcloud auth logni", "ELSEWHERE lacks"),
    ],
)
@pytest.mark.parametrize("page", ["README.md"])
def test_a_wrong_command_is_noticed(reader, example, fault):
    with pytest.raises(AssertionError, match=fault):
        reader.shell.type(example)


def commands_in_prose():
    spans = {span.content for page in PAGES for span in inline(page, "code_inline")}
    return sorted(
        span for span in spans - {"gpuradar alert"} if span.startswith("gpuradar ")
    )  # that is an event's type


@pytest.mark.parametrize("command", commands_in_prose())
def test_a_command_that_a_sentence_names_exists_with_its_options(gpuradar, command):
    result = gpuradar(*shlex.split(command)[1:], "--help")  # an unknown command or option is refused before the help
    assert (result.code, "Usage:" in result.out) == (0, True), result.err


def python_examples(piece=None):
    """Those with this piece of OWN_TESTS, or with none."""
    found = blocks(PAGES, "python")
    return [(page, text) for page, text in found if next((one for one in OWN_TESTS if one in text), None) == piece]


def test_each_example_with_a_test_of_its_own_still_exists():
    assert [piece for piece in OWN_TESTS if not python_examples(piece)] == []


@pytest.mark.parametrize(("page", "example"), cases(python_examples()))
def test_a_python_example_runs_and_prints_its_result(reader, page, example, capsys):
    exec(compile(example, page, "exec"), {})
    assert capsys.readouterr().out


@pytest.mark.parametrize(("page", "example"), cases(python_examples("gpuhunt.Catalog(")))
def test_gpuhunt_loads_a_pinned_version(reader, page, example, monkeypatch):
    monkeypatch.setenv("GPUHUNT_CATALOG_URL", (Path.cwd() / ".gpuradar/gpuhunt/v3").as_uri())
    scope = {"gpuhunt": gpuhunt}
    exec(re.sub(r"\d{8}T[\w.-]+", Catalog(".gpuradar").version, example), scope)
    assert scope["catalog"].query(provider="aws", gpu_name="A100")


@pytest.mark.parametrize(("page", "example"), cases(python_examples("def test_")))
def test_an_example_of_a_test_passes(reader, page, example):
    defined = {}
    exec(example, {"saved": saved}, defined)
    [test] = defined.values()
    test()  # it has the assertion


def configurations():
    """The other YAML is the invoice's files, and Slack's app manifest."""
    found = blocks(PAGES, "yaml")
    return [(page, text) for page, text in found if page != "docs/invoice.md" and "display_information:" not in text]


@pytest.mark.parametrize(("page", "text"), cases(configurations()))
def test_a_configuration_example_parses(page, text):
    assert parse(text, page).model_fields_set


def test_the_invoices_yaml_examples_bill_a_new_gpu(gpuradar):
    names = ("rates", "outages", "gpu-types")
    files = [
        invoice.write(name, text) for name, (_, text) in zip(names, blocks(["docs/invoice.md"], "yaml"), strict=True)
    ]
    day = invoice.metrics(invoice.pod(1, 4, 24, day="2025-05-14", gpus=1, product="NVIDIA-H200"))
    result = gpuradar("invoice", day, *(f"--{name}={name}" for name in files), "--output", "out")
    assert (result.code, invoice.billed()) == (0, [("one", "GPUH200", 15, "90.00")]), result.err
