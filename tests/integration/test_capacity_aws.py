"""AWS's placement scores, Capacity Blocks and quota, through boto3."""

from datetime import timedelta
from decimal import Decimal

import pytest

from gpuradar.demo.server import Server
from gpuradar.providers.aws import capacity
from gpuradar.providers.aws.capacity import blocks, quotas
from gpuradar.providers.errors import ProviderError
from gpuradar.terms.capacity import NoBlock
from tests.support.capacity import P4D, P5, START, Asker, AwsCapacity, ec2_on_loopback, machine, offering  # noqa: F401
from tests.support.network import NOW

EAST1, EAST2, WEST2 = US = ("us-east-1", "us-east-2", "us-west-2")
SCORES, BLOCKS = "GetSpotPlacementScores", "DescribeCapacityBlockOfferings"
SPOT, ON_DEMAND = {"match": "spot"}, {"match": "on-demand"}


@pytest.fixture
def aws():
    return AwsCapacity()


@pytest.fixture
def ask(aws, ec2_on_loopback):  # noqa: F811
    with Server(aws) as server:
        yield Asker(server, capacity)


def test_a_high_score_is_trusted_a_low_one_doubted_and_an_absent_one_unknown(aws, ask):
    aws.scores = {EAST1: 3, EAST2: 9, WEST2: 9}
    found = ask(machine(regions=[*US, "eu-north-1"]), **SPOT)
    assert {region: (one.obtainable("spot"), one.score.text) for (_, region), one in found.items()} == {
        EAST1: (False, "3/10, doubtful"),
        EAST2: (True, "9/10"),
        WEST2: (True, "9/10"),
        "eu-north-1": (None, "not among the ten best"),
    }
    assert ask.warnings == aws.calls(BLOCKS) == []


def test_several_machines_are_scored_in_one_zone_and_each_type_alone(aws, ask):
    aws.scores = {EAST2: [2, 8, 5]}
    found = ask(machine() + machine(name=P4D), machines=8, **SPOT)
    assert (found[P5, EAST2].score.zone, found[P5, EAST2].score.level) == ("az2", "high")
    same = {"TargetCapacity": 8, "TargetCapacityUnitType": "units", "SingleAvailabilityZone": True}
    assert aws.calls(SCORES) == [{"InstanceTypes": [name], "RegionNames": [EAST2], **same} for name in (P4D, P5)]


def test_regions_go_sorted_in_tens_from_one_that_needs_no_opting_in_and_local_zones_stay_out(aws, ask):
    regions = ["af-south-1", *(f"eu-west-{number}" for number in range(1, 10)), EAST2]
    ask(machine(regions=[*reversed(regions), "us-east-1-atl-1"]), **SPOT)
    asked = [(home, arguments["RegionNames"]) for name, home, arguments in aws.asked if name == SCORES]
    assert asked == [("eu-west-1", regions[:10]), (EAST2, [EAST2])]


def test_ten_new_requests_a_day_are_made_across_runs_and_repeats_are_free(aws, ask):
    def types(first, last):
        return [offer for number in range(first, last) for offer in machine(name=f"x{number:02}.large")]

    ask(types(0, 6), **SPOT)
    ask.now += timedelta(hours=13)
    aws.asked.clear()
    found = ask(types(0, 12), **SPOT)
    assert len(aws.calls(SCORES)) == 10
    assert found["x11.large", EAST2].score is None
    assert "the day's new requests are used up" in ask.warnings[0]
    ask.now += timedelta(hours=13)
    assert all(one.score for one in ask(types(0, 12), **SPOT).values())


@pytest.mark.parametrize("code", ["MaxConfigLimitExceeded", "MaxConfigLimitExceededException"])
def test_aws_s_own_limit_stops_new_requests_for_a_day_but_not_repeats(aws, ask, code):
    ask(machine(), **SPOT)
    aws.refusals[SCORES] = code
    ask(machine(), machines=2, **SPOT)
    assert "takes no new request for a day" in ask.warnings[0]
    aws.refusals.clear()
    assert [bool(ask.one(machine(), machines=count, **SPOT).score) for count in (1, 2, 3)] == [True, False, False]
    ask.now += timedelta(hours=25)
    assert ask.one(machine(), machines=2, **SPOT).score


def test_a_throttled_score_is_tried_again_and_then_unknown(aws, ask, monkeypatch):
    monkeypatch.setattr("botocore.endpoint.time.sleep", lambda _: None)
    aws.refusals[SCORES] = "RequestLimitExceeded"
    assert (ask.one(machine(), **SPOT).score, len(aws.calls(SCORES))) == (None, 3)
    assert "RequestLimitExceeded" in ask.warnings[0]


@pytest.mark.parametrize(
    ("operation", "code", "remedy"),
    [
        (SCORES, "TargetCapacityLimitExceeded", "lower `machines`"),
        (SCORES, "TargetCapacityLimitExceededException", "lower `machines`"),
        (SCORES, "UnauthorizedOperation", "allow ec2:GetSpotPlacementScores"),
        (BLOCKS, "UnauthorizedOperation", "allow ec2:DescribeCapacityBlockOfferings"),
        (BLOCKS, "CapacityBlockDescribeLimitExceeded", "quota for Capacity Blocks is 0"),
        (BLOCKS, "InvalidParameterValue", "it sells no 1-day block of 1 p5.48xlarge"),
        (BLOCKS, "InvalidAction", "does not have the call"),
        ("GetServiceQuota", "AccessDeniedException", "allow servicequotas:GetServiceQuota"),
    ],
)
def test_a_refusal_is_a_warning_with_its_remedy_and_leaves_only_its_own_answer_unknown(
    aws, ask, operation, code, remedy
):
    aws.scores, aws.blocks, aws.quotas = {EAST2: 9}, {EAST2: [offering()]}, {"L-7212CCBC": 192}
    aws.refusals[operation] = code
    found = ask.one(machine())
    answers = {SCORES: found.obtainable("spot"), BLOCKS: found.obtainable("block")}
    answers["GetServiceQuota"] = found.within_quota("spot")
    assert answers == dict.fromkeys(answers, True) | {operation: None}
    [warning] = ask.warnings
    assert remedy in warning
    assert "123456789012" not in warning
    assert len(aws.calls(operation)) == 1


def test_without_credentials_nothing_is_asked_or_counted(ask, monkeypatch):
    monkeypatch.setattr("boto3.Session.get_credentials", lambda session: None)
    with pytest.raises(ProviderError, match="no AWS credentials were found; set AWS_PROFILE"):
        ask(machine())
    assert (ask.times, ask.server.requests) == ({}, [])


@pytest.mark.parametrize(("fee", "per_gpu"), [("1146", "5.97"), ("2728.00", "14.21")])
def test_a_block_s_fee_is_for_all_its_machines_and_hours(aws, ask, fee, per_gpu):
    aws.blocks[EAST2] = [offering(fee=fee)]
    [block] = ask.one(machine(), **ON_DEMAND).blocks
    assert (block.total, block.start, block.zone) == (Decimal(fee), START, "us-east-2a")
    assert round(block.total / block.machines / block.hours / 8, 2) == Decimal(per_gpu)
    assert aws.calls(SCORES) == []


def test_a_block_has_its_own_length_and_no_price_that_is_zero_or_foreign(aws, ask):
    aws.blocks[EAST2] = [offering(21.5, start=NOW), offering(fee="0"), offering(CurrencyCode="CNY")]
    found = ask.one(machine(), **ON_DEMAND).blocks
    assert [(block.hours, block.total) for block in found] == [(21.5, 1146), (24, None), (24, None)]


def test_a_block_in_segments_has_their_zones_dates_and_fees(aws, ask):
    fields = ("InstanceType", "AvailabilityZone", "StartDate", "EndDate", "UpfrontFee")
    parts = [offering(), offering(start=START + timedelta(days=1), AvailabilityZone="us-east-2b")]
    segments = [{name: part[name] for name in fields} for part in parts]
    mixed = [segments[0], segments[1] | {"InstanceType": P4D}]
    aws.blocks[EAST2] = [{"InstanceCount": 1, "CapacityBlockOfferingSegments": some} for some in (segments, mixed)]
    [block] = ask.one(machine(), **ON_DEMAND).blocks
    assert (block.hours, block.total, block.zone) == (48, 2292, "us-east-2a + us-east-2b")


@pytest.mark.parametrize(("hours", "days"), [(1, 1), (25, 2), (336, 14), (337, 21), (504, 21), (505, 28), (4368, 182)])
def test_a_block_lasts_whole_days_and_from_two_weeks_whole_weeks(hours, days):
    assert blocks.days_for(timedelta(hours=hours)) == days


@pytest.mark.parametrize(
    ("name", "entry", "why"),
    [
        (P5, {"for": "183d"}, "at most 182 days"),
        (P5, {"machines": 65}, "at most 64 machines"),
        ("g5.48xlarge", {}, "not sold in blocks"),
    ],
)
def test_a_block_that_cannot_exist_is_not_asked_for(aws, ask, name, entry, why):
    found = ask.one(machine(name=name), **ON_DEMAND, **entry)
    assert found.obtainable("block") is False
    assert [one.text for one in found.findings if isinstance(one, NoBlock)] == [why]
    assert aws.calls(BLOCKS) == []


def test_within_bounds_the_start_though_aws_takes_the_latest_end(aws, ask):
    late, few = offering(504, machines=8, start=NOW + timedelta(days=7, hours=23)), offering(504, machines=4)
    aws.blocks[EAST2] = [late, few]
    assert ask.one(machine(), **ON_DEMAND, machines=8, within="7d", **{"for": "20d"}).obtainable("block") is False
    wanted = {"InstanceType": P5, "InstanceCount": 8, "CapacityDurationHours": 504}
    assert aws.calls(BLOCKS) == [wanted | {"EndDateRange": NOW + timedelta(days=7 + 21 + 1)}]


def test_block_calls_are_two_seconds_apart_in_each_region_across_pages_and_runs(aws, ask):
    aws.blocks[EAST2] = [offering()] * 3
    ask(machine(regions=[EAST1, EAST2]), **ON_DEMAND)
    assert (len(aws.calls(BLOCKS)), ask.slept) == (3, [2])
    ask.now += timedelta(seconds=0.5)
    ask(machine(regions=[EAST1]), **ON_DEMAND)
    assert ask.slept == [2, 1.5]


def test_a_p_quota_of_96_vcpus_fits_one_p4d_and_no_p5(aws, ask):
    aws.quotas, aws.defaults = {"L-417A185B": 96}, {"L-7212CCBC": 384, "L-DA6814F2": 0}
    found = ask(machine() + machine(name=P4D, cpu=96))
    ways = ("on-demand", "spot", "block")
    assert [found[P5, EAST2].quota(way).machines for way in ways] == [0, 2, 0]
    assert [found[P4D, EAST2].within_quota(way) for way in ways] == [True, True, None]
    assert found[P4D, EAST2].quota("on-demand").text == "a limit of 96 P vCPUs"
    assert len(aws.calls("GetServiceQuota")) == 4


def test_p5_has_its_own_spot_quota_where_the_common_one_is_named_for_earlier_types(aws, ask):
    aws.quotas = {"L-7212CCBC": 768, "L-C4BD4855": 192}
    assert ask.one(machine(), **SPOT).quota("spot").machines == 4
    aws.quota_names["L-7212CCBC"] = "All P4, P3 and P2 Spot Instance Requests"
    assert ask.one(machine(), **SPOT).quota("spot").machines == 1


@pytest.mark.parametrize(
    ("name", "way", "code"),
    [
        ("g6e.xlarge", "on-demand", "L-DB2E81BA"),
        ("gr6.4xlarge", "spot", "L-3819A6DF"),
        ("vt1.3xlarge", "spot", "L-3819A6DF"),
        ("p6-b200.48xlarge", "spot", "L-7212CCBC"),
        ("trn1n.32xlarge", "on-demand", "L-2C3B7624"),
        ("p5en.48xlarge", "block", "L-4F9BB70B"),
        ("p4de.24xlarge", "block", None),
    ],
)
def test_a_type_has_its_family_s_quota(name, way, code):
    assert quotas.code_for(name, way) == code


def test_a_machine_with_a_price_may_be_offered_in_no_zone(aws, ask):
    aws.not_offered = {EAST1}
    assert [one.offered for one in ask(machine(regions=[EAST1, EAST2]), **SPOT).values()] == [False, True]
    assert {call["LocationType"] for call in aws.calls("DescribeInstanceTypeOfferings")} == {"availability-zone-id"}
