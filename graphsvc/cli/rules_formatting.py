"""Formats a rule as terminal text, for the `rules` and `review` commands."""

from typing import TYPE_CHECKING

from graphsvc.cli.output import format_count, format_indented_lines

if TYPE_CHECKING:
    from graphsvc.client.rules import FailureRate, Repetitions, Rule


def format_rule(rule: Rule) -> str:
    """Return the rule's text, followed by indented lines with its attributes, steps, evidence and warnings."""
    attributes = [
        rule["id"],
        rule["status"].lower(),
        rule["provenance"].lower(),
        f"priority {rule['priority']}",
        rule["project"],
        rule["condition"],
        f"revision {rule['revision']}",
    ]
    lines = [rule["text"], ", ".join(filter(None, attributes))]
    lines += [f"{number}. {step}" for number, step in enumerate(rule["steps"], 1)]
    list_fields = {"Tags": rule["tags"], "Variables": rule["variables"], "Success criteria": rule["successCriteria"]}
    lines += [f"{label}: {', '.join(values)}" for label, values in list_fields.items() if values]
    if rate := rule["failureRate"]:
        lines.append(_format_failure_rate(rate, is_approved=rule["status"] == "ACTIVE"))
    elif rule["sessionIds"] and rule["provenance"] != "ADVICE":
        lines.append(f"Said in {format_count(len(rule['sessionIds']), 'session')}:")
    lines += [f'"{quote}"' for quote in rule["quotes"]]
    lines += rule["evidenceNotes"]
    if repetitions := rule["repetitions"]:
        lines += _format_repetitions(repetitions)
    if is_ineffective(rule):
        lines.append("It is not helping. Reword it with `graphsvc rules approve ID --text`, or remove it.")
    if rule["successCount"] or rule["failureCount"]:
        lines.append(f"Successes: {rule['successCount']}. Failures: {rule['failureCount']}.")
    if (before := rule["obeyedBefore"]) and (after := rule["obeyedAfter"]):
        lines.append(
            f"Checked as `{rule['check']}`. Obeyed {before['obeyed']} of {before['occasions']} times before approval, "
            f"and {after['obeyed']} of {after['occasions']} since."
        )
    if rule["status"] == "REMOVED":
        removal = rule["changes"][-1]
        lines.append(f"Removed by {removal['who']} on {removal['at'][:10]}. {removal['reason']}".strip())
    return format_indented_lines([*lines, *rule["warnings"]])


def is_ineffective(rule: Rule) -> bool:
    return any(counts and counts["isIneffective"] for counts in (rule["repetitions"], rule["failureRate"]))


def _format_failure_rate(rate: FailureRate, *, is_approved: bool) -> str:
    text = f"Failed in {rate['failedBefore']} of {format_count(rate['sessionsBefore'], 'session')}"
    return (
        f"{text} before approval, and {rate['failedAfter']} of {rate['sessionsAfter']} since."
        if is_approved
        else f"{text}:"
    )


def _format_repetitions(counts: Repetitions) -> list[str]:
    lines = [
        f"Asked for in {counts['requestedBefore']} of {format_count(counts['sessionsBefore'], 'session')} "
        f"before approval, and {counts['requestedAfter']} of {counts['sessionsAfter']} since."
    ]
    if counts["undistilledSessions"]:
        lines.append(f"Left out until distilled: {format_count(counts['undistilledSessions'], 'later session')}.")
    return lines
