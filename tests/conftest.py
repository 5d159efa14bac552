import gc
import os
import socket
import sqlite3
from contextlib import suppress
from functools import cache
from uuid import uuid4

import pytest
import typer.main

from gpuradar.demo.server import Server
from gpuradar.providers.registry import PROVIDERS
from tests.support import cli, shared
from tests.support.backfill import radar  # noqa: F401
from tests.support.network import CLOSED_PORT
from tests.support.peers import hunt  # noqa: F401  (fixtures)
from tests.support.pipeline import script, storage  # noqa: F401
from tests.support.sample_gcp import SampleCloudWithGcp

pytest.register_assert_rewrite("tests.support.provider_suite")

# A real process builds its commands once. Doing so for each call slows the tests.
typer.main.get_command = cache(typer.main.get_command)


@pytest.fixture(autouse=True)
def isolated(monkeypatch, tmp_path_factory):
    """No test sees the developer's keys or settings, or reaches past this machine."""
    keys = {name for provider in PROVIDERS.values() for name in provider.variables}
    for name in list(os.environ):
        if name in keys or name.startswith(("AWS_", "AZURE_", "GOOGLE_", "SLACK_", "GPURADAR_")):
            monkeypatch.delenv(name)
    settings = {
        "GPURADAR_ENDPOINT": CLOSED_PORT,
        "AWS_ENDPOINT_URL": CLOSED_PORT,
        "AWS_ACCESS_KEY_ID": "testing",
        "AWS_SECRET_ACCESS_KEY": "testing",
        "AWS_DEFAULT_REGION": "us-east-1",
        "AWS_CONFIG_FILE": os.devnull,
        "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
        "AWS_EC2_METADATA_DISABLED": "true",
        "NO_GCE_CHECK": "true",
        "NO_PROXY": "127.0.0.1,localhost",
        "XDG_CACHE_HOME": str(tmp_path_factory.mktemp(f"cache-{uuid4().hex}", numbered=False)),
    }
    for name, value in settings.items():
        monkeypatch.setenv(name, value)

    resolve = socket.getaddrinfo

    def loopback_only(host, *args, **kwargs):
        assert host in (None, "127.0.0.1", "localhost", "::1"), f"a test tried to reach {host}"
        return resolve(host, *args, **kwargs)

    monkeypatch.setattr(socket, "getaddrinfo", loopback_only)


@pytest.fixture(autouse=True)
def unsynced(monkeypatch):
    """No test cuts the power, so none waits for the disk."""
    connect = sqlite3.connect

    def connect_unsynced(*arguments, **options):
        connection = connect(*arguments, **options)
        with suppress(sqlite3.Error):  # a damaged file is for the product to find
            connection.execute("PRAGMA synchronous = OFF")
        return connection

    monkeypatch.setattr(os, "fsync", lambda descriptor: None)
    monkeypatch.setattr(sqlite3, "connect", connect_unsynced)


@pytest.fixture(scope="module")
def server():
    with Server() as server:
        yield server


@pytest.fixture
def cloud(monkeypatch):
    with SampleCloudWithGcp() as server:
        monkeypatch.setenv("GPURADAR_ENDPOINT", server.url)
        yield server


@pytest.fixture
def replay(monkeypatch):
    with shared.replay_module().Replay() as server:
        monkeypatch.setenv("GPURADAR_ENDPOINT", server.url)
        yield server


@pytest.fixture
def mocked_aws(monkeypatch):
    from moto import mock_aws

    monkeypatch.delenv("AWS_ENDPOINT_URL")
    with mock_aws():
        yield


@pytest.fixture
def gpuradar(tmp_path, monkeypatch, capsys):
    """Runs the command in this process, in an empty folder."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("COLUMNS", "200")
    return lambda *arguments: cli.invoke(arguments, capsys)


def pytest_collection_finish():
    """Or every full collection would walk the cloud SDKs' modules again."""
    gc.collect()
    gc.freeze()
    gc.set_threshold(20_000)


def pytest_make_parametrize_id(val, argname):
    """Gzip holds the time, and parallel workers have to agree on the tests' names."""
    return argname if isinstance(val, bytes) else None
