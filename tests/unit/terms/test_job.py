"""The arithmetic of a job. The prices are AWS's of April 2025 and GCP's of July 2026."""

from datetime import UTC, datetime, timedelta
from decimal import Decimal as D

import pytest

from gpuradar.terms.capacity import Block, Score
from gpuradar.terms.discounts import Discount, Discounts
from gpuradar.terms.job import Job, machines_for
from gpuradar.terms.option import length
from gpuradar.terms.pricing import Pricing
from gpuradar.terms.ranking import for_a_table, lowest_total, shortlist
from gpuradar.terms.term import Term
from tests.support.offers import gpu

NOW = datetime(2026, 11, 2, 11, 30, tzinfo=UTC)
P4D = gpu("32.7726", spot=False)


def term(purchase, hours, hourly, **fields):
    return Term("aws", "p4d.24xlarge", "us-east-1", purchase, hours, D(hourly), **fields)


ONE_YEAR, THREE_YEARS = term("reserved", 8760, "20.1754983"), term("reserved", 26280, "12.4989613")
FLEX = term("flex-start", 0, "10", most_hours=168)
CALENDAR = term("capacity-block", 0, "20", plan="calendar", least_hours=24, most_hours=2160)
SUSTAINED = term("on-demand", 0, "0.379998", plan="sustained-use")


def options(gpus, hours, *terms, per_day=24, offer=P4D, **more):
    return Pricing(Job(gpus, D(hours), D(per_day)), offer, terms, **more).options(NOW)


@pytest.mark.parametrize(
    ("gpus", "hours", "per_day", "plan", "totals"),
    [
        (16, 8760, 24, ONE_YEAR, ["574175.95", "353474.73"]),
        (8, 8760, 24, ONE_YEAR, ["287087.98", "176737.37"]),
        (8, 8760, 24, THREE_YEARS, ["287087.98", "328472.70"]),
        (8, 504, 24, ONE_YEAR, ["16517.39", "176737.37"]),  # its whole term
        (8, 8761, 24, ONE_YEAR, ["287120.75", "353474.73"]),  # a second term
        (8, 8760, 8, ONE_YEAR, ["95695.99", "176737.37"]),  # paid while idle
        (9, 4, 8, ONE_YEAR, ["262.18", "353474.73"]),  # four hours fit into one day's eight
        (8, 168, 24, FLEX, ["5505.80", "1680.00"]),
        (8, 168, 12, FLEX, ["2752.90", "840.00"]),
        (8, 169, 24, FLEX, ["5538.57"]),
        (8, 504, 8, FLEX, ["5505.80", "1680.00"]),  # each day is a run of its own
        (8, 23, 24, CALENDAR, ["753.77", "480.00"]),  # the shortest block, as on AWS
        (8, 36, 12, CALENDAR, ["589.91", "960.00"]),  # whole days, used or not
        (8, 2161, 24, CALENDAR, ["70821.59"]),
    ],
)
def test_totals_on_demand_and_under_a_term(gpus, hours, per_day, plan, totals):
    assert [str(option.total) for option in options(gpus, hours, plan, per_day=per_day)] == totals


@pytest.mark.parametrize(
    ("gpus", "cards", "machines"), [(64, 8, 8), (65, 8, 9), (1, 8, 1), (2, 0.5, None), (2, 1.5, None), (2, None, None)]
)
def test_machines_hold_whole_cards(gpus, cards, machines):
    assert machines_for(Job(gpus, D(1)), cards) == machines


def test_calendar_mode_holds_80_machines_and_starts_within_60_days():
    jobs = Job(640, D(24)), Job(641, D(24)), Job(8, D(24), start=NOW + timedelta(61))
    whys = [[why for _, why in Pricing(job, P4D, [CALENDAR]).unfit(NOW)] for job in jobs]
    assert whys == [[], ["it holds at most 80 machines"], ["it starts at most 60 days ahead"]]


def test_a_commitment_wins_above_its_share_of_the_on_demand_price():
    _, year, dear = options(8, 8760, ONE_YEAR, term("reserved", 8760, "33"))
    assert (round(year.break_even, 3), dear.break_even) == (D("0.616"), None)


def test_a_discount_lowers_on_demand_alone_and_so_raises_the_break_even():
    hourly, year = options(16, 8760, ONE_YEAR, discounts=Discounts([Discount(D("0.18"), {"provider": "aws"})]))
    assert (hourly.total, year.total, round(year.break_even, 3)) == (D("470824.28"), D("353474.73"), D("0.751"))
    assert (hourly.hourly, hourly.list_hourly) == (D("26.873532"), D("32.7726"))


def test_sustained_use_is_part_of_on_demand_and_of_what_a_commitment_has_to_beat():
    n1 = gpu("0.379998", spot=False, gpu_count=1)
    month, committed = options(1, 730, SUSTAINED, term("committed", 8760, "0.23939874"), offer=n1)
    assert (month.purchase, month.plan, month.total) == ("on-demand", "sustained-use", D("194.18"))
    assert round(committed.break_even, 3) == D("0.825")  # 63% of list: 0.25 + 0.2 + 0.15 + 0.075 x 0.4


def test_the_upfront_is_that_of_every_machine_and_term():
    _, paid = options(16, 17520, term("reserved", 8760, "10", upfront=D(87600)))
    assert (paid.terms, paid.upfront, paid.total) == (2, 350400, 350400)


def block(machines=2, start=1, hours=24, total="2292"):
    begin = NOW + timedelta(days=start)
    end = begin + timedelta(hours=hours)
    return Block("aws", "p4d.24xlarge", "us-east-1", machines, begin, end, total and D(total), NOW)


@pytest.mark.parametrize(
    ("found", "start", "why"),
    [
        (block(), None, None),
        (block(machines=1), None, "it has too few machines"),
        (block(hours=20.5), None, "it is shorter than the job"),
        (block(start=-1), None, "its start has passed"),
        (block(total=None), None, "its price is not known"),
        (block(), 2, "it ends too early"),
        (block(hours=48), 2, None),
        (block(start=5), 2, None),
    ],
)
def test_a_block_has_to_hold_the_whole_job(found, start, why):
    job = Job(16, D(24), start=start and NOW + timedelta(days=start))
    assert Pricing(job, P4D).misfit(found, NOW) == why


def test_a_block_costs_its_fee_over_its_own_hours_and_machines():
    pricing = Pricing(Job(8, D(24)), P4D, [CALENDAR])
    day, longer = pricing.in_block(block(1, total="1146")), pricing.in_block(block(hours=30))
    assert (day.total, round(day.price_per_gpu, 2)) == (1146, D("5.97"))
    assert (longer.total, longer.hourly, longer.machines, longer.spare_gpus) == (2292, D("38.2"), 2, 8)
    assert pricing.in_block(block(1, total=None)).total == 480


@pytest.mark.parametrize(("hours", "text"), [(26280, "3y"), (4380, "6mo"), (504, "3w"), (240, "10d"), (36, "36h")])
def test_a_length_is_written_in_its_largest_unit(hours, text):
    assert length(hours) == text


def test_a_table_puts_joined_machines_first_and_what_is_sold_out_last():
    offers = {
        "sold out": gpu(1, availability="unavailable"),
        "no fabric": gpu(2, instance_name="plain"),
        "fabric": gpu(8),
        "one machine": gpu(20, instance_name="large", gpu_count=16),
    }
    names = {options(16, 1, offer=offer)[0]: name for name, offer in offers.items()}
    assert [names[option] for option in for_a_table(names)] == ["fabric", "one machine", "no fabric", "sold out"]
    assert [names[option] for option in sorted(names, key=lowest_total)] == list(offers)


def test_commitments_far_longer_than_the_job_take_one_row():
    zones = [options(8, 504, ONE_YEAR, THREE_YEARS, offer=P4D._replace(zone=f"z{zone}")) for zone in range(9)]
    assert [option.term for option in shortlist([o for zone in zones for o in zone], 15)] == [None, "1y"]


def test_where_only_commitments_are_asked_for_each_kind_is_shown():
    zones = [options(8, 504, ONE_YEAR, THREE_YEARS, offer=P4D._replace(zone=f"z{zone}")) for zone in range(9)]
    reserved = [option for zone in zones for option in zone if option.purchase == "reserved"]
    assert [option.term for option in shortlist(reserved, 15)] == ["1y", "3y"]


def test_forty_zones_of_one_machine_crowd_out_no_way_to_buy_and_none_that_can_be_had():
    spot = [options(8, 8760, offer=gpu(5 + zone / 100, zone=f"z{zone}"))[0] for zone in range(40)]
    spot[30] = spot[30]._replace(score=Score("aws", "p4d.24xlarge", "us-east-1", 1, "high", "9/10", NOW))
    shown = shortlist([*spot, *options(8, 8760, ONE_YEAR, THREE_YEARS)], 15)
    ways = [(option.purchase, option.term or option.offer.zone) for option in shown]
    assert ways == [("spot", "z0"), ("spot", "z30"), ("reserved", "1y"), ("on-demand", ""), ("reserved", "3y")]
