"""Validates the files of an approved skill before any of them is written to disk."""

import re
from collections.abc import Iterable
from pathlib import Path

from graphsvc.client.skills import File, Skill, Version
from graphsvc.config.files import write_private_file
from graphsvc.domain.errors import InvalidInputError
from graphsvc.skills.models import SkillFile, hash_files

_SKILL_NAME = re.compile(r"[a-z0-9]+(-[a-z0-9]+)*")
_RELATIVE_PATH = re.compile(r"\w[\w.-]*(/\w[\w.-]*)*")


def compute_bundle_hash(files: Iterable[File]) -> str:
    return hash_files(SkillFile(**file) for file in files)


def get_approved_version(skill: Skill) -> Version:
    """Return the active version of `skill`, after checking its hash and that its name is a safe directory name."""
    name, version = skill["name"], skill["version"]
    if not version:
        raise InvalidInputError(f"{name} is not an approved skill: it is {skill['status'].lower().replace('_', '-')}.")
    if compute_bundle_hash(version["files"]) != version["hash"]:
        raise InvalidInputError(f"The files of {name} do not have the hash that was approved.")
    if not _SKILL_NAME.fullmatch(name):
        raise InvalidInputError(f"{name!r} is not a valid name for a skill's directory.")
    return version


def get_contents_by_path(files: Iterable[File]) -> dict[str, str]:
    """Return each file's content by its relative path. Raise `InvalidInputError` for a path that could escape."""
    contents = {file["path"]: file["content"] for file in files}
    for path in contents:
        if not _RELATIVE_PATH.fullmatch(path):
            raise InvalidInputError(f"{path!r} is not a path inside a skill's directory.")
    return contents


def write_skill_file(file: Path, content: str) -> None:
    """Write `file` for its owner only. It is executable if `content` starts with a shebang."""
    file.parent.mkdir(parents=True, exist_ok=True)
    write_private_file(file, content)
    if content.startswith("#!"):
        file.chmod(0o700)
