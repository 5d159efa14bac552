import io
from decimal import Decimal

import pytest

from gpuradar.errors import InputError
from gpuradar.inputs import tables
from gpuradar.inputs.tables import CsvFile
from gpuradar.inputs.text import TextFile
from gpuradar.inputs.values import money


def table(text):
    return CsvFile(TextFile(io.BytesIO(text.encode()), "f", 2**23), ["gpu_name", "price"], ["time", "availability"])


def prices(text):
    return [(row.text("gpu_name"), row.amount("price", money)) for row in table(text).rows()]


@pytest.mark.parametrize(
    "text",
    [
        "gpu_name,price\nA,2.5\nB,1.125",
        "gpu_name;price\nA;2,5\nB;1,125\n",
        "gpu_name\tprice\nA\t$2.50\nB\t$1.125\n",
        "gpu_name | price\nA | 2.5\nB | 1.125\n",
        "sep=:\ngpu_name:price\nA:2.5\nB:1.125\n",
        'gpu_name,price\n"A" , "2,5" \nB,"1,125"\n',
        "GPU prices, by price\n\n GPU Name ,Price (USD)\n\nA,2.5\n,\n# a note\nB,1.125\n",
        'note,price,gpu_name,\n"two\nlines",2.5,A,\n,1.125,B,aside\n',
        "gpu_name,price\nA,2.5,\n\ufeffGPU_NAME,PRICE\nB,1.125\n",
    ],
)
def test_each_layout_gives_the_same_rows(text):
    assert prices(text) == [("A", Decimal("2.5")), ("B", Decimal("1.125"))]


def test_a_column_with_decimal_commas_groups_thousands_with_points():
    assert prices("gpu_name;price\nA;1.234\nB;2,5")[0] == ("A", 1234)


def test_rows_know_the_line_that_they_start_on():
    assert [row.line for row in table('title\ngpu_name,price,note\n\nA,1,"x\ny"\nB,2,\n').rows()] == [4, 6]


def test_an_absent_column_and_a_placeholder_hold_no_value():
    [row] = table("gpu_name,price,time\nA,1,N/A").rows()
    assert [row.has(column) for column in ("price", "time", "availability")] == [True, False, False]


@pytest.mark.parametrize(("proof", "month"), [("25/02/2024", 2), ("02/25/2024 1:00 PM", 1)])
def test_one_date_settles_the_order_for_its_column(proof, month):
    assert next(table(f"gpu_name,price,time\nA,1,01/02/2024\nA,1,{proof}").rows()).moment("time").month == month


@pytest.mark.parametrize(
    ("dates", "reason"),
    [(["01/02/2024", "03/04/2024"], "f:2: time: .* ambiguous"), (["25/02/2024", "02/25/2024"], "^f:3: .* on line 2")],
)
def test_dates_with_no_single_order_are_refused(dates, reason):
    with pytest.raises(InputError, match=reason):
        next(table("gpu_name,price,time\n" + "".join(f"A,1,{each}\n" for each in dates)).rows()).moment("time")


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        ("\n", "f is empty"),
        ("A,2.5", "no header row"),
        ("gpu_name,prize\n", "f:1: the column 'price' is missing. Rename 'prize'"),
        ("gpu_name,price (EUR)\n", "'price' is missing"),
        ("gpu_name,price,Price\n", "two columns"),
        ("gpu_name,price,availabilty\n", "Rename it 'availability'"),
        ("gpu_name,price\nA,2,50", "f:2: this row has 3 cells"),
        ("gpu_name,price,\nA,2,50", "f:2: this row has 3 cells"),
        ("gpu_name,price\nA", "f:2: price: the cell is empty"),
        ('gpu_name,price,note\nA,1,"open\nB,2,\n', "f:2: a quote"),
        ("gpu_name,price\n\x1b[0mA,1", "control character"),
        ("gpu_name;price\nA;1,234", "f:2: price: '1,234' is ambiguous"),
        ("gpu_name;price\nA;1.234", "f:2: price: '1.234' is ambiguous"),
        ("gpu_name\tprice\nA\t1.234\nB\t2,5\nC\t2.5", "ambiguous"),
    ],
)
def test_a_fault_is_refused_with_its_place(text, reason):
    with pytest.raises(InputError, match=reason):
        prices(text)


def test_too_many_lines_are_refused():
    with pytest.raises(InputError, match="limit of 2,500,000 lines"):
        table("\n" * (tables.MAX_LINES + 1))
