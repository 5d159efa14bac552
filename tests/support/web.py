"""Makes pages through the real steps, and reads their data back."""

import json
import re

from gpuradar.clock import Deadline
from gpuradar.demo.server import Response, Server
from gpuradar.pipeline import diff
from gpuradar.pipeline.notify import deliver
from gpuradar.pipeline.publish import publish
from gpuradar.web import site
from tests.support.pipeline import collect_once


def tick(deployment, script, page=site.update, **replies):
    """Collect these providers' replies, deliver the alerts and publish."""
    deployment.show = lambda alert: None
    for provider, reply in replies.items():
        script.set(provider, reply)
        collect_once(deployment, provider)
        diff.prices(deployment, provider, Deadline(60))
        deliver(deployment, Deadline(60), provider)
    return publish(deployment, page)


def serve(blobs, further=None):
    """A server for the blobs, and for `further` ones by key."""

    def answer(request):
        key = request.path.partition("/")[2]
        data = (further or {}).get(key) or blobs.get(key)
        return Response(b"", status=404) if data is None else Response(data)

    return Server(answer)


def data_of(html):
    return json.loads(re.search(rb'<script id="data" type="application/json">(.*?)</script>', html)[1])


def served(deployment):
    return data_of(deployment.blobs.get(site.PAGE))


def column(page, name, table="#table"):
    return page.locator(f"{table} td.{name}").all_text_contents()


def overflowing(page):
    """The text of each part that is wider than its room."""
    wide = "nodes => nodes.filter((node) => node.scrollWidth > node.clientWidth).map((node) => node.innerText)"
    return page.locator("html, .scroll, .card").evaluate_all(wide)


def rows(table):
    return table.locator("tbody tr").evaluate_all("rows => rows.map(row => [...row.cells].map(c => c.textContent))")
