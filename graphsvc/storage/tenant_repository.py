"""Accesses a tenant's bookkeeping: its revisions, consolidation progress and node counts."""

from collections.abc import Iterable

from msgspec import Struct, convert

from graphsvc.storage.database import Database, Row, Transaction


class TenantState(Struct, frozen=True):
    revision: int
    """Incremented by every write of facts."""
    derived_revision: int
    """The revision that the derived nodes reflect."""
    derivations: int
    """Incremented by every consolidation that may have written derived nodes."""
    derived_by: str | None = None
    """The graphsvc version that derived them."""
    state_version: str | None = None
    """Identifies the code that wrote the analyses, summaries and counts."""
    reset_revision: int = 0
    """The revision of the last `forget` or `rebuild`."""
    cleared_revision: int = 0
    """The revision at which the analyses, summaries and counts were last deleted."""
    is_rebuilding: bool = False
    has_deferred_keys: bool = False
    """Whether the last consolidation left work to the next."""
    lease_count: int = 0
    embedded_revision: int = 0
    """The revision up to which the requests of sessions have embeddings."""
    name: str = ""
    radii_digest: str | None = None
    """Changes when any entity's blast radius changes."""
    version: str | None = None
    """Set by `list_tenant_states`. It identifies the tenant, and changes with its facts or derived nodes."""


class ConsolidationProgress(Struct, frozen=True):
    derivations: int
    """Increases with each decision and each consolidated import, but not when only figures follow a decision."""
    waiting: int
    """The number of stored sessions that are not consolidated yet."""
    analyzed: int
    """How many of those are analysed."""


class NodeCounts(Struct, frozen=True):
    projects: int
    sessions: int
    turns: int
    episodes: int
    traces: int
    clusters: int
    entities: int
    pitfalls: int


class TenantRepository:
    def __init__(self, database: Database, tenant: str) -> None:
        self._database, self._tenant = database, tenant

    def get_state(self) -> TenantState:
        return decode_state(self._database.read("tenants/get_state", tenant=self._tenant)[0])

    def set_embedded_revision(self, revision: int) -> None:
        self._database.write("derived/set_tenant", tenant=self._tenant, properties={"embedded_revision": revision})

    def get_progress(self) -> ConsolidationProgress:
        return ConsolidationProgress(**self._database.read("tenants/get_progress", tenant=self._tenant)[0])

    def count_nodes(self) -> NodeCounts:
        return NodeCounts(**self._database.read("tenants/count_nodes", tenant=self._tenant)[0])


def decode_state(row: Row) -> TenantState:
    return convert(row["tenant"], TenantState)


def list_tenant_states(database: Database, skipped_versions: Iterable[str] = ()) -> list[TenantState]:
    """Return the state of each tenant whose `version` is not in `skipped_versions`."""
    return list(map(decode_state, database.read("tenants/list_states", skipped_versions=list(skipped_versions))))


def increment_revision(transaction: Transaction, tenant: str) -> int:
    """Return the tenant's new revision. This also locks the tenant until `transaction` ends."""
    return int(transaction.run("facts/increment_revision", tenant=tenant)[0]["revision"])
