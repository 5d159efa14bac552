"""Times the web page with 20,000 made-up GPU offers. From the repository's root: python -m benchmarks.web_page"""

import gzip
import statistics
import tempfile
import time
from datetime import timedelta
from decimal import Decimal
from pathlib import Path
from random import Random

from gpuradar.catalog import writer
from gpuradar.clock import utcnow
from gpuradar.config.model import Config
from gpuradar.deployment.model import Deployment
from gpuradar.offers.offer import Offer
from gpuradar.web import site
from tests.support.browser import chromium

CLOUDS = ("aws", "azure", "gcp", "lambdalabs", "runpod", "verda", "vultr", "oci", "scaleway", "linode")
MODELS = ("H100", "H200", "B200", "A100", "L40S", "L4", "A10", "T4", "V100", "MI300X")
REPEATS, DAYS = 5, 90
# From the event to the end of the layout that it causes.
ACTIONS = {
    "search": "const field = document.querySelector('[name=q]'); field.value = 'h100 region-1*';"
    "field.dispatchEvent(new Event('input', { bubbles: true }))",
    "clear": "document.querySelector('#clear').click()",
    "sort": "document.querySelectorAll('#table th button')[3].click()",
    "chart": "document.querySelectorAll('.card .link')[1].click()",
    "offer": "document.querySelector('#table a').click()",
    "cost": "document.querySelector('#job-asked button').click()",
    "cost, any": "const field = document.querySelector('[name=job]'); field.value = '64';"
    "field.dispatchEvent(new Event('input', { bubbles: true }))",
}


def offers(cloud: str, dice: Random, regions: int) -> list[Offer]:
    return [
        Offer(
            cloud, f"{model.lower()}.{count}x", f"region-{region}", Decimal(dice.randrange(500, 9000) * count) / 1000,
            spot, cpu=12 * count, memory=96 * count, gpu_count=count, gpu_name=model, gpu_memory=80,
        )
        for model in MODELS for count in (1, 2, 4, 8) for region in range(regions) for spot in (False, True)
    ]  # fmt: skip


def main(folder: Path) -> None:
    deployment, dice, entries = Deployment.in_folder(folder, Config()), Random(1), {}
    times: dict[str, list[float]] = {name: [] for name in ("update", "load", "load CPU", *ACTIONS)}

    def publish(clouds: tuple[str, ...], regions: int, ago: int = 0) -> None:
        now = utcnow() - timedelta(days=ago)
        for cloud in clouds:  # all of AWS's 2,000 prices change daily, which fills the room for offers' histories
            entries[cloud] = writer.write_offers(
                deployment.blobs, cloud, offers(cloud, dice, 25 if cloud == "aws" else regions), now
            )
        writer.publish(deployment.blobs, lambda: entries, now)

    for ago in range(DAYS, 0, -1):
        publish(CLOUDS, 1, ago)
    publish(CLOUDS, 25)
    site.update(deployment)
    for _ in range(REPEATS):
        publish(CLOUDS[:1], 25)
        start = time.process_time()
        site.update(deployment)
        times["update"].append((time.process_time() - start) * 1000)

    with chromium() as browser:
        for _ in range(REPEATS):
            with browser.new_page(locale="en-US") as page:
                tools = page.context.new_cdp_session(page)
                tools.send("Performance.enable", {"timeDomain": "threadTicks"})
                page.goto((folder / site.PAGE).as_uri())
                metrics = {each["name"]: each["value"] for each in tools.send("Performance.getMetrics")["metrics"]}
                times["load CPU"].append(metrics["TaskDuration"] * 1000)
                times["load"].append(page.evaluate("performance.getEntriesByType('navigation')[0].loadEventStart"))
                shown = page.text_content("#count")
                for name, action in ACTIONS.items():
                    timed = f"const start = performance.now(); {action}; await null; document.body.offsetHeight;"
                    times[name].append(page.evaluate(f"async () => {{ {timed} return performance.now() - start; }}"))
    html = (folder / site.PAGE).read_bytes()
    print(f"{shown}: {len(html) // 1000} kB, {len(gzip.compress(html)) // 1000} kB gzipped")
    for name, found in times.items():
        print(f"{name:10}{statistics.median(found):6.0f} ms")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))
