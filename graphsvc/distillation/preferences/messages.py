"""Reduces a session to the messages that are worth a model's time: the typed text, clipped, with a priority."""

import re
from collections.abc import Iterator, Sequence

from msgspec import Struct

from graphsvc.analysis.follow_ups import extract_question
from graphsvc.analysis.text_normalization import count_words
from graphsvc.analysis.typed_text import mask_quoted_text, remove_pastes
from graphsvc.analysis.user_messages import MessagePosition, UserMessage, iterate_user_messages
from graphsvc.domain.episodes import Episode
from graphsvc.domain.ids import compute_content_id
from graphsvc.domain.ranking import format_rank_key
from graphsvc.safety.injection import is_injected_request

GAP = "[…]"
MIN_WORDS, MIN_BYTES = 2, 10
HEAD_LENGTH, TAIL_LENGTH = 1000, 500
SHORT_MESSAGE_LENGTH = 300
MAX_ANSWER_LENGTH, MAX_QUESTION_LENGTH = 120, 140
MIN_ECHO_LENGTH = 40

_OUTPUT_LINE = re.compile(
    r"""\s*(?:[>|│⎿⏺●✓✔✗✘]|@@[ ]|\+\+\+[ ]|at[ ]\S+[ ]?\(|File[ ]"|\[?\d{4}[-/]\d\d[-/]\d\d[T ]\d|\[?\d\d:\d\d:\d\d)
      | \S+\.\w+:\d+:\d+ | (?:\s{4}|\t).*[;{}(),]\s*$ | \W*$""",
    re.VERBOSE,
)
_GAPS = re.compile(rf"{re.escape(GAP)}(?:\s*{re.escape(GAP)})+")
# These only order the messages. One without them is still offered.
_CORRECTION_CUE = re.compile(
    r"(?i)\b(?:always|never|don['’]?t|do not|instead|should(?:n['’]?t)?|must|make sure|remember|forg[eo]t|again|stop"
    r"|prefer|rather|why|before|first|also|did you|we (?:use|only|need))\b"
)
_POSITION_SCORES = {
    MessagePosition.FIRST: 0,
    MessagePosition.LATER: 1,
    MessagePosition.AFTER_INTERRUPTION: 2,
    MessagePosition.AFTER_REJECTION: 2,
}
_POSITION_CONTEXTS = {
    MessagePosition.AFTER_INTERRUPTION: "interrupting the agent",
    MessagePosition.AFTER_REJECTION: "rejecting a call",
}


class Message(Struct, frozen=True):
    id: str
    session_id: str
    root_id: str
    project: str
    text: str
    """The typed lines, with `GAP` in place of pasted or clipped text."""
    context: str = ""
    sent_at: float | None = None
    priority: int = 0

    @property
    def text_key(self) -> str:
        """Equal for messages that differ only in case and spacing."""
        return compute_content_id(self.text.casefold().split())

    @property
    def rank(self) -> str:
        """The sort key: highest `priority` first, then newest first."""
        return format_rank_key((self.priority, int(self.sent_at or 0)), self.id, widths=(1, 11))


def extract_messages(episodes: Sequence[Episode]) -> list[Message]:
    """Return the messages in the `episodes` of one session, without acknowledgements and exact repetitions."""
    messages: dict[str, Message] = {}
    for message in iterate_user_messages(episodes):
        text = _extract_typed_text(message)
        words = text.replace(GAP, "")
        if text not in messages and count_words(words) >= MIN_WORDS and len(words.strip().encode()) >= MIN_BYTES:
            session = episodes[0]
            is_short, has_cue = len(text) <= SHORT_MESSAGE_LENGTH, bool(_CORRECTION_CUE.search(text))
            priority = _POSITION_SCORES[message.position] + is_short + 2 * has_cue
            context = _describe_context(message, text)
            messages[text] = Message(
                message.id,
                session.session_id,
                session.root_id,
                session.project,
                text,
                context,
                message.sent_at,
                priority,
            )
    return list(messages.values())


def format_message_text(message: Message) -> str:
    """Return the text that a job shows and an answer may quote: one printable line, without prompt injections."""
    text = " ".join(GAP if is_injected_request(line) else line for line in message.text.splitlines())
    printable = "".join(character if character.isprintable() else " " for character in text)
    return _GAPS.sub(GAP, " ".join(printable.split()))


def _extract_typed_text(message: UserMessage) -> str:
    text = _GAPS.sub(GAP, "\n".join(_iterate_typed_lines(message)))
    if len(text) <= HEAD_LENGTH + TAIL_LENGTH:
        return text
    return f"{text[:HEAD_LENGTH]} {GAP} {text[-TAIL_LENGTH:]}"


def _iterate_typed_lines(message: UserMessage) -> Iterator[str]:
    for line in mask_quoted_text(remove_pastes(message.text), f" {GAP} ").splitlines():
        if stripped := line.strip():
            is_echo = len(stripped) >= MIN_ECHO_LENGTH and stripped in message.previous_reply
            yield GAP if is_echo or _OUTPUT_LINE.match(line) else stripped


def _describe_context(message: UserMessage, text: str) -> str:
    question = extract_question(message.previous_reply) if len(text) <= MAX_ANSWER_LENGTH else ""
    # A question mark in a URL ends no question.
    if question and "/" not in question:
        return f"the agent asked: {question[-MAX_QUESTION_LENGTH:]}"
    return _POSITION_CONTEXTS.get(message.position, "")
