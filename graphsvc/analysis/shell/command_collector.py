"""The state that the visitors of all shells share: the commands so far, the next operator and the working directory."""

import posixpath
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass

from graphsvc.analysis.shell.inline_scripts import InlineScript
from graphsvc.domain.steps import Command, ControlFlow

MAX_NESTING = 8
MAX_COMMANDS = 200
MAX_EXPANDED_COMMANDS = 5000
MAX_LOOP_VALUES = 20
MAX_WORDS = 4000
MAX_VALUE_LENGTH = 1000
MAX_STORED_LINE_LENGTH = 300
MAX_VISITED_NODES = 200_000
MAX_RECURSION_DEPTH = 60

type CollectorFactory = Callable[[InlineScript, int, bool], CommandCollector]


def compute_script_budget(line_length: int) -> int:
    """Return how many characters of nested scripts may be parsed for a line. Each level repeats the text inside it."""
    return 3 * line_length + 3000


@dataclass(slots=True)
class WorkBudget:
    """What remains of the work allowed for one line. Its inline scripts share it, so nesting cannot multiply it."""

    script_length: int
    node_count: int = MAX_VISITED_NODES
    recursion_depth: int = MAX_RECURSION_DEPTH
    repeated_call_count: int = MAX_COMMANDS


class CommandCollector(ABC):
    def __init__(self, line: str, depth: int, expands: bool, create_collector: CollectorFactory) -> None:
        """`depth` is the nesting level of `line`. With `expands`, function calls and literal loops are expanded."""
        self._script = line
        self._depth = depth
        self._expands = expands
        self._create_collector = create_collector
        self._budget = WorkBudget(compute_script_budget(len(line)))
        self._commands: list[Command] = []
        self._max_commands = MAX_EXPANDED_COMMANDS if expands else MAX_COMMANDS
        self._remaining_expansions = MAX_COMMANDS if expands else 0
        self._operator = ";"
        self._directory = self._previous_directory = ""
        self._directory_stack: list[str] = []
        self._exported_variables: dict[str, str] = {}
        self._prefix: tuple[str, ...] = ()
        self._control_flow: ControlFlow | None = None
        self._line = line if len(line) <= MAX_STORED_LINE_LENGTH else ""

    @abstractmethod
    def collect_commands(self) -> list[Command]:
        """Return the simple commands of the line, in the order in which they start."""

    def _add_command(self, command: Command) -> None:
        self._commands.append(command)
        self._operator = ";"

    def _change_directory(self, program: str, target: str) -> None:
        """Apply `program`, which is `cd`, `pushd` or `popd`."""
        current = self._directory
        if program == "popd":
            self._directory = self._directory_stack.pop() if self._directory_stack else current
        elif target == "-":
            self._directory = self._previous_directory
        else:
            self._directory = posixpath.normpath(target if target[:1] in "~$" else posixpath.join(current, target))
        if program == "pushd":
            self._directory_stack.append(current)
        self._previous_directory = current

    def _can_visit_script(self, script: InlineScript) -> bool:
        return self._depth < MAX_NESTING and len(script.text) <= self._budget.script_length

    def _visit_inline_script(
        self, script: InlineScript, prefix: tuple[str, ...], control_flow: ControlFlow | None
    ) -> None:
        """Add the commands of `bash -c SCRIPT`. Each inherits `prefix`, the assignments and wrappers of the shell."""
        collector = self._create_collector(script, self._depth + 1, self._expands)
        self._budget.script_length -= len(script.text)
        collector._budget, collector._prefix, collector._control_flow = self._budget, prefix, control_flow
        collector._operator, collector._directory = self._operator, self._directory
        if prefix or self._commands:
            collector._line = self._line
        self._commands += collector.collect_commands()
        self._operator = ";"
