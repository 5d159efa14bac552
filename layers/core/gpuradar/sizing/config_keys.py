"""The keys of a model's config.json: their spellings, each family's defaults, and which ones nothing has read."""

from __future__ import annotations

import copy
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import cache, lru_cache
from typing import Any, TypeVar

from gpuradar.errors import InputError
from gpuradar.inputs import spelling, values
from gpuradar.inputs.documents import Document
from gpuradar.inputs.spelling import quoted
from gpuradar.sizing.quantities import table

T = TypeVar("T")
KeyPath = tuple[str, ...]

_LARGEST = 10**9
_LARGE, _LONG = 512, 12  # a number or a list like these may be a size, or one entry a layer, whatever its name
_DIMENSION = re.compile(r"(^|_)(size|dim|rank|width|layers|heads|experts|blocks)$")
_NO_DIMENSION = re.compile(
    r"chunk_?size|^(ep|tp|type_vocab|image|patch|batch|unpadded_vocab|classifier_proj)_size|parallel|mtp"
    r"|nextn|rope|rotary|max_window|hash_layers|median_filter|repeat_ngram|pruned|router_hidden|kernel|activated|top_?k"
)
_SIZE_BEARING = re.compile(
    r"size|dim|rank|width|head|layer|block|expert|moe|ffn|mlp|window|ratio|latent|compress|kv|ssm|mamba|lora|depth"
    r"|dense|channel|factor|mult|shar(e|ing)|attn|attention|ngram|recurren|loop|expan|mixer|(^|_)(n|d|num)_|_config$"
)
# These set routing, numerics, positions, training or decoding, or add under 1%.
_HARMLESS = re.compile(
    r"token_(id|index)|_tokens$|rope|rotary|norm|bias|drop|_eps|init|scal(e|ing|ar)|softmax|softcap|temperature|seed"
    r"|^(embedding|residual|attention(_in|_out)?|key|lm_head|ssm(_in|_out)?|output)_multiplier|multipliers|sparsity"
    r"|per_tok|top_?k|n_group$|expert_group|moe_k$|limited_groups|router|aux|loss|chunk_?size|time_step_(m|f|l)|limit"
    r"|position|max_|n_ctx|_len(gth)?$|label|beam|return_seq|to_keep|output_(att|hid)|kernel|flash|fp32|float32"
    r"|parallel|implementation|alpha|beta|mask_|mtp|nextn|classifier|num_(channels|mel_bins)|^hc_(mult|sink)|overlap"
    r"|model_base|checkpoint|fus(e|ion)|layerwise|(generation|js|llama)_config|relative_attention|gradient|_version$"
    r"|iteration|calibration|duration|_id$|decoder_ids|languages|grid_pinpoints"
)


@lru_cache(maxsize=4096)
def fold(word: str) -> str:
    return spelling.fold(word)


@cache
def _spellings(name: str) -> tuple[str, ...]:
    return tuple(map(fold, _names().get(name, name).split()))


@cache
def _names() -> dict[str, str]:
    return {row["name"]: row["spellings"] for row in table("keys.csv")}


@cache
def _families() -> dict[str, dict[str, str]]:
    found: dict[str, dict[str, str]] = {}
    for row in table("families.csv"):
        for family in row["model_types"].split():
            found.setdefault(family, {}).update(re.findall(r"(\w+)=(\w+)", row["defaults"]))
    return found


class Section:
    """One object of the file. Its errors name the key."""

    def __init__(self, document: Document, path: KeyPath = (), data: Any = None, read: set[KeyPath] | None = None):
        data = data if path else document.data
        if not isinstance(data, dict):
            raise document.error(path, "this has to be a JSON object, as in a model's config.json.")
        self.document, self._path, self._read = document, path, set() if read is None else read
        self._entries = {fold(key): ((*path, key), value) for key, value in data.items() if value not in (None, "")}
        self._defaults: Mapping[str, str] = {}
        self.layer = -1  # of a view from `at`
        self._prefixes: tuple[str, ...] = ("",)
        self.family = self.text("model_type")
        self._defaults = _families().get(self.family, {})

    def child(self, names: str) -> Section | None:
        path, data = next((self._entries[each] for each in _spellings(names) if each in self._entries), ((), None))
        return self._open(path, data) if isinstance(data, dict) else None

    def children(self) -> Iterator[tuple[str, Section]]:
        """Every object in this one, with its key."""
        return ((path[-1], self._open(path, data)) for path, data in self._entries.values() if isinstance(data, dict))

    def switched_off(self) -> list[str]:
        """The keys whose value is `false`."""
        return [path[-1] for path, value in self._entries.values() if value is False]

    def items(self, name: str) -> list[Section]:
        """The objects in a list."""
        listed = self.get(name, as_list) or []
        return [self._open((*self._path, f"{name}[{index}]"), each) for index, each in enumerate(listed)]

    def _open(self, path: KeyPath, data: Any) -> Section:
        self._read.add(path)
        return Section(self.document, path, data, self._read)

    def under(self, *others: Section | None) -> Section:
        """This section, with the keys of `others` in place of its own."""
        view = copy.copy(self)
        for other in filter(None, others):
            self._read.update(view._entries[key][0] for key in other._entries.keys() & view._entries.keys())
            view._entries = view._entries | other._entries
        return view

    def at(self, layer: int, *prefixes: str) -> Section:
        """The section as one layer sees it: a list gives that layer's entry, and a key with a prefix wins."""
        view = copy.copy(self)
        view.layer, view._prefixes = layer, (*prefixes, "")
        return view

    def get(self, name: str, read: Callable[[Any], T]) -> T | None:
        """The value under any of a name's spellings, or else the family's default."""
        keys = (prefix + each for prefix in self._prefixes for each in _spellings(name))
        found = [self._entries[key] for key in keys if key in self._entries]
        if not found:
            return read(self._defaults[name]) if name in self._defaults else None
        path, value = found[0]
        # A second spelling with another value means something else, and stays unread.
        self._read.update(other for other, same in found if same == value or isinstance(value, list))
        try:
            return read(value)
        except InputError as error:
            raise self.document.error(path, str(error)) from None

    def has(self, name: str) -> bool:
        return self.get(name, lambda _: True) is not None

    def count(self, name: str, least: int = 0) -> int:
        """A whole number, or 0 if there is none."""
        return self.get(name, lambda value: self._whole(value, least)) or 0

    def _whole(self, value: Any, least: int) -> int:
        if not (isinstance(value, list) and value):
            return whole(value, least)
        if self.layer < 0:
            return whole(max(whole(each or 0) for each in value), least)
        return whole(value[self.layer % len(value)] or 0)

    def factor(self, name: str) -> float:
        """A multiplier, or 0 if there is none."""
        return self.get(name, _factor) or 0

    def indices(self, name: str) -> list[int] | None:
        return self.get(name, lambda value: [whole(each) for each in as_list(value)])

    def words(self, name: str) -> list[str]:
        return self.get(name, lambda value: [str(word).strip() for word in as_list(value)]) or []

    def flag(self, name: str) -> bool | None:
        return self.get(name, values.boolean)

    def text(self, name: str) -> str:
        return (self.get(name, str) or "").strip().lower()


def unread_in(sections: Iterable[Section]) -> list[str]:
    """The keys that seem to bear on the model's size, and that nothing has read."""
    tables = {id(each._entries): each for each in sections}.values()  # most layers share theirs
    left = {path[-1]: value for each in tables for path, value in each._entries.values() if path not in each._read}
    return [key for key, value in left.items() if _bears_on_size(key, value)]


def _bears_on_size(key: str, value: Any) -> bool:
    key = re.sub(r"(?<=[a-z])(?=[A-Z])|[ -]", "_", key).lower()
    if not value or (isinstance(value, str) and not (value.strip().isdigit() or key.endswith("pattern"))):
        return False
    if _DIMENSION.search(key):
        return not _NO_DIMENSION.search(key)
    suspect = (type(value) is int and value >= _LARGE) or (isinstance(value, list) and len(value) >= _LONG)
    return bool(suspect or _SIZE_BEARING.search(key)) and not _HARMLESS.search(key)


def whole(value: Any, least: int = 0) -> int:
    number = value if type(value) is int else values.number(value)
    if number == -1 and not least:  # "no limit"
        return 0
    if not least <= number <= _LARGEST or number % 1:
        raise InputError(f"{quoted(value)} has to be a whole number from {least} to {_LARGEST:,}.")
    return int(number)


def _factor(value: Any) -> float:
    if not 0 <= (number := values.number(value, ".")) <= _LARGEST:
        raise InputError(f"{quoted(value)} has to be a number from 0 to {_LARGEST:,}.")
    return float(number)


def as_list(value: Any) -> list[Any]:
    if isinstance(value, str) and re.fullmatch(r"\d+(, ?\d+)*", value):  # as Step 3 lists its layers
        return value.split(",")
    if not isinstance(value, list):
        raise InputError("this has to be a list.")
    return value
