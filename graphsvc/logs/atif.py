"""Reader for the Agent Trajectory Interchange Format (ATIF), in which one JSON document holds one trajectory."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any

import msgspec
from msgspec import UNSET, Struct
from msgspec.structs import replace

from graphsvc.domain.ids import compute_content_id
from graphsvc.domain.sessions import RequestUsage, Session, Speaker
from graphsvc.logs.content import Content, extract_text
from graphsvc.logs.results import record_result
from graphsvc.logs.source import Source
from graphsvc.logs.terminal import split_screen
from graphsvc.logs.timestamps import parse_timestamp
from graphsvc.logs.tools import describe_call, parse_arguments
from graphsvc.logs.transcript import ModelRequest, OpenCall, Transcript
from graphsvc.logs.usage import Usage


class _Call(Struct, gc=False):
    function_name: str
    tool_call_id: str = ""
    arguments: Any = None


class _Result(Struct, gc=False):
    source_call_id: str | None = None
    content: Content = None


class _Observation(Struct, gc=False):
    results: list[_Result] = []


class _HashedDetails(Struct, gc=False):
    cached_tokens: Any = None


class _HashedMetrics(Struct, gc=False):
    """The fields of `metrics` that content-derived session ids hash. Changing this list changes those ids."""

    input_tokens: Any = None
    output_tokens: Any = None
    prompt_tokens: Any = None
    completion_tokens: Any = None
    cache_creation_input_tokens: Any = None
    cached_input_tokens: Any = None
    cached_tokens: Any = None
    prompt_tokens_details: _HashedDetails | None = None
    input_tokens_details: _HashedDetails | None = None


class _Metrics(Usage, gc=False):
    extra: Any = None


class _Step(Struct, gc=False):
    source: str
    message: Content = None
    timestamp: str | float | None = None
    model_name: str | None = None
    tool_calls: list[_Call] | None = None
    observation: _Observation | None = None
    metrics: _Metrics | None = None
    is_copied_context: bool | None = None


class _Agent(Struct, gc=False):
    name: str = ""
    model_name: str | None = None


class _Trajectory(Struct, gc=False):
    agent: _Agent
    steps: list[_Step]
    session_id: str | None = None
    trajectory_id: str | None = None
    subagent_trajectories: list[_Trajectory] | None = None
    final_metrics: Any = UNSET


_TOTAL_FIELDS = ("prompt_tokens", "completion_tokens", "cached_tokens")
_DECODER = msgspec.json.Decoder(_Trajectory)


def recognises(record: dict[str, Any]) -> bool:
    return str(record.get("schema_version")).startswith("ATIF-")


def read(source: Source) -> Iterator[Session]:
    for trajectory in source.records(_DECODER):
        yield from _iter_sessions(trajectory, None)


def _iter_sessions(trajectory: _Trajectory, parent_id: str | None) -> Iterator[Session]:
    """Yield the session of `trajectory`, then those of its embedded subagents."""
    transcript = Transcript()
    transcript.model = trajectory.agent.model_name
    copied_prompt = ""
    for step in trajectory.steps:
        transcript.current_time = parse_timestamp(step.timestamp)
        text = extract_text(step.message).strip()
        if step.is_copied_context:
            copied_prompt = text if step.source == "user" else copied_prompt
        elif step.source == "user" and text:
            transcript.begin_turn(None, text, Speaker.AGENT if parent_id else Speaker.PERSON)
        elif step.source == "agent":
            if not transcript.turns:
                transcript.begin_turn(None, copied_prompt, Speaker.HARNESS)
            _add_response(transcript, step, text)
    # The totals of a trajectory can include those of its subagents.
    if isinstance(trajectory.final_metrics, dict) and not trajectory.subagent_trajectories:
        totals = {name: trajectory.final_metrics.get(f"total_{name}") for name in _TOTAL_FIELDS}
        transcript.add_session_total(Usage(**totals).normalize(None))
    if transcript.turns and trajectory.session_id and not trajectory.trajectory_id:
        transcript.turns[0].origin = _hash_opening_steps(trajectory)
    # `session_id` names a run, which several trajectories may share.
    trajectory_id = trajectory.trajectory_id or compute_content_id(_encode_for_hash(trajectory))
    session_id = f"{parent_id}/{trajectory_id}" if parent_id else trajectory_id
    yield transcript.finish(session_id, trajectory.agent.name or "atif", parent_id=parent_id)
    for subagent in trajectory.subagent_trajectories or ():
        yield from _iter_sessions(subagent, session_id)


def _hash_opening_steps(trajectory: _Trajectory) -> str | None:
    """Hash the steps up to the first response. Snapshots of one growing trajectory share this hash as their origin."""
    index = next((index for index, step in enumerate(trajectory.steps) if step.source == "agent"), None)
    if index is None:
        return None
    return compute_content_id(trajectory.session_id, _encode_for_hash(trajectory.steps[: index + 1]))


def _encode_for_hash(value: _Trajectory | list[_Step]) -> bytes:
    return msgspec.json.encode(_select_hashed_fields(value), order="sorted")


def _select_hashed_fields(value: Any) -> Any:
    """Return a copy of `value` without `final_metrics`, and with each `_Metrics` reduced to `_HashedMetrics`."""
    match value:
        case list():
            return list(map(_select_hashed_fields, value))
        case _Trajectory(steps=steps, subagent_trajectories=subagents):
            return replace(
                value,
                steps=_select_hashed_fields(steps),
                subagent_trajectories=_select_hashed_fields(subagents),
                final_metrics=UNSET,
            )
        case _Step(metrics=metrics):
            return replace(value, metrics=msgspec.convert(metrics, _HashedMetrics | None, from_attributes=True))
    return value


def _add_response(transcript: Transcript, step: _Step, text: str) -> None:
    turn = transcript.extend_turn()
    turn.reply = text or turn.reply
    transcript.model = transcript.model or step.model_name
    calls = [describe_call(call.tool_call_id, call.function_name, call.arguments) for call in step.tool_calls or ()]
    is_terminal = any("keystrokes" in parse_arguments(call.arguments) for call in step.tool_calls or ())
    _record_results(calls, step.observation.results if step.observation else [], is_terminal=is_terminal)
    for call in calls:
        transcript.add_call(call)
    usage = _normalize_metrics(step.metrics, step.model_name) if step.metrics else None
    turn.requests.append(ModelRequest(calls=calls, usage=usage, timestamp=transcript.current_time))


def _normalize_metrics(metrics: _Metrics, model: str | None) -> RequestUsage:
    """ATIF has no field for cache writes, so producers put Anthropic's count in `extra`."""
    match metrics.extra:
        case {"cache_creation_input_tokens": write_count}:
            metrics = replace(metrics, cache_write_input_tokens=write_count)
    return metrics.normalize(model)


def _record_results(calls: list[OpenCall], results: list[_Result], *, is_terminal: bool) -> None:
    """Match `results` to `calls` by `source_call_id`, else by order, else by splitting their joined text."""
    texts_by_id: defaultdict[str, list[str]] = defaultdict(list)
    for result in results:
        texts_by_id[result.source_call_id or ""].append(extract_text(result.content))
    unmatched_texts = texts_by_id.pop("", [])
    calls_by_id: defaultdict[str, list[OpenCall]] = defaultdict(list)
    for call in calls:
        calls_by_id[call.id if call.id in texts_by_id else ""].append(call)
    texts_by_id[next(iter(calls_by_id)) if len(calls) == 1 else ""] += unmatched_texts
    matches = []
    for call_id, id_calls in calls_by_id.items():
        if len(id_calls) == len(texts := texts_by_id[call_id]):
            matches += [([call], [text]) for call, text in zip(id_calls, texts, strict=True)]
        elif texts:
            matches.append((id_calls, texts))
    for matched_calls, texts in matches:
        if is_terminal or len(matched_calls) > 1:
            commands = [call.command or "" for call in matched_calls]
            for index, output in split_screen("\n".join(texts), commands).items():
                matched_calls[index].output = output
        else:
            record_result(matched_calls[0], "\n".join(texts), None)
