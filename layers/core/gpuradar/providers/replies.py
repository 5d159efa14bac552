"""Checks a reply's shape: a wrong envelope fails the scope, while a wrong row is only counted."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import Any, TypeVar

from pydantic import AliasPath, BaseModel, Field, ValidationError, create_model

from gpuradar.offers.collection import Reading
from gpuradar.offers.offer import Offer
from gpuradar.providers.errors import ProviderError
from gpuradar.providers.http import Reply

Parsed = TypeVar("Parsed", bound=BaseModel)
Value = TypeVar("Value")


def envelope(shape: type[Parsed], reply: Reply) -> Parsed:
    """The reply as `shape`. Give it `list[Any]` for its rows, and leave those to `read_rows`."""
    try:
        return shape.model_validate(reply.json())
    except ValidationError as error:
        raise ProviderError(f"{reply.where} answered in an unknown shape ({describe(error)})") from None


def value_at(reply: Reply, key: str, *deeper: str, kind: Any = list[Any]) -> Any:
    """The one value that is needed of a reply, by default a list of rows: `value_at(reply, "data", "gpus")`."""
    shape = create_model("Envelope", value=(kind, Field(validation_alias=AliasPath(key, *deeper))))
    return dict(envelope(shape, reply))["value"]


def check_total(reply: Reply, count: int, total: int) -> None:
    """Raise if a paged list ended at `reply` with fewer rows than it said it has."""
    if count < total:
        raise ProviderError(f"{reply.where} ended after {count} of {total} rows")


def readable(rows: Iterable[Any], read: Callable[[Any], Value]) -> tuple[list[Value], list[str]]:
    """What `read` makes of each row, and the fault of each row for which it raises ValueError."""
    good, bad = [], []
    for row in rows:
        try:
            good.append(read(row))
        except (ValueError, ArithmeticError) as error:
            bad.append(describe(error))
    return good, bad


def read_rows(rows: Iterable[Any], shape: type[Parsed], read: Callable[[Parsed], Iterable[Offer] | Reading]) -> Reading:
    """All the rows' offers. `read` gives a row's, as a Reading if it has rows of its own, or raises ValueError."""
    reading = Reading()
    for row in rows:
        try:
            found = read(shape.model_validate(row))
            reading.add(found if isinstance(found, Reading) else Reading(list(found)))
        except (ValueError, ArithmeticError) as error:
            reading.unreadable.append(describe(error))
    return reading


def describe(error: Exception) -> str:
    """The first fault in a line. Pydantic's own text quotes the input, which may echo a key."""
    if not isinstance(error, ValidationError):
        return str(error)
    first = error.errors()[0]
    message = first["msg"].partition(" or instance of ")[0]  # the name of our class tells the user nothing
    return f"{'.'.join(map(str, first['loc'])) or 'top level'}: {message}"
