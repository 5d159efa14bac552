"""Blobs behind a web server, for reading only. Standard library alone, so that a query starts fast.

Requests go straight to the server, over a connection that is kept. urllib, which is slow to import and connects anew
each time, takes those that need a proxy or a redirect.
"""

from __future__ import annotations

import os
import ssl
import sys
from collections import deque
from contextlib import suppress
from functools import cache
from http.client import HTTPConnection, HTTPException, HTTPResponse, HTTPSConnection, InvalidURL
from urllib.parse import SplitResult, quote, urlsplit

from gpuradar import endpoint
from gpuradar.errors import InputError
from gpuradar.store import unpacking
from gpuradar.store.errors import StoreError, UnreachableStoreError

TIMEOUT = 10

_HEADERS = {"User-Agent": "gpuradar"}
_REDIRECTS = (301, 302, 303, 307, 308)


class HttpsBlobs:
    def __init__(self, url: str) -> None:
        self.location = url.rstrip("/")
        host = url.split("/")[2]
        if "@" in host or "?" in url:  # not shown, since either may hold a secret
            raise InputError("a store's URL takes no user name, password or query string")
        if not host:
            raise InputError(f"{url} is not a usable URL: it names no host")

    def get(self, key: str) -> bytes | None:
        url = f"{self.location}/{quote(key)}"
        try:
            status, data = _fetch(endpoint.route(url, endpoint.configured()))
        except ssl.SSLError as error:  # first, since a refused certificate is a ValueError too
            raise UnreachableStoreError(f"cannot read {url}: {error}") from error
        except (ValueError, InvalidURL) as error:
            raise InputError(f"{self.location} is not a usable URL: {error}") from None
        except (OSError, HTTPException) as error:
            raise UnreachableStoreError(f"cannot read {url}: {getattr(error, 'reason', error)}") from error
        if status == 404:
            return None
        if not 200 <= status < 300:
            passing = status == 429 or status >= 500
            raise (UnreachableStoreError if passing else StoreError)(f"{url} answered HTTP {status}")
        unpacking.check_stored(len(data), url)
        return data


class _Kept:
    """A connection that closes when it is dropped."""

    def __init__(self, key: tuple[object, ...], connection: HTTPConnection) -> None:
        self.key, self.connection = key, connection

    def __del__(self) -> None:
        self.connection.close()


_idle: deque[_Kept] = deque(maxlen=32)  # a thread takes one out for each request


def _fetch(url: str) -> tuple[int, bytes]:
    parts = urlsplit(url)
    if parts.scheme in ("http", "https") and not _has_proxy(parts):
        status, data = _directly(parts)
        if status not in _REDIRECTS:
            return status, data
    return _through_urllib(url)


def _has_proxy(parts: SplitResult) -> bool:
    named = any(name.lower() == f"{parts.scheme}_proxy" for name in os.environ)
    if not named and sys.platform not in ("darwin", "win32"):  # those two also have a system-wide setting
        return False
    from urllib.request import getproxies, proxy_bypass

    return parts.scheme in getproxies() and not proxy_bypass(parts.netloc)


def _directly(parts: SplitResult) -> tuple[int, bytes]:
    kept = _take_connection(parts)
    connection = kept.connection
    was_open, read_whole = connection.sock is not None, False
    try:
        connection.request("GET", parts.path, headers=_HEADERS)
        with connection.getresponse() as response:
            data = _body(response) if response.status < 300 else b""
            read_whole = response.isclosed()
            return response.status, data
    except (OSError, HTTPException):
        if not was_open:
            raise
    finally:
        if not read_whole:
            connection.close()
        _idle.append(kept)
    return _directly(parts)  # a server or a firewall may drop an idle connection


def _take_connection(parts: SplitResult) -> _Kept:
    key = (os.getpid(), parts.scheme, parts.netloc)  # a forked child must not use its parent's
    with suppress(IndexError):
        if (kept := _idle.pop()).key == key:
            return kept
    if parts.scheme == "https":
        return _Kept(key, HTTPSConnection(parts.netloc, timeout=TIMEOUT, context=_context()))
    return _Kept(key, HTTPConnection(parts.netloc, timeout=TIMEOUT))


def _through_urllib(url: str) -> tuple[int, bytes]:
    from urllib.error import HTTPError
    from urllib.request import HTTPSHandler, Request, build_opener

    opener = build_opener(HTTPSHandler(context=_context()))
    try:
        with opener.open(Request(url, headers=_HEADERS), timeout=TIMEOUT) as response:
            return response.status, _body(response)
    except HTTPError as error:
        error.close()
        return error.code, b""


def _body(response: HTTPResponse) -> bytes:
    data = bytearray()
    # In parts, since one read would reserve the whole limit for a reply of unstated length, in every thread.
    while len(data) <= unpacking.MAX_BYTES and (part := response.read(2**20)):
        data += part
    # A read with a size does not notice a connection that closes early.
    if response.length and len(data) <= unpacking.MAX_BYTES:
        raise HTTPException(f"the reply was cut short after {len(data):,} bytes")
    return bytes(data)


@cache
def _context() -> ssl.SSLContext:
    """The TLS settings, made once: loading the system's certificates costs more than a request does."""
    return ssl.create_default_context()
