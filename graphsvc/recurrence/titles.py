"""Builds the title of a cluster: from its actions for a routine, and from a typical request for a task."""

import re
from collections.abc import Callable, Collection, Sequence
from itertools import pairwise

from graphsvc.analysis.follow_ups import is_request
from graphsvc.analysis.lookup_tables import get_word_set
from graphsvc.analysis.text_normalization import MASK, extract_terms, mask_values
from graphsvc.recurrence.action_classes import is_version_control
from graphsvc.recurrence.action_phrases import describe_action, format_title, join_with_and
from graphsvc.recurrence.models import ClusterStep

MAX_TITLE_LENGTH = 100
MIN_TITLE_STEPS = 3
STAGING_ACTION = "git add"

_GREETING_WORDS = get_word_set("english", "reactions") | get_word_set("english", "greetings")
_PREAMBLE_WORDS = _GREETING_WORDS | get_word_set("english", "request_prefixes")
_DATE_WORDS = get_word_set("english", "dates")
_SENTENCE_END = re.compile(r"(?<=[.!?:])\s+|\n+")
_CONSECUTIVE_MASKS = re.compile(f"{MASK}(?:[\\s,]*{MASK})+")


def build_routine_title(
    steps: Sequence[ClusterStep], runs: Sequence[Collection[str]], owned_actions: Collection[str]
) -> str:
    """Describe the main steps as a sentence, such as "Format, lint and test with make".

    Two actions that are never in the same item of `runs` are joined by "or"."""
    run_indexes = {step.action: {index for index, run in enumerate(runs) if step.action in run} for step in steps}
    actions = _select_main_actions(steps, owned_actions, lambda action: len(run_indexes[action]) / len(runs))
    if title := _list_subcommands(actions):
        return _truncate_title(title)
    action_by_phrase: dict[str, str] = {}
    programs: dict[str, None] = {}
    for action in actions:
        phrase, program = describe_action(action)
        action_by_phrase.setdefault(phrase, action)
        if program and (action in owned_actions or not is_version_control(action)):
            programs[program] = None
    phrases = _remove_repeated_words(list(action_by_phrase))
    clauses = phrases[:1]
    for phrase, (previous_action, action) in zip(phrases[1:], pairwise(action_by_phrase.values()), strict=True):
        if run_indexes[previous_action] & run_indexes[action]:
            clauses.append(phrase)
        else:
            clauses[-1] += f" or {phrase}"
    return _truncate_title(format_title(clauses, programs))


def _list_subcommands(actions: Sequence[str]) -> str | None:
    """Return "Run tracker list, ready and search" for subcommands of one program, if one of them is not a verb."""
    programs, _, subcommands = zip(*(action.partition(" ") for action in actions), strict=True)
    if len(set(programs)) == 1 and all(subcommands) and any(describe_action(a)[0] == f"run {a}" for a in actions):
        return f"Run {programs[0]} {join_with_and(subcommands)}"
    return None


def _select_main_actions(
    steps: Sequence[ClusterStep], owned_actions: Collection[str], get_run_share: Callable[[str], float]
) -> list[str]:
    """Return in order the required actions, and the most frequent optional ones until there are `MIN_TITLE_STEPS`.

    An optional action that is not in `owned_actions` must be in most runs. Staging is implied, so it is left out."""
    steps = [step for step in steps if step.action != STAGING_ACTION] or steps
    selected = [step.action for step in steps if not step.optional]
    optional = [
        step.action
        for step in steps
        if step.optional and (step.action in owned_actions or get_run_share(step.action) > 0.5)
    ]
    optional.sort(key=lambda action: (action not in owned_actions, -get_run_share(action)))
    selected += optional[: max(MIN_TITLE_STEPS - len(selected), 0)]
    return [step.action for step in steps if step.action in selected] or [step.action for step in steps]


def _remove_repeated_words(phrases: Sequence[str]) -> list[str]:
    """Shorten "list PR, view PR" to "list, view PR", and "read tags, read logs" to "read tags, logs"."""
    shortened_phrases = list(phrases)
    for index, (phrase, next_phrase) in enumerate(pairwise(phrases)):
        (verb, _, target), (next_verb, _, next_target) = phrase.partition(" "), next_phrase.partition(" ")
        if target and target == next_target and shortened_phrases[index] == phrase:
            shortened_phrases[index] = verb
        elif verb == next_verb and target and next_target:
            shortened_phrases[index + 1] = next_target
    return shortened_phrases


def is_descriptive(task_title: str) -> bool:
    """Return False for a title that does not say what is done, such as "Can you take a look at …"."""
    return task_title.startswith("/") or is_request(_split_words(task_title)) or len(extract_terms(task_title)) > 1


def build_task_title(request: str, common_terms: Collection[str], argument_terms: Collection[str]) -> str:
    """Return the sentence of `request` that best matches `common_terms`, with its greeting removed.

    Values and dates are masked, and so are the `argument_terms` that are not in `common_terms`."""
    sentence = _select_sentence(request, common_terms)
    variable_terms = set(argument_terms).difference(common_terms)
    words = [
        MASK if not _DATE_WORDS.isdisjoint(_split_words(word)) or extract_terms(word) & variable_terms else word
        for word in sentence.lstrip("#*->• ").split()
    ]
    skipped_words = _PREAMBLE_WORDS if is_request(_split_words(sentence)) else _GREETING_WORDS
    while len(words) > 1 and words[0] != MASK and skipped_words.issuperset(_split_words(words[0])):
        del words[0]
    if len(words) > 1 and _split_words(words[-1]) == ["please"]:
        del words[-1]
    title = _truncate_title(_CONSECUTIVE_MASKS.sub(MASK, " ".join(words)).rstrip(".?!:, "))
    return title[:1].upper() + title[1:]


def _select_sentence(request: str, common_terms: Collection[str]) -> str:
    """Return one masked sentence, preferring an early one that asks for something and has most of `common_terms`."""
    sentences = [sentence for sentence in _SENTENCE_END.split(mask_values(request)) if extract_terms(sentence)]
    matching = [sentence for sentence in sentences if not extract_terms(sentence).isdisjoint(common_terms)]
    candidates = matching or sentences or [""]
    requests = [sentence for sentence in candidates[:3] if is_request(_split_words(sentence))] or candidates[:1]
    return max(requests, key=lambda sentence: len(extract_terms(sentence).intersection(common_terms)))


def _truncate_title(title: str) -> str:
    if len(title) <= MAX_TITLE_LENGTH:
        return title
    prefix = title[:MAX_TITLE_LENGTH]
    whole_words = prefix.rpartition(" ")[0] or prefix
    return whole_words.rstrip(f" {MASK}") + f" {MASK}"


def _split_words(text: str) -> list[str]:
    return re.findall(r"\w+", text.lower())
