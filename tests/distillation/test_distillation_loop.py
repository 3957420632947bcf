"""The whole loop with a scripted client: lease, answer, review, export, rebuild and forget."""

import gzip
import json
import re
from concurrent.futures import ThreadPoolExecutor

import pytest

from graphsvc.client import Client
from graphsvc.domain.errors import ConflictError, ForbiddenError, NotFoundError
from graphsvc.domain.sessions import Instructions
from tests.support.archives import export_tenant
from tests.support.command_line import CommandLine
from tests.support.graph import read_graph
from tests.support.sessions import make_session, make_turn
from tests.support.surface import call_mcp

RULE = "Update the progress file after each task."
CORRECTIONS = "{ corrections { id text quotes sessionIds } }"


def build_answer(prompt, text=RULE, **fields):
    """Cite every message of `prompt` that mentions the progress file."""
    lines = re.findall(r"^\[(\w+)\] (.*progress.*)$", prompt, re.MULTILINE)
    citations = [{"id": citation_id, "quote": quote} for citation_id, quote in lines]
    return json.dumps({"items": [{"text": text, "citations": citations, **fields}]})


def test_an_agent_distils_and_a_reviewer_approves(tenant, agent, reviewer, tmp_path):
    cli = CommandLine(tmp_path, GRAPHSVC_URL=tenant.url, GRAPHSVC_TOKEN=tenant.token)
    tenant.ingest_and_consolidate(make_session("a", make_turn("did you update the progress file?")))
    assert cli.get_json("distill", "status")["tokens"] > 0
    assert "something to distil" in cli.run("candidates").stderr

    job = cli.get_json("distill", "next", "--project", "shop")
    (tmp_path / "answer.json").write_text(build_answer(job["prompt"]))
    assert cli.get_json("distill", "submit", job["id"], "answer.json") == {"accepted": 1, "rejected": []}
    assert (tenant.query(CORRECTIONS)["corrections"], cli.get_json("distill", "next")) == ([], None)

    tenant.ingest_and_consolidate(make_session("b", make_turn("progress.md bitte aktualisieren"), day=1))
    prompt = call_mcp(tenant, "tools/call", name="get_distillation_job", arguments={})["content"][0]["text"]
    assert "did you update" not in prompt
    [(job_id, sighting_id)] = re.findall(r"job (\w+) \(.*^- (\w+) sighted", prompt, re.DOTALL | re.MULTILINE)
    arguments = {"job_id": job_id, "answer": build_answer(prompt, id=sighting_id)}
    assert "Accepted: 1." in str(call_mcp(tenant, "tools/call", name="submit_distillation", arguments=arguments))
    [correction] = tenant.query(CORRECTIONS)["corrections"]
    assert (correction["text"], correction["sessionIds"], len(correction["quotes"])) == (RULE, ["a", "b"], 2)

    with pytest.raises(ForbiddenError):
        agent.validate_rule(correction["id"])
    reviewer.validate_rule(correction["id"])
    assert "Asked for in 2 of 2 sessions before approval, and 0 of 0 since." in cli.get_output("rules")
    assert f"+- {RULE}" in cli.get_output("rules", "export", "--project", "shop")


def test_a_leased_job_is_exclusive_until_it_is_abandoned(tenant, agent, service, driver):
    tenant.ingest_and_consolidate(make_session("a", make_turn("keep the progress file current")))
    with ThreadPoolExecutor(3) as executor:
        [job] = filter(None, executor.map(lambda _: agent.lease_distillation_job(), range(3)))
    assert agent.resume_distillation_job(job["id"]) == job
    outsider = service.create_tenant()
    with Client(outsider.url, outsider.token) as client, pytest.raises(NotFoundError):
        client.submit_distillation(job["id"], build_answer(job["prompt"]))

    result = agent.submit_distillation(job["id"], build_answer(job["prompt"], "Run `make progress`."))
    assert (result["accepted"], len(agent.get_distillation_status()["leased"])) == (0, 1)
    driver.execute_query(
        "MATCH (job:DistillationJob {tenant: $tenant}) SET job.leased_until = datetime()", tenant=tenant.name
    )
    with pytest.raises(ConflictError):
        agent.resume_distillation_job(job["id"])
    assert "keep the progress file current" in agent.lease_distillation_job()["prompt"]
    assert agent.submit_distillation(job["id"], build_answer(job["prompt"]))["accepted"] == 1


def test_answers_survive_rebuild_and_export_but_not_forget(tenant, agent, service, driver):
    prompts = {"a": "note the zebrafish progress", "b": "write down your progress", "c": "progress file, please"}
    tenant.ingest_and_consolidate(*(make_session(name, make_turn(prompt)) for name, prompt in prompts.items()))
    job = agent.lease_distillation_job()
    agent.submit_distillation(job["id"], answer := build_answer(job["prompt"], "Record the zebrafish progress."))
    expected = tenant.query(CORRECTIONS)
    assert expected["corrections"][0]["sessionIds"] == ["a", "b", "c"]

    restored = service.create_tenant()
    assert restored.request("/restore", export_tenant(tenant))[0] == 200
    tenant.query("mutation { rebuild }")
    for copy in (tenant, restored):
        assert copy.query(CORRECTIONS) == expected
        assert not copy.query("{ hasDistillationBacklog }")["hasDistillationBacklog"]

    tenant.query('mutation { forget(session: "a") { sessions } }')
    with pytest.raises(NotFoundError):
        agent.submit_distillation(job["id"], answer)
    assert tenant.query(CORRECTIONS)["corrections"][0]["sessionIds"] == ["b", "c"]
    assert "zebrafish" not in repr((read_graph(driver, tenant.name), gzip.decompress(export_tenant(tenant))))


def test_forget_cancels_a_leased_job_and_its_other_evidence_is_offered_again(tenant, agent):
    prompts = {"a": "the zebrafish launch is in May", "b": "write down your progress"}
    tenant.ingest_and_consolidate(*(make_session(name, make_turn(prompt)) for name, prompt in prompts.items()))
    job = agent.lease_distillation_job()
    tenant.query('mutation { forget(session: "a") { sessions } }')
    with pytest.raises(NotFoundError, match="cancelled"):
        agent.submit_distillation(job["id"], build_answer(job["prompt"], "Record the progress of the May launch."))
    prompt = agent.lease_distillation_job()["prompt"]
    assert (prompts["a"] in prompt, prompts["b"] in prompt) == (False, True)


def test_an_order_that_an_instruction_file_states_is_shown_only_once_it_is_repeated(tenant, agent):
    file = Instructions("/work/shop/AGENTS.md", (), lines=("Never edit the vendored parser. It is generated.",))
    tenant.ingest_and_consolidate(make_session("a", make_turn("never edit the vendored parser", instructions=(file,))))
    assert tenant.query(CORRECTIONS)["corrections"] == []
    assert "AGENTS.md: Never edit the vendored parser." in agent.lease_distillation_job()["prompt"]

    tenant.ingest_and_consolidate(make_session("b", make_turn("Never edit the vendored parser code"), day=1))
    [rule] = agent.rules()
    assert "The written rule is not working: people had to repeat it in 2 sessions." in rule["evidenceNotes"]
