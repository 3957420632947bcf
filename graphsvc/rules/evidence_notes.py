"""Words what a reviewer should know about a rule's evidence, beyond its quotes."""

from graphsvc.rules.evidence import count_sessions_since, find_reversal
from graphsvc.rules.models import Rule


def describe_evidence(rule: Rule) -> list[str]:
    authorship = f"Model-written, from {rule.submitted_by}."
    if rule.advice:
        return [f"{authorship} graphsvc verified its commands, and not its prose."] * rule.is_model_written
    notes = []
    if rule.is_model_written:
        notes.append(f"{authorship} graphsvc verified the quotes and counted the sessions.")
    if rule.is_tentative:
        notes.append("The model doubts that this is a standing preference.")
    if len(rule.session_ids) == 1:
        notes.append("Said once.")
    if reversal := find_reversal(rule.mentions):
        notes.append(f'A later message reverses it: "{reversal.quote}"')
    if line := rule.written_line:
        notes.append(f'{line.file_name} already says: "{line.text}"')
        if not line.is_memory_note and (session_count := count_sessions_since(rule.mentions, line)):
            sessions = "1 session" if session_count == 1 else f"{session_count} sessions"
            notes.append(f"The written rule is not working: people had to repeat it in {sessions}.")
    return notes
