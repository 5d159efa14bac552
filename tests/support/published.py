"""Catalogs written directly, and a loopback web server for them."""

import threading
from collections import defaultdict
from contextlib import contextmanager
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

from gpuradar.catalog import layout, writer
from gpuradar.catalog.side.writer import write_side
from gpuradar.store.folder import FolderBlobs
from gpuradar.terms.term import Term


class Store:
    def __init__(self, folder):
        self.folder, self.blobs, self.entries = folder, FolderBlobs(folder), {}

    def publish(self, time, *offers):
        """A version in which these are all the offers of their providers; the other providers stay as they were."""
        for name in {offer.provider for offer in offers}:
            theirs = [offer for offer in offers if offer.provider == name]
            last = self.entries.get(name)
            self.entries[name] = writer.write_offers(self.blobs, name, theirs, time, last, private=name == "vastai")
        return writer.publish(self.blobs, lambda: self.entries, time)["version"]

    def publish_side(self, time, *rows, as_of=None):
        """A version in which these Terms and Interruptions are all that their providers have. Publish offers first."""
        groups = defaultdict(list)
        for row in rows:
            groups[row.provider, layout.TERMS if isinstance(row, Term) else layout.INTERRUPTIONS].append(row)
        for (name, kind), theirs in groups.items():
            self.entries[name] = write_side(self.blobs, name, self.entries[name], kind, theirs, time, as_of=as_of)
        return writer.publish(self.blobs, lambda: self.entries, time)["version"]

    def checked(self, provider, regions, **fields):
        health = {region: {"last_success": time.isoformat()} for region, time in regions.items()}
        status = {"version": self.entries[provider]["version"], "regions": health, **fields}
        writer.update(self.blobs, layout.STATUS, lambda _: {"providers": {provider: status}})


class _Handler(SimpleHTTPRequestHandler):
    def do_GET(self):
        self.server.asked.append(self.path)
        if self.server.status:
            self.send_error(self.server.status)
        else:
            super().do_GET()

    def log_message(self, *_):
        pass


class _Server(ThreadingHTTPServer):
    request_queue_size = 64


@contextmanager
def serve(folder):
    """Set the server's `status` to make it fail."""
    with _Server(("127.0.0.1", 0), partial(_Handler, directory=folder)) as server:
        server.asked, server.status, server.url = [], None, f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()
