"""Determines who wrote each prompt, and removes the context that clients add around the typed text.

Readers apply it to new sessions and analysis applies it to stored ones. It never adds, removes or renames a turn,
so a log that is imported again still merges with its stored turns.
"""

import re
from collections import Counter
from collections.abc import Iterable, Iterator

from msgspec.structs import replace

from graphsvc.domain.built_in_commands import LOCAL_COMMANDS, PROMPT_COMMANDS
from graphsvc.domain.sessions import Session, Speaker, Turn
from graphsvc.logs.claude import prompts as claude
from graphsvc.logs.codex import prompts as codex
from graphsvc.logs.content import remove_elements

MAX_REPLAY_SECONDS = 2.0

_CODING_AGENTS = ("claude-code", "codex", "gemini-cli", "opencode", "copilot-cli", "pi", "cursor")
_HARNESS_MESSAGE = re.compile(
    r"Tool loaded\.?\Z|Continue from where you left off\.\Z|Operation stopped by hook|Unknown (?:skill|slash command): "
    r"|(?:[A-Z][a-z]+)+(?::\S+)? (?:operation blocked by hook|hook (?:feedback|blocking error|stopped continuation)):"
    r"|Another language model started to solve this problem|(?:New Terminal Output|Current Terminal Screen):\n"
)
_GENERATED_REQUEST = re.compile(
    r"Implement the following plan:\s+#|PLEASE IMPLEMENT THIS PLAN:|A previous agent produced the plan below"
    r"|Generate a file named AGENTS\.md that serves as|<teammate-message\b"
)
_SUMMARY = re.compile(r"\A<state_snapshot>|</state_snapshot>\s*(?:```)?\Z")
_SUMMARY_REPLIES = ("Got it. Thanks for the additional context!",)
_SYSTEM_PROMPT = re.compile(r"You are (?:an?|the|[A-Z][\w-]*,) ")
_AGENT_DATA_DIRECTORY = re.compile(r"[/\\]\.(?:claude|codex|gemini)[\w-]*[/\\](?!.*worktrees)")
_CODEX_CONTEXT = re.compile(r"# [A-Z][^\n]*:\n|# (?:Files mentioned by the user|Context from my IDE)|<[a-z]+[-_][\w-]+")
_CODEX_REQUEST_HEADING = re.compile(r"^#{1,2} My request(?: for \w+)?:", re.MULTILINE)
_CODEX_DIFF_COMMENT = re.compile(r"^Comment:\n(.*?)(?=^#{1,2} |\Z)", re.MULTILINE | re.DOTALL)
_CODEX_INJECTIONS = ("# AGENTS.md instructions", "<environment_context>", "<user_instructions>", "<turn_aborted>")
_CONTEXT_ELEMENT = re.compile(
    r" {0,12}<(in-app-browser-context|external_codex_\w+|response-annotations|session_context|hook_context"
    r"|environment_details)[ >]"
)
_GEMINI_FILE_CONTENTS = "\n--- Content from referenced files ---"
_TASK_TEMPLATES = (
    ("\nTask Description:\n", "\nCurrent terminal state:\n"),
    ("- NEW TASK DESCRIPTION ---------------------\n", "\n--------------------- END OF NEW TASK DESCRIPTION"),
)
"""The delimiters of the task in the first message of Terminus and of OpenHands."""


def attribute_prompts(session: Session, *, is_scripted: bool = False) -> Session:
    """Return `session` with the prompt and speaker of each turn corrected.

    `is_scripted` is true if the log states that an SDK or a non-interactive command started the session.
    """
    turns = map(_attribute_turn, _clear_replayed_prompts(session.turns))
    session = replace(session, turns=tuple(turns))
    if not _is_automated(session, is_scripted):
        return session
    automated_turns = (
        replace(turn, speaker=Speaker.HARNESS) if turn.speaker is Speaker.PERSON else turn for turn in session.turns
    )
    return replace(session, turns=tuple(automated_turns))


def is_internal_session(session: Session) -> bool:
    """Whether an agent or a plugin started `session` for its own use, without naming a parent."""
    if session.parent_id or any(turn.speaker is Speaker.PERSON for turn in session.turns):
        return False
    prompted_turns = [turn for turn in session.turns if turn.prompt]
    if session.agent in ("codex", "gemini-cli") and any(turn.speaker is Speaker.AGENT for turn in prompted_turns):
        # A person starts a session from an approved plan. Every other agent-written prompt starts an internal thread.
        return not any(_GENERATED_REQUEST.match(turn.prompt) or turn.skills for turn in prompted_turns)
    if any(
        turn.speaker is Speaker.AGENT or turn.prompt.startswith(codex.SCHEDULED_PROMPT_PREFIX)
        for turn in prompted_turns
    ):
        return False
    has_calls = any(turn.calls for turn in session.turns)
    return bool(session.turns) and (not has_calls or (session.agent in _CODING_AGENTS and bool(prompted_turns)))


def _attribute_turn(turn: Turn) -> Turn:
    if turn.id.startswith(codex.IMPORTED_TURN_PREFIX):
        # Every imported thread numbers its turns from 1, so the origin identifies nothing.
        return replace(_clear_prompt(turn), origin=None)
    if turn.speaker is not Speaker.PERSON or not turn.prompt:
        return turn
    prompt = unwrap_prompt(turn.prompt)
    if not prompt or _HARNESS_MESSAGE.match(prompt):
        return _clear_prompt(turn)
    command, _, arguments = prompt[1:].partition(" ") if prompt.startswith("/") else ("", "", "")
    if command in LOCAL_COMMANDS and not (turn.calls or turn.reply):
        return replace(_clear_prompt(turn), skills=())
    if _GENERATED_REQUEST.match(prompt) or (command in PROMPT_COMMANDS and not arguments):
        return replace(turn, prompt=prompt, speaker=Speaker.AGENT)
    return turn if prompt == turn.prompt else replace(turn, prompt=prompt)


def _clear_prompt(turn: Turn) -> Turn:
    return replace(turn, prompt="", speaker=Speaker.HARNESS)


def _clear_replayed_prompts(turns: Iterable[Turn]) -> Iterator[Turn]:
    """Clear what Gemini CLI logs as prompts on compression: a summary, then the latest prompts under new ids."""
    typed_counts: Counter[str] = Counter()
    replayable_counts: Counter[str] = Counter()
    summary_time = 0.0
    for turn in turns:
        if turn.speaker is not Speaker.PERSON:
            yield turn
            continue
        if _SUMMARY.search(turn.prompt) or turn.reply in _SUMMARY_REPLIES:
            replayable_counts, summary_time = typed_counts.copy(), turn.started_at or 0
            yield _clear_prompt(turn)
            continue
        prompt = unwrap_prompt(turn.prompt) if replayable_counts else turn.prompt
        if replayable_counts[prompt] > 0 and (turn.started_at or 0) - summary_time <= MAX_REPLAY_SECONDS:
            replayable_counts[prompt] -= 1
            yield _clear_prompt(turn)
        else:
            typed_counts[prompt] += 1
            yield turn


def _is_automated(session: Session, is_scripted: bool) -> bool:
    """Whether a program ran `session`. A person's session can show any one signal, so two are required."""
    if session.agent not in _CODING_AGENTS:
        return False
    first_prompt = next((turn.prompt for turn in session.turns if turn.speaker is Speaker.PERSON), "")
    signals = (
        is_scripted,
        not any(turn.calls for turn in session.turns),
        _SYSTEM_PROMPT.match(first_prompt) is not None,
        _AGENT_DATA_DIRECTORY.search(session.cwd or "") is not None,
    )
    return sum(signals) >= 2


def unwrap_prompt(text: str) -> str:
    """Return the typed part of `text`, which is empty if the client wrote all of it."""
    text = text.strip()
    if text.startswith(_CODEX_INJECTIONS):
        text = codex.extract_prompt([text])
    if _CODEX_CONTEXT.match(text) and len(sections := _CODEX_REQUEST_HEADING.split(text)) > 1:
        text = "\n".join(part.strip() for part in [*_CODEX_DIFF_COMMENT.findall(sections[0]), sections[-1]])
    for opening, closing in _TASK_TEMPLATES:
        before, has_closing, _ = text.rpartition(closing)
        if has_closing and opening in before:
            text = before.partition(opening)[2]
    text = remove_elements(text.partition(_GEMINI_FILE_CONTENTS)[0], _CONTEXT_ELEMENT)
    prompt = claude.extract_prompt([text])
    return prompt.text if prompt else ""
