"""Imports logs one file at a time, and compares the result with that of `rebuild`.

Run it with `python -m tests.benchmarks.one_by_one PATH...`.
Each directory is imported into a tenant of its own, oldest session first.
"""

import statistics
import sys
from pathlib import Path

from tests.benchmarks.bench import start_bench
from tests.benchmarks.growth import encode_sessions, read_sessions, time_new_session

ROW_COUNT = 20
QUERY = f"""{{
  recurrenceMap(first: {ROW_COUNT}) {{ edges {{ node {{ id kind steps {{ action optional }} }} }} }}
  status {{ counts {{ projects sessions turns episodes entities pitfalls }} }}
}}"""


def read_results(bench):
    """Return the ids of the top rows, their kinds with their required actions, and the counts."""
    data = bench.query(QUERY)
    rows = [edge["node"] for edge in data["recurrenceMap"]["edges"]]
    procedures = [(row["kind"], {step["action"] for step in row["steps"] if not step["optional"]}) for row in rows]
    return [row["id"] for row in rows], procedures, data["status"]["counts"]


def run(bench, logs):
    bench.create_tenant()
    files = sorted(filter(None, map(read_sessions, logs.rglob("*.jsonl"))), key=lambda file: file[0].started_at or 0)
    seconds = [time_new_session(bench, encode_sessions(sessions)) for sessions in files]
    ids, procedures, counts = read_results(bench)
    bench.query("mutation { rebuild }")
    rebuilt_ids, rebuilt_procedures, rebuilt_counts = read_results(bench)
    print(
        f"{logs.name}: {len(files)} files, median {statistics.median(seconds):.2f} s each. "
        f"Of the top {len(rebuilt_ids)} rows after `rebuild`, {sum(key in ids for key in rebuilt_ids)} match by id and "
        f"{sum(procedure in procedures for procedure in rebuilt_procedures)} by required steps. "
        f"Counts {'are equal' if counts == rebuilt_counts else f'differ: {counts} and {rebuilt_counts}'}."
    )


if __name__ == "__main__":
    with start_bench() as started_bench:
        for path in sys.argv[1:]:
            run(started_bench, Path(path))
