"""GCP's capacity advice, calendar mode and quota. Requests and replies pass through the SDK's types."""

import gzip
import json
from datetime import datetime, timedelta

import pytest

from gpuradar.demo.server import Response, Server
from gpuradar.providers.gcp import capacity
from gpuradar.terms.capacity import NoBlock
from tests.support import sample_gcp
from tests.support.capacity import Asker, machine
from tests.support.gcp import PROJECT, service_account_key
from tests.support.network import NOW
from tests.support.shared import shared_path

compute = pytest.importorskip("google.cloud.compute_v1")

A3, IOWA = "a3-highgpu-8g", "us-central1"
FAMILY, ALL = "GPUS-PER-GPU-FAMILY-per-project-region", "GPUS-ALL-REGIONS-per-project"
SPOT_H100 = "PREEMPTIBLE-NVIDIA-H100-GPUS-per-project-region"
TYPES = {
    "capacity": (compute.CapacityAdviceRequest, compute.CapacityAdviceResponse),
    "calendarMode": (compute.CalendarModeAdviceRequest, compute.CalendarModeAdviceResponse),
}
SLOT = {"location": "zones/us-central1-a", "startTime": "2026-08-25T00:00:00Z", "endTime": "2026-09-15T00:00:00Z"}


def shape(name=A3, regions=(IOWA,), **fields):
    return machine("gcp", name, regions, **fields)


def advice(obtainability):
    scores = {"obtainability": obtainability, "estimatedUptime": "600s"}
    return {"recommendations": [{"scores": scores, "shards": [{"zone": "https://x/zones/us-central1-b"}]}]}


def limits(*entries):
    rows = [
        {"dimensions": dimensions, "details": {"value": value} if value else {}, "applicableLocations": locations}
        for dimensions, value, locations in entries
    ]
    return {"dimensionsInfos": rows}


class Gcp:
    def __init__(self):
        self.replies = {"capacity": {}, "calendarMode": {}, IOWA: {"quotas": []}}  # or a status
        self.replies |= dict.fromkeys((FAMILY, ALL, SPOT_H100), limits())
        self.asked = {"capacity": [], "calendarMode": []}

    def __call__(self, request):
        kind = request.path.rpartition("/")[2]
        if kind not in self.replies or request.headers.get("authorization") != f"Bearer {sample_gcp.TOKEN}":
            return None
        reply = self.replies[kind]
        if kind in TYPES:
            assert request.path == f"compute.googleapis.com/compute/v1/projects/{PROJECT}/regions/{IOWA}/advice/{kind}"
            self.asked[kind].append(TYPES[kind][0].from_json(request.body))  # which refuses an unknown field
        if isinstance(reply, int):
            return Response({}, reply)
        if model := TYPES[kind][1] if kind in TYPES else compute.Region if kind == IOWA else None:
            model.from_json(json.dumps(reply))
        return Response(reply)


@pytest.fixture
def gcp():
    return Gcp()


@pytest.fixture
def ask(gcp):
    with Server(gcp, lambda request: sample_gcp.answer(request, {})) as server:
        yield Asker(server, capacity, secrets={"GCP_CREDENTIALS_JSON": service_account_key()})


@pytest.mark.parametrize(
    ("share", "level"), [(0.7, "high"), (0.69, "medium"), (0.4, "medium"), (0.39, "low"), (0, "low")]
)
def test_obtainability_is_high_from_0_7_and_medium_from_0_4(gcp, ask, share, level):
    gcp.replies["capacity"] = advice(share)
    score = ask.one(shape(), match="spot", machines=8).score
    assert (score.level, score.text, score.zone, ask.warnings) == (level, str(share), "us-central1-b", [])
    [request] = gcp.asked["capacity"]
    assert (request.size, request.instance_properties.scheduling.provisioning_model) == (8, "SPOT")
    assert request.distribution_policy.target_shape in type(request.distribution_policy).TargetShape.__members__


@pytest.mark.parametrize("reply", [{}, {"recommendations": [{}]}, 400, 404])
def test_no_advice_is_unknown(gcp, ask, reply):
    gcp.replies["capacity"] = reply
    assert (ask.one(shape(), match="spot").obtainable("spot"), ask.warnings) == (None, [])


def test_an_n1_is_asked_with_its_cards_and_a_tpu_not_at_all(gcp, ask):
    found = ask(shape("n1-standard-8", variant="2x-nvidia-tesla-t4") + shape("ct5p", gpu_vendor="google"), match="spot")
    [request] = gcp.asked["capacity"]
    [[cards]] = (one.guest_accelerators for one in request.instance_flexibility_policy.instance_selections.values())
    assert (cards.accelerator_type, cards.accelerator_count) == ("nvidia-tesla-t4", 2)
    assert found["n1-standard-8", IOWA].score.variant == "2x-nvidia-tesla-t4"


def test_a_calendar_slot_has_no_price_and_starts_in_87_hours_to_60_days(gcp, ask):
    gcp.replies["calendarMode"] = {"recommendations": [{"recommendationsPerSpec": {"wanted": SLOT}}]}
    [block] = ask.one(shape(), machines=80, **{"for": "20.5d"}).blocks
    assert (block.total, block.hours, block.zone, block.machines) == (None, 504, "us-central1-a", 80)
    [[spec]] = (request.future_resources_specs.values() for request in gcp.asked["calendarMode"])
    times = spec.time_range_spec
    assert (spec.deployment_type, spec.target_resources.specific_sku_resources.instance_count) == ("DENSE", 80)
    assert times.min_duration == times.max_duration == f"{21 * 86400}s"
    first, last = map(datetime.fromisoformat, (times.start_time_not_earlier_than, times.start_time_not_later_than))
    assert (
        timedelta(hours=87) <= first - NOW < timedelta(hours=88) < timedelta(days=59) < last - NOW <= timedelta(days=60)
    )


@pytest.mark.parametrize(
    ("status", "why"),
    [("NO_CAPACITY", "no capacity"), ("CONDITIONS_NOT_MET", "conditions not met"), ("NOT_SUPPORTED", "not supported")],
)
def test_a_recommendation_without_a_location_is_no_block_and_an_empty_reply_unknown(gcp, ask, status, why):
    assert ask.one(shape()).obtainable("block") is None
    slot = {"otherLocations": {"zones/us-central1-a": {"status": status}}}
    gcp.replies["calendarMode"] = {"recommendations": [{"recommendationsPerSpec": {"wanted": slot}}]}
    assert [one.text for one in ask.one(shape()).findings if isinstance(one, NoBlock)] == [why]


@pytest.mark.parametrize(
    ("name", "entry"),
    [
        ("a3-highgpu-4g", {}),
        ("a2-highgpu-8g", {}),
        (A3, {"machines": 81}),
        (A3, {"for": "91d"}),
        (A3, {"within": "3d"}),
    ],
)
def test_a_slot_that_cannot_exist_is_not_asked_for(gcp, ask, name, entry):
    assert (ask.one(shape(name), **entry).obtainable("block"), gcp.asked["calendarMode"]) == (False, [])


def test_the_viewer_role_lacks_calendar_mode_and_the_rest_is_still_read(gcp, ask):
    gcp.replies |= {"capacity": advice(0.9), "calendarMode": 403, FAMILY: 403, SPOT_H100: 403}
    found = ask.one(shape())
    assert (found.obtainable("spot"), found.obtainable("block"), found.within_quota("spot")) == (True, None, None)
    calendar, quota = ask.warnings
    assert "grant compute.advice.calendarMode" in calendar
    assert "enable cloudquotas.googleapis.com, and grant cloudquotas.quotas.get" in quota


def test_a_new_card_s_quota_is_the_most_specific_entry_s_under_the_overall_cap(gcp, ask):
    gcp.replies[FAMILY] = limits(
        ({}, None, [IOWA]),
        ({"gpu_family": "NVIDIA_H100"}, "8", [IOWA, "us-east4"]),
        ({"gpu_family": "NVIDIA_H100", "region": IOWA}, "64", [IOWA]),
        ({"gpu_family": "NVIDIA_H100", "region": "us-east4"}, "800", ["us-east4"]),
    )
    gcp.replies |= {SPOT_H100: limits(({}, "16", [IOWA])), ALL: limits(({}, "-1", ["global"]))}
    found = ask(shape() + shape("a4-highgpu-8g"))
    assert [found[A3, IOWA].quota(way).machines for way in ("on-demand", "spot")] == [8, 2]
    assert [found["a4-highgpu-8g", IOWA].within_quota(way) for way in ("on-demand", "spot")] == [False, None]
    gcp.replies[ALL] = limits(({}, "24", ["global"]))
    quota = ask.one(shape()).quota("on-demand")
    assert (quota.machines, quota.text) == (3, "a limit of 24 GPUs in all regions")


def test_an_older_card_s_quota_is_what_is_left_in_the_region(gcp, ask):
    metrics = [{"metric": "NVIDIA_A100_GPUS", "limit": 32, "usage": 9}, {"metric": "PREEMPTIBLE_NVIDIA_A100_GPUS"}]
    gcp.replies[IOWA] = {"quotas": metrics}
    found = ask.one(shape("a2-highgpu-8g"))
    assert [found.quota(way).text for way in ("on-demand", "spot")] == ["23 of 32 NVIDIA_A100_GPUS left"] * 2


def test_the_recorded_region_allows_two_a100_machines_and_eight_as_spot(gcp, ask):
    listed = json.loads(gzip.decompress(shared_path("data/gcp/regions_with_quotas.json.gz").read_bytes()))
    region = (listed["items"] if isinstance(listed, dict) else listed)[0]
    gcp.replies[IOWA] = {"quotas": region["quotas"]}
    found = ask.one(shape("a2-highgpu-8g"))
    assert [found.quota(way).machines for way in ("on-demand", "spot")] == [2, 8]
