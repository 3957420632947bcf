from unittest.mock import MagicMock

import pytest
from neo4j.exceptions import Neo4jError

from graphsvc.config.settings import Neo4jAccess
from graphsvc.neo4j_server import readiness
from graphsvc.neo4j_server.readiness import ProbeResult, run_probe_query


@pytest.mark.parametrize(
    ("code", "expected"),
    [
        ("Neo.TransientError.General.MemoryPoolOutOfMemoryError", ProbeResult.READY),
        ("Neo.TransientError.Request.NoThreadsAvailable", ProbeResult.READY),
        ("Neo.TransientError.General.DatabaseUnavailable", ProbeResult.UNAVAILABLE),
    ],
)
def test_probe_retries_only_while_the_server_is_busy(monkeypatch, code, expected):
    create_driver = MagicMock()
    session = create_driver().__enter__().session().__enter__()
    session.run.side_effect = [Neo4jError._hydrate_neo4j(code=code, message=""), MagicMock()]
    monkeypatch.setattr("neo4j.GraphDatabase.driver", create_driver)
    monkeypatch.setattr(readiness, "_RETRY_DELAY_SECONDS", 0)
    assert run_probe_query(Neo4jAccess("bolt://127.0.0.1:1", "neo4j", "password")) is expected
