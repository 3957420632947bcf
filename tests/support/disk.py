"""A small file system that a test can fill."""

import shutil
import subprocess
from contextlib import contextmanager, suppress


@contextmanager
def mount_tmpfs(directory, size_megabytes):
    """Mount a tmpfs on `directory`, and yield whether that succeeded. It needs the privilege to mount."""
    command = ["mount", "-t", "tmpfs", "-o", f"size={size_megabytes}m", "tmpfs", directory]
    is_mounted = bool(shutil.which("mount")) and subprocess.run(command, capture_output=True).returncode == 0
    try:
        yield is_mounted
    finally:
        if is_mounted:
            subprocess.run(["umount", "--lazy", directory], check=True)


@contextmanager
def fill_disk(directory, free_bytes=0):
    """Leave only `free_bytes` free on the tmpfs mounted at `directory`, until the block exits."""
    assert directory.is_mount()
    filler_file = directory / "filler"
    try:
        # Filled completely first, because other processes write while the space is being allocated.
        with filler_file.open("wb", buffering=0) as filler:
            with suppress(OSError):
                while True:
                    filler.write(bytes(2**20))
            filler.truncate(filler.tell() - free_bytes)
        yield
    finally:
        filler_file.unlink()
