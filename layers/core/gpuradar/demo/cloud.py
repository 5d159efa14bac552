"""The sample cloud: made-up prices in the real providers' formats, and a Slack inbox."""

from __future__ import annotations

import json
from decimal import Decimal
from typing import Any

from gpuradar.demo import aws, aws_side, azure, lambdalabs
from gpuradar.demo.server import ReceivedRequest, Response, Server

SLACK_WEBHOOK = "https://hooks.slack.com/services/SAMPLE/SAMPLE/SAMPLE"


class SampleCloud(Server):
    def __init__(self) -> None:
        self.spot_scale: dict[str, Decimal] = {}  # by instance name: what its spot prices are multiplied by
        self.stock: dict[str, list[str]] = lambdalabs.starting_stock()  # by Lambda type: the regions with capacity
        self.slack: list[dict[str, Any]] = []
        super().__init__(
            lambda request: aws.answer(request, self.spot_scale),
            aws_side.answer,
            lambda request: azure.answer(request, self.spot_scale),
            lambda request: lambdalabs.answer(request, self.stock),
            self._slack,
        )

    def _slack(self, request: ReceivedRequest) -> Response | None:
        if not request.path.startswith(("hooks.slack.com/", "slack.com/api/chat.postMessage")):
            return None
        self.slack.append(json.loads(request.body))
        return Response("ok" if request.path.startswith("hooks.") else {"ok": True})
