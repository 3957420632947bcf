"""An in-memory index of the active rules, and the text in which a rule is shown to an agent."""

import heapq
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import lru_cache

from msgspec.structs import replace

from graphsvc.domain.warnings import AgentWarning, WarningKind
from graphsvc.pitfalls.messages import NO_KNOWN_FIX
from graphsvc.pitfalls.models import Pitfall
from graphsvc.rules.advice import list_pitfall_ids
from graphsvc.rules.checks import CheckIndex
from graphsvc.rules.models import Check, Rule, RuleContent, RuleStatus, format_fact
from graphsvc.safety.markdown import sanitize_markdown

MAX_PROMPT_LENGTH = 2000
MAX_TOPIC_WORDS = 3
CHECK_CACHE_SIZE = 256


class ActiveRules:
    """Ignores rules that are not active. Results are in rank order, and include the rules that have no project.

    Advice is found only through its pitfalls."""

    def __init__(self, rules: Iterable[Rule] = ()) -> None:
        active = sorted((rule for rule in rules if rule.status is RuleStatus.ACTIVE), key=lambda rule: rule.rank)
        self._rules = [rule for rule in active if not rule.advice]
        self._advice: dict[str, list[Rule]] = defaultdict(list)
        for rule in active:
            for pitfall_id in rule.advice.pitfall_ids if rule.advice else ():
                self._advice[pitfall_id].append(rule)
        # Indexes into `_rules`, by (activation fact, project).
        self._indexes: dict[tuple[str | None, str | None], list[int]] = defaultdict(list)
        for index, rule in enumerate(self._rules):
            self._indexes[rule.content.activation_fact, rule.content.project].append(index)
        self._has_conditions = any(fact for fact, _ in self._indexes)
        self.get_checks = lru_cache(CHECK_CACHE_SIZE)(self._build_checks)

    def activate(self, project: str | None, topic: str | None = None, tags: Iterable[str] = ()) -> Iterator[Rule]:
        """Yield the unconditional rules, and those whose condition is `topic` or one of `tags`."""
        facts = {None, topic and format_fact("topic", topic), *(format_fact("tag", tag) for tag in tags)}
        return self._find_rules(facts, project)

    def match_prompt(self, prompt: str, project: str) -> Iterator[Rule]:
        """Yield the rules whose topic occurs in `prompt`."""
        words = re.findall(r"\w+(?:[.-]\w+)*", prompt[:MAX_PROMPT_LENGTH]) if self._has_conditions else []
        ngrams = (words[start : start + size] for start in range(len(words)) for size in range(1, MAX_TOPIC_WORDS + 1))
        return self._find_rules({format_fact("topic", " ".join(ngram)) for ngram in ngrams}, project)

    def list_for_project(self, project: str | None) -> Iterator[Rule]:
        """Yield the rules of `project`, whatever their condition."""
        return (rule for rule in self._rules if rule.content.project in (None, project))

    def find_advice(self, pitfall: Pitfall, project: str | None) -> Rule | None:
        """Return the advice on `pitfall`, or its dismissal."""
        rules = (
            (rule for key in list_pitfall_ids(pitfall) for rule in self._advice.get(key, ())) if self._advice else ()
        )
        return next((rule for rule in rules if rule.content.project in (None, project)), None)

    def list_advice(self, pitfalls: Iterable[Pitfall], project: str | None) -> list[Rule]:
        """Return the advice on those of `pitfalls` that occurred in `project`, including faded ones."""
        rules = (self.find_advice(pitfall, project) for pitfall in pitfalls if project in pitfall.projects)
        advice = {rule.id: rule for rule in rules if rule and rule.advice and not rule.advice.is_dismissal}
        return sorted(advice.values(), key=lambda rule: rule.rank)

    def _find_rules(self, facts: Iterable[str | None], project: str | None) -> Iterator[Rule]:
        index_lists = (self._indexes.get((fact, scope), ()) for fact in facts for scope in {None, project})
        return map(self._rules.__getitem__, heapq.merge(*filter(None, index_lists)))

    def _build_checks(self, project: str) -> tuple[CheckIndex, dict[Check, Rule]]:
        """Return the checks that apply in `project`, and the highest-ranked rule that has each."""
        rule_by_check = {rule.check: rule for rule in reversed(list(self.activate(project))) if rule.check}
        return CheckIndex(rule_by_check), rule_by_check


def format_rule(rule: Rule) -> str:
    """Return the rule's condition, text and steps as one sanitized line."""
    return sanitize_markdown(join_rule_text(rule.content))


def join_rule_text(content: RuleContent) -> str:
    """Return the condition, text and steps of a rule, without sanitizing them."""
    condition = f"When {content.condition}: " if content.activation_fact or content.has_unknown_condition else ""
    period = "." if content.text[-1:].isalnum() else ""
    steps = f"{period} Steps: {'; '.join(content.steps)}" if content.steps else ""
    return f"{condition}{content.text}{steps}"


def build_rule_warning(rule: Rule) -> AgentWarning:
    return AgentWarning(WarningKind.RULE, f"The team's rule: {format_rule(rule)}", id=rule.id)


def apply_advice(warning: AgentWarning, rule: Rule | None, *, is_briefing: bool = False) -> AgentWarning | None:
    """Return a pitfall's `warning` with the advice of `rule`, or None if `rule` dismisses the pitfall.

    In a briefing the advice replaces the line, so that pitfalls with one cause share one line."""
    if not rule:
        return warning
    if rule.advice and rule.advice.is_dismissal:
        return None
    text = f"The team's advice: {format_rule(rule)}"
    if is_briefing:
        return AgentWarning(WarningKind.PITFALL, text, id=rule.id)
    return replace(warning, message=f"{warning.message.removesuffix(NO_KNOWN_FIX).rstrip()} {text}")


def build_violation_warning(rule: Rule, check: Check, deduplication_key: object) -> AgentWarning:
    """`deduplication_key` becomes part of the warning's id. A session is sent each id only once."""
    warning_id = f"{rule.id} {deduplication_key}"
    if not check.first:
        return AgentWarning(WarningKind.RULE, f"This breaks the team's rule: {format_rule(rule)}", id=warning_id)
    prerequisite = sanitize_markdown(f"`{' '.join(check.first)}`")
    message = f"{prerequisite} has not passed since the last edit. The team's rule: {format_rule(rule)}"
    return AgentWarning(WarningKind.MISSING_STEP, message, id=warning_id)
