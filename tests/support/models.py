"""Made-up checkpoints, and the shapes of well-known models. Weights are holes in sparse files."""

import json
import math
import struct

from gpuradar.offers.filters import Filter

BITS = {"F32": 32, "I32": 32, "BF16": 16, "F16": 16, "U8": 8, "F8_E4M3": 8}


def shape(layers, hidden, heads, kv_heads, intermediate, vocabulary, **more):
    return {
        "num_hidden_layers": layers, "hidden_size": hidden, "num_attention_heads": heads,
        "num_key_value_heads": kv_heads, "intermediate_size": intermediate, "vocab_size": vocabulary,
        "torch_dtype": "bfloat16", **more,
    }  # fmt: skip


LLAMA_8B = shape(32, 4096, 32, 8, 14336, 128256)
LLAMA_70B = shape(80, 8192, 64, 8, 28672, 128256)
LLAMA_405B = shape(126, 16384, 128, 8, 53248, 128256)
QWEN_72B = shape(80, 8192, 64, 8, 29568, 152064, sliding_window=131072, use_sliding_window=False)
MISTRAL_7B = shape(32, 4096, 32, 8, 14336, 32000, sliding_window=4096)
DEEPSEEK_V3 = shape(
    61, 7168, 128, 128, 18432, 129280, kv_lora_rank=512, q_lora_rank=1536, qk_rope_head_dim=64, qk_nope_head_dim=128,
    v_head_dim=128, n_routed_experts=256, n_shared_experts=1, moe_intermediate_size=2048, first_k_dense_replace=3,
)  # fmt: skip
MILLION = {"w": ("BF16", [1000, 1000])}


def framed(header):
    data = header if isinstance(header, bytes) else json.dumps(header).encode()
    return len(data).to_bytes(8, "little") + data


def safetensors(tensors):
    """The file's start, and its whole size."""
    header, end = {"__metadata__": {"format": "pt"}}, 0
    for name, (dtype, dimensions) in tensors.items():
        start, end = end, end + math.prod(dimensions) * BITS[dtype] // 8
        header[name] = {"dtype": dtype, "shape": dimensions, "data_offsets": [start, end]}
    return framed(header), len(framed(header)) + end


def write(folder, files):
    """Each file is given as its bytes, its size, its tensors or its JSON."""
    for name, content in files.items():
        if isinstance(content, bytes | int):
            data, size = (content, len(content)) if isinstance(content, bytes) else (b"", content)
        elif name.endswith(".json"):
            data = json.dumps(content).encode()
            size = len(data)
        else:
            data, size = safetensors(content)
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        with (folder / name).open("wb") as file:
            file.write(data)
            file.truncate(size)
    return folder


class Listed:
    """Stands in for a catalog."""

    def __init__(self, *offers):
        self.offers = offers

    def query(self, **filters):
        return Filter(**filters).select(self.offers)


def gguf(family, keys, tensors=(), more=None, order="<"):
    """A GGUF header. `keys` go under the family's name and `more` as they are; `tensors` are shapes."""

    def packed(value):
        if isinstance(value, str):
            return 8, struct.pack(f"{order}Q", len(value)) + value.encode()
        if isinstance(value, list):
            items = [packed(each) for each in value]
            return 9, struct.pack(f"{order}IQ", items[0][0], len(items)) + b"".join(data for _, data in items)
        kind, code = {bool: (7, "?"), int: (4, "I"), float: (6, "f")}[type(value)]
        return kind, struct.pack(order + code, value)

    metadata = {"general.architecture": family} | {f"{family}.{key}": value for key, value in keys.items()}
    metadata |= more or {}
    data = b"GGUF" + struct.pack(f"{order}IQQ", 3, len(tensors), len(metadata))
    for key, value in metadata.items():
        data += packed(key)[1] + struct.pack(f"{order}I", packed(value)[0]) + packed(value)[1]
    offset = 0
    for index, sizes in enumerate(tensors):
        data += packed(f"t{index}")[1] + struct.pack(f"{order}I{len(sizes)}QIQ", len(sizes), *sizes, 1, offset)
        offset += 2 * math.prod(sizes)
    return data
