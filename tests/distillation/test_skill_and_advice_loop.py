"""SKILL and PITFALLS jobs with a scripted client: lease, answer, review, export, rebuild and forget."""

import gzip
import json
import re
import time

from tests.support.archives import export_tenant
from tests.support.command_line import CommandLine
from tests.support.distillation import ERROR, build_advice_item, build_bundle_session, build_skill_item
from tests.support.graph import read_graph
from tests.support.sessions import DAY, MONDAY

EXPORT = '{ rulesExport(project: "shop") { lines } }'
BACKLOG = "{ distillationStatus { waiting { kind project } } }"


def test_a_written_skill_is_reviewed_kept_and_forgotten(tenant, agent, reviewer, service, driver):
    tenant.ingest_and_consolidate(*map(build_bundle_session, range(3)))
    jobs = [agent.lease_distillation_job() for _ in range(2)]
    assert [job["kind"] for job in jobs] == ["PREFERENCES", "SKILL"]
    answer = json.dumps({"items": [build_skill_item(check="The narwhal is live.")]})
    assert agent.submit_distillation(jobs[1]["id"], answer) == {"accepted": 1, "rejected": []}
    [candidate] = reviewer.candidates()
    assert (candidate["name"], len(candidate["verifiedCommands"])) == ("ship-bundle", 3)
    assert agent.lease_distillation_job(kind="SKILL") is None

    restored = service.create_tenant()
    assert restored.request("/restore", export_tenant(tenant))[0] == 200
    tenant.query("mutation { rebuild }")
    for copy in (tenant, restored):
        assert "ship-bundle" in str(copy.query("{ candidates { name } }"))

    tenant.query('mutation { forget(session: "s0") { sessions } }')
    assert "narwhal" not in repr((read_graph(driver, tenant.name), gzip.decompress(export_tenant(tenant))))
    assert agent.submit_distillation(agent.lease_distillation_job(kind="SKILL")["id"], answer)["accepted"] == 1
    restored = service.create_tenant()
    assert restored.request("/restore", export_tenant(tenant))[0] == 200
    for query in (BACKLOG, "{ candidates { name } }"):
        assert restored.query(query) == tenant.query(query)
    candidate = reviewer.candidate(reviewer.candidates()[0]["id"])
    reviewer.approve(candidate["id"], candidate["hash"])
    assert [skill["name"] for skill in reviewer.skills()] == ["ship-bundle"]


def test_advice_is_served_only_once_it_is_approved(tenant, agent, reviewer, service, tmp_path):
    def get_briefing():
        return str(tenant.query('{ briefing(project: "shop") { message } }'))

    tenant.ingest_and_consolidate(*map(build_bundle_session, range(3)))
    job = agent.lease_distillation_job(kind="PITFALLS")
    item = build_advice_item(*re.findall(r"^\[(\w+)\]", job["prompt"], re.MULTILINE))
    assert agent.submit_distillation(job["id"], json.dumps({"items": [item]})) == {"accepted": 1, "rejected": []}
    assert agent.lease_distillation_job(kind="PITFALLS") is None
    tenant.query("mutation { rebuild }")
    [rule] = reviewer.rules(status="QUARANTINED")
    assert (rule["provenance"], ERROR in rule["quotes"][0]) == ("ADVICE", True)
    assert "needs the bundle cache" not in get_briefing()

    cli = CommandLine(tmp_path, GRAPHSVC_URL=tenant.url, GRAPHSVC_TOKEN=tenant.token)
    assert "1: approved." in cli.run_in_terminal("99\n1\n\n\n", "review", "--batch")[1]
    assert get_briefing().count("shipctl stage") == get_briefing().count("needs the bundle cache") == 1
    assert sum("needs the bundle cache" in line for line in tenant.query(EXPORT)["rulesExport"]["lines"]) == 1

    restored = service.create_tenant()
    assert restored.request("/restore", export_tenant(tenant))[0] == 200
    for query in (EXPORT, BACKLOG, "{ rules { id status text quotes } }"):
        assert restored.query(query) == tenant.query(query)

    tomorrow = int((time.time() - MONDAY) // DAY) + 2
    tenant.ingest_and_consolidate(build_bundle_session(tomorrow), build_bundle_session(tomorrow + 1, fails=False))
    assert "Failed in 3 of 3 sessions before approval, and 1 of 2 since." in cli.get_output("rules")

    tenant.query('mutation { forget(session: "s0") { sessions } }')
    [rule] = reviewer.rules(status="ACTIVE")
    assert (rule["quotes"], rule["failureRate"]["failedBefore"]) == ([], 2)
