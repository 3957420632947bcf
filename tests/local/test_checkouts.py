"""Finding a session's git checkout, and the provenance that is added from it."""

import subprocess

import pytest

from graphsvc.domain.errors import InvalidInputError
from graphsvc.domain.sessions import Session
from graphsvc.local.checkouts import Checkout, find_checkout
from graphsvc.local.provenance import Provenance


def run_git(directory, *arguments):
    identity = ["-c", "user.name=dev1", "-c", "user.email=dev1@example.com"]
    subprocess.run(["git", "-C", directory, *identity, *arguments], check=True, capture_output=True)


@pytest.fixture
def shop(tmp_path):
    clone = tmp_path.resolve() / "shop"
    (clone / "src").mkdir(parents=True)
    run_git(clone, "init")
    run_git(clone, "remote", "add", "backup", "https://git.example.com/other/shop.git")
    run_git(clone, "remote", "add", "origin", "https://dev1:hunter2@git.example.com/acme/shop.git")
    return clone


def test_a_subdirectory_resolves_to_its_clone_and_origin(shop):
    assert find_checkout(str(shop / "src")) == Checkout(shop, shop, "git.example.com/acme/shop")


def test_a_worktree_shares_its_clones_repository(shop):
    worktree = shop.parent / "fix-cart"
    run_git(shop, "commit", "--allow-empty", "-m", "Start")
    run_git(shop, "worktree", "add", worktree)
    assert find_checkout(str(worktree)) == Checkout(worktree, shop, "git.example.com/acme/shop")


@pytest.mark.parametrize(
    ("config", "remote"),
    [
        ('[core]\nbare\n    x = 1\n[remote "up"]\n\tURL = "git@example.com:a/b%c.git" ; old\n', "example.com/a/b%c"),
        ("url = before any section", None),
        ("", None),
    ],
)
def test_the_remote_is_parsed_from_unusual_git_configs(shop, config, remote):
    (shop / ".git/config").write_text(config)
    assert find_checkout(str(shop)) == Checkout(shop, shop, remote)


@pytest.mark.parametrize("cwd", ["", "src", "{shop}/gone", "{shop}/\0", "{shop}/" + "x" * 5000, r"C:\Users\dev1\shop"])
def test_a_missing_or_invalid_directory_has_no_checkout(shop, monkeypatch, cwd):
    monkeypatch.chdir(shop)
    assert find_checkout(cwd.format(shop=shop)) is None


def test_the_logged_remote_and_the_project_option_take_precedence(shop):
    session = Session("s", "codex", cwd=str(shop / "src"), remote="example.com/old/name", project="logged")
    result = Provenance("machine", "chosen").apply_to_session(session)
    assert (result.remote, result.project, result.machine) == ("example.com/old/name", "chosen", "machine")
    assert result.repository == result.checkout == str(shop)


@pytest.mark.parametrize(
    ("cwd", "author"),
    [
        ("/Users/dev1/a", "dev1"),
        ("/home/dev2", "dev2"),
        (r"C:\Users\dev 3\a", "dev 3"),
        ("/srv/home/a", None),
        (None, None),
    ],
)
def test_the_author_is_the_account_name_in_the_home_directory(cwd, author):
    assert Provenance("machine").apply_to_session(Session("s", "codex", cwd=cwd)).author == author


@pytest.mark.parametrize("name", ["", " ", "x" * 301, "a\x1bb"])
def test_an_invalid_project_name_is_rejected(name):
    with pytest.raises(InvalidInputError, match="project's name"):
        Provenance("machine", name)
