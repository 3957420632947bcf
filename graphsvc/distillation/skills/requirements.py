"""Selects what a team explicitly requires: its preferences, and the lines of its instruction files and memory notes."""

from collections.abc import Iterable

from msgspec import Struct

from graphsvc.domain.erasure import FORGOTTEN_TEXT
from graphsvc.rules.evidence import WrittenLine
from graphsvc.rules.models import Rule, RuleOrigin, RuleStatus
from graphsvc.safety.injection import is_injection

STATUS_LABELS = {RuleStatus.ACTIVE: "approved", RuleStatus.QUARANTINED: "proposed"}


class Requirement(Struct, frozen=True):
    source: str
    """A rule's status label, or a file name."""
    text: str
    is_preference: bool = False


def list_requirements(rules: Iterable[Rule], lines: Iterable[WrittenLine]) -> list[Requirement]:
    """Return the approved and proposed preferences among `rules`, and `lines`, without prompt injections."""
    requirements = [
        *(Requirement(STATUS_LABELS[rule.status], rule.content.text, True) for rule in rules if _is_preference(rule)),
        *(Requirement(line.file_name, line.text) for line in lines),
    ]
    return [item for item in dict.fromkeys(requirements) if item.text != FORGOTTEN_TEXT and not is_injection(item.text)]


def _is_preference(rule: Rule) -> bool:
    if rule.status not in STATUS_LABELS or rule.flag or rule.advice:
        return False
    return rule.content.origin is RuleOrigin.CORRECTION or (rule.status is RuleStatus.ACTIVE and not rule.content.steps)
