"""Infers dependencies, and the databases that services hold, from the settings of services."""

import re
from collections.abc import Iterable, Mapping
from typing import NamedTuple

from graphsvc.domain.declarations import compute_database_key
from graphsvc.manifests.graph_builder import GraphBuilder, Node
from graphsvc.manifests.host_references import find_hosts
from graphsvc.manifests.located_documents import LocatedString

_DATABASE_IMAGE = re.compile(
    r"(?:.*/)?(?:postgres(?:ql)?|postgis|pgvector|timescaledb|mysql|mariadb|mongo(?:db)?)(?:[:@].*)?"
)
# The variables with which the usual images create a database at their first start.
_CREATED_DATABASE = re.compile(r"POSTGRES_DB|(?:POSTGRESQL|MYSQL|MARIADB|MONGODB|MONGO_INITDB)_DATABASE|CLICKHOUSE_DB")
_DATABASE_NAME = re.compile(r"[A-Za-z][\w-]{0,62}")
_DATABASE_URL = re.compile(
    r"(?:postgres|mysql|mariadb|mongodb|clickhouse)[\w+]{0,20}://(?:\S*@)?(?P<host>[\w.-]+)(?::\d*)?/(?P<database>[\w-]+)"
)
# These name the service itself, or its callers.
_INBOUND_SETTING = re.compile(r"(?i)allowed|cors|origin|trusted|no_proxy|^(?:otel_|dd_)?service(?:_name)?$")


class Setting(NamedTuple):
    """An environment variable, or a command-line argument with an empty `name`."""

    name: str
    value: str
    source: LocatedString
    """The manifest's text that gives `value`, before interpolation."""


def is_database_image(image: str) -> bool:
    return bool(_DATABASE_IMAGE.fullmatch(image))


def record_created_database(builder: GraphBuilder, service: Node, setting: Setting) -> bool:
    """If `setting` makes an image create a database, record that `service` holds it, and return True."""
    return bool(_CREATED_DATABASE.fullmatch(setting.name)) and _record_database(
        builder, service, setting.value, setting
    )


def record_addresses(
    builder: GraphBuilder, service: Node, settings: Iterable[Setting], services_by_host: Mapping[str, Node]
) -> None:
    """Add an inferred edge from `service` to each service that `settings` address, and the databases in their URLs."""
    for setting in settings:
        if _INBOUND_SETTING.search(setting.name):
            continue
        for host in find_hosts(setting.name, setting.value.lower()):
            if dependency := services_by_host.get(host):
                builder.add_edge(service, dependency, setting.source, setting.name, is_inferred=True)
        url = _DATABASE_URL.search(setting.value)
        if url and (server := services_by_host.get(url["host"].lower())):
            _record_database(builder, server, url["database"], setting)


def _record_database(builder: GraphBuilder, server: Node, name: str, setting: Setting) -> bool:
    """Return whether `name` is valid. One from an environment file may be secret, so only its hash is stored."""
    if not _DATABASE_NAME.fullmatch(name):
        return False
    builder.container_keys.setdefault(server, set()).add(compute_database_key(name))
    if name in setting.source:
        builder.databases.setdefault(server, set()).add(name)
    return True
