"""A workload, and the memory that one worker needs for it."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal, NamedTuple, get_args

from gpuradar.errors import InputError
from gpuradar.inputs.spelling import did_you_mean, quoted
from gpuradar.sizing import quantities
from gpuradar.sizing.model import Model
from gpuradar.sizing.quantities import GIB

Task = Literal["inference", "lora", "full"]

DEFAULT_CONTEXT = 4096

_GPU_RUNTIME, _CPU_RUNTIME = GIB, GIB // 4  # for each process: the framework, and on a GPU its context and buffers
_PREFILL_TOKENS = 8192  # servers take a longer prompt in pieces
_LAYER_BYTES = 34  # activations for each token and hidden unit, with no attention matrix (arXiv 2205.05198)
_LOGIT_BYTES = 8  # the logits and their gradient, in fp32
_TRAINING_BYTES = 16  # weight, gradient, fp32 copy and Adam's two moments (arXiv 1910.02054)
_STATE_BYTES = 4  # a recurrent state is commonly kept in fp32
_LARGEST = 10**9


@dataclass(frozen=True)
class Workload:
    task: Task = "inference"
    context: int | None = None  # tokens in a sequence: by default 4,096, or the model's limit if that is less
    batch: int = 1  # sequences at once: for each worker in inference, for each GPU in training
    workers: int = 1  # independent copies of the model on one machine
    cpu: bool = False
    kv_dtype: str | None = None
    lora_rank: int = 16
    headroom: float = 0.1  # the share of memory that stays free

    def __post_init__(self) -> None:
        if self.task not in (tasks := get_args(Task)):
            hint = did_you_mean(str(self.task), tasks)
            raise InputError(f"{quoted(self.task)} is not a task.{hint} The tasks are {', '.join(tasks)}.")
        for name, least in (("context", 0), ("batch", 1), ("workers", 1), ("lora_rank", 1)):
            value = getattr(self, name)
            if not (isinstance(value, int) and least <= value <= _LARGEST) and (name, value) != ("context", None):
                raise InputError(f"{name} has to be a whole number from {least} to {_LARGEST:,}, not {quoted(value)}.")
        if not 0 <= self.headroom < 1:
            raise InputError("headroom has to be at least 0% and under 100%.")
        if self.kv_dtype is not None:
            quantities.dtype(self.kv_dtype)

    def tokens(self, model: Model) -> int:
        if self.context is not None:
            return self.context
        return min(DEFAULT_CONTEXT, model.architecture.max_context or DEFAULT_CONTEXT)


class Need(NamedTuple):
    """The memory that is needed, in bytes, by what it is for."""

    weights: float
    kv_cache: float = 0
    gradients: float = 0
    optimizer: float = 0
    activations: float = 0
    overhead: float = 0
    headroom: float = 0
    state: float = 0  # of Mamba and linear-attention layers

    @property
    def total(self) -> float:
        return sum(self)

    def times(self, factor: float) -> Need:
        return Need(*(part * factor for part in self))

    def to_json(self) -> dict[str, float]:
        """The parts and their total in GiB, the catalog's unit for memory."""
        return {name: round(part / GIB, 4) for name, part in (self._asdict() | {"total": self.total}).items()}


def need(model: Model, workload: Workload, gpus: int = 1) -> Need:
    """The memory that one worker needs in all, when it is split evenly over this many GPUs."""
    return _allowing((_inference if workload.task == "inference" else _training)(model, workload, gpus), workload, gpus)


def stage(model: Model, workload: Workload, gpus: int, share: float) -> Need:
    """The memory for inference on one machine of a pipeline, whose GPUs hold this share of the layers."""
    parts = _inference(model, workload, gpus)
    return _allowing(parts.times(share)._replace(activations=parts.activations), workload, gpus)


def _allowing(parts: Need, workload: Workload, gpus: int) -> Need:
    """The parts, with overhead and headroom."""
    parts = parts._replace(overhead=parts.overhead + (_CPU_RUNTIME if workload.cpu else gpus * _GPU_RUNTIME))
    return parts._replace(headroom=parts.total * workload.headroom / (1 - workload.headroom))


def _working_bytes(model: Model) -> int:
    """The bytes of one value in a computation. Quantised weights are computed with in 16 bits."""
    return 4 if model.dtype and model.dtype.bits == 32 else 2


def _inference(model: Model, workload: Workload, gpus: int) -> Need:
    shape, context, width = model.architecture, workload.tokens(model), _working_bytes(model)
    cached = quantities.dtype(workload.kv_dtype).bits / 8 if workload.kv_dtype else width
    in_flight = min(context * workload.batch, _PREFILL_TOKENS)
    return Need(
        weights=model.weights,
        kv_cache=gpus * shape.cached_values(context, gpus) * workload.batch * cached,
        activations=in_flight * shape.hidden * _LAYER_BYTES * width / 2,
        state=shape.state * workload.batch * _STATE_BYTES,
    )


def _training(model: Model, workload: Workload, gpus: int) -> Need:
    """The memory for training: fully sharded, with AdamW and gradient checkpointing."""
    shape, width = model.architecture, _working_bytes(model)
    if workload.task == "full":
        if model.dtype and model.dtype.quantised:
            raise InputError(f"{model.dtype.name} weights cannot be trained in full. Add --dtype bf16, or use LoRA.")
        trained = model.parameters
        weights = trained * width
    else:
        trained = shape.adapter_parameters(workload.lora_rank)
        weights = model.weights + trained * width
    per_token = shape.hidden * width * (shape.layers + _LAYER_BYTES / 2) + shape.vocabulary * _LOGIT_BYTES
    return Need(
        weights=weights,
        gradients=trained * width,
        optimizer=trained * (_TRAINING_BYTES - 2 * width),
        activations=gpus * workload.batch * workload.tokens(model) * per_token,
        # Each GPU gathers the whole of the layer that it is on, and of the next.
        overhead=gpus * 2 * weights / shape.layers if gpus > 1 else 0,
    )
