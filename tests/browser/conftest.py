"""Fixtures for headless Chromium, restricted to loopback."""

import shutil
from urllib.parse import urlsplit

import pytest
from playwright.sync_api import sync_playwright

from tests.support.workbench import OTHER_SITE, sign_in

# The headless shell has no browser interface to draw, and needs about half the CPU time.
EXECUTABLE_NAMES = ("chromium-headless-shell", "chromium", "chromium-browser", "google-chrome")
ALLOWED_HOSTS = {"127.0.0.1", urlsplit(OTHER_SITE).hostname}
OFFLINE_ARGUMENTS = ["--disable-background-networking", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"]


# Playwright keeps an event loop running in this thread, so it is stopped before the tests of other packages run.
@pytest.fixture(scope="package")
def chromium():
    path = next(filter(None, map(shutil.which, EXECUTABLE_NAMES)), None)
    if not path:
        pytest.skip("Chromium is not installed, so the tests in a browser were not run")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=path, args=["--disable-gpu", *OFFLINE_ARGUMENTS])
        yield browser
        browser.close()


@pytest.fixture
def page(chromium):
    """`page.errors` collects script errors and Content Security Policy violations. A non-loopback request fails the
    test.
    """
    context = chromium.new_context(viewport={"width": 1200, "height": 850}, ignore_https_errors=True)
    browser_page, requested_urls = context.new_page(), []
    browser_page.set_default_timeout(15_000)
    # Neo4j Browser's scripts load slowly while another worker's Neo4j is starting.
    browser_page.set_default_navigation_timeout(90_000)
    browser_page.errors = []
    browser_page.on("pageerror", lambda error: browser_page.errors.append(str(error)))
    browser_page.on(
        "console",
        lambda message: "Content Security Policy" in message.text and browser_page.errors.append(message.text),
    )
    context.on("requestfailed", lambda request: request.failure != "csp" and requested_urls.append(request.url))
    context.on("requestfinished", lambda request: requested_urls.append(request.url))
    yield browser_page
    context.close()
    assert {urlsplit(url).hostname for url in requested_urls if url.startswith(("http", "ws"))} <= ALLOWED_HOSTS


@pytest.fixture
def signed_in(page, tenant):
    """A page on the workbench, signed in as the tenant's reviewer."""
    sign_in(page, tenant)
    yield page
    assert page.errors == []
