"""Installs approved skills into the agents' skill directories, and removes those that are no longer active."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, TypedDict

from graphsvc.client import Client
from graphsvc.client.skills import Skill
from graphsvc.domain.errors import GraphsvcError
from graphsvc.local.skills.bundles import get_approved_version, get_contents_by_path
from graphsvc.local.skills.directories import find_project_skill_directories, get_user_skill_directories
from graphsvc.local.skills.directory_sync import SkillDirectory
from graphsvc.local.skills.install_manifest import InstalledSkill, InstallManifest, open_install_manifest

type InstallAction = Literal["installed", "updated", "unchanged", "removed", "skipped"]


class InstallResult(TypedDict):
    """The result for one skill in one directory. The keys are those of `graphsvc skills install --json`."""

    skill: str
    action: InstallAction
    folder: str | None
    reason: str | None


def install_skills(
    client: Client, home: Path, project: str | None, into: Path | None, dry_run: bool
) -> list[InstallResult]:
    """Sync the skills of `project`, or all skills. `into` replaces the agents' default directories."""
    checkouts = {name: entry["checkouts"] for entry in client.projects() for name in (entry["name"], *entry["aliases"])}
    skills = client.skills(project=project)
    with open_install_manifest(home) as manifest:
        installer = Installer(manifest, client.tenant(), checkouts, into and into.resolve(), dry_run)
        return [result for skill in skills for result in installer.sync_skill(skill)]


@dataclass(frozen=True)
class Installer:
    """`checkouts` maps each project name or alias to the paths of its checkouts."""

    manifest: InstallManifest
    tenant: str
    checkouts: Mapping[str, list[str]]
    target_directory: Path | None
    dry_run: bool

    def sync_skill(self, skill: Skill) -> Iterator[InstallResult]:
        """Install, update or remove `skill`, and yield a result for each directory."""
        version = skill["version"]
        if not version or version["form"] == "TASK":
            yield from (
                self._try_sync_directory(skill, directory, {}) for directory in self._find_installed_directories(skill)
            )
            return
        try:
            files = get_contents_by_path(get_approved_version(skill)["files"])
        except GraphsvcError as error:
            yield InstallResult(skill=skill["name"], action="skipped", folder=None, reason=str(error).rstrip("."))
            return
        default_directories = [
            directory / skill["name"] for directory in self._find_parent_directories(version["projects"])
        ]
        installed = self._find_installed_directories(skill)
        directories = dict.fromkeys([*default_directories, *(path.with_name(skill["name"]) for path in installed)])
        yield from (self._try_sync_directory(skill, directory, files) for directory in directories)
        # These have a former name of the skill.
        yield from (self._try_sync_directory(skill, path, {}) for path in installed if path not in directories)
        if not directories:
            reason = f"no checkout of {', '.join(version['projects'])} is known on this machine; see --into"
            yield InstallResult(skill=skill["name"], action="skipped", folder=None, reason=reason)

    def _find_parent_directories(self, projects: list[str]) -> list[Path]:
        """Return where a skill for `projects` belongs. A skill for no particular project is installed for the user."""
        if self.target_directory:
            return [self.target_directory]
        if projects:
            return find_project_skill_directories(
                directory for project in projects for directory in self.checkouts.get(project, ())
            )
        return get_user_skill_directories()

    def _find_installed_directories(self, skill: Skill) -> list[Path]:
        directories = (
            Path(directory) for directory, record in self.manifest.items() if self._is_record_for(skill, record)
        )
        return [
            directory
            for directory in directories
            if directory.exists() and self.target_directory in (None, directory.parent)
        ]

    def _is_record_for(self, skill: Skill, record: InstalledSkill) -> bool:
        return (record.tenant, record.skill_id) == (self.tenant, skill["id"])

    def _try_sync_directory(self, skill: Skill, directory: Path, files: Mapping[str, str]) -> InstallResult:
        try:
            return InstallResult(
                skill=skill["name"],
                action=self._sync_directory(skill, directory, files),
                folder=str(directory),
                reason=None,
            )
        except (GraphsvcError, OSError) as error:
            return InstallResult(skill=skill["name"], action="skipped", folder=str(directory), reason=str(error))

    def _sync_directory(self, skill: Skill, directory: Path, files: Mapping[str, str]) -> InstallAction:
        """Make `directory` hold exactly `files`, and update the manifest. Empty `files` removes the skill."""
        record = self.manifest.get(str(directory))
        installed_digests = record.digests if record and self._is_record_for(skill, record) else {}
        skill_directory = SkillDirectory(directory, installed_digests, files)
        if not self.dry_run:
            try:
                skill_directory.update()
            finally:
                if skill_directory.digests:
                    self.manifest[str(directory)] = InstalledSkill(self.tenant, skill["id"], skill_directory.digests)
                elif installed_digests:
                    del self.manifest[str(directory)]
        if not files:
            return "removed"
        if skill_directory.is_current:
            return "unchanged"
        return "updated" if installed_digests else "installed"
