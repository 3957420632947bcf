"""Builds one Copilot CLI session, and a session for each of its subagents, from their interleaved events."""

from collections.abc import Iterator

from graphsvc.domain.remotes import normalize_remote
from graphsvc.domain.sessions import Session, Speaker
from graphsvc.logs.copilot.calls import ResultRecorder, build_call, record_permission
from graphsvc.logs.copilot.records import Context, Data, Event, Result, ShellStatus, Tokens
from graphsvc.logs.copilot.totals import ShutdownTotals
from graphsvc.logs.timestamps import parse_timestamp
from graphsvc.logs.transcript import ModelRequest, OpenCall, Transcript, filter_unique_id

AGENT = "copilot-cli"

_PERSON_SOURCES = (None, "", "user")
_PERSON_SOURCE_PREFIX = "command-"
_AGENT_SOURCE_PREFIX = "agent-"


class _Thread(Transcript):
    """The main agent or one subagent."""

    def __init__(self, salt: object = None) -> None:
        super().__init__(salt)
        self.current_model: str | None = None
        self.current_directory: str | None = None
        self.last_request: ModelRequest | None = None
        self.brief = ""
        """The prompt of the call that started the subagent. Earlier versions log no user message for it."""


class Conversation:
    def __init__(self) -> None:
        self.header = Data()
        self._main = _Thread()
        self._subagents: dict[str, _Thread] = {}
        self._call_ids_by_agent_id: dict[str, str] = {}
        self._calls: dict[str, OpenCall] = {}
        self._user_call_ids: set[str] = set()
        self._pending_briefs: set[str] = set()
        self._results = ResultRecorder()
        self._totals = ShutdownTotals()

    def add_event(self, event: Event) -> None:
        data, thread = event.data, self._find_thread(event)
        thread.current_time = parse_timestamp(event.timestamp)
        match event.type:
            case _ if event.type.startswith("session."):
                self._add_session_event(thread, event)
            case "user.message":
                self._add_prompt(thread, event)
            case "assistant.message":
                self._add_response(thread, data)
            case "skill.invoked" if data.name:
                thread.extend_turn().skills.append(data.name)
                thread.add_instruction_file(data.path or "", data.content or "")
            case "hook.end":
                thread.advised |= isinstance(data.output, dict) and bool(data.output.get("additionalContext"))
            case "abort":
                thread.mark_interrupted()
            case "system.notification" if isinstance(data.kind, ShellStatus):
                self._results.record_notification(data.kind, thread.current_time)
            case _ if data.tool_call_id:
                self._add_tool_event(thread, event.type, data.tool_call_id, data)

    def iter_sessions(self, default_id: str) -> Iterator[Session]:
        session_id, context = self.header.session_id or default_id, self.header.context or Context()
        has_remote = context.repository_host and context.repository
        remote = normalize_remote(f"https://{context.repository_host}/{context.repository}") if has_remote else None
        yield self._main.finish(
            session_id,
            AGENT,
            parent_id=self.header.detached_from_spawning_parent_session_id,
            native_ids=all(map(filter_unique_id, self._main.calls)),
            remote=remote,
            started_at=parse_timestamp(self.header.start_time),
        )
        for key, thread in self._subagents.items():
            thread.cwd, thread.branch = self._main.cwd, self._main.branch
            native_ids = all(map(filter_unique_id, thread.calls))
            yield thread.finish(
                f"{session_id}/{key}", AGENT, parent_id=session_id, native_ids=native_ids, remote=remote
            )

    def _find_thread(self, event: Event) -> _Thread:
        """A subagent is keyed by the call that started it, since only later versions log an `agentId`."""
        if event.type == "subagent.started" and event.agent_id and event.data.tool_call_id:
            self._call_ids_by_agent_id[event.agent_id] = event.data.tool_call_id
        key = self._call_ids_by_agent_id.get(event.agent_id, event.agent_id) if event.agent_id else None
        if not (key := key or event.data.parent_tool_call_id):
            return self._main
        if key not in self._subagents:
            thread = self._subagents[key] = _Thread(key)
            thread.brief = _get_brief(self._calls[key]) if key in self._calls else ""
            thread.current_directory = self._main.current_directory
        return self._subagents[key]

    def _add_session_event(self, thread: _Thread, event: Event) -> None:
        data = event.data
        match event.type:
            case "session.start" | "session.resume" | "session.journal_link":
                self._start_process(data)
            case "session.context_changed":
                thread.current_directory = data.cwd or thread.current_directory
            case "session.model_change":
                thread.current_model = data.new_model or thread.current_model
            case "session.usage_record" if data.usage:
                request = self._get_request(thread, data.usage.api_call_id)
                request.usage = data.usage.normalize(data.usage.model or thread.current_model)
            case "session.shutdown" if data.model_metrics:
                for usage in self._totals.extract_missing_usage(data.model_metrics):
                    request_id = event.id and f"{event.id}/{usage.model}"
                    self._main.add_request(ModelRequest(usage=usage, timestamp=thread.current_time, id=request_id))

    def _start_process(self, data: Data) -> None:
        if not self.header.start_time and data.session_id:
            self.header = data
        main, context = self._main, data.context or Context()
        main.cwd, main.branch = main.cwd or context.cwd, main.branch or context.branch
        main.current_directory = context.cwd or main.current_directory
        main.current_model = data.selected_model or main.current_model

    def _add_prompt(self, thread: _Thread, event: Event) -> None:
        """A message with another `source`, such as a skill's body or a reminder, starts no turn."""
        prompt, source = (event.data.content or "").strip(), event.data.source
        if not prompt or event.data.is_autopilot_continuation:
            return
        # Some versions log a subagent's brief as an unmarked message of the main agent.
        if thread is self._main and prompt in self._pending_briefs:
            self._pending_briefs.remove(prompt)
            return
        is_typed = source in _PERSON_SOURCES or (source or "").startswith(_PERSON_SOURCE_PREFIX)
        if is_typed or (source or "").startswith(_AGENT_SOURCE_PREFIX):
            speaker = Speaker.PERSON if is_typed and thread is self._main else Speaker.AGENT
            thread.begin_turn(event.id, prompt, speaker, filter_unique_id(event.id))
            thread.last_request = None

    def _add_response(self, thread: _Thread, data: Data) -> None:
        request = self._get_request(thread, data.api_call_id)
        thread.current_model = data.model or thread.current_model
        thread.model = thread.model or thread.current_model
        if data.output_tokens and not request.usage:
            request.usage = Tokens(output_tokens=data.output_tokens).normalize(thread.current_model)
        turn = thread.extend_turn()
        turn.reply = (data.content or "").strip() or turn.reply
        for tool_request in data.tool_requests or ():
            call = build_call(tool_request.tool_call_id, tool_request.name, tool_request.arguments)
            self._add_call(thread, call)
            request.calls.append(call)

    def _get_request(self, thread: _Thread, api_call_id: str | None) -> ModelRequest:
        """Return the latest request if it has `api_call_id`, or else add one. Several events can describe a request."""
        if not (api_call_id and thread.last_request and thread.last_request.id == api_call_id):
            if not thread.turns:
                thread.begin_turn(None, thread.brief, Speaker.AGENT if thread.brief else Speaker.HARNESS)
            thread.last_request = ModelRequest(timestamp=thread.current_time, id=api_call_id)
            thread.add_request(thread.last_request)
            self._totals.requests.append(thread.last_request)
        return thread.last_request

    def _add_tool_event(self, thread: _Thread, event_type: str, call_id: str, data: Data) -> None:
        call = self._calls.get(call_id)
        match event_type:
            case "tool.user_requested":
                self._user_call_ids.add(call_id)
            case "subagent.started" if call and thread is self._main:
                self._pending_briefs.add(_get_brief(call))
            case "tool.execution_start" if call:
                call.started_at = thread.current_time or call.started_at
            case "tool.execution_start" if data.tool_name and call_id not in self._user_call_ids:
                self._add_call(thread, build_call(call_id, data.tool_name, data.arguments))
            case "permission.completed" if call and isinstance(data.result, Result):
                record_permission(call, data.result)
                # The wait for a person's approval is no part of the call's duration.
                call.started_at = thread.current_time or call.started_at
            case "tool.execution_complete" if call:
                thread.extend_turn()
                self._results.record_result(call, data, thread.current_time)

    def _add_call(self, thread: _Thread, call: OpenCall) -> None:
        self._calls[call.id] = call
        thread.add_call(call, thread.current_directory)


def _get_brief(call: OpenCall) -> str:
    prompt = call.arguments.get("prompt")
    return prompt.strip() if isinstance(prompt, str) else ""
