import re
import threading
from decimal import Decimal
from pathlib import Path
from types import SimpleNamespace

import pytest

from gpuradar.demo.cloud import SLACK_WEBHOOK
from gpuradar.demo.server import Response
from tests.support.resellers import shade, shadeform

RUN = ("run", "--provider", "aws,lambdalabs")


@pytest.fixture(autouse=True)
def keyed(isolated, monkeypatch):
    monkeypatch.setenv("LAMBDA_API_KEY", "sample-key-1234")


def refuse(cloud, host, status):
    def route(request):
        return Response("no_service", status) if request.path.startswith(host) else None

    cloud.routes.insert(0, route)
    return lambda: cloud.routes.remove(route)


def test_without_slack_a_drop_is_printed_once(gpuradar, cloud):
    assert gpuradar(*RUN).code == 0
    cloud.spot_scale["p4d.24xlarge"] = Decimal("0.8")
    assert "down 20%" in gpuradar(*RUN).out
    assert "down" not in gpuradar(*RUN).out
    assert cloud.slack == []


def test_json_output_stays_one_document_when_an_alert_is_printed(gpuradar, cloud):
    gpuradar(*RUN)
    cloud.spot_scale["p4d.24xlarge"] = Decimal("0.8")
    result = gpuradar(*RUN, "--json")
    assert result.json["alerts"] == 1
    assert "down 20%" in result.err


def test_one_failing_provider_exits_3_and_all_failing_exit_1(gpuradar, cloud):
    refuse(cloud, "cloud.lambda.ai", 401)
    partly = gpuradar(*RUN)
    assert partly.code == 3
    assert "LAMBDA_API_KEY" in partly.err
    assert "sample-key-1234" not in partly.err + partly.out
    assert gpuradar("run", "-p", "lambdalabs").code == 1
    assert {offer["provider"] for offer in gpuradar("query", "--json").json} == {"aws"}


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (("run", "-p", "awss"), "'aws'"),
        (("run", "-p", "runpod"), "RUNPOD_API_KEY"),
        (("run", "--config", "absent.yaml"), "absent.yaml"),
        (("run", "--store", "https://example.invalid"), "only be read"),
        (("run", "--store", "a", "--stack", "b"), "not both"),
        (("run", "--watch", "--json"), "only one"),
        (("config", "push"), "no gpuradar.yaml"),
        (("secret", "set", "LAMBDA_API_KEY"), "--stack"),
        (("dead-letters", "resend", "nope"), "no dead letter"),
    ],
)
def test_wrong_usage_exits_2_and_names_the_cause(gpuradar, arguments, words):
    result = gpuradar(*arguments)
    assert (result.code, result.out) == (2, "")
    assert words in result.err


@pytest.mark.parametrize("arguments", [("LAMBDA_API_KEY", "hunter2hunter2"), ("LAMBDA_API_KEY=hunter2hunter2",)])
def test_a_secret_given_as_an_argument_is_refused_and_not_echoed(gpuradar, arguments):
    result = gpuradar("secret", "set", *arguments, "--stack", "x")
    assert result.code == 2
    assert "hunter2" not in result.out + result.err


def test_a_refused_message_is_kept_shown_and_sent_again(gpuradar, cloud, monkeypatch):
    monkeypatch.setenv("SLACK_WEBHOOK_URL", SLACK_WEBHOOK)
    gpuradar(*RUN)
    cloud.spot_scale["p4d.24xlarge"] = Decimal("0.8")
    mend = refuse(cloud, "hooks.slack.com", 404)
    assert gpuradar(*RUN).code == 3
    status = gpuradar("status")
    assert "1 dead letter" in status.out
    assert "no_service" in status.out
    assert "SAMPLE/SAMPLE" not in status.out
    assert gpuradar("dead-letters", "resend").code == 1

    mend()
    resent = gpuradar("dead-letters", "resend", "--json")
    assert (resent.code, resent.json["sent"]) == (0, 1)
    assert len(cloud.slack) == 1
    assert gpuradar("status", "--json").json["dead_letters"] == []


def test_a_discarded_dead_letter_is_never_sent(gpuradar, cloud, monkeypatch):
    monkeypatch.setenv("SLACK_WEBHOOK_URL", SLACK_WEBHOOK)
    gpuradar(*RUN)
    cloud.spot_scale["p4d.24xlarge"] = Decimal("0.8")
    mend = refuse(cloud, "hooks.slack.com", 410)
    gpuradar(*RUN)
    mend()
    (dead,) = gpuradar("dead-letters", "list", "--json").json
    assert gpuradar("dead-letters", "discard").code == 2
    assert gpuradar("dead-letters", "discard", dead["alert"], "--json").json == [dead]
    gpuradar("dead-letters", "resend")
    assert cloud.slack == []


def test_status_says_who_is_on_and_why_and_makes_no_store(gpuradar):
    Path("gpuradar.yaml").write_text("providers: {azure: {enabled: false}}")
    found = {one["provider"]: (one["on"], one["why"]) for one in gpuradar("status", "--json").json["providers"]}
    assert found["aws"] == (True, "needs no key")
    assert found["azure"] == (False, "enabled: false")
    assert found["lambdalabs"] == (True, "LAMBDA_API_KEY is set")
    assert found["runpod"] == (False, "needs RUNPOD_API_KEY")
    assert not Path(".gpuradar").exists()


def test_status_check_tries_each_provider_and_names_a_refused_key(gpuradar, cloud):
    refuse(cloud, "cloud.lambda.ai", 401)
    result = gpuradar("status", "--check", "--json")
    checks = {one["provider"]: one["check"] for one in result.json["providers"]}
    assert result.code == 3
    assert checks["aws"]["ok"]
    assert not checks["lambdalabs"]["ok"]
    assert "LAMBDA_API_KEY" in checks["lambdalabs"]["detail"]
    assert checks["runpod"] is None


def test_status_check_counts_one_offer_in_the_singular(gpuradar, cloud):
    cloud.routes.append(shadeform([shade("crusoe", "H100x8", 2400, gpu_type="H100", num_gpus=8)]))
    assert "shadeform: check passed: 1 offer\n" in gpuradar("status", "--check").out


def test_watch_keeps_to_the_intervals(gpuradar, cloud, monkeypatch):
    asked = []

    def tick(_):
        asked.append(len(cloud.requests))
        if len(asked) == 3:
            raise SystemExit

    monkeypatch.setattr("gpuradar.pipeline.scheduler.sleep", tick)
    gpuradar(*RUN, "--watch")
    assert asked[0] > 0
    assert asked[1:] == [asked[0] + len(["the look at AWS's spot feed"])] * 2


def undated(message):
    """A message without its times, its frame and its spacing."""
    return re.sub(r"\d{4}-\d\d-\d\d|\d\d:\d\d|[│\s]", "", message)


def test_the_demo_shows_each_kind_of_message_and_uses_none_of_the_users_settings(gpuradar, cloud, monkeypatch):
    monkeypatch.setenv("SLACK_WEBHOOK_URL", SLACK_WEBHOOK)
    monkeypatch.setenv("no_proxy", "")
    Path("gpuradar.yaml").write_text("not: valid")
    result = gpuradar("demo", "--store", "sample")
    assert result.code == 0
    assert "samples" in result.out
    assert result.out.count("no alert") == 3
    assert "A100 spot price drop" in result.out
    assert "H100 in stock" in result.out
    assert "GPU digest (weekly)" in result.out
    readme = (Path(__file__).parents[2] / "README.md").read_text(encoding="utf-8")
    assert undated(readme.split("```text\n")[1].split("```")[0]) in undated(result.out)
    assert cloud.requests == []
    assert gpuradar("demo", "--store", "sample").code == 2


def test_a_run_that_collected_nothing_does_not_say_that_nothing_changed(gpuradar, cloud):
    gpuradar("run", "-p", "lambdalabs")
    assert "No offer changed" in gpuradar("run", "-p", "lambdalabs").out
    refuse(cloud, "cloud.lambda.ai", 401)
    assert "Nothing was collected" in gpuradar("run", "-p", "lambdalabs").out


def test_a_version_that_only_drops_a_provider_is_reported_as_new(gpuradar, cloud):
    gpuradar(*RUN)
    Path("gpuradar.yaml").write_text("providers: {aws: false}")
    assert "Published version" in gpuradar("run", "-p", "lambdalabs").out


def test_on_a_terminal_an_alert_is_printed_by_the_console_that_draws_the_bars(gpuradar, cloud, monkeypatch):
    gpuradar(*RUN)
    cloud.spot_scale["p4d.24xlarge"] = Decimal("0.8")
    terminal = SimpleNamespace(isatty=lambda: True)
    monkeypatch.setattr("gpuradar.cli.run.sys", SimpleNamespace(stdout=terminal, stderr=terminal))
    assert "down 20%" in gpuradar(*RUN).err


def test_while_watching_a_hanging_provider_does_not_hold_up_the_next_look_at_another(gpuradar, cloud, monkeypatch):
    looked_again, looks, released = threading.Event(), [], []

    def route(request):
        if request.path.startswith("website.spot"):
            released.append(looked_again.wait(20))
        elif request.path.startswith("cloud.lambda.ai"):
            looks.append(request)
            if len(looks) > 1:
                looked_again.set()

    def stop_once_released(_):
        if released:
            raise SystemExit

    cloud.routes.insert(0, route)
    monkeypatch.setattr("gpuradar.state.heads.Health.is_due", lambda *_, **__: not looked_again.is_set())
    monkeypatch.setattr("gpuradar.pipeline.scheduler.TICK_SECONDS", 1)
    monkeypatch.setattr("gpuradar.pipeline.scheduler.sleep", stop_once_released)
    gpuradar(*RUN, "--watch")
    assert released[0]


def test_version_names_the_release(gpuradar):
    from importlib.metadata import version

    assert gpuradar("--version") == (0, f"gpuradar {version('gpuradar')}\n", "")
