import html
import json
import re

import pytest

from gpuradar.notify.slack_message import message
from tests.unit.notify.samples import alert, crowd, digest, drop, health


def texts(payload):
    return [part for block in payload["blocks"] for part in block.get("elements") or [block["text"]]]


def unlinked(payload):
    """The payload as JSON, less its links to AWS's console."""
    return re.sub(r"<https://console\.aws\.amazon\.com/[\w/?=#:.-]+\|Launch on AWS>", "", json.dumps(payload))


def test_links_are_in_the_blocks_and_the_fallback():
    payload = message(alert(drop(provider="digitalocean", instance_name="gpu-h100"), page="https://gpus.example/"))
    launch = "<https://cloud.digitalocean.com/gpus/new?region=us-east-1&amp;size=gpu-h100|Launch on DigitalOcean>"
    page = "<https://gpus.example/#offer=digitalocean%7Cgpu-h100%7Cus-east-1%7C%7Cspot%7C|See the offer>"
    assert {"type": "mrkdwn", "text": f"{launch} · {page}", "verbatim": True} in texts(payload)
    assert f"{launch}\n  {page}" in payload["text"]
    assert "<https://gpus.example/|All prices>" in str(message(digest(page="https://gpus.example/"))["blocks"])


def test_blocks_and_fallback_both_carry_the_facts():
    payload = message(alert(drop(instance_name="Standard_NC24ads_A100_v4")))
    for words in (payload["text"], " ".join(part["text"] for part in texts(payload))):
        for fact in ("Standard_NC24ads_A100_v4", "$10.00 → $8.00", "down 20%", "75% below", "2026-08-20 12:00 UTC"):
            assert fact in words
    assert payload["blocks"][1]["text"]["text"].startswith("*8 x A100")


@pytest.mark.parametrize("filler", ["", "x" * 5000, "&" * 5000, "😀" * 5000], ids=["none", "x", "entities", "emoji"])
def test_500_hits_make_one_message_inside_the_limits(filler):
    payload = message(crowd(filler))
    assert len(payload["blocks"]) <= 50
    assert len(payload["blocks"][0]["text"]["text"]) <= 150
    assert all(0 < len(part["text"]) <= 3000 for part in texts(payload))
    assert len(json.dumps(payload["blocks"], ensure_ascii=False)) <= 12_000
    assert len(payload["text"]) <= 4000
    assert not any(re.search(r"&(?!amp;|lt;|gt;)", part["text"]) for part in texts(payload))
    for words in (payload["text"], " ".join(part["text"] for part in texts(payload))):
        shown = words.count("down 20% since")
        assert shown >= 1
        assert f"And {500 - shown} more offers." in words


@pytest.mark.parametrize(
    "words", ["<!channel>", "<@U123>", "@here", "`a`", "*a*", "_a_", "~a~", ":fire:", "https://a.example", "<a|b> &lt;"]
)
def test_foreign_text_stays_text(words):
    for sample in (alert(drop(instance_name=words, gpu_name=words), rule=words), health(text=words)):
        payload = message(sample)
        assert not re.search("[<>]", unlinked(payload))
        assert {part["type"] for part in texts(payload) if words in html.unescape(part["text"])} == {"plain_text"}
        assert words in html.unescape(payload["text"])
        assert (payload["mrkdwn"], payload["parse"]) == (False, "none")


@pytest.mark.parametrize(
    ("mention", "markup"), [("here", "<!here>"), ("U012AB", "<@U012AB>"), ("S012AB", "<!subteam^S012AB>")]
)
def test_the_rules_mention_pings(mention, markup):
    payload = message(alert(mention=mention))
    assert payload["text"].startswith(markup)
    assert {"type": "mrkdwn", "text": markup, "verbatim": True} in texts(payload)


def test_a_malformed_mention_pings_nobody():
    assert "<" not in unlinked(message(alert(mention="U1><!channel")))
