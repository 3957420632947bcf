"""Converts logged requests of the OpenAI Responses API into documents of plain chat messages."""

from collections.abc import Iterator
from typing import Any

import msgspec

from graphsvc.domain.errors import InvalidInputError
from graphsvc.logs.chat_messages.document import build_session, get_explicit_id
from graphsvc.logs.chat_messages.records import Document, Message
from graphsvc.logs.chat_messages.requests import MAX_OPEN_CONVERSATIONS
from graphsvc.logs.results import parse_exit_code
from graphsvc.logs.tools import PATCH_TOOL

MIN_DEFERRED_MESSAGES = 20
"""A shorter history is passed on with every request, since the first one with a response decides the session's id."""

_HOSTED_CALL_TYPES = ("web_search_call", "file_search_call", "code_interpreter_call", "image_generation_call")
"""The API runs these tools itself, so one item holds both the call and its status."""


def recognises(record: dict[str, Any]) -> bool:
    match record:
        case {"object": "response"} | {"request": {"input": _}} | {"response": {"output": list()}}:
            return True
        case {"input": _, "output": list()} | {"input": _, "model": _} | {"input": [{"role": _}, *_]}:
            return True
    return False


class ResponsesConverter:
    """Keeps the latest histories, since a request may refer to one by id instead of resending it."""

    def __init__(self) -> None:
        self._histories: dict[object, list[Message]] = {}
        self._deferred_documents: dict[object, Document] = {}
        self._continued_ids: set[object] = set()

    def convert_document(self, document: Document) -> list[Document]:
        """Return the documents to read now, each with its full history in `messages`. Other APIs' are unchanged.

        A request that extends a long conversation is deferred, and dropped if the next one extends it in turn. Reading
        each one's whole history would take quadratic time.
        """
        request = document.request if isinstance(document.request, Document) else document
        response = document.response if isinstance(document.response, Document) else document
        if request.messages is not None or (request.input is None and not isinstance(response.output, list)):
            return [*self.flush_documents(), document]
        raw_conversation = request.conversation or response.conversation
        conversation_id = (
            str(raw_conversation.get("id") if isinstance(raw_conversation, dict) else raw_conversation)
            if raw_conversation
            else None
        )
        previous_id = request.previous_response_id or response.previous_response_id
        input_messages, output_messages = (
            _convert_items(request.input, "user"),
            _convert_items(response.output, "assistant"),
        )
        if output_messages:
            billed_message = next(
                (message for message in output_messages if message.type == "function_call"), output_messages[0]
            )
            billed_message.usage, billed_message.model = response.usage, response.model
        previous_key, key = conversation_id or previous_id, conversation_id or response.id
        history, is_branch = self._histories.get(previous_key, []), previous_key in self._continued_ids
        if is_branch:
            # The first continuation of a response has the usage of its history.
            history = [msgspec.structs.replace(message, usage=None) for message in history]
        if history and not conversation_id:
            self._continued_ids.add(previous_key)
        messages = [*history, *input_messages, *output_messages]
        self._store_history(key, messages)
        converted = msgspec.structs.replace(
            document,
            id=None if document.request or str(document.id).startswith("resp_") else document.id,
            conversation_id=document.conversation_id or conversation_id,
            messages=messages,
            model=request.model,
            timestamp=document.timestamp or str(response.created_at or ""),
            request=None,
            response=None,
        )
        is_deferrable = key and not is_branch and len(history) >= MIN_DEFERRED_MESSAGES
        if not (is_deferrable and _is_valid(converted, messages[len(history) :])):
            return [*self.flush_documents(), converted]
        self._deferred_documents.pop(previous_key, None)
        self._deferred_documents[key] = converted
        return []

    def flush_documents(self) -> list[Document]:
        documents, self._deferred_documents = self._deferred_documents, {}
        return list(documents.values())

    def _store_history(self, key: object, messages: list[Message]) -> None:
        if key:
            self._histories.pop(key, None)
            self._histories[key] = messages
            self._continued_ids.discard(key)
        if len(self._histories) > MAX_OPEN_CONVERSATIONS:
            del self._histories[oldest_key := next(iter(self._histories))]
            self._continued_ids.discard(oldest_key)


def _is_valid(document: Document, new_messages: list[Message]) -> bool:
    """An invalid request is not deferred, so that its own line is reported and the one before it is kept."""
    try:
        build_session(document, new_messages, get_explicit_id(document) or "")
    except InvalidInputError:
        return False
    return True


def _convert_items(items: Any, role: str) -> list[Message]:
    if isinstance(items, str):
        return [Message(role=role, content=items)]
    try:
        normalized_items = [
            normalized
            for item in msgspec.convert(items or [], list[dict[str, Any]])
            for normalized in _normalize_item(item)
        ]
        return msgspec.convert(normalized_items, list[Message])
    except msgspec.ValidationError as error:
        raise InvalidInputError(f'"input" and "output" must hold items: {error}') from None


def _normalize_item(item: dict[str, Any]) -> Iterator[dict[str, Any]]:
    """Rewrite a call or result of a built-in tool as `function_call` and `function_call_output` items."""
    call_id = item.get("call_id") or item.get("id")
    call, result = {"type": "function_call", "call_id": call_id}, {"type": "function_call_output", "call_id": call_id}
    match item:
        case {"type": "shell_call" | "local_shell_call", "action": action}:
            yield call | {"name": "shell", "arguments": action}
        case {"type": "shell_call_output", "output": list(runs)}:
            yield result | _convert_shell_output([run for run in runs if isinstance(run, dict)])
        case {"type": "apply_patch_call"}:
            yield call | {"name": PATCH_TOOL, "arguments": {"operation": item.get("operation")}}
        case {"type": str(item_type)} if item_type.endswith("_call_output"):
            yield result | {"output": item.get("output"), "is_error": _has_failed(item) or item.get("is_error")}
        case {"type": str(item_type)} if item_type in _HOSTED_CALL_TYPES:
            arguments = {key: item[key] for key in ("action", "queries", "code") if item.get(key)}
            yield call | {"name": item_type.removesuffix("_call"), "arguments": arguments}
            if item.get("status") in ("completed", "failed"):
                yield result | {"is_error": _has_failed(item)}
        case {"type": "computer_call"}:
            yield call | {"name": "computer", "arguments": item.get("action") or {"actions": item.get("actions")}}
        case {"type": "mcp_call"}:
            yield call | {"name": item.get("name"), "arguments": item.get("arguments")}
            yield result | {"output": item.get("error") or item.get("output"), "is_error": bool(item.get("error"))}
        case {"namespace": str(namespace), "name": str(name)}:
            yield item | {"name": f"{namespace}.{name}"}
        case {"type": "reasoning"}:
            pass
        case _:
            yield item


def _has_failed(item: dict[str, Any]) -> bool:
    return item.get("status") == "failed"


def _convert_shell_output(runs: list[dict[str, Any]]) -> dict[str, Any]:
    """Join the output of a shell call's commands. The first timeout or non-zero exit code is the result."""
    output = "\n".join(str(run[stream]) for run in runs for stream in ("stdout", "stderr") if run.get(stream))
    for run in runs:
        match run.get("outcome"):
            case {"type": "timeout"}:
                return {"output": output or "Timed out", "is_error": True}
            case {"exit_code": raw_code} if code := parse_exit_code(raw_code):
                return {"output": {"stdout": output, "exit_code": code}}
    return {"output": {"stdout": output, "exit_code": 0}}
