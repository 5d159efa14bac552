"""What template.yaml creates, for given parameters, and which of it is billed whether or not anything runs."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import yaml

from tests.support.template import ROOT

STANDING = {
    "AWS::CloudWatch::Alarm": "alarms",
    "AWS::CloudWatch::Dashboard": "dashboards",
    "AWS::SecretsManager::Secret": "secrets",
}
# Free, or billed only by use: ours is counted as it happens, and that of readers and of Slack's users is not.
BY_USE = (
    *("AWS::Serverless::", "AWS::Lambda::", "AWS::IAM::", "AWS::CloudFormation::", "AWS::S3::", "AWS::DynamoDB::Table"),
    *("AWS::Logs::LogGroup", "AWS::SNS::", "AWS::Glue::", "AWS::CloudFront::", "AWS::ApiGatewayV2::"),
)


class _Loader(yaml.SafeLoader):
    """Unlike the tests' loader it keeps a function's name, so that conditions can be worked out."""


def _function(loader: Any, name: str, node: yaml.Node) -> tuple[str, Any]:
    is_scalar = isinstance(node, yaml.ScalarNode)
    return name, loader.construct_scalar(node) if is_scalar else loader.construct_sequence(node, True)


_Loader.add_multi_constructor("!", _function)


class Resources:
    def __init__(self, parameters: Mapping[str, str], region: str = "us-east-1") -> None:
        self._pseudo = {"AWS::NoValue": None, "AWS::Region": region}
        self._template = yaml.load((ROOT / "template.yaml").read_text(), _Loader)
        defaults = {name: declared.get("Default", "") for name, declared in self._template["Parameters"].items()}
        if unknown := parameters.keys() - defaults.keys():
            raise SystemExit(f"template.yaml has no parameter {min(unknown)}; it has {', '.join(defaults)}")
        self.parameters = defaults | dict(parameters)
        self.created = {
            name: resource
            for name, resource in self._template["Resources"].items()
            if "Condition" not in resource or self._value(("Condition", resource["Condition"]))
        }

    def standing(self) -> list[str]:
        """A name in prices.toml for each resource that is billed by the month."""
        kinds = [resource["Type"] for resource in self.created.values()]
        if unknown := [kind for kind in kinds if kind not in STANDING and not kind.startswith(BY_USE)]:
            raise SystemExit(f"template.yaml now has an {unknown[0]}, which benchmarks/cost/resources.py cannot price")
        return [STANDING[kind] for kind in kinds if kind in STANDING]

    def setting(self, resource: str, *path: str) -> Any:
        """None if the template leaves it out."""
        value = self.created[resource]["Properties"]
        for name in path:
            value = self._value((value or {}).get(name))
        return value

    def memory(self, function: str) -> int:
        return int(self.setting(function, "MemorySize"))

    def refusals(self) -> list[str]:
        """What the template's rules have against these parameters."""
        rules = (rule for rule in self._template["Rules"].values() if self._value(rule.get("RuleCondition", True)))
        return [a["AssertDescription"] for rule in rules for a in rule["Assertions"] if not self._value(a["Assert"])]

    def lifetimes(self) -> dict[str, float]:
        """The days after which the bucket's own rules delete objects, by prefix."""
        rules = filter(None, map(self._value, self.setting("Bucket", "LifecycleConfiguration", "Rules") or ()))
        expiring = (rule for rule in rules if rule["Status"] == "Enabled" and "ExpirationInDays" in rule)
        return {rule.get("Prefix", ""): float(self._value(rule["ExpirationInDays"])) for rule in expiring}

    def _value(self, value: Any) -> Any:
        match value:
            case ("Ref", name):
                return (self._pseudo | self.parameters)[name]
            case ("Condition", name):
                return self._value(self._template["Conditions"][name])
            case ("If", [condition, yes, no]):
                return self._value(yes if self._value(("Condition", condition)) else no)
            case ("Equals", [one, other]):
                return str(self._value(one)) == str(self._value(other))
            case ("Not", [condition]):
                return not self._value(condition)
            case ("And" | "Or" as name, conditions):
                return (all if name == "And" else any)(map(self._value, conditions))
        return value
