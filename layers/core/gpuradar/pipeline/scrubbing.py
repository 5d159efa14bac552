"""Takes keys, tokens and the ids of accounts out of a provider's requests and replies.

Each gets one stand-in wherever it occurs, so an id or a page's token that one reply gives and the next request
sends still joins the two. Text is edited in place: a reply that is not valid has to stay as it was.
"""

from __future__ import annotations

import json
import re
from collections.abc import Iterable, Mapping
from contextlib import suppress
from itertools import chain
from urllib.parse import quote, quote_plus, unquote

from gpuradar.errors import InputError
from gpuradar.inputs.text import read_text
from gpuradar.providers.calls import Call

STAND_IN = "redacted"
SHORTEST = 6  # anything shorter may be an ordinary word or number, and is replaced only where it is known to be an id
LARGE = 2**18  # characters; a larger reply to a request that named nobody is a public price list

_NAME = (
    r"[\w.-]{0,40}?(?:token|secret|password|assertion|signature|credential|e-?mail|client_info"
    r"|(?:api|access|private|secret)[_-]?key(?:[_-]?id)?"
    r"|(?:account|project|tenant|subscription|organi[sz]ation|org|team|user|owner|client|customer|parent|principal)"
    r"(?:[_-]?(?:id|uuid|number|handle|slug|name))?)"
)
_VALUE = r'(?:"(?P<text>(?:[^"\\]|\\.)+)|(?P<number>\d+))'
_FIELD = re.compile(rf'"({_NAME})"\s*:\s*{_VALUE}', re.IGNORECASE)
_QUOTED_FIELD = re.compile(rf'\\"({_NAME})\\"\s*:\s*\\"(?P<text>[^"\\]+)', re.IGNORECASE)  # JSON inside a string
# An object or a list that stands for an account, as `"team": {"id": ...}` and `"account_ids": [...]` do.
_HOLDER = re.compile(
    rf'"(?:(?:{_NAME})s?|metadata(?="\s*:\s*\{{[^{{}}]*"id"\s*:\s*"(?:tenant|project)-))"\s*:\s*'
    r"(?:(?P<ids>\[[^\[\]{}]*+\])|(?:\[\s*)?(?:\{(?:[^{}]++|\{[^{}]*+\})*+\}(?:\s*,\s*(?=\{))?)++)",
    re.IGNORECASE,
)
_HELD_ID = re.compile(rf'"(id|uuid|number)"\s*:\s*{_VALUE}', re.IGNORECASE)
_HELD_NAME = re.compile(rf'"(handle|slug|\w*name)"\s*:\s*{_VALUE}', re.IGNORECASE)
_LISTED_ID = re.compile(rf"([\[,])\s*{_VALUE}")
_PARAMETER = re.compile(rf"(?:^|[?&]|\\u0026)({_NAME}|key)=(?P<text>[^&\s\"<\\]+)", re.IGNORECASE)
_ELEMENT = re.compile(rf'<({_NAME})>(?P<text>[^<"]+)(?=</)', re.IGNORECASE)
_IN_PATH = re.compile(
    r"\b(?:projects|subscriptions|tenants|teams|accounts|billingAccounts|organizations)/(?P<text>[\w%.:~-]*\w)"
)
_NAMED = (_FIELD, _QUOTED_FIELD, _PARAMETER, _ELEMENT, _IN_PATH)
_SHAPES = re.compile(
    r"\b(?:eyJ[\w-]+\.[\w-]+\.[\w-]*"  # a JWT
    r"|ya29\.[\w.-]+"  # Google's access token
    r"|A[KS]IA[A-Z0-9]{16}"
    r"|arn:aws[\w-]*:[\w-]*:[\w-]*:\d{12}:[\w+=,.@/:-]*\w"
    r"|(?:tenant|tenantuseraccount|project|serviceaccount|publickey)-[a-z]\d\d[a-z0-9]{6,}"  # Nebius
    r"|(?:team|user|proj)_(?=[a-z]*[A-Z\d])[A-Za-z\d]{16,}"  # Latitude
    r"|[\w.+-]{1,64}+@[\w-]+(?:\.[\w-]+)*\.[a-z]{2,})"
)
# An error's words may name the caller in any way: by a GUID, an account's or a project's number, or an address.
_IN_ERRORS = re.compile(
    r"\b(?:[0-9a-fA-F]{8}(?:-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}|\d{10,21}|\d{1,3}(?:\.\d{1,3}){3})\b"
)
_PRIVATE_HEADER = re.compile(r"authorization|cookie|key|token|secret|project")
_PAGING = re.compile(r"page|next|skip|continuation", re.IGNORECASE)


class Scrubber:
    """Learns what is private from all of a provider's secrets and calls, and then cleans any text of it."""

    def __init__(self, secrets: Mapping[str, str], calls: Iterable[Call]) -> None:
        self._stand_ins: dict[str, str] = {}  # by every spelling of a value
        self._short = {value for value in secrets.values() if len(value) < SHORTEST}
        for name, value in secrets.items():
            self._learn_secret(name, value)
        for call in calls:
            self._learn_call(call)
        spellings = "|".join(map(_pattern_of, sorted(self._stand_ins, key=len, reverse=True)))
        self._known = re.compile(spellings or "(?!)", re.IGNORECASE)

    def clean(self, text: str) -> str:
        """A URL, a request's body, a header or a message, with nothing private."""
        text = self._clean_fields(text)
        for value in self._short:
            text = re.sub(rf"(?<![\w.-]){re.escape(value)}(?![\w-]|\.\w)", STAND_IN, text)
        return text

    def reply(self, call: Call) -> str:
        body = call.body
        if _is_error(call):
            return self.clean(body)
        return self._clean_known(body) if _is_public(call, body) else self._clean_fields(body)

    def stand_in(self, secret: str) -> str:
        return self._stand_ins.get(secret.lower(), STAND_IN)

    def _clean_known(self, text: str) -> str:
        return self._known.sub(lambda found: self.stand_in(found[0]), text) if self._stand_ins else text

    def _clean_fields(self, text: str) -> str:
        text = self._clean_known(_HOLDER.sub(self._clean_holder, text))
        for pattern in _NAMED:
            text = pattern.sub(_blank, text)
        return text

    def _clean_holder(self, holder: re.Match[str]) -> str:
        """A name is replaced only here, since elsewhere the same word may be a region's or a card's."""
        text = self._clean_known(holder[0])
        for pattern in (_LISTED_ID,) if holder["ids"] else (_HELD_ID, _HELD_NAME):
            text = pattern.sub(_blank, text)
        return text

    def _learn_secret(self, name: str, value: str) -> None:
        self._learn(value)
        if name.endswith(("_FILE", "_CREDENTIALS")):
            with suppress(InputError, OSError, ValueError):
                value = read_text(value, 2**20)
        self._learn_from(value)
        for word in value.split():  # the lines of a private key, or a token that was set with its scheme
            if len(word) >= 4 * SHORTEST and "-----" not in word and not value.lstrip().startswith("{"):
                self._learn(word)

    def _learn_call(self, call: Call) -> None:
        for name, value in call.sent_headers.items():
            if _PRIVATE_HEADER.search(name):
                for word in value.split()[-1:] + re.findall(r"Credential=([^/]+)", value):
                    self._learn(word)
        body = call.body
        for text in (call.url, call.sent, *call.headers.values(), "" if _is_public(call, body) else body):
            self._learn_from(text)
        if _is_error(call):
            for value in _IN_ERRORS.findall(body):
                self._learn(value, as_number=True)

    def _learn_from(self, text: str) -> None:
        named = (pattern.finditer(text) for pattern in _NAMED)
        held = ((_LISTED_ID if one["ids"] else _HELD_ID).finditer(one[0]) for one in _HOLDER.finditer(text))
        for found in chain(*named, *held):
            if value := found["text"]:
                self._learn(value, _decoded(value, found.re), as_number=value.isdecimal())
        for value in _SHAPES.findall(text):
            self._learn(value)

    def _learn(self, value: str, plain: str | None = None, *, as_number: bool = False) -> None:
        plain = plain or value
        if len(plain) < SHORTEST or (as_number and len(plain) < 10):  # it could be the digits of a price
            return
        number = len(self._stand_ins) + 1
        # Digits stand in for digits, which JSON may hold without quotes.
        stand_in = self._stand_ins.get(plain.lower()) or (f"9{number:011}" if as_number else f"{STAND_IN}-{number}")
        escaped, safe = json.dumps(plain)[1:-1], plain.encode(errors="replace")
        for spelling in (
            value,
            plain,
            escaped,
            escaped.replace("/", "\\/"),
            quote(safe),
            quote(safe, ""),
            quote_plus(safe),
        ):
            self._stand_ins.setdefault(spelling.lower(), stand_in)


def _pattern_of(spelling: str) -> str:
    """A short one may be an ordinary word, so it is not sought inside other words or as a field's name."""
    if len(spelling) >= 2 * SHORTEST:
        return re.escape(spelling)
    return rf"(?:(?<!\w)|(?<=%\w\w)){re.escape(spelling)}(?!\w|\"\s*:)"


def _blank(found: re.Match[str]) -> str:
    """The field, with a stand-in for a value that was too short to be replaced everywhere."""
    group = "text" if found["text"] else "number"
    is_done = found[group].startswith(STAND_IN) or re.fullmatch(r"90{6}\d{5}", found[group])
    if is_done or (found.re is not _IN_PATH and _PAGING.search(found[1])):
        return found[0]
    return found[0][: found.start(group) - found.start()] + (STAND_IN if group == "text" else "0")


def _decoded(value: str, pattern: re.Pattern[str]) -> str:
    if pattern in (_FIELD, _HELD_ID, _LISTED_ID):
        with suppress(ValueError):
            return str(json.loads(f'"{value}"', strict=False))
    return unquote(value)


def _is_error(call: Call) -> bool:
    return (call.status or 0) >= 300


def _is_public(call: Call, body: str) -> bool:
    is_signed = call.sent or any(map(_PRIVATE_HEADER.search, call.sent_headers))
    return len(body) > LARGE and not is_signed and not _is_error(call)
