"""The result of an import, and its text for the terminal."""

from collections import defaultdict
from dataclasses import dataclass, field
from pathlib import Path

from graphsvc.local.discovery import FileNotice

MAX_PATHS_PER_REASON = 8


@dataclass
class ImportReport:
    """`read`, `unchanged` and `sidecars` count files. The field names are the keys of `graphsvc import --json`."""

    read: int = 0
    unchanged: int = 0
    sidecars: int = 0
    sessions: int = 0
    new_sessions: int = 0
    changed_turns: int = 0
    broken_lines: int = 0
    forgotten_sessions: int = 0
    skipped: list[FileNotice] = field(default_factory=list)
    problems: list[FileNotice] = field(default_factory=list)
    """Errors in files that were nevertheless imported."""

    @property
    def has_logs(self) -> bool:
        return self.read + self.unchanged > 0

    def format_summary(self) -> str:
        text = f"Files: {self.read} read, {self.unchanged} unchanged, {len(self.skipped)} skipped."
        if self.read:
            text += f" Sessions, forks and subagents: {self.sessions}, {self.new_sessions} new."
            text += f" New or changed turns: {self.changed_turns}."
        if self.broken_lines:
            text += f" Broken lines left out: {self.broken_lines}."
        if self.forgotten_sessions:
            text += f" Forgotten sessions left out: {self.forgotten_sessions}."
        return text

    def format_details(self) -> list[str]:
        """Return a line for each skipped file and each problem.

        Files skipped for a frequent reason, such as being empty, share one line, so that they do not hide a rare
        reason.
        """
        paths_by_reason: defaultdict[str, list[Path]] = defaultdict(list)
        for notice in self.skipped:
            paths_by_reason[notice.reason].append(notice.path)
        lines = []
        for reason, paths in paths_by_reason.items():
            if len(paths) > MAX_PATHS_PER_REASON:
                lines.append(f"Skipped {paths[0]} and {len(paths) - 1} more: {reason}")
            else:
                lines += [f"Skipped {path}: {reason}" for path in paths]
        return lines + [f"In {notice.path}: {notice.reason}" for notice in self.problems]
