"""Lists the messages that a person sent in a session: prompts, and feedback on rejected calls."""

import re
from collections.abc import Iterator, Sequence
from enum import StrEnum

from msgspec import Struct

from graphsvc.domain.display import DISTILL_SKILL_NAME
from graphsvc.domain.episodes import AnalyzedTurn, Episode
from graphsvc.domain.ids import compute_content_id
from graphsvc.domain.sessions import Speaker
from graphsvc.domain.steps import StepKind

_DISTILLATION_CALL = re.compile(r"graphsvc distill (?:next|submit)|get_distillation_job|submit_distillation")


class MessagePosition(StrEnum):
    FIRST = "first"
    LATER = "later"
    AFTER_INTERRUPTION = "after_interruption"
    AFTER_REJECTION = "after_rejection"


class UserMessage(Struct, frozen=True):
    id: str
    """A hash of the session and turn ids, so it does not depend on the analyser's version."""
    text: str
    position: MessagePosition
    previous_reply: str
    """The agent's reply to the previous turn. Empty for feedback on a call."""
    sent_at: float | None


def is_distillation_turn(turn: AnalyzedTurn) -> bool:
    """Whether the agent answered distillation jobs in `turn`, so that what it wrote comes from graphsvc's output."""
    return (
        DISTILL_SKILL_NAME in turn.prompt
        or any(skill.endswith(DISTILL_SKILL_NAME) for skill in turn.skills)
        or any(step.kind is StepKind.NO_OP and _DISTILLATION_CALL.search(step.text) for step in turn.steps)
    )


def iterate_user_messages(episodes: Sequence[Episode]) -> Iterator[UserMessage]:
    """Yield the messages in the `episodes` of one session, in order."""
    position, previous_reply = MessagePosition.FIRST, ""
    for episode in episodes:
        for turn in episode.turns:
            if turn.speaker is Speaker.PERSON and turn.prompt and not is_distillation_turn(turn):
                message_id = compute_content_id("message", episode.session_id, turn.turn_id)
                yield UserMessage(message_id, turn.prompt, position, previous_reply, turn.started_at)
            for index, feedback in enumerate(turn.feedback):
                message_id = compute_content_id("message", episode.session_id, turn.turn_id, index)
                yield UserMessage(message_id, feedback, MessagePosition.AFTER_REJECTION, "", turn.started_at)
            position = MessagePosition.AFTER_INTERRUPTION if turn.interrupted else MessagePosition.LATER
            previous_reply = turn.reply
