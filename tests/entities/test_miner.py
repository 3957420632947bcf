"""Entities, their counts and their edges as the miner stores them, whatever the order and batching of sessions."""

import random

from graphsvc.entities import miner
from graphsvc.entities.cooccurrence import MAX_EDGES_PER_ENTITY, MAX_ENTITIES_PER_EPISODE
from graphsvc.entities.miner import EntityMiner
from graphsvc.entities.models import Alias, Traversal
from graphsvc.entities.stated_entities import EntityStatements
from graphsvc.pipeline.tenant import Tenant
from tests.support.advice import make_daily_sessions
from tests.support.declarations import build_declaration
from tests.support.graph import read_graph
from tests.support.sessions import make_edit, make_session, make_turn
from tests.support.threads import is_test_thread


def read_mention_counts(driver, tenant):
    query = "MATCH (a:Entity {tenant: $tenant})-[m:MENTIONS]->(b) RETURN a.name, b.name, m.count"
    return {(first, second): count for first, second, count in driver.execute_query(query, tenant=tenant.name).records}


def test_mentions_are_counted_and_bounded_for_an_episode_and_for_an_entity(tenant, driver):
    tenant.ingest_and_consolidate(
        *make_daily_sessions(
            [make_edit(f"wide/{index}.py") for index in range(100)],
            *[["git pull", "docker compose up db cache"]] * 3,
            *([make_edit("hub.py"), make_edit(f"{index}.py")] for index in range(40)),
            *[[make_edit("hub.py"), make_edit("zz.py")]] * 2,
        )
    )
    counts = read_mention_counts(driver, tenant)
    wide_count = MAX_ENTITIES_PER_EPISODE * (MAX_ENTITIES_PER_EPISODE - 1) // 2
    assert (counts["cache", "db"], counts["hub.py", "zz.py"]) == (3, 2)
    assert len(counts) == wide_count + 1 + MAX_EDGES_PER_ENTITY


def test_sessions_that_arrive_and_grow_in_batches_give_the_graph_of_a_rebuild(tenant, database, driver, monkeypatch):
    monkeypatch.setattr(EntityMiner, "run_global_step", lambda *_: None)
    generator, server = random.Random(3), Tenant(database, tenant.name, "server")
    server.save_statement(build_declaration("api db", "web api"))

    def make_random_turn():
        edits = [make_edit(f"src/{generator.randrange(40)}.py") for _ in range(4)]
        command = f"docker compose restart {generator.choice(['db', 'api', 'postgres'])}"
        return make_turn(
            generator.choice(["Speed up the web page", "Add a column"]), make_edit("hub.py"), *edits, command
        )

    turns = [[make_random_turn(), make_random_turn()] for _ in range(12)]
    for start, turn_count in ((8, 1), (0, 2), (8, 2), (4, 2)):
        server.facts.store_sessions(
            [make_session(f"s{n}", *turns[n][:turn_count], day=n) for n in range(start, start + 4)]
        )
        server.consolidate()
    server.save_statement(Alias("service:shop:api", "service:shop:web"))
    graph = read_graph(driver, tenant.name)
    server.rebuild()
    assert graph == read_graph(driver, tenant.name)


def test_a_new_name_is_linked_in_the_earlier_prompts_that_contain_it(tenant, database, driver, monkeypatch):
    monkeypatch.setattr(EntityMiner, "run_global_step", lambda *_: None)
    server, linked_ids, link_session = Tenant(database, tenant.name, "server"), set(), miner.link_session
    prompts = {"file": "Explain tax_rates.py", "service": "Why is ledger-db slow?", "stated": "Is mailer-api up?"}
    server.facts.store_sessions(
        [
            *(make_session(name, make_turn(prompt)) for name, prompt in prompts.items()),
            make_session("unrelated", make_turn("Explain the build")),
            make_session("elsewhere", make_turn(prompts["file"]), project="blog"),
        ]
    )
    server.consolidate()

    def record_link(session, *arguments):
        if is_test_thread():
            linked_ids.add(session.root_id)
        return link_session(session, *arguments)

    monkeypatch.setattr(miner, "link_session", record_link)
    turn = make_turn("The mailer-api depends on ledger-db.", make_edit("tax_rates.py"), "docker compose up ledger-db")
    server.facts.store_sessions([make_session("new", turn)])
    server.consolidate()

    assert linked_ids == {*prompts, "new"}
    query = "MATCH (entity:Entity {tenant: $tenant}) WHERE entity.episodes = 2 RETURN entity.name ORDER BY entity.name"
    names = [row[0] for row in driver.execute_query(query, tenant=tenant.name).records]
    assert names == ["ledger-db", "mailer-api", "tax_rates.py"]
    graph = read_graph(driver, tenant.name)
    server.rebuild()
    assert graph == read_graph(driver, tenant.name)


def test_a_session_recomputes_the_dependency_graph_only_if_it_adds_a_name_that_an_edge_uses(
    tenant, database, monkeypatch
):
    server, calls, list_names = Tenant(database, tenant.name, "server"), [], EntityStatements.list_looked_up_names
    server.facts.store_sessions([make_session("claim", make_turn("The billing-api depends on ledger-db."))])
    server.consolidate()

    def record_call(statements):
        if is_test_thread():
            calls.append(1)
        return list_names(statements)

    monkeypatch.setattr(EntityStatements, "list_looked_up_names", record_call)
    for name, expected_calls, expected_kind in (("cache", [], "other"), ("ledger-db", [1], "service")):
        server.facts.store_sessions([make_session(name, make_turn("Restart it", f"docker compose restart {name}"))])
        server.consolidate()
        [path] = server.entities.repository.find_paths(Traversal("dependents", "ledger-db"), 10)
        assert (calls, path.entities[0].kind) == (expected_calls, expected_kind)
