"""Extracts the typed prompt, its speaker and its time from the text of a user message in a Cursor transcript."""

import re
from contextlib import suppress
from datetime import datetime

from graphsvc.logs.content import extract_element, remove_elements
from graphsvc.logs.timestamps import parse_timestamp

_QUERY_START, _QUERY_END = "<user_query>", "</user_query>"
_CONTEXT_ELEMENT = re.compile(r" {0,12}<(timestamp|rules|[a-z]{1,30}(?:_[a-z]{1,30}){1,6})>")
_TIMESTAMP = re.compile(r"\w+, (\w{3})\w* (\d\d?, \d{4}, \d\d?:\d\d)\s([AP]M) \(UTC(?:([+-])(\d\d?)(?::(\d\d))?)?\)")
_HARNESS_PREFIXES = ("Briefly inform the user about the task result", "Perform any necessary follow-up actions")
_APPROVED_PLAN = re.compile(r"^Implement the plan as specified, it is attached", re.MULTILINE)
_ATTACHED_SKILL = re.compile(r"^Skill Name: ([\w.:-]+)$", re.MULTILINE)


def extract_prompt(text: str) -> str:
    """Return the typed part of `text`, which is empty if Cursor wrote all of it."""
    _, opening_tag, rest = text.partition(_QUERY_START)
    if opening_tag:
        prompt = rest.rpartition(_QUERY_END)[0] if _QUERY_END in rest else rest
    else:
        prompt = remove_elements(text, _CONTEXT_ELEMENT)
    return "" if prompt.lstrip().startswith(_HARNESS_PREFIXES) else prompt.strip()


def is_approved_plan(prompt: str) -> bool:
    return _APPROVED_PLAN.search(prompt) is not None


def list_attached_skills(text: str) -> list[str]:
    return _ATTACHED_SKILL.findall(extract_element(text.partition(_QUERY_START)[0], "manually_attached_skills") or "")


def parse_prompt_time(text: str) -> float | None:
    """Parse the `<timestamp>` element of `text`, such as `Monday, May 4, 2026, 9:05 PM (UTC+5:30)`."""
    if match := _TIMESTAMP.fullmatch(extract_element(text.partition(_QUERY_START)[0], "timestamp") or ""):
        month, day_and_time, period, sign, hours, minutes = match.groups("")
        local_time = f"{month} {day_and_time} {period} {sign or '+'}{hours:0>2}{minutes:0>2}"
        with suppress(ValueError):
            return parse_timestamp(datetime.strptime(local_time, "%b %d, %Y, %I:%M %p %z").isoformat())
    return None
