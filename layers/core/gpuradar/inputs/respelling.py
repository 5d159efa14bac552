"""Respells a document's keys and fixed words as a pydantic model spells them."""

from __future__ import annotations

from collections.abc import Mapping
from functools import cache
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, Union, get_args, get_origin

from pydantic import BaseModel

from gpuradar.inputs.spelling import did_you_mean, fold, quoted
from gpuradar.inputs.yaml_syntax import KeyPath


class Respelling:
    """A walk through a document beside its model. It notes what error messages need, by the path as written."""

    def __init__(self, written: Mapping[KeyPath, str]) -> None:
        self.written = written
        self.models: dict[KeyPath, type[BaseModel]] = {}
        self.tags: dict[KeyPath, set[str]] = {}  # what pydantic may add to an error's path to name a union's member
        self.clashes: list[tuple[KeyPath, str]] = []

    def apply(self, data: Any, annotation: Any, path: KeyPath = ()) -> Any:
        """The data, with keys and fixed words spelled as the type `annotation` spells them."""
        kinds = _members(annotation)
        if data is None:  # `azure:` with nothing after it
            return {} if all(_is_model(kind) or _is_mapping(kind) for kind in kinds) else None
        items = [item for kind in kinds for item in _item_types(kind)]
        if isinstance(data, list):
            return [self.apply(item, tuple(items), (*path, at)) for at, item in enumerate(data)] if items else data
        kinds += _members(tuple(items))  # a validator may accept one item for a list
        if not isinstance(data, dict):
            return self._scalar(data, kinds, path)
        if models := [kind for kind in kinds if _is_model(kind)]:
            self.models[path] = max(models, key=lambda model: _fit(model, data))
            fields = _fields(self.models[path])
            if len(models) > 1:
                self.tags[path] = {word for kind in fields.values() for word in _words(kind)}
            return self._mapping(data, fields, Any, path)
        for kind in kinds:
            if _is_mapping(kind) and len(get_args(kind)) == 2:
                keys, values = get_args(kind)
                return self._mapping(data, dict.fromkeys(_words(keys), values), values, path)
        return data

    def unknown_key(self, key: str, parent: KeyPath) -> str:
        """The message for a key that the model refuses, with its likeliest cause: indentation, then spelling."""
        fields = _fields(self.models.get(parent))
        for name, annotation in reversed(fields.items()):
            if any(fold(key) in map(fold, _fields(kind)) for kind in _members(annotation) if _is_model(kind)):
                return f"this key belongs under `{name}`."
        if parent and fold(key) in map(fold, _fields(self.models.get(parent[:-1]))):
            return f"this key belongs beside `{parent[-1]}`, not under it."
        if ":" in key or "=" in key:
            return "unknown key. Write `key: value`, with a space after the colon."
        longer = [name for name in fields if name.startswith(f"{key.lower()}_")]  # `gpu` for `gpu_name`
        hint = did_you_mean(key, fields) or (f" Did you mean {' or '.join(map(repr, longer))}?" if longer else "")
        return "unknown key." + (hint or (f" The keys here are {', '.join(fields)}." if fields else ""))

    def _mapping(self, data: dict[str, Any], fields: Mapping[str, Any], other: Any, path: KeyPath) -> dict[str, Any]:
        names = {fold(name): name for name in fields}
        result = {}
        for key, value in data.items():
            name = key if key in fields else names.get(fold(key), key)
            if name in result:
                self.clashes.append(((*path, key), f"{quoted(name)} is set twice, in two spellings. Keep one."))
            result[name] = self.apply(value, fields.get(name, other), (*path, key))
        return result

    def _scalar(self, data: Any, kinds: list[Any], path: KeyPath) -> Any:
        if isinstance(data, str):
            words = _words(tuple(kinds))
            return data if data in words else next((word for word in words if fold(word) == fold(data)), data.strip())
        wanted = {kind for kind in kinds if isinstance(kind, type) and kind is not NoneType}
        if wanted == {str} and not isinstance(data, bool):  # `name: 2024`, `gpu_name: 4090`
            return self.written.get(path, str(data))
        return data


def _members(annotation: Any) -> list[Any]:
    """The types that an annotation, or a tuple of them, allows."""
    if isinstance(annotation, tuple):
        return [member for each in annotation for member in _members(each)]
    if get_origin(annotation) is Annotated:
        return _members(get_args(annotation)[0])
    if get_origin(annotation) in (Union, UnionType):
        return _members(get_args(annotation))
    return [annotation]


def _is_model(kind: Any) -> bool:
    return isinstance(kind, type) and get_origin(kind) is None and issubclass(kind, BaseModel)


def _is_mapping(kind: Any) -> bool:
    origin = get_origin(kind) or kind
    return isinstance(origin, type) and issubclass(origin, Mapping)


def _item_types(kind: Any) -> list[Any]:
    if get_origin(kind) is Literal or _is_mapping(kind):
        return []
    return [item for item in get_args(kind) if item is not Ellipsis]


def _words(annotation: Any) -> list[str]:
    """The fixed words that an annotation allows."""
    literals = [kind for kind in _members(annotation) if get_origin(kind) is Literal]
    return [word for kind in literals for word in get_args(kind) if isinstance(word, str)]


@cache
def _fields(model: type[BaseModel] | None) -> dict[str, Any]:
    """The annotation of each key that a file may set."""
    return {field.alias or name: field.annotation for name, field in model.model_fields.items()} if model else {}


def _fit(model: type[BaseModel], data: dict[str, Any]) -> tuple[int, int]:
    """How well a union's member suits the data: by its fixed words first, then by its keys."""
    fields = {fold(name): kind for name, kind in _fields(model).items()}
    known = [(fields[fold(key)], value) for key, value in data.items() if fold(key) in fields]
    agree = [fold(value) in map(fold, _words(kind)) for kind, value in known if isinstance(value, str) and _words(kind)]
    return (agree.count(True) - agree.count(False), len(known))
