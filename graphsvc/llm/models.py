"""The statements that record a language model's replies and each day's token usage."""

from msgspec import Struct

from graphsvc.domain.ids import compute_content_id


class ModelReply(Struct, frozen=True, tag="model_reply"):
    """A raw reply, valid or not, cached so that no request is sent twice. Nothing is derived from it."""

    id: str
    text: str

    @property
    def summary(self) -> str:
        return "reply of a language model"


class Spending(Struct, frozen=True, tag="spending"):
    day: str
    calls: int = 0
    tokens: int = 0
    last_failure: str | None = None

    @property
    def id(self) -> str:
        return compute_content_id("spending", self.day)

    @property
    def summary(self) -> str:
        return f"{self.tokens} tokens on {self.day}"
