"""A store with a past, and the ways in which each kind of its files can be damaged."""

import gzip
from datetime import UTC, datetime

from gpuradar.catalog import layout
from gpuradar.catalog.reader import Catalog
from gpuradar.pipeline.run import run
from gpuradar.state.heads import read_head
from gpuradar.web import site
from tests.support.faults import restorer
from tests.support.offers import cpu, gpu
from tests.support.pipeline import Clock, deployment

CONFIG = {
    "providers": {"aws": {"every": "30m"}},
    "rules": [{"name": "drops"}, {"name": "stock", "when": "in_stock"}, {"name": "new", "when": "new_offer"}],
    "retention": {"versions": "4d"},
}
START = datetime(2026, 6, 27, tzinfo=UTC)
# Days since the last run, and the prices in the east and the west. The east's fall to 8 is told and still cools down,
# and the west has slid too little from its peak of 10. Retention has unlisted the first version.
PAST = ((0, 10.2, 10), (1, 10.1, 10), (2, 10, 10), (1, 10, 9.7), (1, 8, 9.5))


def _json(text):
    return lambda key, data: gzip.compress(text) if key.endswith(".gz") else text


HARMS = {
    "cut": lambda key, data: data[: len(data) // 2],
    "emptied": lambda key, data: b"",
    "deleted": lambda key, data: None,
    "a list": _json(b"[]"),
    "another object": _json(b'{"format": 1, "a": {"b": 1}}'),
}


class Radar:
    """One provider's runs, and what people were told."""

    def __init__(self, live, script):
        self.live, self._script, self.told = live, script, []
        live.show = self.told.append

    @classmethod
    def with_a_past(cls, storage, script):
        radar = cls(deployment(storage, CONFIG, clock=Clock(START)), script)
        for days, east, west in PAST:
            radar.live.clock.advance(days=days)
            assert radar.run(east, west).errors == []
        assert [alert.rule for alert in radar.told] == ["stock", "drops"]
        return radar

    def copies(self):
        """A function that gives the store as it is now, again and again, with nothing told yet."""
        restore = restorer(self.live)
        return lambda: Radar(restore(), self._script)

    def run(self, east, west, **options):
        self.live.clock.advance(hours=1)
        offers = [gpu(east, availability="available"), gpu(west, region="us-west-2"), cpu()]
        self._script.set("aws", lambda context: context.cache.update(seen=1) or offers)  # so that it has a carryover
        return run(self.live, ["aws"], page=site.update, **options)

    def news(self):
        """Each rule's hits so far, as (rule, region, old price, price)."""
        hits = ((alert.rule, hit) for alert in self.told for hit in alert.hits)
        return [(rule, h.offer.region, h.old_price and float(h.old_price), float(h.offer.price)) for rule, h in hits]

    def notices(self):
        return [alert.text for alert in self.told if alert.kind == "notice"]

    def versions(self):
        return [entry["version"] for entry in Catalog(self.live.blobs).versions()]

    def keys(self, prefix=""):
        return [key for key, _ in self.live.blobs.list(prefix)]

    def files(self):
        """The keys of each kind of stored file, apart from the table."""
        current = read_head(self.live.table, "aws").entry["files"]
        *_, earlier, _, latest = self.versions()
        return {
            "rule state": self.keys("state/alerts/"),
            "carryover": self.keys("state/collect/"),
            "message bodies": self.keys("state/outbox/"),
            "gpuhunt.json": ["state/publish/gpuhunt.json"],
            "prune.json": ["state/publish/prune.json"],
            "sweep.json": ["state/publish/sweep.json"],
            "summary": ["state/publish/page.json.gz"],
            "page": [site.PAGE],
            "zips": [key for key in self.keys("gpuhunt/") if key.endswith(f"{latest}/catalog.zip")],
            "version files": [key for key in self.keys("gpuhunt/") if key.endswith("/version")],
            "latest.json": [layout.LATEST],
            "status.json": [layout.STATUS],
            "this month's index": self.keys("catalog/index/")[-1:],
            "an earlier index": self.keys("catalog/index/")[:1],
            "the latest manifest": [layout.manifest_key(latest)],
            "an earlier manifest": [layout.manifest_key(earlier)],
            "the current gpu file": [current["gpu"]["path"]],
            "the current cpu file": [current["cpu"]["path"]],
            "an earlier gpu file": self.keys("catalog/offers/aws/gpu/")[-2:-1],
            "the series' index": ["catalog/series/index.json"],
            "the series' files": [key for key in self.keys("catalog/series/") if key.endswith(".gz")],
        }

    def harm(self, keys, how):
        for key in keys:
            data = HARMS[how](key, self.live.blobs.get(key) or b"")
            self.live.blobs.delete(key) if data is None else self.live.blobs.put(key, data)
