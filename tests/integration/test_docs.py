"""The manual's examples run, its configuration files parse, and its links lead somewhere."""

import glob
import json
import re
import shlex
from collections import Counter
from datetime import timedelta
from decimal import Decimal
from functools import cache
from pathlib import Path
from urllib.parse import unquote, urlsplit

import boto3
import pytest
from markdown_it import MarkdownIt

from gpuradar.config.loader import parse
from gpuradar.store.blobs import open_blobs
from gpuradar.terms.term import Term
from tests.support import compute, invoice, models
from tests.support.network import NOW
from tests.support.offers import cpu, gpu
from tests.support.published import Store
from tests.support.shared import ROOT

engine = compute.engine

PAGES = sorted(str(path.relative_to(ROOT)) for path in (*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md")))
TOPICS = ("library", "buying", "catalog", "exports", "sql", "fit", "torchx", "find", "invoice", "web")
RUN = ("README.md", *(f"docs/{topic}.md" for topic in TOPICS))
SKIPPED = {  # by a piece of the example
    "gpuradar collect lambdalabs": "needs Lambda's API and a key",
    "gpuhunt.Catalog(": "names a version of the reader's own; test_gpuhunt_client.py pins one",
    "import pandas": "test_sql_examples.py runs it",
}
MODEL = {"config.json": models.LLAMA_8B, "model.safetensors": models.MILLION}


@cache
def tokens(page):
    return MarkdownIt("commonmark").enable("table").parse((ROOT / page).read_text(encoding="utf-8"))


def blocks(pages, *languages):
    return [(page, t.content) for page in pages for t in tokens(page) if t.type == "fence" and t.info in languages]


def commands(pages):
    return [
        (page, line.removeprefix("$ "))
        for page, text in blocks(pages, "sh", "console")
        for line in text.replace("\\\n", " ").splitlines()
        if re.match(r"(\$ )?(\w+=\S* )*gpuradar ", line)
    ]


def cases(examples, skipped=()):
    def case(page, text):
        marks = [pytest.mark.skip(reason=SKIPPED[piece]) for piece in skipped if piece in text]
        return pytest.param(page, text, marks=marks, id=f"{page}: {' '.join(text.split())[:50]}")

    return [case(*example) for example in examples]


def arguments(line):
    """What a shell would pass, up to any pipe or redirection."""
    words = shlex.split(re.split(r" [|<>&]", line)[0], comments=True)
    return [match for word in words[words.index("gpuradar") + 1 :] for match in glob.glob(word) or [word]]  # noqa: PTH207


def fill(store):
    h100 = {"instance_name": "p5.48xlarge", "gpu_name": "H100", "gpu_memory": 80, "availability": "available"}
    l40s = {"instance_name": "g6e.xlarge", "gpu_name": "L40S", "gpu_memory": 48, "gpu_count": 1}
    for days, price in ((30, 12), (0, 10)):
        offers = gpu(price), gpu(22, spot=False), gpu(55, spot=False, **h100), gpu(2, **l40s), cpu(memory=32)
        store.publish(NOW - timedelta(days), *offers)
    store.publish_side(NOW, Term(*gpu()[:3], "reserved", 8760, Decimal(14), "standard"))


@pytest.fixture
def reader(page, example, gpuradar, request, tmp_path, monkeypatch):
    """A folder with a store, and whatever else this page takes its reader to have."""
    monkeypatch.setenv("HOME", str(tmp_path))
    fill(Store(tmp_path / ".gpuradar"))
    models.write(tmp_path / "Llama-3.1-8B", MODEL)
    if "s3://" in re.sub("#.*", "", example):
        request.getfixturevalue("mocked_aws")
        for bucket in ("my-bucket", "models"):
            boto3.client("s3").create_bucket(Bucket=bucket)
        store = Store(tmp_path)
        store.blobs = open_blobs("s3://my-bucket")
        fill(store)
        for name in MODEL:
            open_blobs("s3://models/llama-70b").put(name, (tmp_path / "Llama-3.1-8B" / name).read_bytes())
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


@pytest.mark.parametrize(("page", "example"), cases(commands(RUN), SKIPPED))
def test_a_shell_example_runs(reader, gpuradar, example):
    result = gpuradar(*arguments(example), *["--yes"] * ("--create" in example))
    assert result.code == 0, result.err
    assert "No offers" not in result.err


@pytest.mark.parametrize(("page", "example"), cases(blocks(RUN, "python"), SKIPPED))
def test_a_python_example_runs_and_prints_its_result(reader, page, example, capsys):
    exec(compile(example, page, "exec"), {})
    assert capsys.readouterr().out


def test_each_skipped_example_still_exists():
    examples = [text for _, text in (*commands(RUN), *blocks(RUN, "python"))]
    assert [piece for piece in SKIPPED if not any(piece in text for text in examples)] == []


@pytest.mark.parametrize(("page", "example"), cases(commands(page for page in PAGES if page not in RUN)))
def test_a_command_that_needs_a_cloud_is_spelt_right(gpuradar, page, example):
    result = gpuradar(*arguments(example), "--help")  # an unknown command or option is refused before the help
    assert result.code == 0, result.err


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


def anchors(page):
    """As GitHub makes them from headings."""
    seen, found = Counter(), tokens(page)
    for heading in (found[at + 1] for at, token in enumerate(found) if token.type == "heading_open"):
        slug = re.sub(r"[^\w -]", "", "".join(part.content for part in heading.children).lower()).replace(" ", "-")
        yield f"{slug}-{seen[slug]}" if seen[slug] else slug
        seen[slug] += 1


def resolves(page, link):
    parts = urlsplit(link)
    target = ((ROOT / page).parent / unquote(parts.path)).resolve() if parts.path else ROOT / page
    if parts.scheme:
        return True
    return target.exists() and (not parts.fragment or target.suffix != ".md" or parts.fragment in anchors(target))


@pytest.mark.parametrize("page", PAGES)
def test_every_relative_link_and_anchor_resolves(page):
    parts = (part for token in tokens(page) for part in token.children or ())
    links = [part.attrs.get("href") or part.attrs["src"] for part in parts if part.type in ("link_open", "image")]
    assert [link for link in links if not resolves(page, link)] == []


def test_a_missing_page_or_anchor_is_noticed():
    links = ("library.md#the-cache", "library.md#no-such-heading", "#nor-this", "no-such-page.md")
    assert [resolves("docs/catalog.md", link) for link in links] == [True, False, False, False]
