"""The capacity calls on loopback. AWS's requests and replies pass through botocore's own models."""

import json
import re
from datetime import datetime, timedelta
from decimal import Decimal
from functools import cache
from urllib.parse import parse_qsl

import boto3
import botocore.session
import pytest
from botocore.model import ServiceModel
from botocore.validate import validate_parameters

from gpuradar.alerts.capacity_entry import CapacityEntry
from gpuradar.demo.server import Response
from gpuradar.offers.offer import Offer
from gpuradar.providers.inquiry import Calls, Inquiry
from gpuradar.terms.outlook import Outlook
from tests.support.aws_cloud import ec2_error
from tests.support.network import NOW, context_for

P5, P4D = "p5.48xlarge", "p4d.24xlarge"
START = NOW.replace(hour=11, minute=30) + timedelta(days=2)


def machine(provider="aws", name=P5, regions=("us-east-2",), cpu=192, gpu="H100", count=8, **fields):
    """Its on-demand offer at $55 and its spot offer at $20, in each region."""
    card = {"gpu_name": gpu, "gpu_count": count, "gpu_memory": 80, "gpu_vendor": "nvidia", "cpu": cpu} | fields
    return [
        Offer(provider, name, region, Decimal(price), spot, **card)
        for region in regions
        for price, spot in ((55, False), (20, True))
    ]


@pytest.fixture
def ec2_on_loopback(monkeypatch):
    """Every boto3 session shares one loader, since reading EC2's model takes most of a test's time."""
    create = boto3.Session.__init__

    def shared(session):
        core = botocore.session.get_session()
        core.register_component("data_loader", _loader())
        create(session, botocore_session=core)

    monkeypatch.setattr(boto3.Session, "__init__", shared)
    monkeypatch.delenv("AWS_ENDPOINT_URL")  # so that calls go where GPURADAR_ENDPOINT's do


@cache
def _loader():
    return botocore.session.get_session().get_component("data_loader")


class Asker:
    """Asks as the pipeline does, with what earlier rounds left."""

    def __init__(self, server, module, **fields):
        self.server, self.module, self.fields = server, module, fields
        self.now, self.times, self.cache, self.slept, self.warnings = NOW, {}, {}, [], []

    def __call__(self, offers, **entry):
        """The outlooks, by machine and region."""
        questions = CapacityEntry.model_validate({"name": "job", "match": {"min_gpu_count": 1}} | entry).questions(
            offers
        )
        inquiry = Inquiry(questions, Calls(self.times, lambda: self.now, lambda: None))
        self.cache = json.loads(json.dumps(self.cache))
        context = context_for(self.server, now=self.now, cache=self.cache, **self.fields)
        context.http.sleep = self.slept.append
        self.module.ask(context, inquiry)
        self.warnings = inquiry.warnings()
        return {one.about[1:]: Outlook(one, found) for one, found in inquiry.found.items()}

    def one(self, offers, **entry):
        [outlook] = self(offers, **entry).values()
        return outlook


def offering(hours=24, fee="1146.00", machines=1, start=START, **fields):
    return {
        "CapacityBlockOfferingId": "cb-1",
        "InstanceType": P5,
        "AvailabilityZone": "us-east-2a",
        "InstanceCount": machines,
        "StartDate": start,
        "EndDate": start + timedelta(hours=hours),
        "CapacityBlockDurationHours": int(hours),
        "UpfrontFee": fee,
        "CurrencyCode": "USD",
    } | fields


class AwsCapacity:
    """A route. `asked` has each request as (operation, region, arguments)."""

    def __init__(self):
        self.scores, self.blocks = {}, {}  # by region
        self.quotas, self.defaults, self.quota_names = {}, {}, {}  # by code
        self.in_blocks, self.not_offered = {P5, P4D}, set()
        self.refusals, self.asked = {}, []  # an error code by operation

    def calls(self, operation):
        return [arguments for name, _, arguments in self.asked if name == operation]

    def __call__(self, request):
        scope = re.search(r"/([\w-]+)/(ec2|servicequotas)/aws4_request", request.headers.get("authorization", ""))
        if not scope:
            return None
        if scope[2] == "servicequotas":
            return self._quota(scope[1], request.headers["x-amz-target"].partition(".")[2], json.loads(request.body))
        form = dict(parse_qsl(request.body.decode()))
        if not hasattr(self, name := form["Action"]):
            return None
        operation = _model("ec2").operation_model(name)
        arguments = _from_form(operation.input_shape, form)
        validate_parameters(arguments, operation.input_shape)
        self.asked.append((name, scope[1], arguments))
        if name in self.refusals:
            return ec2_error(self.refusals[name])
        reply = getattr(self, name)(scope[1], arguments)
        validate_parameters(reply, operation.output_shape)
        return Response(f"<{name}Response>{_xml(operation.output_shape, reply)}</{name}Response>")

    def GetSpotPlacementScores(self, _, asked):
        zones = ("AvailabilityZoneId",) if asked["SingleAvailabilityZone"] else ()
        rows = [
            {"Region": region, "Score": score, **dict.fromkeys(zones, f"az{number}")}
            for region in asked["RegionNames"]
            for number, score in enumerate(_listed(self.scores.get(region, [])), 1)
        ]
        return {"SpotPlacementScores": sorted(rows, key=lambda row: -row["Score"])[:10]}

    def DescribeCapacityBlockOfferings(self, region, asked):
        at, rows = int(asked.get("NextToken", 0)), self.blocks.get(region, [])
        return {"CapacityBlockOfferings": rows[at : at + 2]} | ({"NextToken": str(at + 2)} if rows[at + 2 :] else {})

    def DescribeInstanceTypes(self, _, asked):
        classes = {
            name: ["spot", *["capacity-block"] * (name in self.in_blocks)] for name in asked["Filters"][0]["Values"]
        }
        return {"InstanceTypes": [{"InstanceType": name, "SupportedUsageClasses": classes[name]} for name in classes]}

    def DescribeInstanceTypeOfferings(self, region, asked):
        names = [] if region in self.not_offered else asked["Filters"][0]["Values"]
        place = {"LocationType": asked["LocationType"], "Location": "use2-az1"}
        return {"InstanceTypeOfferings": [{"InstanceType": name, **place} for name in names]}

    def _quota(self, region, name, arguments):
        operation, code = _model("service-quotas").operation_model(name), arguments["QuotaCode"]
        validate_parameters(arguments, operation.input_shape)
        self.asked.append((name, region, arguments))
        values = self.quotas if name == "GetServiceQuota" else self.defaults
        if error := self.refusals.get(name, "" if code in values else "NoSuchResourceException"):
            assert error in {shape.name for shape in operation.error_shapes}
            return Response({"__type": error, "Message": "account 123456789012"}, 400)
        reply = {"Quota": {"QuotaCode": code, "QuotaName": self.quota_names.get(code, "A"), "Value": values[code]}}
        validate_parameters(reply, operation.output_shape)
        return Response(reply)


@cache
def _model(service):
    return ServiceModel(_loader().load_service_model(service, "service-2"))


def _listed(value):
    return value if isinstance(value, list) else [value]


def _from_form(shape, form, prefix=""):
    """An EC2 request's arguments. botocore's validator leaves enums and upper limits to the service, as this is."""
    if shape.type_name == "structure":
        named = {name: member.serialization.get("name", name) for name, member in shape.members.items()}
        keys = {name: f"{prefix}.{key[0].upper()}{key[1:]}".lstrip(".") for name, key in named.items()}
        present = (name for name, key in keys.items() if any(f"{sent}.".startswith(f"{key}.") for sent in form))
        return {name: _from_form(shape.members[name], form, keys[name]) for name in present}
    if shape.type_name == "list":
        numbers = sorted({int(key[len(prefix) + 1 :].split(".")[0]) for key in form if key.startswith(f"{prefix}.")})
        assert len(numbers) <= shape.metadata.get("max", len(numbers))
        return [_from_form(shape.member, form, f"{prefix}.{number}") for number in numbers]
    assert form[prefix] in shape.metadata.get("enum", [form[prefix]])
    return {"integer": int, "boolean": json.loads, "timestamp": datetime.fromisoformat}.get(shape.type_name, str)(
        form[prefix]
    )


def _xml(shape, value):
    if shape.type_name == "structure":
        tags = {name: shape.members[name].serialization.get("name", name) for name in value}
        return "".join(f"<{tag}>{_xml(shape.members[name], value[name])}</{tag}>" for name, tag in tags.items())
    if shape.type_name == "list":
        return "".join(f"<item>{_xml(shape.member, item)}</item>" for item in value)
    return value.isoformat() if shape.type_name == "timestamp" else str(value)
