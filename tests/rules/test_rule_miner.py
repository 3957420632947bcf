"""The stored rules, as sessions arrive, move and are derived again."""

import json

from graphsvc.domain.sessions import Instructions
from graphsvc.mining.keyed_store import KeyedStore
from graphsvc.rules.miner import load_written_lines
from tests.support.sessions import make_session, make_turn

RULES = "{ rules { id text status project quotes sessionIds } }"


def test_a_rejection_covers_a_later_variant_and_a_proposal_follows_its_session(tenant, reviewer):
    tenant.ingest_and_consolidate(make_session("a", make_turn("Never commit generated lock files")))
    reviewer.remove_rule(reviewer.rules()[0]["id"])
    later = make_turn("never commit stale lock files. Always sign tags")
    tenant.ingest_and_consolidate(make_session("b", later, day=1))
    assert [(rule["text"], rule["project"]) for rule in reviewer.rules()] == [("Always sign tags.", "shop")]
    assert reviewer.rules(status="REMOVED")[0]["sessionIds"] == ["a", "b"]

    tenant.ingest_and_consolidate(make_session("b", later, day=1, project="depot"))
    moved = tenant.query(RULES)
    assert [rule["project"] for rule in moved["rules"]] == ["depot"]
    tenant.query("mutation { rebuild }")
    assert tenant.query(RULES) == moved


def test_a_project_keeps_a_written_line_when_the_first_session_that_showed_it_moves(tenant, database):
    def load_session_ids(project):
        return [line.session_id for line in load_written_lines(KeyedStore(database, tenant.name), [project])]

    turn = make_turn("Fix the build", instructions=(Instructions("AGENTS.md", (), lines=("Always sign tags.",)),))
    tenant.ingest_and_consolidate(make_session("first", turn), make_session("second", turn, day=1))
    assert load_session_ids("shop") == ["first"]
    tenant.ingest_and_consolidate(make_session("first", turn, project="depot"))
    assert (load_session_ids("shop"), load_session_ids("depot")) == (["second"], ["first"])


def test_an_approved_rule_keeps_the_evidence_that_an_earlier_format_stored(tenant, reviewer, driver):
    tenant.ingest_and_consolidate(
        make_session("a", make_turn("Fine. Use TDD for this")), make_session("b", make_turn("test first please"))
    )
    rule = reviewer.define_rule("Write a failing test first.")
    record = {
        "id": rule["id"],
        "content": {"text": rule["text"]},
        "status": "active",
        "changes": [{"type": "rule_change", "rule_id": rule["id"], "move": "validate", "who": "ann", "at": 1}],
        "quotes": ["Use TDD for this"],
        "session_ids": ["a", "b"],
    }
    driver.execute_query(
        "MATCH (:Rule {tenant: $tenant})-[:CACHED_AS]->(cached) SET cached.content = $record",
        tenant=tenant.name,
        record=json.dumps(record),
    )
    for _ in range(2):
        tenant.query("mutation { rebuild }")
        [rule] = tenant.query(RULES)["rules"]
        assert (rule["status"], rule["quotes"], rule["sessionIds"]) == ("ACTIVE", record["quotes"], ["a", "b"])
