from decimal import Decimal

import pytest

from gpuradar.terms.sustained import sustained_cost


def test_a_whole_month_of_an_n1_standard_8_costs_googles_figure():
    assert sustained_cost(Decimal("0.379998"), 730) == Decimal("194.178978")


@pytest.mark.parametrize(
    ("used", "billed"),
    [(0, "0"), (100, "100"), ("182.5", "182.5"), (365, "328.5"), ("547.5", "438"), (730, "511"), (8760, "6132")],
)
def test_each_quarter_of_a_month_costs_less_than_the_last(used, billed):
    assert sustained_cost(Decimal(1), Decimal(used)) == Decimal(billed)


def test_the_discount_starts_again_with_each_month():
    assert sustained_cost(Decimal(2), 730 + 100) == 2 * (511 + 100)


def test_part_time_use_earns_only_what_each_month_does():
    assert sustained_cost(Decimal(1), 4380, 8760) == 4380 * Decimal("0.9")
    assert sustained_cost(Decimal(1), 2190, 8760) == 2190
