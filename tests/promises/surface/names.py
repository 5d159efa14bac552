"""A script that prints the public Python names, with their arguments and members, of the gpuradar that it imports."""

import dataclasses
import dis
import inspect
import json
import pkgutil
from contextlib import suppress
from functools import cached_property

EXPORTING = ("", ".sizing", ".torchx", ".invoice", ".inputs.values", ".providers.azure", ".providers.gcp")
WITH_MEMBERS = ("launch.create:Launch", "launch.request:Request")
ARGUMENTS_ONLY = (
    "launch.compute:Compute",
    "launch.delete:delete",
    "launch.plan:plan",
    "launch.records:Records",
    "launch.request:read_gpu_config",
    "launch.search:search",
    "pipeline.collect:collect",
    "pipeline.collect:record_crash",
    "pipeline.deployment:Deployment",
    "pipeline.deployment:Deployment.in_folder",
    "pipeline.diff:availability",
    "pipeline.diff:prices",
    "pipeline.notify:deliver",
    "pipeline.plan:plan",
    "pipeline.prune:prune",
    "pipeline.publish:publish",
    "pipeline.run:run",
    "pipeline.stack:open_stack",
)


def arguments(function):
    try:
        parameters = [p for p in inspect.signature(function).parameters.values() if p.name != "self"]
    except (TypeError, ValueError):  # not callable, or built in
        return
    for position, p in enumerate(parameters, 1):
        if p.kind in (p.VAR_POSITIONAL, p.VAR_KEYWORD):
            yield "takes *arguments" if p.kind == p.VAR_POSITIONAL else "takes **keywords"
            continue
        yield from [f"takes {p.name} as argument {position}"] * (p.kind != p.KEYWORD_ONLY)
        yield from [f"takes {p.name}="] * (p.kind != p.POSITIONAL_ONLY)
        yield from [f"requires {p.name}"] * (p.default is p.empty)


def fields(kind):
    if dataclasses.is_dataclass(kind):
        return [field.name for field in dataclasses.fields(kind)]
    # A named tuple, a pydantic model or a typed dict.
    return next(
        (sorted(getattr(kind, n)) for n in ("_fields", "model_fields", "__optional_keys__") if hasattr(kind, n)), []
    )


def members(kind):
    """Each method, and each attribute as None. A field may become a property, and the reverse."""
    found = dict.fromkeys(fields(kind))
    for base in (base for base in reversed(kind.__mro__) if base.__module__.startswith("gpuradar")):
        if inspect.isfunction(start := vars(base).get("__init__")):
            found |= {step.argval: None for step in dis.get_instructions(start) if step.opname == "STORE_ATTR"}
        for name, value in vars(base).items():
            is_method = inspect.isroutine(value) and not isinstance(value, cached_property) and name not in found
            found[name] = getattr(kind, name) if is_method else None
    return {name: value for name, value in found.items() if not name.startswith("_")}


def describe(path, with_members):
    thing = pkgutil.resolve_name(path)
    if not inspect.isclass(thing):
        return {path: list(arguments(thing)) if inspect.isroutine(thing) else []}
    facts, methods = list(arguments(thing)), {}
    if with_members:
        bases = (base.__name__ for base in thing.__mro__[1:-1] if issubclass(base, BaseException) or base is tuple)
        word = "key" if issubclass(thing, dict) else "has"
        facts += [f"subclass of {name}" for name in bases] + [f"{word} {name}" for name in members(thing)]
        methods = {f"{path}.{name}": list(arguments(method)) for name, method in members(thing).items() if method}
    return {path: facts} | methods


def observe():
    exported = [f"gpuradar{m}:{name}" for m in EXPORTING for name in pkgutil.resolve_name(f"gpuradar{m}").__all__]
    found = {}
    for path in (*exported, *(f"gpuradar.{name}" for name in (*WITH_MEMBERS, *ARGUMENTS_ONLY))):
        with suppress(ImportError, AttributeError):  # it is then reported as gone
            found |= describe(path, with_members=path.removeprefix("gpuradar.") not in ARGUMENTS_ONLY)
    return found


if __name__ == "__main__":
    print(json.dumps(observe()))
