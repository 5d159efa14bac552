"""The guide, followed from top to bottom in one folder."""

import json
import re
from pathlib import Path

import pytest

from gpuradar.pipeline.run import run
from tests.support import moto_stack
from tests.support.manual.clouds import CHEAPER
from tests.support.manual.pages import GUIDE, SHELLS, code, commands
from tests.support.manual.reader import Reader
from tests.support.shared import ROOT

stacks = moto_stack.stacks


def steady(text):
    """Without ages, versions and the spaces that line columns up."""
    text = re.sub(r"\b\d+s\b|\b[1-5]m\b(?=\n|  )", "AGE", re.sub(r"\d{8}T[\d.]+Z-\w+", "VERSION", text))
    return "".join(" ".join(line.split()) + "\n" for line in text.splitlines())


def shows(shown, printed):
    """Whether these lines are the whole output, with `...` for any number of lines."""
    parts = ("(?:.*\n)*" if line == "...\n" else re.escape(line) for line in steady(shown).splitlines(keepends=True))
    return bool(re.fullmatch("".join(parts), steady(printed)))


def let_prices_fall(reader):
    run(reader.stack.deployment(), ["aws"])  # a new rule's first run is its baseline
    reader.cloud.spot_scale.update(CHEAPER)
    run(reader.stack.deployment(), ["aws"])


def test_the_guide_leads_from_a_deployment_to_a_launch_link(request):
    reader = Reader(request.getfixturevalue)
    for language, text in code(GUIDE):
        if language == "yaml":
            with Path("gpuradar.yaml").open("a") as file:
                file.write(text)
        elif language in SHELLS:
            for line, shown in commands(text):
                if line.startswith("gpuradar backtest --stack"):
                    let_prices_fall(reader)
                printed = reader.shell.type(line)
                assert not shown or shows("\n".join(shown) + "\n", printed), f"$ {line}\n{printed}"
                if "sam deploy" in line:
                    reader.deploy()
                    run(reader.stack.deployment(), ["aws", "azure"])

    [link] = re.findall(r"Launch on AWS: (\S+)", (ROOT / GUIDE).read_text(encoding="utf-8"))
    [alert] = [message for message in reader.cloud.slack if "best price drop" in message["text"]]
    assert link in json.dumps(alert)


@pytest.mark.parametrize(
    ("shown", "matches"),
    [("a $1 9s\n...\nc\n", True), ("a $2 9s\n...\n", False), ("a $1 9s\nc\n", False), ("...\nb\n", False)],
)
def test_shown_output_may_differ_only_in_ages_and_where_it_says_so(shown, matches):
    assert shows(shown, "a  $1  12s\nb\nc\n") == matches
