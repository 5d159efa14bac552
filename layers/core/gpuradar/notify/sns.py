"""Amazon SNS: a message written for e-mail, with attributes for subscription filters."""

from __future__ import annotations

import hashlib
import json
import unicodedata
from collections.abc import Iterable
from dataclasses import dataclass

from gpuradar import wording
from gpuradar.alerts.alert import Alert
from gpuradar.clock import Deadline
from gpuradar.notify import aws, text

# Names are cut to wording.LONGEST_NAME, so these keep body and attributes together under SNS's 256 KiB.
MOST_HITS = 25
MOST_VALUES = 150
LONGEST_SUBJECT = 99


@dataclass(frozen=True)
class Sns:
    topic_arn: str

    def send(self, alert: Alert, deadline: Deadline) -> None:
        fifo = {
            "MessageGroupId": _digest(f"{alert.rule}|{alert.provider}"),
            "MessageDeduplicationId": _digest(alert.id),
        }
        with aws.client("sns", self.topic_arn, deadline) as sns:
            sns.publish(
                TopicArn=self.topic_arn,
                Subject=_subject(alert),
                Message=text.plain(alert, MOST_HITS),
                MessageAttributes=_attributes(alert),
                **(fifo if self.topic_arn.endswith(".fifo") else {}),
            )


def _subject(alert: Alert) -> str:
    # ASCII, so that the limit holds whether characters or bytes are counted.
    line = unicodedata.normalize("NFKD", f"[gpuradar] {text.headline(alert)}").encode("ascii", "ignore").decode()
    return line if len(line) <= LONGEST_SUBJECT else line[: LONGEST_SUBJECT - 3] + "..."


def _attributes(alert: Alert) -> dict[str, dict[str, str]]:
    offers = [hit.offer for hit in alert.hits]
    per_gpu = [price for offer in offers if (price := offer.price_per_gpu) is not None]
    values = {
        "id": ("String", wording.clean(alert.id, 256)),
        "kind": ("String", alert.kind),
        "rule": ("String", wording.clean(alert.rule, 256)),
        "provider": ("String", wording.name(alert.provider)),
        "gpu_name": ("String.Array", _array(offer.gpu_name for offer in offers)),
        "region": ("String.Array", _array(offer.region for offer in offers)),
        "market": ("String.Array", _array(offer.market for offer in offers)),
        "min_price_per_gpu": ("Number", f"{min(per_gpu):.5f}" if per_gpu else ""),
    }
    # SNS refuses an empty value.
    return {name: {"DataType": kind, "StringValue": value} for name, (kind, value) in values.items() if value}


def _array(values: Iterable[str | None]) -> str:
    distinct = [wording.name(value) for value in dict.fromkeys(values) if value][:MOST_VALUES]
    return json.dumps(distinct, ensure_ascii=False) if distinct else ""


def _digest(words: str) -> str:
    return hashlib.sha256(words.encode()).hexdigest()
