"""Walks a metrics file's JSON, one series at a time."""

from collections.abc import Iterator
from typing import Any

from gpuradar.errors import InputError
from gpuradar.inputs import json_syntax
from gpuradar.inputs.json_stream import LONGEST_VALUE, JsonStream
from gpuradar.inputs.text import TextFile
from gpuradar.invoice.samples import SampleReader

MAX_SERIES = 1_000_000


class TooManySeriesError(InputError):
    """The walk stopped before the file's end."""


class MetricsJson:
    """A metrics file. `outline` is its JSON as far as `series` has read, with each list and object in it empty."""

    def __init__(self, text: TextFile) -> None:
        self.outline: Any = None
        self._samples = SampleReader()
        self._name, self._stream = text.name, JsonStream(text)
        self._count = 0

    def series(self) -> Iterator[tuple[str, int, Any]]:
        """Each item of each list in the file's object, with the list's key and its own index."""
        stream = self._stream
        if not (mark := stream.peek()):
            raise json_syntax.empty(self._name)
        if mark == "{":
            self.outline, in_lists = {}, 0
            for key in stream.members():
                if stream.peek() == "[":
                    self.outline[key], start = [], stream.offset
                    yield from self._items(key)
                    in_lists += stream.offset - start
                else:
                    self.outline[key] = {} if isinstance(value := stream.value(), dict) else value
                    del value
                if stream.offset - in_lists > LONGEST_VALUE:
                    raise stream.too_long("what is outside the lists of series")
        elif mark == "[":
            yield from self._items("")
        else:
            stream.value()
        stream.end()

    def _items(self, key: str) -> Iterator[tuple[str, int, Any]]:
        for index, _ in enumerate(self._stream.items()):
            self._count += 1
            if self._count > MAX_SERIES:
                raise TooManySeriesError(f"{self._name} is over the limit of {MAX_SERIES:,} series. Split it by day.")
            yield key, index, self._item()

    def _item(self) -> Any:
        stream = self._stream
        if stream.peek() != "{":
            return stream.value()
        start, series = stream.offset, {}
        for key in stream.members():
            value = self._samples.read(stream) if key == "values" else stream.value()
            if stream.offset - start > LONGEST_VALUE:
                raise stream.too_long("a series")
            series[key] = value
        return series
