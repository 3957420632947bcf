"""Steps, the unit in which agents' work is compared, and the parsed shell commands that they hold."""

from collections.abc import Iterable
from enum import Enum, StrEnum, auto

from msgspec import Struct

from graphsvc.domain.entities import AccessMode, EntityAccess
from graphsvc.domain.sessions import Outcome
from graphsvc.domain.shells import Shell


class StepKind(StrEnum):
    """The effect of a step, from the least significant to the most."""

    NO_OP = "no_op"
    """Waiting, printing and an agent's internal bookkeeping."""
    READ_LOCAL = "read_local"
    """Reading the checkout or the machine."""
    READ_REMOTE = "read_remote"
    """Reading from another system."""
    EDIT = "edit"
    """Changing files."""
    EXECUTE = "execute"
    """Anything else, such as a build, a test run, a commit or a deployment."""


class ErrorKind(StrEnum):
    """The class of an error line. If one output has several, the kind declared first is the likeliest cause."""

    MISSING_PROGRAM = "missing_program"
    SHELL = "shell"
    """The shell could not start the command, as after a syntax error or an unmatched glob."""
    USAGE = "usage"
    """The program rejected its arguments."""
    SETUP = "setup"
    """A file, module or permission that the program needs is missing."""
    FINDING = "finding"
    """The program ran and reported a defect: a failed test, a lint or compile error, a merge conflict."""
    OTHER = "other"
    OUTAGE = "outage"
    """A transient failure, such as a timeout or a rate limit."""
    SUMMARY = "summary"
    """A task runner reports a failure without its cause."""


INVOCATION_ERROR_KINDS = (ErrorKind.MISSING_PROGRAM, ErrorKind.SHELL, ErrorKind.USAGE)
"""The errors that are caused by how a command was written."""


class FailureCategory(StrEnum):
    MISSING_PROGRAM = "missing_program"
    SHELL = "shell"
    """The shell rejected the line."""
    ARGUMENT = "argument"
    """A program rejected a flag, a subcommand or an operand."""
    PATH = "path"
    """A path does not exist, or is a directory."""
    ENVIRONMENT = "environment"
    """A variable, service, dependency or build output is missing."""
    POLICY = "policy"
    """A hook, permission rule, sandbox or protected branch denied the call."""
    LIMIT = "limit"
    """A size limit or a timeout was exceeded."""
    LINT = "lint"
    FORMAT = "format"
    TEST = "test"
    """A test failed with a message that is not an assertion."""
    OTHER = "other"


class Diagnostic(Struct, frozen=True, gc=False):
    """One problem that the output of a call reports."""

    category: FailureCategory
    message: str
    name: str = ""
    """The program, path, lint rule or shell construct that `message` is about, if `category` has one."""
    other_messages: tuple[str, ...] = ()
    """Further error lines of the same output, for when `message` does not recur."""
    is_tentative: bool = False
    """Whether neither the exit status nor the form of `message` shows that it is an error."""


class ControlFlow(Enum):
    """A shell construct, other than a plain `&&` chain, that decides whether and how a command runs."""

    FALLBACK = auto()
    """After `||`."""
    CONDITION = auto()
    LOOP = auto()
    BACKGROUND = auto()


class Command(Struct, frozen=True, gc=False, omit_defaults=True):
    """One simple command of a shell line."""

    words: tuple[str, ...]
    """The program and its arguments, without wrappers or quotes, and with known variables expanded."""
    text: str
    """The source text."""
    operator: str = ";"
    """The operator before the command: `;`, `&&`, `||` or `|`; or `$` if it is inside a substitution."""
    wrappers: tuple[str, ...] = ()
    """The programs that it ran under, such as `timeout`."""
    variables: tuple[str, ...] = ()
    """The names of the environment variables set for it."""
    globs: tuple[str, ...] = ()
    """The words that the shell will try to expand as file names."""
    output_files: tuple[str, ...] = ()
    """The files to which standard output is redirected."""
    directory: str = ""
    """The working directory after the line's earlier `cd` commands; empty if there were none."""
    discards_stderr: bool = False
    prefix: tuple[str, ...] = ()
    """The assignments and wrappers before `words`, as they were written."""
    appends: bool = False
    """Whether the last of `output_files` is opened with `>>`."""
    input_file: str = ""
    """The file that is redirected to standard input."""
    heredoc_text: str = ""
    """The text of a here-document or here-string, or a placeholder if it is long or contains expansions."""
    control_flow: ControlFlow | None = None
    ignores_failure: bool = False
    """Whether it is followed by `|| true`."""
    unresolved_variables: tuple[tuple[str, str], ...] = ()
    """The name of each variable whose value is unknown, with the substitution that set it or else `${NAME}`."""
    line: str = ""
    """The whole shell line; empty if it is long."""
    stdin_text: str = ""
    """The input that `heredoc_text` lacks: a long or expanded here-document, or an earlier command's output."""
    shell: Shell = Shell.POSIX
    inline_shell: str = ""
    """The program that runs it as part of an inline script, such as `bash` for `bash -c SCRIPT`."""


class DocumentedCommand(Struct, frozen=True):
    """A command as an instruction file, such as `AGENTS.md`, quotes it."""

    file: str
    in_checkout: str
    """The path of `file` relative to the checkout; empty if it is outside."""
    quote: str


# Enum member lookups are slow, and the properties of `Step` are evaluated many times for each step.
_EDIT = StepKind.EDIT
_PROCEDURE_KINDS = (StepKind.EXECUTE, StepKind.READ_REMOTE)
_NOT_EXECUTED_OUTCOMES = (Outcome.REJECTED, Outcome.BLOCKED)


class Step(Struct, frozen=True, gc=False, omit_defaults=True):
    """One tool call, or one command of a shell line.

    The durations and costs of a call with several commands are held by its main step, and are 0 in the others.
    """

    action: str
    """The operation without its arguments, such as `git commit`."""
    kind: StepKind
    outcome: Outcome
    call_index: int
    """The index of its call in the turn or, in `Episode.steps`, in the episode."""
    text: str
    command: Command | None = None
    """None for a tool other than a shell."""
    arguments: tuple[tuple[str, str], ...] = ()
    """The names and values of the arguments of a tool other than a shell."""
    error: str = ""
    """The line of the output that states why the step failed."""
    error_kind: ErrorKind | None = None
    output_excerpt: str = ""
    """The start and end of the call's output, for a step of kind `EXECUTE` or `READ_REMOTE`."""
    entity_accesses: tuple[EntityAccess, ...] = ()
    started_at: float | None = None
    deliberation_seconds: float = 0.0
    """The time that the agent took to decide on the call."""
    execution_seconds: float = 0.0
    tokens: int = 0
    documented_commands: tuple[DocumentedCommand, ...] = ()
    """For a failed command, the similar commands in the instruction files that the session had loaded."""
    directory: str = ""
    """The working directory of a command; empty for the root of the checkout."""
    error_output: str = ""
    """The whole output of the call, if this step has an `error` or `diagnostics`."""
    diagnostics: tuple[Diagnostic, ...] = ()
    package_directory: str = ""
    """Like `directory`, after the options that select another package, such as `npm --prefix DIRECTORY`."""
    dollars: float = 0.0
    """The call's share of the list price of the model request that made it; 0 if that price is unknown."""
    unpriced_tokens: int = 0
    """The part of `tokens` that `dollars` does not cover."""
    read_paths: tuple[str, ...] = ()
    """The files that it read or searched, relative to the checkout."""

    @property
    def is_procedure_step(self) -> bool:
        """Whether it can be part of a recurring procedure: it ran, and is not a no-op, a local read or an edit."""
        return self.kind in _PROCEDURE_KINDS and self.outcome not in _NOT_EXECUTED_OUTCOMES

    @property
    def is_edit(self) -> bool:
        """Whether it changed a file in the checkout, as opposed to a temporary file."""
        return (
            self.kind is _EDIT
            and self.was_executed
            and (
                self.command is None
                or any(access.mode is AccessMode.CHANGE for access in self.entity_accesses)
                # `xargs` supplies the file names, so the command has no file accesses.
                or (self.action == "sed" and "xargs" in self.command.wrappers)
            )
        )

    @property
    def is_local(self) -> bool:
        """Whether it used a shell or a file tool, as opposed to a special-purpose tool."""
        return self.command is not None or self.kind in (StepKind.READ_LOCAL, StepKind.EDIT)

    @property
    def was_executed(self) -> bool:
        return self.outcome not in _NOT_EXECUTED_OUTCOMES


def list_distinct_actions(steps: Iterable[Step]) -> list[str]:
    """Return the actions of `steps` in order of first occurrence."""
    return list(dict.fromkeys(step.action for step in steps))
