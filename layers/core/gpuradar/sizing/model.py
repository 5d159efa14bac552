"""What we know of a model: from its files, its parameter count or its size."""

from __future__ import annotations

import math
import os
import re
from collections import Counter
from dataclasses import asdict, dataclass

from gpuradar.errors import InputError
from gpuradar.sizing import model_config, quantities
from gpuradar.sizing.architecture import Architecture, estimate
from gpuradar.sizing.checkpoint import Checkpoint, read_checkpoint
from gpuradar.sizing.folders import open_path
from gpuradar.sizing.model_config import ModelConfig
from gpuradar.sizing.quantities import Dtype

_ASSUMED_BITS = 16
_GGUF_BITS = 4.8  # about Q4_K_M, the commonest
_PACKED = ("I32", "U32", "U8")
_BOOKKEEPING = re.compile(r"scale|zero|g_idx|absmax|quant_map|quant_state|weight_shape|biases|SCB")


@dataclass(frozen=True)
class Model:
    parameters: int
    weights: int  # bytes, once loaded
    dtype: Dtype | None  # None when it is not known, which rules out no card
    architecture: Architecture
    notes: tuple[str, ...] = ()  # each assumption made

    def to_json(self) -> dict[str, object]:
        return {
            "parameters": self.parameters,
            "weight_bytes": self.weights,
            "dtype": self.dtype.name if self.dtype else None,
            "architecture": asdict(self.architecture),
        }


def describe(
    source: str | os.PathLike[str] | None = None,
    *,
    params: str | float | None = None,
    size: str | float | None = None,
    dtype: str | None = None,
) -> Model:
    """The model in a folder, a file or an `s3://` prefix. `params` and `size` replace what its weights say."""
    if params is not None and size is not None:
        raise InputError("give --params or --size, not both")
    if source is None and params is None and size is None:
        raise InputError("name a model: a folder, an s3:// prefix, --params 70B or --size 13GB")
    wanted = None if dtype is None else quantities.dtype(dtype)
    files = Checkpoint() if source is None else _read(os.fspath(source), params is None and size is None)
    config = model_config.read(files.config) if files.config else ModelConfig()
    notes = list(files.notes)
    if size is not None:
        weights, stored = quantities.size(size), wanted or config.dtype
        count = _count_in(weights, stored.bits if stored else _ASSUMED_BITS)
        notes.append(f"A size of {size} is read as {weights:,} bytes (GB is 10^9 bytes; GiB and no unit are 2^30).")
    elif params is not None or not files.size:
        count = quantities.parameters(params) if params is not None else _count_of(files, config, notes)
        stored = wanted or config.dtype or quantities.dtype("bf16")
        weights = _converted(count, stored, notes)
        if not wanted and not config.dtype:
            notes.append("The dtype is taken to be bf16. --dtype sets another.")
    else:
        count, stored = _measure(files, config)
        weights = files.size
        if wanted and (stored or config.architecture) and (stored is None or stored.bits != wanted.bits):
            weights = _converted(count, wanted, notes)
        elif wanted and not stored:  # it can only say what the file holds
            count = _count_in(weights, wanted.bits)
        stored = wanted or stored
    architecture = config.architecture or _estimate(count, files, notes)
    return Model(count, weights, stored, architecture, tuple(notes))


def _read(source: str, weights: bool) -> Checkpoint:
    if source.lower().startswith("s3://"):
        from gpuradar.sizing.s3_folder import open_prefix  # boto3 is slow to import

        return read_checkpoint(*open_prefix(source), weights=weights)
    return read_checkpoint(*open_path(source), weights=weights)


def _count_in(size: int, bits: float) -> int:
    return math.ceil(size * 8 / bits)


def _count_of(files: Checkpoint, config: ModelConfig, notes: list[str]) -> int:
    name = files.config.name if files.config else "config.json"
    if config.architecture is None:
        raise InputError(
            f"{name} does not give num_hidden_layers, hidden_size and num_attention_heads, and no weights were read. "
            "Add --params or --size."
        )
    notes.append(f"No weights were read, so the parameters are worked out from {name}, for the text model alone.")
    return config.architecture.parameters


def _converted(count: int, dtype: Dtype, notes: list[str]) -> int:
    if dtype.quantised:
        notes.append(f"Every weight is counted at {dtype.bits} bits. Scales and unquantised layers will add to that.")
    return math.ceil(count * dtype.bits / 8)


def _measure(files: Checkpoint, config: ModelConfig) -> tuple[int, Dtype | None]:
    """The parameter count, and the dtype that the files hold."""
    if files.opaque_size:
        stored = None if files.gguf else config.dtype
        if config.architecture and not stored:
            return config.architecture.parameters, None
        return _count_in(files.size, _GGUF_BITS if files.gguf else stored.bits if stored else _ASSUMED_BITS), stored
    bits = config.quantised_bits
    count = 0
    sizes: Counter[str] = Counter()
    for (_, name), tensor in files.tensors.items():
        sizes[tensor.dtype] += tensor.size
        if not (bits and _BOOKKEEPING.search(name)):
            count += tensor.size * 8 // bits if bits and tensor.dtype in _PACKED else tensor.elements
    return max(count, 1), config.dtype if bits else quantities.known_dtype(sizes.most_common(1)[0][0])


def _estimate(count: int, files: Checkpoint, notes: list[str]) -> Architecture:
    shape = estimate(count)
    why = "config.json describes no transformer" if files.config else "There is no config.json"
    notes.append(
        f"{why}, so the architecture is an estimate: that of {shape.like}, with {shape.layers} layers and "
        f"{shape.kv_heads} KV heads of {shape.head_size}. A model without GQA needs several times this KV cache."
    )
    return shape
