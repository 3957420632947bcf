"""The recurrence map, and the page of one procedure."""

from itertools import islice

from graphsvc.api.workbench.page_request import PageRequest, TemplateContext, require_found
from graphsvc.domain.history_filter import HistoryFilter
from graphsvc.recurrence.models import ClusterKind, ClusterOrder, MapFilter

TRACES_PER_PAGE = 20
MAX_RELATED_PITFALLS = 5
SORT_LABELS = {
    ClusterOrder.SESSIONS: "Sessions",
    ClusterOrder.RUNS: "Runs",
    ClusterOrder.TIME_SPENT: "Time spent",
    ClusterOrder.TIME_SAVED: "Time to save",
    ClusterOrder.LAST_SEEN: "Last seen",
}


def load_recurrence_page(request: PageRequest) -> TemplateContext:
    recurrence, params = request.tenant.recurrence, request.params
    kind = next((member for member in ClusterKind if member.value == params.get("kind")), None)
    order = next((member for member in ClusterOrder if member.value == params.get("sort")), ClusterOrder.GENERIC_LAST)
    map_filter = MapFilter(request.history, kind, search=params.get("search"))
    page = request.fetch_page(lambda limit, offset: recurrence.list_clusters(map_filter, order, limit, offset=offset))
    return {
        "rows": page.rows,
        "projects_by_cluster": (
            recurrence.repository.get_projects([row.id for row in page.rows])
            if request.history.is_empty
            else {row.id: row.projects for row in page.rows}
        ),
        "has_next_page": page.has_next,
        "sort_labels": SORT_LABELS,
        "sort_key": order,
        "latest_timestamp": request.tenant.snapshot.last_seen,
    }


def load_cluster_page(request: PageRequest) -> TemplateContext:
    """A procedure that does not recur within the project and period is shown with its figures over all history."""
    tenant, cluster_id = request.tenant, request.params["id"]
    repository = tenant.recurrence.repository
    record = tenant.recurrence.get_clusters([cluster_id], request.history).get(cluster_id)
    is_out_of_scope = record is None
    record = record or require_found(
        tenant.recurrence.get_clusters([cluster_id], HistoryFilter()).get(cluster_id), "procedure"
    )
    page = request.fetch_page(
        lambda limit, offset: repository.get_traces([record.id], record.history_filter, offset + limit).get(
            record.id, []
        )[offset:],
        TRACES_PER_PAGE,
    )
    projects = record.projects or repository.get_projects([record.id]).get(record.id, [])
    project_names, ids = {project.name for project in projects}, {record.id, record.same_as or record.id}
    pitfalls = (
        pitfall
        for pitfall in tenant.pitfalls.list_pitfalls(HistoryFilter())
        if pitfall.action in record.actions and not project_names.isdisjoint(pitfall.projects)
    )
    skills = (skill for skill in tenant.review.list_skills() if skill.effective_decisions)
    return {
        "row": record,
        "is_out_of_scope": is_out_of_scope,
        "cluster_projects": projects,
        "candidate": tenant.review.find_candidate(record.same_as or record.id),
        "skill": next((skill for skill in skills if not ids.isdisjoint((skill.id, skill.cluster_id))), None),
        "pitfalls": list(islice(pitfalls, MAX_RELATED_PITFALLS)),
        "traces": page.rows,
        "episodes": repository.get_episodes([trace.episode_id for trace in page.rows]),
        "has_next_page": page.has_next,
        "latest_timestamp": tenant.snapshot.last_seen,
    }
