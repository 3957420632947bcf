"""Formats and sanitizes the text that graphsvc shows to users and agents.

The client imports this module, so it depends only on the standard library.
"""

import re
from collections.abc import Callable, Mapping, Sequence
from typing import Any

OUTPUT_PREFIX = "[graphsvc]"
"""Marks each line sent to an agent, so that the line is not used as evidence when it reappears in a log."""
DEFAULT_BUDGET_TOKENS = 600
"""The size limit of a briefing."""
DISTILL_SKILL_NAME = "graphsvc-distill"
DISTILLATION_NOTICE = (
    f"There is something to distil: start the {DISTILL_SKILL_NAME} skill in a connected agent. "
    "`graphsvc distill status` shows its size."
)
JOB_HEADING = "graphsvc distillation job"
"""Starts the prompt of a distillation job, so that the prompt is not used as evidence either."""

_MAX_COMPARABLE_LENGTH = 100
"""A reader cannot see at once how a longer command differs from another, so the changed words are listed."""
_JOB_PROMPT = re.compile(rf"(?:# )?{JOB_HEADING} [0-9a-f]+ \(.*?(?:^End of job \w+\.|\Z)", re.DOTALL | re.MULTILINE)
_PREFIXED_LINE = re.compile(f"^.*{re.escape(OUTPUT_PREFIX)}.*$\n?", re.MULTILINE)
# Control characters other than tabs and line endings, bidirectional overrides, and zero-width characters other than
# the joiners that some scripts need.
_INVISIBLE_CHARACTER = re.compile(
    "[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f\u200b\u2028-\u202e\u2060-\u2069\ufeff\U000e0000-\U000e007f]|\r(?!\n)"
)


def format_warning_line(message: str, fix: str | None) -> str:
    return f"{OUTPUT_PREFIX} {message}" + (f" Fix: {fix}" if fix else "")


def remove_graphsvc_output(text: str) -> str:
    """Remove the lines of `text` that contain `OUTPUT_PREFIX`, and the prompts of distillation jobs."""
    if JOB_HEADING in text:
        text = _JOB_PROMPT.sub("", text)
    return _PREFIXED_LINE.sub("", text) if OUTPUT_PREFIX in text else text


def escape_control_characters(text: str) -> str:
    """Replace each character that can hide or reorder displayed text with its backslash escape."""
    return _INVISIBLE_CHARACTER.sub(lambda match: match[0].encode("unicode_escape").decode(), text)


def format_duration(minutes: float | None) -> str:
    """Format `minutes` in seconds, minutes or hours, depending on its size. None gives a dash."""
    if minutes is None:
        return "-"
    if minutes < 1:
        return f"{minutes * 60:.0f} s"
    return f"{minutes:.0f} min" if minutes < 100 else f"{minutes / 60:.1f} h"


def format_dollars(dollars: float | None) -> str:
    """Format `dollars` with cents below $100. None gives a dash, and a small positive amount is never `$0.00`."""
    if dollars is None:
        return "-"
    if 0 < dollars < 0.005:
        return "<$0.01"
    return f"${dollars:,.2f}" if dollars < 99.995 else f"${dollars:,.0f}"


def format_distillation_result(accepted_count: int, rejected: Sequence[Mapping[str, object]]) -> list[str]:
    """Return the lines that report a verified answer. Each of `rejected` has an `index` and a `reason`."""
    lines = [f"Accepted: {accepted_count}. Rejected: {len(rejected)}."]
    lines += [f"items[{item['index']}]: {item['reason']}" for item in rejected]
    if rejected and not accepted_count:
        lines.append('The job stays leased. Submit corrected items, or {"items": []} to finish it.')
    elif rejected:
        lines.append("You can submit corrected items under the same job id.")
    return lines


def shorten_text(text: str, max_length: int) -> str:
    """Return `text` on one line of at most `max_length` characters. `…` marks a cut."""
    line = " ".join(text.split())
    return line if len(line) <= max_length else f"{line[: max_length - 1].rstrip()}…"


def format_recovery(recovery: Mapping[str, Any], quote: Callable[[str], str]) -> str:
    """Describe a GraphQL `Recovery` in one line. `quote` is applied to each text from a log."""
    paths, prerequisite = recovery["editedPaths"], recovery["prerequisite"]
    earlier_steps = [quote(prerequisite)] if prerequisite else []
    if paths:
        earlier_steps.append(f"editing {', '.join(map(quote, paths[:3]))}{', …' if len(paths) > 3 else ''}")
    retry = "the same call" if recovery["isUnchanged"] else quote(recovery["command"])
    if len(recovery["command"]) > _MAX_COMPARABLE_LENGTH:
        changes = (("without", recovery["removedWords"]), ("with", recovery["addedWords"]))
        retry += "".join(f", {label} {quote(shorten_text(' '.join(words), 80))}" for label, words in changes if words)
    return f"{retry}, after {' and '.join(earlier_steps)}" if earlier_steps else retry
