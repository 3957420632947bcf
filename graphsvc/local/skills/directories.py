"""Finds the directories from which agents load skills. Codex and Gemini CLI share `.agents`."""

from collections.abc import Iterable
from pathlib import Path

from graphsvc.local.agents.profiles import get_agent_profile
from graphsvc.local.checkouts import find_checkout


def get_user_skill_directories() -> list[Path]:
    parents = get_agent_profile("claude").hooks_file.parent, Path.home() / ".agents"
    return [(parent / "skills").resolve() for parent in parents]


def find_project_skill_directories(checkout_paths: Iterable[str]) -> list[Path]:
    """Return the skill directories of `checkout_paths`.

    The paths come from logs, so any that is not the root of a git work tree on this machine is ignored.
    """
    roots = [
        checkout.root.resolve()
        for path in checkout_paths
        if (checkout := find_checkout(path)) and checkout.root == Path(path)
    ]
    return [_resolve_within_checkout(root, root / name / "skills") for root in roots for name in (".claude", ".agents")]


def _resolve_within_checkout(root: Path, directory: Path) -> Path:
    """Resolve symlinks that stay inside `root`. Any other is left in the path, where the installer rejects it."""
    return directory.resolve() if directory.resolve().is_relative_to(root) else directory
