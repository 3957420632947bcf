"""Prints graphsvc's speed as ratios to references taken in the same run: `uv run python -m tests.benchmarks`."""

import argparse
from pathlib import Path

from tests.benchmarks import (
    dependents,
    growth,
    hooks,
    importing,
    questions,
    readers,
    recall,
    rules,
    usage,
    workbench,
)
from tests.benchmarks.bench import start_bench
from tests.benchmarks.generated import write_history

parser = argparse.ArgumentParser(prog="python -m tests.benchmarks", description=__doc__)
parser.add_argument("logs", nargs="?", type=Path, help="a directory of logs; without it, a history is generated")
parser.add_argument("--calls", type=int, default=50_000, help="the size of the generated history")
arguments = parser.parse_args()

with start_bench() as bench:
    logs = arguments.logs or write_history(bench.scratch / "logs", arguments.calls)
    importing.run(bench, logs)
    usage.run(bench, logs)
    recall.run(bench, logs)
    readers.run(bench)
    questions.run(bench)
    workbench.run(bench)
    dependents.run(bench)
    rules.run(bench)
    hooks.run(bench)
    growth.run(bench, logs)
