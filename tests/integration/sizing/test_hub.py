"""Models by their hub name, against a hub on loopback."""

import json
import sys
import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote

import pytest
from huggingface_hub import constants

from gpuradar.errors import GpuradarError, InputError
from gpuradar.sizing import describe
from tests.support.models import LLAMA_8B, MILLION, gguf, safetensors, write
from tests.support.network import CLOSED_PORT

HEADER, SIZE = safetensors(MILLION)
PACKED = gguf("llama", {"block_count": 3, "embedding_length": 64, "attention.head_count": 2}, [(10, 10)])
COMMITS = {"main": "a" * 40, "v2": "b" * 40, "refs/pr/1": "b" * 40}
FILES = {
    "a" * 40: {"config.json": json.dumps(LLAMA_8B).encode(), "model.safetensors": HEADER.ljust(SIZE, b"\0")},
    "b" * 40: {"q/m.Q4.gguf": PACKED.ljust(4000, b"\0"), "q/m.Q8.gguf": PACKED.ljust(8000, b"\0")},
}
TOKEN = "hf_made_up"


class Hub(BaseHTTPRequestHandler):
    def do_GET(self):
        path = unquote(self.path.partition("?")[0]).removeprefix("/hub.test")
        name = "/".join(path.removeprefix("/api/models").split("/")[1:3])
        if path.startswith("/storage/"):
            return self.send_file(*path.split("/", 3)[2:])
        if name not in ("org/model", "org/gated"):
            return self.reply(503) if name == "org/busy" else self.reply(401, {"X-Error-Code": "RepoNotFound"})
        if commit := path.partition("/tree/")[2]:
            tree = [{"type": "file", "path": key, "size": len(data), "oid": ""} for key, data in FILES[commit].items()]
            return self.reply(200, body=json.dumps(tree).encode())
        if path.startswith("/api/"):
            if not (commit := COMMITS.get(path.partition("/revision/")[2] or "main")):
                return self.reply(404, {"X-Error-Code": "RevisionNotFound"})
            files = [{"rfilename": each, "size": len(data)} for each, data in FILES[commit].items()]
            files = [{"rfilename": each["rfilename"]} for each in files] if self.server.plain else files
            return self.reply(200, body=json.dumps({"id": name, "sha": commit, "siblings": files}).encode())
        if name == "org/gated" and self.headers["Authorization"] != f"Bearer {TOKEN}":
            return self.reply(401, {"X-Error-Code": "GatedRepo"})
        return self.reply(302, {"Location": "/storage/" + path.partition("/resolve/")[2]})

    def send_file(self, commit, name):
        first, last = map(int, self.headers["Range"].removeprefix("bytes=").split("-"))
        self.server.asked.append((name, first, last))
        data = FILES[commit][name]
        return self.reply(200, body=data) if self.server.plain else self.reply(206, body=data[first : last + 1])

    def reply(self, status, headers=None, body=b""):
        self.send_response(status)
        for name, value in {"Content-Length": len(body), **(headers or {})}.items():
            self.send_header(name, value)
        with suppress(ConnectionError):
            self.end_headers()
            self.wfile.write(body)

    def log_message(self, *_):
        pass


@pytest.fixture(autouse=True)
def hub(monkeypatch, tmp_path):
    with ThreadingHTTPServer(("127.0.0.1", 0), Hub) as server:
        server.asked, server.plain, server.url = [], False, f"http://127.0.0.1:{server.server_port}"
        monkeypatch.setenv("HF_ENDPOINT", server.url)
        monkeypatch.setenv("HF_TOKEN", "hf_other")
        monkeypatch.setattr(constants, "HF_HUB_OFFLINE", False)
        monkeypatch.chdir(tmp_path)
        threading.Thread(target=server.serve_forever, args=(0.005,)).start()
        yield server
        server.shutdown()


@pytest.mark.parametrize("name", ["org/model", "hf://org/model/", "hf://org/model@main", "{}/org/model/tree/main"])
def test_a_hub_model_is_counted_from_its_header_alone(hub, name):
    model = describe(name.format(hub.url))
    assert (model.parameters, model.dtype.name, model.architecture.layers) == (1_000_000, "bf16", 32)
    assert [each[1:] for each in hub.asked if each[0] != "config.json"] == [(0, 7), (8, len(HEADER) - 1)]


@pytest.mark.parametrize("revision", ["v2", "refs/pr/1"])
def test_a_revision_and_a_file_in_it_can_be_named(revision):
    model = describe(f"hf://org/model@{revision}/q/m.Q4.gguf")
    assert (model.weights, model.parameters, model.architecture.layers) == (4000, 100, 3)


def test_a_mirror_that_ignores_ranges_and_lists_no_sizes_gives_the_same_count(hub):
    hub.plain = True
    assert describe("org/model").parameters == 1_000_000


def test_the_projects_own_mirror_setting_is_followed(hub, monkeypatch):
    monkeypatch.setenv("HF_ENDPOINT", "https://hub.test")
    monkeypatch.setenv("GPURADAR_ENDPOINT", hub.url)
    assert describe("org/model").parameters == 1_000_000


def test_a_local_path_of_the_same_name_wins(tmp_path):
    write(tmp_path, {"org/model/model.safetensors": {"w": ("F32", [5])}})
    assert (describe("org/model").parameters, describe("hf://org/model").parameters) == (5, 1_000_000)


def test_a_slip_in_a_local_path_is_not_looked_up(tmp_path):
    write(tmp_path, {"org/models/model.safetensors": MILLION})
    with pytest.raises(InputError, match=r"no such folder or file.* write hf://org/model"):
        describe("org/model")


def test_a_token_opens_a_gated_model(monkeypatch):
    monkeypatch.setenv("HF_TOKEN", TOKEN)
    assert describe("org/gated").parameters == 1_000_000


@pytest.mark.parametrize(
    ("name", "remedy"),
    [
        ("org/gated", "is gated. Accept its terms .* HF_TOKEN"),
        ("org/none", "no such model. Check the name"),
        ("org/model@v9", "no revision 'v9'"),
        ("org/model@v2", "several models: m.Q4.gguf, m.Q8.gguf. Name one file"),
        ("hf://org/model/none.gguf", "no file or folder 'none.gguf'"),
        ("hf://org/a b", "Write org/name"),
        ("hf://", "names no model"),
        ("https://elsewhere.test/org/model", "not on the hub"),
        ("org/config.json", "no such folder or file"),
        ("out/model.GGUF", "no such folder or file"),
        ("out/model.tar.gz", "no such folder or file"),
    ],
)
def test_a_model_that_cannot_be_had_gets_its_remedy(name, remedy):
    with pytest.raises(InputError, match=remedy):
        describe(name)


def test_a_hub_that_is_down_gets_its_remedy(monkeypatch):
    with pytest.raises(GpuradarError, match=r"answered 503 .* Try again later"):
        describe("org/busy")
    monkeypatch.setenv("HF_ENDPOINT", CLOSED_PORT)
    with pytest.raises(GpuradarError, match=r"Check the network .* --params"):
        describe("org/model")


def test_without_the_extra_its_install_command_is_given(monkeypatch):
    monkeypatch.setitem(sys.modules, "huggingface_hub", None)
    monkeypatch.delitem(sys.modules, "gpuradar.sizing.hub_folder", raising=False)
    with pytest.raises(InputError, match=r"gpuradar\[hub\]"):
        describe("org/model")
