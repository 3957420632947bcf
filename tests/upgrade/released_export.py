"""A made-up export written by release 0.1.0 (commit 2293b4c), and the assertions that its decisions are in force.

Never regenerate the file: its ids and field names are what users have stored.
"""

import gzip
import json
from pathlib import Path

from tests.support.ingestion import post_lines
from tests.support.mistakes import MISTAKE
from tests.support.sessions import make_session, make_turn

EXPORT_PATH = Path(__file__).with_name("export-0.1.0.jsonl")
APPROVED_SKILL = "relctl-build-upload-promote"
APPROVED_HASH = "82ee8de3047547d48d67535a6ccd6e61768f2e1dc7f7fedf1d4433deb26766b2"
APPROVED_RULE_IDS = {"f90dd8bdcf882a1e5c00", "b33f74fe63794314df25"}
MUTED_PITFALL_ID = "f9e015499fb47cfdc027"
SESSION_COUNT, TURN_COUNT = 19, 25


def compress_export():
    return gzip.compress(EXPORT_PATH.read_bytes())


def get_warnings(tenant, command):
    query = 'query($command: String) { preflight(project: "shop", command: $command) { message } }'
    return [warning["message"] for warning in tenant.query(query, command=command)["preflight"]]


def assert_sessions_are_whole(tenant):
    counts = tenant.get_counts()
    assert (counts["projects"], counts["sessions"], counts["turns"]) == (1, SESSION_COUNT, TURN_COUNT)


def assert_skill_is_served_as_approved(tenant):
    records = map(json.loads, EXPORT_PATH.read_text(encoding="utf-8").splitlines())
    (approved,) = (record["version"] for record in records if record.get("ruling") == "approve")
    assert tenant.query("{ skills { name status version { hash files { path content } } } }")["skills"] == [
        {"name": APPROVED_SKILL, "status": "ACTIVE", "version": {"hash": APPROVED_HASH, "files": approved["files"]}}
    ]


def assert_decided_candidates_are_not_queued(tenant):
    reply = tenant.query("{ candidates { title } recurrenceMap { edges { node { steps { action } } } } }")
    actions = {step["action"] for edge in reply["recurrenceMap"]["edges"] for step in edge["node"]["steps"]}
    assert {"docgen publish", "relctl promote"} <= actions
    assert not [
        candidate
        for candidate in reply["candidates"]
        if "docgen" in candidate["title"] or "relctl" in candidate["title"]
    ]


def assert_approved_rules_are_active(tenant):
    assert {rule["id"] for rule in tenant.query("{ rules(status: ACTIVE) { id } }")["rules"]} == APPROVED_RULE_IDS
    assert any("--force" in message for message in get_warnings(tenant, "git push --force"))


def assert_removed_rule_is_not_proposed(tenant):
    assert not [
        correction
        for correction in tenant.query("{ corrections { text } }")["corrections"]
        if "emoji" in correction["text"]
    ]


def assert_pitfall_is_muted(tenant):
    assert tenant.query("{ pitfalls { id status } }")["pitfalls"] == [{"id": MUTED_PITFALL_ID, "status": "MUTED"}]
    assert get_warnings(tenant, MISTAKE) == []


def assert_scan_is_stored(tenant):
    dependents = tenant.query('{ dependents(project: "shop", entity: "db") { entity { name } } }')["dependents"]
    assert [dependent["entity"]["name"] for dependent in dependents] == ["api", "web"]


def assert_forgotten_session_is_excluded(tenant):
    forgotten = make_session("private", make_turn("Draft the surprise party invitation", "make invitation"), day=3)
    assert [refusal["session_id"] for refusal in post_lines(tenant, forgotten)["refused"]] == ["private"]
    assert tenant.get_counts()["sessions"] == SESSION_COUNT


ASSERTIONS = (
    assert_sessions_are_whole,
    assert_skill_is_served_as_approved,
    assert_decided_candidates_are_not_queued,
    assert_approved_rules_are_active,
    assert_removed_rule_is_not_proposed,
    assert_pitfall_is_muted,
    assert_scan_is_stored,
    assert_forgotten_session_is_excluded,
)


def assert_history_is_whole(tenant, cluster_ids):
    for assertion in ASSERTIONS:
        assertion(tenant)
    assert cluster_ids
    for cluster_id in cluster_ids:
        assert tenant.query("query($id: ID!) { cluster(id: $id) { id } }", id=cluster_id)["cluster"], cluster_id
    session = tenant.query("{ sessions(first: 1) { edges { node { title } } } }")["sessions"]["edges"][0]["node"]
    assert tenant.query("query($title: String!) { recall(query: $title) { id } }", **session)["recall"]
