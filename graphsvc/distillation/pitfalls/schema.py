"""The structure of an item in the answer to a PITFALLS job. The job's prompt shows it as JSON Schema."""

from typing import Annotated

from msgspec import Meta, Struct

from graphsvc.distillation.preferences.schema import ShortId


class AdviceItem(Struct, frozen=True, forbid_unknown_fields=True):
    groups: Annotated[list[ShortId], Meta(min_length=1, max_length=30)]
    cause: Annotated[str, Meta(max_length=200)]
    advice: Annotated[str, Meta(max_length=240)] = ""
    no_lesson: bool = False
