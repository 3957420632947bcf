"""`PromptBuilder`, which assembles instructions, rules, pitfalls, skills and history within token budgets."""

from collections.abc import Mapping, Sequence
from enum import StrEnum
from itertools import accumulate
from typing import NamedTuple

from graphsvc.domain.errors import InvalidInputError
from graphsvc.prompting.budgets import Budgets, Region, select_lines_within_limit
from graphsvc.prompting.manifest import Manifest, format_entry_line, format_prefixed_line


class Strategy(StrEnum):
    """Where skills are listed: in the memory region (`UP_FRONT`), or with tools in a manifest (`JUST_IN_TIME`)."""

    UP_FRONT = "up_front"
    JUST_IN_TIME = "just_in_time"


class Domain(NamedTuple):
    """A description of the agent's subject area, with its maximum length for each strategy."""

    name: str
    description: str
    up_front_characters: int = 1000
    just_in_time_characters: int = 200

    def description_for(self, strategy: Strategy) -> str:
        """Return the description, truncated to the length for `strategy`."""
        is_just_in_time = strategy == Strategy.JUST_IN_TIME
        return self.description[: self.just_in_time_characters if is_just_in_time else self.up_front_characters]


class RetrievedContext(NamedTuple):
    rules: Sequence[str]
    pitfalls: Sequence[str]
    skills: Mapping[str, str]
    """Titles by skill name."""


class Prompt(NamedTuple):
    instructions: str
    memory: str
    manifest: str
    history: Sequence[str]
    left_out: int
    """The number of pitfalls, skills, tools and messages that did not fit."""

    @property
    def section(self) -> str:
        """The text for the system prompt."""
        return self.instructions + self.memory + self.manifest


class PromptBuilder:
    def __init__(
        self,
        budgets: Budgets | None = None,
        *,
        strategy: Strategy = Strategy.UP_FRONT,
        manifest: Manifest | None = None,
        domain: Domain | None = None,
    ) -> None:
        self._budgets, self._manifest = budgets or Budgets({}), manifest
        if not manifest and (Region.JUST_IN_TIME in self._budgets.limits or strategy == Strategy.JUST_IN_TIME):
            raise InvalidInputError("A just-in-time budget or strategy needs a manifest.")
        if manifest and strategy != Strategy.JUST_IN_TIME:
            raise InvalidInputError("A manifest needs `strategy=Strategy.JUST_IN_TIME`.")
        self._description = domain.description_for(strategy) if domain else ""

    def compose(
        self, knowledge: RetrievedContext, query: str = "", instructions: str = "", history: Sequence[str] = ()
    ) -> Prompt:
        """Build a prompt for `query`.

        The instructions, the query, the domain's description and the rules are pinned: they are never truncated.
        The remaining tokens go to pitfalls and skills, then to the manifest, then to `history`.
        """
        if instructions:
            instructions += "\n"
        pinned_text = "".join(format_prefixed_line(text) for text in (self._description, *knowledge.rules) if text)
        used_tokens = Region.TOTAL.tokens(instructions) + Region.TOTAL.tokens(query)
        self._budgets.check_pinned(Region.MEMORY, Region.MEMORY.tokens(pinned_text))
        self._budgets.check_pinned(Region.TOTAL, used_tokens + Region.MEMORY.tokens(pinned_text))

        optional_lines = list(map(format_prefixed_line, knowledge.pitfalls))
        if not self._manifest:
            optional_lines += [format_entry_line("Skill", name, title) for name, title in knowledge.skills.items()]
        memory_lines = select_lines_within_limit(
            optional_lines, self._get_available_characters(Region.MEMORY, used_tokens) - len(pinned_text)
        )
        memory = pinned_text + "".join(memory_lines)
        used_tokens += Region.MEMORY.tokens(memory)

        entry_lines = self._manifest.lines(knowledge.skills, query) if self._manifest else []
        manifest_lines = select_lines_within_limit(
            entry_lines, self._get_available_characters(Region.JUST_IN_TIME, used_tokens)
        )
        manifest = "".join(manifest_lines)
        used_tokens += Region.JUST_IN_TIME.tokens(manifest)

        # Sum from the newest message backwards, so that the oldest messages are dropped.
        history_limit = self._get_available_tokens(Region.HISTORY, used_tokens)
        cumulative_tokens = accumulate(map(Region.HISTORY.tokens, reversed(history)))
        dropped_message_count = sum(tokens > history_limit for tokens in cumulative_tokens)

        dropped_line_count = len(optional_lines) - len(memory_lines) + len(entry_lines) - len(manifest_lines)
        return Prompt(
            instructions, memory, manifest, history[dropped_message_count:], dropped_line_count + dropped_message_count
        )

    def _get_available_tokens(self, region: Region, used_tokens: int) -> float:
        """Return the limit of `region`, or what `used_tokens` leaves of the total if that is less."""
        return min(self._budgets.limit(region), self._budgets.limit(Region.TOTAL) - used_tokens)

    def _get_available_characters(self, region: Region, used_tokens: int) -> float:
        return self._get_available_tokens(region, used_tokens) * region.characters_per_token
