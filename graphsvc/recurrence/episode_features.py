"""Extracts the sets of terms by which episodes are compared for task clustering."""

from itertools import takewhile

from msgspec import Struct
from msgspec.structs import replace

from graphsvc.analysis.follow_ups import MAX_ACKNOWLEDGEMENT_WORDS, is_acknowledgement
from graphsvc.analysis.text_normalization import extract_terms, mask_values
from graphsvc.domain.episodes import Episode
from graphsvc.domain.ids import compute_content_id
from graphsvc.domain.memoization import memoize_weakly
from graphsvc.domain.sessions import Speaker
from graphsvc.recurrence.traces import is_repeatable

MAX_ARGUMENT_LENGTH = 60
MAX_TURNS = 30
MAX_INITIAL_ACKNOWLEDGEMENT_WORDS = 2
"""The first prompt of a session answers nothing, so only the shortest, such as "continue", are not requests."""


class EpisodeFeatures(Struct, frozen=True, array_like=True, cache_hash=True, gc=False):
    """Each tuple is a sorted set."""

    request_terms: tuple[str, ...]
    """The word stems of the masked request. An episode with none belongs to no task."""
    argument_terms: tuple[str, ...]
    """The request terms that also occur in an argument of a call."""
    has_arguments: bool
    is_local: bool
    """Whether any step works on the local machine."""
    initial_actions: tuple[str, ...]
    """The actions before the first edit. They depend on the request; the checks and commits after an edit do not."""
    user_terms: tuple[str, ...]
    """The terms of all prompts. Set only for a dialogue: several turns and no local step."""
    agent_terms: tuple[str, ...]
    """The terms of all replies but the last. Set only for a dialogue."""
    embedding_terms: tuple[str, ...] = ()


@memoize_weakly
def extract_request(episode: Episode) -> str:
    """Return the first prompt from a person that has a term, which a greeting does not, and is no acknowledgement.

    Return "" if there is none, or if another agent started the episode."""
    if episode.turns[0].speaker is Speaker.AGENT:
        return ""
    requests = (
        turn.prompt
        for index, turn in enumerate(episode.turns[:MAX_TURNS])
        if turn.speaker is Speaker.PERSON
        and extract_terms(mask_values(turn.prompt))
        and not is_acknowledgement(turn, MAX_ACKNOWLEDGEMENT_WORDS if index else MAX_INITIAL_ACKNOWLEDGEMENT_WORDS)
    )
    return next(requests, "")


def get_masked_request(episode: Episode) -> tuple[str, str]:
    """Return the request with its values masked, and the id under which its embedding is stored."""
    masked_request = mask_values(extract_request(episode))
    return masked_request, compute_content_id(masked_request)


def add_embedding(features: EpisodeFeatures, code: tuple[int, ...]) -> EpisodeFeatures:
    return replace(features, embedding_terms=tuple(sorted(set(map(str, code)))))


def extract_features(episode: Episode) -> EpisodeFeatures:
    arguments = (value for step in episode.steps if step.is_procedure_step for _, value in step.arguments)
    value_terms = extract_terms(" ".join(value for value in arguments if len(value) <= MAX_ARGUMENT_LENGTH))
    masked_request = mask_values(extract_request(episode))
    request_terms = extract_terms(masked_request)
    is_local = any(step.is_local for step in episode.steps)
    initial_steps = takewhile(lambda step: not step.is_edit, episode.steps)
    initial_actions = frozenset(step.action for step in initial_steps if is_repeatable(step))

    user_terms = agent_terms = frozenset[str]()
    turns = episode.turns[:MAX_TURNS]
    if len(turns) > 1 and not is_local:
        user_terms = user_terms.union(*(extract_terms(mask_values(turn.prompt)) for turn in turns)) - value_terms
        agent_terms = agent_terms.union(*(extract_terms(mask_values(turn.reply)) for turn in turns[:-1])) - value_terms

    if len(request_terms) == 1 and is_local and not masked_request.startswith("/"):
        # One term, as in "Fix …", identifies a task only together with the initial actions.
        request_terms = request_terms | initial_actions if initial_actions else frozenset()
    return EpisodeFeatures(
        request_terms=tuple(sorted(request_terms)),
        argument_terms=tuple(sorted(request_terms & value_terms)),
        has_arguments=bool(value_terms),
        is_local=is_local,
        initial_actions=tuple(sorted(initial_actions)),
        user_terms=tuple(sorted(user_terms)),
        agent_terms=tuple(sorted(agent_terms)),
    )
