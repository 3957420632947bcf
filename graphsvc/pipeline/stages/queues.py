"""The names of the queues of dirty keys that are not a miner's, in the order in which they are processed."""

LOCATIONS = "locations"
"""Ids of locations whose usage must be aggregated again."""
PROJECTS = "projects"
"""`ALL`, when the locations must be assigned to projects again."""
SESSIONS = "sessions"
"""Ids of sessions whose lineage may need new summaries."""
PROJECT_NODES = "project nodes"
"""`ALL`, when the projects' nodes must be written and the history's growth checked."""
STATEMENTS = "statements"
"""Ids of statements that the miners have not seen."""

ALL = ("all",)


def get_global_queue(miner_name: str) -> str:
    """Return the queue that holds `ALL` when the miner's global step is due."""
    return f"global step of {miner_name}"
