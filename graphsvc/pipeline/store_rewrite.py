"""Copies all facts to a new managed store and swaps it in, because Neo4j keeps deleted text in its files."""

from contextlib import closing

from graphsvc.neo4j_server import ManagedNeo4j
from graphsvc.pipeline.archive_repository import copy_facts
from graphsvc.pipeline.offloading import OffloadingConsolidator
from graphsvc.storage.database import Database
from graphsvc.storage.migrations import migrate
from graphsvc.storage.user_data_repository import copy_user_data


def rewrite_store(database: Database, managed: ManagedNeo4j, lease_holder: str) -> None:
    """Replace the managed store with a fresh copy. Writes block throughout, and reads only during the restart."""
    with managed.run_staging_server() as access, closing(Database(access)) as staging_database:
        migrate(staging_database)
        with database.write_lock.acquire_exclusive():
            for tenant in copy_facts(database, staging_database):
                with closing(OffloadingConsolidator(staging_database, tenant, lease_holder)) as consolidator:
                    consolidator.consolidate()
            copy_user_data(database, staging_database)
            staging_database.close()
            with database.session_lock.acquire_exclusive():
                try:
                    managed.promote_staging_store()
                finally:
                    database.reopen(managed.ensure_running)
                managed.rewrite_marker.unlink(missing_ok=True)
