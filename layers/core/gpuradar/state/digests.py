"""How far each digest has got. All are in one item, so that a tick reads one."""

from __future__ import annotations

from contextlib import suppress

from pydantic import AwareDatetime, BaseModel, Field, ValidationError

from gpuradar.store.table import Put, Table, revision_of

DIGESTS, _KEY = "digests", "progress"


class Progress(BaseModel):
    schedule: str  # its times and their zone
    after: AwareDatetime  # no time up to this one is owed
    due: AwareDatetime | None = None  # the time that the last one was for
    sent: AwareDatetime | None = None  # where the last one's period ended


class Calendar(BaseModel):
    digests: dict[str, Progress] = {}  # by name
    revision: str | None = Field(default=None, exclude=True)

    def put(self) -> Put:
        return Put(DIGESTS, _KEY, self.model_dump(mode="json"), self.revision)


def read_calendar(table: Table) -> Calendar:
    """An item that cannot be read counts as empty, so each digest starts anew and nothing else is held up."""
    item = table.get(DIGESTS, _KEY)
    with suppress(ValidationError):
        return Calendar.model_validate(item.data | {"revision": item.revision}) if item else Calendar()
    return Calendar(revision=revision_of(item))
