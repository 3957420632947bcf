import pytest

from graphsvc.storage import query_warmup
from graphsvc.storage.database import Transaction
from tests.support.threads import is_test_thread


def test_a_write_query_is_planned_only_after_a_write(database, monkeypatch):
    run, names = Transaction.run, []

    def record_query(transaction, query, /, **parameters):
        if is_test_thread():
            names.append(query)
        return run(transaction, query, **parameters)

    monkeypatch.setattr(Transaction, "run", record_query)
    query_warmup.warm_query_cache(database)
    assert (
        names.index("derived/renew_lease") < names.index("warmup/make_empty_change") < names.index("facts/write_turns")
    )


def test_a_pattern_that_matches_no_query_is_an_error():
    with pytest.raises(FileNotFoundError, match="facts/renamed"):
        query_warmup.list_matching_queries(["facts/renamed"])
