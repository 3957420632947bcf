"""Formats search hits, the session list and timelines for a terminal. `…` marks every cut."""

import shlex
from collections.abc import Iterator, Sequence
from datetime import datetime
from typing import TYPE_CHECKING

from graphsvc.cli.output import format_count, format_single_line
from graphsvc.domain.display import format_dollars, format_recovery, shorten_text

if TYPE_CHECKING:
    from graphsvc.client.sessions import RecallHit, SessionSummary, SessionWithTimeline, TimelineCall, TimelineTurn

LINE_LENGTH = 110
PARAGRAPH_LENGTH = 400
MAX_LISTED_NAMES = 3


def format_hit(hit: RecallHit) -> str:
    session, match = hit["session"], hit["match"]
    origin = (_format_time(hit["startedAt"]), session["project"]["name"], session["agent"], session["author"])
    verdict = "" if hit["verdict"] == "UNKNOWN" else f"ended in {hit['verdict'].lower()}"
    rows = [("Request", shorten_text(hit["request"], LINE_LENGTH))]
    if match:
        if match["source"] == "REQUEST" and match["snippet"][:40] == rows[0][1][:40]:
            rows.clear()
        if match["source"] == "ERROR":
            rows.append(("Failed", match["command"] or ""))
        has_problem = match["source"] == "CALL" and match["outcome"] not in ("OK", "UNKNOWN")
        outcome = f" ({match['outcome']})".lower() if has_problem else ""
        rows.append((match["source"].capitalize(), match["snippet"] + outcome))
        if recovery := match["recovery"]:
            warning = " (review before reuse)" if recovery["needsReview"] else ""
            rows.append(
                (
                    "Worked",
                    format_recovery(recovery, lambda text: f"`{shorten_text(text, 2 * LINE_LENGTH)}`") + warning,
                )
            )
        rows.append(("Lacks", _format_names(match["missingWords"])))
    rows += [
        ("Pitfalls", _format_names([pitfall["subject"] for pitfall in hit["pitfalls"]], "; ")),
        ("Part of", _format_names([cluster["title"] for cluster in hit["clusters"]], "; ")),
        ("Skill", _format_names([skill["name"] for skill in hit["skills"]])),
        ("Touched", _format_names([entity["name"] for entity in hit["entities"] if entity["kind"] != "TOOL"])),
        ("Open", f"graphsvc sessions {shlex.quote(session['id'])}" + (f" --start {match['anchor']}" if match else "")),
    ]
    lines = (f"  {label:<8} {format_single_line(text)}" for label, text in rows if text)
    return "\n".join((_join_fields(*origin, verdict), *lines))


def format_session_rows(sessions: Sequence[SessionSummary]) -> list[str]:
    rows = [
        [
            format_single_line(cell)
            for cell in (
                _format_time(session["startedAt"]),
                session["id"],
                session["project"]["name"],
                session["agent"] + (" subagent" if session["isSubagent"] else ""),
                format_count(session["turnCount"], "turn"),
                format_dollars(session["usage"]["dollars"]),
                session["title"],
            )
        ]
        for session in sessions
    ]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return ["  ".join(map(str.ljust, row, widths, strict=True)).rstrip() for row in rows]


def format_timeline(session: SessionWithTimeline, *, is_full: bool) -> Iterator[str]:
    relation = "subagent of" if session["isSubagent"] else "continues"
    yield _join_fields(
        session["id"],
        session["project"]["name"],
        session["agent"],
        session["model"],
        session["author"],
        session["branch"],
        format_count(session["turnCount"], "turn"),
        None if session["usage"]["dollars"] is None else format_dollars(session["usage"]["dollars"]),
        "stored without usage detail" if session["usage"]["tokensWithoutDetail"] else None,
        session["parentId"] and f"{relation} {session['parentId']}",
    )
    turns = session["timeline"]["turns"]
    if copy_count := 0 if is_full else sum(turn["isCopy"] for turn in turns):
        yield f"… {format_count(copy_count, 'turn')} copied from a related session. --full shows copies."
    for turn in turns:
        if is_full or not turn["isCopy"]:
            yield from _format_turn(turn, is_full=is_full)
    if forks := [branch for branch in session["branches"] if not branch["isSubagent"]]:
        yield from ("", "Forks and continuations:", *format_session_rows(forks))
    if session["timeline"]["nextAnchor"]:
        number = turns[-1]["number"]
        yield f"\n… {format_count(session['turnCount'] - number, 'more turn')}. Continue with --start {number + 1}."


def _format_turn(turn: TimelineTurn, *, is_full: bool) -> Iterator[str]:
    flags = ("copied" if turn["isCopy"] else "", "interrupted" if turn["interrupted"] else "")
    yield "\n" + _join_fields(f"Turn {turn['number']}", turn["startedAt"] and _format_time(turn["startedAt"]), *flags)
    yield from _format_row(turn["speaker"].lower(), turn["prompt"], None if is_full else PARAGRAPH_LENGTH)
    for call in turn["calls"]:
        yield from _format_call(call, None if is_full else LINE_LENGTH)
    for subagent in turn["subagents"]:
        yield from _format_row("subagent", f"{subagent['id']}  {subagent['title']}", None)
    yield from _format_row("reply", turn["reply"], None if is_full else PARAGRAPH_LENGTH)


def _format_call(call: TimelineCall, max_length: int | None) -> Iterator[str]:
    yield from _format_row("?" if call["outcome"] == "UNKNOWN" else call["outcome"].lower(), call["text"], max_length)
    output = call["error"] if max_length else call["output"].rstrip()
    yield from _format_row("", "\n".join(f"| {line}" for line in output.splitlines()), max_length)
    yield from _format_row("person", call["feedback"], max_length)


def _format_row(label: str, text: str, max_length: int | None) -> Iterator[str]:
    """Yield `text` beside `label`: on one line of `max_length` characters or, if that is None, whole."""
    for index, line in enumerate((shorten_text(text, max_length) if max_length else text).splitlines()):
        yield f"  {'' if index else label:<11} {line}"


def _format_names(names: Sequence[str], separator: str = ", ") -> str:
    omitted_count = len(names) - MAX_LISTED_NAMES
    return separator.join(names[:MAX_LISTED_NAMES]) + (f" … and {omitted_count} more" if omitted_count > 0 else "")


def _format_time(timestamp: str | None) -> str:
    return f"{datetime.fromisoformat(timestamp).astimezone():%Y-%m-%d %H:%M}" if timestamp else "(no date)"


def _join_fields(*fields: str | None) -> str:
    return " · ".join(map(format_single_line, filter(None, fields)))
