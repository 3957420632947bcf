"""Compares token totals with an independent count of the raw logs, and times the usage query and the report.

To run only this: `uv run python -m tests.benchmarks.usage [LOGS]`. It exits with status 1 past `TOLERANCE`.
"""

import sys
from pathlib import Path

from graphsvc.client.reports import REPORT
from tests.benchmarks.bench import measure_medians, report, start_bench
from tests.benchmarks.generated import write_history
from tests.benchmarks.raw_usage import FIELDS, count_raw_tokens

TOLERANCE = 0.02
TOTALS = f"{{ usage {{ {' '.join(FIELDS)} dollars unpricedShare }} }}"


def run(bench, logs):
    """Import `logs` into a new tenant. Return whether every total is within `TOLERANCE`."""
    tenant = bench.tenant, bench.token
    bench.create_tenant()
    bench.run_cli("import", logs)
    totals, expected = bench.query(TOTALS)["usage"], count_raw_tokens(logs)
    errors = {name: abs(totals[name] - expected[name]) / max(expected[name], 1) for name in FIELDS}
    for name, error in errors.items():
        print(f"{'usage: ' + name:<46}{totals[name]:>16,.0f} {error:>8.3%} from the raw logs ({expected[name]:,})")
    print(f"{'usage: dollars':<46}{totals['dollars'] or 0:>16,.2f} {totals['unpricedShare']:>8.3%} of tokens unpriced")
    totals_seconds, report_seconds, empty_seconds = measure_medians(
        lambda: bench.query(TOTALS),
        lambda: bench.query(REPORT, timeZone="America/Chicago"),
        lambda: bench.query("{ __typename }"),
        rounds=10,
    )
    report("usage, all history", totals_seconds, "an empty query", empty_seconds)
    report("report, all history", report_seconds, "usage", totals_seconds)
    bench.tenant, bench.token = tenant
    return max(errors.values()) <= TOLERANCE


if __name__ == "__main__":
    with start_bench() as bench:
        logs = Path(sys.argv[1]) if sys.argv[1:] else write_history(bench.scratch / "logs", 5000)
        sys.exit(not run(bench, logs))
