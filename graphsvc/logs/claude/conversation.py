"""Builds a session from Claude Code records: prompts, responses, tool results and background tasks."""

from graphsvc.domain.ids import compute_content_id
from graphsvc.domain.sessions import Outcome, Session, Speaker
from graphsvc.logs.claude import outcomes, prompts
from graphsvc.logs.claude.queue import PromptQueue
from graphsvc.logs.claude.records import Attachment, Message, Record, ToolReport
from graphsvc.logs.content import Block, extract_blocks, extract_element, extract_text, extract_texts
from graphsvc.logs.timestamps import parse_timestamp
from graphsvc.logs.tools import MONITOR_TOOL, describe_call
from graphsvc.logs.transcript import ModelRequest, OpenCall, Transcript, filter_unique_id

AGENT = "claude-code"

_POLL_TOOLS = {"TaskOutput", "BashOutput", "AgentOutputTool"}
_STOP_TOOLS = {"TaskStop", "KillShell", "KillBash"}
_TASK_ID_KEYS = ("task_id", "bash_id", "shell_id", "agentId")
_EMPTY_REPORT = ToolReport()


class Conversation:
    """Accumulates the records of the main thread or of one subagent, in file order."""

    def __init__(self) -> None:
        self.queue = PromptQueue()
        self._transcript = Transcript()
        self._seen_ids: set[str] = set()
        self._requests: dict[str, ModelRequest] = {}
        self._poll_calls: dict[str, OpenCall] = {}
        self._background_calls: dict[str, OpenCall] = {}
        self._early_results: dict[str | None, tuple[Record, Block]] = {}
        self._has_local_output = False

    def add_record(self, record: Record) -> None:
        if record.uuid:
            if record.uuid in self._seen_ids:
                return
            self._seen_ids.add(record.uuid)
        transcript = self._transcript
        transcript.current_time = parse_timestamp(record.timestamp) or transcript.current_time
        transcript.cwd = transcript.cwd or record.cwd or None
        transcript.branch = transcript.branch or record.git_branch or None
        if record.attachment:
            self._add_attachment(record, record.attachment)
        elif record.message and record.type == "assistant":
            self._add_response(record, record.message)
        elif record.message:
            self._add_user_message(record, record.message)

    def add_local_output(self, text: str) -> None:
        """Handle `text` if it is the client's own output for a slash command, from a user or a system record."""
        if text.startswith(prompts.LOCAL_OUTPUT_PREFIXES):
            self._has_local_output = True
            self._drop_local_command(keep_if_has_arguments=True)

    def finish(self, session_id: str, parent_id: str | None) -> Session:
        self._drop_local_command()
        return self._transcript.finish(session_id, AGENT, parent_id=parent_id, native_ids=True)

    def _add_attachment(self, record: Record, attachment: Attachment) -> None:
        if attachment.type == "hook_additional_context":
            self._transcript.advised = True
        elif attachment.type == "queued_command" and attachment.command_mode != "bash":
            texts = extract_texts(attachment.prompt)
            attachment_id = compute_content_id(record.parent_uuid, record.timestamp, texts)
            if attachment_id not in self._seen_ids:
                self._seen_ids.add(attachment_id)
                is_notification = attachment.command_mode == "task-notification"
                self._add_texts(record, texts, Speaker.HARNESS if is_notification else prompts.classify_speaker(record))

    def _add_user_message(self, record: Record, message: Message) -> None:
        for block in message.content if isinstance(message.content, list) else ():
            if isinstance(block, Block) and block.type == "tool_result":
                self._add_result(record, block)
        if texts := extract_texts(message.content):
            self._add_texts(record, texts, prompts.classify_speaker(record))

    def _add_texts(self, record: Record, texts: list[str], speaker: Speaker) -> None:
        for text in texts:
            self.queue.discard_duplicates(text)
            self._transcript.add_injection(text)
            if text.startswith(prompts.INTERRUPTION_PREFIX):
                self._transcript.mark_interrupted()
            elif text.startswith(prompts.NOTIFICATION_PREFIX):
                self._add_notification(text)
            else:
                self.add_local_output(text)
        if speaker is Speaker.HARNESS or (prompt := prompts.extract_prompt(texts)) is None:
            return
        if prompt.text.startswith(prompts.CONTINUATION_PREFIXES):
            return
        self._drop_local_command()
        if not self._transcript.turns:
            self._transcript.is_scripted = prompts.is_scripted(record)
        origin = (record.forked_from and record.forked_from.message_uuid) or record.uuid
        turn = self._transcript.begin_turn(record.uuid, prompt.text, speaker, filter_unique_id(origin))
        turn.skills.extend(prompt.skills)

    def _drop_local_command(self, *, keep_if_has_arguments: bool = False) -> None:
        """Remove the last turn if it is a command that the client handled without the model, such as /model.

        A command with arguments, such as /goal, may still start the agent, which only later records show.
        """
        turns = self._transcript.turns
        if self._has_local_output and turns and turns[-1].skills and not turns[-1].requests:
            if keep_if_has_arguments and " " in turns[-1].prompt:
                return
            turns.pop()
        self._has_local_output = False

    def _add_response(self, record: Record, message: Message) -> None:
        if record.is_api_error_message or message.model == "<synthetic>":
            return
        self._transcript.model = self._transcript.model or message.model
        request = self._requests.get(message.id or "")
        if request is None:
            self._add_queued_prompts()
        turn = self._transcript.extend_turn()
        if request is None:
            request = ModelRequest(timestamp=self._transcript.current_time, id=message.id)
            turn.requests.append(request)
            if message.id:
                self._requests[message.id] = request
        if message.usage:
            # Each streamed part repeats the usage so far.
            usage = message.usage.normalize(message.model)
            if usage.tokens >= request.count_tokens():
                request.usage = usage
        for block in extract_blocks(message.content):
            if block.type == "tool_use":
                self._add_call(describe_call(block.id or "", block.name or "unknown", block.input), request, record)
            elif block.type == "text" and block.text and not block.text.isspace():
                turn.reply = block.text

    def _add_queued_prompts(self) -> None:
        for prompt_id, text in self.queue.pop_delivered(self._transcript.current_time):
            if prompt_id not in self._seen_ids and (prompt := prompts.extract_prompt([text])):
                self._seen_ids.add(prompt_id)
                self._transcript.begin_turn(prompt_id, prompt.text, Speaker.PERSON, prompt_id)

    def _add_call(self, call: OpenCall, request: ModelRequest, record: Record) -> None:
        if call.tool in _POLL_TOOLS:
            self._poll_calls[call.id] = call
        elif self._transcript.add_new_call(call, record.cwd):
            request.calls.append(call)
        if early_result := self._early_results.pop(call.id, None):
            self._add_result(*early_result)

    def _add_result(self, record: Record, block: Block) -> None:
        """Apply a `tool_result` block to its call. The result of a poll goes to the background call that it polls."""
        transcript = self._transcript
        if poll := self._poll_calls.get(block.tool_use_id or ""):
            if not block.is_error:
                self._add_progress(self._find_background_call(poll), extract_text(block.content))
            return
        call = transcript.calls.get(block.tool_use_id or "")
        if call is None:
            # A quick tool's result can be written before the response that called it.
            self._early_results[block.tool_use_id] = record, block
            return
        transcript.extend_turn()
        call.ended_at = transcript.current_time
        if block.is_error:
            outcomes.record_error(call, extract_text(block.content), record.tool_denial_kind)
        else:
            report = record.tool_use_result
            self._add_success(
                call, extract_text(block.content), report if isinstance(report, ToolReport) else _EMPTY_REPORT
            )

    def _add_success(self, call: OpenCall, text: str, report: ToolReport) -> None:
        task_id = report.background_task_id or (report.agent_id if report.status == "async_launched" else None)
        is_background = call.arguments.get("run_in_background") or call.tool == MONITOR_TOOL
        if task_id or (call.command is not None and is_background):
            self._background_calls[task_id or outcomes.extract_background_id(text)] = call
            return
        outcomes.record_success(call, text)
        if report.interrupted:
            call.outcome = Outcome.INTERRUPTED
        elif report.return_code_interpretation:
            call.exit_code = 1
        elif (
            call.tool in _STOP_TOOLS
            and (stopped_call := self._find_background_call(call))
            and stopped_call.outcome is Outcome.UNKNOWN
        ):
            stopped_call.outcome, stopped_call.ended_at = Outcome.INTERRUPTED, self._transcript.current_time

    def _add_notification(self, text: str) -> None:
        background_call = self._background_calls.get(extract_element(text, "task-id") or "")
        self._add_progress(
            background_call or self._transcript.calls.get(extract_element(text, "tool-use-id") or ""), text
        )

    def _add_progress(self, call: OpenCall | None, report: str) -> None:
        if call is not None:
            was_running = call.outcome is Outcome.UNKNOWN
            outcomes.record_progress(call, report)
            if was_running:
                call.ended_at = self._transcript.current_time

    def _find_background_call(self, call: OpenCall) -> OpenCall | None:
        """Return the call that started the background task which `call` polls or stops."""
        return self._background_calls.get(str(next(filter(None, map(call.arguments.get, _TASK_ID_KEYS)), None)))
