"""Finds the git checkout that contains a directory, by reading git's files.

Git itself is never run, because a checkout's configuration can make it execute arbitrary commands.
"""

import configparser
from dataclasses import dataclass
from pathlib import Path

from graphsvc.domain.remotes import normalize_remote


@dataclass(frozen=True)
class Checkout:
    """A git work tree. `root` is its top directory, and `remote` the normalized URL of its main remote."""

    root: Path
    repository: Path
    """The clone's directory, which is the same for all of its work trees."""
    remote: str | None


def find_checkout(cwd: str) -> Checkout | None:
    """Return the checkout that contains `cwd`.

    None unless `cwd` is an absolute path to a directory on this machine, in a work tree whose git files are
    readable.
    """
    directory = Path(cwd)
    try:
        if not (directory.is_absolute() and directory.is_dir()):
            return None
        root = next((parent for parent in (directory, *directory.parents) if (parent / ".git").exists()), None)
        if root is None:
            return None
        common_directory = _find_common_directory(root / ".git")
        # The git directory of a bare repository or a submodule has the repository's name, and is not hidden inside it.
        repository = common_directory.parent if common_directory.name.startswith(".") else common_directory
        return Checkout(root, repository, _parse_remote(_read_text(common_directory / "config")))
    except OSError, ValueError:
        return None


def list_registered_worktrees(repository: Path) -> list[Path]:
    """Return the linked work trees of the clone `repository`, including deleted ones that git has not pruned."""
    try:
        git_directory = repository / ".git" if (repository / ".git").is_dir() else repository
        files = git_directory.glob("worktrees/*/gitdir")
        return [(file.parent / _read_text(file).strip()).resolve().parent for file in files]
    except OSError, ValueError:
        return []


def _find_common_directory(dot_git: Path) -> Path:
    """Return the git directory that all work trees share. `dot_git` is a directory or a `gitdir:` file."""
    git_directory = (
        dot_git if dot_git.is_dir() else dot_git.parent / _read_text(dot_git).removeprefix("gitdir:").strip()
    )
    return (git_directory / _read_text(git_directory / "commondir").strip()).resolve()


def _parse_remote(config: str) -> str | None:
    """Return the normalized URL of `origin` in the git `config` text, or else that of the first remote."""
    parser = configparser.ConfigParser(strict=False, interpolation=None, inline_comment_prefixes=("#", ";"))
    # Git ignores indentation and allows keys with no value; configparser does neither.
    lines = (line.strip() for line in config.splitlines())
    try:
        parser.read_file(line for line in lines if line.startswith("[") or "=" in line)
    except configparser.Error:
        return None
    urls = {name: section["url"] for name, section in parser.items() if name.startswith("remote ") and "url" in section}
    url = urls.get('remote "origin"') or next(iter(urls.values()), None)
    return normalize_remote(url.strip('"')) if url else None


def _read_text(file: Path) -> str:
    return file.read_text(encoding="utf-8", errors="replace") if file.is_file() else ""
