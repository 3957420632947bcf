"""Aggregates sessions by where they ran, so that assigning projects reads one record for each distinct location."""

from collections.abc import Iterable

from msgspec import Struct

from graphsvc.analysis.projects.repository_evidence import RepositoryEvidence
from graphsvc.analysis.projects.repository_grouping import Observation
from graphsvc.analysis.sessions import SessionOutline
from graphsvc.domain.ids import compute_content_id
from graphsvc.domain.paths import convert_to_posix


class Location(Struct, frozen=True, array_like=True):
    """The fields of a session that decide its project."""

    checkout: str
    remote: str | None
    git_root: str | None
    branch: str | None
    machine: str | None
    project: str | None

    @property
    def id(self) -> str:
        return compute_content_id(self)


class LocationUsage(Struct, array_like=True):
    """The sessions that ran in `location` and decide their own project, and the relatives for which they decide."""

    location: Location
    session_count: int = 0
    """The number of deciding sessions. `started_at` and `evidence` are also theirs."""
    started_at: float = 0
    evidence: RepositoryEvidence = RepositoryEvidence()
    last_seen_by_checkout: dict[str, float] = {}

    def add_session(self, session: SessionOutline, *, is_deciding: bool, is_counted: bool = False) -> None:
        """`is_counted` means that an earlier version of `session`, of which `is_extension` holds, was added."""
        checkout = session.workspace.checkout
        self.last_seen_by_checkout[checkout] = max(self.last_seen_by_checkout.get(checkout, 0), session.ended_at or 0)
        if is_deciding:
            self.session_count += not is_counted
            self.started_at = max(self.started_at, session.header.started_at or 0)
            self.evidence = self.evidence.merge(session.repository_evidence)

    def create_observation(self) -> Observation:
        location = self.location
        return Observation(
            location.checkout,
            location.remote,
            location.git_root,
            location.branch,
            location.machine,
            self.started_at,
            self.evidence,
            self.session_count,
        )


def get_location(session: SessionOutline) -> Location:
    header = session.header
    git_root = header.repository and convert_to_posix(header.repository)
    return Location(session.workspace.checkout, header.remote, git_root, header.branch, header.machine, header.project)


def is_extension(old: SessionOutline, new: SessionOutline) -> bool:
    """Return whether `new` adds everything to a `LocationUsage` that `old` did."""
    return (
        (old.workspace.checkout, old.header.started_at) == (new.workspace.checkout, new.header.started_at)
        and (old.ended_at or 0) <= (new.ended_at or 0)
        and new.repository_evidence.merge(old.repository_evidence) == new.repository_evidence
    )


def aggregate_usages(sessions: Iterable[tuple[str, Location, SessionOutline, bool]]) -> dict[str, LocationUsage]:
    """Group by key. Each item is a key, the deciding session's location, a session, and whether that one decides."""
    usages: dict[str, LocationUsage] = {}
    for key, location, session, is_deciding in sessions:
        usages.setdefault(key, LocationUsage(location)).add_session(session, is_deciding=is_deciding)
    return usages
