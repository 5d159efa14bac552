"""Reads a Hugging Face config.json. Model families name the same thing in many ways."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple, TypeVar

from gpuradar.errors import InputError
from gpuradar.inputs import values
from gpuradar.inputs.documents import Document
from gpuradar.inputs.spelling import fold, quoted
from gpuradar.sizing.architecture import Architecture
from gpuradar.sizing.quantities import Dtype, dtype, known_dtype, table

T = TypeVar("T")

_NAMES = {
    "layers": "num_hidden_layers n_layer n_layers num_layers decoder_layers",
    "hidden": "hidden_size n_embd n_embed d_model dim",
    "heads": "num_attention_heads n_head n_heads num_heads decoder_attention_heads",
    "kv_heads": "num_key_value_heads num_kv_heads n_head_kv n_kv_heads multi_query_group_num",
    "head_size": "head_dim d_kv kv_channels",
    "intermediate": "intermediate_size n_inner ffn_dim ffn_hidden_size d_ff hidden_dim decoder_ffn_dim",
    "vocabulary": "vocab_size padded_vocab_size",
    "max_context": "max_position_embeddings n_positions max_seq_len seq_length",
    "window": "sliding_window attention_chunk_size",
    "window_pattern": "sliding_window_pattern _sliding_window_pattern",
    "experts": "num_local_experts num_experts n_routed_experts",
    "tied": "tie_word_embeddings",
}
_NESTED = ("text_config", "llm_config", "language_config")
_CACHELESS_LAYERS = ("linear", "mamba", "conv", "recurrent")
_CACHELESS_MODELS = ("bert", "electra", "mpnet")
_LARGEST = 10**9


class ModelConfig(NamedTuple):
    architecture: Architecture | None = None  # None unless it describes a transformer
    dtype: Dtype | None = None
    quantised_bits: int | None = None


class _Section:
    """One object of the file. Its errors name the key."""

    def __init__(self, document: Document, path: tuple[str, ...], data: Any) -> None:
        if not isinstance(data, dict):
            raise document.error(path, "this has to be a JSON object, as in a model's config.json.")
        self._document, self._path = document, path
        self._entries = {fold(key): (key, value) for key, value in data.items() if value not in (None, "")}
        self.family = self.text("model_type")
        rows = (row for row in table("families.csv") if row["model_type"] == self.family)
        self._defaults = next(rows, {})

    def child(self, *names: str) -> _Section | None:
        key, data = next((self._entries[fold(name)] for name in names if fold(name) in self._entries), ("", None))
        return _Section(self._document, (*self._path, key), data) if isinstance(data, dict) else None

    def get(self, name: str, read: Callable[[Any], T]) -> T | None:
        for spelling in map(fold, _NAMES.get(name, name).split()):
            if spelling in self._entries:
                key, value = self._entries[spelling]
                try:
                    return read(value)
                except InputError as error:
                    raise self._document.error((*self._path, key), str(error)) from None
        return None

    def count(self, name: str) -> int:
        """A whole number, or else the family's default, or else 0."""
        found = self.get(name, _whole)
        return int(self._defaults.get(name) or 0) if found is None else found

    def size(self, name: str) -> int:
        """A whole number as from `count`, except that a 0 in the file is an error."""
        return self.get(name, lambda value: _whole(value, 1)) or self.count(name)

    def flag(self, name: str) -> bool | None:
        found = self.get(name, values.boolean)
        return self._defaults[name] == "1" if found is None and name in self._defaults else found

    def text(self, name: str) -> str:
        return (self.get(name, str) or "").strip().lower()


def read(document: Document) -> ModelConfig:
    top = _Section(document, (), document.data)
    outer = top.child("thinker_config") or top
    text = outer.child(*_NESTED) or outer
    quantisation = top.child("quantization_config", "quantization") or text.child("quantization_config")
    if quantisation and (found := _quantisation(quantisation)):
        return ModelConfig(_architecture(text), *found)
    return ModelConfig(
        _architecture(text), known_dtype(top.text("dtype torch_dtype") or text.text("dtype torch_dtype"))
    )


def _whole(value: Any, least: int = 0) -> int:
    if isinstance(value, list) and value:  # one for each layer
        return max(_whole(values.number(each), least) for each in value)
    number = values.number(value)
    if number == -1 and not least:  # "no limit"
        return 0
    if not least <= number <= _LARGEST or number % 1:
        raise InputError(f"{quoted(value)} has to be a whole number from {least} to {_LARGEST:,}.")
    return int(number)


def _words(value: Any) -> list[str]:
    if not isinstance(value, list):
        raise InputError("this has to be a list, with one entry for each layer.")
    return [str(word).strip().lower() for word in value]


def _architecture(config: _Section) -> Architecture | None:
    layers, hidden, heads = config.size("layers"), config.size("hidden"), config.size("heads")
    if not (layers and hidden and heads):
        return None
    multi_query = config.flag("multi_query") and not config.flag("new_decoder_architecture")
    full_layers, window_layers = _caching_layers(config, layers)
    intermediate = config.count("intermediate") or 4 * hidden
    routed = config.count("experts")
    expert_size = config.count("moe_intermediate_size") or intermediate
    shared = config.count("n_shared_experts") + config.count("shared_expert_intermediate_size") // expert_size
    sparse = max(layers - config.count("first_k_dense_replace"), 0)
    activation = config.text("hidden_act hidden_activation activation_function feed_forward_proj")
    rank = config.count("kv_lora_rank")
    # With rope scaling, the stated length may be the one before the stretch.
    stretched = config.get("rope_scaling", bool)
    return Architecture(
        layers=layers,
        hidden=hidden,
        heads=heads,
        kv_heads=1 if multi_query else config.size("kv_heads") or heads,
        head_size=config.count("head_size") or max(hidden // heads, 1),
        intermediate=intermediate,
        vocabulary=config.count("vocabulary"),
        full_layers=full_layers,
        window_layers=window_layers,
        window=config.count("window") if window_layers else 0,
        latent=rank and rank + config.count("qk_rope_head_dim"),
        attention_size=rank and _latent_attention_size(config, hidden, heads, rank),
        gated="gemma" in config.family or not activation.startswith(("gelu", "relu")),
        tied=bool(config.flag("tied")),
        experts=routed + shared if routed > 1 else 0,
        expert_size=expert_size if routed > 1 else 0,
        expert_layers=sparse // (config.count("interleave_moe_layer_step") or 1) if routed > 1 else 0,
        max_context=None if stretched else config.count("max_context") or None,
    )


def _caching_layers(config: _Section, layers: int) -> tuple[int, int]:
    """How many layers cache every token, and how many only a window."""
    if config.flag("is_encoder_decoder"):  # a decoder layer also caches the input
        return 2 * (config.count("num_decoder_layers decoder_layers") or layers), 0
    if any(word in config.family for word in _CACHELESS_MODELS) and not config.flag("is_decoder"):
        return 0, 0
    has_window = config.count("window") > 0 and config.flag("use_sliding_window") is not False
    if kinds := config.get("layer_types layers_block_type", _words):
        kinds = [kinds[layer % len(kinds)] for layer in range(min(layers, 10_000))]  # it may be a repeating pattern
        caching = [kind for kind in kinds if not any(word in kind for word in _CACHELESS_LAYERS)]
        windowed = sum(has_window and kind.startswith(("sliding", "chunked")) for kind in caching)
        return len(caching) - windowed, windowed
    if pattern := config.text("hybrid_override_pattern"):
        return pattern.count("*"), 0
    if period := config.count("full_attention_interval attn_layer_period"):
        return layers // period, 0
    if not has_window:
        return layers, 0
    if period := config.count("window_pattern"):
        full = layers // period
    elif config.get("attention_chunk_size", bool):
        full = layers // (config.count("no_rope_layer_interval") or 4)
    else:
        full = min(config.count("max_window_layers"), layers)
    return full, layers - full


def _latent_attention_size(config: _Section, hidden: int, heads: int, rank: int) -> int:
    rope, plain, value = map(config.count, ("qk_rope_head_dim", "qk_nope_head_dim", "v_head_dim"))
    query_rank, query = config.count("q_lora_rank"), heads * (plain + rope)
    queries = query_rank * (hidden + query) if query_rank else hidden * query
    return queries + hidden * (rank + rope) + rank * heads * (plain + value) + heads * value * hidden


def _quantisation(config: _Section) -> tuple[Dtype, int] | None:
    method = config.text("quant_method") + config.text("quant_algo")
    groups = config.child("config_groups")
    group = groups.child("group_0") if groups else None
    weights = (group.child("weights") if group else None) or config
    bits = weights.count("bits num_bits w_bit nbits")
    if config.flag("load_in_4bit") or "fp4" in method:
        bits = 4
    elif config.flag("load_in_8bit") or "fp8" in method:
        bits = 8
    if not 0 < bits < 16:
        return None
    kind = "fp" if "fp" in method or weights.text("type") == "float" else "int"
    return dtype(f"{kind}{4 if bits <= 4 else 8}"), bits
