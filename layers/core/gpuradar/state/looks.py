"""What the watch keeps from one minute to the next, in one item."""

from __future__ import annotations

from datetime import datetime

from pydantic import BaseModel, Field, ValidationError

from gpuradar.state.heads import Head
from gpuradar.store.table import Put, Table

LOOKS = ("looks", "all")


class News(BaseModel):
    """What a look found, and a collection has been asked for."""

    at: datetime
    regions: list[str]
    head: str | None  # the head's revision then. The next collection changes it, whatever it finds
    digest: str  # of what was found
    repeats: int = 0  # collections that have left it standing


class Look(BaseModel):
    """The watch's dealings with one provider."""

    at: datetime | None = None
    failures: int = 0  # in a row
    error: str | None = None
    unseen: list[str] = []  # the regions that failed in a look that read the rest
    news: News | None = None
    spent: float = 0  # collections for news that the allowance has not yet made up for


class Looks(BaseModel):
    providers: dict[str, Look] = {}
    ticked: datetime | None = None  # a stack's last tick
    tick_minutes: int | None = None
    looking: bool = True  # False in a stack with Watch=DISABLED
    per_day: int = 1  # the allowance of collections for news
    settled: datetime | None = None  # up to when the allowance has been counted
    revision: str | None = Field(default=None, exclude=True)

    def awaited(self, head: Head | None) -> News | None:
        """The provider's news, while no collection has followed it."""
        news = self.providers.get(head.provider, Look()).news if head else None
        return news if head and news and news.head == head.revision else None

    def save(self, table: Table) -> None:
        """Raises ConflictError if another watch has written since this was read."""
        self.revision = table.commit(Put(*LOOKS, self.model_dump(mode="json", exclude_defaults=True), self.revision))


def read_looks(table: Table) -> Looks:
    """What was kept. If that cannot be read, it is started anew: the next look finds the same news."""
    if (item := table.get(*LOOKS)) is None:
        return Looks()
    try:
        return Looks.model_validate(item.data | {"revision": item.revision})
    except ValidationError:
        return Looks(revision=item.revision)
