"""Finds the directories in which agents write logs, and lists the files under a path that may be logs."""

import os
import stat
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

import msgspec


@dataclass(frozen=True)
class DiscoveredFile:
    path: Path
    size: int
    modified_ns: int

    @property
    def name(self) -> str:
        """The base name, with bytes that are not valid UTF-8 replaced."""
        return os.fsencode(self.path.name).decode(errors="replace")


@dataclass(frozen=True)
class FileNotice:
    """Why the file at `path` was skipped, or what was wrong in it."""

    path: Path
    reason: str


@dataclass
class FileListing:
    files: list[DiscoveredFile] = field(default_factory=list)
    skipped: list[FileNotice] = field(default_factory=list)
    sidecar_count: int = 0


def get_agent_log_directories(environment: Mapping[str, str] = os.environ) -> list[Path]:
    """Return the directories in which the supported agents write this user's logs. They may not exist yet."""
    (codex_home,) = _resolve_roots(environment, "CODEX_HOME", "~/.codex")
    log_directories = [
        *get_claude_log_directories(environment),
        codex_home / "sessions",
        codex_home / "archived_sessions",
    ]
    return [*log_directories, *get_log_patterns_by_directory(environment)]


def get_claude_log_directories(environment: Mapping[str, str] = os.environ) -> list[Path]:
    return [
        root / "projects" for root in _resolve_roots(environment, "CLAUDE_CONFIG_DIR", "~/.claude", "~/.config/claude")
    ]


def get_log_patterns_by_directory(environment: Mapping[str, str] = os.environ) -> dict[Path, tuple[str, ...]]:
    """Return the glob patterns of the logs in directories that also hold other files."""
    (copilot_home,) = _resolve_roots(environment, "COPILOT_HOME", "~/.copilot")
    (cursor_home,) = _resolve_roots(environment, "CURSOR_DATA_DIR", "~/.cursor")
    return {
        **get_polled_log_patterns(environment),
        (copilot_home / "session-state").resolve(): ("*/events*.jsonl", "*.jsonl"),
        **{directory.resolve(): ("*.jsonl", "--*/*.jsonl") for directory in _get_pi_log_directories(environment)},
        (cursor_home / "projects").resolve(): ("*/agent-transcripts/**/*.jsonl",),
    }


def get_polled_log_patterns(environment: Mapping[str, str] = os.environ) -> dict[Path, tuple[str, ...]]:
    """Return the glob patterns of the logs in directories that hold whole checkouts, too large to watch recursively.

    The file that `OPENCODE_DB` names is included with no patterns.
    """
    (gemini_home,) = _resolve_roots(environment, "GEMINI_CLI_HOME", "~")
    (data_home,) = _resolve_roots(environment, "XDG_DATA_HOME", "~/.local/share")
    patterns_by_directory: dict[Path, tuple[str, ...]] = {
        (gemini_home / ".gemini" / "tmp").resolve(): ("*/chats/**/*.json", "*/chats/**/*.jsonl"),
        (data_home / "opencode").resolve(): ("opencode*.db",),
    }
    if (database := environment.get("OPENCODE_DB")) and database != ":memory:":
        # OpenCode resolves a relative path against its data directory.
        patterns_by_directory[(data_home / "opencode" / database).resolve()] = ()
    return patterns_by_directory


def _get_pi_log_directories(environment: Mapping[str, str]) -> list[Path]:
    """Return the default directory, and one that the user configured. A relative one differs for each project."""
    (agent_directory,) = _resolve_roots(environment, "PI_CODING_AGENT_DIR", "~/.pi/agent")
    configured = environment.get("PI_CODING_AGENT_SESSION_DIR")
    with suppress(OSError, ValueError):
        settings = msgspec.json.decode((agent_directory / "settings.json").read_bytes(), type=dict[str, object])
        configured = configured or str(settings.get("sessionDir"))
    if configured and configured.startswith(("/", "~/")):
        return [agent_directory / "sessions", Path(configured).expanduser()]
    return [agent_directory / "sessions"]


def _resolve_roots(environment: Mapping[str, str], variable: str, *defaults: str) -> list[Path]:
    """Return the path in the environment `variable` if it is set, or else `defaults`, as absolute paths."""
    roots = [environment[variable]] if environment.get(variable) else defaults
    return [Path(root).expanduser().absolute() for root in roots]


def is_sidecar(path: Path) -> bool:
    """Return whether `path` is an auxiliary file that an agent keeps beside its logs, and is not a log itself."""
    return (
        path.name.endswith((".meta.json", "sessions-index.json", ".DS_Store", ".project_root", ".db-wal", ".db-shm"))
        or (path.match("chats/session-*.json") and path.with_suffix(".jsonl").is_file())
        or path.parent.name == "tool-results"
        or (path.suffix == ".md" and "memory" in path.parts)
    )


def select_log_paths(changed_paths: Iterable[Path]) -> set[Path]:
    """Return the `changed_paths` that may be logs or hold them. Where patterns apply, a directory gives its logs."""
    patterns_by_directory = get_log_patterns_by_directory()
    selected_paths = set()
    for path in changed_paths:
        if root := next((parent for parent in path.parents if parent in patterns_by_directory), None):
            selected_paths |= {
                file
                for file in (path, *path.rglob("*.jsonl"))
                if any(map(file.relative_to(root).full_match, patterns_by_directory[root]))
            }
        elif not is_sidecar(path):
            selected_paths.add(path)
    return selected_paths


def list_files(paths: Iterable[Path]) -> FileListing:
    """List the files at or under `paths`, each once even if several links lead to it. Sidecars are only counted."""
    listing = FileListing()
    visited_inodes: set[tuple[int, int]] = set()
    patterns_by_directory = get_log_patterns_by_directory()

    def visit_path(path: Path) -> None:
        try:
            file_stat = path.stat()
            if (file_stat.st_dev, file_stat.st_ino) in visited_inodes:
                return
            visited_inodes.add((file_stat.st_dev, file_stat.st_ino))
            if stat.S_ISDIR(file_stat.st_mode):
                visit_directory(path)
            elif not stat.S_ISREG(file_stat.st_mode):
                listing.skipped.append(FileNotice(path, "not a regular file"))
            elif path.suffix == ".zst" and path.with_suffix("").is_file():
                listing.skipped.append(FileNotice(path, "a compressed copy of the file beside it"))
                visit_path(path.with_suffix(""))
            else:
                listing.files.append(_build_discovered_file(path, file_stat))
        except OSError as error:
            listing.skipped.append(FileNotice(path, error.strerror or str(error)))

    def visit_directory(directory: Path) -> None:
        matches = (log for pattern in patterns_by_directory.get(directory, ()) for log in directory.glob(pattern))
        for child in sorted(matches if directory in patterns_by_directory else directory.iterdir()):
            if is_sidecar(child):
                listing.sidecar_count += 1
            elif child.name != ".git":
                visit_path(child)

    for path in paths:
        visit_path(Path(os.path.realpath(path)))
    return listing


def _build_discovered_file(path: Path, file_stat: os.stat_result) -> DiscoveredFile:
    """Include a SQLite write-ahead log in the size and time, because it changes before the database file does."""
    if path.suffix not in (".jsonl", ".json", ".zst"):
        with suppress(OSError):
            wal_stat = Path(f"{path}-wal").stat()
            if wal_stat.st_size:
                return DiscoveredFile(
                    path, file_stat.st_size + wal_stat.st_size, max(file_stat.st_mtime_ns, wal_stat.st_mtime_ns)
                )
    return DiscoveredFile(path, file_stat.st_size, file_stat.st_mtime_ns)
