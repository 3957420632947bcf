"""No acknowledged session is lost to a full disk, a killed process or concurrent importers.

All tests share one service and one Neo4j, and compare their tenant's graph with that of an uninterrupted import.
CRASH_KILLS sets the number of kills, and CRASH_SEED selects when they happen.
"""

import json
import os
import random
import re
import signal
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from itertools import chain

import msgspec
import pytest

from graphsvc.config.processes import is_alive
from graphsvc.domain.errors import UnavailableError
from tests.benchmarks.generated import write_history
from tests.crashes.installation import assert_no_acknowledged_session_is_lost, run_baseline_import, run_installation
from tests.support.disk import fill_disk, mount_tmpfs
from tests.support.distillation import build_advice_item, build_bundle_session, build_skill_item
from tests.support.polling import wait_until

pytestmark = [pytest.mark.neo4j, pytest.mark.slow]

KILL_COUNT = int(os.environ.get("CRASH_KILLS", "3"))
SEED = os.environ.get("CRASH_SEED", "0")
KILL_TARGETS = ("importer", "service", "neo4j")
HISTORY_PART_COUNT = 5
CALLS_PER_PART = 500
CALLS_FOR_A_WORKER = 6000
"""They make more sessions than the service consolidates in its own process."""
MAX_WORKER_KILL_DELAY_SECONDS = 6
KILLS_PER_TENANT = HISTORY_PART_COUNT
DISK_MEGABYTES = 320 + 16 * KILL_COUNT


@pytest.fixture(scope="module")
def history(tmp_path_factory):
    """Several directories of generated logs."""
    root = tmp_path_factory.mktemp("history")
    return [write_history(root / str(seed), CALLS_PER_PART, seed) for seed in range(HISTORY_PART_COUNT)]


@pytest.fixture(scope="module")
def user_directory(tmp_path_factory):
    """On a small tmpfs if one can be mounted, which only the full-disk test requires."""
    directory = tmp_path_factory.mktemp("user")
    with mount_tmpfs(directory, DISK_MEGABYTES):
        yield directory


@pytest.fixture(scope="module")
def installation(user_directory):
    with run_installation(user_directory) as installation:
        yield installation


@pytest.fixture(scope="module")
def baseline(installation, history):
    return run_baseline_import(installation, history)


# This test comes first: after more writes, Neo4j could free disk space during it by pruning its transaction log.
def test_an_import_fails_on_a_full_disk_and_completes_once_space_is_freed(
    user_directory, installation, history, baseline
):
    if not user_directory.is_mount():
        pytest.skip("A tmpfs cannot be mounted here.")
    free_bytes = random.Random(SEED).randrange(100_000, 600_000)
    tenant = installation.create_tenant()
    tenant.import_fully(history[:1])

    with fill_disk(user_directory, free_bytes):
        importer = tenant.start_import(history)
        assert importer.finish() == 1
        print(f"{free_bytes} bytes free, {len(importer.acknowledged_ids)} sessions acknowledged: {importer.stderr}")
        assert "disk is full" in importer.stderr
        assert "graphsvc up" in importer.stderr

        # The service must kill Neo4j: a graceful stop at system shutdown would corrupt its transaction log.
        assert wait_until(lambda: not installation.get_daemon("neo4j").is_running())
        assert "disk is full" in installation.cli.get_error("up", "--no-import")

    installation.start()
    assert_no_acknowledged_session_is_lost(tenant, importer, baseline)
    tenant.import_fully(history)
    assert tenant.read_graph() == baseline.graph


def import_until_random_point(installation, tenant, directories, rng):
    """Start an import, and return it with a description of the point that it has reached."""
    with installation.open_driver() as driver:
        importer = tenant.start_import(directories)
        if rng.random() < 0.5:
            batch_count = rng.randint(1, 5)
            importer.read_acknowledgements(batch_count)
            description = f"after {batch_count} batches"
        else:
            importer.read_acknowledgements()
            write_count = rng.randint(0, 5)
            expected_count = tenant.count_derivations(driver) + write_count
            assert wait_until(
                lambda: tenant.count_derivations(driver) >= expected_count or importer.has_exited(),
                interval_seconds=0.005,
            )
            description = f"after {write_count} writes of consolidation"
    time.sleep(rng.uniform(0, 0.02))
    return importer, description


@pytest.mark.parametrize("first_kill_index", range(0, KILL_COUNT, KILLS_PER_TENANT))
def test_killing_a_process_loses_no_acknowledged_session(installation, history, baseline, first_kill_index):
    installation.start()
    tenant = installation.create_tenant()
    kill_indexes = range(KILL_COUNT)[first_kill_index : first_kill_index + KILLS_PER_TENANT]
    for part_count, kill_index in enumerate(kill_indexes, start=1):
        target, rng = KILL_TARGETS[kill_index % len(KILL_TARGETS)], random.Random(f"{SEED} {kill_index}")
        # Each import has more logs than the previous one, so that every kill interrupts some work.
        importer, description = import_until_random_point(installation, tenant, history[:part_count], rng)
        if target == "importer":
            importer.process.kill()
        else:
            os.kill(installation.get_daemon(target).pid, signal.SIGKILL)
        assert wait_until(importer.has_exited)
        assert wait_until(lambda: not tenant.find_importer_processes())
        status = importer.finish()
        session_count = len(importer.acknowledged_ids)
        print(f"kill {kill_index}: {target}, {description}, {session_count} sessions acknowledged, status {status}")
        if target != "importer":
            assert status == 0 or "graphsvc up" in importer.stderr, importer.stderr
            installation.start()
        assert importer.acknowledged_ids
        assert_no_acknowledged_session_is_lost(tenant, importer, baseline)
    tenant.import_fully(history)
    assert tenant.read_graph() == baseline.graph


@pytest.fixture(scope="module")
def large_history(tmp_path_factory):
    return [write_history(tmp_path_factory.mktemp("large"), CALLS_FOR_A_WORKER)]


@pytest.fixture(scope="module")
def large_baseline(installation, large_history):
    installation.start()
    return run_baseline_import(installation, large_history)


@pytest.mark.parametrize("kill_index", range(max(2, KILL_COUNT // 6)))
def test_killing_a_consolidation_worker_or_its_service_loses_nothing(
    installation, large_history, large_baseline, kill_index
):
    assert wait_until(lambda: not installation.find_consolidation_workers())
    tenant, rng = installation.create_tenant(), random.Random(f"{SEED} {kill_index}")
    importer = tenant.start_import(large_history)
    importer.read_acknowledgements()
    assert wait_until(installation.find_consolidation_workers)
    [worker] = installation.find_consolidation_workers()
    time.sleep(rng.uniform(0, MAX_WORKER_KILL_DELAY_SECONDS))
    target = ("worker", "service")[kill_index % 2]
    with suppress(ProcessLookupError):
        os.kill(worker.pid if target == "worker" else installation.get_daemon(target).pid, signal.SIGKILL)
    print(f"kill {kill_index}: {target}, status {importer.finish()}: {importer.stderr}")
    assert wait_until(lambda: not is_alive(worker))

    installation.start()
    assert_no_acknowledged_session_is_lost(tenant, importer, large_baseline)
    tenant.import_fully(large_history)
    assert tenant.read_graph() == large_baseline.graph


def answer_jobs(client, answered_ids):
    """Answer each leased or waiting distillation job, and append its id once the answer is acknowledged."""
    jobs = [client.resume_distillation_job(lease["id"]) for lease in client.get_distillation_status()["leased"]]
    for job in chain(jobs, iter(client.lease_distillation_job, None)):
        assert job["id"] not in answered_ids
        advice = build_advice_item(*re.findall(r"^\[(\w+)\]", job["prompt"], re.MULTILINE))
        items = {"SKILL": [build_skill_item()], "PITFALLS": [advice]}.get(job["kind"], [])
        assert client.submit_distillation(job["id"], json.dumps({"items": items}))["accepted"] == len(items)
        answered_ids.append(job["id"])


@pytest.mark.parametrize("kill_index", range(max(1, KILL_COUNT // 3)))
def test_killing_the_service_during_distillation_stores_each_answer_once(installation, kill_index):
    installation.start()
    tenant, rng, answered_ids = installation.create_tenant(), random.Random(f"{SEED} {kill_index}"), []
    with tenant.create_client() as client, ThreadPoolExecutor() as pool:
        client.ingest(msgspec.json.encode(build_bundle_session(number)) for number in range(3))
        client.consolidate()
        future, answer_count = pool.submit(answer_jobs, client, answered_ids), rng.randrange(3)
        assert wait_until(lambda: len(answered_ids) >= answer_count or future.done(), interval_seconds=0.005)
        time.sleep(rng.uniform(0, 0.2))
        os.kill(installation.get_daemon("service").pid, signal.SIGKILL)
        with suppress(UnavailableError):
            future.result()
    print(f"kill {kill_index}: service, after {len(answered_ids)} acknowledged answers")

    installation.start()
    with tenant.create_client() as client:
        answer_jobs(client, answered_ids)
        client.consolidate()
        assert [candidate["name"] for candidate in client.candidates()] == ["ship-bundle"]
        assert [rule["provenance"] for rule in client.rules(status="QUARANTINED")] == ["ADVICE"]
        assert not client.has_distillation_backlog()


def test_eight_concurrent_importers_produce_the_baseline_graph(installation, history, baseline):
    tenant, rng = installation.create_tenant(), random.Random(SEED)
    importers = [tenant.start_import(rng.sample(history, len(history))) for _ in range(8)]
    assert [importer.finish() for importer in importers] == [0] * 8, "".join(importer.stderr for importer in importers)
    assert tenant.read_graph() == baseline.graph
