"""Finds the entities (files, services, hosts, databases, packages) that a step reads, changes or destroys.

Only a whole argument in a position that names an entity counts, so a name inside a commit message is no access.
The entities have no project yet: it is assigned once the session has one.
"""

import posixpath
import re
from collections.abc import Iterable, Iterator, Sequence

from graphsvc.analysis.actions import PROGRAMS_WITHOUT_SUBCOMMANDS
from graphsvc.analysis.lookup_tables import get_table_entry
from graphsvc.analysis.projects.workspace_paths import Workspace
from graphsvc.analysis.shell.bulk_operations import ALL_ENTITIES, get_bulk_mode, get_orchestrator
from graphsvc.analysis.shell.database_clients import (
    create_host_entity,
    find_database_accesses,
    find_url_accesses,
    get_database_mode,
    is_database_client,
)
from graphsvc.analysis.shell.normalization import NormalizedCommand, is_unfiltered_find, normalize_command
from graphsvc.analysis.shell.splitting import split_line
from graphsvc.analysis.shell.windows.cmdlets import list_written_files
from graphsvc.domain.entities import AccessMode, Entity, EntityAccess, EntityKind
from graphsvc.domain.globs import expand_braces, has_wildcard
from graphsvc.domain.paths import convert_to_posix
from graphsvc.domain.shells import Shell
from graphsvc.domain.steps import Command, StepKind

MAX_OPERANDS = 20

_EXECUTE_INSIDE = "execute_inside"
# Maps a program and its subcommands to the kind of their operands, and to an `AccessMode` or `_EXECUTE_INSIDE`.
_OPERAND_EFFECTS = {
    (*prefix.split(), verb): (EntityKind(table["kind"]), effect)
    for table in get_table_entry("entities", "operands")
    for prefix in table["commands"]
    for effect in (*AccessMode, _EXECUTE_INSIDE)
    for verb in table.get(effect, "").split()
}
_OPERAND_PROGRAMS = {command_path[0] for command_path in _OPERAND_EFFECTS}
_KIND_BY_KUBERNETES_TYPE, _KIND_BY_ARGUMENT = (
    {word: EntityKind(kind) for kind, words in get_table_entry("entities", table).items() for word in words.split()}
    for table in ("kubernetes_kinds", "arguments")
)
_FIND_BY_NAME_OPTIONS = {"--name", "--type", "--delete", "--print", "--print0"}
_POD_TYPES = ("pod", "pods", "po")
_POD_SUFFIX = re.compile(r"-(?:\d+|[a-z0-9]{8,10}-[a-z0-9]{5})$")
_OTHER_FILE_SYSTEM_PROGRAMS = ("ssh", "docker", "podman", "kubectl", "oc", "chroot")
# Each program, with the only words besides URLs that make it access an entity.
_FREQUENT_PROGRAMS = {"git": ("rm", "mv", "foreach", "bisect", "rebase"), "gh": (), "go": ("get", "install")}
_NETWORK_CLIENTS = ("curl", "wget", "ssh", "scp", "rsync", "open", "pg_dump", "pg_restore", "mysqldump")
_NAME = re.compile(r"@?[A-Za-z][\w./-]{0,150}")
_VERSION_SPECIFIER = re.compile(r"(?<=.)[@=<>~\[].*")
_DESTROY_VERB = re.compile(r"(?i)delete|drop|destroy|terminate|stop")
_CHANGE_VERB = re.compile(r"(?i)restart|update|scale|deploy|alter")


def get_file_accesses(
    paths: Iterable[str],
    step_kind: StepKind,
    workspace: Workspace,
    directory: str | None,
    mode: AccessMode = AccessMode.CHANGE,
) -> tuple[EntityAccess, ...]:
    """Return an access for each of `paths`, resolved against `directory`, that an edit changes inside the checkout."""
    names = (workspace.get_relative_path(path, directory or "") for path in paths if step_kind is StepKind.EDIT)
    return tuple(EntityAccess(Entity(EntityKind.FILE, name), mode) for name in names if name and "$" not in name)


def get_tool_accesses(
    action: str, step_kind: StepKind, arguments: Sequence[tuple[str, str]]
) -> tuple[EntityAccess, ...]:
    """Return the accesses that a tool's `arguments` name. The verb in `action` decides their mode."""
    verb = action.rpartition(".")[2] if step_kind is StepKind.EXECUTE else ""
    if _DESTROY_VERB.search(verb):
        mode = AccessMode.DESTROY
    elif _CHANGE_VERB.search(verb):
        mode = AccessMode.CHANGE
    else:
        mode = AccessMode.READ
    accesses = [
        _create_access(kind, value, mode) for name, value in arguments if (kind := _KIND_BY_ARGUMENT.get(name.lower()))
    ]
    return (*filter(None, accesses), *find_url_accesses((value for _, value in arguments), AccessMode.READ))


def get_command_accesses(
    action: str, step_kind: StepKind, command: Command, workspace: Workspace, cwd: str | None
) -> tuple[EntityAccess, ...]:
    """Return the distinct accesses of a shell step, starting with its program as a `TOOL`, and without wildcards."""
    if step_kind in (StepKind.NO_OP, StepKind.READ_LOCAL) and action != "find":
        return ()
    accesses: list[EntityAccess | None] = [*find_entity_accesses(command, step_kind, workspace, cwd)]
    if step_kind in (StepKind.EXECUTE, StepKind.READ_REMOTE) and action not in ("git rm", "git mv"):
        accesses.insert(0, _create_access(EntityKind.TOOL, action.partition(" ")[0], AccessMode.READ))
    return tuple(access for access in dict.fromkeys(accesses) if access and ALL_ENTITIES not in access.entity.name)


def find_entity_accesses(
    command: Command, step_kind: StepKind, workspace: Workspace, cwd: str | None
) -> Iterator[EntityAccess]:
    """Yield the accesses of `command` and its nested commands.

    The name `ALL_ENTITIES` is a wildcard for its kind, and the name of a file can be a shell pattern."""
    if written_files := (*command.output_files, *list_written_files(command)):
        yield from get_file_accesses(written_files, step_kind, workspace, posixpath.join(cwd or "", command.directory))
    if not _can_access_entities(command):
        return
    normalized = normalize_command(command)
    yield from _find_file_accesses(normalized, workspace, cwd or "")
    for nested in normalized.walk():
        for access in filter(None, _find_named_accesses(nested)):
            yield EntityAccess(access.entity, AccessMode.READ) if nested.is_dry_run else access


def _can_access_entities(command: Command) -> bool:
    """Return False for the most frequent commands that name no entity, so that an import need not normalize them."""
    program = command.words[0]
    if command.wrappers or program not in _FREQUENT_PROGRAMS:
        return True
    return any(word in _FREQUENT_PROGRAMS[program] or "://" in word for word in command.words)


def _find_file_accesses(command: NormalizedCommand, workspace: Workspace, directory: str) -> Iterator[EntityAccess]:
    if command.is_dry_run or command.program in _OTHER_FILE_SYSTEM_PROGRAMS:
        return
    directory = posixpath.join(directory, command.directory)
    verb, paths = command.program, command.operands[:MAX_OPERANDS]
    if verb == "git" and paths[:1] in (("rm",), ("mv",)) and not command.has_option("--cached"):
        verb, paths, directory = paths[0], paths[1:], posixpath.join(directory, *command.get_values("-C"))
    if verb == "find":
        paths = _list_deleted_by_find(command)
    if verb in ("rm", "rmdir", "mv", "find"):
        paths = tuple(path for word in paths for path in _expand_operand(word, verb))
        sources = paths[:-1] if verb == "mv" else paths
        removed = [(path.removesuffix("*") or ".") if _is_whole_directory(path) else path for path in sources]
        yield from get_file_accesses(removed, StepKind.EDIT, workspace, directory, AccessMode.DESTROY)
        is_recursive = verb == "find" or command.has_option("--recursive", "-r")
        if is_recursive and any(_is_checkout_root(path, workspace, directory) for path in removed):
            yield EntityAccess(Entity(EntityKind.FILE, ALL_ENTITIES), AccessMode.DESTROY)
    elif verb == "sed" and command.has_option("--in-place") and command.operands[-1:] != ("{}",):
        yield from get_file_accesses(command.operands[-1:], StepKind.EDIT, workspace, directory)
    for child in command.children:
        yield from _find_file_accesses(child, workspace, directory)


def _expand_operand(word: str, verb: str) -> Sequence[str]:
    """Return the paths or patterns in `word`. `xargs rm` has its input as a command substitution."""
    if not (verb == "rm" and word.startswith("$(") and word.endswith(")")):
        return expand_braces(word)
    match [normalize_command(command) for command in split_line(word[2:-1], Shell.POSIX)]:
        case [command] if command.program == "find" and not command.children and not command.directory:
            return _list_find_matches(command)
        case [command] if command.program == "ls" and not command.directory:
            # For a directory, `ls` prints the names inside it.
            return [operand for operand in command.operands[:MAX_OPERANDS] if has_wildcard(operand)]
    return ()


def _list_deleted_by_find(command: NormalizedCommand) -> tuple[str, ...]:
    removes_matches = any(child.program == "rm" and "{}" in child.operands for child in command.children)
    return _list_find_matches(command) if removes_matches or command.has_option("--delete") else ()


def _list_find_matches(command: NormalizedCommand) -> tuple[str, ...]:
    """Return the paths or patterns that a `find` selects, if it tests at most the type and the name."""
    directories = command.operands[:MAX_OPERANDS]
    if is_unfiltered_find(command):
        return directories
    names = command.get_values("--name")
    if len(names) == 1 and {name for name, _ in command.options} <= _FIND_BY_NAME_OPTIONS:
        return tuple(f"{directory}/**/{names[0]}" for directory in directories)
    return ()


def _is_whole_directory(path: str) -> bool:
    return path == "*" or path.endswith("/*")


def _is_checkout_root(path: str, workspace: Workspace, directory: str) -> bool:
    return posixpath.normpath(posixpath.join(workspace.cwd, convert_to_posix(directory), path)) == (
        workspace.checkout or "."
    )


def _find_named_accesses(command: NormalizedCommand) -> Iterator[EntityAccess | None]:
    """Yield the accesses to entities other than files, or None in place of one with an invalid name."""
    program, operands = command.program, command.operands[:MAX_OPERANDS]
    if is_database_client(program):
        yield from find_database_accesses(command)
        return
    if program in PROGRAMS_WITHOUT_SUBCOMMANDS and program not in _NETWORK_CLIENTS:
        return
    yield from find_url_accesses((*operands, *(value for _, value in command.options)), AccessMode.READ)
    if mode := get_bulk_mode(command):
        yield EntityAccess(Entity(EntityKind.SERVICE, ALL_ENTITIES, qualifier=get_orchestrator(command) or ""), mode)
    if program == "ssh" and operands and (host := create_host_entity(operands[0].rpartition("@")[2])):
        yield EntityAccess(Entity(EntityKind.HOST, host.name), AccessMode.READ)
    elif program == "make":
        yield from (_create_access(EntityKind.TARGET, target, AccessMode.READ) for target in operands)
    elif program in ("kubectl", "oc") and operands[:1] == ("exec",) and len(operands) > 1:
        target = operands[1] if "/" in operands[1] else f"pod/{operands[1]}"
        yield from _find_kubernetes_accesses([target], _get_nested_mode(command), includes_pod_data=True)
    elif program in _OPERAND_PROGRAMS:
        yield from _find_operand_accesses(command)
        if program not in ("docker", "podman", "kubectl"):
            packages = (value for name, value in command.options if name in _KIND_BY_ARGUMENT)
            yield from (_create_access(EntityKind.PACKAGE, name, AccessMode.READ) for name in packages)


def _find_operand_accesses(command: NormalizedCommand) -> Iterator[EntityAccess | None]:
    path = (command.program, *command.operands)
    command_path = next((path[:length] for length in (3, 2) if path[:length] in _OPERAND_EFFECTS), None)
    if not command_path:
        return
    (kind, effect), names = _OPERAND_EFFECTS[command_path], path[len(command_path) :][:MAX_OPERANDS]
    if effect == _EXECUTE_INSIDE:
        # The operand of `docker run` is an image.
        if names and (command_path[1] == "compose" or command_path[-1] == "exec"):
            yield _create_access(kind, names[0], _get_nested_mode(command))
    elif command.program in ("kubectl", "oc"):
        yield from _find_kubernetes_accesses(names, AccessMode(effect))
    else:
        yield from (
            _create_access(kind, _VERSION_SPECIFIER.sub("", name).removesuffix(".service"), AccessMode(effect))
            for name in names
        )


def _get_nested_mode(command: NormalizedCommand) -> AccessMode:
    """Return the most destructive mode of the database clients that run inside a container."""
    return max(map(get_database_mode, command.walk()), key=list(AccessMode).index)


def _find_kubernetes_accesses(
    names: Sequence[str], mode: AccessMode, *, includes_pod_data: bool = False
) -> Iterator[EntityAccess | None]:
    """`names` are the operands of `kubectl`: either `TYPE NAME...` or `TYPE/NAME...`."""
    resources = names if names and "/" in names[0] else [f"{names[0]}/{name}" for name in names[1:]]
    for resource in resources:
        resource_type, _, name = resource.partition("/")
        if resource_type in _POD_TYPES:
            # A controller replaces a deleted pod, so deleting one restarts its service.
            is_restart = mode is AccessMode.DESTROY and not includes_pod_data
            if mode is not AccessMode.READ:
                yield _create_access(
                    EntityKind.SERVICE, _POD_SUFFIX.sub("", name), AccessMode.CHANGE if is_restart else mode
                )
        elif kind := _KIND_BY_KUBERNETES_TYPE.get(resource_type.lower().partition(".")[0].partition(",")[0]):
            yield _create_access(kind, name, mode)


def _create_access(kind: EntityKind, name: str, mode: AccessMode) -> EntityAccess | None:
    if kind is EntityKind.HOST:
        return EntityAccess(host, mode) if (host := create_host_entity(name)) else None
    return EntityAccess(Entity(kind, name), mode) if _NAME.fullmatch(name) else None
