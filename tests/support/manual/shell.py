"""As much of a shell as the manual needs: `&&`, `|`, `>`, `$(...)`, variables, `~` and wildcards."""

import glob
import os
import re
import shlex
from itertools import dropwhile, groupby, takewhile
from pathlib import Path

from tests.support.manual.clouds import secret

ASSIGNMENT = re.compile(r"\w+=")


class Shell:
    """`run(words, stdin)` runs one program and returns what it printed, or fails the test."""

    def __init__(self, run, monkeypatch):
        self._run, self._monkeypatch = run, monkeypatch

    def type(self, line):
        line = re.sub(r"\$\((.*)\)", lambda inner: self.type(inner[1]).strip(), line)
        words = shlex.split(line, comments=True)
        operators = [word for word in words if re.fullmatch(r"\d?[<>&|;]+\d?", word)]
        assert set(operators) <= {"&&", "|", ">"}, f"this shell cannot run `{line}`"
        return "".join(map(self._pipeline, _split(words, "&&")))

    def _pipeline(self, words):
        passed = ""
        for command in _split(words, "|"):
            command, *files = _split([one for word in command for one in _expanded(word)], ">")
            passed = self._command(command, passed)
            for [file] in files:
                Path(file).write_text(passed, encoding="utf-8")
                passed = ""
        return passed

    def _command(self, words, stdin):
        words = words[1:] if words[0] == "export" else words
        program = list(dropwhile(ASSIGNMENT.match, words))
        with self._monkeypatch.context() as for_one_command:
            scope = for_one_command if program else self._monkeypatch
            for name, value in (word.split("=", 1) for word in takewhile(ASSIGNMENT.match, words)):
                scope.setenv(name, secret(name) if value == "..." else value)
            return self._run(program, stdin) if program else ""


def _split(words, operator):
    return [list(part) for is_operator, part in groupby(words, operator.__eq__) if not is_operator]


def _expanded(word):
    """A variable that is not set is one that the page leaves to its reader."""
    word = re.sub(r"\$([A-Z_]+)", lambda name: os.environ.get(name[1], f"sample-{name[1].lower()}"), word)
    word = str(Path(word).expanduser()) if word.startswith("~") else word
    return sorted(glob.glob(word)) or [word]  # noqa: PTH207
