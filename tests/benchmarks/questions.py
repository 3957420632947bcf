"""Times read queries through GraphQL, MCP, the Python client and the command line.

On its own: `uv run python -m tests.benchmarks.questions PATH`.
"""

import argparse
import json
import subprocess
import sys
from pathlib import Path

from graphsvc.client import Client
from graphsvc.client.recurrence import RECURRENCE_MAP
from tests.benchmarks.bench import measure_medians, report, start_bench
from tests.benchmarks.generated import write_history

MAP = """{ recurrenceMap(first: 20) { edges { node {
  id title steps { action optional } sessionCount recurrence successRatio savesMinutesEstimate } } } }"""
PREFLIGHT = "query($project: String, $command: String) { preflight(project: $project, command: $command) { message } }"


def run(bench):
    def compare(name, request, cypher=lambda: None):
        duration, empty, direct = measure_medians(request, lambda: bench.query("{ __typename }"), cypher, rounds=200)
        report(name, duration, "an empty query plus its Cypher", empty + direct)

    def read(query, **parameters):
        return lambda: bench.database.read(query, tenant=bench.tenant, **parameters)

    filters = {"kind": None, "words": [], "includes_duplicates": False, "min_sessions": 0, "min_first_seen": None}
    paging = {"order_index": 0, "after_key": "", "after_rank": "", "scan_limit": 21, "offset": 0, "limit": 21}
    compare("recurrenceMap, 20 rows", lambda: bench.query(MAP), read("recurrence/list_clusters", **filters, **paging))

    project = bench.query("{ projects { name } }")["projects"][0]["name"]
    commands = (f"cd api && make test NAME=case{number} 2>&1 | tail -5" for number in range(10**6))
    compare("preflight", lambda: bench.query(PREFLIGHT, project=project, command=next(commands)))

    def call_tool(name, **arguments):
        call = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": name, "arguments": arguments}}
        assert not json.loads(bench.post("/mcp", json.dumps(call).encode()))["result"].get("isError")

    def compare_with_graphql(name, request, query):
        report(name, (duration := measure_medians(request, query, rounds=200))[0], "the same by GraphQL", duration[1])

    def query_preflight():
        bench.query(PREFLIGHT, project=project, command=next(commands))

    compare_with_graphql("MCP: preflight", lambda: call_tool("preflight", command=next(commands)), query_preflight)
    compare_with_graphql("MCP: recurrence_map", lambda: call_tool("recurrence_map", limit=20), lambda: bench.query(MAP))
    with Client(bench.settings.address_file.read_text(), bench.token) as client:
        compare_with_graphql(
            "client: preflight", lambda: client.preflight(next(commands), project=project), query_preflight
        )
        compare_with_graphql(
            "client: recurrence_map",
            lambda: client.recurrence_map(first=20),
            lambda: bench.query(RECURRENCE_MAP, first=20),
        )

    def start_python():
        subprocess.run([sys.executable, "-c", "pass"], check=True)

    for arguments in (["--help"], ["map"]):
        duration, reference = measure_medians(lambda words=arguments: bench.run_cli(*words), start_python, rounds=8)
        report(f"graphsvc {arguments[0]}", duration, "python -c pass", reference)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(prog="python -m tests.benchmarks.questions", description=__doc__)
    parser.add_argument("logs", nargs="?", type=Path, help="a directory of logs; without it, a history is generated")
    log_directory = parser.parse_args().logs
    with start_bench() as new_bench:
        new_bench.create_tenant()
        new_bench.run_cli("import", log_directory or write_history(new_bench.scratch / "logs", 5000))
        run(new_bench)
