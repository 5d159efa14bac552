"""Azure's placement scores and usage. azure-mgmt-compute has no model of the scores, so the API's example stands in."""

import json
from datetime import timedelta

import pytest

from gpuradar.demo.server import Response, Server
from gpuradar.providers.azure import capacity
from gpuradar.providers.errors import ProviderError
from tests.integration.test_azure_sdk import KEYS, SKUS, answer
from tests.support.capacity import Asker, machine
from tests.support.network import NOW
from tests.support.shared import shared_path

models = pytest.importorskip("azure.mgmt.compute.models")

H100, EAST = "Standard_ND96isr_H100_v5", "eastus"


def size(name=H100, regions=(EAST,), cpu=96, **fields):
    return machine("azure", name, regions, cpu, **fields)


def usage(name, limit, used=0):
    return models.Usage(unit="Count", current_value=used, limit=limit, name=models.UsageName(value=name)).as_dict()


class Azure:
    def __init__(self):
        self.score, self.has_quota, self.usages, self.families = "High", None, [], {H100: "standardNDSH100v5Family"}
        self.replies, self.bodies = {}, []  # a reply by the last part of a path

    def __call__(self, request):
        kind = request.path.rpartition("/")[2]
        if request.headers.get("authorization") != "Bearer token":
            return None
        if kind == "generate":
            assert request.query == {"api-version": "2025-06-05"}
            self.bodies.append(json.loads(request.body))
        if kind in self.replies:
            return self.replies[kind]
        if request.path == SKUS:
            skus = [{"resourceType": "virtualMachines", "name": n, "family": f} for n, f in self.families.items()]
            assert [models.ResourceSku(sku).family for sku in skus] == list(self.families.values())
            return Response({"value": skus})
        if kind == "usages":
            if "page" in request.query:
                return Response({"value": self.usages[1:]})
            return Response({"value": self.usages[:1], "nextLink": f"https://{request.path}?page=2"})
        body, fields = self.bodies[-1], {"score": self.score, "isQuotaAvailable": self.has_quota}
        places = [{"region": region, **one} for region in body["desiredLocations"] for one in body["desiredSizes"]]
        return Response({"placementScores": [place | fields for place in places]})


@pytest.fixture
def azure():
    return Azure()


@pytest.fixture
def ask(azure):
    with Server(azure, answer) as server:
        yield Asker(server, capacity, secrets=KEYS)


@pytest.mark.parametrize(
    ("score", "offered", "obtainable", "within_quota"),
    [
        ("High", True, True, None),
        ("Medium", True, False, None),
        ("Low", True, False, None),
        ("RestrictedSkuNotAvailable", False, None, None),
        ("InsufficientQuota", None, None, False),
        ("DataNotFoundOrStale", None, None, None),
        ("SomethingNew", None, None, None),
    ],
)
def test_a_reason_in_place_of_a_score_is_no_low_score(azure, ask, score, offered, obtainable, within_quota):
    azure.score = score
    found = ask.one(size(), machines=4)
    assert (found.offered, found.obtainable("spot"), found.within_quota("spot")) == (offered, obtainable, within_quota)
    assert (found.score.text, found.question.ways, ask.warnings) == (score, ("spot", "on-demand"), [])


def test_the_api_s_own_example_has_our_request_s_fields_and_is_read(azure, ask):
    example = json.loads(shared_path("data/azure/spot_placement_scores_example.json").read_text())
    azure.replies["generate"] = Response(example)
    found = ask(size("Standard_D2_v2", [EAST, "eastus2"]), match="spot")
    assert [(one.score.zone, one.score.level, one.within_quota("spot")) for one in found.values()] == [
        ("1", "high", True),
        ("2", "high", True),
    ]
    del example["placementScores"]
    assert azure.bodies == [example | {"availabilityZones": False}]


def test_a_request_has_at_most_five_sizes_and_eight_regions(azure, ask):
    regions = [f"region{number}" for number in range(9)]
    found = ask([offer for number in range(6) for offer in size(f"Standard_N{number}", regions)], match="spot")
    sizes = [(len(body["desiredSizes"]), len(body["desiredLocations"])) for body in azure.bodies]
    assert sizes == [(5, 8), (5, 1), (1, 8), (1, 1)]
    assert all(one.obtainable("spot") for one in found.values())


def test_a_score_stands_for_15_minutes_with_its_own_age(azure, ask):
    ask(size(), match="spot")
    azure.score, ask.now = "Low", NOW + timedelta(minutes=14)
    score = ask.one(size(), match="spot").score
    assert (score.level, score.read_at, len(azure.bodies)) == ("high", NOW, 1)
    ask.now += timedelta(minutes=1)
    assert ask.one(size(), match="spot").score.level == "low"


def test_an_address_gets_ten_calls_an_hour_across_runs(azure, ask):
    ask([offer for number in range(50) for offer in size(f"Standard_N{number}")], match="spot")
    ask.now += timedelta(minutes=59)
    assert (ask.one(size(), match="spot").score, len(azure.bodies)) == (None, 10)
    assert "the hour's calls are used up" in ask.warnings[0]
    ask.now += timedelta(minutes=1)
    assert ask.one(size(), match="spot").score


def test_a_throttled_call_is_not_retried_and_stops_the_others(azure, ask):
    azure.replies["generate"] = Response({}, 429)
    ask([offer for number in range(6) for offer in size(f"Standard_N{number}")], match="spot")
    assert len(azure.bodies) == len(ask.warnings) == 1


def test_a_missing_role_is_named(azure, ask):
    azure.replies |= dict.fromkeys(("generate", "usages"), Response({}, 403))
    found = ask(size(regions=[EAST, "westus"]))
    assert [(one.obtainable("spot"), one.within_quota("spot")) for one in found.values()] == [(None, None)] * 2
    scores, quota = ask.warnings
    assert "eastus, westus" in scores
    assert "Compute Recommendations Role" in scores
    assert "the Reader role" in quota


@pytest.mark.parametrize(
    "family", ["Standard NCASv3_T4 Family", "standard NDAMSv4_A100Family", "standardNDSH100v5Family"]
)
def test_on_demand_needs_room_in_the_family_and_in_cores_and_spot_only_in_its_own(azure, ask, family):
    azure.families[H100] = family.replace(" ", "").upper()
    azure.usages = [usage("cores", 1000, 700), usage(family, 480, 96), usage("lowPriorityCores", 800, 20)]
    found = ask.one(size())
    assert (found.quota("on-demand").machines, found.quota("spot").machines) == (3, 8)
    azure.usages[0] = usage("cores", 1000)
    assert ask.one(size()).quota("on-demand").text == f"384 of 480 vCPUs left in {family}"
    assert [request.path for request in ask.server.requests].count(SKUS) == 1


def test_a_size_of_unknown_family_has_an_unknown_quota_and_is_looked_up_once_a_day(azure, ask):
    azure.families, azure.usages = {}, [usage("cores", 1000)]
    assert [ask.one(size()).within_quota("on-demand") for _ in range(2)] == [None, None]
    assert [request.path for request in ask.server.requests].count(SKUS) == 1


def test_the_recorded_usages_allow_four_nv6(azure, ask):
    for kind, name in (("usages", "usages_westus_cut"), ("skus", "resource_skus_eastus_cut")):
        reply = json.loads(shared_path(f"data/azure/{name}.json").read_text())
        azure.replies[kind] = Response({"value": reply["value"]})
    found = ask.one(size("Standard_NV6", cpu=6))
    assert (found.quota("on-demand").machines, found.quota("spot").machines) == (4, 16)


def test_the_token_follows_no_link_to_another_host(azure, ask):
    azure.replies["usages"] = Response({"value": [], "nextLink": "https://management.azure.com.example/usages"})
    ask(size())
    assert ask.warnings == ["quota not read in eastus: Azure gave a link to another host"]


def test_without_a_subscription_nothing_is_asked(ask):
    ask.fields["secrets"] = {}
    with pytest.raises(ProviderError, match="set AZURE_SUBSCRIPTION_ID"):
        ask(size())
    assert ask.server.requests == []
