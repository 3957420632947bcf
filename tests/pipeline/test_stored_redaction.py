"""Tests redacting data that an earlier release stored."""

import io
from itertools import islice

import pytest

from graphsvc.pipeline import redaction_repository as rewriting
from graphsvc.pipeline import stored_redaction
from graphsvc.pipeline.archives import encode_archive, restore_archive
from graphsvc.pipeline.statement_redaction import redact_statement
from graphsvc.pipeline.statement_types import STATEMENT_DECODER
from graphsvc.pipeline.tenant import Tenant
from graphsvc.rules.models import Move, RuleChange, RuleContent
from graphsvc.safety import sanitize_session
from graphsvc.skills.models import Draft
from graphsvc.skills.notes import DraftSources, Note
from graphsvc.storage.fact_repository import FactRepository
from tests.support.sessions import make_session, make_turn

SECRET = "marzipan"
COMMAND = f"DB_PW={SECRET} dbctl migrate"


def count_nodes_with_secret(driver, tenant):
    records = driver.execute_query("MATCH (n {tenant: $name}) RETURN properties(n) AS p", name=tenant.name).records
    return sum(SECRET in repr(record["p"]) for record in records)


def mark_outdated(driver, tenant):
    driver.execute_query("MATCH (t:Tenant {name: $name}) REMOVE t.redaction_version", name=tenant.name)


def count_scheduled_rewrites(database):
    scheduled = []
    list(stored_redaction.redact_stored_data(database, lambda: scheduled.append(1)))
    return len(scheduled)


@pytest.fixture
def list_test_tenant(tenant, monkeypatch):
    """Restricts the redaction pass to the test's tenant, because other tests share the database."""

    def list_tenant(database, version):
        checkpoints = rewriting.list_outdated_tenants(database, version)
        return {name: checkpoint for name, checkpoint in checkpoints.items() if name == tenant.name}

    monkeypatch.setattr(stored_redaction, "list_outdated_tenants", list_tenant)
    return list_tenant


def test_store_rewrite_is_scheduled_once_if_an_import_replaced_the_turn_first(
    tenant, database, driver, list_test_tenant
):
    facts, session = FactRepository(database, tenant.name), make_session("s", make_turn("Migrate", COMMAND))
    facts.store_sessions([session])
    assert count_scheduled_rewrites(database) == 0

    mark_outdated(driver, tenant)
    assert facts.store_sessions([sanitize_session(session)], may_replace=True).changed_turns == 1
    assert count_scheduled_rewrites(database) == 1
    assert count_scheduled_rewrites(database) == 0


def test_stored_data_is_redacted_again_across_an_interruption(tenant, database, driver, monkeypatch, list_test_tenant):
    monkeypatch.setattr(rewriting, "BATCH_SIZE", 2)
    mark_outdated(driver, tenant)
    facts, changes = FactRepository(database, tenant.name), []
    sessions = [make_session(f"s{n}", make_turn(f"Migrate shard {n}", COMMAND, "relctl upload")) for n in range(3)]
    draft = Draft("Migrate the shards", (COMMAND, "relctl upload"), None, (COMMAND,), 3)
    proposal = RuleChange("rule", Move.PROPOSE, "me", 1.0, content=RuleContent("Migrate", steps=(COMMAND,)))
    facts.store_sessions(sessions)
    facts.save_statements(Note("note", COMMAND), draft, DraftSources(draft.id, ("note",)), proposal)
    tenant.query("mutation { consolidate }")
    assert count_nodes_with_secret(driver, tenant) > 6

    first = list(islice(stored_redaction.redact_stored_data(database, lambda: changes.append(1)), 3))
    rest = list(stored_redaction.redact_stored_data(database, lambda: changes.append(1)))
    tenant.query("mutation { consolidate }")

    assert changes
    assert set(first).isdisjoint(rest)
    assert count_nodes_with_secret(driver, tenant) == 0
    assert DraftSources(redact_statement(draft).id, ("note",)) in facts.list_statements_changed_after(
        0, STATEMENT_DECODER
    )
    assert facts.store_sessions([sanitize_session(session) for session in sessions]).changed_turns == 0
    assert not list_test_tenant(database, stored_redaction.REDACTION_VERSION)


@pytest.mark.parametrize(("text", "expected_count"), [(COMMAND, 1), ("dbctl migrate", 0)])
def test_restored_statement_is_redacted_by_the_next_pass(
    tenant, database, driver, list_test_tenant, text, expected_count
):
    export = io.BytesIO(b"".join(encode_archive([Note("note", text)])))
    restore_archive(Tenant(database, tenant.name, "holder"), export)
    assert count_scheduled_rewrites(database) == expected_count
    assert count_nodes_with_secret(driver, tenant) == 0


def test_approved_content_is_not_redacted_again():
    approval = RuleChange("rule", Move.VALIDATE, "me", 1.0, content=RuleContent(COMMAND))
    assert redact_statement(approval) == approval
