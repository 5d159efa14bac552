from datetime import timedelta

import pytest

from gpuradar.config.advice import advice
from gpuradar.config.loader import parse
from gpuradar.errors import InputError

ENTRY = "capacity: [{name: training, match: h100:8 us, machines: 8, for: 21d}]\n"


def test_an_entry_is_asked_hourly_and_a_rule_follows_all_unless_it_names_some():
    config = parse(ENTRY + "rules: [{name: a, when: capacity}, {name: b, when: capacity, entries: training}]", "f")
    [entry] = config.capacity
    assert (entry.machines, entry.length, entry.every) == (8, timedelta(days=21), timedelta(hours=1))
    assert [(rule.follows("training"), rule.follows("other")) for rule in config.rules] == [(True, True), (True, False)]


@pytest.mark.parametrize(("written", "hours"), [("1mo", 730), ("3 months", 2190), ("1y", 8760), ("1h30m", 1.5)])
def test_a_length_is_written_as_for_a_jobs_cost(written, hours):
    [entry] = parse(ENTRY.replace("21d", written), "f").capacity
    assert entry.length == type(entry).model_validate(entry.settings()).length == timedelta(hours=hours)


@pytest.mark.parametrize(
    ("text", "error"),
    [
        ("rules: [{name: a, when: capacity}]", "no `capacity` entry to follow. Add one"),
        (ENTRY + "rules: [{name: a, when: capacity, entries: trainng}]", "Did you mean 'training'"),
        (ENTRY + "rules: [{name: a, entries: training}]", "entries does nothing in a price_drop rule"),
        ("capacity: [{name: a, match: h100}, {name: a, match: a100}]", "another entry is already called 'a'"),
        ("capacity: [{name: a}]", "match"),
        ("capacity: [{name: a, match: {}}]", "which machines to ask about"),
        ("capacity: [{name: a, match: h100 lambdalabs}]", "use an in_stock rule"),
        ("capacity: [{name: a, match: h100, machines: 0}]", "a whole number of machines"),
        ("capacity: [{name: a, match: h100, machines: 1.5}]", "a whole number of machines"),
        ("capacity: [{name: a, match: h100, for: 6m}]", "m means minutes"),
        ("capacity: [{name: a, match: h100, every: 5m}]", "the shortest `every` is 15m"),
        ("capacity: [{name: a, match: h100, machine: 8}]", "Did you mean 'machines'"),
        ("capacity: [{name: a, match: h100, fro: 8d}]", "Did you mean 'for'"),
    ],
)
def test_a_slip_is_named(text, error):
    with pytest.raises(InputError, match=error):
        parse(text, "gpuradar.yaml")


def test_a_rule_whose_entry_cannot_be_asked_is_told_why():
    config = parse("capacity: [{name: a, match: h100 azure}]\nrules: [{name: r, when: capacity}]", "f")
    assert advice(config, ()) == [
        "rule r: none of its entries is asked on a cloud that it covers, so it cannot fire",
        "capacity entry a: azure is not asked until AZURE_SUBSCRIPTION_ID is set",
    ]
    assert advice(config, {"AZURE_SUBSCRIPTION_ID"}) == []
