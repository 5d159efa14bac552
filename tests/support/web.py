"""Makes pages through the real steps, and reads their data back."""

import json
import re

from gpuradar.clock import Deadline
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


def data_of(html):
    return json.loads(re.search(rb'<script id="data" type="application/json">(.*?)</script>', html)[1])


def served(deployment):
    return data_of(deployment.blobs.get(site.PAGE))


def column(page, name, table="#table"):
    return page.locator(f"{table} td.{name}").all_text_contents()


def rows(table):
    return table.locator("tbody tr").evaluate_all("rows => rows.map(row => [...row.cells].map(c => c.textContent))")
