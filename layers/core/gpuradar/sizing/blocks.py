"""The matrices, cache and state of each kind of block: attention, recurrent and feed-forward."""

from __future__ import annotations

import math
from dataclasses import dataclass, field

from gpuradar.sizing.architecture import Cache, Doubt, Matrix
from gpuradar.sizing.config_keys import Section
from gpuradar.sizing.layout import Layer

_COMPRESSION = {"compressed_sparse_attention": 4, "heavily_compressed_attention": 128}
_INDEXED_RATIO = 4  # DeepSeek-V4 gives these layers an indexer, and overlapping compressors


@dataclass
class Block:
    name: str
    matrices: list[Matrix] = field(default_factory=list)
    caches: list[Cache] = field(default_factory=list)
    state: int = 0
    doubt: Doubt | None = None

    def add(self, names: str, rows: int, columns: int, copies: int = 1, *, linear: bool = True) -> None:
        self.matrices += [Matrix(name, rows, columns, copies, linear) for name in names.split()]


def kv_heads(config: Section) -> int:
    heads, stated = config.count("heads", 1) or 1, config.count("kv_heads", 1)
    if config.flag("multi_query") and not config.flag("new_decoder_architecture"):
        return 1
    if group := config.count("n_heads_in_group"):
        return max(heads // group, 1)
    return heads if config.flag("multi_query_attention") is False else stated or heads


def head_size(config: Section) -> int:
    return config.count("head_size") or max(config.count("hidden") // (config.count("heads") or 1), 1)


def is_gated(config: Section) -> bool:
    """Whether a feed-forward has three matrices."""
    stated = config.flag("gated")
    return not config.text("activation").startswith(("gelu", "relu", "quick_gelu")) if stated is None else stated


def intermediate(config: Section) -> int:
    """The width of a dense feed-forward, or 0 if the file does not give it."""
    hidden, width = config.count("hidden"), config.count("intermediate")
    if multiplier := config.factor("ffn_mult"):
        return _round_up(int(2 * multiplier * hidden / 3), 256)
    if config.flag("block_auto_adjust_ff_dim"):
        scaled = int(2 * width // 3 * (config.factor("block_ffn_dim_multiplier") or 1))
        return _round_up(scaled, config.count("block_multiple_of") or 1)
    if config.flag("halved"):  # it states the gate's and the up projection's widths together
        return width // 2
    return width or int(config.factor("expansion") * hidden)


def _round_up(number: int, step: int) -> int:
    return math.ceil(number / step) * step


def attention(layer: Layer, *, borrows: bool = False) -> Block:
    """A layer's attention. One that `borrows` reads an earlier layer's cache."""
    config, block = layer.config, Block("self_attn")
    window = config.count("window") if config.flag("use_sliding_window") is not False else 0
    if (config.has("o_lora_rank") and not config.has("kv_lora_rank")) or config.has("compress_ratios"):
        return _compressed(layer, block, window)
    window = config.count("window_length") or (window if layer.attention == "window" else 0)
    if config.count("kv_lora_rank"):
        _latent(config, block, window)
    else:
        _grouped(layer, block, window, borrows)
    sharing = config.words("indexer_types")
    if config.count("index_size") and not (sharing and sharing[config.layer % len(sharing)] == "shared"):
        _indexer(config, block, config.count("indexer_compress_ratio") or 1)
    if borrows or layer.attention == "cross":
        block.caches.clear()
    return block


def _grouped(layer: Layer, block: Block, window: int, borrows: bool) -> None:
    config, is_global = layer.config, layer.attention != "window"
    hidden, heads, size = config.count("hidden"), config.count("heads"), head_size(config)
    groups = (is_global and config.count("num_global_key_value_heads")) or kv_heads(config)
    value = config.count("v_head_dim") or size
    block.add("q_proj", hidden, heads * size, 2 if config.flag("attention_gate") else 1)
    block.add("o_proj", heads * value, hidden)
    if not borrows:
        block.add("k_proj", hidden, groups * size)
        if not (config.flag("attention_k_eq_v") and is_global):  # even then, keys and values are cached apart
            block.add("v_proj", hidden, groups * value)
    block.caches.append(Cache(size + value, groups, window))


def _queries(config: Section, block: Block, width: int) -> None:
    if rank := config.count("q_lora_rank"):
        block.add("q_a_proj", config.count("hidden"), rank)
        block.add("q_b_proj", rank, width)
    else:
        block.add("q_proj", config.count("hidden"), width)


def _latent(config: Section, block: Block, window: int) -> None:
    hidden, heads, rank = map(config.count, ("hidden", "heads", "kv_lora_rank"))
    rope, plain = config.count("qk_rope_head_dim"), config.count("qk_nope_head_dim")
    value = config.count("v_head_dim") or head_size(config)
    for restated in ("qk_head_dim q_head_dim", "kv_heads"):
        config.has(restated)
    _queries(config, block, heads * (plain + rope))
    block.add("kv_a_proj_with_mqa", hidden, rank + rope)
    block.add("kv_b_proj", rank, heads * (plain + value))
    block.add("o_proj", heads * value, hidden)
    block.caches.append(Cache(rank + rope, window=window))


def _indexer(config: Section, block: Block, ratio: int) -> None:
    """Sparse attention picks its tokens by a small key of their own, which is cached too."""
    hidden, size = config.count("hidden"), config.count("index_size")
    block.add("indexer.wq_b", config.count("q_lora_rank") or hidden, config.count("index_heads") * size)
    block.add("indexer.wk", hidden, size)
    block.caches.append(Cache(size, config.count("indexer_kv_heads") or 1, ratio=ratio))


def _compressed(layer: Layer, block: Block, window: int) -> Block:
    """DeepSeek-V4's attention: one vector is both key and value, and older tokens are kept several to an entry."""
    config = layer.config
    hidden, heads, size, groups = config.count("hidden"), config.count("heads"), head_size(config), kv_heads(config)
    rates = config.child("compress_rates")
    ratio = config.count("compress_ratios") or (rates and rates.count(layer.kind)) or _COMPRESSION.get(layer.kind, 0)
    _queries(config, block, heads * size)
    block.add("kv_proj", hidden, groups * size)
    if rank := config.count("o_lora_rank"):
        block.add("o_a_proj", heads * size, rank)
        block.add("o_b_proj", (config.count("o_groups") or 1) * rank, hidden)
    else:
        block.add("o_proj", heads * size, hidden)
    if not (config.has("compress_ratios") or config.has("layer_types")):
        block.doubt = Doubt("no compress_ratios, so every token is taken to be cached whole", "cache")
        window = 0
    block.caches.append(Cache(size, groups, window))
    if ratio:
        block.add("compressor", hidden, size, 4 if ratio == _INDEXED_RATIO else 2, linear=False)
        block.caches.append(Cache(size, groups, ratio=ratio))
    if config.count("index_size") and ratio == _INDEXED_RATIO:
        _indexer(config, block, ratio)
    return block


def recurrent(config: Section) -> Block:
    """A block with a state of fixed size in place of a cache. Its keys tell which kind it is."""
    hidden = config.count("hidden")
    if config.count("ssm_state"):
        return _mamba(config, hidden)
    block = Block("linear_attn")
    if heads := config.count("linear_num_value_heads"):  # Gated DeltaNet
        size = config.count("linear_key_head_dim")
        keys, values = config.count("linear_num_key_heads") * size, heads * config.count("linear_value_head_dim")
        block.add("in_proj_qkv", hidden, 2 * keys + values)
        block.add("in_proj_z", hidden, values)
        block.add("in_proj_a in_proj_b", hidden, heads)
        block.add("out_proj", values, hidden)
        block.state = size * values + (2 * keys + values) * config.count("convolution")
        return block
    if config.count("conv_L_cache"):
        block = Block("conv", state=hidden * config.count("convolution"))
        block.add("in_proj", hidden, 3 * hidden)
        block.add("out_proj", hidden, hidden)
        return block
    delta, block = config.child("linear_attn_config"), Block("self_attn")
    heads = config.count("linear_num_heads") or (delta.count("num_heads") if delta else 0)
    size = config.count("linear_head_dim") or (delta.count("head_dim") if delta else 0)
    if heads and size:  # Kimi's delta attention, whose gates are of low rank
        block.add("f_a_proj g_a_proj", hidden + heads * size, size)
    else:
        heads, size = config.count("heads"), head_size(config)
        block.add("output_gate", hidden, heads * size)
        if not config.family.startswith("minimax"):
            block.doubt = Doubt("recurrent layers of unknown sizes, which are counted like attention")
    block.add("q_proj k_proj v_proj o_proj", hidden, heads * size)
    block.state = heads * size * size
    return block


def _mamba(config: Section, hidden: int) -> Block:
    state, groups, heads = config.count("ssm_state"), config.count("ssm_groups"), config.count("ssm_heads")
    size = config.get("ssm_head_size", lambda value: value != "auto") and config.count("ssm_head_size")
    if config.family == "mamba2":
        heads, size = config.count("heads"), config.count("head_size")
    expanded = int((config.factor("ssm_expansion") or 2) * hidden)
    inner = config.count("mamba_d_ssm") or heads * (size or 0) or expanded
    block = Block("mamba", state=inner * state + (inner + 2 * groups * state) * config.count("convolution"))
    block.add("in_proj", hidden, 2 * inner + 2 * groups * state + heads)
    block.add("out_proj", inner, hidden)
    if not (heads or groups):  # the first Mamba
        rank = config.count("ssm_rank") if config.text("ssm_rank") not in ("", "auto") else math.ceil(hidden / 16)
        block.add("x_proj", inner, 2 * rank + 3 * state)
    return block


def feed_forward(layer: Layer, *, borrows: bool = False) -> Block:
    config, block = layer.config, Block("mlp")
    hidden, width, gated = config.count("hidden"), intermediate(config), is_gated(config)

    def add(prefix: str, inputs: int, width: int, copies: int = 1) -> None:
        block.add(f"{prefix}up_proj" + f" {prefix}gate_proj" * gated, inputs, width, copies)
        block.add(f"{prefix}down_proj", width, inputs, copies)

    if layer.feed_forward == "dense" or config.flag("enable_moe_block"):
        if not width:
            block.doubt = Doubt("no intermediate_size, which is taken to be four times the hidden size")
        doubled = config.flag("use_double_wide_mlp") and borrows
        if config.family == "granitemoehybrid":  # with no experts, only the shared one is left
            width = config.count("shared_size") or width
        add("", hidden, (width or 4 * hidden) * (2 if doubled else 1))
    if layer.feed_forward == "experts":
        experts, size, latent = config.count("experts"), expert_size(config), config.count("expert_latent")
        if not (experts and size):
            block.doubt = Doubt("expert layers, but not the number and size of the experts")
        add("experts.0.", latent or hidden, size, experts)
        block.add("gate", hidden, experts, linear=False)
        if latent:
            block.add("fc1_latent_proj fc2_latent_proj", hidden, latent)
        shared = config.count("shared_experts")
        if shared_width := config.count("shared_size") or shared * size:
            add("shared_expert.", hidden, shared_width)
    return block


def expert_size(config: Section) -> int:
    # Llama 4 has intermediate_size for its experts, and another key for its dense layers.
    return config.count("expert_size") or config.count("intermediate_size") or intermediate(config)
