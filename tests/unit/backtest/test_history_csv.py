import gzip
import tracemalloc
from datetime import UTC, datetime
from decimal import Decimal

import pytest

from gpuradar.backtest.history import read_history
from gpuradar.errors import InputError
from gpuradar.offers.offer import Offer
from tests.support.shared import shared_path

ROW = {
    "time": "2026-01-25T06:00:00Z",
    "provider": "aws",
    "instance_name": "p4d.24xlarge",
    "region": "us-east-1",
    "zone": "use1-az4",
    "spot": "true",
    "gpu_name": "A100",
    "gpu_count": "8",
    "gpu_memory": "40",
    "price": "13.47",
}
GPUS = {"gpu_count": 8, "gpu_name": "A100", "gpu_memory": 40, "gpu_vendor": "nvidia"}
OFFER = Offer("aws", "p4d.24xlarge", "us-east-1", Decimal("13.47"), True, "use1-az4", **GPUS)
TIME = datetime(2026, 1, 25, 6, tzinfo=UTC)


@pytest.fixture
def read(tmp_path):
    def read(*changes, delimiter=",", save=str.encode):
        rows = [ROW | change for change in changes]
        lines = [rows[0] if rows else ROW, *(row.values() for row in rows)]
        (tmp_path / "h.csv").write_bytes(save("\n".join(delimiter.join(line) for line in lines)))
        return list(read_history(tmp_path / "h.csv"))

    return read


def test_a_row_becomes_a_time_and_an_offer_gzipped_or_not(read):
    assert read({}) == read({}, save=lambda text: gzip.compress(text.encode())) == [(TIME, OFFER)]


def test_a_spreadsheet_export_gives_the_same_reading(read):
    cells = {"time": "25.01.2026 06:00", "provider": "AWS", "spot": "WAHR", "gpu_name": "a100", "price": "13,47 $"}
    assert read(cells, delimiter=";", save=lambda text: f"Prices\r\n\r\n{text}".encode("utf-16")) == [(TIME, OFFER)]


def test_readings_are_sorted_by_time_and_ties_keep_their_order(read):
    history = read({"price": "3"}, {"price": "1"}, {"price": "2", "time": "2026-01-25T06:30+01:00"})
    assert [offer.price for _, offer in history] == [2, 3, 1]


def test_the_other_columns_of_an_offer_are_read(read):
    cells = {"availability": "Available", "variant": "secure", "cpu": "96", "memory": "1.5TB", "cpu_arch": "x86_64"}
    [(_, offer)] = read(cells | {"spot": "On-Demand", "gpu_form": "sxm", "currency": "eur", "native_price": "12"})
    machine = OFFER._replace(availability="available", variant="secure", cpu=96, memory=1536, cpu_arch="x86")
    assert offer == machine._replace(spot=False, gpu_form="SXM", currency="EUR", native_price=12)


def test_an_unknown_gpu_keeps_its_name_and_a_cpu_machine_has_none(read):
    history = read({"gpu_name": "Zeta9", "gpu_count": ""}, {"gpu_name": "", "gpu_count": "0"})
    assert [(offer.gpu_name, offer.gpu_count) for _, offer in history] == [("Zeta9", None), (None, 0)]


@pytest.mark.parametrize(
    ("column", "cell"),
    [
        *[("price", cell) for cell in ("0", "-1.5", "NaN", "", "free", "€3")],
        *[("gpu_count", cell) for cell in ("0", "-8", "many")],
        ("gpu_name", ""),
        ("spot", "maybe"),
        ("time", "soon"),
        ("region", ""),
    ],
)
def test_a_bad_cell_is_refused_with_its_line_and_column(read, column, cell):
    with pytest.raises(InputError, match=f"h.csv:3: {column}: .*{cell}"):
        read({}, {column: cell})


def test_another_currency_needs_its_native_price(read):
    with pytest.raises(InputError, match="needs native_price"):
        read({"currency": "EUR"})


def test_a_header_alone_is_refused(read):
    with pytest.raises(InputError, match="no readings"):
        read()


def test_the_recorded_history_is_read_whole():
    history = read_history(shared_path("data/history/a100_spot.csv.gz"))
    assert len(history) == 23_032
    assert {offer.gpu_name for _, offer in history} == {"A100"}


@pytest.mark.parametrize(("column", "cell"), [("price", "9e24"), ("gpu_count", "1e-20")])
def test_a_number_that_no_offer_could_have_is_refused(tmp_path, column, cell):
    path = tmp_path / "history.csv"
    path.write_text(f"{','.join(ROW)}\n{','.join((ROW | {column: cell}).values())}\n")
    with pytest.raises(InputError, match=f":2: {column}: .*Check its digits"):
        read_history(path)


def test_a_reading_takes_under_200_bytes_of_memory(tmp_path):
    rows = [",".join(ROW), *[",".join(ROW.values())] * 3000]
    (tmp_path / "h.csv").write_text("\n".join(rows))
    tracemalloc.start()
    try:
        history = read_history(tmp_path / "h.csv")
        held, _ = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert held / len(history) < 200


def test_only_different_offers_count_towards_their_limit(read, monkeypatch):
    monkeypatch.setattr("gpuradar.backtest.history_csv.MAX_MACHINES", 2)
    converted = [{"currency": "EUR", "native_price": str(price)} for price in (1, 2, 3)]
    assert [offer.native_price for _, offer in read(*converted)] == [1, 2, 3]
    with pytest.raises(InputError, match=r":4: this is over the limit of 2 different offers.* Split it"):
        read({"zone": "a"}, {"zone": "b"}, {"zone": "c"})
