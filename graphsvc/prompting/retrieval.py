"""Fetches rules, pitfalls and skills from the service, and passes them to a `PromptBuilder`."""

from collections.abc import Awaitable, Iterator, Mapping, Sequence
from typing import Any, Protocol

from graphsvc.prompting.builder import Prompt, PromptBuilder, RetrievedContext

type Rows = Sequence[Mapping[str, Any]]

_UNLIMITED_BRIEFING_BUDGET = 1_000_000
"""Rules could use up a smaller budget and displace every pitfall. `PromptBuilder` applies the real limits."""


class RetrievalClient[Result](Protocol):
    """The methods that are used from `Client` (`Result` is rows) or `AsyncClient` (`Result` is awaitable)."""

    def activate_rules(self, *, topic: str | None, tags: Sequence[str], project: str | None) -> Result: ...

    def briefing(self, prompt: str | None, *, project: str | None, budget: int | None) -> Result: ...

    def skills(self, *, project: str | None) -> Result: ...


def build_prompt(
    client: RetrievalClient[Rows],
    builder: PromptBuilder,
    query: str = "",
    *,
    project: str | None = None,
    topic: str | None = None,
    tags: Sequence[str] = (),
    instructions: str = "",
    history: Sequence[str] = (),
) -> Prompt:
    """Build a prompt from the rules that `topic` and `tags` activate, the pitfalls, and the active skills."""
    results = _send_requests(client, query, project, topic, tags)
    return builder.compose(_build_context(*results), query, instructions, history)


async def async_build_prompt(
    client: RetrievalClient[Awaitable[Rows]],
    builder: PromptBuilder,
    query: str = "",
    *,
    project: str | None = None,
    topic: str | None = None,
    tags: Sequence[str] = (),
    instructions: str = "",
    history: Sequence[str] = (),
) -> Prompt:
    """`build_prompt` for an async client."""
    results = [await request for request in _send_requests(client, query, project, topic, tags)]
    return builder.compose(_build_context(*results), query, instructions, history)


def _send_requests[Result](
    client: RetrievalClient[Result], query: str, project: str | None, topic: str | None, tags: Sequence[str]
) -> Iterator[Result]:
    """Yield the rules, the skills, the briefing for `query` if there is one, and the general briefing."""
    yield client.activate_rules(topic=topic, tags=tags, project=project)
    yield client.skills(project=project)
    if query:
        yield client.briefing(query, project=project, budget=_UNLIMITED_BRIEFING_BUDGET)
    yield client.briefing(None, project=project, budget=_UNLIMITED_BRIEFING_BUDGET)


def _build_context(rules: Rows, skills: Rows, *briefings: Rows) -> RetrievedContext:
    pitfalls = (
        warning["message"] + (f" Fix: {warning['fix']}" if warning["fix"] else "")
        for briefing in briefings
        for warning in briefing
        if warning["kind"] == "PITFALL"
    )
    skill_titles = {skill["name"]: skill["version"]["title"] for skill in skills if skill["status"] == "ACTIVE"}
    return RetrievedContext(list(map(_format_rule, rules)), list(dict.fromkeys(pitfalls)), skill_titles)


def _format_rule(rule: Mapping[str, Any]) -> str:
    condition = f" (when: {rule['condition']})" if rule["condition"] else ""
    steps = f" Steps: {'; '.join(rule['steps'])}" if rule["steps"] else ""
    return f"Rule{condition}: {rule['text']}{steps}"
