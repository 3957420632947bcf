"""Computes each target's prerequisites from the explicit, static pattern, pattern and suffix rules of a Makefile."""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

from graphsvc.manifests.located_documents import LocatedString
from graphsvc.manifests.make.text_functions import match_stem, partition_outside_references
from graphsvc.manifests.make.variables import Variables
from graphsvc.manifests.make.working_directory import WorkingDirectory, is_wildcard

MAX_PATTERN_CHAIN = 3

_SPECIAL_TARGET = re.compile(r"\.[A-Z_]+")
_SUFFIX_RULE = re.compile(r"(\.[\w+]+)(\.[\w+]+)")
_DEFAULT_SUFFIXES = (
    *(".o", ".a", ".c", ".cc", ".C", ".cpp", ".s", ".S"),
    *(".f", ".F", ".y", ".l", ".m", ".h", ".sh", ".tex"),
)


@dataclass
class Rule:
    targets: list[str]
    prerequisites: LocatedString
    static_pattern: str | None
    """The target pattern of a static pattern rule."""
    has_second_expansion: bool
    has_recipe: bool


class RuleSet:
    def __init__(self, rules: list[Rule], variables: Variables, directory: WorkingDirectory) -> None:
        self._variables = variables
        self._directory = directory
        self._prerequisites: dict[str, list[LocatedString]] = defaultdict(list)
        self._pattern_rules: list[tuple[str, Rule]] = []
        self._targets_with_recipe: set[str] = set()
        suffixes = {word for rule in rules if ".SUFFIXES" in rule.targets for word in rule.prerequisites.split()}
        suffixes.update(_DEFAULT_SUFFIXES)
        for rule in rules:
            for target in rule.targets:
                self._add_rule(target, rule, suffixes)
        self._phony = set(self._prerequisites[".PHONY"])
        self._prerequisites = {
            target: prerequisites
            for target, prerequisites in self._prerequisites.items()
            if not _SPECIAL_TARGET.fullmatch(target)
        }
        self._mentioned = {
            *self._prerequisites,
            *(prerequisite for prerequisites in self._prerequisites.values() for prerequisite in prerequisites),
        }

    def iter_prerequisites(self) -> Iterator[tuple[str, list[LocatedString]]]:
        """Yield each name that the rules mention or imply, with its explicit and implicit prerequisites."""
        queue = [(name, MAX_PATTERN_CHAIN) for name in sorted(self._mentioned)]
        seen = set(self._mentioned)
        for name, remaining_depth in queue:
            implicit = (
                []
                if name in self._targets_with_recipe or name in self._phony
                else self._find_implicit_prerequisites(name, remaining_depth) or []
            )
            yield name, self._prerequisites.get(name, []) + implicit
            queue += [(prerequisite, remaining_depth - 1) for prerequisite in implicit if prerequisite not in seen]
            seen.update(implicit)

    def is_source_file(self, name: str) -> bool:
        """Whether `name` is not the target of an explicit rule, nor of make's built-in rules for object files."""
        return not (name in self._prerequisites or name in self._phony or name.endswith(".o"))

    def _add_rule(self, target: str, rule: Rule, suffixes: set[str]) -> None:
        if (suffix_rule := _SUFFIX_RULE.fullmatch(target)) and suffixes.issuperset(suffix_rule.groups()):
            source = rule.prerequisites.replace_value(f"%{suffix_rule[1]}")
            self._pattern_rules.append((f"%{suffix_rule[2]}", Rule([], source, None, False, True)))
        elif "%" in target:
            # A match-anything rule such as `%: force` is ignored unless a prerequisite uses the stem.
            if rule.has_recipe and (target != "%" or "%" in rule.prerequisites):
                self._pattern_rules.append((target, rule))
        else:
            stem = match_stem(rule.static_pattern, target) if rule.static_pattern else None
            self._prerequisites[target] += (
                self._expand_prerequisites(rule, target, stem) if stem is not None or not rule.static_pattern else []
            )
            if rule.has_recipe:
                self._targets_with_recipe.add(target)

    def _expand_prerequisites(self, rule: Rule, target: str, stem: str | None, prefix: str = "") -> list[LocatedString]:
        """Return the prerequisites of `rule` for `target`, with `%` replaced by `stem` and `prefix` prepended to
        such names.
        """
        text: str = rule.prerequisites
        self._variables.consume_budget(len(text))
        if rule.has_second_expansion and "$" in text:
            target_directory, _, name = target.rpartition("/")
            with self._variables.bind_temporarily(
                {"@": target, "*": prefix + (stem or ""), "@D": target_directory or ".", "@F": name}
            ):
                text = self._variables.expand(text if stem is None else text.replace("%", stem))
        words = expand_file_names(text.replace("|", " "), self._directory)
        if stem is not None:
            words = [prefix + word.replace("%", stem, 1) if "%" in word else word for word in words]
        return [rule.prerequisites.replace_value(word) for word in words if word != ".WAIT"]

    def _find_implicit_prerequisites(self, target: str, remaining_depth: int) -> list[LocatedString] | None:
        """Return the prerequisites of the pattern rule that make would choose for `target`, or None if none applies.

        The shortest stem wins, and a rule whose prerequisites are available beats one that needs a chain of
        rules.
        """
        candidates = []
        for pattern, rule in self._pattern_rules if remaining_depth else ():
            self._variables.consume_budget(0)
            if pattern == "%" and remaining_depth < MAX_PATTERN_CHAIN:
                continue
            prefix = "" if "/" in pattern else target[: target.rfind("/") + 1]
            if stem := match_stem(pattern, target.removeprefix(prefix)):
                candidates.append((len(prefix + stem), self._expand_prerequisites(rule, target, stem, prefix)))
        alternatives = [prerequisites for _, prerequisites in sorted(candidates, key=lambda candidate: candidate[0])]
        for prerequisites in alternatives:
            if all(map(self._is_available, prerequisites)):
                return prerequisites
        for prerequisites in alternatives:
            if all(
                self._is_available(prerequisite)
                or self._find_implicit_prerequisites(prerequisite, remaining_depth - 1) is not None
                for prerequisite in prerequisites
            ):
                return prerequisites
        return None

    def _is_available(self, name: str) -> bool:
        return name in self._mentioned or self._directory.has_file(name)


def expand_file_names(text: str, directory: WorkingDirectory) -> list[str]:
    """Split `text` into file names, expanding wildcards and removing escapes and a leading `./`."""
    words = [re.sub(r"\\([ :#])", r"\1", word) for word in re.findall(r"(?:\\ |\S)+", text)]
    names = [name for word in words for name in (is_wildcard(word) and directory.expand_wildcard(word)) or [word]]
    return [re.sub(r"^(\./+)+(?=.)", "", name) for name in names]


def split_rule(text: str) -> tuple[str, str | None, str] | None:
    """Split an expanded line into targets, static pattern and prerequisites. Return None if it has no colon."""
    targets, colon, rest = partition_outside_references(text, ":")
    first, second_colon, prerequisites = partition_outside_references(rest.removeprefix(":"), ":")
    if not colon:
        return None
    targets = targets.rstrip().removesuffix("&")
    return (targets, first.strip(), prerequisites) if second_colon else (targets, None, first)
