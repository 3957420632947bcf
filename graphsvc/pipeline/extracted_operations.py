"""The statement that records an operation extracted from a model's reply."""

from msgspec import Struct

from graphsvc.domain.ids import compute_content_id


class Source(Struct, frozen=True):
    """The origin of an operation. Every field comes from the request or its token, never from the model's reply."""

    who: str
    project: str | None = None
    session_id: str | None = None
    origin: str | None = None
    classification: str | None = None


class ExtractedOperation(Struct, frozen=True, tag="extracted_operation"):
    source: Source
    action: str
    label: str
    properties: str
    """All of the operation's properties as JSON, including those that graphsvc does not use."""
    importance: int
    by_model: bool

    @property
    def id(self) -> str:
        return compute_content_id(self)

    @property
    def summary(self) -> str:
        return f"{self.action} {self.label}"
