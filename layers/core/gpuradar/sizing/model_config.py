"""Reads a Hugging Face config.json into an architecture, layer by layer, and says what it could not account for."""

from __future__ import annotations

import math
import re
from dataclasses import replace
from functools import cache
from typing import NamedTuple

from gpuradar.inputs.documents import Document
from gpuradar.inputs.spelling import quoted
from gpuradar.sizing import blocks, quantisation
from gpuradar.sizing.architecture import Architecture, Doubt, Matrix
from gpuradar.sizing.blocks import Block
from gpuradar.sizing.config_keys import Section, unread_in
from gpuradar.sizing.layout import Layer, checked, lay_out
from gpuradar.sizing.quantisation import Quantisation
from gpuradar.sizing.quantities import Dtype, known_dtype, table
from gpuradar.wording import first_few

_NESTED = "text_config llm_config language_config"
_TOWERS = ("vision_config", "audio_config")
_ENCODERS = ("bert", "electra", "mpnet", "vit", "dinov2", "wav2vec2")
# Each restates what other keys gave, or does not apply to the layers that the model has.
_RESTATED = (
    "kv_heads head_size intermediate window window_pattern use_sliding_window attention_period attention_indices "
    "attention_types attn_type_list hybrid_layer_pattern no_rope_layer_interval convolution ssm_rank block_dim "
    "conv_dim conv_dim_out max_window_layers num_decoder_layers encoder_attention_heads"
)
_OF_EXPERTS = re.compile(r"expert|moe", re.I)
_OF_WEIGHTS_ALONE = re.compile(r"expert|moe|mlp|ffn|intermediate|vocab|embed|vision|visual|audio|image|proj", re.I)


class ModelConfig(NamedTuple):
    architecture: Architecture | None = None  # None unless it describes a stack of layers
    dtype: Dtype | None = None
    quantisation: Quantisation | None = None
    doubts: tuple[Doubt, ...] = ()
    hidden_experts: tuple[str, ...] = ()  # unread keys about experts, in a model where none were found
    predicts_ahead: bool = False  # the checkpoint has layers for speculative decoding, which are not counted
    usual_dtype: str = "bf16"  # to assume when `dtype` is not known


def read(document: Document, beside: Document | None = None) -> ModelConfig:
    """The model that a config describes. `beside` is a quantiser's own file, for a config that does not name one."""
    top = Section(document)
    outer = top.child("thinker_config") or top
    nested = outer.child(_NESTED)
    text = nested or outer
    text = text.under(text.child("attn_config"), text.child("ffn_config"))
    doubts: list[Doubt] = []
    layers = lay_out(text, doubts) if text.count("hidden", 1) else []
    architecture = _architecture(text, outer, layers, doubts)
    plain = known_dtype(top.text("dtype torch_dtype") or text.text("dtype torch_dtype"))
    names = "quantization_config quantization compression_config"
    stated = top.child(names) or text.child(names) or (Section(beside) if beside else None)
    packed = quantisation.read(stated, text.text("expert_dtype") or top.text("expert_dtype"), doubts)
    for name in _RESTATED.split():
        text.has(name)
    unread = unread_in(layer.config for layer in layers) if architecture else []
    if architecture and nested:
        unread += [key for key in unread_in([outer]) if key.endswith("config")]
    if unread:
        about_cache = not all(map(_OF_WEIGHTS_ALONE.search, unread))
        listed = first_few([quoted(key) for key in unread], 8)
        doubts.append(Doubt(f"keys that are not understood ({listed})", "cache" if about_cache else "parameters"))
    sparse = architecture and architecture.expert_layers
    return ModelConfig(
        architecture,
        packed.dtype if packed else plain,
        packed,
        tuple(dict.fromkeys(doubts)),
        () if sparse else tuple(quoted(key) for key in unread if _OF_EXPERTS.search(key)),
        bool(text.count("num_nextn_predict_layers mtp_num_hidden_layers")),
        text.text("usual_dtype") or "bf16",
    )


def estimate(parameters: int) -> Architecture:
    """The shape of the well-known dense model that is nearest in size."""
    row = min(table("shapes.csv"), key=lambda row: abs(math.log(float(row["parameters"]) / parameters)))
    return _stand_in(tuple(row.items()))


@cache
def _stand_in(row: tuple[tuple[str, str], ...]) -> Architecture:
    shape = read(Document(dict(row), "shapes.csv")).architecture
    assert shape
    return replace(shape, like=dict(row)["name"])


def _architecture(config: Section, outer: Section, layers: list[Layer], doubts: list[Doubt]) -> Architecture | None:
    hidden, heads, vocabulary = config.count("hidden"), config.count("heads", 1), config.count("vocabulary")
    if not layers or (not heads and any(layer.attention for layer in layers)):
        return None
    encoder = any(word in config.family for word in _ENCODERS) and not config.flag("is_decoder")
    encoder = encoder and "decoder" not in config.family
    if not vocabulary and not encoder:
        doubts.append(Doubt("no vocab_size, so the embeddings are not counted"))
    if config.flag("doubt"):
        doubts.append(Doubt(f"the model_type {quoted(config.family)}, whose layers differ", "cache"))
    tied = encoder or _tied(config, outer)
    matrices = [
        Matrix("model.embed_tokens", vocabulary, hidden, linear=False),
        Matrix("lm_head", vocabulary, hidden, 0 if tied else 1, linear=False),
        Matrix("model.norm", 2 * len(layers) + 1, hidden, linear=False),
        *_extras(config, len(layers)),
        *(tower for name in _TOWERS for tower in _tower(outer, name, doubts)),
    ]
    stack = _with_decoder(config, layers) if config.flag("is_encoder_decoder") else _stack(config, layers)
    for index, block in stack:
        name = "mixer" if layers[0].one_block else block.name
        matrices += [each._replace(name=f"model.layers.{index}.{name}.{each.name}") for each in block.matrices]
        doubts += filter(None, [block.doubt])
    caching = [] if encoder else [block for _, block in stack if block.caches]
    windows = [block.caches[0].window for block in caching if all(cache.window for cache in block.caches)]
    sparse = sum(layer.feed_forward == "experts" for layer in layers)
    rank = config.count("kv_lora_rank")
    # With rope scaling, the stated length may be the one before the stretch.
    rope = config.child("rope_parameters")
    stretched = config.get("rope_scaling", bool) or (rope and rope.has("factor"))
    return Architecture(
        layers=len(layers),
        hidden=hidden,
        heads=heads,
        kv_heads=blocks.kv_heads(config),
        head_size=blocks.head_size(config),
        intermediate=blocks.intermediate(config) or 4 * hidden,
        vocabulary=vocabulary,
        full_layers=len(caching) - len(windows),
        window_layers=len(windows),
        window=max(windows, default=0),
        latent=rank and rank + config.count("qk_rope_head_dim"),
        attention_size=sum(each.parameters for each in caching[0].matrices) if rank and caching else 0,
        gated=blocks.is_gated(config),
        tied=tied,
        experts=sparse and config.count("experts") + (config.count("shared_experts") or config.has("shared_size")),
        expert_size=sparse and blocks.expert_size(config),
        expert_layers=sparse,
        max_context=None if stretched else config.count("max_context") or None,
        matrices=tuple(matrices),
        caches=tuple(cache for block in caching for cache in block.caches),
        state=sum(block.state for _, block in stack),
    )


def _tied(config: Section, outer: Section) -> bool:
    stated = next((flag for flag in (config.flag("tied"), outer.flag("tied")) if flag is not None), None)
    # Before its version 5, Transformers left the key out when it was true.
    return config.text("transformers_version").startswith(("2.", "3.", "4.")) if stated is None else stated


def _stack(config: Section, layers: list[Layer]) -> list[tuple[int, Block]]:
    """The blocks, each with its layer's index."""
    own = len(layers) - config.count("num_kv_shared_layers")
    found = []
    for index, layer in enumerate(layers):
        if layer.recurrent:
            found.append((index, blocks.recurrent(layer.config)))
        if layer.attention:
            found.append((index, blocks.attention(layer, borrows=index >= own)))
        if layer.feed_forward:
            found.append((index, blocks.feed_forward(layer, borrows=index >= own)))
    return found


def _with_decoder(config: Section, layers: list[Layer]) -> list[tuple[int, Block]]:
    """An encoder's blocks, which cache nothing, and a decoder's, which attend to the input as well."""
    count = config.count("encoder_layers") or len(layers)
    decoders = config.count("num_decoder_layers decoder_layers") or len(layers)
    if config.count("encoder_ffn_dim") == blocks.intermediate(config) or not config.has("encoder_ffn_dim"):
        encoding = blocks.feed_forward(layers[0])
    else:
        encoding = Block("mlp")
        encoding.add("up_proj down_proj", config.count("hidden"), config.count("encoder_ffn_dim"))
    attention, decoding = blocks.attention(layers[0]), blocks.feed_forward(layers[0])
    parts = [replace(attention, caches=[]), encoding] * checked(config, count)
    return list(enumerate(parts + [attention, attention, decoding] * checked(config, decoders)))


def _extras(config: Section, layers: int) -> list[Matrix]:
    """Gemma's embeddings for each layer, with their projections."""
    if not (width := config.count("hidden_size_per_layer_input")):
        return []
    rows = (config.count("vocab_size_per_layer_input") or config.count("vocabulary")) + 3 * config.count("hidden")
    return [Matrix("model.embed_tokens_per_layer", rows, width, layers, linear=False)]


def _tower(outer: Section, name: str, doubts: list[Doubt]) -> list[Matrix]:
    """An encoder of images or sound, as a plain transformer. Quantisers leave it alone."""
    if not (tower := outer.child(name)):
        return []
    hidden = tower.count("embed_dim width") or tower.count("hidden")
    layers = (tower.count("layers") or tower.count("encoder_layers layers")) + tower.count("num_global_layers")
    if not (hidden and layers):
        doubts.append(Doubt(f"a {name} whose tower is not counted"))
    width = blocks.intermediate(tower) or 4 * hidden
    gated = tower.text("activation") == "silu"
    return [Matrix(name, hidden, 4 * hidden + (3 if gated else 2) * width, layers, linear=False)]
