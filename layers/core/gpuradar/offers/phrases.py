"""Cuts filter words into phrases, each of which says one thing: `8 x`, `rtx 4090`, `not:hong kong`."""

import re
from collections.abc import Container

from gpuradar.offers.names import is_brand, stated
from gpuradar.offers.places import location

LIMITS = dict.fromkeys(("under", "below", "<", "<="), "max") | dict.fromkeys(("over", "above", ">", ">="), "min")
LONGEST_NAME = 5  # in words: RTX PRO 6000 Blackwell Server

# In `h100 gb` and `4090 gb` the number is no size, so that is Great Britain.
_SPACED = re.compile(r"\b(on(?= demand\b)|in(?= stock\b)|sold(?= out\b)|\d{1,3}(?= gi?b\b)) ", re.IGNORECASE)
_TIMES = re.compile(r"(?<![^\s,])(\d{1,3}) ?\* ?(?=[a-z])", re.IGNORECASE)  # no region starts with a number
_HOW_MANY = re.compile(r"(\d{1,3}(?:\.\d+)?(?:/[1-9]\d?)?\+?)(-?gpus?)?")  # 4090 is a model
_RATE = r"(?:interruption|eviction|preemption)s?(?:[ -](?:rate|band))?"
_AT_MOST = r"(?:(?:under|below|at most|up to) |<=? ?)"
_PERCENT = r"(?:\d{1,2}-)?\d{1,3}(?:\.\d+)?"
_RATE_LIMIT = (
    rf"(?<![^\s,])(?:(?:max[ _-])?{_RATE}(?:[: ]? ?{_AT_MOST}|: ?| (?=[\d.-]+ ?%))({_PERCENT})(?: ?%)?"
    rf"|{_AT_MOST}({_PERCENT}) ?% {_RATE})(?![^\s,])"
)
_PLACE_LABELS = ("not:", "location:")
_DOMAINS = ("ai", "com", "io", "sh")


def split(text: str, clouds: Container[str]) -> list[str]:
    """The words, which spaces and commas divide."""
    text = _TIMES.sub(r"\1 x ", _SPACED.sub(r"\1", " ".join(text.replace("\u00d7", "x").split())))
    text = joined_rate_limits(text)
    words: list[str] = []
    for word in re.sub(r"[<>]=?", r" \g<0> ", text).split():
        if words and words[-1].lower() in LIMITS:  # under 2,50
            words.append(word)
        elif word.lower().startswith(_PLACE_LABELS):  # not:china,russia leaves out both
            label, _, values = word.partition(":")
            words += _labelled(label, values) or [word]
        else:
            first, _, others = word.partition(",")
            # And so does not:hong kong,china.
            if others and (label := _label_of([*words[-LONGEST_NAME:], first], clouds)):
                words += [first, *_labelled(label, others)]
            else:
                words += filter(None, word.split(","))
    return words


def _labelled(label: str, values: str) -> list[str]:
    return [f"{label}:{value.removeprefix(f'{label}:')}" for value in values.split(",") if value]


def _label_of(words: list[str], clouds: Container[str]) -> str:
    """The label of the place or cloud whose name the last word ends, if it has one."""
    for length in range(2, LONGEST_NAME + 1):
        phrase = " ".join(words[-length:])
        if words[-1] and phrase.lower().startswith(_PLACE_LABELS):
            label, _, name = phrase.partition(":")
            return label if location(name) or name.lower().replace(" ", "") in clouds else ""
    return ""


def with_cloud_names(words: list[str], clouds: Container[str]) -> list[str]:
    """The words with a cloud's name in place of its title: `Hot Aisle`, `Vast.ai`, `not:Latitude.sh`."""
    named: list[str] = []
    for word in words:
        if named and (named[-1] + word).lower().removeprefix("not:") in clouds:
            named[-1] += word
            continue
        stem, _, domain = word.lower().partition(".")
        spellings = (stem + domain, stem) if domain in _DOMAINS else ()
        named.append(next((each for each in spellings if each.removeprefix("not:") in clouds), word))
    return named


def joined_rate_limits(text: str) -> str:
    """The text with `interruptions under 10%` or `<10% evictions` as one word, `interruption:10`."""
    if "tion" not in text.lower():  # the pattern is slow to compile
        return text
    return re.sub(_RATE_LIMIT, r"interruption:\1\2", text, flags=re.IGNORECASE)


def take_count(rest: list[str]) -> str | None:
    """Take a count that is written apart (`8 x`, `x 8`, `8 gpus`, the 8 of `8 h100`), and return it as `8x`."""
    first, second = rest[0].lower(), "".join(rest[1:2]).lower()
    number = _HOW_MANY.fullmatch(second if first == "x" else first)
    if number is None:
        return None
    if first == "x" or second in ("x", "gpu", "gpus"):
        del rest[:2]
    elif number[2] or any(stated(_before_colon(rest[1:end])) for end in range(2, LONGEST_NAME + 2)):
        del rest[0]
    else:
        return None
    return f"{number[1]}x"


def take_name(rest: list[str]) -> str:
    """Take a word and those that continue its name: `united states`, `rtx 4090`, `h100 nvl`, but not `a100 spot`."""
    first, length = rest[0].lower(), 1
    label = next((label for label in _PLACE_LABELS if first.startswith(label)), "")
    best = stated(first)
    for end in range(2, min(len(rest), LONGEST_NAME) + 1):
        if rest[end - 1].lower() == "x" and take_count(rest[end - 1 :]):  # `a100 x 8`, although there is an A100X
            break
        if location(" ".join(rest[:end])[len(label) :]):
            length = end
        card = None if ":" in "".join(rest[: end - 1]) else stated(_before_colon(rest[:end]))
        if card and (best is None or card.name != best.name) and _each_counts(rest[:end]):
            best, length = card, end
    name = " ".join(rest[:length])
    del rest[:length]
    return name


def _each_counts(words: list[str]) -> bool:
    """Whether every word but a brand tells which card it is. A provider's spelling may hold others, to be skipped."""
    card = stated(_before_colon(words))
    return all(
        word.lower() == "rtx" or is_brand(word) or stated(_before_colon(words[:at] + words[at + 1 :])) != card
        for at, word in enumerate(words)
    )


def _before_colon(words: list[str]) -> str:
    return " ".join(words).partition(":")[0]
