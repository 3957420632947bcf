"""Extracts what a session's calls reveal about its repository. Most log formats record no remote."""

import re

from msgspec import Struct

from graphsvc.analysis.projects.directories import get_path_key
from graphsvc.analysis.projects.workspace_paths import Workspace
from graphsvc.domain.remotes import normalize_remote
from graphsvc.domain.sessions import Call, Outcome, Session

MAX_ITEMS = 300

_DIRECTORY_CHANGE = re.compile(r"(?:\b(?:cd|pushd|Set-Location)|\bgit\s+-C)\s+[\"']?([^\s\"';&|]+)")
_OTHER_REPOSITORY = re.compile(
    r"\b(?:clone|submodules?|ssh|docker|kubectl)\s|--git-dir|GIT_DIR|\bgit remote (?:add|set)"
)
_TRANSFER = re.compile(r"\bgit (?:push|fetch|pull)\b(?:\s+-\S+)*[ \t]*(?:\d>|([\w@:/.-]*))")
_TRANSFER_URL = re.compile(r"^(?:To|From) (\S+)$", re.M)
_ORIGIN_URL = re.compile(r"^origin\s+(\S+) \(fetch\)$", re.M)
_COMMIT_COMMAND = re.compile(r"\bgit (?:--no-pager )?(?:log|commit)\b")
_COMMIT_ID = re.compile(r"^(?:commit |\* |\[\S+ )?([0-9a-f]{7})[0-9a-f]{0,33}(?:\]? |$)", re.M)
# Frameworks generate these files, so unrelated repositories share them.
_CONVENTIONAL_FILE = re.compile(
    r"^[^/]*$|^\.|/ui/|^config/|(?:^|/)(?:index|main|app|application|lib|mod|page|layout|route|routes|router|globals?"
    r"|styles?|utils?|types|config|settings|urls|views|models|schemas?|server|db|database|auth|users?|api|cli|client"
    r"|middleware|conftest|__init__|readme|package|tsconfig|test_main|test_app|test_api)\.[^/]*$",
    re.I,
)


class RepositoryEvidence(Struct, frozen=True):
    remotes: frozenset[str] = frozenset()
    """The URLs that git printed for `origin`, normalised."""
    commit_ids: frozenset[str] = frozenset()
    file_paths: frozenset[str] = frozenset()
    """The files that were read or edited, relative to the checkout, except those with conventional names."""

    def merge(self, other: RepositoryEvidence) -> RepositoryEvidence:
        return RepositoryEvidence(
            self.remotes | other.remotes, self.commit_ids | other.commit_ids, self.file_paths | other.file_paths
        )


def extract_repository_evidence(session: Session, workspace: Workspace) -> RepositoryEvidence:
    urls: list[str] = []
    commit_ids: list[str] = []
    paths: dict[str, None] = {}
    for call in (call for turn in session.turns for call in turn.calls):
        command = call.command or ""
        if call.outcome is Outcome.OK:
            paths.update(dict.fromkeys(call.paths))
        if "git " not in command or not _is_run_in_checkout(call, workspace):
            continue
        urls += _ORIGIN_URL.findall(call.output)
        if set(_TRANSFER.findall(command)) in ({""}, {"origin"}, {"", "origin"}) and "--all" not in command:
            urls += _TRANSFER_URL.findall(call.output)
        if _COMMIT_COMMAND.search(command):
            commit_ids += _COMMIT_ID.findall(call.output)
    relative_paths = filter(None, map(workspace.get_relative_path, list(paths)[:MAX_ITEMS]))
    return RepositoryEvidence(
        frozenset(filter(None, map(normalize_remote, urls))),
        frozenset(commit_ids[:MAX_ITEMS]),
        frozenset(path for path in relative_paths if not _CONVENTIONAL_FILE.search(path)),
    )


def _is_run_in_checkout(call: Call, workspace: Workspace) -> bool:
    """Return whether `call` ran git in the checkout's root or the cwd. A subdirectory can be a nested repository."""
    command = call.command or ""
    expected_keys = get_path_key(workspace.cwd), get_path_key(workspace.checkout)
    directories = [call.cwd or workspace.cwd, *_DIRECTORY_CHANGE.findall(command)]
    return not _OTHER_REPOSITORY.search(command) and all(get_path_key(path) in expected_keys for path in directories)
