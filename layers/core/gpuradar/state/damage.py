"""The record of damaged files and items: what was found, what was done about it, and whether anyone has been told."""

from datetime import datetime, timedelta

from pydantic import AwareDatetime, BaseModel, Field

from gpuradar.store.table import Delete, Item, Put, Table, Write, reading

DAMAGE = "damage"
TOLD, UNTOLD = "told#", "untold#"  # in this order, so that one query finds what is untold and reads nothing else
KEEP = timedelta(days=90)


class Damage(BaseModel):
    subject: str  # a file's key, or a part of the table
    problem: str  # such as "is missing"
    outcome: str  # a sentence: what was done, or what is lost
    at: AwareDatetime
    provider: str = ""
    revision: str = Field(default="", exclude=True)

    def __str__(self) -> str:
        return f"{self.subject} {self.problem}. {self.outcome}"

    def put(self, *, told: bool = False) -> Put:
        key, expires = (TOLD if told else UNTOLD) + self.subject, (self.at + KEEP).timestamp()
        return Put(DAMAGE, key, self.model_dump(mode="json"), expires=expires)

    def as_told(self) -> list[Write]:
        """Writes that fail if another run has told it first."""
        return [Delete(DAMAGE, UNTOLD + self.subject, self.revision), self.put(told=True)]


def untold(table: Table) -> list[Damage]:
    return list(map(_damage, table.query(DAMAGE, UNTOLD)))


def since(table: Table, start: datetime) -> list[Damage]:
    """The damage found from `start` on, oldest first."""
    return sorted((one for one in map(_damage, table.query(DAMAGE)) if one.at >= start), key=lambda one: one.at)


def is_noted(table: Table, subject: str, outcome: str) -> bool:
    items = (table.get(DAMAGE, state + subject) for state in (UNTOLD, TOLD))
    return any(item and item.data.get("outcome") == outcome for item in items)


def forget(table: Table, subject: str) -> None:
    if table.get(DAMAGE, TOLD + subject):
        table.commit(Delete(DAMAGE, TOLD + subject))


def _damage(item: Item) -> Damage:
    with reading(DAMAGE):
        return Damage(**item.data, revision=item.revision)
