"""Installing, updating and removing skills on disk, and validating a skill script's arguments."""

from pathlib import Path

import pytest

from graphsvc.domain.errors import InvalidInputError
from graphsvc.local.skills.bundles import compute_bundle_hash
from graphsvc.local.skills.installer import Installer
from graphsvc.local.skills.runner import parse_script_options

FILES = {"SKILL.md": "Ship it.\n", "scripts/run.sh": "#!/bin/bash\n"}


def make_skill(contents=FILES, name="ship", **version_fields):
    files = [{"path": path, "content": content} for path, content in contents.items()]
    version = {"form": "SCRIPT", "files": files, "hash": compute_bundle_hash(files), "projects": [], "parameters": []}
    return {"id": "1", "name": name, "status": "ACTIVE", "version": version | version_fields}


RETIRED = make_skill() | {"status": "RETIRED", "version": None}


def read_tree(directory):
    return {str(file.relative_to(directory)): file.read_text() for file in directory.rglob("*") if file.is_file()}


@pytest.fixture
def install(tmp_path):
    manifest = {}

    def sync_skill(skill, *, tenant="team", into=tmp_path, dry_run=False, **checkouts):
        return [result["action"] for result in Installer(manifest, tenant, checkouts, into, dry_run).sync_skill(skill)]

    return sync_skill


def test_a_skill_is_installed_updated_and_removed(install, tmp_path):
    assert (install(make_skill(), dry_run=True), read_tree(tmp_path)) == (["installed"], {})
    assert install(make_skill()) + install(make_skill()) == ["installed", "unchanged"]
    assert (install(RETIRED, dry_run=True), install(RETIRED, tenant="other")) == (["removed"], [])
    assert read_tree(tmp_path / "ship") == FILES
    assert (install(make_skill({"SKILL.md": "New.\n"})), read_tree(tmp_path)) == (
        ["updated"],
        {"ship/SKILL.md": "New.\n"},
    )
    assert (install(RETIRED), list(tmp_path.iterdir())) == (["removed"], [])


def test_a_skill_with_an_edited_file_is_not_changed(install, tmp_path):
    install(make_skill())
    (tmp_path / "ship" / "SKILL.md").write_text("Mine.")
    assert install(make_skill(FILES | {"scripts/run.sh": "new"})) == install(RETIRED) == ["skipped"]
    assert read_tree(tmp_path / "ship") == FILES | {"SKILL.md": "Mine."}


@pytest.mark.parametrize("content", ["Mine.", FILES["SKILL.md"]])
def test_files_that_graphsvc_did_not_write_are_kept(install, tmp_path, content):
    (tmp_path / "ship").mkdir()
    user_files = {"SKILL.md": content, "notes.txt": "Mine too."}
    for path, text in user_files.items():
        (tmp_path / "ship" / path).write_text(text)
    install(make_skill())
    install(RETIRED)
    assert read_tree(tmp_path / "ship") == user_files


@pytest.mark.parametrize("link", ["ship", "ship/scripts", "ship/SKILL.md"])
def test_no_link_is_followed(install, tmp_path, link):
    (tmp_path / "outside").mkdir()
    (tmp_path / "skills" / link).parent.mkdir(parents=True)
    (tmp_path / "skills" / link).symlink_to(tmp_path / "outside")
    assert (install(make_skill(), into=tmp_path / "skills"), read_tree(tmp_path)) == (["skipped"], {})


@pytest.mark.parametrize(
    "invalid_skill",
    [make_skill(hash="0"), make_skill(name="../out"), make_skill({"../out": ""}), make_skill({"a/../../b": ""})],
)
def test_a_wrong_hash_name_or_path_is_refused(install, tmp_path, invalid_skill):
    assert (install(invalid_skill, into=tmp_path / "skills"), read_tree(tmp_path)) == (["skipped"], {})


def test_a_skill_with_no_project_is_installed_for_the_user_and_a_task_is_not_installed(install, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("CLAUDE_CONFIG_DIR", str(tmp_path / "claude"))
    install(make_skill({"SKILL.md": ""}), into=None)
    assert set(read_tree(Path.home())) == {"claude/skills/ship/SKILL.md", ".agents/skills/ship/SKILL.md"}
    assert (install(make_skill(form="TASK"), into=None), read_tree(tmp_path)) == (["removed"] * 2, {})


def test_a_projects_skill_stays_inside_its_checkouts(install, tmp_path):
    project_skill, checkout = make_skill({"SKILL.md": ""}, projects=["shop"]), tmp_path / "shop"
    (checkout / ".git").mkdir(parents=True)
    (checkout / ".claude").symlink_to(tmp_path)
    assert install(project_skill, into=None, shop=[str(tmp_path), str(tmp_path / "gone")]) == ["skipped"]
    assert install(project_skill, into=None, shop=[str(checkout)]) == ["skipped", "installed"]
    assert set(read_tree(tmp_path)) == {"shop/.agents/skills/ship/SKILL.md"}


def test_only_the_approved_scripts_options_are_accepted():
    parameters = [{"name": "title", "isSwitch": False}, {"name": "added", "isSwitch": True}]
    version = make_skill({"scripts/run.sh": ""}, parameters=parameters)["version"]
    assert parse_script_options(["--title", "--dry-run", "--added"], version) == {"--title", "--added"}
    for arguments in (["--other"], ["--added", "value"], ["--title"], ["--title", "a", "b"]):
        with pytest.raises(InvalidInputError):
            parse_script_options(arguments, version)
