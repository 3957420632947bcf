"""Writes a procedure's title, name and trigger from its steps. No request is quoted."""

import re

from graphsvc.analysis.lookup_tables import get_word_set
from graphsvc.analysis.text_normalization import extract_terms
from graphsvc.recurrence.action_classes import find_check_verb, get_program
from graphsvc.recurrence.action_phrases import describe_action, format_title, join_with_and
from graphsvc.recurrence.models import Cluster
from graphsvc.safety.randomness import replace_random_values
from graphsvc.skills.compiler.action_types import BRANCH_SUFFIX, find_phrase, is_check
from graphsvc.skills.compiler.parameters import build_slug
from graphsvc.skills.compiler.procedures import Procedure

MAX_NAME_LENGTH = 48
MAX_PHRASES, MAX_KEYWORDS = 4, 4

_NAME_STOP_WORDS = get_word_set("english", "name_stop_words") | {"with", "using"}


def build_title(procedure: Procedure) -> str:
    """Return, for example, `Format, lint and test with mise` or `Start the services and migrate the database`."""
    labels = [step.label for step in procedure.default_steps if find_phrase(step.label) != ""]
    programs = list(dict.fromkeys(map(get_program, labels)))
    phrases = {label: _describe_step(label, names_program=len(programs) > 1) for label in labels}
    if len(set(phrases.values())) > MAX_PHRASES and sum(map(is_check, labels)) > 1:
        phrases = {label: "run the checks" if is_check(label) else phrase for label, phrase in phrases.items()}
    distinct = list(dict.fromkeys(phrases.values()))
    main_phrases = [*distinct[: MAX_PHRASES - 1], *distinct[MAX_PHRASES - 1 :][-1:]]
    names_programs = len(programs) == 1 or all(map(is_check, labels))
    return replace_random_values(format_title(main_phrases, programs if names_programs else ()), "…")


def build_trigger(procedure: Procedure, cluster: Cluster, title: str) -> str:
    """Say when to use the procedure, and which commands it replaces."""
    labels = [step.label for step in procedure.default_steps if not step.is_edit]
    location = f" in {min(procedure.projects)}" if len(procedure.projects) == 1 else ""
    keywords = [word for word in re.findall(r"\w+", cluster.title) if extract_terms(word) & set(cluster.request_terms)]
    if all(map(is_check, labels)):
        situation = f"after changing code{location}, before committing or reporting that the work is done"
    else:
        situation = f"when you need to {title[:1].lower()}{title[1:]}{location}"
    if keywords:
        situation += (
            f", or when a request is about: {', '.join(list(dict.fromkeys(map(str.lower, keywords)))[:MAX_KEYWORDS])}"
        )
    commands = join_with_and(
        dict.fromkeys(label.removesuffix(BRANCH_SUFFIX).removesuffix(" (write)") for label in labels)
    )
    return replace_random_values(f"Use {situation}. It runs {commands}.", "…")


def propose_name(title: str) -> str:
    """Return a valid skill name of the distinct, significant words of `title`. A single program comes first."""
    title = re.sub(r"^(.*) with (\S+)$", r"\2 \1", title)
    words = build_slug(replace_random_values(title, ""), 200).split("-")
    name = build_slug(
        " ".join(dict.fromkeys(word for word in words if word not in _NAME_STOP_WORDS)), MAX_NAME_LENGTH + 1
    )
    return (name.rpartition("-")[0] if len(name) > MAX_NAME_LENGTH else name) or "procedure"


def _describe_step(label: str, *, names_program: bool) -> str:
    """Return a verb phrase. With `names_program`, a verb that has no object is followed by its program."""
    if phrase := find_phrase(label) or find_check_verb(label):
        return phrase
    phrase, program = describe_action(label)
    return f"{phrase} using {program}" if program and names_program and " " not in phrase else phrase
