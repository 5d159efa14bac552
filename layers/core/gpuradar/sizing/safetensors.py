"""Reads the header of a safetensors file: 8 bytes of length, then JSON.

The safetensors library maps a whole local file, so it cannot read S3 by range.
"""

from __future__ import annotations

import math
import re
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise
from typing import Any, NamedTuple

from gpuradar.errors import InputError
from gpuradar.inputs.documents import parse_json
from gpuradar.inputs.spelling import quoted
from gpuradar.sizing.folders import Folder

LONGEST_HEADER = 100_000_000  # the format's own limit
MAX_HEADER_BYTES = 64 * 2**20  # of all of a model's files
MAX_TENSORS = 500_000

_READERS = 8
_MOST_DIMENSIONS = 32
_DTYPE_BITS = re.compile(r"(?:BF|[FIUC])(\d{1,3})(?:_\w+)?")


class Tensor(NamedTuple):
    dtype: str
    elements: int
    start: int
    end: int

    @property
    def size(self) -> int:
        return self.end - self.start


class SafetensorsHeader(NamedTuple):
    tensors: dict[str, Tensor]
    complete: bool  # whether the file is long enough to hold them


def read_headers(folder: Folder, names: list[str], room: int = MAX_TENSORS) -> list[SafetensorsHeader]:
    """The headers of one model's files, which may hold `room` tensors in all."""
    with ThreadPoolExecutor(_READERS) as pool:
        lengths = list(pool.map(lambda name: _length(folder, name), names))
        if sum(lengths) > MAX_HEADER_BYTES:
            raise _too_large(folder, f"{MAX_HEADER_BYTES:,} bytes of headers")
        written = list(pool.map(lambda name, length: folder.read(name, 8, length), names, lengths))
    headers = []
    for name, data in zip(names, written, strict=True):  # one at a time, since parsing takes many times the bytes
        headers.append(_header(data, f"{folder.location}/{name}", folder.files[name]))
        if (room := room - len(headers[-1].tensors)) < 0:
            raise _too_large(folder, f"{MAX_TENSORS:,} tensors")
    return headers


def _too_large(folder: Folder, limit: str) -> InputError:
    return InputError(f"{folder.location} is over the limit of {limit}. Give --params or --size instead.")


def _length(folder: Folder, name: str) -> int:
    place, size = f"{folder.location}/{name}", folder.files[name]
    length = int.from_bytes(folder.read(name, 0, 8), "little") if size >= 8 else 0
    if length > LONGEST_HEADER:
        raise InputError(f"{place} is not a safetensors file: it claims a header of {length:,} bytes.")
    if size < 8 + length:
        raise InputError(f"{place} is cut short inside its header. Copy or download it again.")
    return length


def _header(data: bytes, place: str, size: int) -> SafetensorsHeader:
    try:
        entries = parse_json(data.decode(), f"the header of {place}").data
    except UnicodeDecodeError:
        entries = None
    if not isinstance(entries, dict):
        raise InputError(f"{place} is not a safetensors file: its header is not a JSON object.")
    tensors = {key: _tensor(entry, key, place) for key, entry in entries.items() if key != "__metadata__"}
    spans = sorted((tensor.start, tensor.end) for tensor in tensors.values() if tensor.size)
    if any(first[1] > second[0] for first, second in pairwise(spans)):
        raise InputError(f"{place} is damaged: two tensors claim the same bytes.")
    return SafetensorsHeader(tensors, complete=not spans or 8 + len(data) + spans[-1][1] <= size)


def _tensor(entry: Any, key: str, place: str) -> Tensor:
    match entry:
        case {"dtype": str(dtype), "shape": list(shape), "data_offsets": [start, end]} if (
            len(shape) <= _MOST_DIMENSIONS and all(map(_is_count, (*shape, start, end))) and start <= end
        ):
            tensor = Tensor(dtype, math.prod(shape), start, end)
            named = _DTYPE_BITS.fullmatch(dtype)
            # A dtype that is newer than this code still takes at least a bit.
            if tensor.elements * int(named[1]) == tensor.size * 8 if named else tensor.elements <= tensor.size * 8:
                return tensor
    raise InputError(f"{place} is damaged: the dtype, shape and offsets of {quoted(key)} are missing or disagree.")


def _is_count(value: object) -> bool:
    return type(value) is int and 0 <= value < 2**56
