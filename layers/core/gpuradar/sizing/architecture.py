"""The shape of a model: its matrices, and what its layers remember."""

from __future__ import annotations

import math
from dataclasses import dataclass, field, fields
from functools import cached_property
from typing import Literal, NamedTuple

_ESTIMATED_SPLITS = (1, 2, 4, 8, 16)


class Doubt(NamedTuple):
    text: str  # completes "config.json has ..."
    about: Literal["parameters", "bytes", "cache"] = "parameters"


class Matrix(NamedTuple):
    name: str  # as in a checkpoint, for a quantisation's patterns to match. Expert 0 stands for all
    rows: int
    columns: int
    copies: int = 1
    linear: bool = True  # False for what quantisers and LoRA leave alone: embeddings, routers, norms

    @property
    def parameters(self) -> int:
        return self.rows * self.columns * self.copies


class Cache(NamedTuple):
    """What a layer keeps of the tokens before."""

    width: int  # values for each head and entry
    heads: int = 1  # GPUs divide the heads, and copy a head that they cannot divide
    window: int = 0  # only this many tokens are kept; 0 for all
    ratio: int = 1  # tokens that are compressed into one entry

    def values(self, context: int, gpus: int) -> int:
        entries = math.ceil(min(context, self.window or context) / self.ratio)
        return entries * self.width * math.ceil(self.heads / gpus)


@dataclass(frozen=True)
class Architecture:
    """The fields up to `like` are a summary for people. Sizes come from the last three."""

    layers: int
    hidden: int
    heads: int
    kv_heads: int
    head_size: int
    intermediate: int
    vocabulary: int
    full_layers: int  # these cache every token, perhaps compressed
    window_layers: int = 0  # these cache the last `window`; any other layer caches nothing
    window: int = 0
    latent: int = 0  # MLA: the values that a layer caches for one token, in place of keys and values
    attention_size: int = 0  # MLA: the parameters of one layer's attention
    gated: bool = True
    tied: bool = False
    experts: int = 0  # routed and shared
    expert_size: int = 0
    expert_layers: int = 0
    max_context: int | None = None
    like: str | None = None  # for an estimate, the model whose shape this is
    matrices: tuple[Matrix, ...] = field(default=(), repr=False)
    caches: tuple[Cache, ...] = field(default=(), repr=False)
    state: int = field(default=0, repr=False)  # values that recurrent layers hold for a sequence of any length

    def cached_values(self, context: int, gpus: int = 1) -> int:
        """How many values one sequence caches on each GPU."""
        return sum(cache.values(context, gpus) for cache in self.caches)

    def splits_over(self, gpus: int) -> bool:
        """Whether tensor parallelism can give each GPU the same number of whole heads."""
        if self.like or not self.heads:
            return gpus in _ESTIMATED_SPLITS
        return self.heads % gpus == 0 and all(each.heads % gpus == 0 or gpus % each.heads == 0 for each in self.caches)

    @cached_property
    def parameters(self) -> int:
        """The parameter count, without biases and learned positions."""
        return sum(matrix.parameters for matrix in self.matrices)

    def adapter_parameters(self, rank: int) -> int:
        """The parameters that LoRA adds on every linear layer: a matrix of m x n gains rank x (m + n)."""
        return rank * self._edges

    @cached_property
    def _edges(self) -> int:
        return sum(each.copies * (each.rows + each.columns) for each in self.matrices if each.linear)

    def to_json(self) -> dict[str, object]:
        return {each.name: getattr(self, each.name) for each in fields(self) if each.repr}
