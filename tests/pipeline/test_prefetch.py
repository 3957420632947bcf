"""Tests analysing sessions while more are being stored."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

from graphsvc.pipeline.consolidation import Consolidator
from graphsvc.storage.derived_repository import LeaseHeldError
from graphsvc.storage.fact_repository import FactRepository
from tests.support.sessions import make_session, make_turn

BATCH_COUNT, BATCH_SIZE = 5, 200


def test_reads_concurrent_with_writes_load_every_session(tenant, database):
    """Neo4j shows a reader part of a commit: a tenant's new revision before its sessions are in the index."""
    facts, reader = FactRepository(database, tenant.name), Consolidator(database, tenant.name, "another server")

    def write():
        for batch in range(BATCH_COUNT):
            facts.store_sessions(
                [make_session(f"s{batch}-{number}", make_turn("Hello")) for number in range(BATCH_SIZE)]
            )

    with ThreadPoolExecutor(1) as pool:
        writing = pool.submit(write)
        while not writing.done():
            with suppress(LeaseHeldError):
                reader.analyze_sessions()
    writing.result()
    reader.consolidate()
    assert tenant.get_counts()["episodes"] == BATCH_COUNT * BATCH_SIZE
