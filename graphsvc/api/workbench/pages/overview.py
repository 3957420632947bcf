"""The overview of a project and period."""

from datetime import UTC, datetime

from graphsvc.api.workbench.addresses import Addresses
from graphsvc.api.workbench.page_request import PageRequest, TemplateContext
from graphsvc.api.workbench.rule_effects import list_ineffective_rules, measure_rule_effects
from graphsvc.api.workbench.usage_charts import split_usage


def load_overview_page(request: PageRequest) -> TemplateContext:
    # In release 0.1.0, this address with a page number was a page of the queue.
    if "page" in request.params:
        return {"redirect_url": Addresses(request.params).build_url("queue", page=request.page_number)}
    report = request.tenant.reports.build_overview(request.history)
    unit, intervals = split_usage(report.usage, request.history, datetime.now(UTC).date())
    return {
        "report": report,
        "unit": unit,
        "intervals": intervals,
        "effects": measure_rule_effects(request.tenant, report.rules),
        "ineffective_rules": list_ineffective_rules(request.tenant, request.project),
    }
