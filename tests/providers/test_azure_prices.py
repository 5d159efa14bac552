from datetime import UTC, datetime
from decimal import Decimal

import pytest

from gpuradar.providers.azure import prices, sizes
from tests.support.network import NOW

A100 = "Standard_NC24ads_A100_v4"


def row(name=A100, price="3", **fields):
    return {
        "armSkuName": name,
        "skuName": name,
        "productName": "Virtual Machines Some Series",
        "armRegionName": "eastus",
        "type": "Consumption",
        "retailPrice": price,
        "unitOfMeasure": "1 Hour",
        "effectiveStartDate": "2026-01-01T00:00:00Z",
    } | fields


def read(*rows, now=NOW):
    return prices.read(rows, "eastus", now)


def offer_for(name):
    (offer,) = read(row(name)).offers
    return offer


def test_spot_and_on_demand_are_separate_offers_of_unknown_stock():
    offers = read(row(isPrimaryMeterRegion=False), row(price="1", skuName="NC24ads A100 v4 Spot")).offers
    assert [(o.spot, o.price, o.availability) for o in offers] == [(False, 3, "unknown"), (True, 1, "unknown")]


@pytest.mark.parametrize(
    "fields",
    [
        {"productName": "Virtual Machines NCads A100 v4 Series Windows"},
        {"productName": "Virtual Machines NCCadsv5 Srs Win"},
        {"productName": "Basv2 Series Cloud Services"},
        {"productName": "Eadsv5 Series CloudServices"},
        {"productName": "NDasr Series Dedicated Host"},
        {"productName": "Ddsv5 Series DedicatedHost"},
        {"armSkuName": "NDasrA100v4_Type1"},
        {"skuName": "NC24ads A100 v4 Low Priority"},
        {"type": "DevTestConsumption"},
        {"type": "Reservation"},
        {"tierMinimumUnits": 100},
        {"effectiveEndDate": "2026-07-31T23:59:00Z"},
        {"effectiveStartDate": "2026-09-01T00:00:00Z"},
    ],
)
def test_a_row_that_is_not_todays_linux_price_is_left_out_and_is_no_fault(fields):
    reading = read(row(**fields))
    assert (reading.offers, reading.unreadable) == ([], [])


@pytest.mark.parametrize(
    ("now", "price"), [(datetime(2026, 7, 31, 23, 59, 30, tzinfo=UTC), 5), (datetime(2026, 8, 1, tzinfo=UTC), 4)]
)
def test_one_price_is_in_force_at_every_second_of_a_month_change(now, price):
    old = row(price="5", effectiveEndDate="2026-07-31T23:59:00Z")
    new = row(price="4", effectiveStartDate="2026-08-01T00:00:00Z", effectiveEndDate="2026-08-31T23:59:00Z")
    assert [offer.price for offer in read(old, new, now=now).offers] == [price]


@pytest.mark.parametrize(
    "loser",
    [
        row(price="2"),
        row(price="9", effectiveStartDate="2025-01-01T00:00:00Z"),
        row(price="9", effectiveEndDate="2025-12-31T23:59:00Z"),
        row(price="0", effectiveStartDate="2026-08-01T00:00:00Z"),
        row(price="9", armSkuName=""),
    ],
)
def test_rows_for_one_offer_resolve_alike_in_any_order(loser):
    assert [o.price for o in read(row(), loser).offers] == [o.price for o in read(loser, row()).offers] == [3]


@pytest.mark.parametrize(
    "bad",
    [
        None,
        row(price="NaN"),
        row(price=None),
        row(unitOfMeasure="1/Month"),
        row(currencyCode="EUR"),
        row(armRegionName="westus"),
        row(effectiveStartDate="soon"),
    ],
)
def test_an_unreadable_row_is_counted_and_the_rest_are_read(bad):
    reading = read(bad, row())
    assert (len(reading.offers), len(reading.unreadable)) == (1, 1)


@pytest.mark.parametrize(
    ("arm", "sku", "name"),
    [
        ("Standard_E16-8as v5", "E16-8as v5", "Standard_E16-8as_v5"),
        ("Standard_NM16ads_MA35D ", "x", "Standard_NM16ads_MA35D"),
        ("", "NG8adsV620 Spot", "Standard_NG8ads_V620_v1"),
        (None, "NC36dsxlRTX6kv6", "Standard_NC36ds_xl_RTXPRO6000BSE_v6"),
        ("ARM_SKU_NAME_PLACEHOLDER", "D2s v5", "Standard_D2s_v5"),
    ],
)
def test_a_spaced_or_missing_name_is_restored(arm, sku, name):
    assert [offer.instance_name for offer in read(row(arm, skuName=sku)).offers] == [name]


def test_a_promotional_price_is_not_given_to_the_standard_size():
    assert read(row("", skuName="NC6", productName="Virtual Machines NC Promo Series")).offers == []


def test_nameless_rows_are_faults_only_when_they_are_the_majority():
    nameless = row("", skuName="Something")
    assert read(row(), nameless).unreadable == []
    assert len(read(row(), nameless, nameless).unreadable) == 2


@pytest.mark.parametrize(
    ("name", "count", "model", "memory"),
    [
        ("NV6ads_A10_v5", 1 / 6, "A10", 24),
        ("NV4as_v4", 1 / 8, "MI25", 16),
        ("NG8ads_V620_v1", 1 / 4, "V620", 32),
        ("NC72ds_xl_RTXPRO6000BSE_v6", 1 / 2, "RTXPRO6000", 96),
        ("ND96asr_v4", 8, "A100", 40),
        ("NC48ads_A100_v4", 2, "A100", 80),
        ("NC80adis_H100_v5", 2, "H100NVL", 94),
        ("ND96isr_H200_v5", 8, "H200", 141),
        ("ND96is_MI300X_v5", 8, "MI300X", 192),
        ("NP20s", 2, "U250", 64),
    ],
)
def test_a_size_has_its_cards(name, count, model, memory):
    offer = offer_for(f"Standard_{name}")
    assert (offer.gpu_count, offer.gpu_name, offer.gpu_memory) == (count, model, memory)


def test_a_grace_machine_is_arm_with_four_gpus():
    offer = offer_for("Standard_ND128isr_GB300_v6")
    assert (offer.gpu_count, offer.gpu_name, offer.cpu_arch) == (4, "GB300", "arm")


def test_a_slice_is_priced_per_whole_card():
    assert offer_for("Standard_NV6ads_A10_v5").price_per_gpu == Decimal(18)


def test_a_constrained_size_has_its_usable_vcpus_and_all_its_memory():
    offer = offer_for("Standard_E16-4s_v5")
    assert (offer.cpu, offer.memory, offer.gpu_count) == (4, 128, 0)


@pytest.mark.parametrize(
    ("name", "model"),
    [("Standard_ND48s_H200_v9", "H200"), ("Standard_ND96s_Z900_v9", "Z900"), ("Standard_NX8s_v9", "Standard_NX8s_v9")],
)
def test_an_unknown_accelerator_size_has_a_name_and_no_count(name, model):
    offer = offer_for(name)
    assert (offer.gpu_name, offer.gpu_count) == (model, None)


def test_an_unknown_cpu_size_has_empty_specs():
    offer = offer_for("Standard_D2s_v99")
    assert (offer.cpu, offer.memory, offer.cpu_arch, offer.gpu_count) == (None, None, None, 0)


def test_each_size_is_once_in_the_table_for_its_kind():
    cpu, gpu = ([row["name"] for row in sizes.rows_of(f"{kind}_sizes.csv")] for kind in ("cpu", "gpu"))
    assert len(cpu) + len(gpu) == len(sizes.table())
    assert all(map(sizes.is_accelerated, gpu))
    assert not any(map(sizes.is_accelerated, cpu))
