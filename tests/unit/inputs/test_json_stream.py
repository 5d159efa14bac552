import io
import json

import pytest

from gpuradar.errors import InputError
from gpuradar.inputs import json_stream, text
from gpuradar.inputs.documents import parse_json
from gpuradar.inputs.json_stream import JsonStream
from gpuradar.inputs.text import TextFile

DOCUMENT = json.dumps({"a": [1, -2.5e30, {"b": 'é"🚀' * 5}, [], {}], "long": 10**40, "c": [True, None]}, indent=1)


@pytest.fixture(autouse=True)
def small_pieces(monkeypatch):
    monkeypatch.setattr(text, "PIECE", 4)
    monkeypatch.setattr(json_stream, "PIECE", 1)


def walk(stream):
    if stream.peek() == "{":
        return {key: walk(stream) for key in stream.members()}
    return [walk(stream) for _ in stream.items()] if stream.peek() == "[" else stream.value()


def streamed(written):
    stream = JsonStream(TextFile(io.BytesIO(written.encode()), "f"))
    data = walk(stream)
    stream.end()
    return data


def outcome(read, written):
    try:
        return read(written)
    except InputError as error:
        return str(error)


@pytest.mark.parametrize("slip", ["", "x", '"', " 1", None])
def test_a_slip_anywhere_gives_the_same_data_or_error_as_parsing_the_whole(slip):
    for at in range(1, len(DOCUMENT) - 1, 2):
        written = DOCUMENT[:at] + ("" if slip is None else slip + DOCUMENT[at + 1 :])
        assert outcome(streamed, written) == outcome(lambda whole: parse_json(whole, "f").data, written)


def test_a_key_that_is_set_twice_is_refused():
    with pytest.raises(InputError, match="'a' is set twice"):
        streamed('{"a": 1, "a": 2}')


def test_a_value_may_be_as_long_as_the_limit_and_no_longer(monkeypatch):
    monkeypatch.setattr(json_stream, "LONGEST_VALUE", 100)
    assert streamed(json.dumps(["a" * 98] * 3)) == ["a" * 98] * 3
    with pytest.raises(InputError, match="f:2: a value is over the limit of 100 characters"):
        streamed(json.dumps(["a" * 200], indent=1))
