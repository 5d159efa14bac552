"""One fresh process of the benchmark: HANDLER FOLDER EVENT. It runs a function's own handler, and prints its cost."""

import json
import sys
import time
from dataclasses import replace
from importlib import import_module
from pathlib import Path
from types import SimpleNamespace

from benchmarks.one_reader import _peak_megabytes
from gpuradar.config.stored import load_stored
from gpuradar.deployment.model import SQLITE_FILE, Deployment
from gpuradar.store.dynamodb import DynamoTable
from gpuradar.store.folder import FolderBlobs
from gpuradar.store.sqlite import SqliteTable

CONTEXT = SimpleNamespace(
    function_name="step",
    memory_limit_in_mb=0,
    invoked_function_arn="",
    aws_request_id="",
    get_remaining_time_in_millis=lambda: 3_600_000,  # so that no step saves time by leaving work undone
)


class Table(SqliteTable):
    """Offers also go to a loopback DynamoDB that only says yes, since boto3's work on them is much of a step."""

    def __init__(self, path):
        super().__init__(path)
        self.remote = DynamoTable("benchmark")

    def write_many(self, writes):
        self.remote.write_many(writes)
        super().write_many(writes)


def main(handler, folder, event):
    app, blobs = import_module(f"functions.{handler}.app"), FolderBlobs(folder)
    stack = Deployment(blobs, Table(Path(folder) / SQLITE_FILE), load_stored(blobs))
    app.deployment = lambda: replace(stack, local=False)
    if seconds := event.pop("reading", None):
        import_module("gpuradar.pipeline.backfill.step").READING_SECONDS = seconds
    elif hasattr(app, "backfill"):
        app.backfill = SimpleNamespace(advance=lambda *_: [])  # it has a case of its own
    if hasattr(app, "executions"):
        app.executions.start = lambda *_: app.executions._states()  # the client is the work
    result = app.handler(event, CONTEXT)
    print(json.dumps({"cpu": time.process_time(), "memory": _peak_megabytes(), "result": result}))


if __name__ == "__main__":
    main(*sys.argv[1:3], json.loads(sys.argv[3]))
