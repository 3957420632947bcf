"""The interface of a statement: a stored fact that a person or a model stated, rather than one read from a log.

Each feature defines its own statement types. `graphsvc.pipeline.statement_types` lists them all.
"""

from typing import ClassVar, Protocol, runtime_checkable

from msgspec.structs import StructConfig


class Statement(Protocol):
    """A msgspec struct with a tag. Saving a statement replaces any stored one with the same `id`."""

    __struct_config__: ClassVar[StructConfig]

    @property
    def id(self) -> str: ...

    @property
    def summary(self) -> str:
        """The caption of the statement's node in Neo4j Browser."""


@runtime_checkable
class HasSubject(Protocol):
    """A decision on, or a reported outcome of, one skill, rule or pitfall."""

    @property
    def subject_id(self) -> str: ...
