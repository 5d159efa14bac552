import json
import random
from datetime import UTC, date, datetime, timedelta, timezone
from decimal import Decimal

import gpuhunt
import pytest

import gpuradar
from gpuradar import Catalog, CatalogError, CatalogWarning, InputError
from gpuradar.catalog import layout, rows, versions
from gpuradar.catalog.offer_file import OfferFile
from gpuradar.offers.filters import Filter
from gpuradar.offers.offer import cheapest_first
from tests.support.offers import cpu, gpu
from tests.support.published import Store


def day(month, number, hour=12):
    return datetime(2025, month, number, hour, tzinfo=UTC)


@pytest.fixture
def store(tmp_path):
    return Store(tmp_path)


@pytest.fixture
def past(store, monkeypatch):
    monkeypatch.setattr(versions, "utcnow", lambda: day(12, 20))
    times = (day(10, 30), day(12, 1, 9), day(12, 1, 18), day(12, 10))
    return [store.publish(time, gpu(price), cpu()) for time, price in zip(times, (16, 8, 24, 12), strict=True)]


@pytest.mark.parametrize("variant", ["", 'needs "quotes", so is read the slower way'])
def test_a_query_gives_what_filtering_and_sorting_every_offer_would(store, variant):
    dice = random.Random(1)
    offers = [
        dice.choice((gpu, cpu))(
            dice.choice((1, 2, 2.5, 10)),
            provider=dice.choice(("aws", "oci", "gcp")),
            instance_name=f"{dice.choice('am')}{number}",
            region=dice.choice(("us-1", "eu-1")),
            zone=dice.choice(("", "a")),
            spot=dice.random() < 0.5,
            cpu=dice.choice((None, 2, 96)),
            variant=variant,
        )
        for number in range(300)
    ]
    store.publish(day(1, 1), *offers)
    choices = {
        "provider": ("AWS", ["oci", "gcp"]), "instance_name": ("a*",), "region": ("us-*",), "zone": ("a", ""),
        "spot": (True, False), "min_cpu": (2, 3), "gpu_name": ("a100",), "min_gpu_count": (0, 1), "variant": ("",),
        "min_price": (1, 2, 11), "max_price": (0.5, 2, 2.5), "max_price_per_gpu": (0.25,), "allowed_flags": ([],),
    }  # fmt: skip
    catalog = Catalog(store.folder)
    for _ in range(300):
        filters = {name: dice.choice(choices[name]) for name in dice.sample(sorted(choices), dice.randrange(4))}
        assert catalog.query(**filters) == sorted(Filter(**filters).select(offers), key=cheapest_first), filters


def test_a_file_that_is_out_of_order_loses_no_row_to_a_price_limit():
    table = OfferFile(rows.encode([gpu(9), gpu(8), gpu(7), gpu(1)]))
    assert table.select(Filter(max_price=7)) == [gpu(1), gpu(7)]


@pytest.mark.parametrize(
    ("old", "new"), [("true", "yes"), (",10,", ",ten,"), (",96,", ",x,"), (",SXM", ""), (",10,", ",nan,")]
)
def test_a_wrong_row_is_refused_even_if_no_query_would_return_it(old, new):
    with pytest.raises(ValueError, match=r"."):
        OfferFile(rows.encode([cpu(), gpu()]).replace(old, new))


def test_every_filter_of_gpuhunt_is_taken_with_its_enums(store):
    names = set(gpuhunt.Catalog.query.__annotations__) - {"return"}
    flagged = gpu(provider="oci")
    store.publish(day(1, 1), gpu(), flagged, cpu())
    catalog = Catalog(store.folder)
    assert len(catalog.query(**dict.fromkeys(names))) == 3
    enums = {"gpu_vendor": gpuhunt.AcceleratorVendor.NVIDIA, "cpu_arch": gpuhunt.CPUArchitecture.X86}
    assert catalog.query(**enums, allowed_flags={"oci-spot"}) == [gpu(), flagged]
    assert catalog.query(**enums, allowed_flags="not-oci-spot") == [gpu()]


def test_a_wrong_value_is_an_input_error(store, past):
    with pytest.raises(InputError, match="min_cpu takes a number"):
        Catalog(store.folder).query(min_cpu="many")


def test_changing_a_result_changes_no_later_one(store, past):
    catalog = Catalog(store.folder)
    catalog.query().clear()
    catalog.versions()[-1]["changed"].clear()
    assert (catalog.query(), catalog.versions()[-1]["changed"]) == ([cpu(), gpu(12)], {"aws": ["gpu"]})


@pytest.mark.parametrize(
    ("when", "number"),
    [
        *(
            (when, 2)
            for when in ("1 December", "as of Dec 1", "2025-12-01", "20251201", date(2025, 12, 1), "2 weeks ago")
        ),
        *((when, 1) for when in ("2025-12-01T09:00Z", "1 December 10am", day(12, 1, 17), "20251201T090000Z")),
        *((when, 0) for when in ("2025-12-01T00:00", "2025-11-15", "30d")),
        (datetime(2025, 12, 1, 19, tzinfo=timezone(timedelta(hours=2))), 1),
        *((when, 3) for when in ("latest", None, "yesterday", "now", "2999-01-01")),
    ],
)
def test_a_time_gives_the_version_then_in_force_and_a_bare_day_means_its_end(store, past, when, number):
    assert Catalog(store.folder, when).version == past[number]


@pytest.mark.parametrize(
    ("when", "error", "message"),
    [
        ("2025-01-01", CatalogError, "its first is of 2025-10-30"),
        ("20250101T000000.000000Z-abcdef", CatalogError, "has no version"),
        ("../latest", InputError, "not a date or time"),
        ("01/02/2025", InputError, "ambiguous"),
        (7, InputError, "a version is given by"),
    ],
)
def test_a_version_that_cannot_be_found_says_why(store, past, when, error, message):
    with pytest.raises(error, match=message):
        Catalog(store.folder, when)


def test_an_index_that_lags_or_is_lost_costs_a_reader_no_version(store, past):
    for month in ("2025-12", "2025-10"):
        store.blobs.delete(layout.index_key(month))
        assert [entry["version"] for entry in Catalog(store.folder).versions()] == past
    store.blobs.delete(layout.manifest_key(past[0]))
    with pytest.raises(CatalogError, match=r"2025-10\.json is missing or corrupt: `gpuradar repair`"):
        Catalog(store.folder).versions()


@pytest.mark.parametrize(
    "damage",
    [
        lambda m: m.update(providers=[]),
        lambda m: m.update(version=7),
        lambda m: m.update(months=None),
        lambda m: m["providers"].update(aws=None),
        lambda m: m["providers"]["aws"].update(collected_at="soon"),
        lambda m: m["providers"]["aws"].update(carried={"us-east-1": 3}),
        lambda m: m["providers"]["aws"]["files"].pop("cpu"),
        lambda m: m["providers"]["aws"]["files"]["gpu"].pop("sha256"),
    ],
)
def test_a_manifest_of_the_wrong_shape_is_corrupt(store, past, damage):
    manifest = json.loads(store.blobs.get(layout.LATEST))
    damage(manifest)
    store.blobs.put(layout.LATEST, json.dumps(manifest).encode())
    with pytest.raises(CatalogError, match=r"latest\.json is corrupt"):
        Catalog(store.folder)


def test_a_damaged_file_fails_the_queries_that_need_it_and_no_other(store, past):
    store.blobs.put(store.entries["aws"]["files"]["cpu"]["path"], b"damaged")
    assert Catalog(store.folder).query(gpu_name="A100") == [gpu(12)]
    with pytest.raises(CatalogError, match="checksum"):
        Catalog(store.folder).query()


def test_the_module_level_query_sees_a_new_version(store, past, monkeypatch):
    monkeypatch.setenv("GPURADAR_STORE", str(store.folder))
    assert gpuradar.query(gpu_name="A100") == [gpu(12)]
    store.publish(day(12, 11), gpu(5))
    assert gpuradar.query(gpu_name="A100") == [gpu(5)]


def test_everything_that_the_package_lists_can_be_imported():
    assert [getattr(gpuradar, name).__name__ for name in gpuradar.__all__] == gpuradar.__all__


def test_a_pinned_version_borrows_no_later_check(store, past):
    store.checked("aws", {"us-east-1": day(12, 15)})
    pins = (None, "2025-12-16", "2025-12-12", past[3], past[0])
    ages = [Catalog(store.folder, pin).checked_at(gpu()) for pin in pins]
    assert ages == [day(12, 15), day(12, 15), day(12, 10), day(12, 10), day(10, 30)]


def test_a_carried_region_keeps_its_own_age_when_the_status_is_of_no_use(store, past):
    manifest = json.loads(store.blobs.get(layout.LATEST))
    manifest["providers"]["aws"]["carried"] = {"us-east-1": "2025-11-01T12:00:00Z"}
    store.blobs.put(layout.LATEST, json.dumps(manifest).encode())
    store.blobs.put(layout.STATUS, b"<html>")
    catalog = Catalog(store.folder)
    with pytest.warns(CatalogWarning, match="status"):
        assert [catalog.checked_at(offer) for offer in (gpu(), gpu(region="other"))] == [day(11, 1), day(12, 10)]


def test_a_private_provider_is_as_old_as_its_last_success(store):
    store.publish(day(1, 1), gpu(provider="vastai"))
    store.checked("vastai", {}, last_success="2025-01-05T12:00:00Z")
    assert Catalog(store.folder).checked_at(gpu(provider="vastai")) == day(1, 5)


def test_a_diff_tells_changed_from_added_and_removed(store):
    old, new = gpu(region="old"), gpu(region="new")
    first = store.publish(day(1, 1), gpu(10), old, cpu())
    second = store.publish(day(1, 2), gpu(8), new, cpu())
    store.blobs.delete(store.entries["aws"]["files"]["cpu"]["path"])  # the same in both, so never read
    catalog = Catalog(store.folder)
    assert catalog.diff() == catalog.diff("2025-01-01", "latest") == (first, second, [new], [old], [(gpu(10), gpu(8))])
    assert (catalog.diff().changed[0].fields, catalog.diff().changed[0].price_change) == (["price"], Decimal("-0.2"))
    assert catalog.diff(max_price=9)[2:] == ([], [], [(gpu(10), gpu(8))])
    assert catalog.diff(b=first, gpu_name="A100")[:3] == (None, first, [old, gpu(10)])


def test_history_has_the_lowest_price_per_gpu_and_where_the_last_stands(store, past):
    found = Catalog(store.folder).history("2025-12-01T06:00", "2025-12-11T10:00")
    assert [(point.time, point.price) for point in found.points] == [
        (day(12, 1, 6), 2),
        (day(12, 1, 9), 1),
        (day(12, 1, 18), 3),
        (day(12, 10), 1.5),
    ]
    assert (found.low.version, found.high.version, found.current.version) == tuple(past[1:])
    assert found.cheaper_share == 9 / 244


def test_history_ends_at_a_pinned_version_has_gaps_and_can_be_thinned(store, past):
    def prices(pin=None, **options):
        return [point.price for point in Catalog(store.folder, pin).history(**options).points]

    assert prices(past[1]) == [2, 1]
    assert prices(max_price_per_gpu=2) == [2, 1, None, 1.5]
    assert prices(every=timedelta(days=1)) == [2, 3, 1.5]
    assert prices(instance_name="m5.large") == [Decimal("0.1")]
    with pytest.raises(InputError, match="after its end"):
        prices(since="2025-12-05", until="2025-12-01")


@pytest.mark.parametrize("name", ["東京", "a, quoted one"])
def test_a_file_of_many_pieces_is_read_whole_by_one_query_after_another(store, monkeypatch, name):
    monkeypatch.setattr("gpuradar.catalog.files._PLAIN_PIECE", 50)
    monkeypatch.setattr("gpuradar.catalog.files._PACKED_PIECE", 7)
    offers = [*(gpu(price, region=f"r{price}") for price in range(1, 20)), gpu(20, region=name)]
    store.publish(day(12, 1), *offers)
    catalog = Catalog(store.folder)
    assert catalog.query(max_price=5) == offers[:5]
    assert catalog.query(region=["r1", "r9"]) == [offers[0], offers[8]]
    assert catalog.query() == offers


@pytest.mark.parametrize(
    ("limit", "unit"),
    [
        ("files.MAX_BYTES", "bytes unpacked"),
        ("rows.MAX_ROWS", "rows"),
        ("offer_file.MAX_MACHINES", "kinds of machine"),
        ("reader.MAX_QUERY_ROWS", "rows for one query"),
    ],
)
def test_a_catalog_over_a_limit_is_refused_with_it(store, monkeypatch, limit, unit):
    store.publish(day(12, 1), *(gpu(region=f"r{cores}", cpu=cores) for cores in (1, 2, 3)))
    monkeypatch.setattr(f"gpuradar.catalog.{limit}", 2)
    with pytest.raises(CatalogError, match=f"is over the limit of 2 {unit}"):
        Catalog(store.folder).query(gpu_name="A100")


def test_a_file_that_could_not_be_read_is_not_written(store, monkeypatch):
    store.publish(day(12, 1), gpu())
    monkeypatch.setattr(rows, "MAX_ROWS", 1)
    with pytest.raises(CatalogError, match="over the limit"):
        store.publish(day(12, 1), gpu(), gpu(region="eu-west-1"))
    assert Catalog(store.folder).query() == [gpu()]
