"""How a checkpoint is quantised: which matrices, and at how many bits with their scales."""

from __future__ import annotations

import fnmatch
import math
import re
from collections.abc import Sequence
from typing import NamedTuple

from gpuradar.inputs.spelling import quoted
from gpuradar.sizing.architecture import Doubt, Matrix
from gpuradar.sizing.config_keys import Section, as_list
from gpuradar.sizing.quantities import Dtype, dtype, known_dtype
from gpuradar.wording import first_few

_PLAIN_BITS = 16
_LEFT_OUT = "modules_to_not_convert ignore exclude_modules ignored_layers llm_int8_skip_modules exclude skip_modules"
_RESPELLINGS = (
    (r"(language_model|thinker)\\?\.", ""),
    (r"\bbackbone\b", "model"),
    (r"\b(block_sparse_moe|feed_forward|ffn)\b", "mlp"),
    (r"\b(attn|attention)\b", "self_attn"),
    (r"shared_(experts|mlp)", "shared_expert"),
    (r"\bexperts\.\d+", "experts.0"),
    (r"\brouter\b", "gate"),
    (r"\bw1\b", "gate_proj"),
    (r"\bw2\b", "down_proj"),
    (r"\bw3\b", "up_proj"),
    (r"\.weight$|\.$", ""),
)
_FUSED = {
    "qkv_proj": ("q_proj", "k_proj", "v_proj"),
    "gate_up_proj": ("gate_proj", "up_proj"),
    "in_proj_qkvz": ("in_proj_qkv", "in_proj_z"),
}
# Modules that are small, or that stay in 16 bits anyway.
_IMMATERIAL = re.compile(
    r"norm|gate\b|conv|bias|vis(ion|ual)|audio|mtp|embed|lm_head|projector|merger|indexer|_ba\b|A_log|\.D$"
)
_MOST_PATTERNS, _MOST_REPEATS = 2000, 5


class Format(NamedTuple):
    dtype: Dtype
    bits: float  # of one weight; EXL2 and EXL3 state an average
    scales: float = 0  # bits for each weight, of its group's scale and zero point


class Rule(NamedTuple):
    modules: Sequence[str] | None  # None for every linear layer
    format: Format | None  # None leaves them in 16 bits


class Quantisation(NamedTuple):
    main: Format
    rules: tuple[Rule, ...]  # the last that matches a matrix holds

    @property
    def dtype(self) -> Dtype:
        return self.main.dtype

    def size(self, matrices: Sequence[Matrix], doubts: list[Doubt]) -> int:
        """The bytes that the matrices take."""
        bits: dict[str, float] = {}
        modules = _Modules([each.name for each in matrices])
        linear = {each.name for each in matrices if each.linear}
        for patterns, kept in self.rules:
            names = linear if patterns is None else modules.matching(patterns)
            if kept:  # only its own name makes an embedding or a head quantised
                names = {name for name in names if name in linear or name in (patterns or ())}
            bits |= dict.fromkeys(names, kept.bits + kept.scales if kept else _PLAIN_BITS)
        if modules.unmatched:
            unknown = first_few(modules.unmatched, 3)
            doubts.append(Doubt(f"quantisation rules for unknown modules ({unknown})", "bytes"))
        return math.ceil(sum(each.parameters * bits.get(each.name, _PLAIN_BITS) for each in matrices) / 8)


class _Modules:
    """Finds matrices by a part of their name, a glob or `re:` and a regular expression."""

    def __init__(self, names: list[str]) -> None:
        self._names, self._searches = names, 0
        self.unmatched: list[str] = []
        self._by_part: dict[str, set[str]] = {}
        for name in names:
            steps = name.split(".")
            for start in range(len(steps)):
                for end in range(start, len(steps)):
                    self._by_part.setdefault(".".join(steps[start : end + 1]), set()).add(name)

    def matching(self, patterns: Sequence[str]) -> set[str]:
        found: set[str] = set()
        for pattern, written in {_respelled(each): each for each in patterns}.items():
            found |= (names := self._find(pattern))
            layer = re.search(r"layers\.\d+", pattern)  # one that we do not have is for speculative decoding
            if not (names or _IMMATERIAL.search(pattern) or (layer and layer[0] not in self._by_part)):
                self.unmatched.append(quoted(written))
        return found

    def _find(self, pattern: str) -> set[str]:
        if not pattern.startswith("re:") and "*" not in pattern:
            parent, dot, last = pattern.rpartition(".")
            return {name for part in _FUSED.get(last, [last]) for name in self._by_part.get(parent + dot + part, ())}
        self._searches += 1
        # The file may be a stranger's, and a repeated group can take for ever.
        endless = re.search(r"\)[*+{]", pattern) or len(re.findall(r"[*+{]|\)\?", pattern)) > _MOST_REPEATS
        if endless or self._searches > _MOST_PATTERNS:
            return set()
        try:
            globs = (fnmatch.translate(f"*{pattern}{below}") for below in ("", ".*"))
            matches = re.compile(pattern[3:] if pattern.startswith("re:") else "|".join(globs)).match
        except (re.error, RecursionError):
            return set()
        return {name for name in self._names if matches(name) or matches(name.rpartition(".")[0])}


def _respelled(pattern: str) -> str:
    for theirs, ours in _RESPELLINGS:
        pattern = re.sub(theirs, ours, pattern)
    return pattern


def usual(wanted: Dtype) -> Quantisation:
    """What converting to a dtype commonly gives: every linear layer, with AWQ's or NVFP4's scales at 4 bits."""
    kept = Format(wanted, wanted.bits, {"int4": 20 / 128, "fp4": 8 / 16}.get(wanted.name, 0))
    return Quantisation(kept, (Rule(None, kept),))


def read(config: Section | None, expert_dtype: str, doubts: list[Doubt]) -> Quantisation | None:
    """The quantisation in a `quantization_config`, if any. `expert_dtype` is a format for the routed experts alone."""
    config = config and (config.child("quantization") or config)
    rules = _rules(config) if config else []
    if config and not rules and _method(config):
        doubts.append(Doubt(f"the unknown quantisation {quoted(_method(config))}, which is not counted", "bytes"))
    formats = [rule.format for rule in rules if rule.format]
    if expert_dtype and not known_dtype(expert_dtype):
        doubts.append(Doubt(f"the unknown expert_dtype {quoted(expert_dtype)}", "bytes"))
    elif expert_dtype:
        formats.append(experts := Format(kind := dtype(expert_dtype), kind.bits, 8 / 32 if kind.bits == 4 else 0))
        rules.append(Rule(["experts"], experts))
    if not (formats := [each for each in formats if each.dtype.quantised]):
        return None
    if config:
        rules += _exceptions(config)
    return Quantisation(min(formats, key=lambda each: each.bits), tuple(rules))


def _method(config: Section) -> str:
    named = f"{config.text('quant_method')} {config.text('quant_algo')} {config.text('mode')}".strip()
    return named or ("gptq" if config.has("desc_act damp_percent sym") else "")  # AutoGPTQ's own file names none


def _rules(config: Section) -> list[Rule]:
    method, rules = _method(config), []
    if groups := config.child("config_groups"):
        for _, group in groups.children():
            if (weights := group.child("weights")) and (kept := _format(weights, "")):
                targets = group.words("targets")
                rules.append(Rule(None if "Linear" in targets or not targets else targets, kept))
        rules.sort(key=lambda rule: rule.modules is not None)
    if not rules and (layers := config.child("quantized_layers")):
        rules = [Rule([name], kept) for name, each in layers.children() if (kept := _format(each, _method(each)))]
    if rules or not (kept := _format(config, method)):
        return rules
    if not method or method == "affine":  # MLX, which names no method, packs the embeddings too
        rules = [Rule(["model.embed_tokens", "lm_head"], kept)] if config.has("group_size") else []
        rules += [Rule([name], _format(each, "")) for name, each in config.children()]
        rules.append(Rule([name for name in config.switched_off() if "." in name or name == "lm_head"], None))
    elif config.flag("lm_head"):
        rules = [Rule(["lm_head"], kept)]
    elif head := config.count("head_bits"):
        rules = [Rule(["lm_head"], kept._replace(bits=head))]
    if "w4afp8" in method:  # SGLang's: the routed experts in 4 bits, and the rest in FP8
        rules.append(Rule(["experts"], Format(dtype("int4"), 4, 16 / 128)))
    return [Rule(_chosen(config), kept), *rules]


def _chosen(config: Section) -> list[str] | None:
    """The only modules that GPTQ packs, if it lists them. They come in groups."""
    groups = config.get("modules_in_block_to_quantize", as_list) or []
    return [str(name) for group in groups for name in (group if isinstance(group, list) else [group])] or None


def _exceptions(config: Section) -> list[Rule]:
    rules = [Rule([name for key in _LEFT_OUT.split() for name in config.words(key)], None)]
    for key, each in dynamic.children() if (dynamic := config.child("dynamic")) else ():  # GPTQ's
        kept = None if key.startswith("-:") else _format(config.under(each), _method(config))
        rules.append(Rule(["re:" + key.removeprefix("-:").removeprefix("+:")], kept))
    for key, each in extra.children() if (extra := config.child("extra_config")) else ():  # AutoRound's
        rules.append(Rule(["re:.*" + key if ".*" in key else key], _format(config.under(each), _method(config))))
    return rules


def _format(config: Section, method: str) -> Format | None:
    bits, group = config.factor("bits num_bits w_bit nbits"), config.count("group_size q_group_size")
    if config.flag("load_in_4bit"):
        return Format(dtype("int4"), 4, 8 / 64 if config.flag("bnb_4bit_use_double_quant") else 32 / 64)
    if "fp4" in method:
        return Format(dtype("fp4"), 4, 8 / (group or (32 if "mx" in method else 16)))
    if "fp8" in method:
        return Format(dtype("fp8"), 8, 8 / 32 if "mx" in method else 0)
    if named := re.search(r"\b(?:w|int)([48])(?!\d)", method):  # as in W4A16_AWQ
        bits = bits or int(named[1])
    if config.flag("load_in_8bit"):
        bits = 8
    if not 1 <= bits < _PLAIN_BITS:
        return None
    floating = "fp" in method or config.text("type") == "float"
    if floating or config.flag("symmetric"):
        scale: float = 8 if floating and bits == 4 else 16
    else:
        scale = 16 + bits if method or config.has("symmetric") else 32
    kind = dtype(f"{'fp' if floating else 'int'}{4 if bits <= 4 else 8}")
    return Format(kind, bits, scale / group if group else 0)
