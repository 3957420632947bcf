"""Tests migrations, the format version check and connection errors."""

from dataclasses import replace
from functools import partial

import msgspec
import pytest

from graphsvc.analysis.shell.splitting import split_line
from graphsvc.domain.errors import UnavailableError
from graphsvc.domain.history_filter import HistoryFilter
from graphsvc.pipeline.migration_repository import MIGRATION_CONVERTERS
from graphsvc.pipeline.tenant import Tenant
from graphsvc.pitfalls.messages import build_warning
from graphsvc.pitfalls.models import Muting, Scope
from graphsvc.rules.models import Move, RuleChange, RuleOutcome, RuleSettings
from graphsvc.skills.models import Decision, Ruling, SkillOutcome, UsageResult
from graphsvc.skills.repository import SkillRepository
from graphsvc.storage.database import Database
from graphsvc.storage.fact_repository import FactRepository
from graphsvc.storage.migrations import LATEST_VERSION, migrate
from graphsvc.storage.project_repository import list_projects
from tests.support.graph import read_graph
from tests.support.mistakes import MISTAKE, build_repeated_mistake
from tests.support.sessions import make_session, make_turn
from tests.support.skills import build_release_sessions

RUNS_QUERY = """{
  recurrenceMap { edges { node { traces { episode { id } } } } }
  restricted: recurrenceMap(project: "shop", since: "2020-01-01T00:00:00Z") {
    edges { node { traces(first: 2) { episode { id } } } }
  }
}"""


@pytest.fixture
def set_version(driver, service):
    def write(version):
        driver.execute_query("MATCH (format:GraphFormat) SET format.version = $version", version=version)

    yield write
    write(LATEST_VERSION)


def test_an_interrupted_migration_runs_again(database, driver, set_version):
    driver.execute_query("DROP INDEX cluster_rank")
    set_version(0)
    migrate(database)
    assert database.read("migrations/get_version") == [{"version": LATEST_VERSION}]
    assert driver.execute_query("SHOW INDEXES WHERE name = 'cluster_rank'").records


def test_statements_of_format_1_get_their_subjects(database, driver, tenant, set_version):
    FactRepository(database, tenant.name).save_statements(
        Decision("skill", Ruling.RETIRE, "Ada", 1),
        SkillOutcome("other skill", UsageResult.FAILED, 1),
        RuleChange("rule", Move.REMOVE, "Ada", 1),
        RuleOutcome("other rule", True, "session", True),
        Muting("pitfall", True),
        RuleSettings(2),
    )
    match = "MATCH (statement:Statement {tenant: $tenant}) "
    read_subjects = partial(
        driver.execute_query, match + "RETURN statement.subject ORDER BY statement.id", tenant=tenant.name
    )
    expected = read_subjects().records
    driver.execute_query(match + "REMOVE statement.subject", tenant=tenant.name)
    assert read_subjects().records != expected
    set_version(1)
    migrate(database)
    assert read_subjects().records == expected


def test_a_tenant_of_format_1_answers_at_once_and_is_then_derived_again(database, driver, tenant, set_version):
    use = make_session("a", make_turn("Ship it", "make ship", skills=("shipping",)))
    tenant.ingest_and_consolidate(use, *build_release_sessions())
    tenant.query('mutation { defineRule(rule: {text: "Keep commits small"}) { id } consolidate }')
    tenant.query('mutation { stateDependency(dependent: "api", dependsOn: "db", project: "shop") }')
    expected, expected_runs = read_graph(driver, tenant.name), tenant.query(RUNS_QUERY)
    radius = {
        "entity": {"kind": "other", "name": "db", "project": "shop"},
        "folder": None,
        "nearest": ["api"],
        "count": 1,
    }
    projects = list_projects(database.read, tenant.name)
    driver.execute_query(
        """MATCH (tenant:Tenant {name: $tenant}), (project:Project {tenant: $tenant})
        REMOVE tenant.cleared_revision, project.checkouts, project.roots, project.remotes, project.former_names
        SET project.record = $record
        CALL () { MATCH (n:Bucket|SessionAnalysis|EpisodeAnalysis {tenant: $tenant}) DELETE n }
        CALL () { MATCH (statement:Statement {tenant: $tenant}) REMOVE statement.type }
        CALL () { MATCH (cluster:Cluster {tenant: $tenant}) REMOVE cluster.sort_keys }
        CALL () {
          MATCH (trace:Trace {tenant: $tenant})
          SET trace = trace {
            .tenant, .id, .digest, .name, .kind, .actions, .commands, .verdict, .seconds, .tokens, .started_at
          }
        }
        CALL () {
          MATCH (entity:Entity {tenant: $tenant, name: 'db'})
          SET entity.radius = $radius REMOVE entity.nearest_dependents, entity.affected_dependents
        }
        CALL () {
          MATCH (n:Rule|Skill|Candidate {tenant: $tenant})-[:CACHED_AS]->(cached)
          SET n.record = cached.content DETACH DELETE cached
        }""",
        tenant=tenant.name,
        record=msgspec.json.encode(projects[0]).decode(),
        radius=msgspec.json.encode(radius).decode(),
    )
    assert tenant.query(RUNS_QUERY) != expected_runs
    set_version(1)
    migrate(database, MIGRATION_CONVERTERS)
    assert tenant.query(RUNS_QUERY) == expected_runs
    assert tenant.query("{ recurrenceMap(order: COST) { edges { cursor } } }")["recurrenceMap"]["edges"]
    server = Tenant(database, tenant.name, "upgraded server")
    server.refresh()
    assert list(server.snapshot.project_index.projects) == projects
    assert len(list(server.snapshot.rules.list_for_project("shop"))) == 1
    assert server.snapshot.blast_index
    assert len(server.review.list_candidates(None, 10)) == 1
    assert [skill.name for skill in SkillRepository(database, tenant.name).list_skills()] == ["shipping"]
    assert len(server.episodes.load_session_episodes(["a"])["a"]) == 1

    # Removed last, because the shared service starts to derive the tenant as soon as it sees this.
    driver.execute_query("MATCH (tenant:Tenant {name: $tenant}) REMOVE tenant.state_version", tenant=tenant.name)
    server.consolidate()
    assert read_graph(driver, tenant.name) == expected


def test_a_pitfall_of_format_1_is_served_before_any_consolidation(database, driver, tenant, set_version):
    tenant.ingest_and_consolidate(*build_repeated_mistake())
    [pitfall] = tenant.query("{ pitfalls { id } }")["pitfalls"]
    record = pitfall | {
        "trigger": {"feature": ["shopctl list", "flag", "--colour"], "lacking": []},
        "scopes": [{"machine": "", "account": "", "project": "shop"}],
        "status": "active",
        "foreseeable": True,
        "error": "unredacted text",
        "remedy": {"change": "replace", "text": "--unvalidated"},
        "projects": ["shop"],
        "topics": [],
    }
    record |= dict.fromkeys(("failures", "successes", "sessions", "seconds", "tokens", "first_seen", "last_seen"), 7)
    driver.execute_query(
        """MATCH (tenant:Tenant {name: $tenant}), (pitfall:Pitfall {tenant: $tenant})-[:CACHED_AS]->(cached)
        SET pitfall.record = $record REMOVE pitfall.group, pitfall.index_version, tenant.index_version
        DETACH DELETE cached
        WITH tenant MATCH (bucket:Bucket {tenant: $tenant}) DELETE bucket""",
        tenant=tenant.name,
        record=msgspec.json.encode(record).decode(),
    )
    set_version(2)
    migrate(database, MIGRATION_CONVERTERS)
    server = Tenant(database, tenant.name, "upgraded server")
    server.refresh()
    caller = Scope(project="shop")
    [match] = server.snapshot.learned.pitfall_index.predict_failures(split_line(MISTAKE), caller, None)
    assert build_warning(match, caller).message.startswith("`shopctl list --colour` failed 7 times in 7 sessions")
    assert (match.pitfall.id, match.pitfall.error, match.predictor.fix) == (pitfall["id"], "", None)
    for history, expected_count in ((HistoryFilter("shop"), 1), (HistoryFilter("shop", since=8), 0)):
        assert len(server.pitfalls.list_pitfalls(history)) == expected_count


def test_a_newer_graph_is_refused(database, set_version):
    set_version(LATEST_VERSION + 1)
    with pytest.raises(UnavailableError, match="Upgrade graphsvc"):
        migrate(database)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"user": "nobody"}, "GRAPHSVC_NEO4J_PASSWORD"),
        ({"database": "other"}, "no database"),
        ({"uri": "x"}, "not an address"),
    ],
)
def test_error_names_the_invalid_connection_setting(neo4j_access, change, cause):
    def check():
        database = Database(replace(neo4j_access, **change))
        try:
            database.check_connection()
        finally:
            database.close()

    with pytest.raises(UnavailableError, match=cause):
        check()
