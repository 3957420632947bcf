"""Counts the tokens in raw Claude Code and Codex logs. It shares no code with graphsvc, which it is compared with."""

import json
from collections import Counter

FIELDS = ("inputTokens", "outputTokens", "cacheReadTokens", "cacheWriteTokens")


def iter_records(path):
    for line in path.read_bytes().split(b"\n"):
        if b'"usage"' in line or b'"token_count"' in line:
            try:
                yield json.loads(line)
            except ValueError:
                continue


def identify_request(record):
    """Return the request's identity and its counts in the order of `FIELDS`, or None if `record` has no usage."""
    match record:
        case {"type": "progress", "data": {"message": subagent_record}}:
            return identify_request(subagent_record)
        case {"type": "assistant", "message": {"id": message_id, "usage": dict(usage)}}:
            names = ("input_tokens", "output_tokens", "cache_read_input_tokens", "cache_creation_input_tokens")
            return message_id, tuple(usage.get(name) or 0 for name in names)
        case {"payload": {"type": "token_count", "info": {"last_token_usage": last, "total_token_usage": total}}}:
            # A repeated event, and a fork's copy of an event, have the same running total.
            reads, writes = last.get("cached_input_tokens", 0), last.get("cache_write_input_tokens", 0)
            counts = last["input_tokens"] - reads - writes, last["output_tokens"], reads, writes
            return json.dumps(total, sort_keys=True), counts
    return None


def count_raw_tokens(directory):
    """Return the totals of `FIELDS` over the `.jsonl` files under `directory`, with each request counted once."""
    requests = {}
    for path in sorted(directory.rglob("*.jsonl")):
        for identity, counts in filter(None, map(identify_request, iter_records(path))):
            requests[identity] = max(requests.get(identity, counts), counts, key=sum)
    totals = Counter(dict.fromkeys(FIELDS, 0))
    for counts in requests.values():
        totals.update(dict(zip(FIELDS, counts, strict=True)))
    return totals
