import ssl
import threading
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta
from http.server import BaseHTTPRequestHandler, HTTPServer, ThreadingHTTPServer

import pytest
from cryptography import x509
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.hashes import SHA256
from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat

from gpuradar import endpoint
from gpuradar.clock import utcnow
from gpuradar.errors import InputError
from gpuradar.store import https
from gpuradar.store.blobs import open_reader
from gpuradar.store.errors import StoreError, UnreachableStoreError
from tests.support.network import CLOSED_PORT

CHUNKED = b"200 OK\r\nTransfer-Encoding: chunked\r\n\r\n"
REPLIES = {
    "a%20b": b"200 OK\r\nContent-Length: 5\r\n\r\nwhole",
    "chunks": CHUNKED + b"2\r\nwh\r\n3\r\nole\r\n0\r\n\r\n",
    "cut": b"200 OK\r\nContent-Length: 50\r\n\r\nhalf",
    "cut-chunks": CHUNKED + b"2\r\nwh\r\n",
    **{str(status): b"%d No\r\n\r\n" % status for status in (403, 404, 429, 503)},
}


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.wfile.write(b"HTTP/1.1 " + REPLIES[self.path.removeprefix("/gpus.example/team/")])


@pytest.fixture
def served(monkeypatch):
    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        monkeypatch.setenv("GPURADAR_ENDPOINT", f"http://127.0.0.1:{server.server_port}")
        yield open_reader("https://gpus.example/team/")
        server.shutdown()


def test_a_file_is_read_whole_and_a_missing_one_is_none(served):
    assert [served.get(key) for key in ("a b", "chunks", "404")] == [b"whole", b"whole", None]


@pytest.mark.parametrize("key", ["cut", "cut-chunks", "429", "503"])
def test_a_cut_off_body_or_a_busy_server_is_an_outage(served, key):
    with pytest.raises(UnreachableStoreError, match=f"team/{key}"):
        served.get(key)


def test_a_refusal_is_no_outage(served):
    with pytest.raises(StoreError, match="HTTP 403") as raised:
        served.get("403")
    assert raised.type is StoreError


def test_a_body_over_the_limit_is_refused(served, monkeypatch):
    monkeypatch.setattr("gpuradar.store.unpacking.MAX_BYTES", 3)
    with pytest.raises(StoreError, match="over the limit"):
        served.get("a b")


def test_a_closed_port_is_an_outage():
    with pytest.raises(UnreachableStoreError, match="refused"):
        open_reader("https://gpus.example").get("a")


@pytest.mark.parametrize("url", ["https://", "https://[oops", "http://127.0.0.1:port"])
def test_a_malformed_url_is_wrong_input(url):
    with pytest.raises(InputError, match="not a usable URL"):
        open_reader(url).get("a")


@pytest.mark.parametrize(
    ("url", "mirror", "routed"),
    [
        ("https://a.example:443/p?q=%27x%27", "http://127.0.0.1:9/", "http://127.0.0.1:9/a.example/p?q=%27x%27"),
        ("https://m.example/a.example/p", "https://m.example", "https://m.example/a.example/p"),
        ("https://a.example/p", None, "https://a.example/p"),
    ],
)
def test_a_url_is_routed_to_the_endpoint_at_most_once(url, mirror, routed):
    assert endpoint.route(url, mirror) == routed


class KeepingHandler(BaseHTTPRequestHandler):
    """Answers with the path, and notes each request's client port. `drop` then hangs up without saying so."""

    protocol_version = "HTTP/1.1"

    def do_GET(self):
        self.server.ports.append(self.client_address[1])
        name = self.path.rpartition("/")[2]
        self.send_response({"moved": 302, "loop": 302, "missing": 404}.get(name, 200))
        self.send_header("Location", "/loop" if name == "loop" else "/there")
        self.send_header("Content-Length", str(len(self.path)))
        self.end_headers()
        self.wfile.write(self.path.encode())
        self.close_connection |= name == "drop"

    def log_message(self, *_):
        pass


@pytest.fixture
def keeping(monkeypatch):
    monkeypatch.delenv("GPURADAR_ENDPOINT")
    with ThreadingHTTPServer(("127.0.0.1", 0), KeepingHandler) as server:
        server.ports, server.url = [], f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


def test_requests_share_a_connection_and_outlive_its_loss(keeping):
    blobs = open_reader(keeping.url)
    found = [blobs.get(key) for key in ("a", "drop", "b", "missing", "c")]
    assert found == [b"/a", b"/drop", b"/b", None, b"/c"]
    assert keeping.ports[0] == keeping.ports[1] != keeping.ports[2]


def test_threads_get_their_own_answers(keeping):
    keys = [str(number) for number in range(12)]
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(open_reader(keeping.url).get, keys)) == [f"/{key}".encode() for key in keys]


def test_a_forked_child_leaves_its_parents_connection_alone(keeping, monkeypatch):
    open_reader(keeping.url).get("a")
    monkeypatch.setattr(https.os, "getpid", lambda: 0)
    open_reader(keeping.url).get("a")
    assert len(set(keeping.ports)) == 2


def test_a_redirect_is_followed_but_not_for_ever(keeping):
    assert open_reader(keeping.url).get("moved") == b"/there"
    with pytest.raises(StoreError, match="HTTP 302"):
        open_reader(keeping.url).get("loop")


def test_a_proxy_is_used_unless_the_host_is_exempt(keeping, monkeypatch):
    monkeypatch.setenv("http_proxy", keeping.url)
    monkeypatch.setenv("no_proxy", "localhost")
    assert open_reader(CLOSED_PORT).get("a") == f"{CLOSED_PORT}/a".encode()
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    assert open_reader(keeping.url).get("a") == b"/a"


def test_a_certificate_is_checked(tmp_path, monkeypatch):
    monkeypatch.delenv("GPURADAR_ENDPOINT")
    key, name, now = ec.generate_private_key(ec.SECP256R1()), x509.Name.from_rfc4514_string("CN=test"), utcnow()
    builder = x509.CertificateBuilder(name, name, key.public_key(), 1, now - timedelta(1), now + timedelta(1))
    builder = builder.add_extension(x509.SubjectAlternativeName([x509.DNSName("localhost")]), critical=False)
    pem = tmp_path / "server.pem"
    pem.write_bytes(
        builder.sign(key, SHA256()).public_bytes(Encoding.PEM)
        + key.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, NoEncryption())
    )
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(pem)
    with ThreadingHTTPServer(("127.0.0.1", 0), KeepingHandler) as server:
        server.socket, server.ports = context.wrap_socket(server.socket, server_side=True), []
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        with pytest.raises(UnreachableStoreError, match="certificate verify failed"):
            open_reader(f"https://127.0.0.1:{server.server_port}").get("a")
        monkeypatch.setattr(https, "_context", lambda: ssl.create_default_context(cafile=pem))
        trusted = open_reader(f"https://localhost:{server.server_port}")
        assert ([trusted.get("a"), trusted.get("b")], len(set(server.ports))) == ([b"/a", b"/b"], 1)
        server.shutdown()
