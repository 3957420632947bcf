"""Builds a session from the items of a Codex rollout: prompts, replies, tool calls and token usage."""

from collections.abc import Callable

from graphsvc.domain.ids import compute_content_id
from graphsvc.domain.remotes import normalize_remote
from graphsvc.domain.sessions import Outcome, Session, Speaker
from graphsvc.domain.shells import identify_shell
from graphsvc.logs.codex import prompts
from graphsvc.logs.codex.calls import CallTracker
from graphsvc.logs.codex.records import Git, Item
from graphsvc.logs.content import extract_element, extract_text, extract_texts
from graphsvc.logs.timestamps import parse_timestamp
from graphsvc.logs.tools import PATCH_TOOL, describe_call
from graphsvc.logs.transcript import ModelRequest, Transcript, filter_unique_id
from graphsvc.logs.usage import Usage

AGENT = "codex"

_INTERNAL_THREAD_SOURCES = ("guardian_review", "memory_consolidation")
_TOOL_BY_EVENT_TYPE = {
    "exec_command_end": "exec_command",
    "CommandExecution": "exec_command",
    "patch_apply_end": PATCH_TOOL,
    "FileChange": PATCH_TOOL,
    "mcp_tool_call_end": "mcp__",
    "McpToolCall": "mcp__",
}


class Rollout:
    """Accumulates one file of a thread. `metadata` is the file's first header; later ones are copies."""

    def __init__(self, metadata: Item, *, has_events: bool) -> None:
        self._transcript = Transcript(salt=metadata.timestamp)
        self._transcript.cwd = metadata.cwd
        self._transcript.is_scripted = metadata.source == "exec"
        self._metadata = metadata
        self._calls = CallTracker(self._transcript)
        self._speaker = _classify_speaker(metadata)
        self._has_events = has_events
        self._turn_id: str | None = None
        self._prompts_are_events = False
        self._unconfirmed_prompts: list[list[str]] = []
        self._model: str | None = None
        self._root_id = metadata.forked_from_id or metadata.id
        self._total_usage: Usage | None = None
        self._last_usage: Usage | None = None
        self._response_ids: set[str | None] = set()
        self._handlers: dict[str, Callable[[Item], None]] = {
            **dict.fromkeys(("turn_context", "task_started", "turn_started"), self._add_context),
            **dict.fromkeys(("user_message", "UserMessage"), self._add_prompt_event),
            **dict.fromkeys(("function_call", "custom_tool_call", "local_shell_call"), self._add_call),
            **dict.fromkeys(("function_call_output", "custom_tool_call_output"), self._calls.add_output),
            **dict.fromkeys(_TOOL_BY_EVENT_TYPE, self._add_completion_event),
            "local_shell_call_output": self._calls.add_output,
            "message": self._add_message,
            "agent_message": self._add_reply_event,
            "AgentMessage": self._add_reply,
            "HookPrompt": self._add_hook_prompt,
            "web_search_call": self._add_search,
            "turn_aborted": self._abort_turn,
            "token_count": self._add_token_count,
            "token_usage_record": self._add_usage_record,
        }

    def add_item(self, item_type: str, item: Item, timestamp: str | float | None) -> bool:
        """Apply `item` to the transcript. Return False if `item_type` has no handler."""
        if item_type == "item_completed" and item.item:
            self._turn_id = item.turn_id or self._turn_id
            item_type, item = item.item.type, item.item
        if handler := self._handlers.get(item_type):
            self._transcript.current_time = parse_timestamp(timestamp) or self._transcript.current_time
            handler(item)
        return handler is not None

    def skip_item(self, item_type: str, item: Item) -> None:
        """Read an item that is no part of the thread's own history, so that no copied usage is counted later."""
        if item_type == "session_meta" and item.id != self._metadata.id:
            self._root_id = item.forked_from_id or item.id
        elif item.info:
            self._total_usage = item.info.total_token_usage

    def finish(self, session_id: str) -> Session:
        self._calls.finish()
        git = self._metadata.git or Git()
        self._transcript.branch = git.branch
        parent_id = _get_parent_id(self._metadata)
        return self._transcript.finish(
            session_id,
            AGENT,
            parent_id=parent_id if parent_id and parent_id != session_id else None,
            native_ids=True,
            remote=normalize_remote(git.repository_url or ""),
            started_at=parse_timestamp(self._metadata.timestamp),
        )

    def _add_context(self, item: Item) -> None:
        self._turn_id = item.turn_id or self._turn_id
        self._calls.cwd = item.cwd or self._calls.cwd
        self._transcript.cwd = self._transcript.cwd or item.cwd
        self._transcript.model = self._transcript.model or item.model
        self._model = item.model or self._model

    def _add_prompt_event(self, item: Item) -> None:
        self._prompts_are_events = True
        self._unconfirmed_prompts.clear()
        self._begin_turn(extract_texts(item.message or item.content))

    def _begin_turn(self, texts: list[str]) -> None:
        if prompt := prompts.extract_prompt(texts):
            turn_id = filter_unique_id(self._turn_id)
            speaker = Speaker.HARNESS if prompt.startswith(prompts.SCHEDULED_PROMPT_PREFIX) else self._speaker
            self._transcript.begin_turn(turn_id, prompt, speaker, turn_id)

    def _confirm_prompts(self) -> None:
        """Start turns for user messages that no prompt event followed. Most versions log a prompt as both."""
        for texts in self._unconfirmed_prompts:
            self._begin_turn(texts)
        self._unconfirmed_prompts.clear()

    def _add_message(self, item: Item) -> None:
        if item.role == "assistant":
            self._add_reply(item)
        elif item.role == "user":
            texts = extract_texts(item.content)
            for text in texts:
                self._add_injected_context(text.lstrip())
            if not self._prompts_are_events:
                self._unconfirmed_prompts.append(texts)
            if not self._has_events:
                self._confirm_prompts()

    def _add_injected_context(self, text: str) -> None:
        """Apply text that Codex inserted as a user message: the environment, a hook's output or a skill."""
        if text.startswith("<environment_context>"):
            self._transcript.cwd = self._transcript.cwd or extract_element(text, "cwd")
            self._calls.default_shell = (
                identify_shell(extract_element(text, "shell") or "") or self._calls.default_shell
            )
        elif text.startswith("<hook_prompt"):
            self._transcript.advised = True
        elif text.startswith("<skill>") and (name := extract_element(text, "name")):
            self._confirm_prompts()
            self._transcript.extend_turn().skills.append(name)
        self._transcript.add_injection(text)

    def _add_hook_prompt(self, _: Item) -> None:
        self._transcript.advised = True

    def _add_reply_event(self, item: Item) -> None:
        """Skip the response item of the same type, which comes from another agent and has no `message`."""
        if item.message:
            self._add_reply(item)

    def _add_reply(self, item: Item) -> None:
        self._confirm_prompts()
        turn = self._transcript.extend_turn()
        turn.reply = extract_text(item.message or item.content) or turn.reply

    def _add_call(self, item: Item) -> None:
        self._confirm_prompts()
        tool = item.name or "local_shell"
        if item.namespace and item.namespace.startswith("mcp__"):
            tool = f"{item.namespace.rstrip('_')}__{tool.lstrip('_')}"
        self._calls.start_call(item.call_id or item.id or "", tool, item.arguments or item.input or item.action)

    def _add_search(self, item: Item) -> None:
        self._confirm_prompts()
        call = describe_call(
            item.id or compute_content_id(self._turn_id or self._metadata.id, str(item.action)),
            "web_search",
            item.action,
        )
        call.outcome = Outcome.FAILED if item.status == "failed" else Outcome.OK
        self._transcript.add_new_call(call, None)

    def _add_completion_event(self, item: Item) -> None:
        self._calls.add_report(item, _TOOL_BY_EVENT_TYPE[item.type])

    def _abort_turn(self, _: Item) -> None:
        self._transcript.mark_interrupted()
        self._calls.interrupt_pending()

    def _add_token_count(self, item: Item) -> None:
        if item.info and item.info.total_token_usage != self._total_usage and not self._response_ids:
            self._total_usage, self._last_usage = item.info.total_token_usage, item.info.last_token_usage
            self._record_usage(self._last_usage, None)

    def _add_usage_record(self, item: Item) -> None:
        already_counted = (
            item.response_id in self._response_ids if self._response_ids else item.usage == self._last_usage
        )
        self._response_ids.add(item.response_id)
        if not already_counted:
            self._record_usage(item.usage, item.response_id)

    def _record_usage(self, usage: Usage | None, response_id: str | None) -> None:
        """Record one model request with the calls made since the previous one."""
        if usage is None or not self._transcript.turns:
            return
        turn = self._transcript.turns[-1]
        request = ModelRequest(
            calls=self._calls.calls_since_usage,
            usage=usage.normalize(self._model),
            timestamp=self._transcript.current_time,
        )
        if not turn.origin and not request.calls:
            # Forks copy the running total, which identifies a request among the threads with one root.
            request.id = response_id or f"{self._root_id}/{compute_content_id(turn.prompt, self._total_usage)}"
        turn.requests.append(request)
        self._calls.calls_since_usage = []


def _get_parent_id(metadata: Item) -> str | None:
    match metadata.source:
        case {"subagent": {"thread_spawn": {"parent_thread_id": str(parent_id)}}}:
            return parent_id
    return metadata.parent_thread_id or metadata.forked_from_id


def _classify_speaker(metadata: Item) -> Speaker:
    if metadata.thread_source in _INTERNAL_THREAD_SOURCES:
        return Speaker.HARNESS
    if isinstance(metadata.source, dict) and "internal" in metadata.source:
        return Speaker.HARNESS
    is_subagent = metadata.thread_source == "subagent" or (
        isinstance(metadata.source, dict) and "subagent" in metadata.source
    )
    return Speaker.AGENT if is_subagent else Speaker.PERSON
