"""The blast radius of an entity."""

from functools import partial

from graphsvc.api.workbench.charts import compute_tree_layout
from graphsvc.api.workbench.page_request import ROWS_PER_PAGE, PageRequest, TemplateContext
from graphsvc.entities.models import Traversal


def load_blast_radius_page(request: PageRequest) -> TemplateContext:
    """Load the dependents of `entity`, or search results if it has none. Without it, load the most depended-on."""
    entities, project = request.tenant.entities, request.project
    name = request.params.get("entity", "").strip()
    if not name:
        page = request.fetch_page(partial(entities.repository.list_most_depended_on, project))
        return {"entities": page.rows, "has_next_page": page.has_next}
    offset = (request.page_number - 1) * ROWS_PER_PAGE
    traversal = Traversal("dependents", name, project, includes_inferred=True)
    result = entities.repository.fetch_page(traversal, ROWS_PER_PAGE, offset)
    if result.total_count:
        request.check_page_exists(result.paths)
        return {
            "result": result,
            "offset": offset,
            "has_next_page": offset + ROWS_PER_PAGE < result.total_count,
            "tree": None if offset else compute_tree_layout(result),
        }
    if result.roots:
        name = result.roots[0].name
    page = request.fetch_page(lambda limit, start: entities.search_entities(name, project, start + limit)[start:])
    rows = [entity for entity in page.rows if entity.id not in {root.id for root in result.roots}]
    return {"result": result, "entities": rows, "has_next_page": page.has_next}
