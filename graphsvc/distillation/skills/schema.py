"""The structure of the item in the answer to a SKILL job. The job's prompt shows it as JSON Schema."""

from typing import Annotated

from msgspec import Meta, Struct

Prose = Annotated[str, Meta(max_length=500)]


class StepItem(Struct, frozen=True, forbid_unknown_fields=True):
    text: Prose
    command: Prose | None = None
    optional: bool = False


class SkillItem(Struct, frozen=True, forbid_unknown_fields=True):
    name: Annotated[str, Meta(max_length=56)]
    title: Annotated[str, Meta(max_length=80)]
    description: Prose
    steps: Annotated[list[StepItem], Meta(max_length=20)]
    pitfalls: Annotated[list[Prose], Meta(max_length=8)] = []
    check: Prose = ""
