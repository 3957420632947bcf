"""Helpers for tests of the workbench in a browser."""

from urllib.parse import urlsplit

from playwright.sync_api import expect

OTHER_SITE = "http://chat.test/"
"""Playwright answers its requests, so it is never resolved."""
XSS_PAYLOAD = "</textarea><img src=x onerror=alert(1)><script>alert(2)</script>"


def create_link_path(tenant):
    return tenant.request("/sign-ins?by=Ada", "")[1]["path"]


def sign_in(page, tenant):
    page.goto(tenant.url + create_link_path(tenant))


def leave_sign_in_page(page):
    """That page reloads itself once the cookie is set, which would abort a navigation to a sign-in link."""
    page.goto("about:blank")


def visit_page(page, path):
    address = urlsplit(page.url)
    return page.goto(f"{address.scheme}://{address.netloc}/workbench/{path}")


def follow_link(scope, name, page=None):
    """Click the first link named `name` within `scope`, and wait until the new page has run its scripts."""
    with (page or scope).expect_navigation():
        scope.get_by_role("link", name=name).first.click()


def open_section(page, name):
    follow_link(page.get_by_role("navigation", name="Pages"), name, page)


def submit_decision(scope, button_name, expected_message, page=None):
    page = page or scope
    with page.expect_navigation():
        scope.get_by_role("button", name=button_name).click()
    expect(page.locator(".notice.success")).to_contain_text(expected_message)


def assert_shown_as_text(page):
    assert XSS_PAYLOAD[:20] in page.locator("main").text_content()
    assert page.locator("main img, main script").count() == 0
