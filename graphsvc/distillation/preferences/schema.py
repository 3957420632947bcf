"""The structure of an item in the answer to a PREFERENCES job. The job's prompt shows it as JSON Schema."""

from typing import Annotated

from msgspec import Meta, Struct

MAX_TEXT_LENGTH = 300
MAX_QUOTE_LENGTH = 1600
MAX_CITATIONS = 100

ShortId = Annotated[str, Meta(max_length=40)]


class Quotation(Struct, frozen=True):
    id: ShortId
    quote: Annotated[str, Meta(max_length=MAX_QUOTE_LENGTH)]


class PreferenceItem(Struct, frozen=True):
    text: Annotated[str, Meta(max_length=MAX_TEXT_LENGTH)]
    citations: Annotated[list[Quotation], Meta(min_length=1, max_length=MAX_CITATIONS)]
    id: ShortId | None = None
    standing: bool = False
    tentative: bool = False
    reversed: bool = False
    written_in: ShortId | None = None
