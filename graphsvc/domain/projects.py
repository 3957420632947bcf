"""Projects, and the stored statements that merge and rename them."""

from msgspec import Struct

from graphsvc.domain.ids import compute_content_id

HASHED_ADDRESS_PREFIX = "hash:"


class Project(Struct, frozen=True):
    name: str
    sessions: int
    aliases: tuple[str, ...]
    """The names of the projects that were merged into this one, and former names under which something is stored."""
    checkouts: tuple[str, ...]
    last_seen: float | None
    former_names: tuple[str, ...] = ()
    """Every other name that it can have had. Equally named repositories share some."""
    remotes: tuple[str, ...] = ()
    roots: tuple[str, ...] = ()
    """The main directories of its clones."""


class ProjectNameBinding(Struct, frozen=True, tag="project_name_binding"):
    """Records which repositories had `name` before they were renamed, so that what is stored under it follows them."""

    name: str
    addresses: tuple[str, ...]
    """A remote or a path key for each repository, or its `hash_address` once one of them has been forgotten."""

    @property
    def id(self) -> str:
        return compute_content_id("project_name_binding", self.name)

    @property
    def summary(self) -> str:
        return f"former project name {self.name}"


def hash_address(address: str) -> str:
    """Return a value that identifies `address` without containing it. A hashed address is returned unchanged."""
    return address if address.startswith(HASHED_ADDRESS_PREFIX) else HASHED_ADDRESS_PREFIX + compute_content_id(address)


class ProjectMerge(Struct, frozen=True, tag="project_merge"):
    """Makes the project `source` a part of `target`."""

    source: str
    target: str

    @property
    def id(self) -> str:
        return compute_content_id("project_merge", self.source)

    @property
    def summary(self) -> str:
        return f"{self.source} is {self.target}"


class Prerequisite(Struct, frozen=True):
    """The action `first` ran before `action`, since the last edit, in `preceded` of its `runs` successful runs."""

    action: str
    first: str
    example: str
    preceded: int
    runs: int
