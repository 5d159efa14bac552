"""YAML and JSON files, checked against a pydantic model, with errors that point into the file."""

from __future__ import annotations

import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeVar

from pydantic import TypeAdapter, ValidationError

from gpuradar.errors import InputError
from gpuradar.inputs import json_syntax
from gpuradar.inputs.respelling import Respelling
from gpuradar.inputs.spelling import did_you_mean, fold, quoted
from gpuradar.inputs.text import LIMIT, read_text
from gpuradar.inputs.yaml_syntax import KeyPath, YamlFile

YAML_LIMIT = 2**20
MAX_ERRORS = 50

Shape = TypeVar("Shape")

_EXPECTED = {
    **dict.fromkeys(("model_type", "model_attributes_type", "dict_type"), "a mapping of `key: value` lines"),
    **dict.fromkeys(("list_type", "tuple_type", "set_type", "frozen_set_type"), "a list, like [a, b]"),
    **dict.fromkeys(("bool_type", "bool_parsing"), "true or false"),
    **dict.fromkeys(("int_type", "int_parsing", "int_from_float"), "a whole number"),
    **dict.fromkeys(("float_type", "float_parsing", "decimal_type", "decimal_parsing"), "a number"),
    "string_type": "text",
}


@dataclass(frozen=True)
class Document:
    """The data of a YAML or JSON file, and where in the file each value is."""

    data: Any = field(repr=False)  # numbers with a fraction are Decimals; dates, `yes` and `no` are text
    name: str
    lines: Mapping[KeyPath, int] = field(default_factory=dict, repr=False)
    written: Mapping[KeyPath, str] = field(default_factory=dict, repr=False)

    def validate(self, shape: type[Shape]) -> Shape:
        """The data as a model, or a list or dict of them. Raises an InputError with one line for each fault."""
        respelling = Respelling(self.written)
        data = respelling.apply(self.data, shape)
        faults = respelling.clashes
        try:
            instance = TypeAdapter(shape).validate_python(data)
        except ValidationError as error:
            faults = faults + [self._explain(detail, respelling) for detail in error.errors(include_url=False)]
        if not faults:
            return instance
        faults.sort(key=lambda fault: self._line(fault[0]) or 0)
        report = list(dict.fromkeys(str(self.error(*fault)) for fault in faults))
        if len(report) > MAX_ERRORS:
            report[MAX_ERRORS:] = [f"{self.name}: and {len(report) - MAX_ERRORS:,} more."]
        raise InputError("\n".join(report))

    def error(self, path: Sequence[str | int], message: str) -> InputError:
        """An error at `path`, such as `("rules", 0, "min_drop")`, however the file spells those keys."""
        line = self._line(path)
        place = self.name if line is None else f"{self.name}:{line}"
        keys = "".join(f"[{key}]" if isinstance(key, int) else f".{quoted(key)[1:-1]}" for key in path)
        return InputError(": ".join(part for part in (place, keys.removeprefix("."), message) if part))

    def _line(self, path: Sequence[str | int]) -> int | None:
        return self.lines.get(self._written_path(path, {}))

    def _explain(self, detail: Mapping[str, Any], respelling: Respelling) -> tuple[KeyPath, str]:
        path = self._written_path(detail["loc"], respelling.tags)
        kind, context = detail["type"], detail.get("ctx", {})
        if kind == "missing":
            return (*path, detail["loc"][-1]), "this key is required. Add it."
        if kind == "extra_forbidden":
            return path, respelling.unknown_key(str(detail["loc"][-1]), path[:-1])
        if kind in ("union_tag_invalid", "union_tag_not_found"):
            path += tuple(re.findall(r"^'(\w+)'", context["discriminator"]))
            if kind == "union_tag_not_found":
                return path, "this key is required. Add it."
            return path, _unknown_word(context["tag"], context["expected_tags"])
        if kind in ("literal_error", "enum"):
            return path, _unknown_word(detail["input"], context["expected"])
        if kind in ("value_error", "assertion_error") and "error" in context:
            return path, str(context["error"])
        if kind in _EXPECTED:
            return path, f"this {'is empty, but ' if detail['input'] is None else ''}has to be {_EXPECTED[kind]}."
        return path, re.sub(r"^(Input|Value|String) should", "this should", detail["msg"]) + "."

    def _written_path(self, steps: Sequence[str | int], tags: Mapping[KeyPath, set[str]]) -> KeyPath:
        """As much of a path as the file has, in the file's spelling. `tags` are steps that name a union's member."""
        node = self.data
        path: KeyPath = ()
        skipped = tags.get(path, set())
        for step in steps:
            if step in skipped:
                skipped = set()
            elif (key := _key_in(node, step)) is not None:
                node, path = node[key], (*path, key)
                skipped = tags.get(path, set())
        return path


def parse_yaml(text: str, name: str) -> Document:
    if len(text) > YAML_LIMIT:
        raise InputError(f"{name} is over the limit of {YAML_LIMIT:,} characters. Check that it is the right file.")
    parsed = YamlFile(text, name)
    return Document(parsed.data, name, parsed.lines, parsed.written)


def read_yaml(path: str | os.PathLike[str]) -> Document:
    return parse_yaml(read_text(path, YAML_LIMIT), os.fspath(path))


def parse_json(text: str, name: str) -> Document:
    return Document(json_syntax.parse(text, name), name)


def read_json(path: str | os.PathLike[str], limit: int = LIMIT) -> Document:
    return parse_json(read_text(path, limit), os.fspath(path))


def _key_in(node: Any, step: str | int) -> str | int | None:
    """The index or key by which `node` holds `step`, if it does."""
    if isinstance(node, list):
        return step if isinstance(step, int) and 0 <= step < len(node) else None
    if not isinstance(node, dict):
        return None
    return step if step in node else next((key for key in node if fold(key) == fold(str(step))), None)


def _unknown_word(value: object, expected: str) -> str:
    choices = re.findall(r"'([^']*)'", expected)
    hint = did_you_mean(value, choices) if isinstance(value, str) else ""
    # A value that is nowhere near a valid one may be a secret in the wrong place.
    return (
        f"{quoted(value)} is not known.{hint}" if hint else f"this has to be one of {', '.join(choices) or expected}."
    )
