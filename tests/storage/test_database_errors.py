"""Tests the translation of Neo4j's errors, and closing a database that is in use."""

import psutil
import pytest
from neo4j.exceptions import Neo4jError

from graphsvc.domain.errors import UnavailableError
from graphsvc.storage.database import Database


@pytest.mark.parametrize(
    "code",
    ["Neo.TransientError.General.MemoryPoolOutOfMemoryError", "Neo.ClientError.General.TransactionOutOfMemoryError"],
)
def test_out_of_memory_error_is_named_and_not_retried(database, code):
    transactions = []

    def exceed_memory_limit(transaction):
        transactions.append(transaction)
        raise Neo4jError._hydrate_neo4j(code=code, message="The allocation would exceed the limit.")

    with pytest.raises(UnavailableError, match="ran out of memory") as raised:
        database.run_write_transaction(exceed_memory_limit)
    assert "disk" not in str(raised.value)
    assert len(transactions) == 1


def test_closing_during_a_transaction_lets_it_finish_and_leaks_no_connection(neo4j_access, service):
    database, local_addresses = Database(neo4j_access), []

    def close_between_queries(transaction):
        local_addresses.append(transaction._transaction._connection.socket.getsockname())
        if len(local_addresses) == 1:
            database.close()
        return transaction.run("migrations/get_version")

    assert database.run_write_transaction(close_between_queries)
    assert len(local_addresses) == 1
    assert local_addresses[0] not in {connection.laddr for connection in psutil.Process().net_connections()}
    with pytest.raises(UnavailableError, match="closed"):
        database.read("migrations/get_version")
