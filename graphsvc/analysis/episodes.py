"""Splits a session into episodes. An episode is one request and the follow-up turns that continue it."""

from collections.abc import Iterable, Sequence

from msgspec.structs import replace

from graphsvc.analysis.costs import remove_copied_requests
from graphsvc.analysis.follow_ups import is_follow_up
from graphsvc.analysis.session_lineage import scope_call_key
from graphsvc.analysis.sessions import AnalyzedSession
from graphsvc.analysis.typed_text import remove_pastes
from graphsvc.analysis.verdicts import infer_episode_verdict
from graphsvc.domain.episodes import AnalyzedTurn, Episode, Verdict
from graphsvc.domain.ids import compute_content_id
from graphsvc.domain.paths import get_account_name, infer_platform
from graphsvc.domain.sessions import Session, Speaker
from graphsvc.domain.steps import Step


def build_episodes(
    session: AnalyzedSession, root_id: str, project: str, copied_keys: frozenset[str]
) -> tuple[Episode, ...]:
    """Return the episodes of `session`, without the turns and calls in `copied_keys`, which it has from a relative."""
    header = session.header
    original_turns = _remove_copies(session, copied_keys) if copied_keys else session.turns
    episodes = []
    for turns in _group_turns(map(_remove_pasted_text, original_turns)):
        steps = join_steps(turns)
        episodes.append(
            Episode(
                id=compute_content_id(header.id, turns[0].turn_id),
                session_id=header.id,
                root_id=root_id,
                project=project,
                machine=header.machine or "",
                account=get_account_name(header.cwd or "") or "",
                platform=infer_platform(header.cwd or ""),
                turns=tuple(turns),
                steps=steps,
                verdict=_get_verdict(header, turns[-1], steps),
            )
        )
    return tuple(episodes)


def _get_verdict(header: Session, last_turn: AnalyzedTurn, steps: Sequence[Step]) -> Verdict:
    if header.success is not None:
        return Verdict.SUCCESS if header.success else Verdict.FAILURE
    return Verdict.UNKNOWN if last_turn.interrupted else infer_episode_verdict(steps)


def _remove_copies(session: AnalyzedSession, copied_keys: frozenset[str]) -> list[AnalyzedTurn]:
    """Drop the copied turns. A copied turn with new calls is kept, with the steps of those calls only.

    The cost of new requests without calls moves to the last turn that is kept, so that no copied prompt recurs.
    """
    turns, reply_turns = [], []
    for turn in session.turns:
        copied_indexes = {
            index
            for index, key in enumerate(turn.call_keys)
            if key in copied_keys or scope_call_key(key, session.header.id, turn) in copied_keys
        }
        original = remove_copied_requests(turn, copied_indexes, copied_keys)
        if original is turn or original.steps:
            turns.append(original)
        elif original.requests:
            reply_turns.append(original)
    if not turns and reply_turns:
        turns.append(reply_turns.pop())
    for turn in reply_turns:
        turns[-1] = replace(
            turns[-1], requests=turns[-1].requests + turn.requests, tokens=turns[-1].tokens + turn.tokens
        )
    return turns


def _remove_pasted_text(turn: AnalyzedTurn) -> AnalyzedTurn:
    """A prompt that is only a paste can still start an episode, so it keeps its text and changes its speaker."""
    if turn.speaker is not Speaker.PERSON or (typed_text := remove_pastes(turn.prompt)) == turn.prompt.strip():
        return turn
    if not typed_text:
        return replace(turn, speaker=Speaker.AGENT)
    return replace(turn, prompt=typed_text, full_prompt=turn.prompt)


def _group_turns(turns: Iterable[AnalyzedTurn]) -> list[list[AnalyzedTurn]]:
    """Return the turns of each episode. Empty turns at the start of the session are dropped."""
    groups: list[list[AnalyzedTurn]] = []
    for turn in turns:
        if groups and is_follow_up(groups[-1], turn):
            groups[-1].append(turn)
        elif groups or turn.prompt or turn.steps or turn.tokens or turn.skills:
            groups.append([turn])
    return groups


def join_steps(turns: Sequence[AnalyzedTurn]) -> tuple[Step, ...]:
    """Join the steps of `turns`, renumbering `call_index` so that it increases across turns."""
    steps = list(turns[0].steps)
    for turn in turns[1:]:
        offset = steps[-1].call_index + 1 if steps else 0
        steps += [replace(step, call_index=step.call_index + offset) for step in turn.steps]
    return tuple(steps)
