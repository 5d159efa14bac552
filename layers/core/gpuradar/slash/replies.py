"""What /gpu says, and its two ways to Slack. Every word goes as plain text, so none can format, link or ping."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import requests
from tenacity import RetryCallState, Retrying, retry_if_exception, stop_after_attempt

from gpuradar.endpoint import route
from gpuradar.notify import attempt
from gpuradar.notify.destination import DeliveryError
from gpuradar.notify.slack import error_word
from gpuradar.notify.slack_message import LONGEST_FALLBACK, Json, context_block, fitted, plain_text
from gpuradar.retries import last_error, retry_after
from gpuradar.slash.request import Command
from gpuradar.wording import clean

POST_MESSAGE = "https://slack.com/api/chat.postMessage"
MOST_ROWS = 23  # two blocks each, of Slack's 50
TIMEOUT = 3
ATTEMPTS = 3
BACKOFF = 0.5
LONGEST_WAIT = 3

_CANNOT_POST = {
    **dict.fromkeys(("channel_not_found", "not_in_channel"), "Invite the gpuradar app to this channel"),
    **dict.fromkeys(("is_archived", "restricted_action", "no_permission"), "Let apps post in this channel"),
    **dict.fromkeys(
        ("invalid_auth", "not_authed", "account_inactive", "token_revoked", "token_expired", "missing_scope"),
        "Have SLACK_BOT_TOKEN set to a token with the chat:write scope",
    ),
}


class Paragraph(NamedTuple):
    text: str
    note: str = ""


@dataclass(frozen=True)
class Answer:
    text: str
    rows: Sequence[Paragraph] = ()
    footer: str = ""
    public: bool = False  # for the whole channel, and not only for the one who asked


def respond(command: Command, reply: Answer, endpoint: str | None) -> None:
    """Answer at the command's own URL, which needs no token."""
    payload = _message(command, reply) | {"response_type": "in_channel" if reply.public else "ephemeral"}

    def can_mend(error: BaseException) -> bool:
        # The text alone is a whole answer, if it is the blocks that Slack refuses.
        return isinstance(error, DeliveryError) and (not error.permanent or bool(payload.pop("blocks", None)))

    retrying = Retrying(retry=retry_if_exception(can_mend), stop=stop_after_attempt(ATTEMPTS), wait=_wait, reraise=True)
    retrying(_answer, route(command.response_url, endpoint), payload)


def _answer(url: str, payload: Json) -> None:
    response = _post(url, payload, {})
    if not 200 <= (status := response.status_code) < 300:
        raise DeliveryError(
            f"Slack did not take the answer: {error_word(response.text) or 'no reason given'} (HTTP {status})",
            permanent=not attempt.is_passing(status),
            retry_after=retry_after(response.headers),
        )


def _wait(state: RetryCallState) -> float:
    """Seconds until the next try. A long Retry-After is cut short, since nothing sends the answer later."""
    error: DeliveryError = last_error(state)
    return 0 if error.permanent else min(error.retry_after or BACKOFF * state.attempt_number, LONGEST_WAIT)


def announce(command: Command, reply: Answer, token: str, endpoint: str | None) -> None:
    """Post as the bot, as an alert will. The DeliveryError is permanent if no alert could arrive either."""
    payload = _message(command, reply) | {"channel": command.channel}
    response = _post(route(POST_MESSAGE, endpoint), payload, {"Authorization": f"Bearer {token}"})
    try:
        answer = dict(response.json())
    except (ValueError, TypeError):
        answer = {}
    if answer.get("ok") is not True:
        cause = error_word(answer.get("error")) or f"HTTP {response.status_code}"
        advice = f". {_CANNOT_POST[cause]}, then send the command again" if cause in _CANNOT_POST else ""
        raise DeliveryError(f"Slack did not let the bot post here ({cause}){advice}", permanent=bool(advice))


def _post(url: str, payload: Json, headers: dict[str, str]) -> requests.Response:
    try:
        return requests.post(url, json=payload, headers=headers, timeout=TIMEOUT, allow_redirects=False)
    except (requests.RequestException, UnicodeError) as error:
        failure = attempt.unreachable("Slack", error)
    raise failure


def _message(command: Command, reply: Answer) -> Json:
    rows = list(reply.rows[:MOST_ROWS])
    more = f"And {len(reply.rows) - len(rows)} more." if len(reply.rows) > len(rows) else ""
    blocks: list[Json] = []
    lines: list[str] = []
    for row in (Paragraph(reply.text), *rows, Paragraph("", f"{more} {reply.footer}")):
        text, note = ("\n".join(map(clean, part.splitlines())).strip() for part in row)
        blocks += [{"type": "section", "text": plain_text(text)}] if text else []
        blocks += [context_block(note)] if note else []
        lines += filter(None, (text, note))
    if reply.public:
        blocks.append({"type": "context", "elements": [{"type": "mrkdwn", "text": f"Asked by <@{command.user}>"}]})
    fallback = fitted("\n".join(lines), LONGEST_FALLBACK)
    return {"text": fallback, "blocks": blocks, "mrkdwn": False, "parse": "none", "unfurl_links": False}
