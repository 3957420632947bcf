"""Removes the envelopes from a model's reply, and sends them to the service to be validated and stored."""

from collections.abc import AsyncIterable, AsyncIterator, Awaitable, Callable, Iterable, Iterator, Mapping
from typing import Any, NamedTuple, Protocol

from graphsvc.domain.errors import GraphsvcError
from graphsvc.prompting.envelopes import EnvelopeFilter
from graphsvc.prompting.type_payload import Adapter

CONTEXT_LENGTH = 20_000
"""The number of characters at the end of a reply that are sent as context for the extraction model."""

_EXTRACT = """
mutation(
  $reply: String!, $envelopes: [String!], $adapter: EnvelopeAdapter,
  $project: String, $session_id: String, $origin: String, $classification: String
) {
  extract(
    reply: $reply, envelopes: $envelopes, adapter: $adapter,
    project: $project, sessionId: $session_id, origin: $origin, classification: $classification
  ) { envelopes { stored refusal by_model: byModel failure } }
}"""


class QueryClient(Protocol):
    def query(self, document: str, /, **variables: object) -> Mapping[str, Any]: ...


class AsyncQueryClient(Protocol):
    def query(self, document: str, /, **variables: object) -> Awaitable[Mapping[str, Any]]: ...


class Request(NamedTuple):
    """The scope and provenance that are stored with each operation of a reply."""

    project: str | None = None
    session_id: str | None = None
    origin: str | None = None
    classification: str | None = None


class Report(NamedTuple):
    """The result of submitting one envelope. `stored` is the number of operations that were stored."""

    envelope: str
    stored: int = 0
    refusal: str | None = None
    """The validation error, if the envelope was rejected."""
    by_model: bool = False
    """Whether the stored operations came from the extraction model, after the envelope was rejected."""
    failure: str | None = None
    """The error from the service or the extraction model, if either failed."""


class _ReplyState:
    """The envelope filter of one reply, and the last `CONTEXT_LENGTH` characters of its visible text."""

    def __init__(self, request: Request, adapter: Adapter | None) -> None:
        self._variables = request._asdict() | {"adapter": adapter}
        self._filter = EnvelopeFilter()
        self._context = ""

    def read(self, chunk: str, *, last: bool) -> tuple[str, list[str]]:
        visible_text, bodies = self._filter.feed(chunk, last=last)
        self._context = (self._context + visible_text)[-CONTEXT_LENGTH:]
        return visible_text, bodies

    def build_variables(self, body: str) -> dict[str, object]:
        return self._variables | {"reply": self._context, "envelopes": [body]}


class ExtractionService:
    """Filters replies and submits their envelopes. A service error is not raised: it is returned in the `Report`."""

    def __init__(self, client: QueryClient, adapter: Adapter | None = None) -> None:
        self._client, self._adapter = client, adapter

    def process(self, reply: str, request: Request) -> tuple[str, list[Report]]:
        """Return the visible text of a complete `reply`, and a report for each envelope."""
        reports: list[Report] = []
        return "".join(self.stream([reply], request, reports.append)), reports

    def stream(self, chunks: Iterable[str], request: Request, on_report: Callable[[Report], object]) -> Iterator[str]:
        """Yield the visible text of `chunks`, and call `on_report` as each envelope is submitted."""
        reply = _ReplyState(request, self._adapter)
        for chunk in chunks:
            yield from self._process_chunk(reply, chunk, on_report, last=False)
        yield from self._process_chunk(reply, "", on_report, last=True)

    def _process_chunk(
        self, reply: _ReplyState, chunk: str, on_report: Callable[[Report], object], *, last: bool
    ) -> list[str]:
        visible_text, bodies = reply.read(chunk, last=last)
        for body in bodies:
            try:
                report = _build_report(body, self._client.query(_EXTRACT, **reply.build_variables(body)))
            except GraphsvcError as error:
                report = Report(body, failure=str(error))
            on_report(report)
        return [visible_text] if visible_text else []


class AsyncExtractionService:
    """`ExtractionService` for an async client."""

    def __init__(self, client: AsyncQueryClient, adapter: Adapter | None = None) -> None:
        self._client, self._adapter = client, adapter

    async def process(self, reply: str, request: Request) -> tuple[str, list[Report]]:
        reports: list[Report] = []
        visible_parts = await self._process_chunk(_ReplyState(request, self._adapter), reply, reports.append, last=True)
        return "".join(visible_parts), reports

    async def stream(
        self, chunks: AsyncIterable[str], request: Request, on_report: Callable[[Report], object]
    ) -> AsyncIterator[str]:
        reply = _ReplyState(request, self._adapter)
        async for chunk in chunks:
            for text in await self._process_chunk(reply, chunk, on_report, last=False):
                yield text
        for text in await self._process_chunk(reply, "", on_report, last=True):
            yield text

    async def _process_chunk(
        self, reply: _ReplyState, chunk: str, on_report: Callable[[Report], object], *, last: bool
    ) -> list[str]:
        visible_text, bodies = reply.read(chunk, last=last)
        for body in bodies:
            try:
                report = _build_report(body, await self._client.query(_EXTRACT, **reply.build_variables(body)))
            except GraphsvcError as error:
                report = Report(body, failure=str(error))
            on_report(report)
        return [visible_text] if visible_text else []


def _build_report(body: str, data: Mapping[str, Any]) -> Report:
    return Report(body, **data["extract"]["envelopes"][0])
