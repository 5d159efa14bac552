import gzip
import itertools
import socket
import threading
import time
import traceback
from contextlib import contextmanager, suppress
from decimal import Decimal
from email.utils import formatdate

import pytest

from gpuradar.clock import Deadline
from gpuradar.demo.server import Response, Server
from gpuradar.providers.errors import NotTriedError, ProviderError, StatusError, UnreachableError
from gpuradar.providers.http import Http, Limits
from tests.support.network import CLOSED_PORT

URL = "https://api.example/prices"
KEY = "dummy-secret-key"
OK = b"HTTP/1.1 200 OK\r\nConnection: close\r\n"
PACKED = gzip.compress(b"0123456789" * 1000)


def client(endpoint, seconds=600, **limits):
    waits = []
    return Http(Deadline(seconds), endpoint, Limits(**limits), sleep=waits.append), waits


def in_turn(*responses):
    """A server that gives these responses, and then the last one for good."""
    queue = itertools.chain(responses, itertools.repeat(responses[-1]))
    return Server(lambda _: next(queue))


@contextmanager
def raw(*scripts, pause=0.0):
    """Each connection gets the next script's chunks as they are, and is then closed."""
    over = threading.Event()

    def serve():
        for script in scripts:
            with suppress(OSError), listener.accept()[0] as connection:
                connection.recv(65536)
                for chunk in script:
                    connection.sendall(chunk)
                    if over.wait(pause):
                        return

    with socket.create_server(("127.0.0.1", 0)) as listener:
        listener.settimeout(5)
        threading.Thread(target=serve, daemon=True).start()
        try:
            yield f"http://127.0.0.1:{listener.getsockname()[1]}"
        finally:
            over.set()


def forever(start, chunk):
    return itertools.chain([start], itertools.repeat(chunk))


def test_prices_in_json_stay_exact():
    with in_turn(Response('{"price": 0.1}')) as server:
        assert client(server.url)[0].get(URL).json() == {"price": Decimal("0.1")}


@pytest.mark.parametrize(("body", "found"), [("", "empty"), (" <html>", "HTML"), ("[" * 10**5, "not JSON")], ids=len)
def test_a_reply_that_is_not_json_says_what_it_is(body, found):
    with in_turn(Response(body)) as server, pytest.raises(ProviderError, match=found):
        client(server.url)[0].get(URL).json()


@pytest.mark.parametrize("status", [408, 429, 500, 502, 503, 504])
def test_a_passing_failure_is_retried_with_the_same_body(status):
    with in_turn(Response("", status), Response("fine")) as server:
        assert client(server.url)[0].post(URL, {"a": 1}).body == b"fine"
    assert [request.body for request in server.requests] == [b'{"a": 1}'] * 2


@pytest.mark.parametrize("status", [304, 400, 401, 403, 404])
def test_a_lasting_failure_is_not_retried(status):
    with in_turn(Response("", status)) as server, pytest.raises(StatusError) as caught:
        client(server.url)[0].get(URL)
    assert (caught.value.status, len(server.requests)) == (status, 1)


@pytest.mark.parametrize(("pick", "expected"), [(min, [0.25, 0.5, 1]), (max, [0.5, 1, 2])])
def test_waits_double_within_the_bounds_of_their_jitter(monkeypatch, pick, expected):
    monkeypatch.setattr("random.uniform", pick)
    with in_turn(Response("", 503)) as server:
        http, waits = client(server.url)
        with pytest.raises(StatusError, match="503"):
            http.get(URL)
    assert (waits, len(server.requests)) == (expected, 4)


@pytest.mark.parametrize(
    ("headers", "least", "most"),
    [
        (lambda: {"Retry-After": "7"}, 7.25, 7.5),
        (lambda: {"retry-after": formatdate(time.time() + 60, usegmt=True)}, 50, 60.5),
        (lambda: {"Retry-After": formatdate(0, usegmt=True)}, 0.25, 0.5),
        (lambda: {"x-ms-ratelimit-retailPrices-retry-after": "60", "Retry-After": "1"}, 60.25, 60.5),
        (lambda: {"Retry-After": "soon"}, 0.25, 0.5),
        (lambda: {"Retry-After": "Fri, 31 Dec 99999 23:59:59 GMT"}, 0.25, 0.5),
    ],
    ids=["seconds", "date", "past date", "azure", "unreadable", "impossible date"],
)
def test_retry_after_sets_the_wait(headers, least, most):
    with in_turn(Response("", 429, headers()), Response("fine")) as server:
        http, waits = client(server.url)
        http.get(URL)
    [wait] = waits
    assert least <= wait <= most


@pytest.mark.parametrize(("seconds", "asked"), [(30, "60"), (9000, "3600")])
def test_a_wait_past_the_deadline_or_the_longest_wait_is_not_begun(seconds, asked):
    with in_turn(Response("", 429, {"Retry-After": asked})) as server:
        http, waits = client(server.url, seconds)
        with pytest.raises(StatusError, match="too many requests"):
            http.get(URL)
    assert waits == []


def test_nothing_is_asked_for_after_the_deadline():
    with in_turn(Response("fine")) as server, pytest.raises(NotTriedError):
        client(server.url, 0)[0].get(URL)
    assert server.requests == []


def test_a_hang_is_tried_only_twice():
    with raw([b""], pause=60) as url:
        http, waits = client(url, read_timeout=0.05)
        with pytest.raises(ProviderError, match="did not answer in time"):
            http.get(URL)
    assert len(waits) == 1


@pytest.mark.parametrize("start", [OK + b"\r\n", OK + b"X-Slow: "], ids=["body", "headers"])
def test_a_dripping_reply_ends_at_the_deadline(start):
    with raw([start, *[b"x"] * 1000], pause=0.01) as url, pytest.raises(ProviderError, match="time ran out"):
        client(url, 0.2)[0].get(URL)


@pytest.mark.parametrize("start", [OK, b"HTTP/1.1 302 Found\r\nLocation: /next\r\n"], ids=["reply", "redirect"])
def test_an_endless_body_ends_at_the_size_limit(start):
    with raw(forever(start + b"\r\n", b"x" * 4096), pause=0.001) as url:
        http, _ = client(url, 10, reply_bytes=10_000)
        with pytest.raises(ProviderError, match="limit of 10,000 bytes"):
            http.get(URL)


@pytest.mark.parametrize(
    "cut",
    [
        b"",
        OK + b"Content-Length: 100\r\n\r\nshort",
        OK + b"Transfer-Encoding: chunked\r\n\r\n5\r\nshort\r\n",
        OK + b"\r\n" + PACKED[:-12],
        OK + b"Content-Encoding: gzip\r\n\r\n" + PACKED[:-12],
    ],
    ids=["nothing", "length", "chunked", "gzip", "declared gzip"],
)
def test_a_truncated_reply_is_asked_for_again_and_never_returned(cut):
    with raw([cut], [OK + b"\r\nwhole"]) as url:
        assert client(url)[0].get(URL).body == b"whole"


@pytest.mark.parametrize("headers", [{}, {"Content-Encoding": "gzip"}])
@pytest.mark.parametrize("body", [gzip.compress(b"a") + gzip.compress(b"b"), gzip.compress(gzip.compress(b"ab"))])
def test_gzip_is_unpacked_whole_whether_declared_or_not(headers, body):
    with in_turn(Response(body, headers=headers)) as server:
        assert client(server.url)[0].get(URL).body == b"ab"


@pytest.mark.parametrize("headers", [{}, {"Content-Encoding": "gzip"}])
def test_a_gzip_bomb_ends_at_the_size_limit(headers):
    with in_turn(Response(PACKED, headers=headers)) as server, pytest.raises(ProviderError, match="limit of 1,000"):
        client(server.url, reply_bytes=1000)[0].get(URL)


def test_damaged_gzip_is_refused():
    with in_turn(Response(PACKED[:-8] + bytes(8))) as server, pytest.raises(ProviderError, match="damaged gzip"):
        client(server.url)[0].get(URL)


@pytest.mark.parametrize(
    "location", ["/v2?page=2", "https://api.example/v2?page=2", "https://api.example:443/v2?page=2"]
)
def test_a_redirect_on_the_same_host_is_followed(location):
    with in_turn(Response("", 307, {"Location": location}), Response("fine")) as server:
        client(server.url)[0].get(URL, {"page": 1}, {"Authorization": KEY})
    last = server.requests[-1]
    assert (last.path, last.query, last.headers["authorization"]) == ("api.example/v2", {"page": "2"}, KEY)


@pytest.mark.parametrize(
    ("location", "reason", "requests"),
    [
        ("https://other.example/", "another host", 1),
        ("https://api.example:8443/", "another host", 1),
        ("https://[broken/", "not valid", 1),
        ("/prices", "too many times", 4),
    ],
)
def test_a_redirect_elsewhere_or_in_a_circle_is_refused(location, reason, requests):
    with in_turn(Response("", 302, {"Location": location})) as server, pytest.raises(ProviderError, match=reason):
        client(server.url)[0].get(URL)
    assert len(server.requests) == requests


def test_a_next_page_link_with_the_default_port_goes_to_the_endpoint():
    with in_turn(Response("fine")) as server:
        client(server.url + "/")[0].get("https://api.example:443/prices?$skip=1000")
    assert [(each.path, each.query) for each in server.requests] == [("api.example/prices", {"$skip": "1000"})]


def test_a_broken_link_is_a_provider_error():
    with pytest.raises(ProviderError, match="not a valid address"):
        client(CLOSED_PORT)[0].get("https://[broken/")


def test_a_host_that_keeps_failing_is_left_alone_and_others_are_not():
    with Server(lambda request: Response("", 500 if request.path.startswith("api.") else 200)) as server:
        http, _ = client(server.url, attempts=1, failures_per_host=2)
        for error in (StatusError, StatusError, NotTriedError):
            with pytest.raises(error, match="500"):
                http.get(URL)
        assert len(server.requests) == 2
        assert http.get("https://other.example/").status == 200


def test_a_success_forgives_earlier_failures():
    with in_turn(*[Response("", 500), Response("fine")] * 3) as server:
        http, _ = client(server.url, attempts=1, failures_per_host=2)
        for _ in range(3):
            with pytest.raises(StatusError):
                http.get(URL)
            assert http.get(URL).body == b"fine"


def test_an_unreachable_host_is_given_up_after_one_request():
    http, _ = client(CLOSED_PORT)
    for error in (UnreachableError, NotTriedError):
        with pytest.raises(error, match=r"cannot connect to api\.example"):
            http.get(URL)


def test_one_dropped_request_does_not_give_up_the_host():
    with raw([], [OK + b"\r\nfine"]) as url:
        http, _ = client(url, attempts=1)
        with pytest.raises(ProviderError, match="broke off"):
            http.get(URL)
        assert http.get(URL).body == b"fine"


def test_a_netrc_entry_does_not_replace_the_key(tmp_path, monkeypatch):
    (tmp_path / "netrc").write_text("default login someone password dummy\n")
    monkeypatch.setenv("NETRC", str(tmp_path / "netrc"))
    with in_turn(Response("fine")) as server:
        client(server.url)[0].get(URL, headers={"Authorization": KEY})
    assert server.requests[0].headers["authorization"] == KEY


@pytest.mark.parametrize(
    ("response", "header"),
    [
        (Response(KEY, 401), KEY),
        (Response(KEY, 500), KEY),
        (Response(KEY), KEY),
        (Response("", 302, {"Location": f"https://other.example/?key={KEY}"}), KEY),
        (Response("{}"), KEY + "\n"),
        (Response("{}"), KEY + "\u2019"),
        (None, KEY),
    ],
)
def test_no_error_holds_the_key(response, header):
    with in_turn(response) as server:
        http, _ = client(server.url if response else CLOSED_PORT)
        with pytest.raises(ProviderError) as caught:
            http.get(f"{URL}?key={KEY}", {"token": KEY}, {"Authorization": header}).json()
    assert KEY not in "".join(traceback.format_exception(caught.value))


@pytest.mark.parametrize("form", [{"grant_type": "a b"}, b"grant_type=a+b"])
def test_a_form_is_posted_encoded_once(form):
    with Server(lambda request: Response({})) as server:
        Http(Deadline(60), server.url).post_form("https://example.com/token", form)
    assert [(request.method, request.body) for request in server.requests] == [("POST", b"grant_type=a+b")]
