from tests.support.offers import gpu


def test_a_job_is_priced_for_the_asker_alone_with_the_discount(slack):
    slack.configure({"discounts": {"aws": "18%"}})
    slack.find(gpu("32.7726", spot=False), gpu(10))
    (message,) = slack.send(slack.command("cost 16 A100s for 1y us"))
    assert message["response_type"] == "ephemeral"
    lines = message["text"].splitlines()
    assert lines[0] == "16 GPUs for 1y (8,760 hours): A100, in the United States"
    assert lines[1] == "$175,200.00 · spot · 2 x p4d.24xlarge · AWS us-east-1"
    assert lines[3].startswith("$470,824.28 · on-demand")
    assert "No stock signal from AWS" in message["text"]


def test_a_job_that_is_unclear_or_unmatched_says_why(slack):
    assert "no catalog yet" in slack.say("cost 8xA100 3w")
    slack.find(gpu(10))
    assert "'6m' is ambiguous" in slack.say("cost 8xA100 --for 6m")
    assert "No option is reserved" in slack.say("cost 8xA100 3w reserved")
    assert "No offer matches B200" in slack.say("cost 8xB200 3w")
