"""What we know of a model: from its files, its parameter count or its size."""

from __future__ import annotations

import math
import os
import re
from collections import Counter
from dataclasses import dataclass

from gpuradar.errors import InputError
from gpuradar.inputs.spelling import quoted
from gpuradar.sizing import model_config, quantisation, quantities
from gpuradar.sizing.architecture import Architecture, Doubt
from gpuradar.sizing.checkpoint import Checkpoint, read_checkpoint
from gpuradar.sizing.folders import names_a_hub_model, open_path
from gpuradar.sizing.model_config import ModelConfig, estimate
from gpuradar.sizing.quantities import Dtype
from gpuradar.wording import first_few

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
    doubts: tuple[str, ...] = ()  # why the figures may be far off; these are among the notes too

    def to_json(self) -> dict[str, object]:
        return {
            "parameters": self.parameters,
            "weight_bytes": self.weights,
            "dtype": self.dtype.name if self.dtype else None,
            "architecture": self.architecture.to_json(),
            "doubts": list(self.doubts),
        }


def describe(
    source: str | os.PathLike[str] | None = None,
    *,
    params: str | float | None = None,
    size: str | float | None = None,
    dtype: str | None = None,
) -> Model:
    """The model that a hub name, a path or an `s3://` prefix names. `params` and `size` replace its weights."""
    if params is not None and size is not None:
        raise InputError("give --params or --size, not both")
    if source is None and params is None and size is None:
        raise InputError("name a model: org/name, a folder, an s3:// prefix, --params 70B or --size 13GB")
    wanted = None if dtype is None else quantities.dtype(dtype)
    files = Checkpoint() if source is None else _read(os.fspath(source), params is None and size is None)
    config = model_config.read(files.config, files.quantiser) if files.config else ModelConfig()
    notes, worked_out = list(files.notes), params is None and size is None and not files.size
    reasons = [each for each in config.doubts if worked_out or each.about == "cache"]
    if size is not None:
        weights, stored = quantities.size(size), wanted or config.dtype
        count = _count_in(weights, stored.bits if stored else _ASSUMED_BITS)
        notes.append(f"A size of {size} is read as {weights:,} bytes (GB is 10^9 bytes; GiB and no unit are 2^30).")
    elif params is not None or not files.size:
        count = quantities.parameters(params) if params is not None else _count_of(files, config, notes)
        stored = wanted or config.dtype or quantities.dtype(config.usual_dtype)
        weights = _weights(count, stored, config, notes, reasons)
        reasons += [each for each in config.doubts if each.about == "bytes" and not wanted]
        if not wanted and not config.dtype:
            notes.append(f"The dtype is taken to be {stored.name}. --dtype sets another.")
    else:
        count, stored = _measure(files, config)
        weights = files.size
        if wanted and (stored or config.architecture) and (stored is None or stored.bits != wanted.bits):
            weights = _weights(count, wanted, config, notes, reasons)
        elif wanted and not stored:  # it can only say what the file holds
            count = _count_in(weights, wanted.bits)
        stored = wanted or stored
    architecture = config.architecture or _estimate(count, files, notes)
    doubts = files.doubts + ([_doubt(files.config.name, reasons, worked_out)] if files.config and reasons else [])
    return Model(count, weights, stored, architecture, (*notes, *doubts), tuple(doubts))


def _doubt(name: str, reasons: list[Doubt], worked_out: bool) -> str:
    texts = dict.fromkeys(each.text for each in reasons)
    remedy = " The model's folder, its hub name or --params would settle the count." * worked_out
    return f"The size is in doubt: {name} has {'; and '.join(texts)}.{remedy}"


def _read(source: str, weights: bool) -> Checkpoint:
    if source.lower().startswith("s3://"):
        from gpuradar.sizing.s3_folder import open_prefix  # boto3 is slow to import

        return read_checkpoint(*open_prefix(source), weights=weights)
    if not names_a_hub_model(source):
        return read_checkpoint(*open_path(source), weights=weights)
    try:
        from gpuradar.sizing.hub_folder import open_model
    except ImportError:
        raise InputError(
            f"{quoted(source)} is no folder or file here. A hub model needs the extra gpuradar[hub]: "
            "run `pip install -U huggingface_hub`."
        ) from None
    return read_checkpoint(*open_model(source), weights=weights)


def _count_in(size: int, bits: float) -> int:
    return math.ceil(size * 8 / bits)


def _count_of(files: Checkpoint, config: ModelConfig, notes: list[str]) -> int:
    name = files.config.name if files.config else "config.json"
    if config.architecture is None:
        raise InputError(
            f"{name} does not give num_hidden_layers, hidden_size and num_attention_heads, and no weights were read. "
            "Add --params or --size."
        )
    if keys := config.hidden_experts:
        raise InputError(
            f"{name} tells of experts in keys that are not understood ({first_few(keys, 5)}), so the parameters "
            "cannot be worked out. Add --params with the total, or --size."
        )
    notes.append(f"No weights were read, so the parameters are worked out from {name}.")
    if config.predicts_ahead:
        notes.append("The layers for multi-token prediction are not counted. Speculative decoding loads them too.")
    return config.architecture.parameters


def _weights(count: int, dtype: Dtype, config: ModelConfig, notes: list[str], doubts: list[Doubt]) -> int:
    """The bytes of `count` parameters in a dtype, with scales and 16-bit modules where the layers are known."""
    shape = config.architecture
    if not dtype.quantised:
        return count * dtype.bits // 8
    if shape is None:
        notes.append(f"Every weight is counted at {dtype.bits} bits. Scales and unquantised layers will add to that.")
        return math.ceil(count * dtype.bits / 8)
    packed = config.quantisation
    if packed is None or packed.dtype != dtype:
        packed = quantisation.usual(dtype)
        notes.append(f"The linear layers are counted in {dtype.name} with their scales, and the embeddings in 16 bits.")
    size = packed.size(shape.matrices, doubts)
    if count <= shape.parameters:
        return size * count // shape.parameters or 1
    return size + math.ceil((count - shape.parameters) * (packed.main.bits + packed.main.scales) / 8)


def _measure(files: Checkpoint, config: ModelConfig) -> tuple[int, Dtype | None]:
    """The parameter count, and the dtype that the files hold."""
    if files.opaque_size:
        stored = None if files.gguf else config.dtype
        if files.parameters:
            return files.parameters, None
        if config.architecture and not config.doubts and (not stored or stored.quantised):
            return config.architecture.parameters, stored
        return _count_in(files.size, _GGUF_BITS if files.gguf else stored.bits if stored else _ASSUMED_BITS), stored
    bits = config.quantisation.main.bits if config.quantisation else None
    count = 0
    sizes: Counter[str] = Counter()
    for (_, name), tensor in files.tensors.items():
        sizes[tensor.dtype] += tensor.size
        if not (bits and _BOOKKEEPING.search(name)):
            packed = tensor.dtype in _PACKED or (tensor.dtype == "I8" and "experts" in name)
            count += int(tensor.size * 8 // bits) if bits and packed else tensor.elements
    return max(count, 1), config.dtype if bits else quantities.known_dtype(sizes.most_common(1)[0][0])


def _estimate(count: int, files: Checkpoint, notes: list[str]) -> Architecture:
    shape = estimate(count)
    why = "config.json describes no transformer" if files.config else "There is no config.json"
    notes.append(
        f"{why}, so the architecture is an estimate: that of {shape.like}, with {shape.layers} layers and "
        f"{shape.kv_heads} KV heads of {shape.head_size}. A model without GQA needs several times this KV cache."
    )
    return shape
