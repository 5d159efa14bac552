import pytest

from gpuradar.sizing import Workload, describe, fit
from tests.support.models import Listed, shape, write
from tests.support.offers import cpu, gpu

SMALL, LARGE = describe(params="8B"), describe(params="70B")


def machine(name, count, memory, price=1, **fields):
    return gpu(price, instance_name=f"{count}x{name}", gpu_name=name, gpu_count=count, gpu_memory=memory, **fields)


def names(result):
    return [placed.offer.instance_name for placed in result.offers]


FLEET = Listed(
    machine("H100", 8, 80, 120), machine("H100", 2, 80, 5), machine("H100", 1, 80, 3), machine("L4", 1, 24, 1), cpu()
)


def test_offers_come_cheapest_first_on_the_fewest_gpus_and_no_budget_is_no_limit():
    result = fit(FLEET, LARGE)
    assert [(each.offer.price, each.gpus_used) for each in result.offers] == [(5, 2), (120, 2)]
    assert (result.reason, result.left_out) == (None, {"too_small": 2})


def test_a_budget_keeps_the_cheapest_and_includes_its_own_price():
    assert names(fit(FLEET, SMALL, budget=3)) == ["1xL4", "1xH100"]


@pytest.mark.parametrize(
    ("params", "given", "reason", "nearest"),
    [
        ("70B", {"budget": "$4"}, "budget", "2xH100"),
        ("70B", {"max_price": 4}, "budget", "2xH100"),
        ("405B", {"budget": 0.1}, "size", "8xH100"),
        ("405B", {"gpu_name": "L4"}, "size", "8xH100"),
        ("70B", {"gpu_name": "L4", "budget": 0.1}, "filters", "2xH100"),
        ("8B", {"region": "nowhere"}, "filters", "1xL4"),
    ],
)
def test_the_true_cause_is_blamed_and_the_nearest_offer_named(params, given, reason, nearest):
    result = fit(FLEET, describe(params=params), **given)
    assert (result.offers, result.reason, result.nearest.offer.instance_name) == ([], reason, nearest)
    assert reason in result.message
    assert nearest in result.message


def test_a_catalog_with_no_gpus_is_not_blamed_on_the_model():
    assert fit(Listed(cpu()), SMALL).reason == "catalog"


def test_inference_uses_only_gpu_counts_that_divide_the_heads(tmp_path):
    model = describe(write(tmp_path, {"config.json": shape(28, 3584, 28, 4, 18944, 152064)}), size="100GiB")
    result = fit(Listed(machine("L4", 8, 24)), model)
    assert (result.reason, result.nearest.gpus_used) == ("size", 4)
    assert "4 of its GPUs" in result.message


def test_training_is_sharded_over_any_count():
    three = Listed(machine("H100", 3, 80))
    assert fit(three, describe(params="10B"), Workload("full")).best.gpus_used == 3
    assert fit(three, describe(params="90B")).reason == "size"


def test_a_fraction_of_a_card_has_that_fraction_of_its_memory():
    result = fit(Listed(machine("A10", 1 / 6, 24), machine("A10", 0.5, 24)), describe(params="3B"))
    assert [(each.gpus_used, each.capacity / 2**30) for each in result.offers] == [(0.5, 12)]


@pytest.mark.parametrize(
    ("count", "memory", "workers", "used"), [(1, 80, 4, 1), (1, 80, 5, None), (4, 24, 4, 4), (3, 30, 4, None)]
)
def test_each_worker_is_a_whole_copy_that_may_share_a_card(count, memory, workers, used):
    result = fit(Listed(machine("H100", count, memory)), SMALL, Workload(workers=workers))
    assert [each.gpus_used for each in result.offers] == ([used] if used else [])


def test_the_cpu_mode_needs_ram_for_every_worker():
    fleet = Listed(cpu(1, memory=8), cpu(2, memory=32), cpu(0.5, memory=None), gpu())
    cheapest = [fit(fleet, describe(size=4), Workload(cpu=True, workers=n)).best.offer.memory for n in (1, 4)]
    assert cheapest == [8, 32]


@pytest.mark.parametrize(
    ("dtype", "cards"),
    [("fp16", "A100 L4 MI210 V100"), ("bf16", "A100 L4 MI210"), ("fp8", "A100 L4"), ("fp32", "A100 K80 L4 MI210 V100")],
)
def test_cards_too_old_for_the_dtype_are_left_out(dtype, cards):
    fleet = Listed(*(machine(name, 1, 24) for name in ("K80", "V100", "A100", "L4", "MI210")))
    assert [each.offer.gpu_name for each in fit(fleet, describe(params="1B", dtype=dtype)).offers] == cards.split()


def test_the_dtype_is_blamed_when_only_old_cards_have_the_memory():
    assert fit(Listed(machine("V100", 1, 32)), SMALL).reason == "dtype"


def test_other_accelerators_count_only_when_named_and_fpgas_never():
    fleet = Listed(machine("Inferentia2", 1, 32), machine("VU47P", 1, 80))
    assert fit(fleet, SMALL).left_out == {"not_a_gpu": 2}
    assert names(fit(fleet, SMALL, gpu_name=["Inferentia2", "VU47P"])) == ["1xInferentia2"]


def test_offers_with_unknown_specs_are_counted_and_never_listed():
    result = fit(Listed(machine("H100", None, 80), machine("A100", 1, None), machine("Mystery", 1, 99)), SMALL)
    assert (result.offers, result.left_out) == ([], {"unknown_specs": 3})


def test_sold_out_offers_are_listed_only_when_asked_for():
    fleet = Listed(machine("H100", 1, 80, availability="unavailable"))
    assert fit(fleet, SMALL).reason == "stock"
    assert names(fit(fleet, SMALL, availability="unavailable")) == ["1xH100"]


@pytest.mark.parametrize(("dtype", "older"), [("fp8", "A100"), ("fp4", "A100, H100"), ("int4", None)])
def test_cards_that_only_hold_the_dtype_fit_with_a_note(dtype, older):
    result = fit(Listed(*(machine(name, 1, 80) for name in ("A100", "H100", "B200"))), describe(size=9, dtype=dtype))
    assert len(result.offers) == 3
    noted = [note.partition(f", {dtype}")[0] for note in result.notes if "weight-only" in note]
    assert noted == ([f"On {older}"] if older else [])


P4D, P5 = gpu(10), gpu(16, instance_name="p5.48xlarge", gpu_name="H100", gpu_memory=80)
JOINED = Listed(P4D, P5, machine("H100", 8, 80, 1))  # the last has no fabric


@pytest.mark.parametrize(
    ("params", "task", "expected"),
    [
        ("405B", "inference", [("p4d.24xlarge", 3, 30), ("p5.48xlarge", 2, 32)]),
        ("1T", "inference", [("p5.48xlarge", 4, 64), ("p4d.24xlarge", 7, 70)]),
        ("70B", "full", [("p5.48xlarge", 3, 48), ("p4d.24xlarge", 6, 60)]),
    ],
)
def test_what_no_machine_holds_gets_the_fewest_on_a_fabric_by_their_total_price(params, task, expected):
    result = fit(JOINED, describe(params=params), Workload(task))
    assert [(each.offer.instance_name, each.machines, each.hourly) for each in result.clusters] == expected
    assert all(each.need.total <= each.capacity for each in result.clusters)
    assert f"{expected[0][1]} machines joined by EFA" in result.message


def test_a_budget_is_for_all_the_machines():
    within, over = (fit(JOINED, describe(params="405B"), budget=budget) for budget in (31, 29))
    assert [each.hourly for each in within.clusters] == [30]
    assert not over.clusters
    assert over.message.endswith("That is over the budget.")


def test_filters_are_kept_by_the_machines_that_are_joined():
    fleet, model = Listed(P4D, P5, machine("L4", 8, 24), machine("MI300X", 8, 192)), describe(params="405B")
    result = fit(fleet, model, gpu_name="H100")
    assert (result.reason, [each.machines for each in result.clusters]) == ("filters", [2])
    assert "Or it takes 2 machines" in result.message
    assert "Without the filters, it takes 4 machines" in fit(fleet, describe(params="1T"), gpu_name="L4").message


def test_sold_out_machines_are_not_joined():
    assert not fit(Listed(gpu(availability="unavailable")), describe(params="405B")).clusters
