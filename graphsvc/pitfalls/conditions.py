"""Restricts a predictor to the circumstances that its failures had in common, and that its trigger does not state."""

from collections.abc import Iterable, Sequence

from graphsvc.domain.steps import Command
from graphsvc.pitfalls.executions import Failure
from graphsvc.pitfalls.models import Conditions, FeatureKind, Scope, Trigger

_GENERAL_KINDS = (FeatureKind.ACTION, FeatureKind.FLAG)


def infer_conditions(
    trigger: Trigger,
    failures: Sequence[Failure],
    working_scopes: Iterable[Scope],
    *,
    is_named: bool,
    is_project_error: bool,
) -> Conditions:
    """`working_scopes` are all in which `trigger` succeeded. `is_named` is whether an error refers to it."""
    directories = {failure.execution.step.package_directory for failure in failures}
    # Whether a task or a manifest exists depends on the package that the command runs in.
    may_depend_on_directory = is_project_error and trigger.feature[1] in (FeatureKind.ACTION, FeatureKind.SUBCOMMAND)
    has_one_directory = may_depend_on_directory and len(directories) == 1 and is_in_checkout(min(directories))
    # An omitted value or an omitted earlier action fails whatever the operands are.
    is_explained = is_named or any(
        kind in (FeatureKind.VALUE, FeatureKind.EARLIER_ACTION) for _, kind, _ in trigger.missing_features
    )
    may_depend_on_operands = trigger.feature[1] in _GENERAL_KINDS and not is_explained
    failing_hosts = {_get_host(failure.execution.origin.scope) for failure in failures}
    working_hosts = set(map(_get_host, working_scopes))
    return Conditions(
        directory=min(directories) if has_one_directory else None,
        operands=_find_common_operands(failures) if may_depend_on_operands else (),
        exempt_hosts=tuple(sorted(working_hosts - failing_hosts - {("", "")})),
    )


def meets_conditions(conditions: Conditions, command: Command, caller: Scope, directory: str | None) -> bool:
    """`directory` is where `command` runs, in the form of `Step.package_directory`, or None if that is unknown."""
    is_other_directory = (
        directory is not None and not directory.startswith("$") and conditions.directory not in (None, directory)
    )
    return (
        not is_other_directory
        and all(operand in command.words for operand in conditions.operands)
        and not any(_is_same_host(caller, *host) for host in conditions.exempt_hosts)
    )


def _find_common_operands(failures: Iterable[Failure]) -> tuple[str, ...]:
    steps = [failure.execution.step for failure in failures]
    words = [set(step.command.words[1:]).difference(step.action.split()) for step in steps if step.command]
    return tuple(sorted(word for word in set.intersection(*words) if not word.startswith("-")))


def _get_host(scope: Scope) -> tuple[str, str]:
    return scope.platform, scope.account


def _is_same_host(caller: Scope, platform: str, account: str) -> bool:
    """If the platform of `caller` is unknown, its account decides."""
    return caller.account == account and (caller.platform == platform or bool(account and not caller.platform))


def is_in_checkout(directory: str) -> bool:
    return not directory.startswith(("/", "~", "$"))
