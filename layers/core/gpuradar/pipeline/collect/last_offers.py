"""Reads the offers that a collection is compared with, and gets back a file of them that is lost."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from gpuradar.catalog.errors import CatalogError
from gpuradar.catalog.files import kind_of, read_file
from gpuradar.catalog.manifest import Entry
from gpuradar.catalog.restoring import restore
from gpuradar.offers.offer import Offer
from gpuradar.pipeline import damage
from gpuradar.pipeline.needs import Stores
from gpuradar.state.offers import read_offers

RESTORED = "It was written again from the table's copy of the offers."
COLLECTED_ANEW = "The offers were collected anew, and are the same."
BASELINE = "The offers were collected anew, as a baseline."


@dataclass
class LastOffers:
    """A provider's last good offers."""

    provider: str
    whole: Entry | None
    offers: list[Offer] = field(default_factory=list)
    lost: dict[str, CatalogError] = field(default_factory=dict)  # by kind of file

    @classmethod
    def read(cls, deployment: Stores, provider: str, entry: Entry | None) -> "LastOffers":
        last = cls(provider, entry)
        for kind, file in entry["files"].items() if entry else ():
            try:
                last.offers += read_file(deployment.blobs, file)
            except CatalogError as error:
                last.lost[kind] = error
        if "gpu" in last.lost:
            last.restore(deployment, read_offers(deployment.table, provider), RESTORED)
        return last

    @property
    def entry(self) -> Entry | None:
        """The entry without its lost files."""
        if not (self.whole and self.lost):
            return self.whole
        return {**self.whole, "files": {k: file for k, file in self.whole["files"].items() if k not in self.lost}}

    def restore(self, deployment: Stores, offers: Sequence[Offer], outcome: str) -> None:
        """Write again each lost file whose very offers these are, which also mends the versions that share it."""
        for kind, file in self.whole["files"].items() if self.whole else ():
            if kind in self.lost:
                data, rows = deployment.blobs.get(file["path"]), [o for o in offers if kind_of(o) == kind]
                if restore(deployment.blobs, file, rows):
                    finding = damage.of_file(file["path"], data, outcome, lambda: None, provider=self.provider)
                    damage.mend(deployment, [finding])
                    self.offers += rows
                    del self.lost[kind]

    def give_up(self, deployment: Stores) -> None:
        """Note the files that stay lost."""
        paths = [self.whole["files"][kind]["path"] for kind in self.lost] if self.whole else []
        blobs, provider = deployment.blobs, self.provider
        damage.mend(deployment, (damage.of_file(path, blobs.get(path), BASELINE, provider=provider) for path in paths))
