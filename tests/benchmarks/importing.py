"""Times full, repeated and incremental imports, and measures hook latency and memory use during one."""

import json
import shutil
import statistics
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import msgspec
import orjson
import psutil

from graphsvc.logs import read_log
from tests.benchmarks.bench import measure_resident_bytes, measure_seconds, report
from tests.benchmarks.generated import write_history

HOOK = {"hook_event_name": "PreToolUse", "session_id": "s", "tool_name": "Bash", "tool_input": {"command": "make test"}}
IDLE_SECONDS = 5


def decode(files):
    for file in files:
        with file.open("rb") as lines:
            for line in lines:
                with suppress(orjson.JSONDecodeError):
                    orjson.loads(line)


def run(bench, logs):
    files = sorted(logs.rglob("*.jsonl"))
    print(f"{len(files)} files, {sum(file.stat().st_size for file in files) / 2**20:.0f} MB")
    decoding_seconds = min(measure_seconds(lambda: decode(files)) for _ in range(3))
    bench.create_tenant()
    report(
        "import, on a Neo4j that has just started",
        measure_seconds(lambda: bench.run_cli("import", logs)),
        "decoding",
        decoding_seconds,
    )
    measure_idle_resources(bench)
    bench.create_tenant()
    report(
        "import, into another tenant",
        import_seconds := measure_seconds(lambda: bench.run_cli("import", logs)),
        "decoding",
        decoding_seconds,
    )
    report(
        "the same import again", measure_seconds(lambda: bench.run_cli("import", logs)), "decoding", decoding_seconds
    )
    if shutil.which("awmine"):
        report("import, beside awmine", import_seconds, "awmine", measure_seconds(lambda: time_awmine(bench, logs)))
    store_seconds, consolidation_seconds = time_incremental_import(bench)
    rebuild_seconds = measure_seconds(lambda: bench.query("mutation { rebuild }"))
    report("one more session, until the map shows it", consolidation_seconds, "a whole consolidation", rebuild_seconds)

    tenant = bench.tenant, bench.token
    bench.create_tenant()
    subset_seconds = measure_seconds(lambda: bench.run_cli("import", *files[::10]))
    report("import of ten times the files", import_seconds, "a tenth of them", subset_seconds)
    report("storing one more session", store_seconds, "the same on a tenth", time_incremental_import(bench)[0])
    time_hooks_during_import(bench, logs)
    bench.tenant, bench.token = tenant


def time_awmine(bench, logs):
    command = ["awmine", "run", "--roots", logs, "--out", bench.scratch / "awmine"]
    process = subprocess.run(command, env=bench.environment, check=False, capture_output=True)
    # awmine exits with 1 if it read every log but some of its own rows failed validation.
    assert process.returncode in (0, 1), process.stderr


def time_incremental_import(bench):
    """Return the median seconds to store one new session, and the median seconds to consolidate it."""
    samples = []
    for seed in range(1, 8):
        [file] = write_history(bench.scratch / f"one-{seed}", calls=1, seed=seed).iterdir()
        with file.open("rb") as stream:
            body = b"\n".join(map(msgspec.json.encode, read_log(stream, file.name).sessions))
        stored = measure_seconds(lambda body=body: bench.post("/ingest", body))
        samples.append((stored, measure_seconds(lambda: bench.query("mutation { consolidate }"))))
    return [statistics.median(column) for column in zip(*samples, strict=True)]


def time_hooks_during_import(bench, logs):
    def post_hook():
        time.sleep(0.02)
        return measure_seconds(lambda: bench.post("/hooks/claude", json.dumps(HOOK).encode()))

    bench.create_tenant()
    idle_latency, busy_latencies, peak_bytes = statistics.median(post_hook() for _ in range(50)), [], 0
    with ThreadPoolExecutor(1) as pool:
        importing = pool.submit(bench.run_cli, "import", logs)
        while not importing.done():
            busy_latencies.append(post_hook())
            with suppress(psutil.Error):
                importers = (process for process in psutil.Process().children() if "import" in process.cmdline())
                peak_bytes = max(peak_bytes, sum(map(measure_resident_bytes, importers)))
    report("a hook during an import", statistics.median(busy_latencies), "at rest", idle_latency)
    report(
        "the same, 99th percentile", sorted(busy_latencies)[len(busy_latencies) * 99 // 100], "at rest", idle_latency
    )
    print(f"the importer and its workers held {peak_bytes >> 20} MB at most")


def measure_idle_resources(bench):
    pid_files = [*bench.settings.home.glob("*.pid"), *bench.settings.home.glob("neo4j/*.pid")]
    processes = [psutil.Process(json.loads(file.read_text())["pid"]) for file in pid_files]
    time.sleep(IDLE_SECONDS)
    cpu_seconds = -sum(sum(process.cpu_times()[:2]) for process in processes)
    time.sleep(IDLE_SECONDS)
    cpu_seconds += sum(sum(process.cpu_times()[:2]) for process in processes)
    memory = " + ".join(str(measure_resident_bytes(process) >> 20) for process in processes)
    print(f"at rest, the service and Neo4j hold {memory} MB and use {cpu_seconds / IDLE_SECONDS:.1%} of a core")
