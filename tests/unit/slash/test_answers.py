import json
import threading
from dataclasses import replace

import pytest

from gpuradar.clock import Deadline
from gpuradar.config.model import Config
from gpuradar.demo.server import Response
from gpuradar.notify.destination import DeliveryError
from gpuradar.slash.answer import LAST_WORD_SECONDS, answer
from gpuradar.store.errors import StoreError
from tests.support.offers import cpu, gpu
from tests.support.pipeline import collect_once


def test_a_query_gives_the_cheapest_per_gpu_with_stock_and_age_to_the_asker_alone(slack):
    slack.find(gpu(12), gpu(8, region="eu-west-1"), gpu(30, spot=False), gpu(2, gpu_count=1, instance_name="one"))
    slack.find(
        gpu(10, provider="lambdalabs", availability="available"),
        gpu(4, provider="lambdalabs", region="us-west-3", availability="unavailable"),
    )
    [message] = slack.send(slack.command("a100 spot us-*"))
    assert message["response_type"] == "ephemeral"
    assert message["text"].splitlines() == [
        "Cheapest offers: A100, spot, in us-*",
        "$1.25 per GPU ($10.00/h) · 8 x A100 40 GB SXM spot · Lambda us-east-1",
        "p4d.24xlarge · in stock · checked 1s ago",
        "$1.50 per GPU ($12.00/h) · 8 x A100 40 GB SXM spot · AWS us-east-1",
        "p4d.24xlarge · EFA · stock unknown · checked 5m ago",
        "$2.00 per GPU ($2.00/h) · 1 x A100 40 GB SXM spot · AWS us-east-1",
        "one · stock unknown · checked 5m ago",
        "$0.50 per GPU ($4.00/h) · 8 x A100 40 GB SXM spot · Lambda us-west-3",
        "p4d.24xlarge · sold out · checked 1s ago",
        "4 of 4 offers, by price per GPU, those sold out last.",
    ]


def test_cpu_machines_are_listed_only_when_asked_for_and_the_catalog_s_names_are_words(slack):
    slack.find(gpu(region="eastus"), cpu(region="eastus"))
    assert "1 of 1 offer" in (gpus := slack.say("eastus"))
    assert "p4d" in gpus
    assert "2 vCPU" in slack.say("cpu")
    assert "2 vCPU" in slack.say("m5.large")


def test_an_empty_answer_says_which_filter_is_in_the_way(slack):
    assert "no catalog yet" in slack.say("a100")
    slack.find(gpu(12))
    assert 'Without "at most $1.00 per GPU-hour": 1 offer. The lowest is $1.50.' in slack.say("a100 under 1")
    assert 'Nothing is "H100"' in slack.say("h100 eu-*")


def test_vast_s_rows_come_with_a_word_on_its_terms(slack):
    slack.find(gpu(4, provider="vastai", region="US"))
    [message] = slack.send(slack.command("a100"))
    assert message["response_type"] == "ephemeral"
    assert "The terms of Vast restrict" in message["text"]


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("", "GPU prices"),
        ("HELP", "GPU prices"),
        ("a1oo", "Did you mean 'A100'?"),
        ("watch", "Say what to watch"),
        ("watch h100 under", "takes US dollars"),
        ("mute drops", "for how long"),
        ("a100 " * 200, "too long"),
    ],
)
def test_what_is_not_understood_gets_the_help(slack, text, said):
    reply = slack.say(text)
    assert said in reply
    assert "/gpu mute RULE 2d" in reply
    assert slack.watches() == []


def test_words_from_users_and_providers_stay_text(slack):
    slack.find(gpu(instance_name="<!channel> *x* \u202e", region="<https://example.com|here>"))
    for text in ("a100", "<!channel>", "mute <!channel> 2d", "watch a100 region:<!channel>", "watch a100 region:*b*"):
        for message in slack.send(slack.command(text)):
            whole = json.dumps(message, ensure_ascii=False).replace("Asked by <@U0SAMPLE>", "")
            assert not {"<", "\u202e"} & set(whole)
            assert whole.count('"type": "mrkdwn"') == ("channel" in message)
            assert message["mrkdwn"] is False


def test_status_gives_ages_and_failures_but_no_error_text(slack):
    slack.find(gpu())
    slack.script.set("lambdalabs", lambda context: ValueError("account 123456789012"))
    collect_once(slack.deployment, "lambdalabs")
    reply = slack.say("status")
    assert "AWS: 1 offer, checked 1s ago, every " in reply
    assert "Lambda: not collected yet, every 5m, FAILING, 1 time in a row" in reply
    assert "123456789012" not in reply


def test_a_failure_is_told_to_the_asker_without_its_details(slack):
    def broken():
        raise StoreError("cannot read s3://the-bucket")

    command = slack.command("status")
    with pytest.raises(StoreError):
        answer(command, broken, Deadline(90))
    [message] = slack.cloud.slack
    assert "went wrong" in message["text"]
    assert command.run in message["text"]
    assert "the-bucket" not in message["text"]


def test_the_asker_is_told_before_the_function_runs_out_of_time(slack):
    told = threading.Event()
    slack.cloud.routes.insert(0, lambda request: told.set())
    answer(slack.command("help"), lambda: told.wait(30) and slack.deployment, Deadline(LAST_WORD_SECONDS))
    assert b"taking too long" in slack.cloud.requests[0].body


@pytest.mark.parametrize("refusal", [Response("busy", 503), Response("invalid_blocks", 400)])
def test_an_answer_that_slack_refuses_once_still_arrives(slack, refusal):
    refusals = iter([refusal])
    slack.cloud.routes.insert(0, lambda request: next(refusals, None))
    [message] = slack.send(slack.command("help"))
    assert ("blocks" in message) == (refusal.status == 503)


def test_a_redirect_is_not_followed_and_no_error_quotes_the_url(slack):
    slack.cloud.routes.insert(0, lambda request: Response("", 307, {"Location": f"{slack.cloud.url}/elsewhere"}))
    with pytest.raises(DeliveryError, match="HTTP 307") as failed:
        slack.send(replace(slack.command("help"), response_url="https://hooks.slack.com/commands/hidden"))
    assert {request.path for request in slack.cloud.requests} == {"hooks.slack.com/commands/hidden"}
    assert "hidden" not in str(failed.value)


def test_answers_and_watches_go_by_your_price(slack):
    slack.deployment.config = Config.model_validate({"rules": [], "discounts": {"aws": "25%"}})
    slack.find(gpu(16, spot=False), gpu(14, spot=False, provider="azure"))
    assert slack.say("a100 under 1.60").splitlines()[1:3] == [
        "Your price $1.50 per GPU ($12.00/h) · 8 x A100 40 GB SXM on-demand · AWS us-east-1",
        "p4d.24xlarge · 25% off the list price of $16.00/h · EFA · stock unknown · checked 1s ago",
    ]
    assert "Some offers match already" in slack.say("watch a100 under 1.60")
    assert slack.deployment.rules()[-1].matches(gpu(16, spot=False))
