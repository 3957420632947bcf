"""The client's GraphQL documents are valid, and their result types match the schema field for field."""

from pathlib import Path
from types import NoneType
from typing import TypedDict, Union, get_args, get_origin, get_type_hints, is_typeddict

import graphql
import pytest

from graphsvc.client.connection import Document
from tests.support.client_documents import find_client_documents

SCHEMA = graphql.build_schema((Path(__file__).parents[2] / "schema/schema.graphql").read_text())
DOCUMENTS = find_client_documents()
# Every other scalar, and every enum, is a JSON string.
NON_STRING_SCALARS = {"Int": int, "Float": float, "Boolean": bool, "JSON": object}


def compute_declared_shape(annotation):
    """Return `annotation` as nested values: a dict for a TypedDict, `[item]` for a list, `(type, None)` if nullable."""
    if get_origin(annotation) is Union:
        (member,) = set(get_args(annotation)) - {NoneType}
        return compute_declared_shape(member), None
    if get_origin(annotation) is list:
        return [compute_declared_shape(get_args(annotation)[0])]
    if is_typeddict(annotation):
        return {name: compute_declared_shape(hint) for name, hint in get_type_hints(annotation).items()}
    return annotation


def compute_selected_shape(graphql_type, selection_set, fragments):
    """Return the shape, as in `compute_declared_shape`, of the response to `selection_set` on `graphql_type`."""
    nullable_type = graphql.get_nullable_type(graphql_type)
    if graphql.is_list_type(nullable_type):
        shape = [compute_selected_shape(nullable_type.of_type, selection_set, fragments)]
    elif graphql.is_leaf_type(nullable_type):
        shape = NON_STRING_SCALARS.get(nullable_type.name, str)
    else:
        shape = {
            (field.alias or field.name).value: compute_selected_shape(
                nullable_type.fields[field.name.value].type, field.selection_set, fragments
            )
            for field in iter_fields(selection_set, fragments)
        }
    return shape if graphql.is_non_null_type(graphql_type) else (shape, None)


def iter_fields(selection_set, fragments):
    for selection in selection_set.selections:
        if isinstance(selection, graphql.FragmentSpreadNode):
            yield from iter_fields(fragments[selection.name.value].selection_set, fragments)
        else:
            yield selection


def assert_matches_schema(document):
    syntax_tree = graphql.parse(document)
    assert graphql.validate(SCHEMA, syntax_tree) == []
    operation = graphql.get_operation_ast(syntax_tree)
    fragments = {node.name.value: node for node in syntax_tree.definitions if node is not operation}
    root_type = graphql.GraphQLNonNull(SCHEMA.get_root_type(operation.operation))
    (selected_shape,) = compute_selected_shape(root_type, operation.selection_set, fragments).values()
    (result_type,) = get_args(document.__orig_class__)
    assert compute_declared_shape(result_type) == selected_shape


def test_documents_are_found_in_constants_and_dicts():
    assert {"recurrence.RECURRENCE_MAP", "skills.DECISIONS[retire]"} <= set(DOCUMENTS)


@pytest.mark.parametrize("name", DOCUMENTS)
def test_result_type_matches_schema(name):
    assert_matches_schema(DOCUMENTS[name])


@pytest.mark.parametrize(
    "incorrect_fields",
    [
        pytest.param({"id": str}, id="missing field"),
        pytest.param({"id": str, "label": str | None, "role": str}, id="extra field"),
        pytest.param({"id": int, "label": str | None}, id="wrong scalar"),
        pytest.param({"id": str, "label": str}, id="not nullable"),
        pytest.param({"id": list[str], "label": str | None}, id="list for a scalar"),
    ],
)
def test_incorrect_result_type_is_detected(incorrect_fields):
    def build_document(fields):
        return Document[list[TypedDict("Token", fields)]]("{ tokens { id label } }")

    assert_matches_schema(build_document({"id": str, "label": str | None}))
    with pytest.raises(AssertionError):
        assert_matches_schema(build_document(incorrect_fields))
