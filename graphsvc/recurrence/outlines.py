"""Reduces an episode to what clustering compares, so that a whole history can be clustered without loading it."""

import sys
from collections.abc import Hashable, Iterable, Sequence
from typing import cast

from msgspec import Struct
from msgspec.structs import astuple, replace

from graphsvc.domain.episodes import Episode
from graphsvc.domain.steps import Step, StepKind
from graphsvc.recurrence.episode_features import EpisodeFeatures, extract_features, extract_request, get_masked_request
from graphsvc.recurrence.traces import EDIT_FILES_ACTION, build_task_trace, split_at_edits

MAX_PREPARATION_ACTIONS = 2
"""The number of distinct commands, such as a checkout, that can run before the routine that starts a job."""


class StepShape(Struct, frozen=True, array_like=True, gc=False):
    """A step without its arguments, outcome and cost."""

    action: str
    kind: StepKind
    uses_shell: bool

    @property
    def is_local(self) -> bool:
        return self.uses_shell or self.kind in (StepKind.READ_LOCAL, StepKind.EDIT)


class StepSequence(Struct, frozen=True, array_like=True, gc=False):
    """The repeatable steps of an episode between two edits."""

    indexes: tuple[int, ...]
    """The index of each step in `Episode.steps`."""
    steps: tuple[StepShape, ...]


class EpisodeOutline(Struct, frozen=True, eq=False, array_like=True, gc=False):
    id: str
    session_id: str
    root_id: str
    step_count: int
    request: str
    request_id: str
    """The id under which the embedding of the request is stored."""
    features: EpisodeFeatures
    sequences: tuple[StepSequence, ...]
    task_steps: tuple[StepShape, ...]
    """The distinct steps of its task trace, in order of first use."""
    edited_files: tuple[str, ...]
    preparation_end: int
    """The index of the first edit, or of the first command beyond `MAX_PREPARATION_ACTIONS`."""

    @property
    def has_edits(self) -> bool:
        return any(step.action == EDIT_FILES_ACTION for step in self.task_steps)


class SessionOutline(Struct, frozen=True, array_like=True):
    started_at: float
    """0 if the log has no timestamps."""
    episodes: tuple[EpisodeOutline, ...]


class Run(Struct, frozen=True, eq=False, gc=False):
    """The outline of a trace."""

    episode: EpisodeOutline
    steps: tuple[StepShape, ...]
    indexes: tuple[int, ...] = ()
    """For a routine, the index of each step in `Episode.steps`. Empty for a task, which covers the whole episode."""

    @property
    def start(self) -> int:
        return self.indexes[0] if self.indexes else 0

    @property
    def actions(self) -> tuple[str, ...]:
        """Each action once, in order of first use."""
        return tuple(dict.fromkeys([step.action for step in self.steps]))


def count_sessions(runs: Iterable[Run]) -> int:
    """A fork or a subagent counts as its root session."""
    return len({run.episode.root_id for run in runs})


def build_task_run(episode: EpisodeOutline) -> Run:
    return Run(episode, episode.task_steps)


def build_session_outline(episodes: Sequence[Episode]) -> SessionOutline:
    started_at = next((episode.started_at for episode in episodes if episode.started_at), 0.0)
    return SessionOutline(started_at, tuple(map(_build_episode_outline, episodes)))


def _build_episode_outline(episode: Episode) -> EpisodeOutline:
    task_steps = build_task_trace(episode).steps
    edits = (step for step in task_steps if step.action == EDIT_FILES_ACTION)
    return EpisodeOutline(
        id=episode.id,
        session_id=episode.session_id,
        root_id=episode.root_id,
        step_count=len(episode.steps),
        request=extract_request(episode),
        request_id=get_masked_request(episode)[1],
        features=extract_features(episode),
        sequences=tuple(
            StepSequence(indexes, tuple([_get_shape(episode.steps[index]) for index in indexes]))
            for indexes in split_at_edits(episode)
        ),
        task_steps=tuple(dict.fromkeys(map(_get_shape, task_steps))),
        edited_files=tuple(sorted({access.entity.name for step in edits for access in step.entity_accesses})),
        preparation_end=_find_preparation_end(episode),
    )


def _get_shape(step: Step) -> StepShape:
    return StepShape(step.action, step.kind, step.command is not None)


def _find_preparation_end(episode: Episode) -> int:
    actions = set()
    for index, step in enumerate(episode.steps):
        if step.is_procedure_step and step.kind is StepKind.EXECUTE:
            actions.add(step.action)
        if step.is_edit or len(actions) > MAX_PREPARATION_ACTIONS:
            return index
    return len(episode.steps)


def list_episodes(sessions: Iterable[SessionOutline]) -> list[EpisodeOutline]:
    """Return the episodes of `sessions`, oldest session first. Equal values are interned, to save memory."""
    pool: dict[Hashable, Hashable] = {}

    def intern_items[Item: Hashable](items: tuple[Item, ...]) -> tuple[Item, ...]:
        if (interned := pool.get(items)) is None:
            interned = tuple([pool.setdefault(item, item) for item in items])
            pool[interned] = interned
        return cast("tuple[Item, ...]", interned)

    def intern_episode(episode: EpisodeOutline) -> EpisodeOutline:
        values = (intern_items(value) if isinstance(value, tuple) else value for value in astuple(episode.features))
        return replace(
            episode,
            session_id=sys.intern(episode.session_id),
            root_id=sys.intern(episode.root_id),
            features=EpisodeFeatures(*values),  # type: ignore[arg-type]
            sequences=tuple([StepSequence(item.indexes, intern_items(item.steps)) for item in episode.sequences]),
            task_steps=intern_items(episode.task_steps),
        )

    pairs = [(session.started_at, intern_episode(episode)) for session in sessions for episode in session.episodes]
    return [episode for _, episode in sorted(pairs, key=lambda pair: (pair[0], pair[1].session_id))]
