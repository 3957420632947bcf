"""Parses YAML and JSON into dicts and lists whose strings carry their file and line, for use as evidence."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, Self

import yaml

from graphsvc.manifests.files import ManifestError

MAX_DEPTH = 100
MAX_ALIASED_VALUES = 1_000_000

_JSON_STRING = re.compile(r'"[^"\\]*(?:\\.[^"\\]*)*"')
_NULLS = frozenset({"", "~", "null", "Null", "NULL"})


class LocatedString(str):
    """A string with the `path` and 1-based `line` that it was read from."""

    __slots__ = ("line", "path")
    path: str
    line: int

    @classmethod
    def create(cls, value: str, path: str, line: int) -> Self:
        text = cls(value)
        text.path, text.line = path, line
        return text

    def replace_value(self, value: str) -> Self:
        return self.create(value, self.path, self.line)

    def create_error(self, reason: str) -> ManifestError:
        return ManifestError(self.path, self.line, reason)


@dataclass(frozen=True)
class Override:
    """A value tagged `!override` in a Compose file. `value` is None for `!reset`."""

    value: Any


type RawMapping = dict[Any, Any]


def get_mapping(parent: RawMapping, key: str) -> RawMapping:
    return dict(_get_typed_value(parent, key, dict, "a mapping") or {})


def get_sequence(parent: RawMapping, key: str) -> list[Any]:
    return list(_get_typed_value(parent, key, list, "a list") or [])


def get_scalar(parent: RawMapping, key: str) -> LocatedString | None:
    value = parent.get(key)
    return value if isinstance(value, LocatedString) and value else None


def list_strings(value: object) -> list[LocatedString]:
    """Return `value` itself if it is a string, the strings in a list, or the keys of a mapping."""
    return [item for item in (value if isinstance(value, list | dict) else [value]) if isinstance(item, LocatedString)]


def _get_typed_value(parent: RawMapping, key: str, expected_type: type, description: str) -> Any:
    value = parent.get(key)
    if value and not isinstance(value, expected_type):
        raise next(located_key for located_key in list_strings(parent) if located_key == key).create_error(
            f"expected {description}"
        )
    return value


def require_mapping(document: object, path: str) -> RawMapping:
    if document is not None and not isinstance(document, dict):
        raise ManifestError(path, 1, "expected a mapping")
    return document or {}


def parse_json(text: str, path: str) -> Any:
    # `json.loads` reports no positions, but a depth-first walk of its result visits strings in source order.
    lines = (line_number for line_number, line in enumerate(text.split("\n"), 1) for _ in _JSON_STRING.findall(line))

    def attach_locations(value: Any) -> Any:
        if isinstance(value, str):
            return LocatedString.create(value, path, next(lines))
        if isinstance(value, tuple):
            return {attach_locations(key): attach_locations(item) for key, item in value}
        return [attach_locations(item) for item in value] if isinstance(value, list) else value

    try:
        return attach_locations(json.loads(text, object_pairs_hook=tuple))
    except json.JSONDecodeError as error:
        raise ManifestError(path, error.lineno, f"not valid JSON ({error.msg.removesuffix(' at')})") from None
    except RecursionError, ValueError:
        raise ManifestError(path, 1, "nested too deeply, or has too long a number") from None


def parse_yaml(text: str, path: str) -> list[Any]:
    """Return the documents in `text`. Every scalar is a string or None, so the names `no` and `3.10` are preserved."""
    try:
        return _YamlBuilder(path).build(yaml.parse(text, getattr(yaml, "CSafeLoader", yaml.SafeLoader)))
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        raise ManifestError(path, line, f"not valid YAML ({error.problem})") from None
    except yaml.reader.ReaderError as error:
        line = text.encode().count(b"\n", 0, error.position) + 1
        raise ManifestError(path, line, f"not valid YAML ({error.reason})") from None


@dataclass
class _Collection:
    """An open mapping or sequence. `size` counts its values with aliases expanded."""

    start: Any
    items: list[Any] = field(default_factory=list)
    size: int = 1


class _YamlBuilder:
    """Builds documents from parser events, because PyYAML's loaders discard positions and have no recursion limit."""

    def __init__(self, path: str) -> None:
        self._path = path
        self._stack = [_Collection(None)]
        self._anchors: dict[str, tuple[Any, int]] = {}
        self._aliased_value_count = 0

    def build(self, events: Iterator[Any]) -> list[Any]:
        for event in events:
            if isinstance(event, yaml.ScalarEvent):
                is_null = not event.style and event.value in _NULLS
                self._add_value(
                    event, None if is_null else LocatedString.create(event.value, self._path, _get_line(event)), 1
                )
            elif isinstance(event, yaml.CollectionStartEvent):
                if len(self._stack) > MAX_DEPTH:
                    raise self._create_error(event, f"nested more than {MAX_DEPTH} deep")
                self._stack.append(_Collection(event))
            elif isinstance(event, yaml.CollectionEndEvent):
                collection = self._stack.pop()
                value = self._build_mapping(collection) if isinstance(event, yaml.MappingEndEvent) else collection.items
                self._add_value(collection.start, value, collection.size)
            elif isinstance(event, yaml.AliasEvent):
                self._expand_alias(event)
        return self._stack[0].items

    def _add_value(self, event: Any, value: Any, size: int) -> None:
        if event.tag in ("!reset", "!override"):
            value = Override(value if event.tag == "!override" else None)
        if event.anchor:
            self._anchors[event.anchor] = value, size
        self._append_to_parent(value, size)

    def _append_to_parent(self, value: Any, size: int) -> None:
        self._stack[-1].items.append(value)
        self._stack[-1].size += size

    def _expand_alias(self, event: Any) -> None:
        if event.anchor not in self._anchors:
            raise self._create_error(event, "an alias has no anchor before it")
        value, size = self._anchors[event.anchor]
        self._aliased_value_count += size
        if self._aliased_value_count > MAX_ALIASED_VALUES:
            raise self._create_error(event, f"aliases expand to more than {MAX_ALIASED_VALUES:,} values")
        self._append_to_parent(value, size)

    def _build_mapping(self, collection: _Collection) -> RawMapping:
        mapping: RawMapping = {}
        bases: list[Any] = []
        for key, value in zip(collection.items[::2], collection.items[1::2], strict=True):
            if key == "<<":
                bases += value if isinstance(value, list) else [value]
            elif isinstance(key, LocatedString):
                mapping[key] = value
            elif key is not None:
                raise self._create_error(collection.start, "a key is not a string")
        for base in bases:
            if not isinstance(base, dict):
                raise self._create_error(collection.start, "`<<` takes only mappings")
            mapping |= {key: value for key, value in base.items() if key not in mapping}
        return mapping

    def _create_error(self, event: Any, reason: str) -> ManifestError:
        return ManifestError(self._path, _get_line(event), reason)


def _get_line(event: Any) -> int:
    return int(event.start_mark.line) + 1
