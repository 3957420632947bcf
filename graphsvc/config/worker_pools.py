"""Creates pools of low-priority worker processes that never outlive their parent."""

import gc
import multiprocessing
import os
import signal
import sys
import threading
from concurrent.futures import ProcessPoolExecutor

NICENESS = 10
GC_THRESHOLD = 50_000


def create_worker_pool(worker_count: int) -> ProcessPoolExecutor:
    return ProcessPoolExecutor(worker_count, multiprocessing.get_context("spawn"), initializer=_initialize_worker)


def _initialize_worker() -> None:
    _exit_with_parent()
    gc.set_threshold(GC_THRESHOLD)
    if sys.platform != "win32":
        # The service must answer hooks, and its ingestion is single-threaded, so it gets priority.
        os.nice(NICENESS)


def _exit_with_parent() -> None:
    """Ignore SIGINT, which the parent handles, and exit when the parent does, even if it is killed."""

    def wait_and_exit(parent: multiprocessing.process.BaseProcess) -> None:
        parent.join()
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=wait_and_exit, args=(multiprocessing.parent_process(),), daemon=True).start()
