"""Classifies a turn as a follow-up to the current episode or as a new request."""

import re
from collections.abc import Sequence

from graphsvc.analysis.lookup_tables import get_phrases, get_word_set
from graphsvc.analysis.text_normalization import count_words, extract_terms
from graphsvc.domain.episodes import AnalyzedTurn
from graphsvc.domain.sessions import Outcome, Speaker

PROMPT_PREFIX_LENGTH = 300
REPLY_SUFFIX_LENGTH = 300
RECENT_TURN_COUNT = 10
MAX_ACKNOWLEDGEMENT_WORDS = 4
MAX_ACKNOWLEDGEMENT_LENGTH = 60

_REACTIONS = get_word_set("english", "reactions")
_CONTINUATIONS = get_word_set("english", "continuations")
_IMPERATIVES = get_word_set("english", "imperatives")
_ANSWERS = get_word_set("english", "answers")
_REQUEST_PREFIXES = get_word_set("english", "request_prefixes") | get_word_set("english", "greetings") | _REACTIONS
_OPEN_OFFERS = get_phrases("english", "open_offers")
_INPUT_REQUESTS = get_phrases("english", "input_requests")
_YES_NO_QUESTIONS = get_phrases("english", "yes_no_questions")
_SENTENCE = re.compile(r"(?:[^.!?？\n]|\.(?=\S))+[?？]?")
_VALUE_CHARACTER = re.compile(r"[`/@]|\w\.\w")
_WORD = re.compile(r"[^\W_]+")


def is_follow_up(episode_turns: Sequence[AnalyzedTurn], turn: AnalyzedTurn) -> bool:
    """Return whether `turn` continues the episode that consists of `episode_turns` so far."""
    if turn.speaker is Speaker.HARNESS or not turn.prompt:
        return True
    if turn.prompt.startswith("/") and turn.skills:
        return not turn.steps
    previous_turn, prompt = episode_turns[-1], turn.prompt[:PROMPT_PREFIX_LENGTH]
    prompt_words, prompt_terms = _WORD.findall(prompt.lower()), extract_terms(prompt)
    question = extract_question(previous_turn.reply)
    if question and (prompt_terms & extract_terms(question) or not _has_local_steps(turn)):
        return True
    if is_request(prompt_words):
        first_prompt = episode_turns[0].prompt[:PROMPT_PREFIX_LENGTH]
        is_retry = _was_stopped(previous_turn) and not prompt_terms.isdisjoint(extract_terms(first_prompt))
        return is_retry or prompt_words[0] in _ANSWERS
    answers_open_question = bool(question) and not any(phrase in question for phrase in _YES_NO_QUESTIONS)
    return (
        answers_open_question
        or not turn.steps
        or _is_reaction(prompt_words)
        or is_acknowledgement(turn)
        or _was_stopped(previous_turn)
        or _has_same_tools(episode_turns, turn)
    )


def extract_question(reply: str) -> str:
    """Return the sentences at the end of an agent's `reply` that ask the user for an answer, in lower case."""
    sentences = (sentence.strip() for sentence in _SENTENCE.findall(reply[-REPLY_SUFFIX_LENGTH:].lower()))
    return " ".join(
        sentence
        for sentence in sentences
        if (sentence.endswith(("?", "？")) or any(phrase in sentence for phrase in _INPUT_REQUESTS))
        and not any(phrase in sentence for phrase in _OPEN_OFFERS)
    )


def is_request(prompt_words: Sequence[str]) -> bool:
    """Return whether the lower-case `prompt_words` start with an imperative, after words such as "ok, please"."""
    return next((word for word in prompt_words if word not in _REQUEST_PREFIXES), "") in _IMPERATIVES


def is_acknowledgement(turn: AnalyzedTurn, max_words: int = MAX_ACKNOWLEDGEMENT_WORDS) -> bool:
    """Return whether the prompt of `turn` is a few words that do not say what the agent then did on its machine.

    This needs no word list, so it holds in any language: "weiter" and "Merged" name no action, but "deploy" does."""
    prompt = turn.prompt
    if len(prompt) > MAX_ACKNOWLEDGEMENT_LENGTH or turn.skills or _VALUE_CHARACTER.search(prompt):
        return False
    words = _WORD.findall(prompt.lower())
    if count_words(prompt) > max_words or is_request(words) or not _has_local_steps(turn):
        return False
    actions = " ".join({step.action for step in turn.steps if step.is_procedure_step})
    action_words = {word.removesuffix("s") for word in _WORD.findall(actions.lower())}
    is_report = bool(words) and words[-1].endswith("ed")
    return is_report or action_words.isdisjoint(word.removesuffix("s") for word in words)


def _is_reaction(prompt_words: Sequence[str]) -> bool:
    """Return whether the prompt has no topic ("do it") or starts by referring to the last reply ("still", "2")."""
    if not extract_terms(" ".join(prompt_words)):
        return True
    first_word = prompt_words[0]
    return first_word in _REACTIONS or first_word in _CONTINUATIONS or first_word.isdigit()


def _was_stopped(turn: AnalyzedTurn) -> bool:
    return turn.interrupted or (bool(turn.steps) and turn.steps[-1].outcome is Outcome.REJECTED)


def _has_local_steps(turn: AnalyzedTurn) -> bool:
    return any(step.is_local for step in turn.steps)


def _has_same_tools(episode_turns: Sequence[AnalyzedTurn], turn: AnalyzedTurn) -> bool:
    """Return whether `turn` reuses a special-purpose tool. Shell and file tools are no evidence: any task uses them."""
    if _has_local_steps(turn):
        return False
    recent_actions = {step.action for earlier in episode_turns[-RECENT_TURN_COUNT:] for step in earlier.steps}
    return not recent_actions or any(step.action in recent_actions for step in turn.steps)
