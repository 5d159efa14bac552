"""Reads a large JSON file one value at a time, by moving the standard decoder along it.

ijson takes twice as long to list a metrics file's tokens as this takes to read it, and its errors have no line.
"""

import json
import re
from collections.abc import Iterator
from typing import Any, NoReturn

from gpuradar.errors import InputError
from gpuradar.inputs import json_syntax
from gpuradar.inputs.text import PIECE, TextFile

LONGEST_VALUE = 8 * 2**20  # characters

_FILLED = re.compile(r"[^ \t\n]")
_MARGIN = 16  # this near the window's end, a number, word or escape may be cut in two


class JsonStream:
    """A place in a JSON file. Each item or member that it stops at has to be read before the next."""

    def __init__(self, text: TextFile) -> None:
        self._name, self._pieces = text.name, text.pieces()
        self._decoder = json_syntax.strict_decoder(text.name)
        self._window, self._at = "", 0
        self._passed = self._lines = self._column = 0  # before the window

    @property
    def offset(self) -> int:
        return self._passed + self._at

    def peek(self) -> str:
        """The next character that is no space, or "" at the end."""
        while not (found := _FILLED.search(self._window, self._at)):
            self._at = len(self._window)
            if not self._extend():
                return ""
        self._at = found.start()
        return found[0]

    def value(self) -> Any:
        """The next value, whole."""
        self.peek()
        while True:
            try:
                value, end = self._decoder.raw_decode(self._window, self._at)
            except json.JSONDecodeError as error:
                may_be_cut = error.pos > len(self._window) - _MARGIN or error.msg.startswith("Unterminated")
                if not may_be_cut or not self._widen():
                    raise self._placed(error) from None
            except (ValueError, ArithmeticError, RecursionError) as error:
                raise json_syntax.explained(error, self._name) from None
            else:
                if end <= len(self._window) - _MARGIN or not self._widen():
                    self._at = end
                    return value

    def items(self) -> Iterator[None]:
        """Stop at each item of the list that `peek` has found."""
        self._at += 1
        if self.peek() != "]":
            yield
            while self.peek() == ",":
                self._at += 1
                yield
            if self.peek() != "]":
                self._refuse('[""')
        self._at += 1

    def members(self) -> Iterator[str]:
        """Stop at each value of the object that `peek` has found, and give its key."""
        self._at += 1
        keys: set[str] = set()
        while (mark := self.peek()) != "}":
            if keys:
                if mark != ",":
                    self._refuse('{"":""')
                self._at += 1
                mark = self.peek()
            if mark != '"':
                self._refuse('{"":"",' if keys else "{")
            if (key := self.value()) in keys:
                raise json_syntax.set_twice(key, self._name)
            keys.add(key)
            if self.peek() != ":":
                self._refuse('{""')
            self._at += 1
            yield key
        self._at += 1

    def ahead(self, opening: re.Pattern[str], closing: re.Pattern[str]) -> str | None:
        """The text from here through `closing`, or as far as a value may reach, if it starts with `opening`."""
        self.peek()
        if opening.match(self._window, self._at):
            while not (found := closing.search(self._window, self._at)):
                if len(self._window) - self._at > LONGEST_VALUE or not self._extend():
                    return self._window[self._at :]
            return self._window[self._at : found.end()]
        return None

    def skip(self, text: str) -> None:
        """Pass the text that `ahead` gave."""
        self._at += len(text)

    def end(self) -> None:
        """Refuse anything that is left."""
        if self.peek():
            self._refuse('""')

    def line(self) -> int:
        """The number of the line that has been reached. It takes a count, so it is for errors."""
        return self._lines + self._window.count("\n", 0, self._at) + 1

    def too_long(self, what: str) -> InputError:
        return InputError(
            f"{self._name}:{self.line()}: {what} is over the limit of {LONGEST_VALUE:,} characters. "
            "Check that it is the right file, or split it."
        )

    def _widen(self) -> bool:
        if len(self._window) - self._at > LONGEST_VALUE + _MARGIN:
            raise self.too_long("a value")
        return self._extend()

    def _extend(self) -> bool:
        """Drop what has been read, and double what has not. False, with nothing changed, at the file's end."""
        left = len(self._window) - self._at
        more, wanted = [], min(max(left, 4 * PIECE), LONGEST_VALUE - left)
        for piece in self._pieces:
            more.append(piece)
            if (wanted := wanted - len(piece)) <= 0:
                break
        if not more:
            return False
        if (last_break := self._window.rfind("\n", 0, self._at)) >= 0:
            self._lines += self._window.count("\n", 0, self._at)
            self._column = -last_break - 1
        self._column += self._at
        self._passed += self._at
        self._window, self._at = "".join([self._window[self._at :], *more]), 0
        return True

    def _refuse(self, like: str) -> NoReturn:
        """Raise the decoder's own error for the next character, which is as wrong after `like` as it is here."""
        try:
            self._decoder.decode(like + self.peek())
        except json.JSONDecodeError as error:
            raise self._placed(json.JSONDecodeError(error.msg, self._window, self._at)) from None
        raise AssertionError(like)

    def _placed(self, error: json.JSONDecodeError) -> InputError:
        error.colno += self._column if error.lineno == 1 else 0
        error.lineno += self._lines
        return json_syntax.explained(error, self._name)
