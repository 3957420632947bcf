"""The record of the skills that this home has installed. It is kept in the home, where a checkout cannot forge it."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import msgspec
from filelock import FileLock

from graphsvc.config.files import create_private_directory, write_private_file


class InstalledSkill(msgspec.Struct, frozen=True):
    tenant: str
    skill_id: str
    digests: dict[str, str]
    """The SHA-256 of each file that was written, by its path relative to the skill's directory."""


type InstallManifest = dict[str, InstalledSkill]
"""Keyed by the absolute path of the skill's directory."""


@contextmanager
def open_install_manifest(home: Path) -> Iterator[InstallManifest]:
    """Lock and yield the manifest. Changes to it are saved on exit, even after an exception."""
    file = create_private_directory(home) / "installed-skills.json"
    with FileLock(file.with_suffix(".lock")):
        stored_manifest = msgspec.json.decode(file.read_bytes(), type=InstallManifest) if file.exists() else {}
        manifest = dict(stored_manifest)
        try:
            yield manifest
        finally:
            if manifest != stored_manifest:
                write_private_file(file, msgspec.json.encode(manifest).decode())
