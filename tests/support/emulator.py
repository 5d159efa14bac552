"""The project built and deployed by the real SAM CLI, on an AWS emulator (ministack) that listens on loopback."""

import json
import os
import shutil
import signal
import socket
import socketserver
import subprocess
import sys
import threading
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import boto3
import pexpect
import requests

ROOT = Path(__file__).resolve().parents[2]
TOOLS = ROOT / ".tools/emulator/bin"
SAM = [sys.executable, str(ROOT / "scripts/offline_sam.py")]
REGION = "us-east-1"
PROJECT = ("template.yaml", "samconfig.toml", "functions", "layers", "requirements", "scripts", "statemachine")


def wait_for(check, what, seconds=90):
    """The first true result of `check`."""
    end = time.monotonic() + seconds
    while not (result := check()):
        assert time.monotonic() < end, f"gave up waiting for {what}"
        time.sleep(0.1)
    return result


@contextmanager
def fence():
    """A proxy that forwards nothing. Gives its URL, and the list of requests that were meant for another machine."""
    escapes = []

    class Handler(socketserver.StreamRequestHandler):
        def handle(self):
            escapes.append(self.rfile.readline().decode().strip())

    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        yield f"http://127.0.0.1:{server.server_address[1]}", escapes
        server.shutdown()


@contextmanager
def emulator(folder, proxy):
    """Gives the whole environment for a process that is to use it."""
    assert (TOOLS / "ministack").exists(), "the emulator is missing: run `make setup`"
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    url = f"http://127.0.0.1:{port}"
    environment = {
        "PATH": os.environ["PATH"],
        "HOME": str(folder),
        "TMPDIR": str(folder),
        "AWS_ENDPOINT_URL": url,
        "AWS_ACCESS_KEY_ID": "test",
        "AWS_SECRET_ACCESS_KEY": "test",
        "AWS_DEFAULT_REGION": REGION,
        "AWS_EC2_METADATA_DISABLED": "true",
        "http_proxy": proxy,
        "https_proxy": proxy,
        "no_proxy": "127.0.0.1,localhost",
    }
    settings = {
        "GATEWAY_PORT": str(port),
        "BIND_HOST": "127.0.0.1",
        "MINISTACK_HOST": "127.0.0.1",
        "IOT_MTLS_ENABLED": "0",
        "SFTP_ENABLED": "0",
        "AUTH": "true",  # enforces the functions' roles
        "DOCKER_HOST": f"unix://{folder}/absent.sock",  # or it would remove its containers from a real Docker
        "S3_DATA_DIR": str(folder / "s3"),
        "STATE_DIR": str(folder / "state"),
    }
    with (folder / "emulator.log").open("w") as log:
        process = subprocess.Popen(
            [TOOLS / "ministack"], env=environment | settings, cwd=folder, stdout=log, stderr=log, process_group=0
        )

    def is_up():
        assert process.poll() is None, (folder / "emulator.log").read_text()
        with suppress(requests.ConnectionError), requests.Session() as session:
            session.trust_env = False
            return session.get(f"{url}/_ministack/health", timeout=10).ok

    try:
        wait_for(is_up, "the emulator")
        yield environment
    finally:
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)  # its function workers too
        process.wait()


def aws_client(environment, service):
    session = boto3.Session("test", "test", region_name=REGION)
    return session.client(service, endpoint_url=environment["AWS_ENDPOINT_URL"])


class Project:
    """A copy of the project, as a user has it after cloning."""

    def __init__(self, folder, environment, source=ROOT):
        self.folder, self.environment = folder, environment
        self.built = folder / ".aws-sam/build"
        for name in PROJECT:
            if (path := source / name).is_dir():
                shutil.copytree(path, folder / name, ignore=shutil.ignore_patterns("__pycache__", "*.egg-info"))
            else:
                shutil.copy(path, folder)

    def sam(self, *arguments, environment=None, succeeds=True):
        done = subprocess.run(
            [*SAM, *arguments], cwd=self.folder, env=environment or self.environment, capture_output=True, text=True
        )
        assert (done.returncode == 0) == succeeds, done.stdout[-6000:] + done.stderr[-6000:]
        return done.stdout + done.stderr

    def build(self):
        """With the developer's own pip settings. Lambda's wheels are used wherever the emulator can load them."""
        aws = {name: value for name, value in self.environment.items() if name.startswith("AWS_")}
        question = "import platform as p, sys; print(sys.platform, p.machine(), *sys.version_info[:2])"
        machine = subprocess.check_output([TOOLS / "python", "-c", question], text=True).strip()
        native = {} if machine == "linux x86_64 3 13" else {"GPURADAR_BUILD_FOR": str(TOOLS / "python")}
        self.sam("build", environment=os.environ | aws | native | {"PYTHON": sys.executable})

    def deploy_guided(self, answers):
        """Presses Enter at every prompt but those of the parameters in `answers`. Gives all that was shown."""
        child = pexpect.spawn(
            SAM[0], [SAM[1], "deploy", "--guided"], cwd=self.folder, env=self.environment, encoding="utf-8", timeout=180
        )
        shown, prompts = "", [r"\t[^\n]*Parameter (\w+)[^\n]*: $", r"\t[^\n]*\[[^\n]*\][^\n]*: $", pexpect.EOF]
        try:
            while (found := child.expect(prompts)) != 2:
                shown += child.before + child.after
                assert shown.count(child.after) < 3, f"Enter is refused:\n{shown}"
                child.sendline(answers.get(child.match[1], "") if found == 0 else "")
            shown += child.before
        finally:
            child.close(force=True)
        assert child.exitstatus == 0, shown.partition("DELETE_IN_PROGRESS")[0][-3000:]
        return shown


class Execution:
    def __init__(self, steps, machine, request=None, *, arn=None):
        self._steps = steps
        self.arn = arn or steps.start_execution(stateMachineArn=machine, input=json.dumps(request))["executionArn"]
        self.name = self.arn.rpartition(":")[2]

    def describe(self):
        return self._steps.describe_execution(executionArn=self.arn)

    def finish(self, status="SUCCEEDED"):
        wait_for(lambda: self.describe()["status"] != "RUNNING", "the execution")
        faults = [event for event in self.history() if "Failed" in event["type"]]
        assert self.describe()["status"] == status, faults
        return self

    def history(self):
        pages = self._steps.get_paginator("get_execution_history").paginate(executionArn=self.arn)
        return [event for page in pages for event in page["events"]]

    def invocations(self):
        return sum(event["type"] == "TaskScheduled" for event in self.history())

    def states(self):
        """The states that it entered. The emulator lists none that is inside a Map."""
        return [e["stateEnteredEventDetails"]["name"] for e in self.history() if "stateEnteredEventDetails" in e]
