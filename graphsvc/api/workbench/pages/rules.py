"""The list of active rules, and the page of one rule."""

from functools import partial

from graphsvc.api.workbench.page_request import PageRequest, TemplateContext
from graphsvc.api.workbench.rule_effects import measure_rule_effects
from graphsvc.rules.advice import find_advised_pitfalls
from graphsvc.rules.models import RuleStatus


def load_rules_page(request: PageRequest) -> TemplateContext:
    page = request.fetch_page(partial(request.tenant.rules.list_rules, request.project, RuleStatus.ACTIVE, None))
    return {
        "rules": page.rows,
        "effects": measure_rule_effects(request.tenant, page.rows),
        "has_next_page": page.has_next,
    }


def load_rule_page(request: PageRequest) -> TemplateContext:
    rule = request.tenant.rules.get_rule_including_removed(request.params["id"])
    return {
        "rule": rule,
        "pitfalls": find_advised_pitfalls(rule.advice, request.tenant.snapshot.pitfalls.values())
        if rule.advice
        else [],
        "effect": measure_rule_effects(request.tenant, [rule]).get(rule.id),
    }
