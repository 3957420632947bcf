"""The workbench's pages, filters and links, in a browser. The tests share one tenant and only read it."""

import re

import pytest
from playwright.sync_api import expect

from tests.support.mistakes import FIX, MISTAKE, build_repeated_mistake
from tests.support.sessions import make_failed_call, make_session, make_turn
from tests.support.skills import build_release_sessions
from tests.support.workbench import XSS_PAYLOAD, assert_shown_as_text, follow_link, open_section, sign_in, visit_page

STATE_DEPENDENCY = "mutation($a: String!, $b: String!) { stateDependency(dependent: $a, dependsOn: $b, evidence: $a) }"
REPLY = f"**Saved** all `tables`. ![chart](http://images.test/x.png) {XSS_PAYLOAD}\n\n| a | b |\n|--:|--|\n| 1 | 2 |"
SECTIONS = ("Overview", "Queue", "Map", "Pitfalls", "Sessions", "Blast radius", "Skills", "Rules")


def build_backup_session(number):
    dumps = [f"dbctl dump --table t{index}" for index in range(35)]
    failure = make_failed_call("dbctl verify --all", f"error: checksum {number} differs")
    backup = make_turn(f"Back up {XSS_PAYLOAD}", *dumps, failure, "dbctl verify --all", reply=REPLY)
    return make_session(f"backup/{number}", backup, day=20 + number, project="depot")


@pytest.fixture(scope="module")
def history(service):
    tenant = service.create_tenant()
    questions = [make_turn(f"What does module {number} export?", reply="A class.") for number in range(12)]
    correction = make_turn("never deploy on fridays")
    tenant.ingest_and_consolidate(
        *build_release_sessions(5),
        *build_repeated_mistake(),
        *map(build_backup_session, range(3)),
        make_session("long", *questions, correction, day=9),
        make_session("short", correction, day=8),
    )
    for dependent, dependency in [("billing", "orders-db"), (XSS_PAYLOAD, "billing")]:
        tenant.query(STATE_DEPENDENCY, a=dependent, b=dependency)
    return tenant


@pytest.fixture
def workbench(page, history):
    sign_in(page, history)
    yield page
    assert page.errors == []


def search_everything(page, text):
    page.get_by_label("Search everything").fill(text)
    with page.expect_navigation():
        page.keyboard.press("Enter")


def test_overview_has_the_numbers_of_its_charts_and_leads_to_sessions(workbench):
    expect(workbench.locator(".tiles dd").first).to_have_text("18")
    expect(workbench.get_by_role("region", name="Costliest procedures").get_by_role("listitem").first).to_contain_text(
        "Back up"
    )
    expect(workbench.get_by_role("region", name="Next decisions")).to_contain_text("relctl")
    workbench.get_by_text("The charts as numbers").click()
    rows = workbench.get_by_role("table", name="Usage per day").locator("tbody tr")
    counts = list(map(int, rows.locator("td:nth-child(2)").all_inner_texts()))
    assert (sum(counts), len(counts)) == (18, workbench.locator(".column-chart").first.locator("rect").count())
    rows.first.get_by_role("link").click()
    expect(workbench.get_by_role("table", name="Sessions").locator("tbody tr")).to_have_count(counts[0])


def test_project_and_period_stay_in_the_address_and_agree_with_the_rows(workbench):
    open_section(workbench, "Map")
    project, table = workbench.get_by_label("Project", exact=True), workbench.get_by_role("table")
    project.press("ArrowDown")
    expect(table).not_to_contain_text("relctl")
    expect(project).to_be_focused()
    project.press("ArrowDown")
    expect(table).not_to_contain_text("dbctl")
    expect(table).to_contain_text("relctl")
    with workbench.expect_event("load"):
        workbench.go_back()
    expect(project).to_have_value("depot")
    expect(table).to_contain_text("dbctl")

    workbench.get_by_label("Period", exact=True).select_option("custom")
    workbench.get_by_label("From", exact=True).fill("2026-01-26")
    workbench.wait_for_url(re.compile("since="))
    open_section(workbench, "Sessions")
    assert workbench.url.endswith("/sessions?project=depot&since=2026-01-26")
    expect(table.locator("tbody tr")).to_have_count(2)


def test_procedure_leads_to_its_candidate_and_to_whole_runs(workbench):
    open_section(workbench, "Map")
    follow_link(workbench, "Time spent")
    expect(workbench.locator("td.wide").first).to_contain_text("dbctl")
    follow_link(workbench.locator("td.wide").first, "", workbench)
    run = workbench.locator(".run").first
    expect(run.locator(".calls li")).to_have_count(37)
    expect(run.locator("li.failed")).to_have_text("failed dbctl verify --all")
    follow_link(workbench, "Open in the session")
    expect(workbench.locator(":target")).to_be_in_viewport()
    assert_shown_as_text(workbench)
    expect(workbench.locator(".reply strong")).to_have_text("Saved")
    expect(workbench.locator(".reply td")).to_have_text(["1", "2"])

    search_everything(workbench, "relctl")
    follow_link(workbench.get_by_role("region", name="Procedures"), "relctl", workbench)
    follow_link(workbench, "Read and decide")
    expect(workbench.get_by_role("complementary", name="Evidence")).to_contain_text("relctl build")


def test_failures_quotes_and_matches_lead_to_their_position_in_a_timeline(workbench):
    search_everything(workbench, "colour")
    follow_link(workbench.get_by_role("region", name="Pitfalls"), "shopctl", workbench)
    expect(workbench.get_by_text(f"Then this worked: {FIX}").first).to_be_visible()
    follow_link(workbench, "Open in the session")
    expect(workbench.locator(".failed:target")).to_contain_text(MISTAKE)

    search_everything(workbench, "checksum differs")
    follow_link(workbench.get_by_role("region", name="In sessions"), "Back up", workbench)
    expect(workbench.locator(".failed:target")).to_be_in_viewport()

    open_section(workbench, "Queue")
    follow_link(workbench, "deploy on fridays")
    follow_link(workbench, "14 Jan 2026")
    expect(workbench.locator(":target")).to_contain_text(re.compile("Turn 13.*never deploy", re.DOTALL))


def test_entity_leads_to_its_dependents_and_sessions(workbench):
    search_everything(workbench, "orders")
    follow_link(workbench, "Dependents")
    expect(workbench.locator("svg.tree .depth")).to_have_text(["Depth 1", "Depth 2"])
    assert_shown_as_text(workbench)
    search_everything(workbench, "m3.py")
    follow_link(workbench.get_by_role("region", name="entities"), "Sessions", workbench)
    expect(workbench.locator("td.wide a")).to_have_attribute("href", "/workbench/sessions/s3")


def test_page_past_the_end_and_unknown_project_are_named(workbench):
    for path in ("", "queue", "rejected", "map", "pitfalls", "skills", "rules", "sessions/long"):
        for query, message in [("page=7", "Page 7 is past the end"), ("project=nowhere", "no project named")]:
            response = workbench.request.get(f"{workbench.url}{path}?{query}")
            assert (response.status, message in response.text()) == (404, True), (path, query)
    visit_page(workbench, "pitfalls?project=nowhere")
    workbench.get_by_label("Project", exact=True).select_option("shop")
    expect(workbench.get_by_role("table")).to_contain_text("shopctl")


def test_figures_and_buttons_fit_a_narrow_window(workbench):
    list_overflowing_elements = """() => [...document.querySelectorAll("td, dd, button, select, input, nav a, .card")]
        .filter((element) => element.getBoundingClientRect().right > innerWidth).map((element) => element.outerHTML)"""
    workbench.set_viewport_size({"width": 360, "height": 700})
    for name in SECTIONS:
        open_section(workbench, name)
        assert workbench.evaluate(list_overflowing_elements) == [], name
        if name != "Overview" and workbench.locator("a.title").count():
            with workbench.expect_navigation():
                workbench.locator("a.title").first.click()
            assert workbench.evaluate(list_overflowing_elements) == [], name
            assert workbench.evaluate("document.documentElement.scrollWidth") == 360, name
