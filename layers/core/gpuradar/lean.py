"""What a plain query needs of `typing`, `json` and `hashlib`, without importing them.

With the `re` and the OpenSSL that they load, they would take a quarter of a first query's time from a folder. A type
checker sees the real names.
"""

import sys
from collections import namedtuple
from types import SimpleNamespace

__all__ = ["TYPE_CHECKING", "Any", "NamedTuple", "parse_json", "sha256"]

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, NamedTuple
else:
    Any = object

    class _NamedTupleType(type):
        """Makes a class with annotated fields a named tuple. Its module must import `annotations` from `__future__`."""

        def __new__(cls, name, bases, body):
            fields = body["__annotations__"]
            made = namedtuple(name, fields, defaults=[body[field] for field in fields if field in body])
            made.__new__.__annotations__ = fields
            for member in body.keys() - fields.keys():
                setattr(made, member, body[member])
            return made

    NamedTuple = type.__new__(_NamedTupleType, "NamedTuple", (), {})

_AS_JSON_DOES = SimpleNamespace(
    strict=True, object_hook=None, object_pairs_hook=None, parse_float=float, parse_int=int, parse_constant=float
)
_BUILT_IN = "_sha2" if sys.version_info >= (3, 12) else "_sha256"
_WORTH_OPENSSL = 2**19  # bytes: past these, its faster hashing repays its loading
_hashed = 0


def parse_json(data: bytes) -> Any:
    """The same as `json.loads`, by the C scanner that it uses. Whatever that cannot read is left to `json` itself."""
    try:
        from _json import make_scanner

        text = data.decode()
        document, end = make_scanner(_AS_JSON_DOES)(text, 0)  # type: ignore[arg-type]
        if end == len(text):
            return document
    except Exception:  # the scanner is not documented, so nor are its errors
        pass
    import json

    return json.loads(data)


def sha256(data: bytes) -> bytes:
    """The SHA-256 digest. A process's first few come from the C module that `hashlib` itself falls back on."""
    global _hashed
    _hashed += len(data)
    try:
        module = __import__("hashlib" if _hashed > _WORTH_OPENSSL else _BUILT_IN)
    except ImportError:
        module = __import__("hashlib")
    return bytes(module.sha256(data).digest())
