"""Updates the directory of one installed skill, unless that would overwrite a file that someone else wrote."""

import hashlib
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from graphsvc.domain.errors import ForbiddenError
from graphsvc.local.skills.bundles import write_skill_file


class SkillDirectory:
    def __init__(
        self, directory: Path, installed_digests: Mapping[str, str], desired_contents: Mapping[str, str]
    ) -> None:
        """Plan the update. Raise `ForbiddenError` if it would change an edited file, a foreign file or a symlink.

        `installed_digests` describes the files that graphsvc wrote earlier. Both mappings are keyed by relative
        path.
        """
        self._directory, self._desired_contents = directory, desired_contents
        self.digests = dict(installed_digests)
        self._pending_digests = {
            path: digest
            for path in sorted({*installed_digests, *desired_contents})
            if (digest := self._plan_file_change(path))
        }

    @property
    def is_current(self) -> bool:
        return not self._pending_digests

    def update(self) -> None:
        """Write and remove files. `digests` reflects the files written, even if this fails partway."""
        for path, digest in self._pending_digests.items():
            if path in self._desired_contents:
                write_skill_file(self._directory / path, self._desired_contents[path])
                self.digests[path] = digest
            else:
                self._remove_file(path)
        self.digests = {path: digest for path, digest in self.digests.items() if path in self._desired_contents}

    def _plan_file_change(self, path: str) -> str | None:
        """Return the digest of the content to write or remove at `path`, or None if the file is up to date."""
        file = self._directory / path
        if link := next((entry for entry in (file, *file.parents) if entry.is_symlink()), None):
            raise ForbiddenError(f"{link} is a link")
        current_digest = _compute_digest(file.read_bytes()) if file.exists() else None
        desired_digest = (
            _compute_digest(self._desired_contents[path].encode()) if path in self._desired_contents else None
        )
        if current_digest == desired_digest:
            return None
        if current_digest not in (None, self.digests.get(path)):
            raise ForbiddenError(f"{path} was edited" if path in self.digests else f"graphsvc did not write {path}")
        return desired_digest or current_digest

    def _remove_file(self, path: str) -> None:
        """Remove the file at `path`, and the directories that this leaves empty."""
        (self._directory / path).unlink()
        with suppress(OSError):
            for parent in Path(path).parents:
                (self._directory / parent).rmdir()


def _compute_digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()
