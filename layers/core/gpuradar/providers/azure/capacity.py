"""What Azure tells a subscription about getting a machine: spot placement scores, and the quota that is left."""

from __future__ import annotations

import threading
from collections import defaultdict
from collections.abc import Iterator
from contextlib import closing
from dataclasses import replace
from datetime import timedelta
from itertools import product
from typing import Any, Literal
from urllib.parse import quote

from pydantic import AliasPath, AwareDatetime, BaseModel, Field

from gpuradar.providers.context import Context
from gpuradar.providers.errors import ProviderError, StatusError
from gpuradar.providers.http import Http
from gpuradar.providers.inquiry import Inquiry, in_lists, short_digest
from gpuradar.providers.replies import envelope, readable, value_at
from gpuradar.terms.capacity import Offered, Quota, Score
from gpuradar.terms.outlook import Question

KEY = "AZURE_SUBSCRIPTION_ID"
ROOT = "https://management.azure.com/"
SCORES_VERSION, USAGES_VERSION = "2025-06-05", "2022-11-01"
MOST_REGIONS, MOST_SIZES = 8, 5
SCORE_STANDS = timedelta(minutes=15)
CALLS_PER_HOUR = 10  # at each region's address
HOUR = timedelta(hours=1)
MOST_PAGES = 20

_LEVELS: dict[str, Literal["high", "medium", "low"]] = {"Low": "low", "Medium": "medium", "High": "high"}


class _Scored(BaseModel):
    sku: str
    region: str
    zone: str | None = Field(None, alias="availabilityZone")
    score: str
    has_quota: bool | None = Field(None, alias="isQuotaAvailable")


class _Answer(BaseModel):
    at: AwareDatetime
    rows: list[_Scored]


class _Usage(BaseModel):
    name: str = Field(validation_alias=AliasPath("name", "value"))
    limit: int
    used: int = Field(alias="currentValue")

    @property
    def left(self) -> int:
        return max(0, self.limit - self.used)


class _Page(BaseModel):
    value: list[Any]
    next_link: str | None = Field(None, alias="nextLink")


def ask(context: Context, inquiry: Inquiry) -> None:
    if not context.secret(KEY):
        raise ProviderError(f"no credentials: set {KEY}, and the variables of a service principal")
    for question in inquiry.questions:
        if all(offer.availability == "unavailable" for offer in question.offers):
            inquiry.tell(question, Offered(*question.about, False, "restricted for the subscription", context.now))
    subscription = _Subscription(context, inquiry)
    inquiry.by_region(subscription.ask_quota)
    subscription.ask_scores()


class _Subscription:
    def __init__(self, context: Context, inquiry: Inquiry) -> None:
        try:
            from gpuradar.providers.azure import sdk
        except ImportError:
            raise ProviderError('the Azure SDK is not installed; run `pip install ".[azure]"`') from None
        self._context, self._inquiry, self._sdk = context, inquiry, sdk
        self._headers = sdk.authorization(context.http, context.secrets)
        self._families: dict[str, str] = dict(context.cache.get("families", {}))
        context.cache["families"] = dict(self._families)
        self._learning = threading.Lock()  # one region's list serves the others

    def ask_quota(self, region: str, questions: list[Question]) -> None:
        with self._inquiry.trying("quota", region):
            usages = {_folded(usage.name): usage for usage in self._usages(region)}
            with self._inquiry.trying("on-demand quota", region), self._learning:
                self._learn_families(region, {one.offer.instance_name for one in questions if "on-demand" in one.ways})
            for question in questions:
                family, cpu = self._families.get(question.offer.instance_name, ""), question.offer.cpu
                for way, names in (("spot", ["lowPriorityCores"]), ("on-demand", [family, "cores"])):
                    if cpu and way in question.ways and all(_folded(name) in usages for name in names):
                        least = min((usages[_folded(name)] for name in names), key=lambda usage: usage.left)
                        text = f"{least.left:,} of {least.limit:,} vCPUs left in {least.name}"
                        quota = Quota(*question.about, way == "spot", int(least.left // cpu), text, self._context.now)
                        self._inquiry.tell(question, quota)

    def ask_scores(self) -> None:
        groups: dict[tuple[str, int], dict[tuple[str, str], Question]] = defaultdict(dict)
        for one in self._inquiry.questions:
            if "spot" in one.ways:
                groups[one.entry, one.machines][one.offer.instance_name, one.offer.region] = one
        http = self._context.http
        # No retries, since they would count against the hour's calls.
        once = Http(http.deadline, http.endpoint, replace(http.limits, attempts=1, attempts_after_timeout=1))
        with closing(once):
            for (_, machines), questions in groups.items():
                for sizes in in_lists((size for size, _ in questions), MOST_SIZES):
                    for regions in in_lists((region for size, region in questions if size in sizes), MOST_REGIONS):
                        with self._inquiry.trying("placement scores", *regions):
                            answer = self._scored(once, sizes, regions, machines)
                            for place in questions.keys() & product(sizes, regions):
                                self._tell_score(questions[place], answer)

    def _scored(self, http: Http, sizes: tuple[str, ...], regions: tuple[str, ...], count: int) -> _Answer:
        """Azure's answer, or its last one while that stands."""
        body = {"desiredLocations": regions, "desiredSizes": [{"sku": size} for size in sizes], "desiredCount": count}
        calls, key = self._inquiry.calls, f"score {short_digest(body)}"
        kept = {
            name: one for name, one in self._context.cache.get("scores", {}).items() if calls.count(name, SCORE_STANDS)
        }
        if key in kept:
            return _Answer.model_validate(kept[key])
        if calls.count("throttled", SCORE_STANDS):
            raise ProviderError("Azure has answered HTTP 429; it is asked again at its next turn")
        if calls.count(f"scores at {regions[0]}", HOUR) >= CALLS_PER_HOUR:
            raise ProviderError("the hour's calls are used up; narrow the entries, or lengthen their `every`")
        calls.note(f"scores at {regions[0]}", keep=CALLS_PER_HOUR)
        url = f"{self._compute(regions[0])}/placementScores/spot/generate?api-version={SCORES_VERSION}"
        try:
            reply = http.post(url, body | {"availabilityZones": False}, self._headers)
        except StatusError as error:
            if error.status == 429:
                calls.note("throttled")
            raise _refusal(error, 'the role "Compute Recommendations Role"') from None
        answer = _Answer(
            at=self._context.now, rows=readable(value_at(reply, "placementScores"), _Scored.model_validate)[0]
        )
        self._context.cache["scores"] = kept | {key: answer.model_dump(mode="json", by_alias=True, exclude_none=True)}
        calls.note(key)
        return answer

    def _tell_score(self, question: Question, answer: _Answer) -> None:
        inquiry, about, now = self._inquiry, question.about, answer.at
        own = (row for row in answer.rows if (row.sku.lower(), row.region.lower()) == (about[1].lower(), about[2]))
        best = max(own, key=lambda row: [*_LEVELS].index(row.score) if row.score in _LEVELS else -1, default=None)
        if best is None:
            inquiry.tell(question, Score(*about, question.machines, "unknown", "not scored", now))
            return
        told, level = list(inquiry.found[question]), _LEVELS.get(best.score)
        inquiry.tell(question, Score(*about, question.machines, level or "unknown", best.score, now, best.zone or ""))
        if (level or best.score == "RestrictedSkuNotAvailable") and not any(isinstance(one, Offered) for one in told):
            text = "it has a score" if level else "restricted for the subscription"
            inquiry.tell(question, Offered(*about, bool(level), text, now))
        has_quota = False if best.score == "InsufficientQuota" else best.has_quota
        if has_quota is not None and not any(isinstance(one, Quota) and one.spot for one in told):
            text = f"{'enough' if has_quota else 'too little'} for {question.machines}, by the placement score"
            inquiry.tell(question, Quota(*about, True, question.machines * has_quota, text, now))

    def _usages(self, region: str) -> Iterator[_Usage]:
        url = f"{self._compute(region)}/usages?api-version={USAGES_VERSION}"
        for _ in range(MOST_PAGES):
            try:
                page = envelope(_Page, self._context.http.get(url, headers=self._headers))
            except StatusError as error:
                raise _refusal(error, "the Reader role") from None
            yield from readable(page.value, _Usage.model_validate)[0]
            if not page.next_link:
                return
            if not (url := page.next_link.replace(".com:443/", ".com/", 1)).startswith(ROOT):  # it would get the token
                raise ProviderError("Azure gave a link to another host")
        raise ProviderError(f"the list of usages has not ended after {MOST_PAGES} pages")

    def _learn_families(self, region: str, sizes: set[str]) -> None:
        """A size's quota family follows no rule. It never changes, so the long list of SKUs is read once."""
        calls = self._inquiry.calls
        lacking = sizes - self._families.keys()
        if lacking and not calls.count(key := f"skus {short_digest(region, sorted(lacking))}", 24 * HOUR):
            for sku in self._sdk.Skus(self._context.http, self._context.secrets).in_region(region):
                if sku.get("resourceType") == "virtualMachines" and sku.get("name") in lacking and sku.get("family"):
                    self._families[sku["name"]] = str(sku["family"])
            self._context.cache["families"] = dict(self._families)  # a copy, since another thread may be saving it
            if lacking - self._families.keys():
                calls.note(key)

    def _compute(self, region: str) -> str:
        subscription, location = (quote(part, safe="") for part in (self._context.secret(KEY), region))
        return f"{ROOT}subscriptions/{subscription}/providers/Microsoft.Compute/locations/{location}"


def _folded(family: str) -> str:
    return family.replace(" ", "").lower()


def _refusal(error: StatusError, role: str) -> ProviderError:
    """The error without its address, which names the subscription and differs by region."""
    remedies = {
        401: "check the service principal",
        403: f"give the service principal {role} on the subscription",
        404: f"check {KEY}",
        429: "it is asked again at its next turn",
    }
    return ProviderError(
        "; ".join(filter(None, [f"Azure has answered HTTP {error.status}", remedies.get(error.status)]))
    )
