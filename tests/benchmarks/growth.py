"""Compares a history with a tenth of it, just after a restart: decisions, one new session, and the service's memory.

It also times the bulk import, and hooks during it. Run it with `python -m tests.benchmarks.growth`.
"""

import argparse
import http.client
import json
import statistics
import time
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from urllib.parse import urlsplit

import msgspec
import psutil

from graphsvc.logs import read_log
from tests.benchmarks.bench import measure_resident_bytes, measure_seconds, report, start_bench
from tests.benchmarks.generated import write_history

ROUND_COUNT = 5
HOOK = {"hook_event_name": "PreToolUse", "session_id": "s", "tool_name": "Bash", "tool_input": {"command": "make test"}}
HOOK_INTERVAL_SECONDS = 0.02
IDLE_HOOK_COUNT = 300
HOOKS_PER_MEMORY_SAMPLE = 10
WORKER_EXIT_SECONDS = 3


def get_service_process(bench):
    return psutil.Process(json.loads((bench.settings.home / "service.pid").read_text())["pid"])


def restart_service(bench):
    """Neo4j keeps running."""
    process = get_service_process(bench)
    process.terminate()
    process.wait()
    bench.run_cli("up", "--no-import", owner=True)
    bench.connection = http.client.HTTPConnection(urlsplit(bench.settings.address_file.read_text()).netloc)


def read_sessions(file):
    with file.open("rb") as stream:
        return list(read_log(stream, file.name).sessions)


def encode_sessions(sessions):
    return b"\n".join(map(msgspec.json.encode, sessions))


def time_new_session(bench, body):
    """`consolidate` returns when the map and the pre-flight index have the session."""
    return measure_seconds(lambda: (bench.post("/ingest", body), bench.query("mutation { consolidate }")))


def time_decisions(bench, round_number):
    """Return the duration of one decision of each kind that the tenant has a subject for."""
    data = bench.query("{ candidates(first: 2) { id hash } pitfalls(first: 1) { id } }")
    mutations = {}
    for approved in data["candidates"][:1]:
        mutations["approve"] = f'approve(id: "{approved["id"]}", hash: "{approved["hash"]}") {{ id }}'
    for rejected in data["candidates"][1:]:
        mutations["reject"] = f'reject(id: "{rejected["id"]}") {{ id }}'
    mutations["defineRule"] = f'defineRule(rule: {{text: "never run `purge{round_number}`"}}) {{ id }}'
    for pitfall in data["pitfalls"]:
        is_muted = json.dumps(round_number % 2 == 0)
        mutations["mutePitfall"] = f'mutePitfall(id: "{pitfall["id"]}", muted: {is_muted}) {{ id }}'
    return {name: measure_seconds(partial(bench.query, f"mutation {{ {text} }}")) for name, text in mutations.items()}


def measure_memory(bench, body):
    """Return the service's resident bytes after a restart, one new session and one decision."""
    restart_service(bench)
    time_new_session(bench, body)
    bench.query('mutation { defineRule(rule: {text: "never run `wipe`"}) { id } consolidate }')
    time.sleep(WORKER_EXIT_SECONDS)
    return measure_resident_bytes(get_service_process(bench))


def import_files(bench, files):
    """Import `files` into a new tenant. They are linked into one directory, as a command line's length is limited."""
    bench.create_tenant()
    directory = bench.scratch / bench.tenant
    for file in files:
        link = directory / file.relative_to(file.anchor)
        link.parent.mkdir(parents=True, exist_ok=True)
        link.symlink_to(file)
    return partial(bench.run_cli, "import", directory)


def time_hooks(bench, run_import):
    """Report the 99th percentile of a hook's latency during `run_import`."""

    def time_hook():
        time.sleep(HOOK_INTERVAL_SECONDS)
        return measure_seconds(lambda: bench.post("/hooks/claude", json.dumps(HOOK).encode()))

    idle_samples, busy_samples = [time_hook() for _ in range(IDLE_HOOK_COUNT)], []
    service, peak_bytes = get_service_process(bench), 0
    with ThreadPoolExecutor(1) as pool:
        importing = pool.submit(measure_seconds, run_import)
        while not importing.done():
            busy_samples += (time_hook() for _ in range(HOOKS_PER_MEMORY_SAMPLE))
            peak_bytes = max(peak_bytes, measure_resident_bytes(service))
    print(f"the import took {importing.result():.1f} s. The service and its worker held {peak_bytes >> 20} MB at most,")
    time.sleep(WORKER_EXIT_SECONDS)
    print(f"and {measure_resident_bytes(service) >> 20} MB afterwards")
    busy, idle = (statistics.quantiles(samples, n=100)[98] for samples in (busy_samples, idle_samples))
    report("a hook's 99th percentile during an import", busy, "at rest", idle)


def run(bench, logs):
    files = sorted(logs.resolve().rglob("*.jsonl"))
    # The new sessions are of median size, and neither tenant has them.
    by_size = sorted(files, key=lambda file: file.stat().st_size)
    new_files = by_size[len(files) // 2 :][: ROUND_COUNT + 1]
    first_body, *bodies = map(encode_sessions, map(read_sessions, new_files))
    files = [file for file in files if file not in new_files]

    import_files(bench, files[::10])()
    tenth_token, tenth_bytes = bench.token, measure_memory(bench, first_body)
    time_hooks(bench, import_files(bench, files))
    whole_token, whole_bytes = bench.token, measure_memory(bench, first_body)
    ratio = whole_bytes / tenth_bytes
    print(f"{'memory':<46}{whole_bytes >> 20:>10} MB {ratio:>7.2f}x the same on a tenth ({tenth_bytes >> 20} MB)")

    durations = defaultdict(lambda: defaultdict(list))
    for round_number, body in enumerate(bodies):
        for bench.token in (whole_token, tenth_token):
            restart_service(bench)
            for name, seconds in time_decisions(bench, round_number).items():
                durations[name][bench.token].append(seconds)
            # Otherwise the next restart would be followed by this tenant's background work.
            bench.query("mutation { consolidate }")
            restart_service(bench)
            durations["one new session"][bench.token].append(time_new_session(bench, body))
    for name, samples in durations.items():
        if len(samples) == 2:
            whole, tenth = (statistics.median(samples[token]) for token in (whole_token, tenth_token))
            report(f"{name}, just after a restart", whole, "the same on a tenth", tenth)


def time_bulk_import(logs, checkout):
    """Return the seconds of the second import of `logs` by the code in `checkout`."""
    with start_bench(checkout) as bench:
        for _ in range(2):
            bench.create_tenant()
            seconds = measure_seconds(lambda: bench.run_cli("import", logs))
        return seconds


if __name__ == "__main__":
    parser = argparse.ArgumentParser(prog="python -m tests.benchmarks.growth", description=__doc__)
    parser.add_argument("logs", nargs="?", type=Path, help="a directory of logs; without it, a history is generated")
    parser.add_argument("--calls", type=int, default=50_000, help="700,000 calls are over 1,000,000 steps")
    parser.add_argument("--baseline", type=Path, help="another checkout of graphsvc, to compare bulk imports with")
    arguments = parser.parse_args()
    with TemporaryDirectory(prefix="graphsvc-logs-") as scratch:
        log_directory = arguments.logs or write_history(Path(scratch), arguments.calls)
        with start_bench() as started_bench:
            run(started_bench, log_directory)
        if arguments.baseline:
            current, baseline = (time_bulk_import(log_directory, path) for path in (None, arguments.baseline))
            report("a bulk import", current, "the baseline", baseline)
