"""Reads the header of a GGUF file, and words it as a config.json.

The gguf library maps a whole local file, so it cannot read S3 or a hub by range.
"""

from __future__ import annotations

import math
import struct
from typing import Any, NamedTuple

from gpuradar.errors import InputError
from gpuradar.sizing.folders import Folder
from gpuradar.sizing.safetensors import MAX_HEADER_BYTES, MAX_TENSORS

_SCALARS = dict(zip((0, 1, 2, 3, 4, 5, 6, 7, 10, 11, 12), "BbHhIif?Qqd", strict=True))
_STRING, _ARRAY = 8, 9
_FIRST_READ, _LONGEST_READ = 2**16, 2**21
_MOST_KEYS, _LONGEST_LIST, _MOST_DIMENSIONS = 10_000, 4096, 8
_KEYS = {
    "block_count": "num_hidden_layers",
    "embedding_length": "hidden_size",
    "context_length": "max_position_embeddings",
    "vocab_size": "vocab_size",
    "feed_forward_length": "intermediate_size",
    "expert_count": "num_experts",
    "expert_feed_forward_length": "moe_intermediate_size",
    "expert_shared_count": "n_shared_experts",
    "expert_shared_feed_forward_length": "shared_expert_intermediate_size",
    "leading_dense_block_count": "first_k_dense_replace",
    "moe_latent_size": "moe_latent_size",
    "full_attention_interval": "full_attention_interval",
    "attention.head_count": "num_attention_heads",
    "attention.head_count_kv": "num_key_value_heads",
    "attention.key_length": "head_dim",
    "attention.value_length": "v_head_dim",
    "attention.key_length_swa": "swa_head_dim",
    "attention.value_length_swa": "swa_v_head_dim",
    "attention.sliding_window": "sliding_window",
    "attention.shared_kv_layers": "num_kv_shared_layers",
    "attention.q_lora_rank": "q_lora_rank",
    "attention.kv_lora_rank": "kv_lora_rank",
    "attention.compress_ratios": "compress_ratios",
    "attention.indexer.key_length": "index_head_dim",
    "attention.indexer.head_count": "index_n_heads",
    "ssm.state_size": "ssm_state_size",
    "ssm.inner_size": "mamba_d_ssm",
    "ssm.group_count": "n_groups",
    "ssm.conv_kernel": "conv_kernel",
    "shortconv.l_cache": "conv_L_cache",
    "kda.head_dim": "linear_head_dim",
}
# llama.cpp knows these from the architecture's name: every nth layer has no window. Any other caches every token.
_WINDOW_PERIODS = {"gemma2": 2, "gemma3": 6, "gemma3n": 5, "cohere2": 4, "gpt-oss": 2, "exaone4": 4, "olmo2": 4}
_NO_CACHE_KEYS = ("key_length_mla", "value_length_mla", "sliding_window_pattern", "causal")


class GgufHeader(NamedTuple):
    metadata: dict[str, Any]  # a long list is given as its length
    parameters: int


class _Reader:
    def __init__(self, folder: Folder, name: str) -> None:
        self._folder, self._name, self.size = folder, name, folder.files[name]
        self._data, self.position, self.order = bytearray(), 0, "<"

    def damaged(self, why: str) -> InputError:
        return InputError(f"{self._folder.location}/{self._name} {why}. Copy or download it again.")

    def take(self, length: int) -> bytes:
        start, self.position = self.position, self.position + length
        if (held := len(self._data)) < self.position:
            if MAX_HEADER_BYTES < self.position <= self.size:
                raise self.damaged(f"claims a header of over {MAX_HEADER_BYTES:,} bytes")
            if self.position <= self.size:  # the header does not state its length, so each read is longer
                end = max(self.position, held + min(held + _FIRST_READ, _LONGEST_READ))
                self._data += self._folder.read(self._name, held, min(end, self.size) - held)
            if len(self._data) < self.position:
                raise self.damaged("is cut short inside its header")
        return bytes(self._data[start : self.position])

    def scalar(self, code: str) -> Any:
        return struct.unpack(self.order + code, self.take(struct.calcsize(self.order + code)))[0]

    def count(self, code: str, most: int) -> int:
        if (found := int(self.scalar(code))) > most:
            raise self.damaged(f"is damaged: its header has a count of {found:,}")
        return found

    def text(self) -> str:
        return self.take(self.scalar("Q")).decode(errors="replace")

    def value(self, kind: int, depth: int = 0) -> Any:
        if kind == _STRING:
            return self.text()
        if kind in _SCALARS:
            return self.scalar(_SCALARS[kind])
        if kind != _ARRAY or depth > 2:
            raise self.damaged(f"is damaged: its header has a value of type {kind}")
        kind, length = self.scalar("I"), self.count("Q", MAX_HEADER_BYTES)
        if length <= _LONGEST_LIST:
            return [self.value(kind, depth + 1) for _ in range(length)]
        if kind in _SCALARS:
            self.take(length * struct.calcsize(self.order + _SCALARS[kind]))
        else:
            for _ in range(length):
                self.value(kind, depth + 1)
        return length


def read_header(folder: Folder, name: str) -> GgufHeader | None:
    """The header of one file or shard, or None if it does not start as GGUF does."""
    file = _Reader(folder, name)
    if file.size < 4 or file.take(4) != b"GGUF":
        return None
    version = file.take(4)
    file.order = "<" if version[0] else ">"
    if (number := struct.unpack(file.order + "I", version)[0]) not in (2, 3):
        raise InputError(f"{folder.location}/{name} is in version {number} of GGUF, not 2 or 3. Give --size instead.")
    tensors, keys = file.count("Q", MAX_TENSORS), file.count("Q", _MOST_KEYS)
    metadata = {file.text(): file.value(file.scalar("I")) for _ in range(keys)}
    parameters = least = 0
    for _ in range(tensors):
        file.text()
        elements = math.prod(file.scalar("Q") for _ in range(file.count("I", _MOST_DIMENSIONS)))
        file.scalar("I")  # its type; every one takes at least a bit for each element
        parameters, least = parameters + elements, max(least, file.scalar("Q") + elements // 8)
    if file.position + least > file.size:
        raise file.damaged("is cut short: its tensors end after the file does")
    return GgufHeader(metadata, parameters)


def as_config(metadata: dict[str, Any]) -> dict[str, Any]:
    """The metadata under the keys of a config.json. Unknown keys about attention are kept, to be reported."""
    family = str(metadata.get("general.architecture", ""))
    own = {key.removeprefix(f"{family}."): value for key, value in metadata.items() if key.startswith(f"{family}.")}
    config: dict[str, Any] = {ours: own[theirs] for theirs, ours in _KEYS.items() if theirs in own}
    for key, value in own.items():
        group, _, name = key.partition(".")
        if group in ("attention", "wkv") and key not in _KEYS and name not in _NO_CACHE_KEYS:
            config[name if group == "attention" else key] = value
    # Only a family of encoders matters: another's defaults would be those of its config.json, not of llama.cpp.
    config["model_type"] = family if "bert" in family else "gguf"
    config["is_encoder_decoder"] = family == "t5"
    tokens = metadata.get("tokenizer.ggml.tokens", 0)
    config.setdefault("vocab_size", len(tokens) if isinstance(tokens, list) else tokens)
    if "kv_lora_rank" in config:
        config["qk_rope_head_dim"] = own.get("rope.dimension_count")
        config["v_head_dim"] = own.get("attention.value_length_mla", config.get("v_head_dim"))
    if "linear_head_dim" in config:
        config["linear_num_heads"] = config.get("num_attention_heads")
    if own.get("rope.scaling.factor"):
        config["rope_scaling"] = True
    if family == "llama4" and config.setdefault("sliding_window", 8192):
        own.setdefault("attention.sliding_window_pattern", 4)
    layers, ahead = config.get("num_hidden_layers"), own.get("nextn_predict_layers", 0)
    if type(layers) is int and type(ahead) is int and ahead < layers <= _LONGEST_LIST:
        config["num_hidden_layers"] = layers - ahead
        config["layer_types"] = [_kind(own, family, index) for index in range(layers - ahead)]
    for key in ("num_attention_heads", "num_key_value_heads"):
        if not any(_each(config.get(key))):
            config.pop(key, None)
    return config


def _each(value: Any) -> list[Any]:
    return value if isinstance(value, list) and value else [value]


def _kind(own: dict[str, Any], family: str, index: int) -> str:
    def at(key: str) -> Any:
        listed = _each(own.get(key))
        return listed[index % len(listed)]

    def is_nth(period: Any) -> bool:
        return type(period) is not int or period < 1 or (index + 1) % period == 0

    heads = (at("attention.head_count"), at("attention.head_count_kv"))
    if not heads[0] or heads[1] == 0 or not is_nth(own.get("full_attention_interval")):
        recurs = any(key.startswith(("ssm.", "shortconv.", "kda.", "wkv.")) for key in own)
        feeds = (family.startswith("nemotron_h") and at("feed_forward_length")) or not recurs
        return "feed_forward" if feeds and "full_attention_interval" not in own else "recurrent"
    if family == "falcon-h1":
        return "hybrid"
    pattern = own.get("attention.sliding_window_pattern", _WINDOW_PERIODS.get(family))
    windowed = at("attention.sliding_window_pattern") if isinstance(pattern, list) else not is_nth(pattern)
    return "sliding" if windowed else "full"
