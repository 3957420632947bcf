"""Formats active rules and the top pitfalls as Markdown list items for a project's instruction file."""

import re
from collections.abc import Iterable
from functools import partial
from itertools import filterfalse, islice

from msgspec import Struct

from graphsvc.pitfalls.messages import format_note
from graphsvc.pitfalls.models import Pitfall, Reach
from graphsvc.rules.index import join_rule_text
from graphsvc.rules.models import Rule, RuleOrigin
from graphsvc.safety import REDACTION_MARKER
from graphsvc.safety.injection import is_injection
from graphsvc.safety.markdown import sanitize_markdown
from graphsvc.safety.randomness import replace_random_values
from graphsvc.skills.compiler.skill_markdown import sanitize_markdown_text

DEFAULT_BUDGET = 2000
MAX_PITFALLS = 8

# In an instruction file, Claude Code treats `@PATH` as an import of that file.
_FILE_IMPORT = re.compile(r"(?<!\w)@")
_PATH_IMPORT = re.compile(r"(?<!\w)@(?![\w-]+/[\w-]+(?![\w./\\-]))")
"""Like `_FILE_IMPORT`, except for a scoped package name such as `@types/node`, which a code span may keep."""


class InstructionExport(Struct, frozen=True):
    lines: list[str]
    omitted_count: int
    """The number of lines that did not fit in the budget."""


def build_export(rules: Iterable[Rule], pitfalls: Iterable[Pitfall], budget: int) -> InstructionExport:
    """Return the lines that fit in `budget` characters, rules first. Flagged text is never included."""
    texts = [_format_exported_rule(rule) for rule in rules if not rule.flag]
    pitfall_texts = (_format_pitfall(pitfall) for pitfall in pitfalls if pitfall.fix)
    texts += map(sanitize_markdown_text, islice(filterfalse(is_injection, pitfall_texts), MAX_PITFALLS))
    lines = []
    for line in (f"- {text}" for text in texts):
        if len(line) < budget:
            lines.append(line)
            budget -= len(line) + 1
    return InstructionExport(lines, len(texts) - len(lines))


def _format_exported_rule(rule: Rule) -> str:
    """Mask random-looking values, which may be secrets, unless a person wrote the text as a definition."""
    text = join_rule_text(rule.content)
    if rule.content.origin is not RuleOrigin.DEFINITION:
        text = replace_random_values(text, REDACTION_MARKER)
    return sanitize_markdown(text, partial(_FILE_IMPORT.sub, "＠"), partial(_PATH_IMPORT.sub, "＠"))


def _format_pitfall(pitfall: Pitfall) -> str:
    return format_note(pitfall, " on some machines" if pitfall.reach is Reach.MACHINE else "")
