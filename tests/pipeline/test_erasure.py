"""Tests that `forget` removes all text of a session, and that no import or restore adds it again."""

import gzip
import json
from compression import zstd
from contextlib import suppress

import pytest
from msgspec.structs import replace

from graphsvc.domain.errors import UnavailableError
from graphsvc.domain.sessions import LogFile
from graphsvc.entities.models import Extraction
from graphsvc.llm.models import ModelReply
from graphsvc.pipeline.consolidation import Consolidator
from graphsvc.pipeline.erasure_repository import ErasureRepository
from graphsvc.pipeline.extracted_operations import ExtractedOperation, Source
from graphsvc.recurrence.episode_features import get_masked_request
from graphsvc.recurrence.models import IrrelevantStep, RequestEmbedding, SessionAnnotation
from graphsvc.rules.models import Move, RuleChange, RuleContent
from graphsvc.skills.models import CandidateDescription, Draft
from graphsvc.skills.notes import DraftSources, Note, compute_extracted_note_id
from graphsvc.storage import batching
from graphsvc.storage.database import Database
from graphsvc.storage.derived_repository import LeaseHeldError
from graphsvc.storage.fact_repository import FactRepository
from tests.support.archives import export_tenant
from tests.support.graph import read_graph
from tests.support.ingestion import post_lines
from tests.support.sessions import derive, make_session, make_shipping_session, make_turn

FORGET = "mutation($id: String) { forget(session: $id) { sessions } }"
PRIVATE = make_session("private", make_turn("Plan the zebrafish launch", "make zebrafish", "./zebrafish.sh"))
RECEIPT = LogFile("file", "zebrafish.jsonl", "1", ("private",))


def test_forget_removes_the_lineage_and_every_statement_that_quotes_it(tenant, database, driver):
    tenant.ingest_and_consolidate(PRIVATE, replace(PRIVATE, id="fork"), make_shipping_session("public"), RECEIPT)
    (episode,) = derive(PRIVATE).episodes
    note = Note(compute_extracted_note_id("private", "launch"), "zebrafish", "shop", action_type="Launch")
    draft = Draft("Launch", ("launch",), "shop", ("zebrafish",), 3)
    facts, unrelated = FactRepository(database, tenant.name), Note("unrelated", "Lunch is at noon", "shop")
    quoting = [
        note,
        draft,
        DraftSources(draft.id, (note.id,)),
        SessionAnnotation("private", "evidence", (IrrelevantStep(episode.id, 0, "make zebrafish"),)),
        Extraction(episode.id, "model", "text", ()),
        RequestEmbedding(get_masked_request(episode)[1], (1, 2)),
        ModelReply("reply", "zebrafish"),
        CandidateDescription("wording", "zebrafish", "zebrafish"),
        RuleChange("rule", Move.PROPOSE, "agent", 1, content=RuleContent("Make zebrafish"), source="private"),
        ExtractedOperation(
            Source("agent", session_id="fork"), "a", "b", json.dumps({"summary": "zebrafish!"}), 1, False
        ),
        Note("extracted", "zebrafish!"),
    ]
    facts.save_statements(unrelated, *quoting)
    tenant.query("mutation { consolidate }")
    assert "zebrafish" in repr(read_graph(driver, tenant.name))

    assert tenant.query(FORGET, id="fork")["forget"]["sessions"] == 2
    assert "zebrafish" not in repr(read_graph(driver, tenant.name))
    assert [
        statement for statement in (unrelated, *quoting) if facts.find_statement(type(statement), statement.id)
    ] == [unrelated]
    assert tenant.get_counts()["sessions"] == 1


def test_no_import_or_restore_stores_a_forgotten_session_again(tenant, service, database):
    tenant.ingest_and_consolidate(PRIVATE, make_shipping_session("public"), RECEIPT)
    FactRepository(database, tenant.name).save_statements(ModelReply("reply", "zebrafish"))
    older_export = export_tenant(tenant)
    tenant.query(FORGET, id="private")
    child = make_session("child", make_turn("More zebrafish"), parent_id="private")
    grandchild = make_session("grandchild", make_turn("Yet more zebrafish"), parent_id="child")
    restored_tenant = service.create_tenant()
    assert restored_tenant.request("/restore", export_tenant(tenant))[0] == 200

    for target in (tenant, restored_tenant):
        reply = post_lines(target, grandchild, child, PRIVATE, replace(PRIVATE, id="fork"), RECEIPT)
        assert (reply["new_sessions"], [refusal["line"] for refusal in reply["refused"]]) == (0, [1, 2, 3, 4])
        assert target.request("/restore", older_export)[0] == 200
        assert b"zebrafish" not in gzip.decompress(export_tenant(target))
        assert FactRepository(database, target.name).find_unchanged_files({"file": "1"}, None) == []
        assert target.ingest_and_consolidate(make_shipping_session("later"))["new_sessions"] == 1


def test_forget_leaves_no_analysis_or_summary_on_any_server(tenant, database, driver):
    other = Consolidator(database, tenant.name, "another server")
    tenant.ingest_and_consolidate(make_shipping_session("public"))
    tenant.ingest(PRIVATE)
    with suppress(LeaseHeldError):
        other.analyze_sessions()
    tenant.query("mutation { consolidate }")

    def read_binary_data():
        query = "MATCH (n:Bucket|SessionAnalysis|EpisodeAnalysis {tenant: $tenant}) RETURN coalesce(n.data, n.outline)"
        return b"".join(
            zstd.decompress(data) for (data,) in driver.execute_query(query, tenant=tenant.name).records if data
        )

    assert b"zebrafish" in read_binary_data()
    tenant.query(FORGET, id="private")
    FactRepository(database, tenant.name).store_sessions([make_shipping_session("later")])
    other.consolidate()
    assert b"zebrafish" not in read_binary_data()
    assert "zebrafish" not in repr(read_graph(driver, tenant.name))
    assert tenant.get_counts()["episodes"] == 2
    assert tenant.query("{ usage { sessions } }")["usage"]["sessions"] == 2


def test_forget_includes_the_sessions_that_arrive_while_it_plans(tenant, database, monkeypatch):
    tenant.ingest_and_consolidate(PRIVATE)
    load_sources = ErasureRepository.load_sources

    def load_and_store(repository):
        sources = load_sources(repository)
        late_sessions = [
            make_session("child", make_turn("More zebrafish"), parent_id="private", cwd="/work/other"),
            make_session("same-project", make_turn("Yet more zebrafish")),
            make_shipping_session("public", cwd="/work/other"),
        ]
        FactRepository(database, tenant.name).store_sessions(late_sessions)
        return sources

    monkeypatch.setattr(ErasureRepository, "load_sources", load_and_store)
    assert tenant.query('mutation { forget(project: "shop") { sessions } }')["forget"]["sessions"] == 3
    assert b"zebrafish" not in gzip.decompress(export_tenant(tenant))
    assert tenant.get_counts()["sessions"] == 1


@pytest.mark.parametrize("resume_by", ["retry", "consolidation"])
def test_forget_deletes_in_bounded_batches_and_resumes_after_a_failure(
    tenant, database, driver, monkeypatch, resume_by
):
    tenant.ingest_and_consolidate(
        make_session("large", *(make_turn(f"zebrafish {number} " + "word " * 600) for number in range(8)))
    )
    monkeypatch.setattr(batching, "MAX_BATCH_BYTES", 9000)
    write, turn_counts = Database.write, []
    is_failing = True

    def write_or_fail(self, query, /, **parameters):
        if query == "erasure/delete_nodes" and "turns" in parameters["nodes"]:
            if is_failing and turn_counts:
                raise UnavailableError("Neo4j is down.")
            turn_counts.append(len(parameters["nodes"]["turns"]))
        return write(self, query, **parameters)

    monkeypatch.setattr(Database, "write", write_or_fail)
    assert tenant.get_error(FORGET, id="large")[0] == "UNAVAILABLE"
    assert b"zebrafish" not in gzip.decompress(export_tenant(tenant))
    assert tenant.ingest(make_shipping_session("later"))["new_sessions"] == 1

    is_failing = False
    if resume_by == "retry":
        tenant.query(FORGET, id="large")
        assert tenant.get_error(FORGET, id="large")[0] == "NOT_FOUND"
    else:
        Consolidator(database, tenant.name, "restarted server").consolidate()
    assert max(turn_counts) == 2
    assert "zebrafish" not in repr(read_graph(driver, tenant.name))
    assert (tenant.get_counts()["sessions"], tenant.get_counts()["turns"]) == (1, 1)


def test_rejections_and_removals_lose_their_text_and_stay_in_force(tenant, driver):
    def make_sessions(*names):
        steps = ("zebrafish build", "zebrafish sign", "zebrafish upload")
        instruction = make_turn("Never mention the zebrafish deal in commit messages")
        return [
            make_session(name, make_turn("Publish the zebrafish bundle", *steps), instruction, day=ord(name))
            for name in names
        ]

    def list_proposals():
        return tenant.query("{ candidates { id } corrections { id } }")

    tenant.ingest_and_consolidate(*make_sessions("a", "b", "c"))
    (candidate,), (correction,) = list_proposals().values()
    assert tenant.request(f"/procedures/{candidate['id']}/reject", b"{}")[0] == 200
    tenant.query("mutation($id: ID!) { removeRule(id: $id) }", id=correction["id"])
    older_export = export_tenant(tenant)

    tenant.query('mutation { forget(project: "shop") { sessions } }')
    assert tenant.request("/restore", older_export)[0] == 200
    assert b"zebrafish" not in gzip.decompress(export_tenant(tenant))
    assert "zebrafish" not in repr(read_graph(driver, tenant.name))

    tenant.ingest_and_consolidate(*make_sessions("d", "e", "f"))
    assert tenant.get_counts()["clusters"] > 0
    assert list_proposals() == {"candidates": [], "corrections": []}
