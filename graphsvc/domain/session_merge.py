"""Merges a session that is sent again, or in several parts, with its stored version."""

import math
import re
from collections import Counter
from collections.abc import Sequence

from msgspec.structs import asdict, replace

from graphsvc.domain.sessions import Call, Outcome, RequestUsage, Session, Turn

_LAST_WRITE_WINS_FIELDS = ("project", "success", "machine")
_DESCRIPTIVE_FIELDS = ("branch", "author", "machine", "model", "started_at")
_REDACTION_MARKER = re.compile(r"'?REDACTED\w*'?")
# Redaction moves the point at which a text of about this length or more was clipped.
_CLIPPED_TEXT_LENGTH = 900
# Shorter than any limit on a stored output, so that clipping does not affect the comparison.
_COMPARED_OUTPUT_LENGTH = 200


def merge_headers(stored: Session, new: Session) -> Session:
    """Merge two sessions without their turns. The one that started earlier takes precedence for most fields.


    None never replaces a value, because a field may be missing only since its work tree was deleted.
    """
    earlier, later = sorted((new, stored), key=lambda part: math.inf if part.started_at is None else part.started_at)
    values = {name: value for name, value in asdict(earlier).items() if value is not None}
    values |= {name: value for name in _LAST_WRITE_WINS_FIELDS if (value := getattr(new, name)) is not None}
    return replace(later, **values | _merge_cumulative_fields(stored, new))


def extend_header(stored: Session, new: Session) -> Session:
    """Merge without changing a field that decides the project or lineage, unless `stored` has no location at all."""
    has_location = stored.project or stored.remote or stored.repository or stored.cwd
    missing = {
        name: value
        for name, value in asdict(new).items()
        if getattr(stored, name) is None and (name in _DESCRIPTIVE_FIELDS or not has_location)
    }
    success = stored.success if new.success is None else new.success
    return replace(stored, **missing | {"success": success} | _merge_cumulative_fields(stored, new))


def _merge_cumulative_fields(stored: Session, new: Session) -> dict[str, object]:
    prefix_ids = max(stored.prefix_ids, new.prefix_ids, key=len)
    return {
        "advised": stored.advised or new.advised,
        "sent_by_agent": stored.sent_by_agent and new.sent_by_agent,
        "prefix_ids": prefix_ids,
        "turns": (),
    }


def measure_progress(turn: Turn) -> int:
    """Return a number that grows with each call, result and reply, so that an old copy never replaces a newer one."""
    return len(turn.calls) + sum(call.outcome is not Outcome.UNKNOWN for call in turn.calls) + bool(turn.reply)


def extend_turn(stored: Turn, new: Turn) -> Turn:
    """Add the calls and results of `new`. The stored prompt, call inputs and finished results do not change."""
    calls = _index_calls(stored.calls)
    for key, call in _index_calls(new.calls).items():
        calls[key] = _extend_call(calls[key], call) if key in calls else call
    extended = replace(stored, calls=tuple(calls.values()))
    if measure_progress(new) < measure_progress(stored) or has_conflict(stored, new):
        return extended
    return replace(
        extended,
        reply=new.reply or stored.reply,
        skills=tuple(dict.fromkeys((*stored.skills, *new.skills))),
        interrupted=stored.interrupted or new.interrupted,
        tokens=max(stored.tokens, new.tokens),
        ended_at=new.ended_at or stored.ended_at,
        instructions=tuple(dict.fromkeys((*stored.instructions, *new.instructions))),
        requests=_remap_requests(max(new, stored, key=_count_request_tokens), extended),
    )


def replace_turn(stored: Turn, new: Turn) -> Turn:
    """Return `new`. If it is the same turn from a sender that gives no requests, it keeps those of `stored`."""
    if new.requests or not stored.requests or has_conflict(stored, new):
        return new
    return replace(new, requests=_remap_requests(stored, new))


def _count_request_tokens(turn: Turn) -> int:
    return sum(request.tokens for request in turn.requests)


def _remap_requests(source: Turn, target: Turn) -> tuple[RequestUsage, ...]:
    """Return the requests of `source`, with `call_indexes` that refer to the same calls in `target`."""
    target_indexes = {key: index for index, key in enumerate(_index_calls(target.calls))}
    indexes = {
        index: target_indexes[key] for index, key in enumerate(_index_calls(source.calls)) if key in target_indexes
    }
    return tuple(
        replace(request, call_indexes=tuple(indexes[index] for index in request.call_indexes if index in indexes))
        for request in source.requests
    )


def _extend_call(stored: Call, new: Call) -> Call:
    if not _has_same_input(stored, new):
        return stored
    call = replace(stored, feedback=stored.feedback or new.feedback, tokens=new.tokens or stored.tokens)
    if stored.outcome is not Outcome.UNKNOWN:
        return call
    return replace(
        call,
        outcome=new.outcome,
        exit_code=new.exit_code,
        output=new.output or stored.output,
        ended_at=new.ended_at or stored.ended_at,
    )


def has_conflict(stored: Turn, new: Turn) -> bool:
    """Whether the two versions contradict each other, as opposed to one being read later than the other."""
    stored_calls, new_calls = _index_calls(stored.calls), _index_calls(new.calls)
    shared_keys = stored_calls.keys() & new_calls.keys()
    return (
        not _is_same_text(stored.prompt, new.prompt)
        or len(shared_keys) < min(len(stored_calls), len(new_calls))
        or not all(_is_same_call(stored_calls[key], new_calls[key]) for key in shared_keys)
    )


def has_changed_result(stored: Turn, new: Turn) -> bool:
    """Whether a call that has finished in both versions has another outcome or exit code in `new`."""
    stored_calls = _index_calls(stored.calls)
    return any(
        Outcome.UNKNOWN not in (earlier.outcome, call.outcome)
        and (earlier.outcome, earlier.exit_code) != (call.outcome, call.exit_code)
        for key, call in _index_calls(new.calls).items()
        if (earlier := stored_calls.get(key))
    )


def _index_calls(calls: Sequence[Call]) -> dict[tuple[str, int], Call]:
    """By id and occurrence, since a sender may repeat an id."""
    occurrences: Counter[str] = Counter()
    indexed = {}
    for call in calls:
        occurrences[call.id] += 1
        indexed[call.id, occurrences[call.id]] = call
    return indexed


def _is_same_call(first: Call, second: Call) -> bool:
    if not _has_same_input(first, second):
        return False
    outputs = first.output, second.output
    if Outcome.UNKNOWN in (first.outcome, second.outcome) or any(map(_REDACTION_MARKER.search, outputs)):
        return True
    return first.output[:_COMPARED_OUTPUT_LENGTH] == second.output[:_COMPARED_OUTPUT_LENGTH]


def _has_same_input(first: Call, second: Call) -> bool:
    return first.tool == second.tool and _is_same_text(_format_input(first), _format_input(second))


def _format_input(call: Call) -> str:
    return call.command or repr((call.paths, sorted(call.arguments.items())))


def _is_same_text(first: str, second: str) -> bool:
    """Releases redact differently, so a redaction marker in either text matches any text in the other."""
    if first == second:
        return True
    first_parts, second_parts = _REDACTION_MARKER.split(first), _REDACTION_MARKER.split(second)
    if len(first_parts) == len(second_parts) == 1:
        return False
    shorter_prefix, longer_prefix = sorted((first_parts[0], second_parts[0]), key=len)
    if max(len(first), len(second)) >= _CLIPPED_TEXT_LENGTH:
        return longer_prefix.startswith(shorter_prefix)
    if len(first_parts) == 1 or len(second_parts) == 1:
        return _matches_parts(first_parts, second) if len(first_parts) > 1 else _matches_parts(second_parts, first)
    shorter_suffix, longer_suffix = sorted((first_parts[-1], second_parts[-1]), key=len)
    return longer_prefix.startswith(shorter_prefix) and longer_suffix.endswith(shorter_suffix)


def _matches_parts(parts: list[str], text: str) -> bool:
    """Whether `text` is `parts` with any text between them."""
    prefix, *inner_parts, suffix = parts
    offset = len(prefix)
    for part in inner_parts:
        if (index := text.find(part, offset)) < 0:
            return False
        offset = index + len(part)
    return text.startswith(prefix) and text.endswith(suffix, offset)
