"""Redacts and truncates every string of a session before it is stored or sent, and defines the length limits."""

from functools import lru_cache, partial
from itertools import islice
from typing import Any

from msgspec.structs import replace

from graphsvc.domain.ids import compute_content_id
from graphsvc.domain.sessions import MAX_NAME_LENGTH, Call, Instructions, Outcome, RequestUsage, Session, Turn
from graphsvc.safety.arguments import GENERIC_KEYS, find_generic_value_name, get_stored_value_name
from graphsvc.safety.names import classify_name
from graphsvc.safety.outputs import redact_printed_secrets
from graphsvc.safety.redaction import REDACTION_MARKER, redact
from graphsvc.safety.secret_detection import is_secret_literal
from graphsvc.safety.truncation import TRUNCATION_MARKER, LengthLimit, sanitize_text

PROMPT_LIMIT = LengthLimit(6000, 0.75)
REPLY_LIMIT = LengthLimit(1200, 0.25)
COMMAND_LIMIT = LengthLimit(8000, 0.75)
DIAGNOSTIC_OUTPUT_LIMIT = LengthLimit(2000, 0.4)
OTHER_OUTPUT_LIMIT = LengthLimit(600, 1)
ARGUMENT_LIMIT = LengthLimit(1000, 1)
NAME_LIMIT = LengthLimit(MAX_NAME_LENGTH, 1)
MAX_ITEMS = 100
MAX_DEPTH = 6

_SESSION_NAME_FIELDS = ("agent", "project", "remote", "branch", "author", "machine", "model")
_SESSION_PATH_FIELDS = ("repository", "checkout", "cwd")
_CREDENTIAL_PAIR_KEYS = ("auth", "login")

_redact_content = partial(redact, is_file_content=True)


def sanitize_session(session: Session) -> Session:
    """Return `session` with every string redacted and within its length limit. This is idempotent."""
    texts = {
        field: sanitize_text(text, limit)
        for fields, limit in ((_SESSION_NAME_FIELDS, NAME_LIMIT), (_SESSION_PATH_FIELDS, ARGUMENT_LIMIT))
        for field in fields
        if (text := getattr(session, field))
    }
    return replace(
        session,
        id=sanitize_id(session.id),
        parent_id=session.parent_id and sanitize_id(session.parent_id),
        prefix_ids=tuple(map(sanitize_id, session.prefix_ids)),
        turns=tuple(map(sanitize_turn, session.turns)),
        **texts,
    )


def sanitize_id(text: str) -> str:
    """Hash an id that holds a secret or is too long, since redaction or truncation could make two ids equal."""
    return text if len(text) <= MAX_NAME_LENGTH and redact(text) == text else compute_content_id(ascii(text))


def sanitize_turn(turn: Turn) -> Turn:
    return replace(
        turn,
        id=sanitize_id(turn.id),
        origin=turn.origin and sanitize_id(turn.origin),
        prompt=sanitize_text(turn.prompt, PROMPT_LIMIT, _redact_content),
        reply=sanitize_text(turn.reply, REPLY_LIMIT, _redact_content),
        skills=tuple(sanitize_text(skill, NAME_LIMIT) for skill in turn.skills[:MAX_ITEMS]),
        calls=tuple(map(_sanitize_call, turn.calls)),
        instructions=tuple(map(_sanitize_instructions, turn.instructions[:MAX_ITEMS])),
        requests=_sanitize_requests(turn.requests),
    )


def _sanitize_requests(requests: tuple[RequestUsage, ...]) -> tuple[RequestUsage, ...]:
    """Each distinct string is scanned once, since the requests of a turn repeat the same few."""
    texts = {text for request in requests for text in (request.model, request.service_tier, request.key)}
    sanitized = {text: text and sanitize_text(text, NAME_LIMIT) for text in texts}
    if all(text == result for text, result in sanitized.items()):
        return requests
    return tuple(
        replace(
            request,
            model=sanitized[request.model],
            service_tier=sanitized[request.service_tier],
            key=sanitized[request.key],
        )
        for request in requests
    )


def _sanitize_instructions(instructions: Instructions) -> Instructions:
    commands = tuple(sanitize_text(command, NAME_LIMIT) for command in instructions.commands[:MAX_ITEMS])
    path, lines = sanitize_text(instructions.path, ARGUMENT_LIMIT), _sanitize_lines(instructions.lines[:MAX_ITEMS])
    return replace(instructions, path=path, commands=commands, lines=lines)


@lru_cache(maxsize=16)
def _sanitize_lines(lines: tuple[str, ...]) -> tuple[str, ...]:
    """Redact `lines` as one text, since a secret can span several. Cached, since many sessions load the same file."""
    redacted = _redact_content("\n".join(line[: PROMPT_LIMIT.length] for line in lines))
    return tuple(sanitize_text(line, NAME_LIMIT, _redact_content) for line in redacted.splitlines()[:MAX_ITEMS])


def _sanitize_call(call: Call) -> Call:
    if call.output:
        is_diagnostic = call.command is not None or call.outcome is not Outcome.OK
        output = sanitize_text(
            call.output, DIAGNOSTIC_OUTPUT_LIMIT if is_diagnostic else OTHER_OUTPUT_LIMIT, partial(_redact_output, call)
        )
        if output is not call.output:
            call = replace(call, output=output)
    if _is_input_sanitized(call):
        return call
    return replace(
        call,
        id=sanitize_id(call.id),
        tool=sanitize_text(call.tool, NAME_LIMIT),
        command=call.command and sanitize_text(call.command, COMMAND_LIMIT),
        paths=tuple(sanitize_text(path, ARGUMENT_LIMIT) for path in call.paths[:MAX_ITEMS]),
        arguments=_sanitize_value(call.arguments, get_stored_value_name(call.tool[-NAME_LIMIT.length :]), 0),
        cwd=call.cwd and sanitize_text(call.cwd, ARGUMENT_LIMIT),
        feedback=sanitize_text(call.feedback, PROMPT_LIMIT),
    )


def _redact_output(call: Call, output: str) -> str:
    output = _redact_content(output)
    # A tool without a command, such as an MCP tool that reads a secret, is classified by its name.
    redacted = redact_printed_secrets((call.command or call.tool)[: COMMAND_LIMIT.length], output)
    return output if redacted == output else _redact_content(redacted)


def _is_input_sanitized(call: Call) -> bool:
    """Whether all of `call` but its output needs no change. This fast path scans its strings in one search."""
    texts = [call.id, call.tool, call.cwd or "", call.feedback, *call.paths]
    for key, value in call.arguments.items():
        if (
            len(key) > NAME_LIMIT.length
            or classify_name(key)
            or key in GENERIC_KEYS
            or isinstance(value, dict | list | tuple)
        ):
            return False
        texts.append(key)
        if isinstance(value, str):
            texts.append(value)
    command = call.command or ""
    if len(texts) > MAX_ITEMS or max(map(len, texts)) > NAME_LIMIT.length or len(command) > COMMAND_LIMIT.length:
        return False
    texts.append(command)
    joined = "\n\0\n".join(texts)
    return redact(joined) is joined


def _sanitize_value(value: Any, name: str, depth: int) -> Any:
    """Redact and truncate a JSON `value`. `name` is its key or option, which may mark it as a secret."""
    if isinstance(value, str):
        text = sanitize_text(value, ARGUMENT_LIMIT)
        return REDACTION_MARKER if is_secret_literal(name, text) else text
    if not isinstance(value, dict | list | tuple):
        return REDACTION_MARKER if type(value) is int and is_secret_literal(name, str(value)) else value
    if depth == MAX_DEPTH:
        return TRUNCATION_MARKER
    if isinstance(value, dict):
        declared_name = find_generic_value_name(value, name)
        return {
            sanitize_text(key, NAME_LIMIT): _sanitize_value(
                item, declared_name if key in GENERIC_KEYS and declared_name else _coerce_name(key), depth + 1
            )
            for key, item in islice(value.items(), MAX_ITEMS)
        }
    items = value[:MAX_ITEMS]
    if name in _CREDENTIAL_PAIR_KEYS and len(items) == 2:
        return [_sanitize_value(items[0], name, depth + 1), _sanitize_value(items[1], "password", depth + 1)]
    flags = [_coerce_name(item) if isinstance(item, str) and item.startswith("-") else "" for item in items]
    return [_sanitize_value(item, flag or name, depth + 1) for flag, item in zip(["", *flags], items, strict=False)]


def _coerce_name(value: object) -> str:
    return value[-NAME_LIMIT.length :] if isinstance(value, str) else ""
