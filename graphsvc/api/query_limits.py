"""Limits a GraphQL document's size, depth and estimated result size.


The limits are checked before validation, because validating a crafted document can take hours.
"""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

import graphql
from graphql import FieldNode, FragmentDefinitionNode, FragmentSpreadNode, GraphQLField, SelectionSetNode
from strawberry.extensions import SchemaExtension

from graphsvc.api.context import MAX_PAGE_SIZE
from graphsvc.domain.errors import TooLargeError

MAX_CHARACTERS = 1_000_000
MAX_DEPTH = 15
MAX_ALIASES = 50
MAX_SELECTIONS = 1000
MAX_COST = 500_000
ASSUMED_LIST_LENGTH = 10

_SIZE_ARGUMENTS = ("first", "topK", "weeks")


class QueryLimits(SchemaExtension):
    def on_operation(self) -> Iterator[None]:
        _check_limit(
            len(self.execution_context.query or ""), MAX_CHARACTERS, "characters. Put long values in variables"
        )
        yield

    def on_validate(self) -> Iterator[None]:
        execution = self.execution_context
        if execution.graphql_document:
            _LimitChecker(execution.schema._schema, execution.graphql_document, execution.variables or {}).check()
        yield


class _SelectionContext(NamedTuple):
    """The state inherited by a selection set: its parent type and how many times it will be evaluated."""

    type: graphql.GraphQLNamedType | None
    """None inside introspection, and under an unknown field, which validation will reject."""
    row_count: int = 1
    depth: int = 1
    page_size: int | None = None
    """The `first` argument of the enclosing connection, which applies to the list inside it."""
    fragments: tuple[str, ...] = ()


class _LimitChecker:
    """Traverses a document with its fragments expanded, and raises `TooLargeError` at the first exceeded limit."""

    def __init__(
        self, schema: graphql.GraphQLSchema, document: graphql.DocumentNode, variables: Mapping[str, object]
    ) -> None:
        self._schema, self._definitions, self._request_variables = schema, document.definitions, variables
        self._fragments = {
            definition.name.value: definition
            for definition in self._definitions
            if isinstance(definition, FragmentDefinitionNode)
        }
        self._variables: Mapping[str, object] = {}
        self._visited_fragment_ids: set[int] = set()
        self._selection_count = self._alias_count = self._cost = 0

    def check(self) -> None:
        for definition in self._definitions:
            if isinstance(definition, graphql.OperationDefinitionNode):
                declared = definition.variable_definitions or ()
                defaults = {
                    variable.variable.name.value: self._resolve_value(variable.default_value)
                    for variable in declared
                    if variable.default_value
                }
                self._variables = {**defaults, **self._request_variables}
                self._visit_selections(
                    definition.selection_set, _SelectionContext(self._schema.get_root_type(definition.operation))
                )
        for definition in self._definitions:
            if isinstance(definition, FragmentDefinitionNode) and id(definition) not in self._visited_fragment_ids:
                self._visit_selections(definition.selection_set, _SelectionContext(None))

    def _visit_selections(self, selections: SelectionSetNode, context: _SelectionContext) -> None:
        for node in selections.selections:
            self._selection_count += 1
            _check_limit(self._selection_count, MAX_SELECTIONS, "fields, with its fragments expanded")
            if isinstance(node, FieldNode):
                self._visit_field(node, context)
            elif isinstance(node, graphql.InlineFragmentNode):
                self._visit_selections(node.selection_set, context)
            elif isinstance(node, FragmentSpreadNode):
                name = node.name.value
                if name not in context.fragments and (fragment := self._fragments.get(name)):
                    self._visited_fragment_ids.add(id(fragment))
                    self._visit_selections(
                        fragment.selection_set, context._replace(fragments=(*context.fragments, name))
                    )

    def _visit_field(self, node: FieldNode, context: _SelectionContext) -> None:
        self._alias_count += node.alias is not None
        self._cost += context.row_count
        _check_limit(self._alias_count, MAX_ALIASES, "aliases")
        _check_limit(self._cost, MAX_COST, "values in its result, and nested lists multiply. Lower a `first` argument")
        if not node.selection_set:
            return
        field = (
            context.type.fields.get(node.name.value) if isinstance(context.type, graphql.GraphQLObjectType) else None
        )
        if not field:
            self._visit_selections(node.selection_set, context._replace(type=None))
            return
        _check_limit(context.depth, MAX_DEPTH, "levels of depth")
        row_count, page_size = context.row_count, self._get_page_size(node, field)
        if graphql.is_list_type(graphql.get_nullable_type(field.type)):
            sizes = (page_size, context.page_size, ASSUMED_LIST_LENGTH)
            row_count *= next(size for size in sizes if size is not None)
            page_size = None
        child_context = _SelectionContext(
            graphql.get_named_type(field.type), row_count, context.depth + 1, page_size, context.fragments
        )
        self._visit_selections(node.selection_set, child_context)

    def _get_page_size(self, node: FieldNode, field: GraphQLField) -> int | None:
        name = next((name for name in _SIZE_ARGUMENTS if name in field.args), None)
        if not name:
            return None
        size = next(
            (self._resolve_value(argument.value) for argument in node.arguments or () if argument.name.value == name),
            None,
        )
        if not isinstance(size, int | float):
            size = field.args[name].default_value
        # The resolver rejects a size that is out of range, with an error that names the argument.
        return int(size) if 0 <= size <= MAX_PAGE_SIZE else 1

    def _resolve_value(self, node: graphql.ValueNode) -> object:
        return graphql.value_from_ast_untyped(node, dict(self._variables))


def _check_limit(count: int, limit: int, unit: str) -> None:
    if count > limit:
        raise TooLargeError(f"A query may have at most {limit:,} {unit}.")
