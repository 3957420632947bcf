"""Reads Kubernetes manifests. A Service, an Ingress and a workload with the same name and namespace are one entity."""

import posixpath
import re
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from typing import Any, NamedTuple

from graphsvc.domain.entities import EntityKind
from graphsvc.manifests.files import FileTree, ManifestError, find_by_file_name, iter_ancestors, read_text
from graphsvc.manifests.graph_builder import GraphBuilder, Node
from graphsvc.manifests.host_references import find_hosts
from graphsvc.manifests.located_documents import (
    LocatedString,
    RawMapping,
    get_mapping,
    get_scalar,
    get_sequence,
    list_strings,
    parse_yaml,
)
from graphsvc.manifests.service_settings import Setting, record_created_database

_WORKLOAD_KINDS = frozenset(
    {"Deployment", "StatefulSet", "DaemonSet", "ReplicaSet", "Job", "CronJob", "Pod", "Rollout"}
)
_RESOURCE_PREFIXES = {"ConfigMap": "configmap", "Secret": "secret", "PersistentVolumeClaim": "claim"}
_REFERENCE_FIELDS = {
    "configMap": ("ConfigMap", "name"),
    "configMapRef": ("ConfigMap", "name"),
    "configMapKeyRef": ("ConfigMap", "name"),
    "secret": ("Secret", "secretName", "name"),
    "secretRef": ("Secret", "name"),
    "secretKeyRef": ("Secret", "name"),
    "imagePullSecrets": ("Secret", "name"),
    "persistentVolumeClaim": ("PersistentVolumeClaim", "claimName"),
}


class _Object(NamedTuple):
    kind: str
    name: LocatedString
    namespace: str
    body: RawMapping

    @property
    def node(self) -> Node:
        return _create_node(self.kind, self.name, self.namespace)


def _create_node(kind: str, name: str, namespace: str) -> Node:
    if kind in _RESOURCE_PREFIXES:
        return Node(EntityKind.RESOURCE, str(name), "kubernetes", f"{_RESOURCE_PREFIXES[kind]}/{namespace}".rstrip("/"))
    return Node(EntityKind.SERVICE, str(name), "kubernetes", namespace)


def read(files: FileTree, builder: GraphBuilder) -> None:
    """Add the objects in every YAML file outside Helm template directories to `builder`, with their references."""
    template_directories = {
        posixpath.join(posixpath.dirname(chart), "templates") for chart in find_by_file_name(files, "Chart.yaml")
    }
    objects: list[_Object] = []
    for path in files.paths:
        if path.endswith((".yml", ".yaml")) and template_directories.isdisjoint(iter_ancestors(path)):
            with builder.catch_errors(path):
                objects += _parse_objects(files, path)
    index = _ObjectIndex(objects)
    for subject in objects:
        with builder.catch_errors(subject.name.path):
            builder.add_node(subject.node)
            for key, mapping in _walk_mappings(subject.body) if subject.kind in _WORKLOAD_KINDS else ():
                if key == "env" and (value := get_scalar(mapping, "value")):
                    record_created_database(
                        builder, subject.node, Setting(get_scalar(mapping, "name") or "", value, value)
                    )
            for dependency, evidence in index.find_dependencies(subject):
                builder.add_edge(subject.node, dependency, evidence)


def _parse_objects(files: FileTree, path: str) -> list[_Object]:
    """Return the objects of supported kinds in `path`; none if it is not a manifest or is a template that does not
    parse.
    """
    text = ""
    # An unreadable YAML file is not reported, since it may not be a manifest.
    with suppress(ManifestError):
        text = read_text(files, path) or ""
    if "apiVersion" not in text or not re.search(r"^[\"']?kind[\"']?\s*:", text, re.M):
        return []
    try:
        documents = [document for document in parse_yaml(text, path) if isinstance(document, dict)]
    except ManifestError:
        if "{{" in text or "{%" in text:
            return []
        raise
    list_items = [
        item for document in documents if document.get("kind") == "List" for item in get_sequence(document, "items")
    ]
    objects = []
    for body in documents + [item for item in list_items if isinstance(item, dict)]:
        kind = get_scalar(body, "kind")
        if kind and (kind in _WORKLOAD_KINDS or kind in _RESOURCE_PREFIXES or kind in ("Service", "Ingress")):
            metadata = get_mapping(body, "metadata")
            namespace = str(get_scalar(metadata, "namespace") or "default")
            if (name := get_scalar(metadata, "name")) and "{{" not in name:
                objects.append(_Object(kind, name, "" if namespace == "default" else namespace, body))
    return objects


class _ObjectIndex:
    def __init__(self, objects: list[_Object]) -> None:
        self._by_kind_and_name: dict[tuple[str, str], list[_Object]] = defaultdict(list)
        self._workloads_by_label: dict[tuple[str, str], list[_Object]] = defaultdict(list)
        for subject in objects:
            self._by_kind_and_name[subject.kind, subject.name].append(subject)
            for label in _get_pod_labels(subject) if subject.kind in _WORKLOAD_KINDS else ():
                self._workloads_by_label[label].append(subject)

    def find_dependencies(self, subject: _Object) -> Iterator[tuple[Node, LocatedString]]:
        """Yield each node that `subject` refers to, with the string that refers to it."""
        spec = get_mapping(subject.body, "spec")
        if subject.kind == "Service" and (selector := _get_string_items(spec.get("selector"))):
            selected = [
                workload
                for workload in self._workloads_by_label[selector[0]]
                if set(selector) <= set(_get_pod_labels(workload))
            ]
            yield from (
                (workload.node, selector[0][0]) for workload in _filter_by_namespace(selected, subject.namespace)
            )
        elif subject.kind == "Ingress":
            for key, mapping in _walk_mappings(spec):
                names = [mapping.get("serviceName"), mapping.get("name") if key == "service" else None]
                yield from (self._resolve_reference("Service", name, subject) for name in list_strings(names))
                yield from (
                    self._resolve_reference("Secret", name, subject) for name in list_strings(mapping.get("secretName"))
                )
        elif subject.kind in _WORKLOAD_KINDS:
            yield from (
                self._resolve_reference("Service", name, subject) for name in list_strings(spec.get("serviceName"))
            )
            for key, mapping in _walk_mappings(spec):
                yield from self._find_workload_dependencies(key, mapping, subject)

    def _find_workload_dependencies(
        self, key: str, mapping: RawMapping, workload: _Object
    ) -> Iterator[tuple[Node, LocatedString]]:
        """Yield the resources and Services named by `mapping`, which is nested under `key` in the spec of
        `workload`.
        """
        settings = [("", word) for word in list_strings(mapping.get("command")) + list_strings(mapping.get("args"))]
        if key == "env":
            settings += [(get_scalar(mapping, "name") or "", value) for value in list_strings(mapping.get("value"))]
        if key in _REFERENCE_FIELDS:
            kind, *fields = _REFERENCE_FIELDS[key]
            for name in list_strings([mapping.get(field) for field in fields]):
                yield self._resolve_reference(kind, name, workload)
                if kind == "ConfigMap":
                    settings += self._read_config_map(name, mapping, workload.namespace)
        for setting, value in settings:
            yield from (
                (service.node, value) for service in self._find_services_in_value(setting, value, workload.namespace)
            )

    def _read_config_map(self, name: str, reference: RawMapping, namespace: str) -> Iterator[tuple[str, LocatedString]]:
        """Yield the entries of the ConfigMap `name` that `reference` selects: its `key`, or else all of them."""
        for config_map in _filter_by_namespace(self._by_kind_and_name["ConfigMap", name], namespace):
            for key, value in _get_string_items(config_map.body.get("data")):
                if reference.get("key", key) == key:
                    yield key, value

    def _find_services_in_value(self, setting: str, value: str, namespace: str) -> Iterator[_Object]:
        """Yield the Services whose host names occur in `value`."""
        for host in find_hosts(setting, value):
            name, *domain = host.partition(".svc")[0].split(".")
            if not domain:
                yield from _filter_by_namespace(self._by_kind_and_name["Service", name], namespace)
            elif ".svc" in host:
                yield from _filter_by_namespace(
                    self._by_kind_and_name["Service", [name, *domain][-2]], domain[-1].removeprefix("default")
                )
            elif len(domain) == 1:
                yield from (
                    service
                    for service in self._by_kind_and_name["Service", name]
                    if (service.namespace or "default") in domain
                )

    def _resolve_reference(self, kind: str, name: LocatedString, subject: _Object) -> tuple[Node, LocatedString]:
        definitions = _filter_by_namespace(self._by_kind_and_name[kind, name], subject.namespace)
        return definitions[0].node if definitions else _create_node(kind, name, subject.namespace), name


def _filter_by_namespace(objects: list[_Object], namespace: str) -> list[_Object]:
    """Return the `objects` in `namespace`. Failing that, an unset namespace matches any, as it is chosen at apply
    time.
    """
    in_namespace = [candidate for candidate in objects if candidate.namespace == namespace]
    return in_namespace or [candidate for candidate in objects if not (candidate.namespace and namespace)]


def _get_pod_labels(workload: _Object) -> list[tuple[LocatedString, LocatedString]]:
    pod = next((mapping for key, mapping in _walk_mappings(workload.body) if key == "template"), workload.body)
    metadata = pod.get("metadata")
    return _get_string_items(metadata.get("labels")) if isinstance(metadata, dict) else []


def _get_string_items(value: object) -> list[tuple[LocatedString, LocatedString]]:
    return [pair for pair in value.items() if isinstance(pair[1], LocatedString)] if isinstance(value, dict) else []


def _walk_mappings(value: Any, key: str = "") -> Iterator[tuple[str, RawMapping]]:
    """Yield every mapping nested in `value`, with the key that it is under."""
    if isinstance(value, dict):
        yield key, value
        for child_key, child in value.items():
            yield from _walk_mappings(child, child_key)
    elif isinstance(value, list):
        for item in value:
            yield from _walk_mappings(item, key)
