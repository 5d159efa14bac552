import json
import sys

import pytest

from gpuradar.catalog.exports.tables import table
from gpuradar.cli.output import print_json_list


@pytest.mark.parametrize("length", [0, 1, 2000, 4001])
@pytest.mark.parametrize("indent", [None, 2])
def test_a_list_of_any_length_prints_as_one_json_document(capsys, monkeypatch, length, indent):
    monkeypatch.setattr(sys.stdout, "isatty", lambda: bool(indent))
    items = [{"n": number} for number in range(length)]
    print_json_list(iter(items))
    assert capsys.readouterr().out == json.dumps(items, indent=indent) + "\n"


def test_a_list_that_fails_midway_prints_nothing(capsys):
    with pytest.raises(ZeroDivisionError):
        print_json_list(1 / number for number in range(5000, -1, -1))
    assert capsys.readouterr().out == ""


def test_a_long_table_keeps_every_row():
    assert table(["n"], ([str(n)] for n in range(5000))).decode().split() == ["n", *map(str, range(5000))]
