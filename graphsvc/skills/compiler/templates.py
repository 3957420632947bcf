"""The types of a compiled procedure: steps whose arguments have placeholders where the runs differ."""

from typing import NamedTuple

from msgspec import Struct

from graphsvc.domain.shells import Shell
from graphsvc.recurrence.models import EDIT_ACTION_PREFIX
from graphsvc.skills.compiler.invocations import Key


class StepId(NamedTuple):
    label: str
    ordinal: int = 0
    """The number of earlier steps of the run that have the same label."""


class Capture(Struct, frozen=True):
    """Where an earlier step prints a value."""

    source: StepId
    prefix: str = ""
    """The text directly before the value. If it is empty, the value is the whole output."""


class Placeholder(Struct, eq=False):
    """A value that differs between runs. Placeholders that always have equal values share a `name`."""

    values: dict[int, tuple[str, ...]]
    """The values by run index."""
    prefix: str = ""
    """The literal text before it in its word."""
    name: str = ""
    captures: tuple[Capture, ...] = ()
    printed_by: tuple[StepId, ...] = ()
    """The steps that print the value, if no capture can extract it."""

    def list_values(self) -> list[str]:
        return [value for values in self.values.values() for value in values]


type Word = tuple[str | Placeholder, ...]


class Argument(Struct, frozen=True):
    """Has either `words`, or one `parameter` for all of its values. A required switch has neither."""

    key: Key
    words: tuple[Word, ...] = ()
    parameter: Placeholder | None = None
    """For a switch, whether it is given."""
    default: str = ""
    is_optional: bool = False
    is_list: bool = False
    is_usual: bool = True
    """Whether the most common form of the step has it."""

    @property
    def is_enabled_switch(self) -> bool:
        """Whether it is an optional switch that is given unless the caller disables it."""
        return self.key.is_switch and self.is_optional and self.is_usual

    @property
    def is_omitted_by_default(self) -> bool:
        return self.is_optional and not self.is_enabled_switch and not self.default


class StepTemplate(Struct, frozen=True):
    id: StepId
    arguments: tuple[Argument, ...] = ()
    head: tuple[str | None, ...] = ()
    """The `Invocation.head` of its runs. Empty for an edit and for a tool other than a shell."""
    shell: Shell = Shell.POSIX
    is_read_only: bool = False
    requires_an_argument: bool = False
    """Whether every run gave one of the arguments that are omitted by default, as for `git add`."""
    toggle: str = ""
    """For an optional step, the name of the switch that adds it, or that skips it if `is_default`."""
    is_default: bool = True
    replaces: str = ""
    """The `toggle` of the default step that is skipped when this one is added."""
    is_piped: bool = False
    """Whether it reads the output of the previous step."""
    is_repeated: bool = False
    """Whether it runs once for each of a varying number of items."""
    ignores_failure: bool = False
    manual_note: str = ""
    """If it is not empty, an agent runs the step itself, and this says when."""

    @property
    def label(self) -> str:
        return self.id.label

    @property
    def is_edit(self) -> bool:
        return self.label.startswith(EDIT_ACTION_PREFIX)

    @property
    def is_scriptable(self) -> bool:
        return bool(self.head) and not self.manual_note and self.shell is Shell.POSIX

    @property
    def loads_environment(self) -> bool:
        return self.head[:1] in (("source",), (".",))

    @property
    def placeholders(self) -> list[tuple[Argument, Placeholder]]:
        return [
            (argument, part)
            for argument in self.arguments
            for part in (argument.parameter, *(part for word in argument.words for part in word))
            if isinstance(part, Placeholder)
        ]
