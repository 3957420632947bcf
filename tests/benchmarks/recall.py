"""Measures the accuracy and speed of recall, and the size of the MCP tool list.

`python -m tests.benchmarks.recall [LOGS] [--calls N]` runs it alone. deja-vu is timed if `deja` is on the PATH.
"""

import argparse
import json
import os
import random
import re
import shutil
import subprocess
from collections import Counter
from itertools import cycle
from pathlib import Path

from graphsvc.sessions.repository import TIE_CANDIDATES
from graphsvc.sessions.search_queries import build_conjunction, parse_query
from graphsvc.sessions.search_terms import compute_tenant_prefix
from tests.benchmarks.bench import measure_medians, report, start_bench
from tests.benchmarks.generated import write_history

QUERY_COUNT = 300
HIT_COUNT = 5
MAX_UNCOMMON_SHARE = 0.01
"""A word is uncommon if at most this fraction of all requests have it."""
CHARACTERS_PER_TOKEN = 4

RECALL_IDS = "query($query: String!) { recall(query: $query, first: 5) { id request startedAt session { id } } }"
RECALL_MATCHES = """query($query: String!) { recall(query: $query, first: 5) {
  request startedAt verdict session { id } match { snippet outcome recovery { command } } } }"""
REQUESTS = """MATCH (turn:Turn {tenant: $tenant}) WHERE turn.session IS NOT NULL AND turn.speaker = 'person'
  AND EXISTS { (turn)-[:PART_OF]->() } RETURN turn.session, turn.prompt ORDER BY turn.id"""


def sample_queries(bench):
    """Return pairs of three uncommon words of a request, split without graphsvc's code, and its session id."""
    with bench.open_driver() as driver:
        rows = driver.execute_query(REQUESTS, tenant=bench.tenant).records
    requests = [(session_id, set(re.findall(r"\b[a-z]{5,}\b", prompt.lower()))) for session_id, prompt in rows]
    frequencies = Counter(word for _, words in requests for word in words)
    max_frequency, generator = max(MAX_UNCOMMON_SHARE * len(requests), 1), random.Random(0)
    queries = [
        (" ".join(generator.sample(uncommon_words, 3)), session_id)
        for session_id, words in requests
        if len(uncommon_words := sorted(word for word in words if frequencies[word] <= max_frequency)) >= 3
    ]
    return generator.sample(queries, min(QUERY_COUNT, len(queries)))


def call_mcp(bench, method, **parameters):
    request = {"jsonrpc": "2.0", "id": 1, "method": method, "params": parameters}
    result = json.loads(bench.post("/mcp", json.dumps(request).encode()))["result"]
    assert not result.get("isError"), result
    return result


def index_with_deja(bench, logs):
    """Copy the Claude Code and Codex logs to a scratch home, index them, and return a function that searches them."""
    home = bench.scratch / "deja-home"
    for file in logs.rglob("*.jsonl"):
        directory = ".codex/sessions" if file.name.startswith("rollout-") else ".claude/projects"
        target = home / directory / "-".join(("logs", *file.parent.relative_to(logs).parts)) / file.name
        target.parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(file, target)
    environment = {"PATH": os.environ["PATH"], "HOME": str(home), "DEJA_OFFLINE": "1"}

    def run_deja(*arguments):
        subprocess.run(["deja", *arguments], env=environment, cwd=home, capture_output=True, check=True)

    run_deja("index")
    return lambda query: run_deja("search", query, "--json")


def run(bench, logs):
    queries = sample_queries(bench)
    found_count = sum(
        session_id in [hit["session"]["id"] for hit in bench.query(RECALL_IDS, query=query)["recall"]]
        for query, session_id in queries
    )
    print(f"recall: three uncommon words find their session: {found_count / len(queries):.3f} of {len(queries)}")

    def measure_searches(*searches, rounds=200):
        """Time each of `searches` on the same sequence of queries."""

        def bind_queries(search):
            texts = cycle(query for query, _ in queries)
            return lambda: search(next(texts))

        return measure_medians(*map(bind_queries, searches), rounds=rounds)

    def search_cypher(query):
        return bench.database.read(
            "sessions/search_episodes",
            tenant=bench.tenant,
            lucene_query=build_conjunction(parse_query(query), compute_tenant_prefix(bench.tenant)),
            candidate_limit=2 * HIT_COUNT + TIE_CANDIDATES,
            limit=HIT_COUNT,
            **dict.fromkeys(("project", "agent", "author", "since", "until")),
        )

    def read_hits_cypher(query):
        ids = [row["episode"]["id"] for row in search_cypher(query)]
        bench.database.read("sessions/get_episode_turns", tenant=bench.tenant, ids=ids)

    def search_mcp(query):
        call_mcp(bench, "tools/call", name="recall", arguments={"query": query, "project": "*"})

    ids, matches, mcp, empty, search, search_and_read = measure_searches(
        lambda query: bench.query(RECALL_IDS, query=query),
        lambda query: bench.query(RECALL_MATCHES, query=query),
        search_mcp,
        lambda _: bench.query("{ __typename }"),
        search_cypher,
        read_hits_cypher,
    )
    report("recall, 5 hits", ids, "an empty query plus its Cypher", empty + search)
    report("recall, with snippets and recoveries", matches, "an empty query plus its Cypher", empty + search_and_read)
    report("MCP: recall, with clusters and pitfalls too", mcp, "the line above", matches)
    if shutil.which("deja"):
        (deja,) = measure_searches(index_with_deja(bench, logs), rounds=20)
        report("recall, with snippets and recoveries", matches, "deja-vu", deja)
        report("MCP: recall", mcp, "deja-vu", deja)
    else:
        print("deja-vu is not timed: `deja` is not on the PATH")

    tools = call_mcp(bench, "tools/list")["tools"]
    definitions = [{key: tool[key] for key in ("name", "description", "inputSchema")} for tool in tools]
    length = len(json.dumps(definitions, separators=(",", ":")))
    print(f"MCP tool list: {len(tools)} tools, {length:,} characters, about {length // CHARACTERS_PER_TOKEN:,} tokens")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(prog="python -m tests.benchmarks.recall", description=__doc__)
    parser.add_argument("logs", nargs="?", type=Path, help="a directory of logs; without it, a history is generated")
    parser.add_argument("--calls", type=int, default=50_000, help="the size of the generated history")
    arguments = parser.parse_args()
    with start_bench() as bench:
        logs = arguments.logs or write_history(bench.scratch / "logs", arguments.calls)
        bench.create_tenant()
        bench.run_cli("import", logs)
        run(bench, logs)
