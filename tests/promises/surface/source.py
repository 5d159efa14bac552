"""What a release's files declare: the stack, the alert event's schema and the environment variables."""

import ast
import json
import re

import yaml

# Replacing one of these loses data, subscriptions or an address that users have given out.
LASTING = ("S3::Bucket", "DynamoDB::Table", "SecretsManager::Secret", "SNS::Topic", "Logs::LogGroup")
LASTING += ("CloudFront::Distribution", "Lambda::Url", "Glue::Database", "Serverless::StateMachine")
REPLACING = ("BucketName", "TableName", "KeySchema", "Name", "TopicName", "LogGroupName", "TargetFunctionArn")
# Tried on each parameter that lists no values.
NUMBERS = (1, 5, 60)
TEXTS = (
    "",
    "none",
    "https://example.com/a",
    "me@example.com",
    "arn:aws:sns:us-east-1:1:a,arn:aws:events:us-east-1:1:b",
)
VARIABLE = r"(GPURADAR|SLACK|GCP|GOOGLE|AZURE|XDG)_[A-Z_]+|[A-Z_]+_(KEY|TOKEN|SECRET|ID)"


class _Loader(yaml.SafeLoader):
    """`!Ref Table` is "Table", `!Equals` is its two sides, and a function of a list is otherwise its name."""


_Loader.add_multi_constructor("!", lambda _, tag, node: node.value if isinstance(node.value, str) else tag)
_Loader.add_constructor("!Equals", lambda loader, node: loader.construct_sequence(node, True))


def stack(release, _):
    template = yaml.load((release.source / "template.yaml").read_text(), _Loader)
    parameters = template["Parameters"]
    found = {"sam deploy": [f"requires {name}" for name, rules in parameters.items() if "Default" not in rules]}
    for name, rules in parameters.items():
        found[f"parameter {name}"] = [f"takes {value!r}" for value in _accepted(rules)]
    for name, output in template["Outputs"].items():
        found[f"output {name}"] = _condition(output, template)
    for name, resource in template["Resources"].items():
        if resource["Type"].removeprefix("AWS::") in LASTING:
            fixed = [f"requires {k} {v}" for k, v in resource.get("Properties", {}).items() if k in REPLACING]
            kept = [key for key in ("DeletionPolicy", "UpdateReplacePolicy") if "Retain" in resource.get(key, "")]
            facts = [resource["Type"], *(f"{key} retains it" for key in kept), *_condition(resource, template)]
            # Both ways: to set such a property replaces the resource, and so does to drop it.
            found[f"resource {name}"] = [*facts, *fixed, *(f"has {fact.split()[1]}" for fact in fixed)]
    return found


def _condition(item, template):
    """Nothing is asked of the caller where the condition compares a parameter with its own default."""
    defaults = [[name, rules.get("Default")] for name, rules in template["Parameters"].items()]
    is_met = "Condition" not in item or template["Conditions"][item["Condition"]] in defaults
    return [] if is_met else ["requires a condition"]


def _accepted(rules):
    if "AllowedValues" in rules:
        return rules["AllowedValues"]
    if rules["Type"] == "Number":
        return [n for n in NUMBERS if rules.get("MinValue", n) <= n <= rules.get("MaxValue", n)]
    return [text for text in TEXTS if re.fullmatch(rules.get("AllowedPattern", ".*"), text)]


def event(release, _):
    schema = json.loads((release.source / "docs/alert-event.schema.json").read_text())

    def walk(node, path):
        if "$ref" in node:
            node = schema["$defs"][node["$ref"].rpartition("/")[2]]
        if node.get("type", "null") != "null":
            yield f"{path or '.'} is {node['type']}"
        yield from (f"{path} may be {value}" for value in node.get("enum", [node["const"]] if "const" in node else ()))
        for choice in node.get("anyOf", ()):
            yield from walk(choice, path)
        for key in node.get("required", ()):
            yield from walk(node["properties"][key], f"{path}.{key}")
        if "items" in node:
            yield from walk(node["items"], f"{path}[]")

    return {"alert event": list(walk(schema, ""))}


def variables(release, _):
    """The names that the package spells out. outputs.py sets the main ones, and so shows that they are read."""
    trees = (ast.parse(path.read_bytes()) for path in (release.source / "layers/core/gpuradar").rglob("*.py"))
    texts = {str(node.value) for tree in trees for node in ast.walk(tree) if isinstance(node, ast.Constant)}
    names = (text for text in sorted(texts) if re.fullmatch(VARIABLE, text))
    return {name: [] for name in names}
