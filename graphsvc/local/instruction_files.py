"""The instruction files that Codex, Claude Code and Gemini CLI load in a project's directory."""

import re
from collections.abc import Iterable
from pathlib import Path

from graphsvc.domain.instructions import BEGIN_MARKER
from graphsvc.local.agents.profiles import get_agent_profile
from graphsvc.local.agents.settings_file import SettingsFile
from graphsvc.local.checkouts import find_checkout

_CLAUDE_FILE_NAMES = ("CLAUDE.md", ".claude/CLAUDE.md", "CLAUDE.local.md")
_CODE_OR_COMMENT = re.compile(r"(`+|~{3,}).*?\1|<!--.*?-->", re.DOTALL)
_IMPORT = re.compile(r"(?<!\S)@(\S+)")


def find_instruction_files(directory: Path) -> list[Path]:
    """The files that must hold the rules block for every agent to load it. Some may not exist yet."""
    files = _find_codex_files(directory)
    for loaded_files in (_find_claude_files(directory), _find_gemini_files(directory)):
        if _resolve_imports(loaded_files).isdisjoint(file.resolve() for file in files):
            files.append(next((file for file in loaded_files if file.exists()), loaded_files[0]))
    # A block from an earlier export would otherwise keep rules that have since been removed.
    known_names = ("AGENTS.md", "GEMINI.md", *_CLAUDE_FILE_NAMES)
    files += [directory / name for name in known_names if BEGIN_MARKER in _read_text(directory / name)]
    files_by_target: dict[Path, Path] = {}
    for file in files:
        files_by_target.setdefault(file.resolve(), file)
    return list(files_by_target.values())


def _find_codex_files(directory: Path) -> list[Path]:
    """Codex loads one file in a directory. An override is usually uncommitted, so the shared file is written too."""
    fallback_names = SettingsFile(get_agent_profile("codex").servers_file).content.get("project_doc_fallback_filenames")
    candidates = [directory / "AGENTS.md", *_join_file_names(directory, fallback_names)]
    shared_file = next((file for file in candidates if file.exists()), candidates[0])
    override_file = directory / "AGENTS.override.md"
    return [shared_file, override_file] if _read_text(override_file).strip() else [shared_file]


def _find_claude_files(directory: Path) -> list[Path]:
    """Claude Code loads `AGENTS.md` only if there is no file of its own in `directory` or above it."""
    if claude_files := [directory / name for name in _CLAUDE_FILE_NAMES if (directory / name).exists()]:
        return claude_files
    user_file = Path.home().resolve() / ".claude" / "CLAUDE.md"
    for parent in directory.resolve().parents:
        if any((parent / name).exists() and parent / name != user_file for name in _CLAUDE_FILE_NAMES):
            checkout = find_checkout(str(directory.resolve()))
            # A new CLAUDE.md would hide AGENTS.md from teammates, who do not have a file outside the checkout.
            is_shared = checkout is None or parent.is_relative_to(checkout.root)
            return [directory / ("CLAUDE.md" if is_shared else "CLAUDE.local.md")]
    return [directory / "AGENTS.md"]


def _find_gemini_files(directory: Path) -> list[Path]:
    for path in (directory / ".gemini" / "settings.json", get_agent_profile("gemini").hooks_file):
        match SettingsFile(path, allows_comments=True).content:
            case {"context": {"fileName": names}} if files := _join_file_names(directory, names):
                return files
    return [directory / "GEMINI.md"]


def _join_file_names(directory: Path, setting: object) -> list[Path]:
    """`setting` is one name or a list. Paths are dropped: a checkout's settings must not direct a write outside it."""
    names = setting if isinstance(setting, list) else [setting]
    return [directory / name for name in names if isinstance(name, str) and re.fullmatch(r"\.?\w[\w. -]*", name)]


def _resolve_imports(files: Iterable[Path]) -> set[Path]:
    """The real paths of `files` and of the files that they import directly with `@path`."""
    return {
        path.resolve()
        for file in files
        for path in (file, *map(file.parent.joinpath, _IMPORT.findall(_CODE_OR_COMMENT.sub(" ", _read_text(file)))))
    }


def _read_text(file: Path) -> str:
    return file.read_text(encoding="utf-8-sig", errors="replace").replace("\0", "") if file.is_file() else ""
