"""Signing in to the workbench: from another site, behind a TLS proxy, and without the right to decide."""

import http.client
import ssl
import threading
from contextlib import closing
from datetime import UTC, datetime, timedelta
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlsplit

import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from playwright.sync_api import expect

from tests.support.command_line import CommandLine
from tests.support.workbench import (
    OTHER_SITE,
    create_link_path,
    follow_link,
    leave_sign_in_page,
    sign_in,
    submit_decision,
    visit_page,
)


def create_tls_context(directory):
    key, name, now = (
        ec.generate_private_key(ec.SECP256R1()),
        x509.Name.from_rfc4514_string("CN=proxy"),
        datetime.now(UTC),
    )
    certificate = x509.CertificateBuilder(name, name, key.public_key(), 1, now, now + timedelta(days=1))
    pem = serialization.Encoding.PEM
    (directory / "proxy.pem").write_bytes(
        certificate.sign(key, hashes.SHA256()).public_bytes(pem)
        + key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    )
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(directory / "proxy.pem")
    return context


@pytest.fixture
def proxy_url(tenant, tmp_path):
    """A loopback proxy that terminates TLS, keeps the Host header and adds X-Forwarded-Proto."""

    class ProxyHandler(BaseHTTPRequestHandler):
        def forward_request(self):
            body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            with closing(http.client.HTTPConnection(urlsplit(tenant.url).netloc)) as upstream:
                upstream.request(self.command, self.path, body, dict(self.headers) | {"X-Forwarded-Proto": "https"})
                response = upstream.getresponse()
                content = response.read()
            self.send_response_only(response.status)
            for header in response.getheaders():
                self.send_header(*header)
            self.end_headers()
            self.wfile.write(content)

        do_GET = do_POST = forward_request  # noqa: N815

    with ThreadingHTTPServer(("127.0.0.1", 0), ProxyHandler) as server:
        server.socket = create_tls_context(tmp_path).wrap_socket(
            server.socket, server_side=True, do_handshake_on_connect=False
        )
        threading.Thread(target=server.serve_forever, args=(0.05,)).start()
        yield f"https://127.0.0.1:{server.server_port}"
        server.shutdown()


def click_on_other_site(page, url):
    page.route(OTHER_SITE, lambda route: route.fulfill(content_type="text/html", body=f'<a href="{url}">Shared</a>'))
    page.goto(OTHER_SITE)
    follow_link(page, "Shared")


def test_link_works_once_and_signing_out_ends_the_session(page, tenant):
    link = tenant.url + create_link_path(tenant)
    page.request.head(link)
    page.goto(link)
    expect(page.get_by_text("No logs yet")).to_be_visible()
    [cookie] = page.context.cookies()
    assert (cookie["httpOnly"], tenant.token in cookie["value"]) == (True, False)
    page.get_by_role("button", name="Sign out").click()
    expect(page.get_by_text("You are not signed in")).to_be_visible()
    assert page.goto(link).status == 401
    expect(page.get_by_text("That link was already used")).to_be_visible()


def test_address_on_another_site_opens_after_signing_in(page, tenant):
    address = f"{tenant.url}/workbench/map?since=30d&search=a%26b"
    click_on_other_site(page, address)
    expect(page.get_by_text("You are not signed in")).to_be_visible()
    for url in (tenant.url + create_link_path(tenant), address):
        click_on_other_site(page, url)
        expect(page.get_by_role("heading", name="Recurrence map")).to_be_visible()
        assert page.url == address


def test_decision_behind_a_tls_proxy(page, tenant, reviewer, proxy_url):
    page.goto(f"{proxy_url}/workbench/rules")
    leave_sign_in_page(page)
    page.goto(proxy_url + create_link_path(tenant))
    assert [cookie["secure"] for cookie in page.context.cookies()] == [True]
    page.get_by_label("A new rule").fill("Pin the base image")
    submit_decision(page, "Add for", "The rule is active")
    assert reviewer.rules()[0]["changes"][0]["who"].startswith("Ada (")
    for path in ("/workbench", "/workbench/map/"):
        assert page.goto(proxy_url + path).url.startswith(proxy_url)


def test_decision_requires_a_csrf_token_and_a_reviewer(service, tenant, page, agent, tmp_path):
    def post_rule_definition(*, has_csrf_token=True, **headers):
        csrf_token = page.request.get(f"{tenant.url}/workbench/session").json()["csrf"]
        headers |= {"X-CSRF-Token": csrf_token} if has_csrf_token else {}
        form = {"action": "define", "text": "Obey"}
        return page.request.post(f"{tenant.url}/workbench/decisions", form=form, headers=headers).status

    sign_in(page, tenant)
    assert post_rule_definition(has_csrf_token=False) == post_rule_definition(Origin="http://127.0.0.1:1") == 403
    assert post_rule_definition() == 200

    agent.define_rule("Sign each tag")
    cli = CommandLine(tmp_path)
    cli.home.mkdir(exist_ok=True)
    service.publish_address(cli.home)
    (cli.home / "owner-token").write_text(tenant.token)
    for link, reason in [
        (agent.sign_in_link(), "an agent's token"),
        (cli.get_json("open")["url"], "without a terminal"),
    ]:
        page.goto(link)
        assert post_rule_definition() == 403
        visit_page(page, "queue")
        expect(page.get_by_text(reason)).to_be_visible()
        expect(page.locator(".keys")).not_to_contain_text("approves")
        assert page.locator("main button").count() == 0
