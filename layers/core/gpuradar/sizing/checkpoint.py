"""Finds the one copy of the weights in a folder that often holds several, and measures it."""

from __future__ import annotations

import re
from collections import defaultdict
from dataclasses import dataclass, field

from gpuradar.errors import InputError
from gpuradar.inputs import json_syntax
from gpuradar.inputs.documents import Document
from gpuradar.inputs.spelling import quoted
from gpuradar.inputs.text import decode
from gpuradar.sizing import gguf
from gpuradar.sizing.folders import Folder
from gpuradar.sizing.safetensors import MAX_TENSORS, Tensor, read_headers
from gpuradar.wording import first_few

# In order of preference.
_FORMATS = ("safetensors", "bin", "pt", "pth", "gguf", "onnx", "ckpt", "h5", "msgpack", "pb", "pkl", "joblib")
_USUAL_NAMES = ("model", "pytorch_model", "diffusion_pytorch_model", "consolidated")
_WEIGHTS = re.compile(
    rf"(?P<stem>[^.].*?)(?:[-_.]\d+-of-(?P<of>\d+)|\.0\d)?\.(?P<format>{'|'.join(_FORMATS)})(?:.data)?"
)
_NOT_WEIGHTS = re.compile(r"training_args|optimizer|scheduler|scaler|rng_state|tokenizer|adapter_model|mmproj|imatrix")
_ARCHIVE = re.compile(r".*\.(tar|tgz|gz|zip|bz2|xz|zst|7z|rar|mar|nemo)", re.I)
_LFS_POINTER = b"version https://git-lfs"
_LONGEST_POINTER = 200
_LONGEST_CONFIG, _LONGEST_INDEX = 16 * 2**20, 64 * 2**20
_DEPTH, _MOST_FOLDERS = 3, 100


@dataclass
class Checkpoint:
    tensors: dict[tuple[str, str], Tensor] = field(default_factory=dict)  # by file and name
    opaque_size: int = 0  # of files that are not safetensors
    gguf: bool = False
    parameters: int = 0  # as GGUF headers count them
    config: Document | None = None
    quantiser: Document | None = None  # the file in which a quantiser describes its work
    notes: list[str] = field(default_factory=list)
    doubts: list[str] = field(default_factory=list)

    @property
    def size(self) -> int:
        return self.opaque_size + sum(tensor.size for tensor in self.tensors.values())


def read_checkpoint(folder: Folder, only: str | None = None, *, weights: bool = True) -> Checkpoint:
    """A folder's weights and configuration. `only` names one file: weights, with their shards, or a configuration."""
    if only and only.lower().endswith(".json") and not only.endswith(".index.json"):
        return Checkpoint(config=_json(folder, only), quantiser=_quantiser(folder) if only == "config.json" else None)
    if not weights and (header := only or _sole_gguf(folder)) and header.lower().endswith(".gguf"):
        return Checkpoint(config=read_checkpoint(folder, header).config)
    if not weights:
        return Checkpoint(config=_json(folder, "config.json"), quantiser=_quantiser(folder))
    if only and _ARCHIVE.fullmatch(only):
        raise _archive(folder, only)
    found = Checkpoint()
    if not only and "model_index.json" in folder.files and (parts := _folders_with_weights(folder, 1)):
        for part in parts:  # a diffusion pipeline loads all its parts
            _add(found, part, None)
        return found
    if not only and not _copies(folder) and (inner := _only_model_below(folder)):
        found.notes.append(f"The weights are those in {inner.location}.")
        found.config = _json(folder, "config.json")
        folder = inner
    found.config = _json(folder, "config.json") or found.config
    found.quantiser = _quantiser(folder)
    if only or _copies(folder):
        _add(found, folder, only)
    elif archive := next(filter(_ARCHIVE.fullmatch, folder.files), None):
        raise _archive(folder, archive)
    elif "adapter_config.json" in folder.files:
        raise InputError(f"{folder.location} holds a LoRA adapter, not a whole model. Name its base model.")
    elif not found.config:
        raise InputError(f"{folder.location} has no config.json and no weights ({', '.join(_FORMATS)}).")
    return found


def _sole_gguf(folder: Folder) -> str | None:
    """A file of the folder's one GGUF model, if no config.json describes it."""
    copies = [names for (kind, _), names in _copies(folder).items() if kind == "gguf"]
    return copies[0][0] if len(copies) == 1 and "config.json" not in folder.files else None


def _archive(folder: Folder, name: str) -> InputError:
    return InputError(
        f"{folder.location}/{name} is an archive, whose size is not the loaded size. "
        "Unpack it, or give --params or the unpacked --size."
    )


def _json(folder: Folder, name: str, limit: int = _LONGEST_CONFIG) -> Document | None:
    if name not in folder.files:
        return None
    place = f"{folder.location}/{name}"
    text = decode(folder.read(name, 0, min(folder.files[name], limit + 1)), place, limit)
    # Transformers writes a bare Infinity into Mamba's configs. As text, it is refused only in a key that we use.
    return Document(json_syntax.parse(text, place, constants_as_text=True), place)


def _quantiser(folder: Folder) -> Document | None:
    return _json(folder, "hf_quant_config.json") or _json(folder, "quantize_config.json")


def _copies(folder: Folder) -> dict[tuple[str, str], list[str]]:
    """The weight files by format and name, so that the shards of one copy are together."""
    copies = defaultdict(list)
    for name in folder.files:
        if (parts := _WEIGHTS.fullmatch(name.lower())) and not _NOT_WEIGHTS.match(name):
            copies[parts["format"], parts["stem"].removesuffix(f".{parts['format']}")].append(name)
    return copies


def _folders_with_weights(folder: Folder, depth: int) -> list[Folder]:
    """The folders with weights on the nearest level that has any, down to `depth`."""
    level, seen = [folder], 0
    for _ in range(depth):
        below = [(parent, name) for parent in level for name in parent.folders if not name.startswith(".")]
        if (seen := seen + len(below)) > _MOST_FOLDERS:
            raise InputError(f"{folder.location} has no weights, and over {_MOST_FOLDERS} folders. Name the model's.")
        level = [parent.child(name) for parent, name in below]
        if found := list(filter(_copies, level)):
            return found
    return []


def _only_model_below(folder: Folder) -> Folder | None:
    found = _folders_with_weights(folder, _DEPTH)
    found = [each for each in found if not each.location.endswith("/original")] or found
    if len(found) > 1:
        raise InputError(f"{folder.location} holds several models: {_some([f.location for f in found])}. Name one.")
    return found[0] if found else None


def _add(found: Checkpoint, folder: Folder, only: str | None) -> None:
    names = _choose(folder, only)
    _check_present(folder, names)
    copy_of = {name: copy for copy, shards in _copies(folder).items() for name in shards}
    if others := [name for name in copy_of if name not in names]:
        found.notes.append(f"Counted {_some(names)}, and not {_some(others)}.")
    if not names[0].lower().endswith(".safetensors"):
        found.opaque_size += sum(folder.files[name] for name in names)
        found.notes.append(f"The file size of {_some(names)} is taken as the weights' size.")
        if names[0].lower().endswith(".gguf"):
            _add_gguf(found, folder, sorted(names))
        return
    headers = read_headers(folder, names, MAX_TENSORS - len(found.tensors))
    if not any(tensor.elements for header in headers for tensor in header.tensors.values()):
        raise InputError(f"{folder.location}/{names[0]} holds no tensors.")
    holders: dict[str, tuple[str, int]] = {}
    for name, header in zip(names, headers, strict=True):
        for key, tensor in header.tensors.items():
            first, elements = holders.setdefault(key, (name, tensor.elements))
            if copy_of.get(first) == copy_of.get(name):  # the ranks of one copy each hold a slice under one name
                found.tensors[f"{folder.location}/{name}", key] = tensor
            elif elements != tensor.elements:
                raise InputError(f"{folder.location}: {first} and {name} are different models. Name one file.")
            elif (repeat := f"{name} repeats tensors of {first}, which are counted once.") not in found.notes:
                found.notes.append(repeat)
    if short := [name for name, header in zip(names, headers, strict=True) if not header.complete]:
        found.notes.append(f"Cut short, and will not load: {_some(short)}. The sizes are those in the headers.")


def _add_gguf(found: Checkpoint, folder: Folder, names: list[str]) -> None:
    """Counts every shard's parameters, and takes the architecture from the first."""
    found.gguf, place = True, f"{folder.location}/{names[0]}"
    headers = [header for name in names if (header := gguf.read_header(folder, name))]
    if len(headers) < len(names):
        found.doubts.append(f"The size is in doubt: {_some(names)} has no GGUF header, and will not load.")
        return
    metadata = headers[0].metadata
    if type(shards := metadata.get("split.count")) is int and shards > len(names):
        raise InputError(f"{place} is one of {shards} shards. Put them together, named like x-00001-of-00002.gguf.")
    if metadata.get("general.type") == "adapter":
        raise InputError(f"{place} holds a LoRA adapter, not a whole model. Name its base model.")
    found.parameters += sum(header.parameters for header in headers)
    if "hidden_size" in (config := gguf.as_config(metadata)):
        found.config, found.quantiser = Document(config, place), None


def _choose(folder: Folder, only: str | None) -> list[str]:
    copies = _copies(folder)
    if only:
        named = _indexed(folder, only) if only.endswith(".index.json") else None
        if named := named or next((names for names in copies.values() if only in names), None):
            return named
        raise InputError(f"{folder.location}/{only} is not a file of weights that we know. Give its --size.")
    best = min((kind for kind, _ in copies), key=_FORMATS.index)
    stems = {stem: names for (kind, stem), names in copies.items() if kind == best}
    for stem in _USUAL_NAMES:
        if names := _indexed(folder, f"{stem}.{best}.index.json") or stems.get(stem):
            shards = [name for name in names if "-of-" in name]
            return shards if len(shards) == len(names) - 1 and f"{stem}.{best}" in names and shards else names
    if len(stems) > 1 and best != "safetensors":  # whose tensor names tell copies from parts
        firsts = [names[0] for names in stems.values()]
        raise InputError(f"{folder.location} holds several models: {_some(firsts)}. Name one file, or give --size.")
    return [name for names in stems.values() for name in names]


def _indexed(folder: Folder, name: str) -> list[str] | None:
    if (index := _json(folder, name, _LONGEST_INDEX)) is None:
        return None
    shards = index.data.get("weight_map") if isinstance(index.data, dict) else None
    if not isinstance(shards, dict) or not shards or not all(isinstance(shard, str) for shard in shards.values()):
        raise index.error(("weight_map",), "this has to map each tensor to its file.")
    names = sorted(set(shards.values()))
    # Only listed names are ever opened, so an index cannot point outside its folder.
    if missing := [quoted(shard) for shard in names if shard not in folder.files]:
        raise InputError(f"{index.name} lists files that are not beside it: {_some(missing)}. Copy them there.")
    return names


def _check_present(folder: Folder, names: list[str]) -> None:
    for name in names:
        size, place = folder.files[name], f"{folder.location}/{name}"
        if not size:
            raise InputError(f"{place} is empty. Copy or download it again.")
        if len(_LFS_POINTER) < size <= _LONGEST_POINTER and folder.read(name, 0, 8) == _LFS_POINTER[:8]:
            raise InputError(f"{place} is a Git LFS pointer. Run `git lfs pull`, or name the config.json instead.")
    parts = _WEIGHTS.fullmatch(names[0].lower())
    if parts and parts["of"] and len(names) < int(parts["of"]):
        raise InputError(f"{folder.location} has {len(names)} of {int(parts['of'])} shards. Copy the others there.")


def _some(names: list[str]) -> str:
    return first_few(names, 2)
