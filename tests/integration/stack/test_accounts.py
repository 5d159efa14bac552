"""The template in the accounts and regions that refuse something."""

import pytest

from benchmarks.cost.resources import Resources
from tests.support.template import RESOURCES, TEMPLATE, of_type, statements

FUNCTIONS = of_type("AWS::Serverless::Function")
GIVEN = {"SlackWebhookUrl": "none"}


def test_no_function_is_over_512_mb_until_a_parameter_gives_more():
    usual, larger = (Resources({"SlashCommand": "ENABLED", **more}) for more in ({}, {"FunctionMemory": "1769"}))
    assert max(map(usual.memory, FUNCTIONS)) == 512
    heavy = [name for name in FUNCTIONS if name.startswith(("Collect", "Diff", "Notify", "Publish", "Slash"))]
    assert set(map(larger.memory, heavy)) == {1769}


def test_the_glue_table_stays_unless_it_is_left_out():
    left_out = Resources({}).created.keys() - Resources({"GlueCatalog": "DISABLED"}).created.keys()
    assert left_out == {"GlueDatabase", "GlueTable", "GlueTermsTable", "GlueInterruptionsTable"}
    assert TEMPLATE["Outputs"]["GlueDatabase"]["Condition"] == RESOURCES["GlueDatabase"]["Condition"]


def test_nothing_depends_on_a_resource_that_may_be_left_out():
    for resource in RESOURCES.values():
        needed = resource.get("DependsOn", [])
        for name in [needed] if isinstance(needed, str) else needed:
            assert RESOURCES[name].get("Condition") in (None, resource.get("Condition"))


def test_the_webhook_s_default_is_never_deployed_and_the_remedy_is_named():
    [refusal] = Resources({}).refusals()
    assert "sam deploy --guided" in refusal
    assert Resources(GIVEN).refusals() == []


@pytest.mark.parametrize(("region", "refusals"), [("us-gov-west-1", 1), ("cn-north-1", 1), ("ca-west-1", 0)])
def test_a_public_catalog_is_refused_where_cloudfront_cannot_serve_it(region, refusals):
    assert len(Resources(GIVEN | {"PublicCatalog": "ENABLED"}, region).refusals()) == refusals


@pytest.mark.parametrize(
    ("region", "entrance"),
    [
        ("us-east-1", {"SlashUrl", "SlashUrlPermission", "SlashInvokePermission"}),
        ("ap-southeast-7", {"SlashApi", "SlashApiPermission"}),
        ("il-central-1", {"SlashApi", "SlashApiPermission"}),
    ],
)
def test_the_command_gets_an_http_api_in_a_region_without_function_urls(region, entrance):
    created = Resources({"SlashCommand": "ENABLED"}, region).created
    assert {name for name in created if name.startswith("Slash")} - FUNCTIONS.keys() == entrance


def test_only_notify_may_use_a_key_and_only_through_sns():
    [(function, grant)] = [(f, s) for f in FUNCTIONS for s in statements(f) if "kms:" in str(s["Action"])]
    assert (function, grant["Action"]) == ("NotifyFunction", ["kms:GenerateDataKey*", "kms:Decrypt"])
    assert grant["Condition"] == {"StringLike": {"kms:ViaService": "sns.*.amazonaws.com"}}
