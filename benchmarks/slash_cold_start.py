"""Times the public /gpu function from a fresh process to its acknowledgement: slash_cold_start.py [RUNS].

Parameter Store and Lambda are a loopback server, so the figures leave out AWS's own latency.
"""

from __future__ import annotations

import json
import os
import statistics
import subprocess
import sys
import time
from pathlib import Path

from gpuradar.demo.server import ReceivedRequest, Response, Server

ROOT = Path(__file__).resolve().parents[1]
SECRET = "sample-signing-secret"  # signs events/slash_receive.json

CHILD = """
import json, time
event = json.load(open("events/slash_receive.json"))
marks = [time.monotonic()]
from functions.slash_receive import app
marks.append(time.monotonic())
app.receiver.clock = lambda: int(event["headers"]["x-slack-request-timestamp"])
for _ in range(2):
    response = app.handler(event, None)
    marks.append(time.monotonic())
    assert (response["statusCode"], response["body"]) == (200, ""), response
print(json.dumps(marks))
"""


def aws(request: ReceivedRequest) -> Response:
    return Response("", 202) if request.path.endswith("/invocations") else Response({"Parameter": {"Value": SECRET}})


def once(url: str) -> dict[str, float]:
    environment = {
        "AWS_ENDPOINT_URL": url,
        "AWS_ACCESS_KEY_ID": "sample",
        "AWS_SECRET_ACCESS_KEY": "sample",
        "AWS_DEFAULT_REGION": "us-east-1",
        "AWS_CONFIG_FILE": os.devnull,
        "AWS_EC2_METADATA_DISABLED": "true",
        "GPURADAR_SIGNING_PARAMETER": "/sample",
        "GPURADAR_ANSWER_FUNCTION": "sample",
        "PYTHONPATH": os.environ.get("PYTHONPATH", ""),
    }
    launched = time.monotonic()
    output = subprocess.check_output([sys.executable, "-c", CHILD], cwd=ROOT, env=environment)
    started, imported, first, second = json.loads(output)
    return {
        "import": imported - started,
        "first request": first - imported,
        "launch to acknowledgement": first - launched,
        "a later request": second - first,
    }


def main(runs: int) -> None:
    with Server(aws) as server:
        once(server.url)  # writes the bytecode, which the layer comes with
        results = [once(server.url) for _ in range(runs)]
    for name in results[0]:
        times = [result[name] * 1000 for result in results]
        print(f"{name:26} median {statistics.median(times):5.0f} ms   slowest {max(times):5.0f} ms")


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 20)
