"""What `status` and `config check` say about the `capacity` entries."""

from collections.abc import Sequence
from typing import Any

from gpuradar import wording
from gpuradar.alerts.capacity_entry import CapacityEntry
from gpuradar.catalog.descriptions import subject
from gpuradar.cli.output import age, print_table, say
from gpuradar.notify import capacity_text
from gpuradar.pipeline.capacity.report import OnCloud
from gpuradar.terms.capacity import Block, Finding, NoBlock
from gpuradar.terms.outlook import Outlook

_ANSWERS = {True: "yes", False: "no", None: "unknown"}


def summaries(entries: Sequence[CapacityEntry], found: list[OnCloud]) -> list[dict[str, Any]]:
    """Each entry as JSON. Null is unknown."""
    return [entry.settings() | _summary([one for one in found if one.entry is entry]) for entry in entries]


def print_entries(entries: Sequence[CapacityEntry], found: list[OnCloud]) -> None:
    for entry in entries:
        clouds = [one for one in found if one.entry is entry]
        say(f"\nCapacity for {_asked(entry)}:")
        rows = [row for one in clouds if one.asked_at for outlook in one.outlooks for row in _rows(outlook)]
        if rows:
            header = ("CLOUD", "MACHINE", "REGION", "OFFERED", "AS", "OBTAINABLE", "WITHIN QUOTA", "AGE")
            print_table(header, rows, ("AGE",))
        elif not any(one.outlooks for one in clouds):
            say("It matches no stored offer of aws, azure or gcp.", "red")
        for one in clouds:
            for warning in one.warnings:
                say(f"{one.provider}: {warning}", "yellow")


def print_asked(entries: Sequence[CapacityEntry]) -> None:
    for entry in entries:
        say(f"  Capacity is asked for {_asked(entry)}.")


def _asked(entry: CapacityEntry) -> str:
    job = f"{wording.counted(entry.machines, 'machine')} for {wording.span(entry.length)}"
    return f"{entry.name} ({subject(entry.match.given())}; {job}), every {wording.span(entry.every)}"


def _summary(clouds: list[OnCloud]) -> dict[str, Any]:
    return {
        "clouds": {one.provider: {"asked_at": one.asked_at, "warnings": one.warnings} for one in clouds},
        "places": [_place(outlook) for one in clouds for outlook in one.outlooks],
    }


def _place(outlook: Outlook) -> dict[str, Any]:
    offer, ways = outlook.question.offer, outlook.question.ways
    return {name: getattr(offer, name) for name in ("provider", "instance_name", "region", "variant")} | {
        "offered": outlook.offered,
        "obtainable": {way: outlook.obtainable(way) for way in ways},
        "within_quota": {way: outlook.within_quota(way) for way in ways},
        "score": _fields(outlook.score),
        "blocks": [_fields(one) for one in outlook.findings if isinstance(one, Block)],
        "quota": {way: _fields(outlook.quota(way)) for way in ways},
    }


def _fields(finding: Finding | None) -> dict[str, Any] | None:
    known = ("provider", "instance_name", "region", "variant", "spot")
    return {name: value for name, value in finding._asdict().items() if name not in known} if finding else None


def _rows(outlook: Outlook) -> list[tuple[str, ...]]:
    offer, rows = outlook.question.offer, list[tuple[str, ...]]()
    for way in outlook.question.ways:
        answer: Finding | None = outlook.score if way == "spot" else None
        detail = outlook.score.text if answer and outlook.score else ""
        if way == "block":
            none = next((one for one in outlook.findings if isinstance(one, NoBlock)), None)
            answer = outlook.blocks[0] if outlook.blocks else none
            detail = capacity_text.block(outlook.blocks[0]) if outlook.blocks else none.text if none else ""
        quota = outlook.quota(way)
        read = min((one.read_at for one in (answer, quota) if one), default=None)
        cells = _cell(outlook.obtainable(way), detail), _cell(outlook.within_quota(way), quota.text if quota else "")
        place = offer.provider, wording.instance(offer), offer.region, _ANSWERS[outlook.offered]
        rows.append((*place, way, *cells, age(read)))
    return rows


def _cell(answer: bool | None, detail: str) -> str:
    return _ANSWERS[answer] + (f": {wording.clean(detail, 80)}" if detail else "")
