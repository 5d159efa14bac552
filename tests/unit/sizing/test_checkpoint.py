import pytest

from gpuradar.errors import InputError
from gpuradar.sizing import describe
from tests.support.models import LLAMA_8B, MILLION, framed, safetensors, write

SHARDS = {f"model-0000{n}-of-00002.safetensors": {f"w{n}": ("BF16", [1000, 500])} for n in (1, 2)}
INDEX = {"model.safetensors.index.json": {"weight_map": {f"w{n}": name for n, name in enumerate(SHARDS, 1)}}}
ONE = {"model.safetensors": MILLION}
STALE = {"model-00001-of-00003.safetensors": MILLION}


@pytest.mark.parametrize(
    "files",
    [
        ONE,
        SHARDS,
        SHARDS | ONE,
        SHARDS | INDEX | STALE,
        SHARDS | INDEX | {"consolidated.safetensors": {"other": ("BF16", [1000, 1000])}},
        ONE | {"pytorch_model.bin": 2_000_000, "tf_model.h5": 2_000_000, "model.tar.gz": 900},
        ONE | {"original/consolidated.00.pth": 2_000_000, "checkpoint-500/model.safetensors": MILLION},
        ONE | {"model.fp16.safetensors": MILLION, "._model.safetensors": 4096, "optimizer.pt": 8_000_000},
        {"a.safetensors": MILLION, "a copy.safetensors": MILLION},
        {f"consolidated.0{rank}.safetensors": {"w": ("BF16", [1000, 500])} for rank in (0, 1)},
        {"snapshots/abc/model.safetensors": MILLION, "blobs/123": 2_000_000},
        {"hf/model.safetensors": MILLION, "original/consolidated.00.pth": 2_000_000},
        {"pytorch_model-00001-of-00002.bin": 10**6, "pytorch_model-00002-of-00002.bin": 10**6, "training_args.bin": 99},
        {"model.onnx": 1000, "model.onnx_data": 1_999_000},
    ],
)
def test_one_copy_of_the_weights_is_counted(tmp_path, files):
    model = describe(write(tmp_path, files))
    assert (model.weights, model.parameters) == (2_000_000, 1_000_000)


def test_a_diffusion_pipeline_is_the_sum_of_its_parts(tmp_path):
    parts = {"unet/diffusion_pytorch_model.safetensors": MILLION, "text_encoder/model.safetensors": MILLION}
    assert describe(write(tmp_path, parts | {"model_index.json": {}, "all.safetensors": MILLION})).weights == 4_000_000


def test_naming_a_shard_counts_them_all(tmp_path):
    assert describe(write(tmp_path, SHARDS) / next(iter(SHARDS))).weights == 2_000_000


def test_a_gguf_file_is_sized_by_its_length_with_a_note_and_rules_out_no_card(tmp_path):
    model = describe(write(tmp_path, {"m.Q4.gguf": 4000, "m.Q8.gguf": 8000, "config.json": LLAMA_8B}) / "m.Q4.gguf")
    assert (model.weights, model.dtype, model.architecture.layers) == (4000, None, 32)
    assert any("file size of m.Q4.gguf" in note for note in model.notes)


@pytest.mark.parametrize(
    ("quantisation", "tensors", "dtype", "size"),
    [
        (
            {"quant_method": "awq", "bits": 4},
            {"qweight": ("I32", [125_000]), "scales": ("F16", [500])},
            "int4",
            501_000,
        ),
        ({"load_in_4bit": True}, {"weight": ("U8", [500_000]), "weight.absmax": ("U8", [100])}, "int4", 500_100),
        ({"quant_method": "mxfp4"}, {"w_blocks": ("U8", [500_000]), "w_scales": ("U8", [100])}, "fp4", 500_100),
        ({"quant_method": "fp8"}, {"w": ("F8_E4M3", [10**6]), "w_scale_inv": ("F32", [10])}, "fp8", 1_000_040),
        (
            {"config_groups": {"group_0": {"weights": {"num_bits": 4, "type": "int"}}}},
            {"weight_packed": ("I32", [125_000])},
            "int4",
            500_000,
        ),
    ],
)
def test_a_quantised_checkpoint_keeps_its_size_and_unpacks_its_count(tmp_path, quantisation, tensors, dtype, size):
    write(tmp_path, {"model.safetensors": tensors, "config.json": LLAMA_8B | {"quantization_config": quantisation}})
    model = describe(tmp_path)
    assert (model.weights, model.parameters, model.dtype.name) == (size, 1_000_000, dtype)
    assert (describe(tmp_path, dtype=dtype).weights, describe(tmp_path, dtype="bf16").weights) == (size, 2_000_000)


def test_a_file_cut_after_its_header_is_sized_with_a_warning(tmp_path):
    model = describe(write(tmp_path, {"model.safetensors": safetensors(MILLION)[0]}))
    assert model.weights == 2_000_000
    assert "Cut short" in model.notes[0]


@pytest.mark.parametrize(
    ("files", "cause"),
    [
        ({"README.md": 5}, "no config.json and no weights"),
        ({"model.tar.gz": 900, "config.json": LLAMA_8B}, "archive, whose size is not the loaded size"),
        (dict(list(SHARDS.items())[:1]), "1 of 2 shards"),
        (INDEX | dict(list(SHARDS.items())[:1]), "not beside it: 'model-00002"),
        (ONE | {"model.safetensors.index.json": {"weight_map": {"w": "../model.safetensors"}}}, "not beside it"),
        (ONE | {"model.safetensors.index.json": []}, "weight_map"),
        ({"m.Q4.gguf": 4000, "m.Q8.gguf": 8000}, "several models"),
        ({"a/model.safetensors": MILLION, "b/model.safetensors": MILLION}, "several models"),
        ({"a.safetensors": MILLION, "b.safetensors": {"w": ("BF16", [5])}}, "different models"),
        ({"adapter_model.safetensors": MILLION, "adapter_config.json": {}}, "LoRA adapter"),
        ({"pytorch_model.bin": b"version https://git-lfs.github.com/spec/v1\nsize 5\n"}, "Git LFS pointer"),
        ({"config.json": {"model_type": "resnet"}}, "Add --params or --size"),
        ({"config.json": [1]}, "JSON object"),
    ],
)
def test_a_folder_that_cannot_be_sized_is_refused_with_the_cause(tmp_path, files, cause):
    with pytest.raises(InputError, match=cause):
        describe(write(tmp_path, files))


def tensor(dtype="F16", shape=(2,), offsets=(0, 4)):
    return {"dtype": dtype, "shape": shape, "data_offsets": offsets}


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"", "is empty"),
        (b"abc", "cut short"),
        (safetensors(MILLION)[0][:30], "cut short"),
        (b"\xff" * 64, "claims a header"),
        (framed(b"\xff\xfe"), "not a JSON object"),
        (framed(b"[" * 200_000), "nested too deeply"),
        (framed([]), "not a JSON object"),
        (framed({}), "no tensors"),
        (framed({"w": 1}), "damaged"),
        (framed({"w": tensor(shape=[-2, -1])}), "damaged"),
        (framed({"w": tensor(shape=[10**9] * 5000)}), "damaged"),
        (framed({"w": tensor(shape=[3])}), "damaged"),
        (framed({"w": tensor(offsets=[4, 0])}), "damaged"),
        (framed({"w": tensor(dtype="NEW", shape=[10**9])}), "damaged"),
        (framed({"a": tensor(), "b": tensor()}), "same bytes"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_header_is_refused_with_the_cause(tmp_path, data, cause):
    with pytest.raises(InputError, match=cause):
        describe(write(tmp_path, {"model.safetensors": data}))


def test_a_bare_infinity_is_refused_only_in_a_key_that_is_used(tmp_path):
    config = LLAMA_8B | {"time_step_limit": [0.0, float("inf")], "comment": 'a "quote", NaN, and more'}
    assert describe(write(tmp_path, {"config.json": config})).architecture.layers == 32
    with pytest.raises(InputError, match="hidden_size: 'NaN' is not a number"):
        describe(write(tmp_path, {"config.json": config | {"hidden_size": float("nan")}}))


def test_a_given_size_takes_only_the_config_from_a_folder(tmp_path):
    model = describe(write(tmp_path, {"model.tar.gz": 900, "config.json": LLAMA_8B}), size="16GB")
    assert (model.weights, model.architecture.like) == (16e9, None)


@pytest.mark.parametrize(("limit", "most"), [("checkpoint.MAX_TENSORS", 1), ("safetensors.MAX_HEADER_BYTES", 150)])
def test_shards_that_are_together_over_a_limit_are_refused(tmp_path, monkeypatch, limit, most):
    monkeypatch.setattr(f"gpuradar.sizing.{limit}", most)
    write(tmp_path, SHARDS)
    with pytest.raises(InputError, match=r"over the limit of .* Give --params"):
        describe(tmp_path)
