"""Shows what successful commands printed, since a command can exit with 0 and have no effect."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence

from graphsvc.distillation.commands import is_usable
from graphsvc.distillation.prompts import format_log_line
from graphsvc.domain.episodes import Episode
from graphsvc.domain.steps import Step, StepKind
from graphsvc.safety import redact
from graphsvc.safety.injection import is_injection

MAX_ACTION_LENGTH, MAX_OUTPUT_LENGTH = 50, 130

_VARIABLE_WORD = re.compile(r"\S*[\d/]\S*")


def format_typical_outputs(samples: Iterable[tuple[Episode, Sequence[Step]]]) -> Iterator[str]:
    """Yield the output of most root sessions for each action that changes something, the commonest action first."""
    roots: dict[str, dict[str, set[str]]] = defaultdict(lambda: defaultdict(set))
    examples: dict[tuple[str, str], str] = {}
    for episode, steps in samples:
        # The commands of one call share its output, which after a local read includes file contents.
        read_calls = {step.call_index for step in episode.steps if _prints_local_data(step)}
        for step in steps:
            if step.kind is StepKind.EXECUTE and is_usable(step) and step.call_index not in read_calls:
                pattern = " ".join(_VARIABLE_WORD.sub("", step.output_excerpt).split())
                roots[step.action][pattern].add(episode.root_id)
                examples.setdefault((step.action, pattern), step.output_excerpt)
    totals = {action: len(set().union(*patterns.values())) for action, patterns in roots.items()}
    for action in sorted(totals, key=lambda action: -totals[action]):
        pattern, root_ids = max(roots[action].items(), key=lambda item: len(item[1]))
        if output := _format_output(examples[action, pattern]):
            yield f"{format_log_line(action, MAX_ACTION_LENGTH)} PRINTED ({len(root_ids)}/{totals[action]}) {output}"


def _prints_local_data(step: Step) -> bool:
    """Return whether `step` is a local read, other than a pipeline filter or a command substitution."""
    return step.kind is StepKind.READ_LOCAL and not (step.command and step.command.operator in ("|", "$"))


def _format_output(output: str) -> str:
    """Return the start and end of `output` as one line, or an empty string if it is a prompt injection."""
    line = " ".join(redact(output).split())
    if is_injection(output) or is_injection(line):
        return ""
    if len(line) > MAX_OUTPUT_LENGTH:
        edge_length = MAX_OUTPUT_LENGTH // 2 - 2
        line = f"{line[:edge_length]} … {line[-edge_length:]}"
    return format_log_line(line, MAX_OUTPUT_LENGTH)
