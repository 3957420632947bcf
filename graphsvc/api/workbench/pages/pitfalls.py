"""The list of pitfalls, and the page of one pitfall."""

from itertools import islice

from graphsvc.api.workbench.page_request import ROWS_PER_PAGE, PageRequest, TemplateContext, require_found
from graphsvc.api.workbench.rule_effects import MAX_SCANNED_RULES
from graphsvc.pitfalls.service import PitfallOrder
from graphsvc.recurrence.models import ClusterOrder, MapFilter
from graphsvc.rules.advice import find_advised_pitfalls
from graphsvc.rules.models import RuleOrigin

MAX_RELATED_PROCEDURES = 5


def load_pitfalls_page(request: PageRequest) -> TemplateContext:
    order = PitfallOrder.COST if request.params.get("sort") == PitfallOrder.COST else PitfallOrder.SESSIONS
    pitfalls = request.tenant.pitfalls.list_pitfalls(request.history, order=order)
    page = request.fetch_page(lambda limit, offset: list(islice(pitfalls, offset, offset + limit)))
    return {"pitfalls": page.rows, "has_next_page": page.has_next, "sort_key": order}


def load_pitfall_page(request: PageRequest) -> TemplateContext:
    """A pitfall that does not recur within the project and period is shown with its figures over all history."""
    tenant, history = request.tenant, request.history
    pitfall = require_found(tenant.pitfalls.find_pitfall(request.params["id"]), "pitfall")
    restricted = tenant.pitfalls.restrict_pitfall(pitfall, history)
    failures = tenant.pitfall_repository.list_failures(pitfall.id, ROWS_PER_PAGE) or []
    episodes = tenant.recurrence.repository.get_episodes([failure.episode_id for failure in failures])
    if restricted:
        failures = [
            failure
            for failure in failures
            if (episode := episodes.get(failure.episode_id))
            and history.includes(episode.session.project.name, failure.at.timestamp() if failure.at else None)
        ]
    clusters = tenant.recurrence.list_clusters(MapFilter(search=pitfall.action), ClusterOrder.SESSIONS, ROWS_PER_PAGE)
    clusters = [cluster for cluster in clusters if pitfall.action in cluster.actions and not cluster.same_as]
    projects = tenant.recurrence.repository.get_projects([cluster.id for cluster in clusters])
    procedures = (
        cluster for cluster in clusters if any(item.name in pitfall.projects for item in projects.get(cluster.id, ()))
    )
    advice_rules = tenant.rules.list_rules(None, None, RuleOrigin.ADVICE, MAX_SCANNED_RULES)
    return {
        "advice_rules": [
            rule for rule in advice_rules if rule.advice and find_advised_pitfalls(rule.advice, [pitfall])
        ],
        "pitfall": restricted or pitfall,
        "muting": tenant.pitfalls.find_mutings([pitfall]).get(pitfall.id),
        "is_out_of_scope": not restricted,
        "failures": failures,
        "episodes": episodes,
        "procedures": list(islice(procedures, MAX_RELATED_PROCEDURES)),
    }
