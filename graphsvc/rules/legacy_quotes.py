"""Preserves the evidence of a rule that was decided in graph format 1 or 2, whose patterns no longer exist."""

from collections.abc import Mapping, Sequence

from graphsvc.analysis.user_messages import iterate_user_messages
from graphsvc.domain.episodes import Episode
from graphsvc.rules.evidence import Citation
from graphsvc.rules.models import Rule


def has_legacy_quotes(rule: Rule) -> bool:
    return bool(rule.decisions and rule.session_ids and not rule.mentions)


def convert_legacy_quotes(rule: Rule, episodes_by_session: Mapping[str, Sequence[Episode]]) -> list[Citation]:
    """Return a citation for each of the rule's quotes in each session, or one without a quote if a session has none."""
    citations = []
    for session_id, episodes in episodes_by_session.items():
        citations += [
            Citation(rule.id, message.id, session_id, quote, message.sent_at, index=index)
            for message in iterate_user_messages(episodes)
            for index, quote in enumerate(rule.quotes)
            if quote in message.text.replace("’", "'")
        ] or [Citation(rule.id, session_id, session_id, "", episodes[0].started_at if episodes else None)]
    return citations
