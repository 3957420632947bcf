"""The session list and timelines, through GraphQL."""

from msgspec.structs import replace

from graphsvc.domain.sessions import Speaker
from tests.support.sessions import MONDAY, make_edit, make_failed_call, make_read, make_session, make_turn

LIST = """query($first: Int, $after: String, $project: String, $author: String, $entity: String, $since: DateTime,
  $until: DateTime) {
  sessions(first: $first, after: $after, project: $project, author: $author, entity: $entity, since: $since,
    until: $until) { edges { node { id } } pageInfo { hasNextPage endCursor } } }"""
TIMELINE = """query($id: String!, $first: Int, $start: String) { session(id: $id) {
  id title turnCount branches { id isSubagent }
  timeline(first: $first, start: $start) { nextAnchor turns {
    anchor number prompt reply isCopy subagents { id } calls { anchor text outcome error } } } } }"""


def list_ids(tenant, **variables):
    """Return the ids of all pages."""
    page = tenant.query(LIST, first=2, **variables)["sessions"]
    ids = [edge["node"]["id"] for edge in page["edges"]]
    if page["pageInfo"]["hasNextPage"]:
        ids += list_ids(tenant, **variables | {"after": page["pageInfo"]["endCursor"]})
    return ids


def test_sessions_are_paged_latest_first_and_filtered_before_the_limit(tenant):
    def make_editing_session(name, path="src/cart.py", **fields):
        return make_session(name, make_turn(f"Work on {name}", make_edit(path)), **fields)

    tenant.ingest_and_consolidate(
        make_editing_session("old", "src/billing/tax.py", author="Ana"),
        *(make_editing_session(name, day=1) for name in ("tie-a", "tie-b", "tie-c")),
        make_editing_session("new", day=2, project="blog"),
        *(make_editing_session(name, timed=False) for name in ("undated-a", "undated-b", "undated-c")),
    )
    assert list_ids(tenant) == ["new", "tie-a", "tie-b", "tie-c", "old", "undated-a", "undated-b", "undated-c"]
    assert list_ids(tenant, project="blog") == ["new"]
    assert list_ids(tenant, author="ana") == ["old"]
    assert list_ids(tenant, since="2026-01-06T00:00:00Z", until="2026-01-07T00:00:00Z") == ["tie-a", "tie-b", "tie-c"]
    for entity in ("tax.py", "billing/tax.py", "./src/billing/tax.py", "/home/ana/shop/src/billing/tax.py"):
        assert list_ids(tenant, entity=entity) == ["old"]
    assert "src/billing/tax.py" in tenant.get_error(LIST, entity="ax.py")[1]
    assert tenant.get_error(LIST, after="nonsense")[0] == "INVALID_INPUT"
    assert "tie-a, tie-b, tie-c" in tenant.get_error(TIMELINE, id="tie")[1]
    assert tenant.query(TIMELINE, id="ol")["session"]["id"] == "old"
    assert tenant.query(TIMELINE, id="missing")["session"] is None


def test_sessions_that_only_read_a_file_are_found(tenant):
    calls = {
        "edit": make_edit("src/tax.py"),
        "tool": make_read("/work/shop/src/tax.py"),
        "shell": "cd src && sed -n 1,20p tax.py",
        "namesake": "cat tests/tax.py README.md",
        "pattern": "grep -A 3 src/tax.py Makefile",
    }
    tenant.ingest_and_consolidate(*(make_session(name, make_turn(name, call)) for name, call in calls.items()))
    for entity in ("src/tax.py", "/home/ana/shop/src/tax.py"):
        assert list_ids(tenant, entity=entity) == ["edit", "shell", "tool"]
    assert list_ids(tenant, entity="tax.py") == ["edit", "namesake", "shell", "tool"]
    assert list_ids(tenant, entity="Makefile", project="shop") == ["pattern"]
    assert "names: README.md" in tenant.get_error(LIST, entity="docs/README.md")[1]


def test_subagents_do_not_hide_an_ambiguous_id_prefix(tenant):
    parent_ids = {"run-1": None, "run-2": None, "job": None, "job-2": None}
    parent_ids |= {f"run-1/{index}": "run-1" for index in range(5)} | {"solo": None, "solo/0": "solo"}
    tenant.ingest_and_consolidate(
        *(make_session(name, make_turn(name), parent_id=parent_id) for name, parent_id in parent_ids.items())
    )
    assert "run-1, run-2" in tenant.get_error(TIMELINE, id="run")[1]
    assert "job, job-2" in tenant.get_error(TIMELINE, id="jo")[1]
    for prefix, expected in (("so", "solo"), ("job", "job"), ("run-1/3", "run-1/3")):
        assert tenant.query(TIMELINE, id=prefix)["session"]["id"] == expected


def test_a_timeline_has_outcomes_subagents_and_marked_copies(tenant):
    original = make_session(
        "main",
        make_turn("Run the checks", make_failed_call("tox", "bash: tox: command not found", 127), reply="No tox."),
        make_turn("Now upgrade the payment client", make_failed_call("grep -r stripe src", ""), make_edit()),
    )
    subagent = make_session(
        "helper", make_turn("Find the callers", "rg charge", speaker=Speaker.AGENT), parent_id="main"
    )
    extra_turn = make_session("fork", make_turn("Write the release notes", make_edit("NEWS.md")), day=1).turns[0]
    fork = replace(original, id="fork", turns=(*original.turns, replace(extra_turn, id="t2", position=2)))
    tenant.ingest_and_consolidate(original, replace(subagent, started_at=MONDAY + 3700), fork)

    assert list_ids(tenant) == ["fork", "main"]
    session = tenant.query(TIMELINE, id="main")["session"]
    assert (session["title"], session["turnCount"]) == ("Run the checks", 2)
    assert session["branches"] == [{"id": "fork", "isSubagent": False}, {"id": "helper", "isSubagent": True}]
    first, second = session["timeline"]["turns"]
    assert [(call["text"], call["outcome"]) for call in first["calls"] + second["calls"]] == [
        ("tox", "FAILED"),
        ("grep -r stripe src", "OK"),
        ("Edit src/app.py", "OK"),
    ]
    assert "command not found" in first["calls"][0]["error"]
    assert (first["subagents"], second["subagents"]) == ([], [{"id": "helper"}])

    assert tenant.query(TIMELINE, id="main", first=1)["session"]["timeline"]["nextAnchor"] == second["anchor"]
    for start in ("2", second["anchor"], second["calls"][1]["anchor"]):
        assert tenant.query(TIMELINE, id="main", start=start)["session"]["timeline"]["turns"] == [second]
    assert tenant.get_error(TIMELINE, id="main", start="3")[0] == "NOT_FOUND"
    fork_turns = tenant.query(TIMELINE, id="fork")["session"]["timeline"]["turns"]
    assert [turn["isCopy"] for turn in fork_turns] == [True, True, False]
