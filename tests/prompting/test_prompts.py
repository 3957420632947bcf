import subprocess
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st

from graphsvc.domain.errors import InvalidInputError, TooLargeError
from graphsvc.prompting import Budgets, Directive, Domain, Manifest, OnOverflow, PromptBuilder, Region, Scope, Strategy
from graphsvc.prompting.builder import RetrievedContext

SHOP, EMPTY_CONTEXT = Scope("team", "shop"), RetrievedContext([], [], {})
LONG_RULE = RetrievedContext(["x" * 288], [], {})
TOOLS = {"deploy_app": "Ships a build", "read_logs": "Shows\nthe logs"}


def create_just_in_time_builder(limits, by_keywords=False, **options):
    manifest = Manifest(TOOLS, by_keywords)
    return PromptBuilder(Budgets(limits), strategy=Strategy.JUST_IN_TIME, manifest=manifest, **options)


@pytest.mark.parametrize(("cadence", "turns"), [(0, []), (1, [0, 1, 2, 3, 4, 5, 6]), (3, [0, 3, 6])])
def test_directive_is_rendered_every_nth_turn(cadence, turns):
    directive = Directive(cadence)
    assert [turn for turn in range(7) if directive.render(SHOP, "s")] == turns


def test_turns_are_counted_by_the_whole_scope_and_the_session():
    directive = Directive(2)
    keys = [(SHOP, "s"), (SHOP, "t"), *((SHOP._replace(**{part: "other"}), "s") for part in Scope._fields)]
    assert all(directive.render(*key) for key in keys)
    assert not any(directive.render(*key) for key in keys)


def test_directive_needs_a_tenant_and_above_cadence_one_a_session_id():
    assert Directive().render(SHOP)
    assert Directive().render(Scope(None)) == Directive(2).render(Scope(None)) == ""
    with pytest.raises(InvalidInputError, match="session id"):
        Directive(2).render(SHOP)


@pytest.mark.parametrize("template", ["$envelope $typo", "$envelope costs 5$", "No envelope"])
def test_invalid_template_is_rejected_by_the_constructor(template):
    with pytest.raises(InvalidInputError, match="template"):
        Directive(0, template)


def test_the_directive_follows_its_template_and_offers_edges_on_request():
    assert Directive(1, "$$ $envelope").render(SHOP) == '$ <MEMORY_EXTRACT>{"ops": [...]}</MEMORY_EXTRACT>'
    assert "create_edge" not in Directive().render(SHOP)
    assert "create_edge" in Directive(dependencies=True).render(SHOP)


@given(st.fixed_dictionaries({region: st.integers(10, 90) for region in Region}), st.lists(st.text(max_size=60)))
def test_no_budget_is_exceeded(limits, texts):
    prompt = create_just_in_time_builder(limits).compose(
        RetrievedContext(["Lint"], texts, dict.fromkeys(texts, "a")), "Go", "Hi", texts
    )
    used_tokens = {
        Region.MEMORY: len(prompt.memory) / 3,
        Region.JUST_IN_TIME: len(prompt.manifest) / 4,
        Region.HISTORY: len("".join(prompt.history)) / 3,
    }
    used_tokens[Region.TOTAL] = sum(used_tokens.values()) + len(prompt.instructions + "Go") / 3
    assert all(used_tokens[region] <= limits[region] for region in Region)
    assert "Lint" in prompt.memory


def test_region_cannot_use_the_unused_budget_of_another():
    builder = create_just_in_time_builder({Region.MEMORY: 1000, Region.JUST_IN_TIME: 11, Region.HISTORY: 2})
    prompt = builder.compose(EMPTY_CONTEXT, history=["old", "mid", "new"])
    assert prompt.manifest == "[graphsvc] Tool deploy_app: Ships a build\n"
    assert (prompt.history, prompt.left_out) == (["mid", "new"], 2)


@pytest.mark.parametrize("region", [Region.MEMORY, Region.TOTAL])
def test_warn_sends_pinned_memory_whole_and_reports_the_first_overflow(region):
    reports = []
    builder = PromptBuilder(Budgets({region: 99}, observer=lambda *report: reports.append(report)))
    assert [len(builder.compose(LONG_RULE).memory) for _ in range(2)] == [300, 300]
    assert reports == [(region, 100, 99)]


def test_strict_reports_and_then_fails():
    reports = []
    assert PromptBuilder(Budgets({Region.MEMORY: 100}, OnOverflow.STRICT)).compose(LONG_RULE).memory
    with pytest.raises(TooLargeError, match="memory budget is 99"):
        PromptBuilder(Budgets({Region.MEMORY: 99}, OnOverflow.STRICT, lambda *report: reports.append(report))).compose(
            LONG_RULE
        )
    assert reports == [(Region.MEMORY, 100, 99)]


def test_manifest_and_just_in_time_strategy_require_each_other():
    with pytest.raises(InvalidInputError, match="needs a manifest"):
        PromptBuilder(Budgets({Region.JUST_IN_TIME: 5}))
    with pytest.raises(InvalidInputError, match="JUST_IN_TIME"):
        PromptBuilder(manifest=Manifest({}))


def test_the_manifest_has_a_line_each_and_can_be_filtered():
    context = RetrievedContext([], [], {"release": "Deploy billing"})
    assert len(create_just_in_time_builder({}).compose(context, "deploy").section.splitlines()) == 3
    lines = (
        create_just_in_time_builder({}, by_keywords=True).compose(context, "Deploy the billing").manifest.splitlines()
    )
    assert [line.split()[2] for line in lines] == ["release:", "deploy_app:"]


def test_domain_description_is_truncated_for_the_strategy():
    domain = Domain("Retail", "abcdefgh", 6, 3)
    assert PromptBuilder(domain=domain).compose(EMPTY_CONTEXT).section == "[graphsvc] abcdef\n"
    assert create_just_in_time_builder({}, domain=domain).compose(EMPTY_CONTEXT).memory == "[graphsvc] abc\n"


def test_prompting_imports_no_server_library():
    code = "import sys, graphsvc.prompting; print(*sys.modules)"
    loaded_modules = subprocess.run(
        [sys.executable, "-c", code], capture_output=True, text=True, check=True
    ).stdout.split()
    assert not {"neo4j", "strawberry", "starlette", "numpy", "pydantic", "re2"} & set(loaded_modules)
