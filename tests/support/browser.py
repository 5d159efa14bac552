"""Headless Chromium, or the Firefox that FIREFOX names, for the web page's tests and benchmark."""

import os
import shutil
from contextlib import contextmanager

import pytest

NAMES = ("chromium", "chromium-browser", "google-chrome")
FLAGS = (
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
)
# Its own services are off, and whatever it still asks for goes to a closed port on this machine.
FIREFOX_PREFS = {
    "network.proxy.type": 1,
    **{f"network.proxy.{scheme}": "127.0.0.1" for scheme in ("http", "ssl")},
    **{f"network.proxy.{scheme}_port": 9 for scheme in ("http", "ssl")},
    "network.proxy.failover_direct": False,
    "network.proxy.allow_bypass": False,
    "network.dns.disabled": True,
    "network.trr.mode": 5,
    "network.captive-portal-service.enabled": False,
    "network.connectivity-service.enabled": False,
    "app.update.disabledForTesting": True,
    "app.normandy.enabled": False,
    "extensions.update.enabled": False,
    "datareporting.policy.dataSubmissionEnabled": False,
    "datareporting.healthreport.uploadEnabled": False,
    "toolkit.telemetry.enabled": False,
    "services.settings.server": "data:,#remote-settings-dummy/v1",
}
MISSING = "Chromium is not on PATH: install it (apt-get install chromium), or set CHROMIUM to its path"


def find():
    chosen = os.environ.get("CHROMIUM")
    return next(filter(None, map(shutil.which, [chosen] if chosen else NAMES)), None)


@contextmanager
def chromium():
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=find(), args=FLAGS)
        yield browser
        browser.close()


@contextmanager
def firefox(path):
    """A stock Firefox, over WebDriver BiDi."""
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        settings = os.environ | {"MOZ_REMOTE_SETTINGS_DEVTOOLS": "1"}  # or a release ignores services.settings.server
        browser = playwright.firefox.launch(
            channel="moz-firefox", executable_path=path, firefox_user_prefs=FIREFOX_PREFS, env=settings
        )
        yield browser
        browser.close()


@pytest.fixture(scope="module")
def browser():
    path = os.environ.get("FIREFOX")
    if not (path or find()):
        (pytest.fail if os.environ.get("CI", "").lower() == "true" else pytest.skip)(MISSING)
    with firefox(path) if path else chromium() as started:
        yield started


@contextmanager
def watched_page(browser, path):
    """A tab that is shared by tests. A console message, or a request for anything but the page, is a fault."""
    with browser.new_page(locale="en-US", timezone_id="America/Los_Angeles") as page:
        page.home, page.faults = path.as_uri(), []
        page.on("console", lambda message: page.faults.append(message.text))
        page.on("pageerror", lambda error: page.faults.append(str(error)))
        page.on("request", lambda request: request.url.startswith(page.home) or page.faults.append(request.url))
        page.set_default_timeout(10_000)
        page.goto(page.home)
        yield page
        assert page.faults == []
