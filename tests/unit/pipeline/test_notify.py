import subprocess
import sys
import threading
from collections import defaultdict
from datetime import timedelta
from http.server import BaseHTTPRequestHandler, HTTPServer
from types import SimpleNamespace

import pytest

from gpuradar.alerts.alert import Alert
from gpuradar.clock import Deadline
from gpuradar.notify.destination import DeliveryError
from gpuradar.pipeline.notify import delivery as notify
from gpuradar.store import documents
from gpuradar.store.claims import Claim
from tests.support.pipeline import deployment, keep_running

CONFIG = {"destinations": {"bus": {"type": "eventbridge"}}}
DOWN = DeliveryError("HTTP 503")
REFUSED = DeliveryError("channel_not_found", permanent=True)


class Destinations:
    """By type. Each takes its `replies` in turn (an error, or a function to call), and then every message."""

    def __init__(self):
        self.replies, self.got, self.tries, self.waits = defaultdict(list), defaultdict(list), defaultdict(int), []

    def connect(self, settings, secrets, endpoint):
        def send(alert, deadline):
            self.tries[settings.type] += 1
            if replies := self.replies[settings.type]:
                if isinstance(reply := replies.pop(0), Exception):
                    raise reply
                reply()
            self.got[settings.type].append(alert.id)

        return SimpleNamespace(send=send)


@pytest.fixture
def ends(monkeypatch):
    fake = Destinations()
    monkeypatch.setattr(notify, "connect", fake.connect)
    monkeypatch.setattr(notify, "time", SimpleNamespace(sleep=fake.waits.append))
    return fake


@pytest.fixture
def live(tmp_path):
    return deployment(tmp_path, CONFIG)


def queue(live, *ids, to=("slack",), provider="aws"):
    for alert_id in ids:
        alert = Alert(id=alert_id, kind="notice", rule="", provider=provider, seen_at=live.clock(), text="text")
        live.table.commit(*live.outbox.prepare(alert, to, live.clock()))


def deliver(live, provider=None, seconds=60):
    """Sent, postponed and dead."""
    delivery = notify.deliver(live, Deadline(seconds), provider)
    return delivery.sent, delivery.postponed, delivery.dead


def test_each_destination_gets_each_alert_once_and_in_order(live, ends):
    queue(live, "2", "1", to=["slack", "bus", "slack"])
    assert [deliver(live), deliver(live)] == [(4, 0, 0), (0, 0, 0)]
    assert ends.got == {"slack": ["1", "2"], "eventbridge": ["1", "2"]}
    assert len(live.outbox.sent()) == 4


def test_a_providers_branch_delivers_only_its_own_alerts(live, ends):
    queue(live, "1")
    queue(live, "2", provider="azure")
    deliver(live, "azure")
    assert ends.got["slack"] == ["2"]


def test_a_destination_that_is_down_neither_blocks_nor_repeats_the_others(live, ends):
    queue(live, "1", "2", to=["slack", "bus"])
    ends.replies["slack"] = [DOWN] * notify.ATTEMPTS
    assert deliver(live) == (2, 2, 0)
    assert [entry.error for entry in live.outbox.waiting()] == ["HTTP 503", None]
    assert deliver(live) == (2, 0, 0)
    assert ends.got == {"slack": ["1", "2"], "eventbridge": ["1", "2"]}


def test_a_destination_that_hangs_does_not_delay_the_others(live, ends):
    queue(live, "1", "2", to=["slack", "bus"])
    served, waited = threading.Event(), []
    ends.replies["eventbridge"] = [lambda: waited.append(served.wait(10))]
    ends.replies["slack"] = [lambda: None, served.set]
    assert deliver(live) == (4, 0, 0)
    assert waited == [True]


def test_a_429_and_then_a_500_are_retried_in_the_run_after_the_wait_asked_for(live, ends):
    queue(live, "1")
    ends.replies["slack"] = [DeliveryError("HTTP 429", retry_after=3), DOWN]
    assert deliver(live) == (1, 0, 0)
    assert ends.waits[0] >= 3 > ends.waits[1] > 0


def test_a_slack_webhook_is_retried_in_the_run_and_then_by_the_next(tmp_path, monkeypatch):
    statuses, waits = [429, 500, 503, 200], []

    class Webhook(BaseHTTPRequestHandler):
        def do_POST(self):
            self.rfile.read(int(self.headers["Content-Length"]))
            self.send_response(status := statuses.pop(0))
            if status == 429:
                self.send_header("Retry-After", "2")
            self.end_headers()
            self.wfile.write(b"ok" if status == 200 else b"")

    monkeypatch.setattr(notify, "time", SimpleNamespace(sleep=waits.append))
    with HTTPServer(("127.0.0.1", 0), Webhook) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        live = deployment(tmp_path, secrets={"SLACK_WEBHOOK_URL": f"http://127.0.0.1:{server.server_port}/hook"})
        queue(live, "1")
        runs = [deliver(live) for _ in range(3)]
        server.shutdown()
    assert (runs, statuses) == ([(0, 1, 0), (1, 0, 0), (0, 0, 0)], [])
    assert waits[0] >= 2


@pytest.mark.parametrize("seconds", [10, 600])
def test_a_long_retry_after_is_left_to_the_first_run_after_it(live, ends, seconds):
    queue(live, "1", "2")
    ends.replies["slack"] = [DeliveryError("HTTP 429", retry_after=seconds)]
    assert deliver(live) == (0, 2, 0)
    live.clock.advance(seconds=seconds - 1)
    assert (deliver(live), ends.tries["slack"], ends.waits) == ((0, 2, 0), 1, [])
    live.clock.advance(seconds=1)
    assert deliver(live) == (2, 0, 0)


def test_a_refused_message_is_a_dead_letter_until_it_is_revived(live, ends):
    queue(live, "1", "2", to=["slack", "bus"])
    ends.replies["slack"] = [REFUSED]
    assert [deliver(live), deliver(live)] == [(3, 0, 1), (0, 0, 0)]
    [letter] = live.outbox.dead()
    assert (letter.key, letter.error) == ("1#slack", "channel_not_found")

    live.outbox.revive(letter, live.clock())
    assert deliver(live) == (1, 0, 0)
    assert ends.got == {"slack": ["2", "1"], "eventbridge": ["1", "2"]}
    assert live.outbox.dead() == []


@pytest.mark.parametrize(("hours", "runs"), [(1, 26), (48, notify.GIVE_UP_ATTEMPTS)])
def test_a_passing_fault_is_given_up_only_after_a_day_and_many_runs(live, ends, hours, runs):
    queue(live, "1")
    ends.replies["slack"] = [DOWN] * 1000
    for _ in range(runs - 1):
        assert deliver(live) == (0, 1, 0)
        keep_running(live, hours=hours)
    assert deliver(live) == (0, 0, 1)


@pytest.mark.parametrize(("queued", "tried"), [(0, 3650), (-3650, 0)], ids=["tried ahead", "queued behind"])
def test_a_wrong_clock_gives_up_no_message(live, ends, queued, tried):
    right = live.clock()
    keep_running(live, hours=1)
    live.clock.now = right + timedelta(days=queued)
    queue(live, "1")
    ends.replies["slack"] = [DOWN] * 1000
    live.clock.now = right + timedelta(days=tried)
    for _ in range(notify.GIVE_UP_ATTEMPTS + 1):
        assert deliver(live) == (0, 1, 0)
        keep_running(live, minutes=10)


@pytest.mark.parametrize("held_by", ["claim", "postponement"])
def test_a_message_that_a_wrong_clock_held_is_sent_once_the_clock_is_right(live, ends, held_by):
    queue(live, "1")
    [message], later = live.outbox.waiting(), live.clock() + timedelta(days=3650)
    if held_by == "claim":
        live.outbox.claim(message, Claim.take("notify", later, 120, local=False))
    else:
        live.outbox.postpone(message, "HTTP 429", later)
    assert deliver(live) == (1, 0, 0)


def test_an_alert_that_cannot_be_rendered_holds_up_no_other_and_quotes_no_secret(live, ends):
    queue(live, "1", "2")
    ends.replies["slack"] = [ValueError("https://hooks.example/secret")]
    delivery = notify.deliver(live, Deadline(60))
    assert delivery == notify.Delivery(sent=1, postponed=1, errors=["slack: unexpected ValueError"])


@pytest.mark.parametrize("damage", ["missing", "no alert"])
def test_an_unreadable_body_is_a_dead_letter_that_names_its_file(live, ends, damage):
    queue(live, "1", "2")
    body = live.outbox.waiting()[0].body
    live.blobs.delete(body)
    if damage == "no alert":
        live.blobs.put(body, live.blobs.get(documents.save(live.blobs, "other", {"id": "1"})))
    assert deliver(live) == (1, 0, 1)
    assert body in live.outbox.dead()[0].error


def test_a_destination_that_left_the_configuration_keeps_its_message(live, ends):
    queue(live, "1", to=["pager"])
    assert deliver(live) == (0, 0, 1)
    assert "no longer in the configuration" in live.outbox.dead()[0].error


def test_nothing_is_claimed_without_the_time_to_send_it(live, ends):
    queue(live, "1")
    assert deliver(live, seconds=0.5) == (0, 1, 0)
    assert live.outbox.waiting()[0].attempts == 0


def test_another_runs_claim_holds_until_it_expires(live, ends):
    queue(live, "1")
    live.outbox.claim(live.outbox.waiting()[0], Claim.take("other", live.clock(), 120, local=False))
    assert deliver(live) == (0, 0, 0)
    live.clock.advance(seconds=120)
    assert deliver(live) == (1, 0, 0)


@pytest.mark.skipif(sys.platform == "win32", reason="there, a claim always runs its time")
def test_a_dead_processs_claim_is_taken_over_at_once(live, ends):
    queue(live, "1")
    with subprocess.Popen([sys.executable, "-S", "-c", "input()"], stdin=subprocess.PIPE) as process:
        claim = Claim.take("other", live.clock(), 120, local=True).model_copy(update={"pid": process.pid})
        live.outbox.claim(live.outbox.waiting()[0], claim)
        assert deliver(live) == (0, 0, 0)
        process.communicate(b"\n")
    assert deliver(live) == (1, 0, 0)


@pytest.mark.parametrize("slack", [{"type": "slack"}, {"type": "slack", "channel": "#gpus"}])
def test_with_no_slack_set_up_alerts_are_shown_once(tmp_path, slack):
    shown = []
    live = deployment(tmp_path, {"destinations": {"slack": slack}}, show=shown.append)
    queue(live, "1")
    assert [deliver(live), deliver(live)] == [(1, 0, 0), (0, 0, 0)]
    assert [alert.id for alert in shown] == ["1"]


@pytest.mark.parametrize(
    ("name", "settings", "secrets", "missing"),
    [
        ("slack", {"type": "slack"}, {"SLACK_BOT_TOKEN": "xoxb-1"}, "SLACK_CHANNEL"),
        ("slack", {"type": "slack"}, {"SLACK_CHANNEL": "#gpus"}, "SLACK_WEBHOOK_URL"),
        ("slack", {"type": "slack", "channel": "#g"}, {"SLACK_WEBHOOK_URL": "http://127.0.0.1:9/"}, "SLACK_BOT_TOKEN"),
        ("slack", {"type": "sns"}, {}, "GPURADAR_ALERT_TOPIC"),
        ("team", {"type": "slack"}, {}, "SLACK_WEBHOOK_URL"),
    ],
)
def test_a_destination_that_is_half_set_up_is_an_error_and_is_not_shown(tmp_path, name, settings, secrets, missing):
    shown = []
    live = deployment(tmp_path, {"destinations": {name: settings}}, secrets=secrets, show=shown.append)
    queue(live, "1", to=[name])
    assert (deliver(live), shown) == ((0, 0, 1), [])
    assert f"{missing} is not set" in live.outbox.dead()[0].error


def test_with_no_slack_and_no_terminal_an_alert_is_kept(live):
    queue(live, "1")
    assert deliver(live) == (0, 0, 1)
