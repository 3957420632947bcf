"""Builds one rule from all that is known under its id: stored statements, and mined standing orders."""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import get_args

from msgspec.structs import replace

from graphsvc.recurrence.models import MIN_SESSIONS
from graphsvc.rules.advice import Advice
from graphsvc.rules.checks import parse_check
from graphsvc.rules.evidence import (
    Citation,
    CitationKind,
    Documentation,
    Mention,
    ProposedText,
    SessionLocation,
    WrittenLine,
    count_sessions_since,
    find_reversal,
    list_requests,
    locate_citation,
    select_quoted_mentions,
    sort_mentions,
)
from graphsvc.rules.matching import Anchor
from graphsvc.rules.models import (
    ADVICE_PRIORITY,
    DISMISSAL_PRIORITY,
    Move,
    Rule,
    RuleChange,
    RuleContent,
    RuleOrigin,
    RuleOutcome,
    RuleStatus,
    replay_changes,
)
from graphsvc.rules.validation import find_flag_reason

RuleStatement = RuleChange | RuleOutcome | Citation | ProposedText | Documentation | Advice
RULE_STATEMENT_TYPES: tuple[type[RuleStatement], ...] = get_args(RuleStatement)


def build_rule(
    rule_id: str,
    statements: Sequence[RuleStatement],
    mined_mentions: Iterable[Mention],
    locations: Mapping[str, SessionLocation],
    matching_lines: Iterable[WrittenLine] = (),
) -> Rule | None:
    """Return the rule, or None if nothing states it. Its changes override the content and status of a proposal.

    A citation of a session that is not in `locations` is ignored. Compliance counts are zero."""
    citations = [citation for citation in _select(statements, Citation) if citation.session_id in locations]
    cited_mentions = (locate_citation(citation, locations[citation.session_id]) for citation in citations)
    mentions = sort_mentions((*cited_mentions, *mined_mentions))
    proposed_text = max(
        _select(statements, ProposedText),
        key=lambda proposed_text: (proposed_text.at, proposed_text.text),
        default=None,
    )
    lines = (*(documentation.line for documentation in _select(statements, Documentation)), *matching_lines)
    line = min(lines, key=lambda line: (line.is_memory_note, line.seen_at or 0, line.id), default=None)
    changes = _select(statements, RuleChange)
    advice = _select_advice(_select(statements, Advice), changes)
    rule = replay_changes(changes).get(rule_id) or (
        _build_advice_proposal(advice) if advice else _build_proposal(rule_id, mentions, proposed_text, line)
    )
    if not rule:
        return None
    content = rule.content
    # The flag is computed on every derivation, so that an improved detector also covers rules that are already active.
    flag = find_flag_reason(content)
    must_quarantine = flag and rule.status is RuleStatus.ACTIVE and rule.changes[-1].move is not Move.FORCE
    # One outcome counts for each occasion, and a trusted one overrides an untrusted one.
    trusted_last = sorted(_select(statements, RuleOutcome), key=lambda outcome: outcome.is_trusted)
    counted_outcomes = {outcome.occasion: outcome for outcome in trusted_last}.values()
    is_conditional = content.activation_fact or content.has_unknown_condition
    rule = replace(
        rule,
        status=RuleStatus.QUARANTINED if must_quarantine else rule.status,
        flag=flag,
        successes=sum(outcome.succeeded for outcome in counted_outcomes),
        failures=sum(not outcome.succeeded for outcome in counted_outcomes),
        trusted_successes=sum(outcome.succeeded and outcome.is_trusted for outcome in counted_outcomes),
        quotes=tuple(mention.quote for mention in select_quoted_mentions(mentions)),
        session_ids=tuple(sorted({mention.root_id for mention in list_requests(mentions)})),
        mentions=mentions,
        written_line=line,
        is_model_written=bool(proposed_text and proposed_text.text == content.text),
        submitted_by=proposed_text.who if proposed_text else "",
        is_tentative=bool(proposed_text and proposed_text.is_tentative and not rule.changes),
        check=None if is_conditional else parse_check(content.text),
    )
    if not advice:
        return rule
    # "X before Y" in advice is a remedy, and not a step that every session must take, so it is not checked.
    is_model_written = advice.text == content.text
    return replace(
        rule,
        advice=advice,
        quotes=advice.quotes,
        session_ids=advice.root_ids,
        is_model_written=is_model_written,
        submitted_by=advice.author,
        check=None,
    )


def update_rule(
    rule_id: str,
    stored: Rule | None,
    statements: Sequence[RuleStatement],
    locations: Mapping[str, SessionLocation],
    resolve_project_name: Callable[[str], str],
) -> Rule | None:
    """Like `build_rule`, with all that depends on the history taken from `stored`."""
    mined_mentions = [mention for mention in stored.mentions if mention.mined_text] if stored else []
    lines = [stored.written_line] if stored and stored.written_line else []
    rule = build_rule(rule_id, statements, mined_mentions, locations, lines)
    return rule and complete_rule(rule, stored, resolve_project_name)


def complete_rule(rule: Rule, stored: Rule | None, resolve_project_name: Callable[[str], str]) -> Rule:
    """Return `rule` with its project's current name, and the compliance counts of `stored` if the check is the same."""
    if stored and stored.check == rule.check:
        rule = replace(rule, before=stored.before, after=stored.after)
    project = rule.content.project and resolve_project_name(rule.content.project)
    return rule if project == rule.content.project else replace(rule, content=replace(rule.content, project=project))


def build_anchor(statements: Sequence[RuleStatement]) -> Anchor | None:
    """Return what a mined order must match to join the rule, or None if people's messages were not its source."""
    changes = _select(statements, RuleChange)
    contents = [change.content for change in changes if change.content]
    citations = [citation for citation in _select(statements, Citation) if citation.kind is not CitationKind.REVERSAL]
    if not citations and all(content.origin is not RuleOrigin.CORRECTION for content in contents):
        return None
    return Anchor(
        frozenset(
            [
                *(content.text for content in contents),
                *(proposed_text.text for proposed_text in _select(statements, ProposedText)),
            ]
        ),
        frozenset((citation.message_id, citation.quote) for citation in citations if citation.quote),
        is_decided=bool(changes),
    )


def _select_advice(statements: Sequence[Advice], changes: Sequence[RuleChange]) -> Advice | None:
    """Return the latest advice before the first decision, so that a later answer cannot alter what was reviewed."""
    decided_at = min((change.at for change in changes), default=math.inf)
    reviewed = [advice for advice in statements if advice.written_at <= decided_at] or statements
    return max(reviewed, key=lambda advice: (advice.written_at, advice.text), default=None)


def _build_advice_proposal(advice: Advice) -> Rule | None:
    priority = DISMISSAL_PRIORITY if advice.is_dismissal else ADVICE_PRIORITY
    content = RuleContent(advice.text, priority, project=advice.project, origin=RuleOrigin.ADVICE)
    return Rule(advice.rule_id, content, RuleStatus.QUARANTINED) if advice.text else None


def _build_proposal(
    rule_id: str, mentions: Sequence[Mention], proposed_text: ProposedText | None, line: WrittenLine | None
) -> Rule | None:
    """Without a `proposed_text`, which `forget` may have erased, the text is mined or is the clearest quote."""
    if not (requests := list_requests(mentions)):
        return None
    mined_texts = (request.mined_text for request in requests if request.mined_text)
    projects = {request.project for request in requests}
    content = RuleContent(
        proposed_text.text if proposed_text else next(mined_texts, requests[0].quote),
        project=projects.pop() if len(projects) == 1 else None,
        origin=RuleOrigin.CORRECTION,
    )
    return Rule(rule_id, content, _get_proposal_status(mentions, line))


def _get_proposal_status(mentions: Sequence[Mention], line: WrittenLine | None) -> RuleStatus:
    if find_reversal(mentions):
        return RuleStatus.WITHDRAWN
    requests = list_requests(mentions)
    is_repeated = len({request.root_id for request in requests}) >= MIN_SESSIONS
    if line and not line.is_memory_note and not (is_repeated and count_sessions_since(mentions, line)):
        return RuleStatus.DOCUMENTED
    is_standing = line or any(request.kind is CitationKind.STANDING_ORDER for request in requests)
    return RuleStatus.QUARANTINED if is_standing or is_repeated else RuleStatus.SIGHTED


def _select[S](statements: Iterable[RuleStatement], statement_type: type[S]) -> list[S]:
    return [statement for statement in statements if isinstance(statement, statement_type)]
