"""Sizes from a config.json alone.

cases/families.json has the sizes in the default configs of Transformers 5.27.1, and the parameters that it builds.
"""

import json
from pathlib import Path

import pytest

from gpuradar.errors import InputError
from gpuradar.sizing import Workload, describe, fit, need
from gpuradar.sizing.quantities import GIB, tokens
from tests.support.models import DEEPSEEK_V3, LLAMA_8B, MILLION, Listed, shape, write
from tests.support.offers import gpu

CASES = Path(__file__).with_name("cases")
L4 = Listed(gpu(instance_name="g6.xlarge", gpu_name="L4", gpu_count=1, gpu_memory=24))
QWEN_32B = shape(64, 5120, 40, 8, 27648, 152064)
LINEAR, MLP, EMBEDDINGS = 6_979_321_856, 5_637_144_576, 1_050_939_392  # of LLAMA_8B; the last with its norms


@pytest.fixture
def model(tmp_path):
    return lambda config, **given: describe(write(tmp_path, {"config.json": config}), **given)


def cache(model, context="1", gpus=1):
    return need(model, Workload(context=tokens(context)), gpus).kv_cache


@pytest.mark.parametrize(
    ("name", "count"),
    [("moe-30b", 31.6e9), ("latent-moe-120b", 120e9), ("no-layer-count-550b", 550e9), ("blocks-49b", 49.9e9)],
)
def test_each_layer_counts_only_its_own_blocks(name, count):
    found = describe(CASES / f"{name}.json")
    assert (found.parameters, found.doubts) == (pytest.approx(count, rel=0.01), ())


def test_a_list_of_layers_gives_their_number():
    found = describe(CASES / "no-layer-count-550b.json").architecture
    assert (found.layers, found.full_layers) == (108, 12)


@pytest.mark.parametrize(
    ("name", "context", "gib"),
    [
        ("v4-pro", "1024k", 9.62),
        ("global-heads-31b", "128k", 10.78),
        ("blocks-49b", "128k", 24.5),
        ("linear-list", "128k", 3.38),
    ],
)
def test_each_layer_has_its_own_cache(name, context, gib):
    assert cache(describe(CASES / f"{name}.json"), context) / GIB == pytest.approx(gib, abs=0.01)


@pytest.mark.parametrize(
    ("name", "size"), [("nvfp4-mlp-only-31b", 29.3 * GIB), ("mxfp4-120b", 60.9 * GIB), ("fp4-experts", 160e9)]
)
def test_only_the_quantised_modules_shrink(name, size):
    found = describe(CASES / f"{name}.json")
    assert found.weights == pytest.approx(size, rel=0.035)
    assert not fit(L4, found).offers


def test_fp8_weights_fit_an_a100_with_a_note():
    result = fit(Listed(gpu()), describe(CASES / "fp8-32b.json"), gpu_name="A100")
    assert result.offers
    assert "On A100, fp8 weights run through weight-only kernels" in result.notes[-1]


def test_scales_and_embeddings_push_a_32b_awq_model_off_an_l4(model):
    found = model(QWEN_32B | {"quantization_config": {"quant_method": "awq", "bits": 4, "group_size": 128}})
    assert found.weights / GIB == pytest.approx(18.0, abs=0.05)
    assert not fit(L4, found, Workload(context=tokens("12k"))).offers
    assert model(QWEN_32B, dtype="int4").weights == found.weights


def group(bits, targets, **more):
    return {"targets": targets, "weights": {"num_bits": bits, "symmetric": True, **more}}


FP8 = {"quant_method": "fp8"}
MLP_ONLY = MLP * 8 + (LINEAR - MLP) * 16


@pytest.mark.parametrize(
    ("quantisation", "bits"),
    [
        (FP8, LINEAR * 8),
        (FP8 | {"ignored_layers": ["self_attn", "lm_head", "visual"]}, MLP_ONLY),
        (FP8 | {"ignore": ["re:.*self_attn.*", "re:.*mlp.gate$"]}, MLP_ONLY),
        (FP8 | {"exclude_modules": [f"language_model.model.layers.{n}.self_attn*" for n in range(32)]}, MLP_ONLY),
        (FP8 | {"ignore": ["self_attn.qkv_proj", "model.layers.*.o_proj"]}, MLP_ONLY),
        (FP8 | {"ignore": ["model.layers.*1"]}, LINEAR * 9),  # layers 1, 11, 21 and 31
        ({}, LINEAR * 16),
        (FP8 | {"modules_to_not_convert": ["model.layers.1."]}, LINEAR * 8.25),
        ({"quant_method": "gptq", "bits": 8, "group_size": -1, "dynamic": {"-:.*attn.*": {}}}, MLP_ONLY),
        ({"quant_method": "gptq", "bits": 3, "group_size": 32}, LINEAR * (3 + 19 / 32)),
        ({"quant_method": "bitsandbytes", "load_in_4bit": True}, LINEAR * 4.5),
        ({"config_groups": {"g": group(4, ["Linear"], type="float", group_size=16)}}, LINEAR * 4.5),
        (
            {"config_groups": {"a": group(4, ["re:.*mlp.*"], group_size=128), "b": group(8, ["Linear"])}},
            MLP * 4.125 + (LINEAR - MLP) * 8,
        ),
        ({"quant_algo": "MIXED_PRECISION", "quantized_layers": {"mlp": {"quant_algo": "FP8"}}}, MLP_ONLY),
        ({"bits": 4, "group_size": 64}, LINEAR * 4.5 - 2 * 128256 * 4096 * 11.5),  # MLX packs the embeddings too
        ({"bits": 4, "group_size": 64, "model.embed_tokens": False, "lm_head": False}, LINEAR * 4.5),
        (
            {
                "quant_method": "gptq",
                "bits": 8,
                "modules_in_block_to_quantize": [["mlp.up_proj", "mlp.gate_proj"], ["mlp.down_proj"]],
            },
            MLP_ONLY,
        ),
        (
            {
                "quant_method": "auto-round",
                "bits": 8,
                "extra_config": {f"model.layers.{n}.self_attn": {"bits": 16} for n in range(32)},
            },
            MLP_ONLY,
        ),
        ({"quant_method": "auto-round", "bits": 4, "extra_config": {".*mlp.*": {"bits": 8}}}, LINEAR * 4 + MLP * 4),
        ({"bits": 4, "group_size": 128, "desc_act": False}, LINEAR * (4 + 20 / 128)),
        ({"quant_method": "exl2", "bits": 4.25, "head_bits": 6}, LINEAR * 4.25 - 128256 * 4096 * 10),
    ],
)
def test_each_quantiser_says_in_its_own_way_what_it_packs(model, quantisation, bits):
    found = model(LLAMA_8B | {"quantization_config": quantisation})
    assert (found.weights, found.doubts) == (bits / 8 + 2 * EMBEDDINGS, ())


def test_w4afp8_packs_the_routed_experts_in_four_bits(model):
    found = model(DEEPSEEK_V3 | {"quantization_config": {"quant_method": "w4afp8"}})
    assert found.weights == pytest.approx(58 * 256 * 3 * 7168 * 2048 * 4.125 / 8 + 19e9, rel=0.01)


def test_a_quantisers_own_file_is_read(tmp_path):
    write(tmp_path, {"config.json": LLAMA_8B, "hf_quant_config.json": {"quantization": {"quant_algo": "NVFP4"}}})
    assert describe(tmp_path).weights == LINEAR * 4.5 / 8 + 2 * EMBEDDINGS


FAMILIES = json.loads((CASES / "families.json").read_text())


@pytest.mark.parametrize("family", FAMILIES)
def test_a_familys_count_is_that_of_its_model_class(model, family):
    found = model(FAMILIES[family]["config"])
    assert (found.parameters, found.doubts) == (pytest.approx(FAMILIES[family]["parameters"], rel=0.01), ())


def test_an_encoder_and_a_decoder_are_both_counted(model):
    t5 = {"model_type": "t5", "d_model": 512, "d_ff": 2048, "d_kv": 64, "num_heads": 8, "num_layers": 6}
    found = model(t5 | {"vocab_size": 32128, "is_encoder_decoder": True, "feed_forward_proj": "relu"})
    assert found.parameters == pytest.approx(60_506_624, rel=0.001)
    assert "taken to be fp32" in found.notes[-1]


def test_a_vision_tower_is_counted(model):
    text = {"model_type": "gemma3_text", "hidden_size": 2560, "intermediate_size": 10240, "num_hidden_layers": 34}
    tower = {"hidden_size": 1152, "intermediate_size": 4304, "num_hidden_layers": 27}
    assert model({"text_config": text, "vision_config": tower}).parameters == pytest.approx(4.30e9, rel=0.005)


@pytest.mark.parametrize(
    ("more", "values"),
    [
        ({"num_key_value_heads": [8, 2] * 16}, 16 * 10 * 256 * 1000),
        ({"num_key_value_heads": [8, 0] * 16}, 16 * 8 * 256 * 1000),
        ({"sliding_window": [100, None] * 16}, 16 * 8 * 256 * 1100),
        ({"num_kv_shared_layers": 12}, 20 * 8 * 256 * 1000),
        ({"per_layer_config": {"03": {"head_dim": 256}}}, 33 * 8 * 256 * 1000),
        ({"cross_attention_layers": [3, 8]}, 30 * 8 * 256 * 1000),
        (
            {"hybrid_layer_pattern": [0, 1] * 16, "sliding_window": 100, "swa_num_key_value_heads": 16},
            16 * 256 * (8 * 1000 + 16 * 100),
        ),
    ],
)
def test_heads_and_windows_may_differ_by_layer(model, more, values):
    found = model(LLAMA_8B | more)
    assert (cache(found, "1000"), found.doubts) == (2 * values, ())


def test_a_cache_that_each_gpu_copies_is_also_given_once():
    eight = Listed(gpu(gpu_name="H200", gpu_count=8, gpu_memory=141))
    result = fit(eight, describe(CASES / "linear-list.json"), Workload(context=tokens("128k")))
    assert "One copy of the KV cache is 3.38 GiB. The sum has 6.75 GiB" in result.notes[-1]


def test_rwkv_has_heads_but_no_cache(model):
    found = model(LLAMA_8B | {"model_type": "rwkv7"})
    assert (cache(found, "32k"), "recurrent layers" in found.doubts[0]) == (0, True)


def test_sparse_attention_caches_its_index_too(model):
    assert cache(model(DEEPSEEK_V3 | {"index_head_dim": 128, "index_n_heads": 64})) == 61 * (576 + 128) * 2


def test_a_recurrent_state_grows_with_the_batch_and_not_the_context():
    found = describe(CASES / "moe-30b.json")
    states = [need(found, Workload(context=context, batch=batch)).state for context, batch in ((1, 1), (9999, 2))]
    assert states == [n * 23 * (4096 * 128 + 6144 * 4) * 4 for n in (1, 2)]


@pytest.mark.parametrize(
    ("more", "named"),
    [
        ({"engram_vocab_size": 10**7}, "engram_vocab_size"),
        ({"ffn_width_multiplier": 4}, "ffn_width_multiplier"),
        ({"memory_slots": 2**20}, "memory_slots"),
        ({"schedule": ["a", "m"] * 16}, "schedule"),
        ({"cla_share_factor": 2}, "cla_share_factor"),
        ({"retention_config": {"slots": 4}}, "retention_config"),
        ({"layer_types": ["hyena", "full_attention"]}, "hyena"),
        ({"layer_types": ["linear_attention", "full_attention"]}, "recurrent layers of unknown sizes"),
        ({"mamba_d_state": 16}, "mamba_d_state"),
        ({"intermediate_size": None}, "no intermediate_size"),
        ({"vocab_size": None}, "no vocab_size"),
        ({"vision_config": {"name": "convnext"}}, "vision_config"),
        ({"quantization_config": {"quant_method": "aqlm"}}, "aqlm"),
        ({"quantization_config": FP8 | {"ignore": ["model.layers.*.wqkv"]}}, "wqkv"),
        ({"quantization_config": FP8 | {"ignore": ["re:(.*)*x"]}}, "rules for unknown modules"),
    ],
)
def test_what_is_not_understood_is_stated_as_a_doubt(model, more, named):
    found = model(LLAMA_8B | more)
    assert named in found.doubts[0]
    assert found.doubts[0] in found.notes


def test_keys_that_bear_on_no_size_raise_no_doubt(model):
    routing = {"num_experts_per_tok": 8, "n_group": 8, "topk_group": 4, "routed_scaling_factor": 2.5, "ep_size": 1}
    others = {"is_llama_config": True, "eos_token_id": 128001, "rope_theta": 10000, "initial_context_length": 4096}
    assert not model(DEEPSEEK_V3 | routing | others | {"moe_layer_freq": 1, "num_nextn_predict_layers": 1}).doubts


def test_experts_that_cannot_be_counted_are_refused_until_the_total_is_given(model):
    config = LLAMA_8B | {"expert_pool": 64}
    with pytest.raises(InputError, match=r"'expert_pool'.*Add --params"):
        model(config)
    assert model(config, params="100B").weights == 200e9


def test_headers_settle_a_doubt_about_the_weights_but_not_one_about_the_cache(tmp_path, model):
    write(tmp_path, {"model.safetensors": MILLION})
    assert not model(LLAMA_8B | {"expert_pool": 64}).doubts
    assert model(LLAMA_8B | {"kv_pool": 64}).doubts


@pytest.mark.parametrize("more", [{"num_hidden_layers": 10**9}, {"is_encoder_decoder": True, "encoder_layers": 10**9}])
def test_absurdly_many_layers_are_refused(model, more):
    with pytest.raises(InputError, match="layers are over the limit"):
        model(LLAMA_8B | more)
