"""Recognizes commands that name no service because they act on all of them."""

import re

from graphsvc.analysis.shell.normalization import NormalizedCommand
from graphsvc.domain.entities import AccessMode, Orchestrator

ALL_ENTITIES = "*"
"""The name of a wildcard entity. Its qualifier, if it has one, is an `Orchestrator`."""

_CONTAINER_MODES = dict.fromkeys(("down", "stop", "kill", "rm"), AccessMode.DESTROY) | dict.fromkeys(
    ("restart", "pause"), AccessMode.CHANGE
)
_UNFILTERED_LISTING = re.compile(
    r"(?:\$\(|`)(?:sudo )?(?:docker|podman)(?:[ -]compose| container| volume)? (?:ps|ls)"
    r"(?: -[aq]+| --all| --quiet)+[)`]"
)
_WORKLOAD_TYPES = re.compile(r"(?:^|,)(?:all|deploy|statefulset|sts|daemonset|ds|service|svc|pvc|persistentvolume)")
_TEARDOWN_COMMANDS = (
    *((program, "destroy") for program in ("terraform", "tofu", "terragrunt", "pulumi", "helmfile", "cdk", "vagrant")),
    ("docker", "stack", "rm"),
    ("kind", "delete"),
    ("k3d", "cluster", "delete"),
    ("eksctl", "delete", "cluster"),
    ("minikube", "delete"),
    ("minikube", "stop"),
    ("skaffold", "delete"),
    ("tilt", "down"),
    ("podman", "system", "reset"),
    ("systemctl", "stop", "docker"),
    ("systemctl", "stop", "docker.service"),
)
_ORCHESTRATOR_BY_PROGRAM = dict.fromkeys(("docker", "podman"), Orchestrator.COMPOSE) | dict.fromkeys(
    ("kubectl", "oc", "kind", "k3d", "eksctl", "minikube", "helmfile", "skaffold"), Orchestrator.KUBERNETES
)


def get_orchestrator(command: NormalizedCommand) -> Orchestrator | None:
    """Return the orchestrator whose services `command` is limited to, or None if it can reach any service."""
    return _ORCHESTRATOR_BY_PROGRAM.get(command.program)


def get_bulk_mode(command: NormalizedCommand) -> AccessMode | None:
    """Return what `command` does to every service, or None if it affects only those that it names."""
    path = (command.program, *command.operands)
    is_teardown = any(path[: len(teardown)] == teardown for teardown in _TEARDOWN_COMMANDS)
    if is_teardown or (path[1:2] == ("apply",) and command.has_option("--destroy")):
        return None if command.has_option("--target") else AccessMode.DESTROY
    if len(path) < 2:
        return None
    if command.program in ("docker", "podman"):
        return _get_container_mode(command)
    if command.program in ("kubectl", "oc"):
        return _get_kubernetes_mode(command)
    if path[:2] == ("brew", "services") and command.has_option("--all"):
        return _CONTAINER_MODES.get(path[-1])
    return None


def _get_container_mode(command: NormalizedCommand) -> AccessMode | None:
    operands = command.operands
    if operands[0] == "compose":
        return _CONTAINER_MODES.get(operands[1]) if len(operands) == 2 else None
    if operands[:2] == ("volume", "prune") or (operands[:2] == ("system", "prune") and command.has_option("--volumes")):
        return None if command.has_option("--filter") else AccessMode.DESTROY
    if command.has_option("--all") or any(map(_UNFILTERED_LISTING.fullmatch, operands)):
        return _CONTAINER_MODES.get(operands[1] if operands[0] == "volume" and len(operands) > 1 else operands[0])
    return None


def _get_kubernetes_mode(command: NormalizedCommand) -> AccessMode | None:
    verb, *targets = command.operands
    if verb == "rollout":
        restarts_all = len(targets) == 2 and targets[0] == "restart" and "/" not in targets[1]
        return AccessMode.CHANGE if restarts_all and not command.has_option("--selector") else None
    selects_all = command.has_option("--all") and bool(targets)
    if verb != "delete":
        return AccessMode.CHANGE if verb == "scale" and selects_all else None
    if selects_all and targets[0] == "pod":
        return AccessMode.CHANGE
    deletes_namespace = bool(targets) and targets[0].partition("/")[0] in ("namespace", "namespaces", "ns")
    directories = [path for path in command.get_values("--filename") if not path.endswith(("ml", ".json", "-"))]
    deletes_workloads = selects_all and _WORKLOAD_TYPES.search(targets[0])
    deletes_all = deletes_namespace or deletes_workloads or directories or command.has_option("--kustomize")
    return AccessMode.DESTROY if deletes_all else None
