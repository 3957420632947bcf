"""`Manifest`: the region of a prompt that lists the available tools and skills, one on each line."""

import re
from collections.abc import Mapping
from typing import NamedTuple

from graphsvc.domain.display import OUTPUT_PREFIX
from graphsvc.domain.warnings import sanitize_line

_KEYWORD = re.compile(r"[^\W_]{3,}")
_STOP_WORDS = frozenset({"and", "are", "can", "for", "from", "how", "please", "that", "the", "this", "with", "you"})


class Manifest(NamedTuple):
    tools: Mapping[str, str]
    """Descriptions by name."""
    by_keywords: bool = False
    """Whether to keep only the entries that share a keyword with the query, most shared keywords first."""

    def lines(self, skills: Mapping[str, str], query: str) -> list[str]:
        """Return a line for each tool and each of `skills` (titles by name), filtered by `query` if `by_keywords`."""
        entries = [("Tool", name, description) for name, description in self.tools.items()]
        entries += [("Skill", name, title) for name, title in skills.items()]
        if self.by_keywords and (query_keywords := _extract_keywords(query)):
            scores = {
                (kind, name, description): len(query_keywords & _extract_keywords(f"{name} {description}"))
                for kind, name, description in entries
            }
            entries = sorted((entry for entry in entries if scores[entry]), key=lambda entry: -scores[entry])
        return [format_entry_line(*entry) for entry in entries]


def format_entry_line(kind: str, name: str, description: str) -> str:
    return format_prefixed_line(f"{kind} {name}: {description}")


def format_prefixed_line(text: str) -> str:
    """Return `text` as one sanitized line, with the prefix that marks graphsvc's output."""
    return f"{OUTPUT_PREFIX} {sanitize_line(text)}\n"


def _extract_keywords(text: str) -> set[str]:
    return set(_KEYWORD.findall(text.casefold())) - _STOP_WORDS
