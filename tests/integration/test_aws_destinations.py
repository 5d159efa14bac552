import json

import boto3
import pytest

from gpuradar.demo.server import Response, Server
from gpuradar.notify import event
from tests.unit.notify.samples import alert, crowd, drop, failure, health, send

TOPIC = "arn:aws:sns:eu-west-1:123456789012:alerts"


class Queue:
    def __init__(self, name="inbox", **attributes):
        self.sqs = boto3.client("sqs", "eu-west-1")
        self.url = self.sqs.create_queue(QueueName=name, Attributes=attributes)["QueueUrl"]
        self.arn = f"arn:aws:sqs:eu-west-1:123456789012:{name}"

    def read(self):
        messages = self.sqs.receive_message(QueueUrl=self.url, MaxNumberOfMessages=10).get("Messages", [])
        return [json.loads(message["Body"]) for message in messages]


def subscribe(queue, name="alerts", policy=None, **attributes):
    sns = boto3.client("sns", "eu-west-1")
    arn = sns.create_topic(Name=name, Attributes=attributes)["TopicArn"]
    filters = {"FilterPolicy": json.dumps(policy)} if policy else {}
    sns.subscribe(TopicArn=arn, Protocol="sqs", Endpoint=queue.arn, Attributes=filters)
    return arn


def test_sns_publishes_in_the_topics_region_and_subscribers_can_filter(mocked_aws):
    queue = Queue()
    secrets = {"GPURADAR_ALERT_TOPIC": subscribe(queue, policy={"gpu_name": ["A100"], "kind": ["price_drop"]})}
    for message in (alert(), alert(drop(gpu_name="L4")), health("test", provider="")):
        send({"type": "sns"}, secrets, message)
    (received,) = queue.read()
    assert received["Subject"] == "[gpuradar] A100 spot price drop: $1.00/h per GPU (40 GB), down 20%, on AWS us-east-1"
    assert "$10.00 → $8.00/h" in received["Message"]


def test_sns_stays_inside_its_limits(mocked_aws):
    queue = Queue()
    send(
        {"type": "sns", "topic_arn": subscribe(queue)},
        {},
        crowd("😀" * 200).model_copy(update={"provider": "p\n" * 99}),
    )
    (received,) = queue.read()
    subject, attributes = received["Subject"], received["MessageAttributes"]
    assert (len(subject), subject.isascii(), subject.isprintable()) == (99, True, True)
    assert len((received["Message"] + json.dumps(attributes, ensure_ascii=False)).encode()) < 256 * 1024
    assert "And 475 more offers." in received["Message"]


def test_a_fifo_topic_drops_a_repeat(mocked_aws):
    queue = Queue("inbox.fifo", FifoQueue="true")
    settings = {"type": "sns", "topic_arn": subscribe(queue, "alerts.fifo", FifoTopic="true")}
    for name in ("one", "one", "two"):
        send(settings, {}, alert(id=name))
    assert [received["MessageAttributes"]["id"]["Value"] for received in queue.read()] == ["one", "two"]


def test_a_missing_topic_is_permanent(mocked_aws):
    error = failure({"type": "sns", "topic_arn": TOPIC}, {})
    assert error.permanent
    assert f"{TOPIC}: NotFound" in str(error)


def test_a_bus_arn_is_looked_for_in_its_own_region(mocked_aws):
    bus = boto3.client("events", "eu-west-1").create_event_bus(Name="gpus")["EventBusArn"]
    send({"type": "eventbridge", "bus": bus}, {})
    assert failure({"type": "eventbridge", "bus": "gpus"}, {}).permanent  # us-east-1 has no such bus


def test_eventbridge_gets_the_event_with_the_best_hits_that_fit(monkeypatch):
    with Server(lambda _: Response({"FailedEntryCount": 0, "Entries": [{"EventId": "e"}]})) as server:
        monkeypatch.setenv("AWS_ENDPOINT_URL", server.url)
        send({"type": "eventbridge"}, {}, crowd())
    (entry,) = json.loads(server.requests[0].body)["Entries"]
    assert (entry["EventBusName"], entry["Source"], entry["DetailType"]) == ("default", "gpuradar", "gpuradar alert")
    detail = event.Event.model_validate_json(entry["Detail"])
    assert detail.hit_count == 500 > len(detail.hits) > 100
    assert detail.hits[0].offer.instance_name == "instance_name-0"
    assert len(entry["Detail"].encode()) <= event.MOST_BYTES


def entry_failed(code):
    return Response({"FailedEntryCount": 1, "Entries": [{"ErrorCode": code, "ErrorMessage": "no"}]})


@pytest.mark.parametrize(
    ("reply", "permanent", "cause"),
    [
        (entry_failed("InternalFailure"), False, "InternalFailure"),
        (entry_failed("ThrottlingException"), False, "ThrottlingException"),
        (entry_failed("AccessDeniedException"), True, "AccessDeniedException"),
        (Response({}), False, "no reason given"),
        (Response({"__type": "ThrottlingException"}, 400), False, "ThrottlingException"),
        (Response({"__type": "InvalidSignatureException", "message": "token:hush"}, 400), True, "InvalidSignature"),
        (Response("", 503), False, "503"),
    ],
)
def test_an_eventbridge_failure_is_classified_after_one_request(reply, permanent, cause, monkeypatch):
    with Server(lambda _: reply) as server:
        monkeypatch.setenv("AWS_ENDPOINT_URL", server.url)
        error = failure({"type": "eventbridge"}, {})
    assert (error.permanent, len(server.requests)) == (permanent, 1)
    assert cause in str(error)
    assert "hush" not in str(error)


def test_no_connection_to_aws_is_passing():
    assert not failure({"type": "sns", "topic_arn": TOPIC}, {}).permanent


def test_no_region_is_permanent(monkeypatch):
    monkeypatch.delenv("AWS_DEFAULT_REGION")
    error = failure({"type": "eventbridge"}, {})
    assert error.permanent
    assert "region" in str(error)
