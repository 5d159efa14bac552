"""The published figures are those cited in docs/fit.md."""

import pytest

from gpuradar.errors import InputError
from gpuradar.sizing import Workload, describe, need, quantities
from gpuradar.sizing.model_config import estimate
from gpuradar.sizing.quantities import GIB
from tests.support.models import DEEPSEEK_V3, LLAMA_8B, LLAMA_70B, LLAMA_405B, MISTRAL_7B, QWEN_72B, shape, write


@pytest.fixture
def model(tmp_path):
    return lambda config, **given: describe(write(tmp_path, {"config.json": config}), **given)


def cache(model, context=1, gpus=1, **workload):
    return need(model, Workload(context=context, **workload), gpus).kv_cache


@pytest.mark.parametrize(
    ("params", "published"), [("8B", (16, 8, 4)), ("70B", (140, 70, 35)), ("405B", (810, 405, 203))]
)
def test_weights_are_those_published_for_llama(params, published):
    found = [describe(params=params, dtype=dtype).weights / 1e9 for dtype in ("fp16", "fp8", "int4")]
    assert found == pytest.approx(published, abs=0.5)


@pytest.mark.parametrize(("config", "published"), [(LLAMA_8B, 15.62), (LLAMA_70B, 39.06)])
def test_the_cache_of_128k_tokens_is_that_published_for_llama(model, config, published):
    assert cache(model(config), 128_000) / GIB == pytest.approx(published, abs=0.01)


@pytest.mark.parametrize(("config", "published"), [(DEEPSEEK_V3, 70_272), (QWEN_72B, 327_680), (LLAMA_405B, 516_096)])
def test_the_cache_of_one_token_is_that_published_by_deepseek(model, config, published):
    assert cache(model(config)) == published


def test_without_gqa_every_head_is_cached_as_published_for_opt(model):
    assert cache(model({"num_hidden_layers": 40, "hidden_size": 5120, "num_attention_heads": 40})) == 800 * 1024


def test_mistrals_window_cuts_its_cache_eightfold_at_32k(model):
    assert cache(model(MISTRAL_7B | {"sliding_window": None}), 32768) == 8 * cache(model(MISTRAL_7B), 32768)


def test_full_training_takes_the_24_gb_published_for_gpt2():
    parts = need(describe(params="1.5B", dtype="fp16"), Workload("full"))
    assert (parts.weights, parts.weights + parts.gradients + parts.optimizer, parts.kv_cache) == (3e9, 24e9, 0)


@pytest.mark.parametrize(
    ("task", "dtype", "published"), [("full", "bf16", 1200), ("lora", "bf16", 160), ("lora", "int4", 48)]
)
def test_training_a_70b_is_within_a_tenth_of_llama_factorys_estimates(task, dtype, published):
    found = need(describe(params="70B", dtype=dtype), Workload(task, context=2048, headroom=0)).total
    assert found / 1e9 == pytest.approx(published, rel=0.1)


def test_a_config_alone_gives_the_parameter_count_with_every_expert(model):
    assert model(LLAMA_70B).parameters == 70_553_706_496
    assert model(DEEPSEEK_V3).parameters == pytest.approx(671e9, rel=0.001)


def test_lora_trains_adapters_on_every_linear_layer(model):
    parts = need(model(LLAMA_8B), Workload("lora"))
    assert (parts.gradients, parts.optimizer) == (41_943_040 * 2, 41_943_040 * 12)


@pytest.mark.parametrize("row", quantities.table("shapes.csv"), ids=lambda row: row["name"])
def test_each_stand_in_shape_adds_up_to_its_model(row):
    count = int(float(row["parameters"]))
    assert estimate(count).parameters == pytest.approx(count, rel=0.005)


def test_a_count_alone_states_the_shape_that_it_assumes():
    found = describe(params="70B")
    assert cache(found) == 327_680
    assert "estimate: that of Llama 3.1 70B" in found.notes[-1]


@pytest.mark.parametrize(
    ("more", "tokens"),
    [
        ({}, 12 * 1000),
        ({"num_local_experts": 8}, 12 * 1000),
        ({"sliding_window": 100}, 12 * 100),
        ({"sliding_window": 5000}, 12 * 1000),
        ({"sliding_window": 100, "use_sliding_window": False}, 12 * 1000),
        ({"sliding_window": 100, "use_sliding_window": True, "max_window_layers": 8}, 8 * 1000 + 4 * 100),
        ({"sliding_window": 100, "model_type": "gemma2", "head_dim": 64}, 6 * 1000 + 6 * 100),
        ({"sliding_window": 100, "sliding_window_pattern": 6}, 2 * 1000 + 10 * 100),
        ({"sliding_window": 100, "layer_types": ["sliding_attention", "full_attention"] * 6}, 6 * 1000 + 6 * 100),
        ({"attention_chunk_size": 100}, 3 * 1000 + 9 * 100),
        ({"layer_types": ["linear_attention"] * 9 + ["full_attention"] * 3}, 3 * 1000),
        ({"attn_layer_period": 6}, 2 * 1000),
        ({"model_type": "roberta"}, 0),
        ({"is_encoder_decoder": True}, 24 * 1000),
    ],
)
def test_each_layer_caches_only_the_tokens_that_it_attends_to(model, more, tokens):
    assert cache(model(shape(12, 512, 8, 2, 2048, 1000, **more)), 1000) == tokens * 2 * 2 * 64 * 2


def test_a_nested_text_config_is_read_with_its_familys_defaults(model):
    text = {"model_type": "gemma3_text", "hidden_size": 2560, "num_hidden_layers": 34, "sliding_window": 1024}
    found = model({"vision_config": {"hidden_size": 1152}, "text_config": text, "torch_dtype": "float16"})
    assert cache(found, 8192) == (5 * 8192 + 29 * 1024) * 2 * 4 * 256 * 2
    assert found.dtype.name == "fp16"


def test_the_cache_follows_the_batch_and_its_own_dtype_not_the_weights(model):
    quantised = model(LLAMA_8B, dtype="int4")
    assert (cache(quantised), cache(quantised, batch=3), cache(quantised, kv_dtype="fp8")) == (2**17, 3 * 2**17, 2**16)


def test_kv_heads_and_latents_are_copied_to_gpus_that_outnumber_them(model):
    assert [cache(model(LLAMA_70B), gpus=gpus) for gpus in (8, 16)] == [327_680, 2 * 327_680]
    assert cache(model(DEEPSEEK_V3), gpus=8) == 8 * 70_272


def test_the_default_context_stops_at_the_models_limit(model):
    assert Workload().tokens(model(LLAMA_8B | {"max_position_embeddings": 512})) == 512


def test_headroom_is_a_share_of_the_total():
    parts = need(describe(params="8B"), Workload(headroom=0.25))
    assert parts.headroom == pytest.approx(parts.total / 4)


def test_quantised_weights_cannot_be_trained_in_full():
    with pytest.raises(InputError, match="int4 weights cannot be trained in full"):
        need(describe(params="8B", dtype="int4"), Workload("full"))


@pytest.mark.parametrize("value", [0, -4, 2.5, "many", True, 10**30, {"a": 1}])
def test_an_impossible_dimension_is_refused_by_name(model, value):
    with pytest.raises(InputError, match=r"config\.json: text_config\.num_attention_heads"):
        model({"text_config": LLAMA_8B | {"num_attention_heads": value}})


@pytest.mark.parametrize(
    ("text", "size"),
    [("13GB", 13e9), ("13 gib", 13 * GIB), ("13G", 13 * GIB), (0.5, GIB / 2), ("1,5 TB", 1.5e12), ("500MB", 5e8)],
)
def test_gb_is_decimal_and_gib_is_binary(text, size):
    assert describe(size=text).weights == size


@pytest.mark.parametrize("text", ["7B", "7b", "7 billion", "7000M", 7e9, "7e9", "7,000,000,000", "0,007T"])
def test_a_parameter_count_is_read_however_it_is_written(text):
    assert describe(params=text).parameters == 7e9
