"""Extracts the statements, databases and hosts from the command line of a database client such as `psql`."""

import re
from collections.abc import Iterable, Iterator

from graphsvc.analysis.lookup_tables import get_word_set
from graphsvc.analysis.shell.normalization import NormalizedCommand
from graphsvc.domain.entities import AccessMode, Entity, EntityAccess, EntityKind

_CLIENTS = get_word_set("entities", "database_clients")
_LOCAL_HOSTS = get_word_set("entities", "local_hosts")
_HOST = re.compile(r"[a-z0-9][a-z0-9_-]{0,62}(?:\.[a-z0-9-]{1,63}){0,8}")
_URL = re.compile(r"([a-z][a-z0-9+]*)://(?:[^/@\s]*@)?([\w.-]+)(?::\d+)?(?:/(\w[\w-]*))?\S*", re.IGNORECASE)
_DATABASE_SCHEMES = ("postgres", "mysql", "mariadb", "mongodb", "redis", "clickhouse")
_NAME = re.compile(r"[A-Za-z][\w./-]{0,100}")
_STATEMENT_OPTIONS = ("--command", "--execute", "--eval", "--query", "--cmd")
_CLIENTS_WITH_STATEMENT_OPERANDS = ("sqlite3", "cypher-shell")
_LITERAL_OR_COMMENT = re.compile(r"'[^']*'|(?<!\S)--[^\n]*|/\*(?:[^*]|\*(?!/)){0,2000}\*/")
_STATEMENT_SEPARATOR = re.compile(r";|\n(?=[ \t]*(?:drop|truncate|delete|flush|shutdown))", re.IGNORECASE)
_DESTROY_KEYWORDS = ("drop", "truncate", "delete", "flushall", "flushdb", "shutdown")
_CHANGE_KEYWORDS = ("alter", "update", "rename", "revoke")
_DESTROY_STATEMENT = re.compile(
    rf"(?i)^(?:{'|'.join(_DESTROY_KEYWORDS)})\b|\.(?:drop\w*|deleteMany)\(|\bdetach delete\b"
    r"|^(?:with|do|begin|explain analyze)\b.*\b(?:delete from|drop table|truncate)\b"
)
_CHANGE_STATEMENT = re.compile(rf"(?i)^(?:{'|'.join(_CHANGE_KEYWORDS)})\b")
_STATEMENT_TARGET = re.compile(
    r"(?i)^(?:(?:drop|alter) (?:table|database|schema|view)|truncate(?: table)?) (?:if exists )?[\"`]?([\w.-]+)"
)

STATEMENT_KEYWORDS = frozenset({*_DESTROY_KEYWORDS, *_CHANGE_KEYWORDS})


def is_database_client(program: str) -> bool:
    return program in _CLIENTS or program == "dropdb"


def get_statements(command: NormalizedCommand) -> list[str]:
    """Return what a database client executes, without comments and string literals, with whitespace collapsed."""
    if command.program not in _CLIENTS:
        return []
    texts = [*command.get_values(*_STATEMENT_OPTIONS), command.stdin_text]
    if command.program == "redis-cli":
        texts.append(" ".join(command.operands))
    elif command.program in _CLIENTS_WITH_STATEMENT_OPERANDS:
        texts += [operand for operand in command.operands if " " in operand]
    statements = (part for text in texts for part in _STATEMENT_SEPARATOR.split(_LITERAL_OR_COMMENT.sub(" ", text)))
    return [" ".join(statement.split()) for statement in statements if statement.strip()]


def get_database_mode(command: NormalizedCommand) -> AccessMode:
    """Return the most destructive mode among the statements of `command`; READ if it runs none."""
    if command.is_dry_run:
        return AccessMode.READ
    statements = get_statements(command)
    if command.program == "dropdb" or any(map(_DESTROY_STATEMENT.search, statements)):
        return AccessMode.DESTROY
    return AccessMode.CHANGE if any(map(_CHANGE_STATEMENT.match, statements)) else AccessMode.READ


def find_database_accesses(command: NormalizedCommand) -> Iterator[EntityAccess]:
    """Yield an access for each database, table and host that the database client `command` names."""
    mode, databases = get_database_mode(command), command.get_values("--dbname", "--database")
    names = databases or ([] if command.program == "redis-cli" else list(command.operands[:1]))
    names = names + [match[1] for match in map(_STATEMENT_TARGET.match, get_statements(command)) if match]
    environment_hosts = [
        assignment.partition("=")[2]
        for assignment in command.assignments
        if assignment.startswith(("PGHOST=", "MYSQL_HOST="))
    ]
    hosts = map(create_host_entity, command.get_values("--host") or environment_hosts)
    yield from (EntityAccess(Entity(EntityKind.DATABASE, name), mode) for name in names if _NAME.fullmatch(name))
    yield from (EntityAccess(host, mode) for host in hosts if host)
    yield from find_url_accesses((*command.operands, *(value for _, value in command.options)), mode)


def find_url_accesses(words: Iterable[str], mode: AccessMode) -> Iterator[EntityAccess]:
    """Yield an access for the host of each URL among `words`, and for the database of a connection URL."""
    for match in (_URL.fullmatch(word) for word in words if "://" in word):
        if match and (host := create_host_entity(match[2])):
            yield EntityAccess(host, mode)
        if match and match[3] and not match[3].isdigit() and match[1].startswith(_DATABASE_SCHEMES):
            yield EntityAccess(Entity(EntityKind.DATABASE, match[3]), mode)


def create_host_entity(name: str) -> Entity | None:
    """Return the entity for the host `name`, or None for a local or invalid one.


    A name with no dot only resolves inside one project's network, so it is a service of that project.
    """
    name = name.lower()
    if name in _LOCAL_HOSTS or not _HOST.fullmatch(name):
        return None
    return Entity(EntityKind.HOST if "." in name else EntityKind.SERVICE, name)
