"""The `export`, `restore`, `rebuild` and `forget` commands."""

import gzip
import re
import stat

import pytest

from tests.support.archives import export_tenant
from tests.support.command_line import CommandLine
from tests.support.graph import read_graph
from tests.support.sessions import make_session, make_turn
from tests.support.skills import build_release_sessions

FORGET = "mutation($id: String) { forget(session: $id) { sessions } }"


def approve_first_candidate(tenant):
    candidate = tenant.query("{ candidates { id hash } }")["candidates"][0]
    status, response = tenant.request(f"/procedures/{candidate['id']}/approve", f'{{"hash": "{candidate["hash"]}"}}')
    assert status == 200, response
    # The skill's figures are otherwise derived in the background.
    tenant.query("mutation { consolidate }")


def read_graph_without_timestamps(driver, tenant):
    """Return the tenant's graph without the `at` property of `Statement` nodes."""
    nodes, edges = read_graph(driver, tenant.name)
    timestamp_pattern = re.compile(r"\('at', neo4j.*?\)\), ")
    return sorted(
        (labels, timestamp_pattern.sub("", properties) if labels == ["Statement"] else properties)
        for labels, properties in nodes
    ), edges


def test_export_and_restore_preserve_the_graph_and_decisions(cli, tenant, service, driver, tmp_path):
    tenant.ingest_and_consolidate(*build_release_sessions())
    approve_first_candidate(tenant)
    cli.get_output("export", file := tmp_path / "all.gz")
    assert stat.S_IMODE(file.stat().st_mode) == 0o600
    assert "--force" in cli.get_error("export", file)

    other_tenant = service.create_tenant()
    other_cli = CommandLine(tmp_path, GRAPHSVC_URL=other_tenant.url, GRAPHSVC_TOKEN=other_tenant.token)
    assert [other_cli.get_json("restore", file)["new_sessions"] for _ in range(2)] == [4, 0]
    assert other_tenant.query("{ skills { status } }")["skills"] == [{"status": "ACTIVE"}]
    assert read_graph_without_timestamps(driver, other_tenant) == read_graph_without_timestamps(driver, tenant)


def make_archive_corruptor(transform):
    return lambda content: gzip.compress(transform(gzip.decompress(content)))


@pytest.mark.parametrize(
    ("corrupt", "cause"),
    [
        (lambda content: content[:-5], "damaged"),
        (lambda content: content[:-8] + b"\0\0\0\0" + content[-4:], "damaged"),
        (lambda content: b"", "not from"),
        (make_archive_corruptor(lambda text: text[: text.rindex(b'{"type":"end"')]), "damaged"),
        (make_archive_corruptor(lambda text: text.replace(b'"id":"s3"', b'"id":3')), "at line"),
        (make_archive_corruptor(lambda text: text.replace(b'"format":1', b'"format":2')), "Upgrade"),
    ],
)
def test_restore_of_a_corrupt_archive_stores_nothing(corrupt, cause, tenant, service):
    tenant.ingest(*build_release_sessions())
    other_tenant = service.create_tenant()
    status, response = other_tenant.request("/restore", corrupt(export_tenant(tenant)))
    assert status == 400
    assert cause in response["error"]["message"]
    assert other_tenant.get_counts()["turns"] == 0


def test_rebuild_repairs_derived_nodes(cli, tenant, driver):
    tenant.ingest_and_consolidate(*build_release_sessions())
    before = read_graph(driver, tenant.name)
    driver.execute_query("MATCH (n:Cluster {tenant: $tenant}) SET n.name = 'corrupted'", tenant=tenant.name)
    driver.execute_query("MATCH (n:Trace {tenant: $tenant}) DETACH DELETE n", tenant=tenant.name)
    driver.execute_query("CREATE (:Pitfall {tenant: $tenant, id: 'stray'})", tenant=tenant.name)
    cli.get_output("rebuild")
    assert read_graph(driver, tenant.name) == before


def test_forget_flags_the_skill_and_warns_about_an_unmanaged_neo4j(cli, tenant):
    tenant.ingest_and_consolidate(*build_release_sessions())
    approve_first_candidate(tenant)
    assert cli.get_json("forget", "--project", "shop", "--dry-run")["sessions"] == tenant.get_counts()["sessions"] == 4

    result = cli.run("forget", "--project", "shop")
    assert "loses evidence" in result.stdout
    assert "may linger" in result.stderr
    assert not any(tenant.get_counts().values())
    assert "has been forgotten" in cli.get_output("skills")
    (skill,) = cli.get_json("skills")
    cli.get_output("skills", "keep", skill["name"])
    skills = tenant.query("{ skills { status lostEvidence proposal { reason } } }")["skills"]
    assert skills == [{"status": "ACTIVE", "lostEvidence": True, "proposal": None}]


def test_forget_and_restore_need_a_reviewer_and_a_terminal_or_explicit_token(tenant, service, tmp_path):
    tenant.ingest_and_consolidate(make_session("one", make_turn("Tidy up", "make clean")))
    agent = service.create_tenant("AGENT", tenant.name)
    assert agent.get_error(FORGET, id="one")[0] == agent.get_error("mutation { rebuild }")[0] == "FORBIDDEN"
    assert agent.request("/export")[0] == agent.request("/restore", export_tenant(tenant))[0] == 403
    assert service.create_tenant().get_error(FORGET, id="one")[0] == "NOT_FOUND"
    non_interactive_cli = CommandLine(tmp_path, GRAPHSVC_HOME=str(service.settings.home))
    assert "A person decides" in non_interactive_cli.get_error("forget", "one")
    assert "A person decides" in non_interactive_cli.get_error("restore", "all.gz")
    assert tenant.get_counts()["sessions"] == 1
