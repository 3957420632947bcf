"""Detects a full disk, which Neo4j's own errors do not distinguish from other failures."""

import shutil
from pathlib import Path

# Enough for Java's native libraries and one file of the transaction log.
MIN_FREE_MEGABYTES = 32


def describe_full_disk(directory: Path) -> str | None:
    """Return an error message if the disk of `directory` has less than `MIN_FREE_MEGABYTES` free, or else None."""
    free_megabytes = shutil.disk_usage(directory).free // 2**20
    if free_megabytes >= MIN_FREE_MEGABYTES:
        return None
    return (
        f"The disk is full: {directory} has {free_megabytes} MB free, and Neo4j needs at least "
        f"{MIN_FREE_MEGABYTES} MB. Free some disk space, then run `graphsvc up`. Stored data is kept."
    )
