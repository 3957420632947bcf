import pytest
from msgspec.structs import replace

from graphsvc.analysis.projects.project_index import ProjectIndex
from graphsvc.domain.declarations import DeclarationOrigin
from graphsvc.domain.entities import EntityKind
from graphsvc.entities.declarations import plan_import
from graphsvc.local.scanning import read_edge_list
from tests.support.declarations import build_declaration
from tests.support.sessions import derive, make_session, make_turn


@pytest.mark.parametrize(("new_row", "is_replaced"), [("cart,cache", True), ("mail,ledger", False)])
def test_list_without_an_origin_is_replaced_if_it_shares_a_dependent(tmp_path, new_row, is_replaced):
    file = tmp_path / "list.csv"
    file.write_text("dependent,depends_on\ncart,ledger\n")
    stored = replace(read_edge_list(file), origin=None)
    file.write_text(f"dependent,depends_on\n{new_row}\n")
    plan = plan_import(read_edge_list(file), [stored], ProjectIndex([]))
    assert [(cleared.id, cleared.edges) for cleared in plan.cleared] == [(stored.id, ())] * is_replaced
    assert [notice.split()[0] for notice in plan.notices] == ["Removed" if is_replaced else "Kept"]


@pytest.mark.parametrize("first_kind", [EntityKind.OTHER, EntityKind.SERVICE])
@pytest.mark.parametrize("spellings", [("caf\u00e9", "cafe\u0301"), ("cafe\u0301", "caf\u00e9")])
def test_two_declarations_with_different_unicode_forms_share_an_entity(first_kind, spellings):
    statements = [
        build_declaration(f"api {spellings[0]}", kind=first_kind),
        build_declaration(f"web {spellings[1]}", kind=EntityKind.OTHER, file="list.csv"),
    ]
    assert len(derive(statements=statements).links.episode_counts) == 3


def test_a_replaced_scan_keeps_no_edge_into_its_removed_entities():
    origin = DeclarationOrigin("/work/shop", "")
    stored = build_declaration("api db", source="old", origin=origin, inferred_edges=((1, 0, "compose.yaml:4"),))
    (cleared,) = plan_import(build_declaration("api db", origin=origin), [stored], ProjectIndex(())).cleared
    assert cleared.entities == cleared.edges == cleared.inferred_edges == ()


def scan_checkout(directory, *edges, project=None, session_fields):
    """Return the state after a session and a scan of `directory`, which has no remote."""
    session = make_session("s", make_turn("go"), **session_fields)
    name, origin = directory.rpartition("/")[2], DeclarationOrigin(directory, "")
    scan = build_declaration(*edges, project=project, default_project=name, checkout=directory, origin=origin)
    return derive(session, statements=plan_import(scan, [], ProjectIndex(derive(session).projects)).statements)


@pytest.mark.parametrize("fields", [{}, {"remote": "example.org/ada/shop"}, {"project": "shop"}])
@pytest.mark.parametrize(
    ("directory", "project"), [("/home/ada/copy/shop", "shop"), ("/home/ada/code/shop/shop", None)]
)
def test_a_scan_that_joins_a_project_adds_and_renames_none(directory, project, fields):
    state = scan_checkout(directory, "api db", project=project, session_fields={"cwd": "/home/ada/code/shop"} | fields)
    assert [project.name for project in state.projects] == ["shop"]
    assert [entity.key for entity in state.links.radii] == ["service:shop:db"]


@pytest.mark.parametrize(("edges", "expected"), [((), {"shop"}), (("api db",), {"shop", "notes"})])
def test_a_scan_adds_a_project_only_if_it_declares_something(edges, expected):
    assert {project.name for project in scan_checkout("/work/notes", *edges, session_fields={}).projects} == expected
