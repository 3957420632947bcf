"""Asyncio wrappers of `Client` and `AgentSession`. Each call runs the synchronous method in a worker thread."""

import asyncio
from collections.abc import Callable, Coroutine
from functools import wraps
from typing import Any, Concatenate, Final, Self

from graphsvc.client.agent_session import AgentSession
from graphsvc.client.service import Client


class _AsyncWrapper[Sync]:
    def __init__(self, sync: Sync) -> None:
        self.sync: Final = sync

    async def __aenter__(self) -> Self:
        return self


def _wrap_as_async[Sync, **Arguments, Result](
    method: Callable[Concatenate[Sync, Arguments], Result],
) -> Callable[Concatenate[_AsyncWrapper[Sync], Arguments], Coroutine[Any, Any, Result]]:
    """Return a coroutine method that calls `method` on `self.sync` in a worker thread."""

    @wraps(method)
    async def call_in_thread(self: _AsyncWrapper[Sync], /, *args: Arguments.args, **kwargs: Arguments.kwargs) -> Result:
        return await asyncio.to_thread(method, self.sync, *args, **kwargs)

    return call_in_thread


class AsyncClient(_AsyncWrapper[Client]):
    async def __aexit__(self, *_: object) -> None:
        self.sync.close()

    query = _wrap_as_async(Client.query)
    preflight = _wrap_as_async(Client.preflight)
    briefing = _wrap_as_async(Client.briefing)
    dependents = _wrap_as_async(Client.dependents)
    recurrence_map = _wrap_as_async(Client.recurrence_map)
    usage = _wrap_as_async(Client.usage)
    report = _wrap_as_async(Client.report)
    recall = _wrap_as_async(Client.recall)
    consolidate = _wrap_as_async(Client.consolidate)
    skills = _wrap_as_async(Client.skills)
    record_skill_outcome = _wrap_as_async(Client.record_skill_outcome)
    activate_rules = _wrap_as_async(Client.activate_rules)
    search_procedures = _wrap_as_async(Client.search_procedures)
    define_rule = _wrap_as_async(Client.define_rule)
    induce_rule = _wrap_as_async(Client.induce_rule)
    induce_rule_from_session = _wrap_as_async(Client.induce_rule_from_session)
    record_rule_outcome = _wrap_as_async(Client.record_rule_outcome)
    check_success_criteria = _wrap_as_async(Client.check_success_criteria)


class AsyncAgentSession(_AsyncWrapper[AgentSession]):
    async def __aexit__(self, *_: object) -> None:
        await self.finish()

    prompt = _wrap_as_async(AgentSession.prompt)
    before = _wrap_as_async(AgentSession.before)
    ran = _wrap_as_async(AgentSession.ran)
    edited = _wrap_as_async(AgentSession.edited)
    called = _wrap_as_async(AgentSession.called)
    record_usage = _wrap_as_async(AgentSession.record_usage)
    replied = _wrap_as_async(AgentSession.replied)
    finish = _wrap_as_async(AgentSession.finish)
