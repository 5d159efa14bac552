"""Someone who types the manual's commands, with a folder, a stack on moto, and sample clouds and Slack on loopback."""

import io
from pathlib import Path

import boto3

from gpuradar.demo.cloud import SLACK_WEBHOOK
from gpuradar.deployment.stack import write_pointer
from tests.support.manual import outcomes, pages
from tests.support.manual.clouds import add_small_clouds
from tests.support.manual.programs import PROGRAMS
from tests.support.manual.shell import Shell
from tests.support.moto_stack import create_stack

STACK = "gpuradar"
_played = {}  # a plain demo takes seconds and reads nothing of its reader's, so pages share one


def shell_blocks(page):
    """Those marked as shell, and those with no language that start with a program's name."""
    return [
        text
        for language, text in pages.code(page)
        if language in pages.SHELLS or (not language and Path(text.split()[0]).name in ("gpuradar", *PROGRAMS))
    ]


class Reader:
    """`fixture` is pytest's `request.getfixturevalue`."""

    def __init__(self, fixture):
        self._fixture = fixture
        self.cloud, self.monkeypatch, self.capsys = map(fixture, ("cloud", "monkeypatch", "capsys"))
        self._command, folder = fixture("gpuradar"), str(fixture("tmp_path"))
        self.shell = Shell(self._run, self.monkeypatch)
        self.stack = None
        self.log = []  # each command, and why it was not run, or None
        add_small_clouds(self.cloud)
        for name, value in {"HOME": folder, "PWD": folder, "no_proxy": "127.0.0.1,localhost"}.items():
            self.monkeypatch.setenv(name, value)
        self.monkeypatch.setattr("gpuradar.demo.story.PAST_DAYS", 2)  # test_packaging.py plays the whole demo
        self.monkeypatch.setattr("tempfile.tempdir", folder)
        self.monkeypatch.setattr("gpuradar.pipeline.scheduler.sleep", _stop_watching)

    def use_aws(self):
        from moto.core.config import default_user_config

        self._fixture("mocked_aws")
        # Or moto would take the sample cloud's Spot Advisor for a bucket.
        self.monkeypatch.setitem(default_user_config["core"], "passthrough", {"urls": [f"{self.cloud.url}/.*"]})

    def deploy(self):
        self.use_aws()
        topic = boto3.client("sns").create_topic(Name="alarms")["TopicArn"]
        self.stack = create_stack(self._fixture("stacks"), STACK, AlarmTopic=topic)
        write_pointer(self.stack.blobs(), STACK, self.stack.region)

    def not_run(self, reason):
        self.log[-1][1] = reason
        return ""

    def gpuradar(self, words, stdin=""):
        words = [*words[1:], *["--yes"] * ("--create" in words)]
        if words[:2] == ["secret", "set"] and not stdin:
            stdin = f"{SLACK_WEBHOOK}2" if "WEBHOOK" in words[2] else "typed-at-the-prompt"
        self.monkeypatch.setattr("sys.stdin", io.StringIO(stdin))
        result = _played.get(tuple(words)) or self._command(*words)
        if words == ["demo"]:
            _played[("demo",)] = result
        outcomes.check(words, result, self, stdin)
        return result.out

    def _run(self, words, stdin):
        self.log.append([" ".join(words), None])
        program = Path(words[0]).name
        try:
            if program == "gpuradar":
                return self.gpuradar(words, stdin)
            assert program in PROGRAMS, f"nothing runs or checks `{program}`: add it to PROGRAMS"
            return PROGRAMS[program](self, words)
        except Exception as error:
            error.add_note(f"The command: {' '.join(words)}")
            raise


def _stop_watching(seconds):
    raise SystemExit
