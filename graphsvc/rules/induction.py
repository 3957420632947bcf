"""Induces a rule from one successful run, replacing the values that are likely to vary with `{variables}`."""

import re
from collections.abc import Mapping, Sequence

from graphsvc.domain.steps import Step
from graphsvc.rules.models import INDUCED_PRIORITY, RuleContent, RuleOrigin
from graphsvc.safety import contains_random_value
from graphsvc.safety.randomness import replace_random_values
from graphsvc.skills.compiler.alignment import align_step, build_variant_invocation
from graphsvc.skills.compiler.invocations import find_switches, parse_invocation
from graphsvc.skills.compiler.parameters import assign_parameter_names
from graphsvc.skills.compiler.run_steps import is_successful
from graphsvc.skills.compiler.shell_rendering import format_step
from graphsvc.skills.compiler.templates import StepId, StepTemplate

MAX_STEPS = 20
MAX_GOAL_LENGTH = 300


def induce_rule_content(goal: str, steps: Sequence[Step], project: str | None) -> RuleContent | None:
    """Return a rule with `goal` as its text and the successful `steps` as its steps, or None if none is reusable."""
    distinct_steps = list(
        {step.text: step for step in steps if step.is_procedure_step and is_successful(step)}.values()
    )
    goal_words = set(re.findall(r"[\w.@/-]*\w", goal.casefold()))
    switches = find_switches(distinct_steps)
    templates = []
    for step in distinct_steps[-MAX_STEPS:]:
        invocation = parse_invocation(step, switches)
        runs = {0: invocation, 1: build_variant_invocation(invocation, goal_words)}
        template = align_step(StepTemplate(StepId(step.action)), runs)
        if template and not contains_random_value(format_step(template)):
            templates.append(template)
    if not templates:
        return None
    assign_parameter_names(templates)
    variables = [variable for template in templates for _, variable in template.placeholders]
    name_by_value = {value.casefold(): variable.name for variable in variables for value in variable.values[0] if value}
    actions = dict.fromkeys(template.label for template in templates)
    text = " ".join(goal[:MAX_GOAL_LENGTH].split()) or " → ".join(actions)
    return RuleContent(
        text=replace_random_values(_substitute_variables(text, name_by_value), "…"),
        priority=INDUCED_PRIORITY,
        steps=tuple(dict.fromkeys(format_step(template, brackets="{}") for template in templates)),
        variables=tuple(dict.fromkeys(variable.name for variable in variables)),
        project=project,
        origin=RuleOrigin.INDUCTION,
    )


def _substitute_variables(text: str, name_by_value: Mapping[str, str]) -> str:
    """Replace each whole-word, case-insensitive occurrence of a value with `{name}`, trying longer values first."""
    if not name_by_value:
        return text
    alternatives = "|".join(map(re.escape, sorted(name_by_value, key=len, reverse=True)))
    pattern = re.compile(rf"(?<!\w)(?:{alternatives})(?!\w)", re.IGNORECASE)
    return pattern.sub(lambda match: "{" + name_by_value.get(match[0].casefold(), "value") + "}", text)
