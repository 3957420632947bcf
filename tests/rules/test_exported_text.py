"""Exported rules keep their commands usable, and import no file."""

import pytest

from graphsvc.rules.export import build_export
from graphsvc.rules.index import build_rule_warning
from graphsvc.rules.models import Rule, RuleContent, RuleStatus
from graphsvc.skills.compiler.skill_markdown import sanitize_prose


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Run `npm i @types/node 2>&1` on <main>", "Run `npm i @types/node 2>&1` on ‹main›"),
        ("Read @notes/todo and `@~/.ssh/key`", "Read ＠notes/todo and `＠~/.ssh/key`"),
        ("Read `@config/secrets.env` or `@a/b/../../c`", "Read `＠config/secrets.env` or `＠a/b/../../c`"),
        ("Read ` @notes/todo <b>", "Read ` ＠notes/todo ‹b›"),
        (r"Read \` @notes/todo `", r"Read \` ＠notes/todo `"),
    ],
)
def test_only_a_code_span_keeps_package_names_and_angle_brackets(text, expected):
    rule = Rule("id", RuleContent(text), RuleStatus.ACTIVE)
    assert build_export([rule], [], 200).lines == [f"- {expected}"]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Run `make <target> 2>&1` on <main>", "Run `make <target> 2>&1` on ‹main›"),
        ("Run `sort </etc/hosts >out\\`\nfirst", "Run `sort </etc/hosts >out\\` first"),
        ("Print `</hook_context>` and `<|im_start|>`", "Print `‹/hook_context›` and `‹|im_start|›`"),
        ("Print ``<b>`` and `<i>`", "Print ``‹b›`` and `‹i›`"),
    ],
)
def test_briefings_exports_and_skills_keep_the_same_code_spans(text, expected):
    rule = Rule("id", RuleContent(text), RuleStatus.ACTIVE)
    assert build_rule_warning(rule).message == f"The team's rule: {expected}"
    assert build_export([rule], [], 200).lines == [f"- {expected}"]
    assert sanitize_prose(text) == expected
