"""Selecting the projects that `graphsvc sync` sends."""

import json

import pytest

from graphsvc.client import Client
from graphsvc.domain.errors import InvalidInputError
from graphsvc.local.discovery import list_files
from graphsvc.local.importer import import_paths
from graphsvc.local.ndjson import encode_file
from graphsvc.local.provenance import Provenance
from graphsvc.local.sync.selection import count_sessions_by_project, select_projects
from tests.support.log_files import write_log
from tests.support.manifests import write_files


def create_checkout(directory, remote):
    return write_files(directory, {".git/config": f'[remote "origin"]\nurl = {remote}\n', "src/main.py": ""})


@pytest.fixture
def work(tmp_path):
    return create_checkout(tmp_path / "work" / "shop", "git@git.example.com:acme/shop.git")


@pytest.fixture
def personal(tmp_path):
    return create_checkout(tmp_path / "personal" / "shop", "https://git.example.com/ada/shop")


@pytest.fixture
def projects(tmp_path, work, personal):
    for name, directory in (("a", work), ("b", personal)):
        write_log(tmp_path / "logs" / f"{name}.jsonl", cwd=directory)
    return count_sessions_by_project([tmp_path / "logs"])


@pytest.mark.parametrize(
    "entry", ["https://git.example.com/Acme/shop.git", "git.example.com/acme/shop", "acme/shop", "./work/shop/src"]
)
def test_a_url_name_or_path_selects_only_that_repository(tmp_path, monkeypatch, work, personal, projects, entry):
    monkeypatch.chdir(tmp_path)
    nested = create_checkout(work / "notes", "git@git.example.com:ada/notes.git")
    (tmp_path / "work" / "diary").mkdir()
    selection = select_projects(tmp_path, [entry], projects)
    assert selection.includes_directory(str(work / "src"))
    excluded = (str(personal), str(nested), f"{work}/../diary", f"{work}-copy", "work/shop", "", "/\0", None)
    assert not any(map(selection.includes_directory, excluded))


def test_an_ambiguous_name_is_refused(tmp_path, projects):
    with pytest.raises(InvalidInputError, match=r"acme/shop, git\.example\.com/ada/shop"):
        select_projects(tmp_path, ["shop"], projects)


def test_a_name_with_no_logs_selects_only_its_first_match(tmp_path, work, personal):
    selection = select_projects(tmp_path, ["shop"], [])
    assert [selection.includes_directory(str(directory)) for directory in (work, personal, work)] == [True, False, True]


@pytest.fixture
def mixed_log(tmp_path):
    messages = [{"role": "user", "content": "Build it"}]
    records = [{"id": name, "cwd": f"/work/{name}", "messages": messages} for name in ("shop", "diary")]
    file = tmp_path / "mixed.jsonl"
    file.write_text("\n".join(map(json.dumps, records)))
    return file


def test_a_receipt_names_no_excluded_session(tmp_path, mixed_log):
    (file,) = list_files([mixed_log]).files
    selection = select_projects(tmp_path, ["/work/shop"], [])
    session, end = selection.filter_items(encode_file(file, Provenance("laptop")))
    assert (json.loads(session.line)["id"], end.session_ids) == ("shop", ("shop",))


def test_a_wider_selection_sends_the_rest_of_an_unchanged_file(tmp_path, mixed_log, tenant):
    with Client(tenant.url, tenant.token) as client:
        for entries in (["/work/shop"], ["/work/shop", "/work/diary"]):
            import_paths(client, [mixed_log], Provenance("laptop"), selection=select_projects(tmp_path, entries, []))
            assert client.status()["counts"]["sessions"] == len(entries)


def list_sent_directories(tmp_path, entry, directories):
    """Log one session in each of `directories`, and return those that `--include entry` sends."""
    files = [write_log(tmp_path / "logs" / f"{index}.jsonl", cwd=cwd) for index, cwd in enumerate(directories)]
    selection = select_projects(tmp_path, [entry], count_sessions_by_project([tmp_path / "logs"]))
    return [
        directory
        for directory, file in zip(directories, files, strict=True)
        if list(selection.filter_items(encode_file(list_files([file]).files[0], Provenance("laptop"))))
    ]


@pytest.mark.parametrize("entry", ["shop", "git.example.com/acme/shop"])
def test_deleted_work_trees_are_sent_with_their_project(tmp_path, work, entry):
    layouts = (
        "work/shop/.claude/worktrees/fix",
        "work/shop.worktrees/a/b",
        "work/shop-main",
        ".codex/worktrees/1f/shop",
    )
    write_files(work, {".git/worktrees/shop/gitdir": f"{tmp_path}/.codex/worktrees/1f/shop/.git\n"})
    expected = [work, *(tmp_path / layout for layout in layouts)]
    assert list_sent_directories(tmp_path, entry, [*expected, tmp_path / ".codex/worktrees/2e/diary"]) == expected


@pytest.mark.parametrize("entry", ["shop", "acme/shop", "git.example.com/acme/shop"])
def test_deleted_work_tree_with_only_the_same_name_is_not_sent(tmp_path, work, entry):
    assert list_sent_directories(tmp_path, entry, [tmp_path / ".codex/worktrees/1f/shop", work]) == [work]


def test_deleted_work_tree_without_a_clone_is_selected_only_by_its_path(tmp_path):
    worktrees = [tmp_path / ".codex" / "worktrees" / name / "shop" for name in ("1f", "2e")]
    assert list_sent_directories(tmp_path, "shop", worktrees) == []
    assert list_sent_directories(tmp_path, str(worktrees[0]), worktrees) == worktrees[:1]


def test_deleted_work_tree_that_may_belong_to_a_namesake_is_not_sent(tmp_path, work, personal):
    directories = [work, personal, personal / ".claude/worktrees/fix", tmp_path / ".codex/worktrees/1f/shop"]
    assert list_sent_directories(tmp_path, "acme/shop", directories) == [work]
