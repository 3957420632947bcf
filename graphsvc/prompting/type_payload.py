"""Converts operations in the alternative `{"type", "payload"}` form to the native form of `operations`."""

from enum import StrEnum
from typing import Any

from msgspec import Struct
from msgspec.structs import asdict

from graphsvc.domain.errors import InvalidInputError
from graphsvc.prompting.operations import ACTIONS, Fields, Name, OptionalText, Steps, Text, convert_fields


class Adapter(StrEnum):
    TYPE_PAYLOAD = "TYPE_PAYLOAD"


class _TypePayloadOperation(Struct, forbid_unknown_fields=True):
    type: str
    payload: Fields
    layer: str | None = None
    importance: Any = None


class _Payload(Struct, forbid_unknown_fields=True):
    id: Name

    def get_label_and_properties(self) -> tuple[str, Fields]:
        return self.id, asdict(self)


class _Node(_Payload):
    name: Name
    type: Name = "other"
    properties: Fields | None = None

    def get_label_and_properties(self) -> tuple[str, Fields]:
        return self.type, (self.properties or {}) | {"id": self.id, "name": self.name}


class _Event(_Payload):
    summary: Text
    timestamp: Name | float


class _Trigger(_Payload):
    condition: Text
    task: Text


class _Skill(_Payload):
    steps: Steps
    context: OptionalText


# The native action and the payload struct for each `type`.
_TYPES: dict[str, tuple[str, type[_Payload]]] = {
    "upsert_node": ("upsert_node", _Node),
    "create_event": ("create_event", _Event),
    "set_trigger": ("set_trigger", _Trigger),
    "register_skill": ("store_skill", _Skill),
}


def convert_type_payload(fields: Fields) -> Fields:
    operation = convert_fields(fields, _TypePayloadOperation, "Its fields")
    if operation.type not in _TYPES:
        raise InvalidInputError(f"The type {operation.type[:50]!r} is not one of {', '.join(_TYPES)}.")
    action, payload_type = _TYPES[operation.type]
    label, properties = convert_fields(operation.payload, payload_type, "Its `payload`").get_label_and_properties()
    layer = ACTIONS[action].layer if operation.layer is None else operation.layer
    native = {"action": action, "layer": layer, "label": label, "properties": properties}
    return native if operation.importance is None else native | {"importance": operation.importance}
