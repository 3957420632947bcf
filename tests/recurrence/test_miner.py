"""Tests that sessions join the stored clusters without the global step, and that addresses stay valid."""

import pytest
from msgspec.structs import replace

from graphsvc.pipeline.migration_repository import convert_to_format_3
from graphsvc.recurrence import miner
from graphsvc.storage.database import Transaction
from tests.support.sessions import make_edit, make_read, make_session, make_shipping_session, make_turn

FIELDS = """
id kind title sessionCount sessionIds recurrence successes minutesSpent savesMinutesEstimate avoidableCalls tokens
firstSeen lastSeen steps { action optional } sameAs { id } projects { name sessions } weeklyTrend { runs }
traces(first: 100) { id }
"""
MAP = f"""query ($since: DateTime) {{
  routines: recurrenceMap(kind: ROUTINE, since: $since) {{ edges {{ node {{ {FIELDS} }} }} }}
  tasks: recurrenceMap(kind: TASK, since: $since) {{ edges {{ node {{ {FIELDS} }} }} }}
}}"""


def read_map(tenant, since=None):
    return [edge["node"] for page in tenant.query(MAP, since=since).values() for edge in page["edges"]]


def make_work_session(name, prompt, *calls, **fields):
    return make_session(name, make_turn(prompt, *calls), **fields)


def make_translation_session(name, day, *calls):
    prompt = "Translate the checkout page into French"
    return make_work_session(name, prompt, "lingo extract", make_edit("fr.po"), *calls, day=day)


@pytest.fixture
def global_steps(tenant, monkeypatch):
    """A list with an item for each global step. `tenant` has a history so long that a few sessions start none."""
    reads = [make_read(f"docs/{index}.md") for index in range(2100)]
    tenant.ingest_and_consolidate(
        make_work_session("long", "Read the manual", *reads),
        make_translation_session("french-1", day=1),
        *(make_shipping_session(f"ship-{day}", day) for day in range(3)),
    )
    calls, recluster_sessions = [], miner.recluster_sessions
    monkeypatch.setattr(miner, "SMALL_GROWTH", 1)

    def record_step(context):
        """The shared service also consolidates other tests' tenants in the background."""
        recluster_sessions(context)
        if context.tenant == tenant.name:
            calls.append(context.tenant)

    monkeypatch.setattr(miner, "recluster_sessions", record_step)
    return calls


def test_sessions_added_by_index_give_the_map_of_a_rebuild(tenant, global_steps, monkeypatch):
    trace_counts, run = [], Transaction.run

    def count_traces(self, query, /, **parameters):
        if query == "recurrence/write_traces" and parameters["tenant"] == tenant.name:
            trace_counts.append(len(parameters["rows"]))
        return run(self, query, **parameters)

    monkeypatch.setattr(Transaction, "run", count_traces)
    tenant.ingest_and_consolidate(make_shipping_session("ship-9", day=9, cwd="/work/blog"))
    assert trace_counts == [2]

    # A routine and a task appear. The task's first run is from before the global step.
    migration = "dbctl dump", "dbctl migrate"
    tenant.ingest_and_consolidate(make_work_session("db-1", "Add a column for nicknames", *migration, day=3))
    tenant.ingest_and_consolidate(
        make_work_session("db-2", "Speed up the invoice search", *migration, day=4),
        make_translation_session("french-2", 5, "open preview.html"),
    )
    # The task gains a run and with it a step, and a fork adds a run but no session.
    tenant.ingest_and_consolidate(
        make_translation_session("french-3", 6, "open preview.html"),
        make_shipping_session("fork", day=2, parent_id="ship-2"),
    )
    rows, recent_rows = read_map(tenant), read_map(tenant, "2026-01-07T00:00:00Z")
    assert not global_steps
    assert {row["title"]: (row["sessionCount"], row["recurrence"]) for row in rows} == {
        "Lint and test with make": (4, 5),
        "Commit and push with git": (4, 5),
        "Dump and migrate with dbctl": (2, 2),
        "Translate the checkout page into …": (3, 3),
    }
    assert rows[-1]["steps"][-1] == {"action": "open", "optional": True}
    assert [row["sessionCount"] for row in recent_rows] == [2, 2, 2, 2]

    tenant.query("mutation { rebuild }")
    assert global_steps
    assert (read_map(tenant), read_map(tenant, "2026-01-07T00:00:00Z")) == (rows, recent_rows)


def test_cluster_is_deleted_when_its_sessions_turn_out_to_be_one(tenant, global_steps):
    counts = tenant.get_counts()
    second = make_translation_session("french-2", day=2)
    tenant.ingest_and_consolidate(replace(second, parent_id="lost-parent"))
    assert tenant.get_counts()["clusters"] == counts["clusters"] + 1
    tenant.ingest_and_consolidate(make_work_session("lost-parent", "Hello", parent_id="french-1", day=1.5))
    assert not global_steps
    assert [tenant.get_counts()[name] for name in ("clusters", "traces")] == [counts["clusters"], counts["traces"]]


def test_addresses_survive_new_steps_a_merge_and_a_rebuild(tenant, driver):
    def make_sessions(prefix, count, *calls):
        return [make_work_session(f"{prefix}{index}", f"`{prefix}{index}`", *calls) for index in range(count)]

    build, upload = ("kiln fetch", "kiln pack"), ("kiln sign", "kiln upload")
    tenant.ingest_and_consolidate(*make_sessions("a", 3, *build), *make_sessions("b", 2, *upload))
    build_id, upload_id = (row["id"] for row in read_map(tenant))
    tenant.ingest_and_consolidate(*make_sessions("c", 12, *build, *upload))
    # A store rewrite copies no derived node.
    driver.execute_query("MATCH (node:Cluster|Trace {tenant: $tenant}) DETACH DELETE node", tenant=tenant.name)
    tenant.query("mutation { rebuild }")
    assert [(row["id"], len(row["steps"])) for row in read_map(tenant)] == [(build_id, 4)]
    query = 'query ($id: ID!) { all: cluster(id: $id) { id } shop: cluster(id: $id, project: "shop") { id } }'
    assert tenant.query(query, id=upload_id) == {"all": {"id": build_id}, "shop": {"id": build_id}}
    assert tenant.query(query, id="unknown") == {"all": None, "shop": None}


def test_nodes_of_an_older_format_answer_filters_and_pass_on_their_ids(tenant, driver, database):
    tenant.ingest_and_consolidate(*(make_shipping_session(f"ship-{day}", day) for day in range(3)))
    driver.execute_query(
        """MATCH (cluster:Cluster {tenant: $tenant})
        SET cluster.id = 'old ' + cluster.actions[0]
        REMOVE cluster.former_ids, cluster.owned_actions, cluster.request_terms, cluster.dollars
        WITH cluster MATCH (cluster)<-[:INSTANCE_OF]-(trace)
        SET trace.id = 'old ' + trace.id
        REMOVE trace.cluster_id, trace.session_id, trace.rank, trace.avoidable_calls, trace.dollars""",
        tenant=tenant.name,
    )
    driver.execute_query("MATCH (bucket:Bucket {tenant: $tenant}) DELETE bucket", tenant=tenant.name)
    convert_to_format_3(database)

    def count_runs():
        return {
            row["id"]: (row["sessionCount"], len(row["traces"])) for row in read_map(tenant, "2026-01-06T00:00:00Z")
        }

    expected = {"old make lint": (2, 2), "old git add": (2, 2)}
    assert count_runs() == expected
    tenant.query("mutation { rebuild }")
    assert count_runs() == expected
