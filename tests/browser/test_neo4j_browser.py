"""`graphsvc browser`, and Neo4j Browser at the URL that it prints."""

import re
from dataclasses import replace

import pytest
from playwright.sync_api import expect

from graphsvc.client.access import enter_demo, leave_demo
from graphsvc.config.settings import Settings
from graphsvc.neo4j_server.browser.guide import load_guide
from tests.support.command_line import CommandLine
from tests.support.sessions import make_edit, make_session, make_shipping_session, make_turn
from tests.support.tenant import Tenant

pytestmark = pytest.mark.neo4j

XSS_PAYLOAD = "<img src=x onerror=alert(1)>"
FILE_NAMES = ("invoices/index.ts", "invoices/totals.ts", "refunds/index.ts", "RefundRequestValidator.ts")
GET_BACKGROUND = """node => {
  while (getComputedStyle(node).backgroundColor === "rgba(0, 0, 0, 0)") node = node.parentElement;
  return getComputedStyle(node).backgroundColor;
}"""


@pytest.fixture(scope="module")
def owner(tmp_path_factory):
    cli = CommandLine(tmp_path_factory.mktemp("owner"))
    try:
        cli.get_output("up", "--no-import")
        yield cli
    finally:
        cli.get_output("down")


@pytest.fixture(scope="module")
def settings(owner):
    return replace(Settings.from_environment(), home=owner.home)


@pytest.fixture(scope="module")
def history(settings):
    tenant = Tenant("default", settings.owner_token_file.read_text(), settings.address_file.read_text())
    edits = [make_edit(f"services/billing/src/{name}") for name in FILE_NAMES]
    tenant.ingest_and_consolidate(
        *(make_shipping_session(f"one-long-prefix-{number}", 0, project=XSS_PAYLOAD) for number in range(4)),
        *(make_session(name, make_turn("Rename the field", *edits)) for name in "ab"),
    )
    return tenant


@pytest.fixture
def active_demo(settings, history):
    enter_demo(settings)
    tenant = Tenant("demo", (settings.home / "demo-token").read_text(), history.url)
    tenant.ingest_and_consolidate(*(make_shipping_session(f"d{day}", day, project="showcase") for day in range(3)))
    yield
    leave_demo(settings)


def connect_browser(page, owner):
    access = owner.get_json("browser")
    assert set(access) == {"url", "uri", "user", "password"}
    page.set_default_timeout(60_000)
    page.goto(access["url"])
    page.get_by_test_id("password").fill(access["password"])
    page.get_by_test_id("connect").click()


def run_query(page, query, expected_node_count):
    page.locator("#monaco-main-editor").click()
    page.keyboard.insert_text(query)
    page.keyboard.press("Control+Enter")
    frame = page.get_by_test_id("frame").filter(has_text=query[-25:]).first
    expect(frame.locator("g.node")).to_have_count(expected_node_count, timeout=60_000)
    return frame


def count_distinct_captions(frame):
    return len({text.strip()[:12] for text in frame.locator("g.node").all_text_contents()})


def compute_contrast(*colors):
    """The WCAG contrast ratio of two CSS `rgb()` colours."""
    luminances = []
    for color in colors:
        channels = [((int(value) / 255 + 0.055) / 1.055) ** 2.4 for value in re.findall(r"\d+", color)[:3]]
        luminances.append(0.2126 * channels[0] + 0.7152 * channels[1] + 0.0722 * channels[2] + 0.05)
    return max(luminances) / min(luminances)


@pytest.mark.slow
def test_browser_opens_on_the_active_demo_and_draws_distinct_captions_and_visible_mentions(page, owner, active_demo):
    connect_browser(page, owner)
    expect(page.locator("g.node", has_text="showcase")).to_be_in_viewport(timeout=60_000)

    traces = "MATCH (n:Trace {tenant: 'default'}) WHERE n.session_id STARTS WITH 'one' RETURN n ORDER BY n.cluster_id"
    for query in (f"{traces} LIMIT 4", "MATCH (n:Session {tenant: 'default'}) WHERE n.id STARTS WITH 'one' RETURN n"):
        assert count_distinct_captions(run_query(page, query, 4)) == 4

    query = "MATCH (n:File {tenant: 'default'}) WHERE n.name STARTS WITH 'services' RETURN n AS files"
    frame = run_query(page, query, len(FILE_NAMES))
    assert count_distinct_captions(frame) == len(FILE_NAMES)
    caption = frame.locator("g.relationship text", has_text="MENTIONS").first
    expect(caption).to_be_visible()
    backgrounds = set()
    for scheme in ("light", "dark"):
        page.emulate_media(color_scheme=scheme)
        page.wait_for_function(
            f"([node, seen]) => !seen.includes(({GET_BACKGROUND})(node))",
            arg=[caption.element_handle(), [*backgrounds]],
        )
        backgrounds.add(background := caption.evaluate(GET_BACKGROUND))
        for element in (caption, frame.locator("g.relationship path.b-outline").first):
            assert compute_contrast(element.evaluate("node => getComputedStyle(node).fill"), background) >= 3


@pytest.mark.slow
def test_login_shows_a_styled_graph_and_runs_a_guide_query(page, owner, history):
    connect_browser(page, owner)

    latest_frame = page.get_by_test_id("frame").first
    expect(latest_frame.locator('g.node:has(circle[fill="#52689f"])', has_text="<img")).to_be_in_viewport(
        timeout=60_000
    )
    expect(page.get_by_role("button", name="Yours:")).to_have_count(len(load_guide().questions))

    page.get_by_role("button", name="Yours: What recurs?").click()
    expect(latest_frame.locator("table")).to_contain_text(XSS_PAYLOAD, timeout=60_000)
    assert page.locator('img[src="x"]').count() == 0


@pytest.mark.slow
def test_only_the_owner_gets_the_password(owner, history):
    creation = 'mutation { createToken(tenant: "default", role: REVIEWER) }'
    reviewer = CommandLine(owner.directory, GRAPHSVC_TOKEN=history.query(creation)["createToken"])
    assert "only the owner" in reviewer.get_error("browser", "--json")
    assert CommandLine(owner.directory, GRAPHSVC_TOKEN=history.token).get_json("browser")["password"]


def test_error_explains_why_the_browser_is_unavailable(tmp_path, neo4j_access):
    assert "graphsvc up" in CommandLine(tmp_path).get_error("browser")
    external_server_cli = CommandLine(tmp_path, GRAPHSVC_NEO4J_URI=neo4j_access.uri, GRAPHSVC_NEO4J_PASSWORD="unused")
    assert "does not manage" in external_server_cli.get_error("browser")
