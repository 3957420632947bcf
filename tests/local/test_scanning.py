import os

import msgspec
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from graphsvc.domain.declarations import DependencyDeclaration
from graphsvc.local import checkout_files
from graphsvc.local.demo.checkouts import write_checkouts
from graphsvc.local.scanning import find_main_work_tree, scan_directory
from tests.manifests import test_cargo_and_go, test_compose, test_kubernetes, test_make, test_npm, test_python
from tests.support.manifests import compute_dependents, get_edges, scan_declaration, scan_errors, write_files

ALL_MANIFESTS = {
    **test_compose.SHOP,
    **test_make.PROJECT,
    **test_python.WORKSPACE,
    **test_cargo_and_go.CRATES,
    "Cargo.lock": test_cargo_and_go.LOCK,
    "k8s.yaml": test_kubernetes.CLUSTER,
    "go.mod": "module shop\nrequire (\n\tlib v1\n)\n",
    "js/pnpm-lock.yaml": test_npm.PNPM_LOCKS[9],
    "package.json": {"name": "shop", "workspaces": ["js/*"], "dependencies": {"a": "1"}},
    "package-lock.json": {"packages": {"node_modules/a": {"version": "1", "dependencies": {"b": "1"}}}},
}


def create_clone_with_worktree(directory):
    files = {
        "main/.git/config": '[remote "origin"]\nurl = git@example.com:acme/shop.git\n',
        "main/.git/worktrees/fix/commondir": "../..",
        "fix/.git": f"gitdir: {directory}/main/.git/worktrees/fix",
        "main/app/Makefile": "all: test",
        "fix/app/Makefile": "all: test",
    }
    write_files(directory, files)
    return directory / "main", directory / "fix"


def test_worktrees_of_one_clone_give_the_same_declaration(tmp_path):
    main, fix = (scan_declaration(root / "app") for root in create_clone_with_worktree(tmp_path))
    assert (main.source, main.default_project, main.checkout) == ("shop/app", "shop", str(tmp_path / "main"))
    assert (fix.id, fix.entities, fix.edges) == (main.id, main.entities, main.edges)
    assert get_edges(fix) == {"all@app > test@app": "app/Makefile:1"}


def test_main_work_tree_is_selected_and_home_directory_is_not(tmp_path, monkeypatch):
    main, fix = create_clone_with_worktree(tmp_path / "code")
    home = write_files(tmp_path / "home", {".git/config": "", "notes/Makefile": ""})
    monkeypatch.setenv("HOME", str(home))
    non_checkouts = [str(tmp_path / "gone"), str(tmp_path), str(home), str(home / "notes")]
    assert find_main_work_tree(non_checkouts) is None
    assert find_main_work_tree([*non_checkouts, str(fix / "app")]) == main


def test_ignored_vendored_and_outside_paths_are_skipped(tmp_path):
    skipped = ["node_modules/a", "target", "build/deep", "app/tmp", "submodule", "env"]
    files = {
        ".gitignore": "/build\ntmp*/\ncompose.yml\n",
        "app/.gitignore": "!tmp-kept/\n",
        "submodule/.git": "",
        "env/pyvenv.cfg": "",
        "compose.yml": "include: [../outside/compose.yml, linked/compose.yml]\nservices: {a: {links: [b]}}",
        **{f"{directory}/Makefile": "x: y" for directory in [*skipped, "app/tmp-kept"]},
    }
    outside = write_files(tmp_path / "outside", {"Makefile": "p: q", "compose.yml": "services: {p: {links: [q]}}"})
    shop = write_files(tmp_path / "shop", files)
    (shop / "linked").symlink_to(outside)
    (shop / "Makefile").symlink_to(outside / "Makefile")
    os.mkfifo(shop / "package.json")
    assert set(get_edges(scan_declaration(shop))) == {"a > b", "x@app/tmp-kept > y@app/tmp-kept"}


def test_scan_continues_after_a_malformed_manifest(tmp_path):
    declaration = scan_directory(
        write_files(tmp_path, {"Makefile": "a: b\nnonsense", "compose.yml": "services: {c: {links: [d]}}"})
    ).declaration
    assert (set(get_edges(declaration)), declaration.unreadable) == ({"c > d"}, ("Makefile",))


def test_oversized_file_is_reported(tmp_path, monkeypatch):
    monkeypatch.setattr(checkout_files, "MAX_FILE_BYTES", 2**20)
    assert scan_errors(tmp_path, {"uv.lock": "#" * 2**21}) == ["uv.lock:1: larger than 1 MB"]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_byte_order_marks_and_crlf_give_the_same_edges(tmp_path, encoding):
    expected = scan_declaration(tmp_path, ALL_MANIFESTS)
    for name in ALL_MANIFESTS:
        file = tmp_path / name
        file.write_text(file.read_text(), encoding=encoding, newline="\r\n")
    actual = scan_declaration(tmp_path)
    assert (actual.entities, actual.edges) == (expected.entities, expected.edges)


@pytest.fixture(scope="module")
def shared_checkout(tmp_path_factory):
    return write_files(tmp_path_factory.mktemp("checkout"), ALL_MANIFESTS)


@settings(max_examples=150, deadline=None)
@given(
    name=st.sampled_from(sorted(ALL_MANIFESTS)),
    position=st.floats(0, 1),
    length=st.integers(0, 30),
    patch=st.sampled_from(["", "[]", "{}", "5", "null", '"', "$(", "${", ": ", "\n", "\0", "!reset ", "../", "%", "/"]),
)
def test_corrupting_one_manifest_never_aborts_the_scan(shared_checkout, name, position, length, patch):
    file = shared_checkout / name
    text = file.read_text()
    offset = int(position * len(text))
    file.write_text(text[:offset] + patch + text[offset + length :])
    try:
        declaration = scan_directory(shared_checkout).declaration
    finally:
        file.write_text(text)
    assert msgspec.json.decode(msgspec.json.encode(declaration), type=DependencyDeclaration).edges


def test_demo_checkouts_declare_the_expected_dependents(tmp_path):
    dependents = {
        project: compute_dependents(scan_declaration(directory))
        for project, directory in write_checkouts(tmp_path).items()
    }
    assert dependents["ledger"]["postgres"] == {"api", "payouts", "gateway"}
    assert dependents["storefront"]["@acme/cart"] == {"@acme/account", "@acme/checkout", "storefront"}
    assert dependents["courier"]["build"] == {"image", "deploy"}
