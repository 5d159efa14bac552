"""The shape of a transformer, and what follows from it."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Any

from gpuradar.sizing.quantities import table

_ESTIMATED_SPLITS = (1, 2, 4, 8, 16)
_SHAPE = ("layers", "hidden", "heads", "kv_heads", "head_size", "intermediate", "vocabulary")


@dataclass(frozen=True)
class Architecture:
    layers: int
    hidden: int
    heads: int
    kv_heads: int
    head_size: int
    intermediate: int
    vocabulary: int
    full_layers: int  # these cache every token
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

    def cached_values(self, context: int, gpus: int = 1) -> int:
        """How many values one sequence caches on each GPU. A KV head or a latent is copied, never divided."""
        width = self.latent or 2 * math.ceil(self.kv_heads / gpus) * self.head_size
        return width * (self.full_layers * context + self.window_layers * min(context, self.window))

    def splits_over(self, gpus: int) -> bool:
        """Whether tensor parallelism can give each GPU the same number of whole heads."""
        if self.like:
            return gpus in _ESTIMATED_SPLITS
        return self.heads % gpus == 0 and bool(self.latent or self.kv_heads % gpus == 0 or gpus % self.kv_heads == 0)

    @property
    def parameters(self) -> int:
        """The parameter count, without biases and without any tower for images or sound."""
        attention = self.attention_size or self.hidden * self._attention_width
        norms = (2 * self.layers + 1) * self.hidden
        embeddings = self.vocabulary * self.hidden * (1 if self.tied else 2)
        feed_forward = sum(count * self.hidden * width for count, width in self._feed_forward)
        return self.layers * attention + feed_forward + norms + embeddings

    def adapter_parameters(self, rank: int) -> int:
        """The parameters that LoRA adds on every linear layer: a matrix of m x n gains rank x (m + n)."""
        attention = self.layers * (4 * self.hidden + self._attention_width)
        return rank * (attention + sum(count * (self.hidden + width) for count, width in self._feed_forward))

    @property
    def _attention_width(self) -> int:
        return 2 * (self.heads + self.kv_heads) * self.head_size

    @property
    def _feed_forward(self) -> list[tuple[int, int]]:
        """How many matrices there are of each width."""
        each = 3 if self.gated else 2
        return [
            (each * (self.layers - self.expert_layers), self.intermediate),
            (each * self.expert_layers * self.experts, self.expert_size),
        ]


def estimate(parameters: int) -> Architecture:
    """The shape of the well-known dense model that is nearest in size."""
    row = min(table("shapes.csv"), key=lambda row: abs(math.log(float(row["parameters"]) / parameters)))
    sizes: dict[str, Any] = {name: int(row[name]) for name in _SHAPE}
    return Architecture(**sizes, full_layers=sizes["layers"], tied=row["tied"] == "1", like=row["name"])
