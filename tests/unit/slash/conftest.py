import json
from dataclasses import replace

import pytest

from gpuradar.clock import Deadline
from gpuradar.config.model import Config
from gpuradar.deployment.secrets import EnvironmentSecrets
from gpuradar.pipeline import diff
from gpuradar.pipeline.notify import deliver
from gpuradar.pipeline.publish import publish
from gpuradar.slash.answer import answer
from gpuradar.slash.request import read
from gpuradar.state import watches
from tests.support import slash
from tests.support.pipeline import Script, collect_once, deployment

KEYS = {"SLACK_BOT_TOKEN": slash.TOKEN, "LAMBDA_API_KEY": "sample-key", "VAST_API_KEY": "sample-key"}


class Workspace:
    """A local deployment, and the people who talk to it in Slack."""

    def __init__(self, folder, cloud, script):
        self.cloud, self.script = cloud, script
        self.deployment = deployment(folder, {"rules": []}, secrets=KEYS)
        self.clock = self.deployment.clock

    def configure(self, config=None, **variables):
        """A variable that is given as "" is not set."""
        settings = Config.model_validate({"rules": []} | (config or {}))
        self.deployment = replace(self.deployment, config=settings, secrets=EnvironmentSecrets(KEYS | variables))

    def command(self, text, channel=slash.DEALS, **fields):
        self.clock.advance(seconds=1)
        now = int(self.clock().timestamp())
        return read(slash.event(slash.form(text, channel, **fields), timestamp=now), lambda: slash.SECRET, now)

    def send(self, command):
        """The messages that it led to."""
        before = len(self.cloud.slack)
        answer(command, lambda: self.deployment, Deadline(90))
        return self.cloud.slack[before:]

    def say(self, *arguments, **fields):
        return "\n".join(message["text"] for message in self.send(self.command(*arguments, **fields)))

    def find(self, *offers):
        """Collect these offers, and queue what they fire."""
        self.clock.advance(minutes=5)
        provider = offers[0].provider
        self.script.set(provider, offers)
        collect_once(self.deployment, provider)
        diff.prices(self.deployment, provider, Deadline(60))
        diff.availability(self.deployment, provider, Deadline(60))
        publish(self.deployment)

    def deliver(self):
        """The alerts that are sent, as (channel or "webhook", text)."""
        before = len(self.cloud.requests)
        deliver(self.deployment, Deadline(60))
        sent = (json.loads(request.body) for request in self.cloud.requests[before:])
        return [(message.get("channel", "webhook"), message["text"]) for message in sent]

    def tick(self, *offers):
        self.find(*offers)
        return self.deliver()

    def watches(self):
        return watches.rules(self.deployment.table)


@pytest.fixture
def slack(tmp_path, cloud, monkeypatch):
    monkeypatch.setattr("gpuradar.slash.replies.BACKOFF", 0)
    return Workspace(tmp_path, cloud, Script(monkeypatch))
