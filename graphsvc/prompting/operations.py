"""Parses and validates the operations in an envelope's body.

The content structs are hashed into ids: keep the encoded names and the order of their fields.
"""

from collections.abc import Callable, Iterator
from typing import Annotated, Any, ClassVar

import msgspec
from msgspec import Meta, Struct

from graphsvc.domain.errors import InvalidInputError
from graphsvc.prompting.envelopes import MAX_BODY_LENGTH

MAX_OPERATIONS = 50
MAX_DEPTH = 8

_SCOPE_AND_PROVENANCE = frozenset(
    {"scope", "tenant", "tenantid", "project", "projectid", "sessionid", "userid", "agentid"}
    | {"origin", "provenance", "classification", "dataclassification"}
)

Fields = dict[str, Any]
Name = Annotated[str, Meta(pattern=r"\S", max_length=300)]
Text = Annotated[str, Meta(pattern=r"\S", max_length=1000)]
OptionalText = Annotated[str, Meta(max_length=1000)]
Steps = Annotated[tuple[Text, ...], Meta(min_length=1, max_length=50)]


class Node(Struct, frozen=True):
    layer: ClassVar = "semantic"
    usage: ClassVar = "a thing; label: its kind, such as service or database; properties: name"
    name: Name


class Edge(Struct, frozen=True):
    layer: ClassVar = "semantic"
    usage: ClassVar = "label: DEPENDS_ON; properties: from (the dependent's name), to, optional evidence"
    dependent: Name = msgspec.field(name="from")
    dependency: Name = msgspec.field(name="to")
    evidence: OptionalText = ""


class Event(Struct, frozen=True):
    layer: ClassVar = "episodic"
    usage: ClassVar = "what happened; properties: summary, optional timestamp (ISO 8601)"
    summary: Text
    timestamp: Name | float | None = None


class Trigger(Struct, frozen=True):
    layer: ClassVar = "prospective"
    usage: ClassVar = "what to do later; properties: condition (topic=X, tag=X or words), task"
    condition: Text
    task: Text


class Procedure(Struct, frozen=True):
    layer: ClassVar = "procedural"
    usage: ClassVar = "a way of working; label: its title; properties: steps (a list of text), optional context"
    steps: Steps
    context: OptionalText = ""


type Content = Node | Edge | Event | Trigger | Procedure
ACTIONS: dict[str, type[Content]] = {
    "upsert_node": Node,
    "create_edge": Edge,
    "create_event": Event,
    "set_trigger": Trigger,
    "store_skill": Procedure,
}


class Operation(Struct, frozen=True, forbid_unknown_fields=True):
    action: str
    layer: str
    label: Name
    properties: Fields
    importance: Annotated[int, Meta(ge=1, le=10)] = 5

    @property
    def content(self) -> Content:
        """`properties`, converted to the struct for `action`."""
        return convert_fields(self.properties, ACTIONS[self.action], "Its `properties`")


class _Envelope(Struct, forbid_unknown_fields=True):
    ops: Annotated[list[Fields], Meta(max_length=MAX_OPERATIONS)]


def parse_operations(body: str, adapt: Callable[[Fields], Fields] | None = None) -> list[Operation]:
    """Return the operations in `body`, or raise `InvalidInputError` for the first invalid one.

    `adapt` converts an operation in the `type`/`payload` form. Without it, that form is rejected.
    """
    if len(body) > MAX_BODY_LENGTH:
        raise InvalidInputError(f"An envelope may have at most {MAX_BODY_LENGTH:,} characters, got {len(body):,}.")
    try:
        raw_operations = msgspec.json.decode(body, type=_Envelope).ops
    except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
        raise InvalidInputError(f'The envelope does not hold {{"ops": [...]}}: {error}.') from None
    operations = []
    for number, fields in enumerate(raw_operations, 1):
        try:
            operations.append(_validate_operation(fields, adapt))
        except InvalidInputError as error:
            raise InvalidInputError(f"Operation {number}: {error}") from None
    return operations


def describe_operations(*, dependencies: bool) -> str:
    """Describe the operation format for a model's prompt. `dependencies` includes `create_edge`."""
    actions = (
        f"- {action} (layer {struct_type.layer}): {struct_type.usage}"
        for action, struct_type in ACTIONS.items()
        if dependencies or struct_type is not Edge
    )
    heading = "Each operation has action, layer, label, properties, and optionally importance (1 to 10). The actions:"
    return "\n".join((heading, *actions))


def convert_fields[T](fields: Fields, struct_type: type[T], subject: str) -> T:
    """Convert `fields` to `struct_type`. `subject` names the value in the error message."""
    try:
        return msgspec.convert(fields, struct_type)
    except msgspec.ValidationError as error:
        raise InvalidInputError(f"{subject} cannot be read: {error}.") from None


def _validate_operation(fields: Fields, adapt: Callable[[Fields], Fields] | None) -> Operation:
    for key in _iter_keys(fields, MAX_DEPTH):
        if key.replace("_", "").casefold() in _SCOPE_AND_PROVENANCE:
            raise InvalidInputError(f"`{key}` is scope or provenance, which only the request sets.")
    if fields.keys() & {"type", "payload"}:
        if fields.keys() & {"action", "label", "properties"}:
            raise InvalidInputError("It mixes the native form with the `type`/`payload` form.")
        if not adapt:
            raise InvalidInputError("The `type`/`payload` form is read only through its adapter.")
        fields = adapt(fields)
    operation = convert_fields(fields, Operation, "Its fields")
    if operation.action not in ACTIONS:
        raise InvalidInputError(f"The action {operation.action[:50]!r} is not one of {', '.join(ACTIONS)}.")
    if operation.layer != (layer := ACTIONS[operation.action].layer):
        raise InvalidInputError(f"`{operation.action}` belongs to the {layer} layer, not {operation.layer[:50]!r}.")
    if isinstance(operation.content, Edge) and operation.label.upper() != "DEPENDS_ON":
        raise InvalidInputError(f"The `label` of an edge must be DEPENDS_ON, got {operation.label[:50]!r}.")
    return operation


def _iter_keys(value: object, remaining_depth: int) -> Iterator[str]:
    """Yield every dict key in `value`, recursively. Raise `InvalidInputError` below `remaining_depth` levels."""
    if remaining_depth < 0:
        raise InvalidInputError(f"It is nested more than {MAX_DEPTH} levels deep.")
    if isinstance(value, dict):
        yield from value
        for child in value.values():
            yield from _iter_keys(child, remaining_depth - 1)
    elif isinstance(value, list):
        for child in value:
            yield from _iter_keys(child, remaining_depth - 1)
