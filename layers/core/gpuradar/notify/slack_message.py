"""An alert as a Slack message, inside Slack's limits.

mrkdwn has no escape for `*`, `_`, `~` or a backtick. So words that Slack would format go in a plain_text object,
unchanged, rather than having invisible characters put in them.
"""

from __future__ import annotations

import html
import json
import re
from collections.abc import Sequence
from typing import Any

from gpuradar.alerts.alert import Alert, Section
from gpuradar.notify import sections, text

Json = dict[str, Any]

MOST_HITS = 10
MOST_BLOCKS = 50
LONGEST_HEADER = 150
LONGEST_TEXT = 3000
LONGEST_FALLBACK = 3900
LONGEST_BLOCKS = 12_000  # msg_blocks_too_long has been reported near 13,000 characters

# An underscore inside a word, as in Standard_NC24ads_A100_v4, formats nothing.
_FORMATTING = re.compile(r"[*~`@<>]|(?<![A-Za-z0-9])_|_(?![A-Za-z0-9])|:[\w+'-]+:|://")


def message(alert: Alert) -> Json:
    """The arguments of chat.postMessage, which a webhook takes too. Without `blocks` it is still a whole message."""
    return {
        "text": _fallback(alert),
        "blocks": _blocks(alert),
        "mrkdwn": False,
        "parse": "none",
        "unfurl_links": False,
        "unfurl_media": False,
    }


def _fallback(alert: Alert) -> str:
    def written(hits: int, shown: Sequence[Section]) -> str:
        return text.written(alert, hits, shown, _escape, _anchor)

    shown = sections.shown(alert, lambda some: _length(written(0, some)) <= LONGEST_FALLBACK)
    forms = (written(hits, shown) for hits in range(MOST_HITS, 0, -1))
    fitting = next((form for form in forms if _length(form) <= LONGEST_FALLBACK), None)
    if fitting is None:
        # The links go, since half of one would be markup. The count of the rest and the time survive the cut.
        unlinked = text.written(alert, 1, shown, str, lambda _: "")
        words, gap, ending = unlinked.rpartition(f"\n\n{text.rest(alert, 1)}")
        ending = _escape(gap + ending)
        fitting = fitted(words, LONGEST_FALLBACK - _length(ending)) + ending
    return f"{_mention(alert)} {fitting}".lstrip()


def _blocks(alert: Alert) -> list[Json]:
    blocks: list[Json] = [{"type": "header", "text": plain_text(text.headline(alert), LONGEST_HEADER)}]
    if mention := _mention(alert):
        blocks.append({"type": "section", "text": _mrkdwn(mention)})
    if body := text.body(alert):
        blocks.append({"type": "section", "text": plain_text(body)})
    links = _links(text.closing_links(alert))
    blocks += _sections(sections.shown(alert, lambda some: _has_room(blocks + _sections(some) + links))) + links
    shown = 0
    for more in map(_entry, text.entries(alert, MOST_HITS)):
        if shown and not _has_room(blocks + more):
            break
        blocks += more
        shown += 1
    if rest := text.rest(alert, shown):
        blocks.append({"type": "section", "text": plain_text(rest)})
    return [*blocks, context_block(text.footer(alert))]


def _has_room(blocks: list[Json]) -> bool:
    """Whether these leave room for the count of the rest and the footer."""
    return len(blocks) <= MOST_BLOCKS - 2 and _length(json.dumps(blocks, ensure_ascii=False)) <= LONGEST_BLOCKS - 1000


def _sections(shown: Sequence[Section]) -> list[Json]:
    parts = []
    for section in shown:
        if heading := section.heading:
            parts.append(plain_text(heading) if _FORMATTING.search(heading) else _mrkdwn(f"*{_escape(heading)}*"))
        pieces: list[str] = []
        for line in section.lines:
            if pieces and _length(_escape(f"{pieces[-1]}\n{line}")) <= LONGEST_TEXT:
                pieces[-1] += f"\n{line}"
            elif line:
                pieces.append(line)
        parts += map(plain_text, pieces)
    return [{"type": "section", "text": part} for part in parts]


def _entry(entry: text.HitLines) -> list[Json]:
    bold = f"*{_escape(entry.title)}*\n{_escape(entry.price)}"
    as_is = _FORMATTING.search(entry.title) or _length(bold) > LONGEST_TEXT
    section = {"type": "section", "text": plain_text(f"{entry.title}\n{entry.price}") if as_is else _mrkdwn(bold)}
    notes = [context_block("\n".join(entry.notes))] if entry.notes else []
    return [section, *notes, *_links(entry.links)]


def _links(links: list[text.Link]) -> list[Json]:
    return [{"type": "section", "text": _mrkdwn(" · ".join(map(_anchor, links)))}] if links else []


def _anchor(link: text.Link) -> str:
    return f"<{_escape(link.url).replace('|', '%7C')}|{_escape(link.label)}>"


def _mention(alert: Alert) -> str:
    who = (alert.mention or "").removeprefix("@")
    if who in ("here", "channel", "everyone"):
        return f"<!{who}>"
    if re.fullmatch(r"[UWS][A-Z0-9]{2,30}", who):
        return f"<!subteam^{who}>" if who.startswith("S") else f"<@{who}>"
    return ""


def context_block(words: str) -> Json:
    return {"type": "context", "elements": [plain_text(words, 2000)]}


def plain_text(words: str, limit: int = LONGEST_TEXT) -> Json:
    return {"type": "plain_text", "text": fitted(words, limit), "emoji": False}


def _mrkdwn(markup: str) -> Json:
    return {"type": "mrkdwn", "text": markup, "verbatim": True}


def _escape(words: str) -> str:
    return html.escape(words, quote=False)


def _length(words: str) -> int:
    """The length in UTF-16 units, the stricter way to count."""
    return len(words.encode("utf-16-le")) // 2


def fitted(words: str, limit: int) -> str:
    """Escape, and cut to `limit` without splitting an entity."""
    escaped = _escape(words)
    if _length(escaped) <= limit:
        return escaped
    cut = escaped.encode("utf-16-le")[: 2 * (limit - 1)].decode("utf-16-le", "ignore")
    return re.sub(r"&\w*$", "", cut) + "…"
