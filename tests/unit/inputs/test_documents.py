from decimal import Decimal
from typing import Annotated, Literal

import pytest
from pydantic import BaseModel, BeforeValidator, Field

from gpuradar.errors import InputError
from gpuradar.inputs import yaml_syntax
from gpuradar.inputs.documents import parse_json, parse_yaml, read_json, read_yaml
from gpuradar.inputs.values import percent

SECRET = "dummy-secret-token"


class Drop(BaseModel, extra="forbid"):
    when: Literal["price_drop"]
    name: str = ""
    min_drop: Annotated[Decimal, BeforeValidator(percent)] = Decimal(0)


class Stock(BaseModel, extra="forbid"):
    when: Literal["in_stock"]
    in_stock: int = 1


class Provider(BaseModel, extra="forbid"):
    form: Literal["SXM", "PCIe"] | None = None
    regions: list[str] = []


class Config(BaseModel, extra="forbid"):
    providers: dict[str, Provider] = {}
    rules: list[Annotated[Drop | Stock, Field(discriminator="when")]] | None = None


def faults(text):
    with pytest.raises(InputError) as caught:
        parse_yaml(text, "f").validate(Config)
    return str(caught.value).splitlines()


def test_keys_tags_and_literals_match_in_any_case():
    text = "Providers: {AWS: {FORM: pcie}, azure: }\nRULES:\n- {When: Price Drop, min-drop: 10, name: 1.10}"
    assert parse_yaml(text, "f").validate(Config) == Config(
        providers={"AWS": Provider(form="PCIe"), "azure": Provider()},
        rules=[Drop(when="price_drop", name="1.10", min_drop="10%")],
    )


def test_every_fault_is_reported_at_its_line_with_the_nearest_spelling():
    assert faults(
        "rules:\n"
        "  - when: price_drop\n"
        "    min_dorp: 10%\n"
        "    Min Drop: 0.1\n"
        "  - when: in_stok\n"
        "  - name: x\n"
        "  - when: in_stock\n"
        "    in_stock: many\n"
        "providers:\n"
        "  aws: {form: SMX, region: [a], colour: red}\n"
    ) == [
        "f:3: rules[0].min_dorp: unknown key. Did you mean 'min_drop'?",
        "f:4: rules[0].Min Drop: '0.1' is ambiguous. Write 10% or 0.1%.",
        "f:5: rules[1].when: 'in_stok' is not known. Did you mean 'in_stock'?",
        "f:6: rules[2].when: this key is required. Add it.",
        "f:8: rules[3].in_stock: this has to be a whole number.",
        "f:10: providers.aws.form: 'SMX' is not known. Did you mean 'SXM'?",
        "f:10: providers.aws.region: unknown key. Did you mean 'regions'?",
        "f:10: providers.aws.colour: unknown key. The keys here are form, regions.",
    ]


@pytest.mark.parametrize(
    "text", ["token: S", "rules: S", "rules: [{when: S}]", "providers: {a: {form: S}}", 'a: "S', "a: *S", "S"]
)
def test_no_error_echoes_a_value_that_may_be_secret(text):
    assert SECRET not in "".join(faults(text.replace("S", SECRET)))


def test_a_later_check_finds_the_line_however_the_key_is_spelled():
    document = parse_yaml("Rules:\n- when: price_drop\n  Min-Drop: 5\n", "f")
    assert str(document.error(("rules", 0, "min_drop"), "too low.")) == "f:3: rules[0].min_drop: too low."
    assert str(document.error(("rules", 0, "window"), "needed.")) == "f:2: rules[0].window: needed."


@pytest.mark.parametrize(
    ("text", "data"),
    [
        ("", {}),
        ("---\n# nothing yet\n", {}),
        ("---\na: 1\n---\n", {"a": 1}),
        ("[NO, 1:30, 010, 2026-12-01, TRUE, ~, '7']", ["NO", "1:30", "010", "2026-12-01", True, None, "7"]),
        ("on: 1\n404: 2", {"on": 1, "404": 2}),
        ("a:\t1\t# note\n\t\n", {"a": 1}),
        ("a:\n\xa0\xa0b:\xa0\u201c#alerts\u201d", {"a": {"b": "#alerts"}}),
        ("a: # none yet\nb: #note\n  c: 1", {"a": None, "b": {"c": 1}}),
        ("- &x {a: 1, b: 1}\n- {b: 2, <<: *x}\n- *x", [{"a": 1, "b": 1}, {"a": 1, "b": 2}, {"a": 1, "b": 1}]),
    ],
)
def test_yaml_is_read_as_it_was_meant(text, data):
    assert parse_yaml(text, "f").data == data


@pytest.mark.parametrize(
    ("text", "line", "reason"),
    [
        ("a: 1\nb: 2\na: 3", 3, "already set on line 1"),
        ("rules: []\nRules: []", 2, "two spellings"),
        ("a:\n\tb: 1", 2, "spaces, not tabs"),
        ("a: \u201cb, c", 1, "curly quote"),
        ("a: 1\n---\nb: 2", 3, "second YAML document"),
        ("a: 1\nchannel: #alerts\nb: 2", 2, '"#alerts"'),
        ("to:\n  - #alerts\n", 2, '"#alerts"'),
        ("to: [#alerts]\nb: 1\nc: 2", 1, '"#alerts"'),
        ("a: @here", 1, '"@here"'),
        ("a: [*-east]", 1, "in quotes"),
        ("a: {price: 2,50}", 1, "like 2.50"),
        ("a: 1\nb:2\nc: 3", 2, "space after the colon"),
        ('a: "open\nb: 1\n', 1, "quotes"),
        ("a: !!python/name:os.getcwd", 1, "tags are not read"),
        ("a: \x1b", 1, "control character"),
        ("a: &x [*x]", 1, "contains itself"),
        ("a: &x {<<: *x}", 1, "contains itself"),
        pytest.param("[" * 60 + "]" * 60, 1, "nested more than 50", id="deep"),
        ("- a", 1, "has to be a mapping"),
    ],
)
def test_a_yaml_trap_is_refused_at_its_line(text, line, reason):
    [fault] = faults(text)
    assert fault.startswith(f"f:{line}: ")
    assert reason in fault


def test_nesting_that_is_too_deep_to_parse_is_refused():
    assert faults("- " * 5000) == ["f: this is nested more than 50 deep, or an alias contains itself. Flatten it."]


@pytest.mark.parametrize("level", ["[{0}, {0}, {0}]", "{{<<: [{0}, {0}, {0}]}}"])
def test_an_alias_bomb_is_refused(monkeypatch, level):
    monkeypatch.setattr(yaml_syntax, "MAX_VALUES", 5000)
    text = "a0: &a0 {k: v}\n" + "".join(f"a{n + 1}: &a{n + 1} {level.format(f'*a{n}')}\n" for n in range(30))
    assert "over 5,000 values" in faults(text)[0]


@pytest.mark.parametrize("read", [read_yaml, read_json])
def test_a_windows_file_is_read_and_fractions_keep_their_digits(tmp_path, read):
    (tmp_path / "f").write_bytes('{"a":\r\n 1.10}'.encode("utf-16"))
    assert repr(read(tmp_path / "f").data["a"]) == "Decimal('1.10')"


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        (" ", "is empty"),
        ('{\n"a": 1,}', "f:2: .*Remove the comma"),
        ('{"a": [1', "cut short"),
        ("{'a': 1}", "double quotes"),
        ('{"a": 1, "a": 2}', "'a' is set twice"),
        ("[NaN]", "not a JSON number"),
        pytest.param("[" * 10**6, "nested too deeply", id="deep"),
        pytest.param("9" * 5000, "too large", id="long"),
    ],
)
def test_broken_json_is_refused_with_the_cause(text, reason):
    with pytest.raises(InputError, match=reason):
        parse_json(text, "f")


def test_a_fault_in_json_names_its_key():
    with pytest.raises(InputError, match=r"^f: rule: unknown key. Did you mean 'rules'\?$"):
        parse_json('{"rule": []}', "f").validate(Config)
