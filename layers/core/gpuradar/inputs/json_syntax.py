"""Turns JSON text into plain data, and words what is wrong with it."""

import json
from collections import Counter
from decimal import Decimal
from typing import Any

from gpuradar.errors import InputError
from gpuradar.inputs.spelling import quoted

MAX_VALUES = 2_000_000  # in a text that is parsed whole


def strict_decoder(name: str, *, constants_as_text: bool = False) -> json.JSONDecoder:
    """A decoder that keeps the digits of numbers, and refuses `NaN` and a key that is set twice."""

    def mapping(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        result = dict(pairs)
        if len(result) < len(pairs):
            [(key, _)] = Counter(key for key, _ in pairs).most_common(1)
            raise set_twice(key, name)
        return result

    def constant(word: str) -> str:
        if constants_as_text:
            return word
        raise InputError(f"{name}: {word} is not a JSON number. Write a number or null.")

    return json.JSONDecoder(parse_float=Decimal, parse_constant=constant, object_pairs_hook=mapping)


def parse(text: str, name: str, *, constants_as_text: bool = False) -> Any:
    if not text or text.isspace():
        raise empty(name)
    if sum(map(text.count, ",[{")) > MAX_VALUES:  # `[],` takes twenty times its size in memory
        raise InputError(f"{name} is over the limit of {MAX_VALUES:,} JSON values. Check that it is the right file.")
    try:
        return strict_decoder(name, constants_as_text=constants_as_text).decode(text)
    except (ValueError, ArithmeticError, RecursionError) as error:
        raise explained(error, name) from None


def empty(name: str) -> InputError:
    return InputError(f"{name} is empty. It has to hold JSON.")


def set_twice(key: str, name: str) -> InputError:
    return InputError(f"{name}: {quoted(key)} is set twice in one object. Keep one.")


def explained(error: Exception, name: str) -> InputError:
    """The decoder's error, with its place and a likely fix."""
    if isinstance(error, InputError):
        return error
    if isinstance(error, json.JSONDecodeError):
        problem = f"{error.msg.removesuffix(' at')} at column {error.colno}"
        return InputError(f"{name}:{error.lineno}: this is not valid JSON ({problem}). {_hint(error)}")
    problem = "is nested too deeply" if isinstance(error, RecursionError) else "has a number that is too large to read"
    return InputError(f"{name} {problem}. Check that it is the right file.")


def _hint(error: json.JSONDecodeError) -> str:
    here = error.doc[error.pos : error.pos + 1]
    if not here or error.msg.startswith("Unterminated"):
        return "The file is cut short, or a quote or bracket is not closed."
    if here in "'\u2018\u2019\u201c\u201d\u201e":
        return "Use straight double quotes."
    if here in "/#":
        return "Remove the comment."
    if here in "]}" or "trailing comma" in error.msg:
        return "Remove the comma before the closing bracket."
    if error.msg == "Extra data":
        return "The file has to hold a single JSON value."
    return "Check the commas, quotes and spaces there."
