"""The catalog in Neo4j: what a change compiles again, and decisions across `rebuild`, `forget` and a restore."""

from msgspec.structs import replace

from graphsvc.pipeline.tenant import Tenant
from graphsvc.skills import catalog
from graphsvc.skills.models import DecisionEvidence, Ruling, UsageResult
from graphsvc.skills.versions import build_version
from tests.skills.test_evidence import FIRST_RUNS, LATER_RUNS, build_decision_statements, build_runs
from tests.support.archives import export_tenant
from tests.support.graph import read_graph
from tests.support.sessions import make_session, make_turn
from tests.support.skills import build_release_session, build_release_sessions


def store_sessions(server, *sessions):
    server.facts.store_sessions(sessions)
    server.consolidate()
    return server.review.list_candidates(None, 100)


def test_a_rejection_without_evidence_holds_after_growth_forget_and_restore(tenant, service, database):
    server = Tenant(database, tenant.name, "server")
    [candidate] = store_sessions(server, *FIRST_RUNS[:3])
    server.save_statement(*build_decision_statements(candidate, Ruling.REJECT, has_evidence=False))
    server.consolidate()
    assert store_sessions(server, *LATER_RUNS) == []
    stored = server.statements.read_by_type(DecisionEvidence)
    assert [len(item.evidence.episode_ids) for item in stored if not item.is_successor] == [3]

    for session in FIRST_RUNS[:2]:
        tenant.query("mutation($id: String) { forget(session: $id) { sessions } }", id=session.id)
    restored = service.create_tenant()
    assert restored.request("/restore", export_tenant(tenant))[0] == 200
    for client in (tenant, restored):
        assert client.get_counts()["clusters"] == 1
        assert client.query("{ candidates { id } }") == {"candidates": []}


def test_an_approval_holds_after_a_restore_that_gives_its_cluster_another_id(tenant, service, database):
    server = Tenant(database, tenant.name, "server")
    [candidate] = store_sessions(server, *FIRST_RUNS[:3])
    server.review.approve(candidate.id, build_version(candidate, None).hash, None, None, "Ada", "")
    store_sessions(server, *LATER_RUNS)
    restored = service.create_tenant()
    assert restored.request("/restore", export_tenant(tenant))[0] == 200
    copy = Tenant(database, restored.name, "server")
    copy.consolidate()

    skill, restored_skill = (item.review.find_skill(candidate.id) for item in (server, copy))
    assert restored_skill.cluster_id not in (None, skill.cluster_id)
    assert replace(restored_skill, cluster_id=skill.cluster_id) == skill
    assert all(item.recompiles == skill.id for item in copy.review.list_candidates(None, 100))


def test_a_session_compiles_only_its_cluster_and_updates_its_skill(tenant, database, driver, monkeypatch):
    server = Tenant(database, tenant.name, "server")
    backups = build_runs(100, *[("vaultctl snapshot --all", "vaultctl verify --all", "vaultctl rotate --keep 3")] * 3)
    release, backup = sorted(store_sessions(server, *build_release_sessions(), *backups), key=lambda item: item.name)
    server.review.approve(release.id, build_version(release, None).hash, None, None, "Ada", "")
    server.consolidate()

    compiled_ids, compile_procedure = set(), catalog.compile_procedure
    monkeypatch.setattr(
        catalog, "compile_procedure", lambda *values: compiled_ids.add(values[0].id) or compile_procedure(*values)
    )
    use = make_turn("Ship it", f"bash .claude/skills/{release.name}/scripts/run.sh --version 2")
    store_sessions(server, build_release_session(9), make_session("use", use, day=9000))
    queue = store_sessions(server, build_release_session(9001))
    skill = server.review.find_skill(release.id)
    assert ([item.id for item in queue], compiled_ids) == ([backup.id], {release.id})
    assert (skill.before.runs, [item.use for item in skill.outcomes]) == (
        5,
        [UsageResult.SUCCEEDED, UsageResult.BY_HAND],
    )

    query = """MATCH (:Skill {tenant: $tenant, runs_before: 5})-->(:SkillVersion)<-[:ABOUT]-(decision:Decision)
        MATCH (decision {ruling: 'approve'})-[:BASED_ON]->(:Episode)-[:IN_SESSION]->(session)
        RETURN session.id ORDER BY session.id"""
    assert [row[0] for row in driver.execute_query(query, tenant=tenant.name).records] == ["s0", "s1", "s2", "s3"]
    query = "MATCH (value:CachedValue {tenant: $tenant}) RETURN [(owner)-->(value) | labels(owner)[0]] AS owners"
    owners = [row["owners"] for row in driver.execute_query(query, tenant=tenant.name).records]
    assert sorted(owners) == [["Candidate"], ["Skill"]]
    graph = read_graph(driver, tenant.name)
    server.rebuild()
    assert graph == read_graph(driver, tenant.name)
