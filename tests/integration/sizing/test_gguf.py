import os
import struct

import pytest

from gpuradar.errors import InputError
from gpuradar.sizing import Workload, describe, fit, need
from gpuradar.sizing.quantities import GIB
from tests.support.models import LLAMA_8B, Listed, gguf, write
from tests.support.offers import gpu

HEADS, KV_HEADS, WINDOW = (f"attention.{name}" for name in ("head_count", "head_count_kv", "sliding_window"))
SMALL = {"block_count": 12, "embedding_length": 512, HEADS: 8, KV_HEADS: 2}  # 256 values a token and layer


@pytest.fixture
def model(tmp_path):
    def described(header, size=10**7, name="m.gguf", **given):
        os.truncate(write(tmp_path, {name: header}) / name, size)
        return describe(tmp_path / name, **given)

    return described


def cache(model, context):
    return need(model, Workload(context=context)).kv_cache


def test_a_hybrid_caches_only_in_its_attention_layers(model):
    keys = {"block_count": 64, "embedding_length": 5120, "full_attention_interval": 4, HEADS: 24, KV_HEADS: 4}
    found = model(gguf("qwen35", keys | {"attention.key_length": 256, "attention.value_length": 256}), 16_800_000_000)
    assert (cache(found, 2**18), found.weights, found.doubts) == (16 * GIB, 16_800_000_000, ())


def test_a_small_model_without_gqa_outgrows_an_l4(model):
    found = model(gguf("phi3", {"block_count": 32, "embedding_length": 3072, HEADS: 32, KV_HEADS: 32}), 2_390_000_000)
    assert cache(found, 2**17) == 48 * GIB
    assert not fit(Listed(gpu(gpu_name="L4", gpu_count=1, gpu_memory=24)), found, Workload(context=2**17)).offers


@pytest.mark.parametrize(
    ("family", "more", "values"),
    [
        ("llama", {"attention.layer_norm_rms_epsilon": 1e-5}, 12 * 256_000),
        ("phi3", {WINDOW: 100}, 12 * 256_000),
        ("gemma3", {WINDOW: 100}, 2 * 256_000 + 10 * 25_600),
        (
            "gemma4",
            {WINDOW: 100, f"{WINDOW}_pattern": [True, False] * 6, KV_HEADS: [4, 1] * 6, "attention.key_length_swa": 32},
            6 * 128_000 + 6 * 25_600,
        ),
        ("jamba", {KV_HEADS: [0, 0, 2] * 4, "ssm.state_size": 16}, 4 * 256_000),
        ("deci", {KV_HEADS: [0, 2] * 6, HEADS: [0, 8] * 6}, 6 * 256_000),
        ("deepseek2", {"attention.kv_lora_rank": 512, "rope.dimension_count": 64}, 12 * 576_000),
        ("glm4moe", {"nextn_predict_layers": 1}, 11 * 256_000),
        ("mamba", {HEADS: 0, KV_HEADS: 0, "ssm.state_size": 16}, 0),
        ("bert", {"attention.causal": False}, 0),
    ],
)
def test_the_cache_follows_the_header(model, family, more, values):
    found = model(gguf(family, SMALL | more))
    assert (cache(found, 1000), found.doubts, found.architecture.like) == (2 * values, (), None)


@pytest.mark.parametrize("order", "<>")
def test_the_tensors_after_a_long_vocabulary_are_counted(model, order):
    vocabulary = {"tokenizer.ggml.tokens": ["a long token"] * 5000, "tokenizer.ggml.token_type": [1] * 5000}
    found = model(gguf("llama", SMALL, [(100, 200), (7,)], vocabulary, order))
    assert (found.parameters, found.architecture.vocabulary) == (20_007, 5000)


def test_any_shard_gives_them_all_and_the_first_ones_architecture(model, tmp_path):
    first = gguf("llama", SMALL, [(100,)], {"split.count": 2}) + bytes(200)
    write(tmp_path, {"m-00001-of-00002.gguf": first, "mmproj-f16.gguf": 99, "config.json": LLAMA_8B})
    found = model(gguf("", {}, [(50,)]), 1000, "m-00002-of-00002.gguf")
    assert (found.parameters, found.weights, found.architecture.layers) == (150, len(first) + 1000, 12)


def test_a_given_size_keeps_the_headers_architecture(model):
    found = model(gguf("llama", SMALL), size=999, params="1B")
    assert (found.weights, found.architecture.layers) == (2e9, 12)


def test_a_given_size_keeps_the_architecture_of_a_folders_one_model(tmp_path):
    write(tmp_path, {"m.gguf": gguf("llama", SMALL), "mmproj-f16.gguf": 99})
    assert describe(tmp_path, size="5GB").architecture.layers == 12


def test_an_unknown_key_about_attention_is_a_doubt(model):
    assert "kv_pool" in model(gguf("llama", SMALL | {"attention.kv_pool": 4})).doubts[0]


@pytest.mark.parametrize(
    ("header", "size", "cause"),
    [
        (gguf("llama", SMALL), 60, "cut short inside its header"),
        (gguf("llama", SMALL, [(1000, 1000), (1,)]), 10**6, "tensors end after the file"),
        (gguf("llama", SMALL, more={"split.count": 3}), 999, "one of 3 shards"),
        (gguf("llama", {}, more={"general.type": "adapter"}), 999, "LoRA adapter"),
        (b"GGUF" + struct.pack("<IQQ", 9, 0, 0), 999, "version 9"),
        (b"GGUF" + struct.pack("<IQQ", 3, 2**60, 0), 999, "damaged"),
        (b"GGUF" + struct.pack("<IQQQ", 3, 0, 1, 2**30), 2**31, "claims a header"),
        (b"GGUF" + struct.pack("<IQQQI", 3, 0, 1, 0, 77), 999, "type 77"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_file_is_refused_with_the_cause(model, header, size, cause):
    with pytest.raises(InputError, match=cause):
        model(header, size)
