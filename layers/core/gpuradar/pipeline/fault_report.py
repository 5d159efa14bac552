"""A provider's check as a folder that a test can replay: its replies, its settings and what came of them."""

from __future__ import annotations

import json
import platform
import re
import shutil
from collections.abc import Mapping, Sequence
from dataclasses import fields
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from pydantic_core import to_jsonable_python

from gpuradar.errors import InputError, explaining
from gpuradar.pipeline.collect.gate import Verdict
from gpuradar.pipeline.scrubbing import Scrubber
from gpuradar.providers.calls import Call
from gpuradar.providers.context import Context

REPORT, REQUESTS, ROUTES, OFFERS = "report.json", "requests.json", "routes.json", "offers.jsonl"

# Any other header may name the account, and no collector reads it.
_HEADERS = re.compile(r"content-type|date|etag|last-modified|link|location|x-total-count|.*(retry-after|ratelimit).*")
_ENDINGS = {"{": "json", "[": "json", "<": "xml"}
_NOT_SETTINGS = {
    "http",
    "secrets",
    "progress",
    "previous",
    "memos",
    "cache",
    "scratch",
    "last_tried",
    "fresh",
    "watched",
}


def prepare(folder: Path, providers: Sequence[str]) -> None:
    """Make the folder. Raises InputError if saving would replace anything but an earlier report."""
    with explaining(f"save to {folder}", InputError):
        folder.mkdir(parents=True, exist_ok=True)
        for target in (folder / name for name in providers):
            is_ours = (target / REPORT).is_file() and (target / REQUESTS).is_file()
            if target.is_symlink() or (target.exists() and not is_ours and any(target.iterdir())):
                raise InputError(f"{target} exists and is not a saved check: choose another folder for --save")
        TemporaryDirectory(dir=folder).cleanup()


def settings_of(context: Context) -> dict[str, Any]:
    """What decides a first collection, besides its replies and secrets."""
    given = {field.name: getattr(context, field.name) for field in fields(context) if field.name not in _NOT_SETTINGS}
    return dict(to_jsonable_python(given))


def outcome_of(verdict: Verdict) -> dict[str, Any]:
    return {
        "offers": len(verdict.offers),
        "failures": {scope: failure.reason for scope, failure in sorted(verdict.failures.items())},
        "bad_rows": dict(verdict.bad_rows),
        "conflicts": verdict.conflicts,
        "warnings": list(verdict.warnings),
    }


def save(
    target: Path, calls: Sequence[Call], secrets: Mapping[str, str], verdict: Verdict, report: Mapping[str, Any]
) -> None:
    """Write the folder whole, in place of an earlier one. `report` is JSON for report.json."""
    scrubber = Scrubber(secrets, calls)
    heading = {
        "provider": target.name,
        "gpuradar": _release(),
        "python": platform.python_version(),
        "variables": {name: scrubber.stand_in(value) for name, value in secrets.items()},
    }
    with explaining(f"save to {target}"), TemporaryDirectory(dir=target.parent, prefix=".saving-") as scratch:
        draft = Path(scratch) / target.name
        draft.mkdir(mode=0o700)
        requests = [_save_call(draft, number, call, scrubber) for number, call in enumerate(calls, 1)]
        routes = {one["url"]: one["file"] for one in requests if one.get("status", 300) < 300}
        # The first key that is a part of a URL answers it, so a second page has to come before the first.
        _write(draft / ROUTES, dict(sorted(routes.items(), key=lambda route: -len(route[0]))))
        _write(draft / REQUESTS, requests)
        _write(draft / REPORT, heading | _cleaned(report, scrubber))
        offers = sorted(verdict.offers, key=lambda offer: offer.identity)
        (draft / OFFERS).write_text("".join(json.dumps(offer._asdict(), default=str) + "\n" for offer in offers))
        if target.exists():
            shutil.move(target, Path(scratch) / "replaced")
        draft.rename(target)


def _save_call(folder: Path, number: int, call: Call, scrubber: Scrubber) -> dict[str, Any]:
    entry: dict[str, Any] = {"method": call.method, "url": scrubber.clean(call.url.partition("://")[2])}
    if call.sent:
        entry["sent"] = scrubber.clean(call.sent)
    if call.fault:
        return entry | {"fault": scrubber.clean(call.fault)}
    body = scrubber.reply(call)
    file = f"{number:04}.{_ENDINGS.get(body.lstrip()[:1], 'txt')}"
    (folder / file).write_bytes(body.encode(errors="surrogateescape"))
    headers = {name: scrubber.clean(value) for name, value in call.headers.items() if _HEADERS.fullmatch(name)}
    return entry | {"status": call.status, "headers": headers, "file": file}


def _cleaned(value: Any, scrubber: Scrubber) -> Any:
    if isinstance(value, Mapping):
        return {scrubber.clean(name): _cleaned(inner, scrubber) for name, inner in value.items()}
    if isinstance(value, list):
        return [_cleaned(inner, scrubber) for inner in value]
    return scrubber.clean(value) if isinstance(value, str) else value


def _write(path: Path, value: Any) -> None:
    path.write_text(json.dumps(value, indent=1) + "\n")


def _release() -> str:
    try:
        return version("gpuradar")
    except PackageNotFoundError:
        return "unknown"
