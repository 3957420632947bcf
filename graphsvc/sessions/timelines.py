"""Builds the timeline of a session from its stored turns."""

from collections import defaultdict
from collections.abc import Sequence

import msgspec

from graphsvc.analysis.projects.workspace_paths import Workspace, get_session_workspace
from graphsvc.analysis.steps import analyze_turn
from graphsvc.domain.errors import NotFoundError
from graphsvc.domain.sessions import Call, Outcome, Session, Turn
from graphsvc.domain.steps import Step
from graphsvc.sessions.models import (
    SessionDetails,
    TimelineCall,
    TimelineTurn,
    TurnHeader,
    format_call_anchor,
    format_turn_anchor,
)
from graphsvc.usage.records import sum_turn_by_model


def find_turn_index(headers: Sequence[TurnHeader], start: str) -> int:
    """Return the index of the turn that `start` names: a turn's anchor, a call's anchor, or a number from 1."""
    for index, header in enumerate(headers):
        if start in (str(index + 1), format_turn_anchor(header.id)) or start.startswith(f"call-{header.id}-"):
            return index
    raise NotFoundError(
        f"`start` must be an anchor of this session or a turn's number from 1 to {len(headers)}, got {start[:80]!r}."
    )


def assign_subagents(
    headers: Sequence[TurnHeader], branches: Sequence[SessionDetails]
) -> dict[str, list[SessionDetails]]:
    """Return the subagents in `branches` by the node id of the latest turn that started before each.

    A subagent that cannot be ordered by time is assigned to the first turn.
    """
    subagents = defaultdict(list)
    for branch in branches:
        if branch.is_subagent and headers:
            time = branch.session.started_at
            earlier = [header for header in headers if time and header.started_at and header.started_at <= time]
            subagents[(earlier or headers[:1])[-1].id].append(branch)
    return subagents


def build_timeline_turn(
    session: Session, turn: Turn, header: TurnHeader, number: int, subagents: list[SessionDetails], *, is_branch: bool
) -> TimelineTurn:
    """`is_branch` is whether `session` has another session as its root."""
    workspace = get_session_workspace(session)
    steps_by_call = defaultdict(list)
    analyzed_turn = analyze_turn(session, turn, workspace)
    for step in analyzed_turn.steps:
        steps_by_call[step.call_index].append(step)
    calls = [
        TimelineCall(
            format_call_anchor(header.id, index),
            call,
            format_call(call, workspace),
            *summarize_outcome(call, steps_by_call[index]),
        )
        for index, call in enumerate(turn.calls)
    ]
    return TimelineTurn(
        anchor=format_turn_anchor(header.id),
        number=number,
        header=header,
        prompt=turn.prompt,
        speaker=turn.speaker,
        calls=calls,
        reply=turn.reply,
        skills=turn.skills,
        interrupted=turn.interrupted,
        is_copy=is_branch and not header.episode_id and bool(turn.prompt or turn.calls),
        subagents=subagents,
        usage_by_model=sum_turn_by_model(analyzed_turn),
    )


def format_call(call: Call, workspace: Workspace) -> str:
    """Return the shell line of `call`, or its tool, paths and arguments. Paths in the checkout are relative."""
    if call.command:
        return call.command
    paths = (workspace.get_relative_path(path, call.cwd or "") or path for path in call.paths)
    arguments = (
        f"{name}={value if isinstance(value, str) else msgspec.json.encode(value).decode()}"
        for name, value in call.arguments.items()
        if value is not False
    )
    return " ".join((call.tool, *paths, *arguments))


def summarize_outcome(call: Call, steps: Sequence[Step]) -> tuple[Outcome, str]:
    """Return the outcome of `call` and its error line, from its analysed `steps`."""
    error = next((step.error for step in steps if step.error), "")
    outcomes = {step.outcome for step in steps}
    if Outcome.FAILED in outcomes:
        return Outcome.FAILED, error
    # A search without a match has a non-zero exit status, but has not failed.
    return (Outcome.OK if outcomes == {Outcome.OK} else call.outcome), error
