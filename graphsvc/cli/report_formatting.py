"""Converts a report into the headings, paragraphs and tables that the terminal and Markdown share."""

from collections import Counter
from collections.abc import Iterator, Sequence
from datetime import datetime, time, timedelta

from graphsvc.cli.documents import Block, Heading, LogText, Table
from graphsvc.cli.output import format_count
from graphsvc.client.reports import (
    Compliance,
    PendingReview,
    Report,
    ReportedPitfall,
    ReportedProcedure,
    RunMedians,
    Usage,
    UsageGroup,
    UsageTotal,
)
from graphsvc.domain.display import format_dollars, format_duration

MAX_CALENDAR_ROWS = 16

_TOKEN_UNITS = ((10**9, "B"), (10**6, "M"), (10**3, "k"))


def build_document(report: Report, dimensions: Sequence[str], limit: int) -> list[Block]:
    """With `dimensions`, the document has only the usage by each of them. Otherwise `limit` bounds those tables."""
    project = f" for {report['project']}" if report["project"] else ""
    blocks: list[Block] = [Heading(f"Report{project}: {_describe_period(report)}", 1), *_describe_spending(report)]
    groups = _get_groups(report["usage"])
    if dimensions:
        return blocks + [_build_usage_table(name, groups[name]) for name in dimensions if groups[name]]
    if any(group["key"] for group in groups["day"]):
        calendar = next((name for name in ("day", "week") if len(groups[name]) <= MAX_CALENDAR_ROWS), "month")
        blocks.append(_build_usage_table(calendar, groups[calendar]))
    for name in ("model", "project", "agent", "author"):
        if len(groups[name]) > 1 or (name == "model" and any(group["key"] for group in groups[name])):
            blocks.append(_build_usage_table(name, groups[name][:limit]))
            if omitted_count := len(groups[name][limit:]):
                blocks.append(f"`--by {name}` shows {omitted_count:,} more.")
    return [*blocks, *_describe_findings(report), *_describe_effects(report), *_describe_pending(report["pending"])]


def _describe_period(report: Report) -> str:
    since, until = report["since"], report["until"]
    if since and until:
        first, last = _format_bound(since), _format_bound(until, is_end=True)
        return first if first == last else f"{first} to {last}"
    if until:
        return f"up to {_format_bound(until, is_end=True)}"
    return f"since {_format_bound(since)}" if since else "all history"


def _format_bound(text: str, *, is_end: bool = False) -> str:
    """Format a local midnight as a date: if it `is_end`, that of the last day that is included."""
    moment = datetime.fromisoformat(text).astimezone()
    if moment.time() != time():
        return f"{moment:%Y-%m-%d %H:%M}"
    return (moment.date() - timedelta(days=is_end)).isoformat()


def _describe_spending(report: Report) -> Iterator[str]:
    usage, previous = report["usage"], report["previousUsage"]
    if not usage["sessions"]:
        if report["since"] or report["until"]:
            yield "No session was active in this period. Without a period, the report covers all history."
        else:
            yield "There are no sessions yet. `graphsvc import PATH` adds logs."
        return
    sessions, requests = format_count(usage["sessions"], "session"), format_count(usage["requests"], "model request")
    if usage["dollars"] is not None:
        summary = f"{format_dollars(usage['dollars'])} at list prices, for {requests} in {sessions}."
    elif usage["requests"]:
        summary = f"{requests} in {sessions}. No model has a known price."
    else:
        summary = f"{sessions}, with no token counts by request."
    if previous and previous["sessions"]:
        dollars = "" if previous["dollars"] is None else f"{format_dollars(previous['dollars'])} in "
        summary += f" The period before: {dollars}{format_count(previous['sessions'], 'session')}."
    yield summary
    if usage["requests"]:
        yield "Tokens: {} input, {} output, {} read from cache, {} written to cache.".format(*_format_tokens(usage))
    if usage["unpricedShare"] and usage["dollars"] is not None:
        yield f"{_format_share(usage['unpricedShare'])} of the tokens have no price, and are not in the dollars."
    if usage["sessionsWithoutDetail"]:
        yield (
            f"Only a total is stored for {format_count(usage['sessionsWithoutDetail'], 'session')} "
            f"({_format_token_count(usage['tokensWithoutDetail'])} tokens). Importing the logs again adds the detail."
        )


def _get_groups(usage: Usage) -> dict[str, list[UsageGroup]]:
    return {
        "day": usage["byDay"],
        "week": usage["byWeek"],
        "month": usage["byMonth"],
        "project": usage["byProject"],
        "model": usage["byModel"],
        "agent": usage["byAgent"],
        "author": usage["byAuthor"],
    }


def _build_usage_table(dimension: str, groups: Sequence[UsageGroup]) -> Table:
    headings = [dimension.capitalize(), "Sessions", "Input", "Output", "Cache read", "Cache write", "Cost"]
    text_type = str if dimension in ("day", "week", "month") else LogText
    rows = [
        [
            text_type(group["key"]) if group["key"] else "(unknown)",
            f"{group['sessions']:,}",
            *_format_tokens(group),
            format_dollars(group["dollars"]),
        ]
        for group in groups
    ]
    if any(group["unpricedShare"] for group in groups):
        headings.append("Unpriced")
        rows = [[*row, _format_share(group["unpricedShare"])] for row, group in zip(rows, groups, strict=True)]
    return Table(headings, rows)


def _format_tokens(usage: UsageTotal) -> list[str]:
    counts = usage["inputTokens"], usage["outputTokens"], usage["cacheReadTokens"], usage["cacheWriteTokens"]
    return [_format_token_count(count) if usage["requests"] else "-" for count in counts]


def _format_token_count(count: float) -> str:
    """Format `count` with three significant digits, such as `1.25M`."""
    rounded = float(f"{count:.3g}")
    scale, suffix = next((unit for unit in _TOKEN_UNITS if rounded >= unit[0]), (1, ""))
    return f"{rounded / scale:g}{suffix}"


def _format_share(share: float) -> str:
    return "" if not share else "<1%" if share < 0.01 else f"{share:.0%}"


def _describe_findings(report: Report) -> Iterator[Block]:
    if procedures := report["costliestProcedures"]:
        yield from (Heading("Costliest procedures"), _build_procedure_table(procedures))
    if pitfalls := report["costliestPitfalls"]:
        yield from (Heading("Costliest pitfalls"), _build_pitfall_table(pitfalls))
    if report["newSince"] and report["usage"]["sessions"]:
        yield Heading(f"New since {_format_bound(report['newSince'])[:10]}")
        if report["newProcedures"]:
            yield _build_procedure_table(report["newProcedures"])
        if report["newPitfalls"]:
            yield _build_pitfall_table(report["newPitfalls"])
        if not (report["newProcedures"] or report["newPitfalls"]):
            yield "No new procedure or pitfall."


def _build_procedure_table(procedures: Sequence[ReportedProcedure]) -> Table:
    rows = [
        (
            LogText(procedure["title"]),
            f"{procedure['sessionCount']:,}",
            f"{procedure['recurrence']:,}",
            format_duration(procedure["minutesSpent"]),
            _format_cost(procedure["dollars"], procedure["tokens"]),
            procedure["id"],
        )
        for procedure in procedures
    ]
    return Table(("Procedure", "Sessions", "Runs", "Time", "Cost", "Id"), rows)


def describe_pitfalls(pitfalls: Sequence[ReportedPitfall]) -> list[str]:
    """Return a distinct text for each of `pitfalls`. Equal texts get the error line, and if still equal, the id."""
    texts = [f"{pitfall['subject']}: {pitfall['cause']} {pitfall['fix'] or ''}".strip() for pitfall in pitfalls]
    errors = [f" Error: {pitfall['error']}" if pitfall["error"] else "" for pitfall in pitfalls]
    for suffixes in (errors, [f" ({pitfall['id']})" for pitfall in pitfalls]):
        counts = Counter(texts)
        texts = [text + suffix if counts[text] > 1 else text for text, suffix in zip(texts, suffixes, strict=True)]
    return texts


def _build_pitfall_table(pitfalls: Sequence[ReportedPitfall]) -> Table:
    rows = [
        (
            LogText(description),
            f"{pitfall['sessions']:,}",
            f"{pitfall['failures']:,}",
            format_duration(pitfall["minutesLost"] or None),
            _format_cost(pitfall["dollarsLost"], pitfall["tokensLost"]),
        )
        for pitfall, description in zip(pitfalls, describe_pitfalls(pitfalls), strict=True)
    ]
    return Table(("Pitfall", "Sessions", "Failures", "Time", "Cost"), rows)


def _format_cost(dollars: float | None, token_count: float) -> str:
    """Without a price, the tokens stand for the cost."""
    return f"{_format_token_count(token_count)} tokens" if dollars is None and token_count else format_dollars(dollars)


def _describe_effects(report: Report) -> Iterator[Block]:
    yield Heading("Approved rules and skills")
    if report["rules"]:
        rule_rows = [
            (LogText(rule["text"]), _format_compliance(rule["obeyedBefore"]), _format_compliance(rule["obeyedAfter"]))
            for rule in report["rules"]
        ]
        yield Table(("Rule", "Obeyed before approval", "Obeyed since"), rule_rows)
    if report["skills"]:
        skill_rows = [
            (
                LogText(effect["skill"]["name"]),
                f"{effect['loads']:,}",
                f"{effect['manualRuns']:,}",
                _format_medians(effect["skill"]["before"]),
                _format_medians(effect["skill"]["after"]),
            )
            for effect in report["skills"]
        ]
        yield Table(("Skill", "Uses", "Runs without it", "Median run before", "Median run with it"), skill_rows)
    if not (report["rules"] or report["skills"]):
        yield "None yet."


def _format_compliance(compliance: Compliance | None) -> str:
    if compliance is None:
        return "not checkable"
    obeyed, occasions = compliance["obeyed"], compliance["occasions"]
    return f"{obeyed:,} of {occasions:,} ({obeyed / occasions:.0%})" if occasions else "no occasion"


def _format_medians(medians: RunMedians) -> str:
    parts = [format_duration(medians["seconds"] / 60)] if medians["seconds"] else []
    parts += [f"{_format_token_count(medians['tokens'])} tokens"] if medians["tokens"] else []
    return ", ".join(parts) or "-"


def _describe_pending(pending: PendingReview) -> Iterator[Block]:
    yield Heading("Waiting for a decision")
    counts = {
        "skill candidate": pending["candidateCount"],
        "proposed rule": pending["ruleCount"],
        "skill proposal": pending["proposalCount"],
    }
    if not any(counts.values()):
        yield "Nothing."
        return
    summary = ", ".join(format_count(count, noun) for noun, count in counts.items() if count)
    yield f"{summary}. `graphsvc open` shows the review queue."
    rows = [("candidate", LogText(candidate["title"]), candidate["id"]) for candidate in pending["candidates"]]
    rows += [("rule", LogText(rule["text"]), rule["id"]) for rule in pending["rules"]]
    rows += [
        (
            "retire" if proposal["retire"] else "recompile",
            LogText(f"{skill['name']}: {proposal['reason']}"),
            skill["id"],
        )
        for skill in pending["proposals"]
        if (proposal := skill["proposal"])
    ]
    yield Table(("Kind", "Subject", "Id"), rows, text_column_count=2)
