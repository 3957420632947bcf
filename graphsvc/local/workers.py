"""Reads and encodes log files in worker processes, with only a few files in memory at a time."""

import os
from collections import deque
from collections.abc import Generator, Iterator, Sequence
from concurrent.futures import BrokenExecutor, Future

from graphsvc.config.worker_pools import create_worker_pool
from graphsvc.domain.errors import UnavailableError
from graphsvc.local.discovery import DiscoveredFile
from graphsvc.local.ndjson import ImportItem, encode_file
from graphsvc.local.provenance import Provenance

MAX_WORKERS = 4
TASK_BYTES = 8 * 2**20
PENDING_TASKS_PER_WORKER = 2
MAX_WORKER_FILE_BYTES = 32 * 2**20
"""A worker returns a whole file's result at once, so the main process streams larger files."""


def encode_files(files: Sequence[DiscoveredFile], provenance: Provenance) -> Generator[ImportItem]:
    """Yield the items of `encode_file` for all `files`, using worker processes if there is enough work."""
    tasks = list(_split_into_tasks([file for file in files if file.size <= MAX_WORKER_FILE_BYTES]))
    # Starting a worker takes about as long as one task.
    worker_count = min(os.cpu_count() or 1, MAX_WORKERS, len(tasks) // 2)
    if worker_count > 1:
        yield from _encode_in_workers(tasks, provenance, worker_count)
        files = [file for file in files if file.size > MAX_WORKER_FILE_BYTES]
    for file in files:
        yield from encode_file(file, provenance)


def _split_into_tasks(files: Sequence[DiscoveredFile]) -> Iterator[list[DiscoveredFile]]:
    """Group `files` into lists of about `TASK_BYTES` each."""
    task: list[DiscoveredFile] = []
    task_bytes = 0
    for file in files:
        task.append(file)
        task_bytes += file.size
        if task_bytes >= TASK_BYTES:
            yield task
            task, task_bytes = [], 0
    if task:
        yield task


def _encode_in_workers(
    tasks: list[list[DiscoveredFile]], provenance: Provenance, worker_count: int
) -> Iterator[ImportItem]:
    pool = create_worker_pool(worker_count)
    pending_futures: deque[Future[list[ImportItem]]] = deque()
    try:
        for task in tasks:
            pending_futures.append(pool.submit(_encode_task, task, provenance))
            if len(pending_futures) > worker_count * PENDING_TASKS_PER_WORKER:
                yield from pending_futures.popleft().result()
        while pending_futures:
            yield from pending_futures.popleft().result()
    except BrokenExecutor:
        raise UnavailableError("A process that was reading logs died. Import again to finish.") from None
    finally:
        pool.shutdown(cancel_futures=True)


def _encode_task(files: list[DiscoveredFile], provenance: Provenance) -> list[ImportItem]:
    return [item for file in files for item in encode_file(file, provenance)]
