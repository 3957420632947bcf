"""Recovers the result of each tool call from the text blocks that a Codex script printed."""

import re

from graphsvc.logs.decoding import parse_embedded_json
from graphsvc.logs.results import CommandResult, parse_structured_result, strip_truncation_notice

_STATUS_LINE = re.compile(
    r"[\W_]{0,9}(?:(?P<exit>exit(?:[ _]?code)?)|session(?:[ _]?id|_\d+)?)[ =:]{1,3}"
    r"(?:(?P<number>-?\d{1,10})|undefined|null|running)[\W_]{0,9}",
    re.I,
)
_TRUNCATED_RESULT = re.compile(r'\{"(?:chunk_id|exit_code|session_id)":[^{}]{0,200}?"output":"')
_JSON_ESCAPE = re.compile(r'\\(?:u001b|[nrt"\\])')
_JSON_ESCAPES = {"\\u001b": "\x1b", "\\n": "\n", "\\r": "\r", "\\t": "\t", '\\"': '"', "\\\\": "\\"}


def parse_script_output(blocks: list[str], script: str, call_count: int) -> list[CommandResult] | None:
    """Return `call_count` results, or None if `blocks` cannot be divided evenly among the calls."""
    # A command's output can resemble a result object, so parse one only if the script can print it.
    prints_fields = "exit_code" in script or "session_id}" in script or ".session_id" in script
    prints_objects = prints_fields or "stringify" in script or ".output" not in script
    results: list[CommandResult] = []
    for block in map(strip_truncation_notice, blocks):
        if prints_objects and (json_results := _parse_json_results(block)):
            if results and len(json_results) == 1 and not json_results[0].output and not _has_status(results[-1]):
                json_results = [json_results[0]._replace(output=results.pop().output)]
            results += json_results
        elif prints_fields:
            _add_text_block(block, results)
        else:
            results.append(CommandResult(block))
    if not call_count or len(results) % call_count:
        return None
    results_per_call = len(results) // call_count
    return [
        _merge_results(results[index * results_per_call : (index + 1) * results_per_call])
        for index in range(call_count)
    ]


def _parse_json_results(block: str) -> list[CommandResult]:
    """Return the result objects in `block`, or an empty list if it holds anything else."""
    value = parse_embedded_json(block)
    if value is None and (prefix := _TRUNCATED_RESULT.match(block)):
        # The harness cuts the middle out of a long block, which can leave its JSON invalid.
        output = _JSON_ESCAPE.sub(lambda escape: _JSON_ESCAPES[escape[0]], block[prefix.end() :].removesuffix('"}'))
        value = {**(parse_embedded_json(prefix[0] + '"}') or {}), "output": output}
    results = [parse_structured_result(item) for item in (value if isinstance(value, list) else [value])]
    return [result for result in results if result] if all(results) else []


def _add_text_block(block: str, results: list[CommandResult]) -> None:
    """Append `block` to `results`. Trailing lines such as `EXIT=1` set the status of the output before them."""
    status_lines: list[re.Match[str]] = []
    while len(status_lines) < 2:
        rest, _, last_line = block.rstrip().rpartition("\n")
        if not (status_line := _STATUS_LINE.fullmatch(last_line)):
            break
        status_lines.append(status_line)
        block = rest
    if block.strip() or not status_lines or not results:
        results.append(CommandResult(block))
    for status_line in status_lines:
        if number := status_line["number"]:
            last = results[-1]
            results[-1] = (
                last._replace(exit_code=int(number)) if status_line["exit"] else last._replace(process_id=number)
            )


def _has_status(result: CommandResult) -> bool:
    return result.exit_code is not None or result.process_id is not None


def _merge_results(results: list[CommandResult]) -> CommandResult:
    """Join the outputs of `results`, with the last exit code or process id among them."""
    status = next(filter(_has_status, reversed(results)), CommandResult(""))
    return status._replace(output="\n".join(result.output for result in results if result.output))
