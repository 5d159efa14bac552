"""A stack of the first release, upgraded to the working tree by the real SAM CLI on an emulator of its own."""

import json
from contextlib import ExitStack
from decimal import Decimal

import pytest

from gpuradar.demo.cloud import SLACK_WEBHOOK
from gpuradar.demo.server import Response
from tests.promises.release import WORKING_TREE, as_known_to
from tests.support.emulator import Execution, Project, aws_client, emulator, fence

NAME = "gpuradar"
DROPS, SLIDES = "p4d.24xlarge", "p4de.24xlarge"


class Stack:
    def __init__(self, folders, environment, cloud):
        self.folders, self.environment, self.cloud = folders, environment, cloud
        self.folder = folders.mktemp("user")

    def deploy(self, release, *parameters):
        project = Project(self.folders.mktemp("project"), self.environment, release.source)
        project.build()
        project.sam("deploy", *(("--parameter-overrides", *parameters) if parameters else ()))

    def resources(self):
        found = aws_client(self.environment, "cloudformation").describe_stack_resources(StackName=NAME)
        return {item["LogicalResourceId"]: item["PhysicalResourceId"] for item in found["StackResources"]}

    def execute(self, **request):
        Execution(aws_client(self.environment, "stepfunctions"), self.resources()["StateMachine"], request).finish()

    def collect(self, drops, slides):
        """Spot prices are given as shares of the starting ones."""
        self.cloud.spot_scale.update({DROPS: Decimal(drops), SLIDES: Decimal(slides)})
        self.execute(providers=["aws"])

    def ask(self, release, *arguments):
        return release.answer(self.folder, *arguments, "--stack", NAME, **self.environment)

    def keep_only_aws_on(self, release):
        names = [entry["provider"] for entry in self.ask(release, "status")["providers"]]
        (self.folder / "pushed.yaml").write_text(json.dumps({"providers": {name: name == "aws" for name in names}}))
        done = release.gpuradar(self.folder, "config", "push", "pushed.yaml", "--stack", NAME, **self.environment)
        assert done.returncode == 0, done.stderr

    def told(self):
        """The machines in each message that Slack has taken."""
        return [[name for name in (DROPS, SLIDES) if name in json.dumps(message)] for message in self.cloud.slack]


@pytest.fixture
def stack(first, cloud, tmp_path_factory):
    with ExitStack() as running:
        proxy, escapes = running.enter_context(fence())
        made = Stack(tmp_path_factory, running.enter_context(emulator(tmp_path_factory.mktemp("aws"), proxy)), cloud)
        made.deploy(first, f"SlackWebhookUrl={SLACK_WEBHOOK}", f"Endpoint={cloud.url}", "Schedule=DISABLED")
        made.keep_only_aws_on(first)
        yield made
    assert escapes == []


def test_an_upgrade_keeps_the_data_the_peaks_and_the_cooldowns_and_sends_a_waiting_alert_once(stack, first, cloud):
    stack.collect("1", "1")
    cloud.routes.insert(0, lambda request: Response("down", 500) if request.path.startswith("hooks.") else None)
    stack.collect("0.6", "0.94")
    assert (stack.told(), len(stack.ask(first, "status")["waiting"])) == ([], 1)
    history = ("history", "a100", "spot", "--until", stack.ask(first, "versions")[-1]["version"])
    before, points = stack.resources(), stack.ask(first, *history)["points"]
    assert [point["price"] for point in points] == [1.5, 0.9]

    stack.deploy(WORKING_TREE)
    after = stack.resources()
    assert any(name.startswith("CoreLayer") for name in after.keys() - before.keys())  # SAM names it by its content
    for name in ("Bucket", "Table", "SlackSecret", "AlertTopic", "AlarmTopic"):
        assert after[name] == before[name]
    assert as_known_to(points, stack.ask(WORKING_TREE, *history)["points"]) == points

    del cloud.routes[0]
    stack.execute(scheduled=True)
    assert stack.told() == [[DROPS]]

    # The second fall of one is inside its cooldown. The other is 10% down only from the peak before the upgrade.
    stack.collect("0.8", "0.94")
    stack.collect("0.6", "0.88")
    stack.execute(scheduled=True)
    assert stack.told() == [[DROPS], [SLIDES]]
    status = stack.ask(WORKING_TREE, "status")
    assert (status["waiting"], status["dead_letters"]) == ([], [])

    # Now that the new functions have published, and for the first release's command too.
    for release in (WORKING_TREE, first):
        assert as_known_to(points, stack.ask(release, *history)["points"]) == points
        assert [point["price"] for point in stack.ask(release, *history[:3])["points"]] == [1.5, 0.9, 1.2, 0.9]
