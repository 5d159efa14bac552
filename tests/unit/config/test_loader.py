from datetime import timedelta
from decimal import Decimal

import pytest

from gpuradar.alerts.match import Match
from gpuradar.config.advice import advice
from gpuradar.config.loader import find_file, load_file, parse
from gpuradar.errors import InputError
from gpuradar.offers.filters import NAMES
from tests.support.offers import cpu, gpu


def rule(text):
    return parse(f"rules:\n  - {{name: r, {text}}}", "gpuradar.yaml").rules[0]


@pytest.mark.parametrize("text", ["", "# nothing yet\n", "providers:\n  aws: {}\n"])
def test_without_rules_there_is_one_for_a100_spot_drops(text):
    (default,) = parse(text, "gpuradar.yaml").rules
    assert (default.name, default.when, default.to) == ("a100-spot-drops", "price_drop", ("slack",))
    assert (default.min_drop, default.window, default.quiet_for) == (Decimal("0.1"), timedelta(30), timedelta(7))
    assert default.matches(gpu())
    assert not default.matches(gpu(spot=False))
    assert not default.matches(gpu(gpu_name="A10"))


def test_an_empty_list_of_rules_means_none():
    assert parse("rules: []", "gpuradar.yaml").rules == ()


def test_a_rule_takes_every_filter_of_the_catalog():
    assert set(Match.model_fields) == set(NAMES)


def test_values_are_read_as_people_write_them():
    found = rule(
        "when: in_stock, match: {gpu_name: h100, region: us-*, max_price_per_gpu: $2.50, min_gpu_memory: 80GB}"
    )
    h100 = gpu(20, gpu_name="H100", gpu_memory=80)
    assert found.matches(h100)
    assert not found.matches(h100._replace(price=Decimal("20.01")))
    assert not found.matches(h100._replace(region="eu-west-1"))
    assert found.quiet_for == timedelta(hours=1)


def test_a_gpu_outside_the_table_can_be_asked_for_by_its_raw_name():
    assert rule("match: {gpu_name: 'raw:Z900'}").matches(gpu(gpu_name="Z900"))


def test_cpu_machines_are_watched_only_when_asked_for():
    assert rule("match: {spot: true}").kinds == ("gpu",)
    asked = rule("match: {instance_name: m5.*}")
    assert asked.kinds == ("gpu", "cpu")
    assert asked.matches(cpu())


@pytest.mark.parametrize(
    ("written", "read"), [("'@here'", "here"), ("'<@U012AB>'", "U012AB"), ("'<!subteam^S012AB|ml>'", "S012AB")]
)
def test_a_mention_is_read_in_slacks_forms(written, read):
    assert rule(f"mention: {written}").mention == read


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("rules:\n- name: a\n  min_dorp: 10%", ["gpuradar.yaml:3", "min_dorp", "'min_drop'"]),
        ("rules:\n- name: a\n  match:\n    gpu_name: A1000", ["gpuradar.yaml:4", "A1000", "'A100'"]),
        ("rules:\n- name: a\n  match: {gpu_name: H1000}", ["gpuradar.yaml:3", "H1000", "'H100'"]),
        ("rules:\n- name: a\n  match: {gpu_nmae: A100}", ["gpuradar.yaml:3", "'gpu_name'"]),
        ("rules:\n- name: a\n  when: instok", ["gpuradar.yaml:3", "'in_stock'"]),
        ("rules:\n- name: a\n  min_drop: 0.1", ["gpuradar.yaml:3", "10%"]),
        ("rules:\n- name: a\n  min_drop: 100%", ["gpuradar.yaml:3", "below 100%"]),
        ("rules:\n- name: a\n  near_best: -5%", ["gpuradar.yaml:3", "near_best"]),
        ("rules:\n- name: a\n  window: 30", ["gpuradar.yaml:3", "window"]),
        ("rules:\n- name: a\n- name: a", ["gpuradar.yaml:3", "already called 'a'"]),
        ("rules:\n- name: a\n  to: [slak]", ["gpuradar.yaml:3", "'slack'"]),
        ("rules:\n- name: a\n  mention: '@sam'", ["gpuradar.yaml:3", "member id"]),
        ("rules:\n- name: a\n  channel: #gpus", ["gpuradar.yaml:3", "quote"]),
        ("rules:\n- name: a\n  when: price_below", ["gpuradar.yaml:2", "max_price_per_gpu"]),
        ("rules:\n- name: a\n  when: in_stock\n  min_drop: 5%", ["min_drop does nothing"]),
        ("rules:\n- name: a\n  match: {provider: azur}", ["gpuradar.yaml:3", "'azure'"]),
        ("rules:\n- name: a\n  match: {min_cpu: 8, max_cpu: 4}", ["nothing can match"]),
        ("providers:\n  azuer: {}", ["gpuradar.yaml:2", "'azure'"]),
        ("providers:\n  azure: {zones: true}", ["gpuradar.yaml:2", "only aws"]),
        ("providers:\n  aws: {every: 5s}", ["gpuradar.yaml:2", "1m"]),
        ("exchange_rates: {EUR: 0}", ["gpuradar.yaml:1", "EUR"]),
        ("rule: []", ["gpuradar.yaml:1", "'rules'"]),
    ],
)
def test_an_error_names_the_line_and_the_fix(text, words):
    with pytest.raises(InputError) as refused:
        parse(text, "gpuradar.yaml")
    assert [word for word in words if word not in str(refused.value)] == []


def test_keyless_providers_are_on_and_keyed_ones_follow_their_key():
    config = parse("providers:\n  Azure: false\n  aws: {every: 15m}", "gpuradar.yaml")
    assert config.is_on("aws", ())
    assert not config.is_on("azure", ())
    assert not config.is_on("lambdalabs", ())
    assert config.is_on("lambdalabs", {"LAMBDALABS_TOKEN"})
    assert (config.every("aws"), config.every("azure")) == (timedelta(minutes=15), timedelta(hours=6))


def test_advice_points_out_a_stock_rule_on_clouds_with_no_stock_signal():
    config = parse("rules: [{name: r, when: in_stock, match: {provider: [aws, azure]}}]", "gpuradar.yaml")
    assert advice(config, ()) == ["rule r: there is no stock signal from AWS, Azure, so it cannot fire"]


def test_advice_names_the_key_of_a_configured_provider():
    (said,) = advice(parse("providers: {lambdalabs: {every: 10m}}", "gpuradar.yaml"), ())
    assert "LAMBDA_API_KEY" in said


def test_advice_knows_that_verdas_stock_needs_credentials():
    config = parse("rules: [{name: r, when: in_stock, match: {provider: verda}}]", "gpuradar.yaml")
    assert "no stock signal from Verda" in advice(config, ())[0]
    assert advice(config, {"VERDA_CLIENT_ID", "VERDA_CLIENT_SECRET"}) == []


def test_a_destination_named_twice_is_told_once():
    assert rule("to: [slack, slack]").to == ("slack",)


@pytest.mark.parametrize("key", ["to", "channel", "mention"])
@pytest.mark.parametrize("secret", ["https://hooks.slack.com/services/T/B/hunter2", "xoxb-hunter2"])
def test_a_secret_pasted_into_a_rule_is_refused_and_not_repeated(key, secret):
    with pytest.raises(InputError, match="SLACK_WEBHOOK_URL") as caught:
        rule(f"{key}: '{secret}'")
    assert "hunter2" not in str(caught.value)


@pytest.mark.parametrize(
    ("text", "hint"),
    [
        ("gpu_name: A100", "belongs under `match`"),
        ("match: {min_drop: 5%}", "belongs beside `match`"),
        ("match: {gpu: A100}", "Did you mean 'gpu_name'"),
        ("match: {gpu_name: 'H*'}", "list the models"),
        ("match: {gpu_name: 'raw:'}", "needs the provider's name"),
        ("to: '#gpus'", "goes in `channel`"),
    ],
)
def test_a_common_slip_in_a_rule_is_told_its_fix(text, hint):
    with pytest.raises(InputError, match=hint):
        rule(text)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("window: 1M", ["m in `window` means minutes; write months as days, like 30d"]),
        ("match: {gpu_name: }", ["`gpu_name` is empty, so it filters nothing"]),
        (
            "match: {provider: aws, region: eu-west-1}",
            ["eu-west-1 is not collected: add it to its provider's `regions`"],
        ),
        ("match: {provider: aws, region: [us-east-1, '*-west-2']}", []),
        ("match: {region: westeurope}", []),
        ("when: best_price_drop, match: cpu", ["only whole GPUs set a best price, so it cannot fire"]),
        ("when: price_rise, min_rise: 1%, match: on-demand", []),
        (
            "when: price_rise, min_rise: 1%",
            ["spot prices drift all the time, so a min_rise this small will be noisy; try `gpuradar backtest`"],
        ),
        ("match: {gpu_name: [L4, H100], min_gpu_memory: 80}", ["no L4 fits the other GPU filters"]),
        ("match: {gpu_name: A100, gpu_vendor: amd}", ["no A100 fits the other GPU filters"]),
        ("match: {gpu_name: [A100, 'raw:Z9'], min_gpu_memory: 80, min_compute_capability: 8, min_gpu_count: 8}", []),
    ],
)
def test_advice_points_out_a_rule_that_would_silently_do_something_else(text, expected):
    config = parse(f"providers: {{aws: {{regions: us-*}}}}\nrules:\n  - {{name: r, {text}}}", "gpuradar.yaml")
    assert advice(config, ()) == [f"rule r: {line}" for line in expected]


def test_a_yml_file_is_read_unless_there_is_a_yaml_one(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ("gpuradar.yml", "gpuradar.yaml"):
        (tmp_path / name).write_text(f"rules: [{{name: {name}}}]")
        assert load_file(find_file(None)).rules[0].name == name


@pytest.mark.parametrize("written", ["here.", "\uff48\uff45\uff52\uff45"])
def test_a_mention_may_end_in_a_full_stop_or_be_typed_in_full_width(written):
    assert rule(f"mention: {written}").mention == "here"
