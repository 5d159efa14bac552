import hashlib
import json
import pickle
import typing

import pytest
from pydantic import TypeAdapter, ValidationError

from gpuradar import Filters, Offer, lean
from gpuradar.alerts.alert import StoredOffer
from gpuradar.offers.filters import NAMES
from tests.support.offers import gpu


def outcome(parse, data):
    try:
        return repr(parse(data))
    except (ValueError, RecursionError) as error:
        return type(error), str(error)


@pytest.mark.parametrize(
    "data",
    [
        '{"a":[1,2.50,1e999,-0,null,true,"é\\ud83d\\ude00"],"a":{}}'.encode(),
        b"[NaN,Infinity,-Infinity]",
        b" {} \n",
        "{}".encode("utf-8-sig"),
        "[1]".encode("utf-16-le"),
        *(b"", b"{", b"{}x", b'"\n"', b"[1,]", b'"\xff"', b"nan"),
        pytest.param(b"[" * 100_000, id="deep"),
        pytest.param(b"1" * 5000, id="long"),
    ],
)
def test_json_is_read_or_refused_as_json_does(data):
    assert outcome(lean.parse_json, data) == outcome(json.loads, data)


@pytest.mark.parametrize("built_in", [lean._BUILT_IN, "_no_such_module"])
@pytest.mark.parametrize("size", [0, 1000, 2**20])
def test_a_digest_is_hashlibs(monkeypatch, built_in, size):
    monkeypatch.setattr(lean, "_hashed", 0)
    monkeypatch.setattr(lean, "_BUILT_IN", built_in)
    assert lean.sha256(b"x" * size) == hashlib.sha256(b"x" * size).digest()


def test_an_offer_is_an_ordinary_named_tuple():
    assert Offer.__bases__ == (tuple,)
    assert tuple(typing.get_type_hints(Offer)) == Offer._fields == Offer.__match_args__
    assert pickle.loads(pickle.dumps(gpu())) == gpu()
    assert not hasattr(gpu(), "__dict__")


def test_a_stored_offer_with_an_unknown_availability_is_refused():
    with pytest.raises(ValidationError, match="no availability"):
        TypeAdapter(StoredOffer).validate_python(gpu()._asdict() | {"availability": "soon"})


def test_the_filters_are_those_of_their_type():
    assert (*NAMES, "allowed_flags") == tuple(Filters.__annotations__)
