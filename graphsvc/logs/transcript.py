"""A mutable session under construction. Readers add turns and calls in file order, and `finish` builds the
`Session`.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from graphsvc.domain.ids import compute_content_id, is_globally_unique
from graphsvc.domain.sessions import MAX_COUNT, Call, Instructions, Outcome, RequestUsage, Session, Speaker, Turn
from graphsvc.domain.shells import Shell
from graphsvc.logs.authorship import attribute_prompts
from graphsvc.logs.instructions import extract_injected_instructions, extract_instructions, extract_read_instructions
from graphsvc.logs.terminal import strip_terminal_codes
from graphsvc.logs.written_lines import AddedLines

_MIN_UNIQUE_ID_LENGTH = 16


class OpenCall(Struct, gc=False):
    """A mutable `Call`, whose result may arrive later in the log."""

    id: str
    tool: str
    command: str | None = None
    paths: tuple[str, ...] = ()
    arguments: dict[str, Any] = {}
    cwd: str | None = None
    touches_files: bool = False
    outcome: Outcome = Outcome.UNKNOWN
    exit_code: int | None = None
    output: str = ""
    feedback: str = ""
    started_at: float | None = None
    ended_at: float | None = None
    tokens: int = 0
    shell: Shell | None = None
    added_lines: AddedLines = ()

    def exit_with(self, code: int) -> None:
        self.exit_code = code
        self.outcome = Outcome.FAILED if code else Outcome.OK


class ModelRequest(Struct, gc=False):
    """One request to the model. Its cost is divided equally among its calls."""

    tokens: int = 0
    """Uncached input plus output, for a log that gives no `usage`."""
    calls: list[OpenCall] = []
    usage: RequestUsage | None = None
    timestamp: float | None = None
    id: str | None = None
    """An id that only the copies of this request in other sessions share."""

    def count_tokens(self) -> int:
        return self.usage.tokens if self.usage and not self.usage.is_session_total else self.tokens


class OpenTurn(Struct, gc=False):
    """A mutable `Turn`."""

    id: str
    prompt: str
    speaker: Speaker
    origin: str | None
    started_at: float | None
    ended_at: float | None = None
    calls: list[OpenCall] = []
    requests: list[ModelRequest] = []
    skills: list[str] = []
    reply: str = ""
    interrupted: bool = False


def filter_unique_id(raw_id: str | None) -> str | None:
    """Return `raw_id` if it is long enough to be globally unique. Mocks, gateways and early clients count from 1."""
    return raw_id if raw_id and len(raw_id) >= _MIN_UNIQUE_ID_LENGTH else None


def has_content(session: Session) -> bool:
    return any(turn.prompt or turn.calls for turn in session.turns)


class Transcript:
    def __init__(self, salt: object = None) -> None:
        """`salt` is hashed into generated turn ids, to keep them distinct across the files of one session."""
        self.turns: list[OpenTurn] = []
        self.calls: dict[str, OpenCall] = {}
        self.cwd: str | None = None
        self.branch: str | None = None
        self.model: str | None = None
        self.advised = False
        self.is_scripted = False
        self.current_time: float | None = None
        self._injected_instructions: dict[int, list[Instructions]] = defaultdict(list)
        self._salt = salt
        self._id_counts: Counter[str] = Counter()

    def begin_turn(self, turn_id: str | None, prompt: str, speaker: Speaker, origin: str | None = None) -> OpenTurn:
        """Start a turn. A missing `turn_id` is derived from the content, and a repeated one gets a numeric suffix."""
        turn_id = turn_id or compute_content_id(self._salt, self.current_time, len(self.turns), prompt)
        self._id_counts[turn_id] += 1
        suffix = f"/{self._id_counts[turn_id]}" if self._id_counts[turn_id] > 1 else ""
        started_at = self.current_time
        if self.turns and (previous_start := self.turns[-1].started_at) is not None:
            started_at = max(previous_start, started_at or 0)
        self.turns.append(OpenTurn(turn_id + suffix, prompt, speaker, origin and origin + suffix, started_at))
        return self.turns[-1]

    def extend_turn(self) -> OpenTurn:
        """Return the current turn with its end moved to `current_time`. Start a harness turn if there is none."""
        turn = self.turns[-1] if self.turns else self.begin_turn(None, "", Speaker.HARNESS)
        turn.ended_at = self.current_time or turn.ended_at
        return turn

    def add_injection(self, text: str) -> None:
        """Record the instruction files in injected `text`."""
        self._add_instructions(partial(extract_injected_instructions, text))

    def add_instruction_file(self, path: str, text: str) -> None:
        self._add_instructions(partial(extract_instructions, path, text))

    def _add_instructions(self, extract: Callable[[int], Iterator[Instructions]]) -> None:
        """`extract` takes the turn's number of calls. Instructions before the first prompt belong to the first turn."""
        after_calls = len(self.turns[-1].calls) if self.turns else 0
        self._injected_instructions[max(len(self.turns) - 1, 0)].extend(extract(after_calls))

    def add_request(self, request: ModelRequest) -> None:
        """Add `request` to the current turn without moving its end, since a client also makes requests when idle."""
        (self.turns[-1] if self.turns else self.extend_turn()).requests.append(request)

    def mark_interrupted(self) -> None:
        if self.turns:
            self.turns[-1].interrupted = True

    def add_call(self, call: OpenCall, cwd: str | None = None) -> None:
        """Add `call` to the current turn. A repeated id gets a numeric suffix, and `calls` maps the id to the
        latest.
        """
        call.started_at = self.current_time
        call.cwd = call.cwd or cwd
        turn = self.extend_turn()
        is_repeated = call.id in self.calls
        self.calls[call.id] = call
        if is_repeated:
            self._id_counts[key := f"call {call.id}"] += 1
            call.id += f"/{self._id_counts[key] + 1}"
        turn.calls.append(call)

    def add_new_call(self, call: OpenCall, cwd: str | None) -> bool:
        """Add `call` unless an earlier one has the same id, tool and input. Return whether it was added."""
        earlier = self.calls.get(call.id)
        if earlier is not None and _get_call_input(earlier) == _get_call_input(call):
            return False
        self.add_call(call, cwd)
        return True

    def add_session_total(self, usage: RequestUsage) -> None:
        """Add `usage` to the last turn, unless a request has counts of its own."""
        if self.turns and not any(request.count_tokens() for turn in self.turns for request in turn.requests):
            self.turns[-1].requests.append(ModelRequest(usage=replace(usage, is_session_total=True)))

    def finish(self, session_id: str, agent: str, **fields: Any) -> Session:
        """Build the session, with client wrappers removed from its prompts. `fields` are other fields of `Session`.

        An empty `session_id` is derived from the first turn.
        """
        fields["started_at"] = fields.get("started_at") or (self.turns[0].started_at if self.turns else None)
        fields["parent_id"] = fields.get("parent_id") or None
        session = Session(
            session_id or compute_content_id(agent, [(turn.id, turn.prompt) for turn in self.turns[:1]]),
            agent,
            tuple(self._build_turn(turn, position) for position, turn in enumerate(self.turns)),
            cwd=self.cwd,
            branch=self.branch,
            model=self.model,
            advised=self.advised,
            **fields,
        )
        return attribute_prompts(session, is_scripted=self.is_scripted)

    def _build_turn(self, turn: OpenTurn, position: int) -> Turn:
        for request in turn.requests:
            for call in request.calls:
                call.tokens = min(request.count_tokens() // len(request.calls), MAX_COUNT)
        return Turn(
            id=turn.id,
            position=position,
            prompt=turn.prompt,
            speaker=turn.speaker,
            calls=tuple(map(self._build_call, turn.calls)),
            reply=turn.reply.strip(),
            skills=tuple(dict.fromkeys([*turn.skills, *filter(None, map(_get_loaded_skill, turn.calls))])),
            interrupted=turn.interrupted,
            tokens=min(sum(request.count_tokens() for request in turn.requests), MAX_COUNT),
            started_at=turn.started_at,
            ended_at=_clamp_end_time(turn.ended_at, turn.started_at),
            origin=turn.origin,
            instructions=(*self._injected_instructions[position], *_iter_call_instructions(turn)),
            requests=tuple(self._iter_usages(turn)),
        )

    def _iter_usages(self, turn: OpenTurn) -> Iterator[RequestUsage]:
        """Yield the usage of each request of `turn` that has tokens. One without a model gets the session's."""
        indexes = {id(call): index for index, call in enumerate(turn.calls)}
        for request in turn.requests:
            if (usage := request.usage) and (usage.tokens or usage.cache_read_tokens):
                yield replace(
                    usage,
                    model=usage.model or self.model or "",
                    timestamp=request.timestamp,
                    call_indexes=tuple(indexes[id(call)] for call in request.calls if id(call) in indexes),
                    key=_compute_request_key(request, usage),
                )

    def _build_call(self, call: OpenCall) -> Call:
        return Call(
            id=call.id,
            tool=call.tool,
            outcome=call.outcome,
            command=call.command,
            paths=call.paths,
            arguments=call.arguments,
            cwd=None if call.cwd == self.cwd else call.cwd,
            exit_code=call.exit_code,
            output=call.output and _trim_output(call),
            feedback=call.feedback,
            started_at=call.started_at,
            ended_at=_clamp_end_time(call.ended_at, call.started_at),
            tokens=call.tokens,
            shell=call.shell,
        )


def _compute_request_key(request: ModelRequest, usage: RequestUsage) -> str:
    """The input counts are hashed too, because some gateways return one id for every request."""
    if request.calls or not request.id or not is_globally_unique(request.id):
        return ""
    return compute_content_id(request.id, usage.input_tokens, usage.cache_read_tokens, usage.cache_write_tokens)


def _iter_call_instructions(turn: OpenTurn) -> Iterator[Instructions]:
    for count, call in enumerate(turn.calls, 1):
        if call.output and (call.command or "read" in call.tool.lower()):
            yield from extract_read_instructions(call.command, call.paths, call.output, count)
        if call.added_lines and call.outcome in (Outcome.OK, Outcome.UNKNOWN):
            yield from (Instructions(path, (), count, lines) for path, lines in call.added_lines if lines)


def _get_call_input(call: OpenCall) -> tuple[object, ...]:
    return call.tool, call.command, call.paths, call.arguments


def _clamp_end_time(end: float | None, start: float | None) -> float | None:
    return start if end is not None and start is not None and end < start else end


def _get_loaded_skill(call: OpenCall) -> str | None:
    if call.tool not in ("Skill", "skill", "activate_skill") or call.outcome not in (Outcome.OK, Outcome.UNKNOWN):
        return None
    name = next(filter(None, map(call.arguments.get, ("skill", "name", "id", "command"))), None)
    return name if isinstance(name, str) else None


def _trim_output(call: OpenCall) -> str:
    output = call.output
    if call.touches_files:
        # After its first line, a failed edit quotes the text that it did not find.
        return "" if call.outcome in (Outcome.OK, Outcome.UNKNOWN) else output.strip().partition("\n")[0]
    return strip_terminal_codes(output).strip()
