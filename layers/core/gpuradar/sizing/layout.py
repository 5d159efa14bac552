"""Which blocks each layer of a model has. Families say so with a list, a pattern, indices or a period."""

from __future__ import annotations

import re
from typing import Literal, NamedTuple

from gpuradar.inputs.spelling import quoted
from gpuradar.sizing.architecture import Doubt
from gpuradar.sizing.config_keys import Section, whole

Attention = Literal["full", "window", "cross"]
FeedForward = Literal["dense", "experts"]

MOST_LAYERS = 2000

_LETTERS = {"m": "mamba", "*": "attention", "-": "mlp", "e": "moe"}
_RECURRENT = re.compile(r"linear(_attention)?|mamba2?|conv|recurrent|kda|hybrid(_sliding)?")
_WINDOWED = re.compile(r"(sliding|chunked|local)(_window)?(_attention)?|hybrid_sliding")
_FULL = re.compile(r"(full|global|indexed|compressed_sparse|heavily_compressed)(_attention)?|attention|hybrid")
_FEED_FORWARD: dict[str, FeedForward | None] = {"mlp": "dense", "moe": "experts", "feed_forward": None}


class Layer(NamedTuple):
    config: Section  # as this layer sees it
    kind: str
    attention: Attention | None
    recurrent: bool
    feed_forward: FeedForward | None
    one_block: bool  # the model's layers either mix tokens or feed forward


def lay_out(config: Section, doubts: list[Doubt]) -> list[Layer]:
    """The layers in order; none if the file does not tell how many there are."""
    pattern = [_LETTERS.get(letter, letter) for letter in config.text("hybrid_override_pattern")]
    listed = [word.lower() for word in config.words("layer_types")] or pattern
    blocks = config.items("block_configs")
    one_block = bool(pattern or config.flag("one_block") or "moe" in listed or "mlp" in listed)
    count = config.count("layers", 1) or len(listed) or len(blocks)
    if one_block and listed:
        count = len(listed)
    checked(config, count)
    kinds = [listed[index % len(listed)] for index in range(count)] if listed else _unlisted(config, count)
    known = (_RECURRENT, _WINDOWED, _FULL)
    if strange := {kind for kind in kinds if kind not in _FEED_FORWARD and not any(e.fullmatch(kind) for e in known)}:
        doubts.append(Doubt(f"layers of the unknown kind {quoted(min(strange))}, sized as full attention", "cache"))
    overrides, other = _overrides(config), config.child("attention_other_setting")
    crossing, sparse = config.indices("cross_attention_layers") or (), _sparse(config, count)
    layers = []
    for index, kind in enumerate(kinds):
        recurrent, windowed = bool(_RECURRENT.fullmatch(kind)), bool(_WINDOWED.fullmatch(kind))
        attention: Attention | None = "cross" if index in crossing else "window" if windowed else "full"
        feed_forward: FeedForward | None = "experts" if sparse[index] else "dense"
        if kind in _FEED_FORWARD:
            attention, feed_forward = None, _FEED_FORWARD[kind] or feed_forward
        elif one_block or config.flag("no_feed_forward"):
            feed_forward = None
        if recurrent and not kind.startswith("hybrid"):
            attention = None
        own = config.under(other if other and other.text("attention_type") == kind else None, overrides.get(index))
        if index < len(blocks):
            mixer, ffn = blocks[index].child("attention"), blocks[index].child("ffn")
            attention = None if _dropped(mixer) else attention
            feed_forward = None if _dropped(ffn) else feed_forward
            own = own.under(blocks[index], attention and mixer, feed_forward and ffn)
        own = own.at(index, "swa" if windowed else "global")
        if own.has("kv_heads") and not own.count("kv_heads"):  # a 0 in a list
            attention = None
        layers.append(Layer(own, kind, attention, recurrent, feed_forward, one_block))
    return layers


def checked(config: Section, layers: int) -> int:
    if layers > MOST_LAYERS:
        raise config.document.error((), f"{layers:,} layers are over the limit of {MOST_LAYERS:,}.")
    return layers


def _dropped(block: Section | None) -> bool:
    return bool(block and (block.flag("no_op") or block.flag("replace_with_linear")))


def _overrides(config: Section) -> dict[int, Section]:
    each = config.child("per_layer_config")
    return {int(key): section for key, section in each.children() if re.fullmatch(r"\d{1,9}", key)} if each else {}


def _unlisted(config: Section, count: int) -> list[str]:
    """The kind of each layer, for a file that does not list them."""
    attending = _attending(config, count)
    if attending is not None:
        return ["full" if index in attending else "recurrent" for index in range(count)]
    if every := config.text("every_layer"):
        return [every] * count
    full = _unwindowed(config, count)
    return ["full" if index in full else "sliding" for index in range(count)]


def _attending(config: Section, count: int) -> set[int] | range | None:
    """The layers that attend, in a hybrid whose others are recurrent."""
    linear = config.child("linear_attn_config")
    if linear and (numbers := linear.indices("full_attn_layers")) is not None:
        return {number - 1 for number in numbers}
    if (indices := config.indices("attention_indices")) is not None:
        return set(indices)
    if flags := config.indices("attn_type_list"):
        return {index for index, flag in enumerate(flags) if flag}
    if period := config.count("attn_layer_period"):
        return range(config.count("attn_layer_offset") % period, count, period)
    if period := config.count("attention_period"):
        return range(period - 1, count, period)
    return None


def _unwindowed(config: Section, count: int) -> set[int] | range:
    if flags := config.indices("hybrid_layer_pattern"):
        return {index for index, flag in enumerate(flags) if not flag}
    if not config.count("sliding_window sliding_window_size attention_chunk_size") and not config.has("window_pattern"):
        return range(count)
    if config.flag("use_sliding_window") is False:
        return range(count)
    # EXAONE writes its period as LLLG.
    period = config.get(
        "window_pattern", lambda value: len(value) if isinstance(value, str) and value.isalpha() else whole(value)
    )
    if not period and config.has("attention_chunk_size"):
        period = config.count("no_rope_layer_interval") or 4
    return range(period - 1, count, period) if period else range(config.count("max_window_layers"))


def _sparse(config: Section, count: int) -> list[bool]:
    """Whether each layer's feed-forward is a mixture of experts."""
    if config.count("experts") < 2 or config.flag("enable_moe_block is_moe") is False:
        return [False] * count
    first, period = config.count("dense_layers"), config.count("expert_period") or 1
    last, dense = config.count("moe_layer_end_index") or count, config.indices("mlp_only_layers") or ()
    indices = config.indices("expert_indices")
    frequency = config.get("moe_layer_freq", lambda value: value if isinstance(value, list) else whole(value))
    if kinds := config.words("mlp_layer_types"):
        return [kinds[index % len(kinds)].lower() != "dense" for index in range(count)]
    if indices is not None:
        return [index in indices for index in range(count)]
    if isinstance(frequency, list):
        return (
            [bool(config.at(index).count("moe_layer_freq")) for index in range(count)] if frequency else [True] * count
        )
    offset = period - 1
    if other := config.count("expert_layer_period") or (frequency != 1 and frequency):
        period, offset = other, config.count("expert_layer_offset")
    return [first <= index <= last and index % period == offset and index not in dense for index in range(count)]
