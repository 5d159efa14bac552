"""Reads rates.yaml: each service unit's size and price, month by month."""

from __future__ import annotations

import os
import re
from decimal import Decimal
from fractions import Fraction
from itertools import pairwise
from typing import Annotated, Any, NamedTuple

from pydantic import BaseModel, BeforeValidator, Field

from gpuradar.errors import InputError
from gpuradar.inputs.documents import read_yaml
from gpuradar.inputs.spelling import fold, quoted
from gpuradar.inputs.values import moment, money, number
from gpuradar.invoice import nerc

_FOREVER = "9999-12"
_RATE = re.compile(r".+surate")
_SIZE = re.compile(r"(vcpus|ram|gpus)in.+su")


class Size(NamedTuple):
    gpus: Fraction
    cpu: Fraction
    memory: Fraction  # bytes


def _month(value: object) -> str:
    if found := re.fullmatch(r"(\d{4})[-/.](0?[1-9]|1[0-2])", str(value).strip()):
        return f"{found[1]}-{int(found[2]):02}"
    raise InputError(f"{quoted(value)} is not a month. Write it like 2025-06.")


def _first_month(value: object) -> str:
    """The month in which a period starts. Its first day serves too, which a spreadsheet makes of `2025-06`."""
    try:
        day = moment(value)
    except InputError:
        return _month(value)
    return f"{day:%Y-%m}" if day.day == 1 else _month(value)


class _Period(BaseModel, extra="forbid"):  # a misspelt `until` would keep an old price in force
    value: Any
    start: Annotated[str, BeforeValidator(_first_month)] = Field(alias="from")
    until: Annotated[str, BeforeValidator(_month)] | None = None


class _NamedValue(BaseModel):
    name: str
    history: list[_Period]


class Rates:
    def __init__(self, path: str | os.PathLike[str]) -> None:
        self._document = read_yaml(path)
        self.name = self._document.name
        self.assumed: set[str] = set()  # the units whose size was taken from NERC's
        self._history: dict[str, list[tuple[str, str, Decimal]]] = {}
        for index, entry in enumerate(self._document.validate(list[_NamedValue])):
            key = fold(entry.name)
            if key in self._history:
                raise self._document.error((index, "name"), f"{quoted(entry.name)} is listed twice. Keep one.")
            if _RATE.fullmatch(key) or _SIZE.fullmatch(key):  # the file also holds storage prices and flags
                self._history[key] = self._periods(index, entry)

    def rate(self, unit: str, month: str) -> Decimal | None:
        return self._value(f"{unit} SU Rate", month)

    def mentions(self, unit: str) -> bool:
        return fold(f"{unit} SU Rate") in self._history or fold(f"vCPUs in {unit} SU") in self._history

    def require(self, month: str) -> None:
        if all(self._value(key, month) is None for key in self._history if _RATE.fullmatch(key)):
            raise InputError(
                f"{self.name} has no SU rate for {month}. Add one, such as 'CPU SU Rate', from that month."
            )

    def size(self, unit: str, month: str) -> Size | None:
        """The GPUs, CPU and memory in one unit, or None if it has neither a size nor a price that month."""
        names = {part: f"{part} in {unit} SU" for part in ("GPUs", "vCPUs", "RAM")}
        found: dict[str, Any] = {part: self._value(name, month) for part, name in names.items()}
        if missing := [name for part, name in names.items() if found[part] is None]:
            priced = self.rate(unit, month) is not None
            if priced and (unit not in nerc.UNITS or any(fold(name) in self._history for name in names.values())):
                raise InputError(f"{self.name} has no {quoted(missing[0])} for {month}. Add it beside the unit's rate.")
            if unit not in nerc.UNITS:
                return None
            found = next(size for size in nerc.UNITS[unit] if month <= size.get("until", _FOREVER))
            if unit not in nerc.PLACEHOLDERS:
                self.assumed.add(unit)
        if unit != nerc.CPU and not found["GPUs"]:
            raise InputError(f"{self.name}: {quoted(names['GPUs'])} is 0 in {month}, so it cannot bill a GPU.")
        return Size(Fraction(found["GPUs"]), Fraction(found["vCPUs"]), Fraction(found["RAM"]) * 2**20)

    def _value(self, name: str, month: str) -> Decimal | None:
        return next((value for start, end, value in self._history.get(fold(name), ()) if start <= month <= end), None)

    def _periods(self, index: int, entry: _NamedValue) -> list[tuple[str, str, Decimal]]:
        key, periods = fold(entry.name), []
        for at, period in enumerate(entry.history):
            place = (index, "history", at)
            try:
                value = money(period.value) if _RATE.fullmatch(key) else number(period.value)
            except InputError as error:
                raise self._document.error((*place, "value"), str(error)) from None
            if value < 0:
                raise self._document.error((*place, "value"), "this cannot be negative.")
            if value == 0 and key.startswith(("vcpusin", "ramin")):
                raise self._document.error((*place, "value"), "this has to be above 0.")
            if period.until and period.until < period.start:
                raise self._document.error((*place, "until"), f"{period.until} is before `from`, {period.start}.")
            periods.append((period.start, period.until or _FOREVER, value))
        for earlier, later in pairwise(sorted(periods)):
            if later[0] <= earlier[1]:
                problem = f"{quoted(entry.name)} has two values for {later[0]}. End the earlier one with `until`."
                raise self._document.error((index, "history"), problem)
        return periods
