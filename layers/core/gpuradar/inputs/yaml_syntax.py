"""Turns YAML text into plain data, and remembers where each value was written.

PyYAML parses, but the values are built here. Its YAML 1.1 rules make `NO` false, `1:30` ninety and `010` eight, keep
the last of two equal keys, and put no bound on aliases.
"""

from __future__ import annotations

import re
from decimal import Decimal
from itertools import count
from typing import Any

import yaml

from gpuradar.errors import InputError
from gpuradar.inputs.spelling import quoted

KeyPath = tuple[str | int, ...]

MAX_DEPTH = 50
MAX_VALUES = 200_000  # with aliases expanded
MAX_CHARACTERS = 16 * 2**20  # likewise

_TOO_DEEP = f"this is nested more than {MAX_DEPTH} deep, or an alias contains itself. Flatten it."
_LINE_BREAK = re.compile("\r\n|[\n\r\x85\u2028\u2029]")
_CONSTANTS = {"": None, "~": None, "null": None, "true": True, "false": False}
_INTEGER = re.compile(r"[+-]?(0|[1-9][0-9]{0,29})")
_FRACTION = re.compile(r"[+-]?([0-9]+\.[0-9]*|\.[0-9]+)([eE][+-]?[0-9]{1,2})?")
_CURLY = "\u2018\u2019\u201c\u201d\u201e"
# What a web page or a word processor leaves in pasted text.
_PASTED = str.maketrans({"\xa0": " ", "\u2007": " ", "\u202f": " ", "\u200b": None, "\ufeff": None})
_HINTS = (
    (r"^ *\t", "Indent with spaces, not tabs."),
    (f"[{_CURLY}]", "Replace the curly quotes with straight ones."),
    (r"[\[,:] ?#\w", 'Put a value that starts with # in quotes, like "#alerts".'),
    (r"[\[,:-] ?[@*%`]", 'Put a value that starts with @, *, % or ` in quotes, like "@here".'),
    (r'".*\\', "Put text that has a backslash in single quotes."),
    (r"^[^{]*: .*: ", "Put a value that has a colon in quotes."),
    (r"^[ -]*[\w-]+:[^\s/]", "Put a space after the colon."),
    ("", "Check the indentation, quotes and brackets here and on the line above."),
)


class YamlFile:
    """A YAML file's data, with the line and the spelling of each value."""

    def __init__(self, text: str, name: str) -> None:
        self.lines: dict[KeyPath, int] = {}
        self.written: dict[KeyPath, str] = {}  # the text of each value that became a number or a boolean
        self._name = name
        self._source = list(map(_without_stray_tabs, _LINE_BREAK.split(text.translate(_PASTED))))
        self._values = self._characters = 0
        roots = _compose(self._source, name)
        if len(roots) > 1:
            raise self._error(roots[1], "a second YAML document starts here. Remove the `---` above it.")
        data = self._build(roots[0], (), 0) if roots else None
        self.data = {} if data is None else data

    def _build(self, node: yaml.Node, path: KeyPath, depth: int) -> Any:
        self._count(node, depth)
        self.lines.setdefault(path, node.start_mark.line + 1)
        if node.tag.rpartition("tag:yaml.org,2002:")[2] not in ("str", "seq", "map", "int", "float", "bool"):
            raise self._error(node, "YAML tags are not read. Put a value that starts with ! in quotes.")
        if isinstance(node, yaml.ScalarNode):
            return self._scalar(node, path)
        if isinstance(node, yaml.SequenceNode):
            return [self._build(item, (*path, index), depth + 1) for index, item in enumerate(node.value)]
        mapping = {}
        for key, (line, value) in self._entries(node, depth).items():
            self.lines[(*path, key)] = line
            mapping[key] = self._build(value, (*path, key), depth + 1)
        return mapping

    def _count(self, node: yaml.Node, depth: int) -> None:
        self._values += 1
        self._characters += len(node.value)
        if depth > MAX_DEPTH:
            raise self._error(node, _TOO_DEEP)
        if self._values > MAX_VALUES or self._characters > MAX_CHARACTERS:
            raise self._error(node, _too_large())

    def _entries(self, node: yaml.Node, depth: int) -> dict[str, tuple[int, yaml.Node]]:
        """The line and the value of each key in a mapping, with the keys that `<<` merges in."""
        self._count(node, depth)
        if not isinstance(node, yaml.MappingNode):
            raise self._error(node, "`<<` merges only mappings. Give it an alias of one.")
        merged: dict[str, tuple[int, yaml.Node]] = {}
        own: dict[str, tuple[int, yaml.Node]] = {}
        for key_node, value in node.value:
            self._count(key_node, depth)
            key = self._key(key_node, value)
            if key == "<<":
                for source in value.value if isinstance(value, yaml.SequenceNode) else [value]:
                    for name, entry in self._entries(source, depth + 1).items():
                        merged.setdefault(name, entry)
            elif key in own:
                raise self._error(key_node, f"{quoted(key)} is already set on line {own[key][0]}. Keep one.")
            else:
                own[key] = (key_node.start_mark.line + 1, value)
        return merged | own

    def _key(self, node: yaml.Node, value: yaml.Node) -> str:
        if not isinstance(node, yaml.ScalarNode):
            raise self._error(node, "a key has to be plain text. Put a value that starts with { or [ in quotes.")
        mark = node.start_mark
        before = self._source[mark.line][max(mark.column - 2, 0) : mark.column]
        if value.value == "" and re.match(r"\d,\d", before + node.value[:1]):
            raise self._error(node, "inside { } a comma ends the value. Write the number like 2.50 or 1200.")
        return self._text(node)

    def _scalar(self, node: yaml.ScalarNode, path: KeyPath) -> Any:
        text, mark = self._text(node), node.start_mark
        line = self._source[min(mark.line, len(self._source) - 1)]
        if node.style or text != node.value or line.startswith("!!str", mark.column):
            return text
        if not text and re.match(r" +#[\w-]+ *($| #)", line[mark.column :]):
            raise self._error(node, 'the value is empty, as # starts a comment. Put it in quotes, like "#alerts".')
        self.written[path] = text
        if _INTEGER.fullmatch(text):
            return int(text)
        if len(text) < 100 and _FRACTION.fullmatch(text):
            return Decimal(text)
        return _CONSTANTS.get(text.lower(), text)

    def _text(self, node: yaml.ScalarNode) -> str:
        text: str = node.value
        if node.style or not text or text[0] not in _CURLY:
            return text
        if len(text) > 1 and text[-1] in _CURLY:
            return text[1:-1]
        raise self._error(node, "this has a curly quote. Replace it with a straight one.")

    def _error(self, node: yaml.Node, reason: str) -> InputError:
        return InputError(f"{self._name}:{node.start_mark.line + 1}: {reason}")


def _too_large() -> str:
    limits = f"{MAX_VALUES:,} values or {MAX_CHARACTERS:,} characters"
    return f"with aliases expanded, the file is over {limits}. Use fewer."


def _compose(lines: list[str], name: str) -> list[yaml.Node]:
    """The root of each document that is not empty."""
    text = "\n".join(lines)
    values = count(1)

    class CountingLoader(yaml.BaseLoader):
        def compose_node(self, parent: Any, index: Any) -> Any:
            if next(values) > MAX_VALUES:  # a node takes a kilobyte, so the rest are not worth making
                raise InputError(f"{name}:{self.line + 1}: {_too_large()}")
            return super().compose_node(parent, index)

    try:
        return [node for node in yaml.compose_all(text, CountingLoader) if node.value != ""]
    except yaml.MarkedYAMLError as error:
        raise _syntax_error(error, name, lines) from None
    except yaml.reader.ReaderError as error:
        line = text.count("\n", 0, error.position) + 1
        raise InputError(f"{name}:{line}: there is a control character in this line. Remove it.") from None
    except RecursionError:
        raise InputError(f"{name}: {_TOO_DEEP}") from None
    except InputError:
        raise
    except (ValueError, OverflowError):
        raise InputError(f"{name}: a \\U escape or the %YAML line is not valid. Remove it.") from None


def _without_stray_tabs(line: str) -> str:
    """The line with spaces for its tabs. Tabs that indent a value stay, to be refused: their width is unknown."""
    content = line.lstrip(" \t")
    indent = line[: len(line) - len(content)]
    if not content or content.startswith("#"):
        return line.replace("\t", " ")
    return indent + content.replace("\t", " ")


def _syntax_error(error: yaml.MarkedYAMLError, name: str, lines: list[str]) -> InputError:
    """PyYAML's error with a likely fix, and without its excerpt, since the line may hold a secret."""
    marks = [mark for mark in (error.problem_mark, error.context_mark) if mark]
    if "simple key" in (error.context or "") or re.search("stream end|end of stream", error.problem or ""):
        marks.reverse()  # the fault is where the unfinished thing began
    numbers = [min(mark.line, len(lines) - 1) for mark in marks] or [0]
    if "flow" not in (error.context or ""):
        numbers = numbers[:1]
    number, hint = next((at, hint) for form, hint in _HINTS for at in numbers if re.search(form, lines[at][:500]))
    problem = re.sub(r"(alias|anchor|handle) '.*'", r"\1", error.problem or "")
    if "duplicate anchor" in (error.context or ""):
        problem, hint = "two anchors have one name", "Rename one."
    return InputError(f"{name}:{number + 1}: this is not valid YAML ({problem}). {hint}")
