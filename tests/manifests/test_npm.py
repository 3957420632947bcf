import io
import json
import tarfile
from collections import defaultdict

import pytest

from tests.support.manifests import (
    compute_dependents,
    get_directories,
    get_edges,
    run_tool,
    scan_declaration,
    scan_errors,
    write_files,
)


def create_tarball(directory, name, version, **sections):
    """Write an external package as a tarball, so that npm needs no registry, and return its specifier."""
    content = json.dumps({"name": name, "version": version, **sections}).encode()
    file = directory / f"{name}-{version}.tgz"
    with tarfile.open(file, "w:gz") as archive:
        member = tarfile.TarInfo("package/package.json")
        member.size = len(content)
        archive.addfile(member, io.BytesIO(content))
    return f"file:{file}"


def test_dependents_match_npm_ls(tmp_path):
    old = create_tarball(tmp_path, "color", "1.0.0", dependencies={"names": create_tarball(tmp_path, "names", "1.0.0")})
    new = create_tarball(
        tmp_path, "color", "2.0.0", optionalDependencies={"native": create_tarball(tmp_path, "native", "1.0.0")}
    )
    chart = create_tarball(tmp_path, "chart", "1.0.0", dependencies={"color": old}, devDependencies={"unused": "1"})
    plugin = create_tarball(tmp_path, "plugin", "1.0.0", peerDependencies={"chart": "*"})
    shop = tmp_path / "shop"
    files = {
        "package.json": {
            "name": "shop",
            "workspaces": ["packages/*", "./apps/**", "!packages/old"],
            "devDependencies": {"tester": create_tarball(tmp_path, "tester", "1.0.0")},
        },
        "packages/ui/package.json": {"name": "@shop/ui", "version": "1.0.0", "dependencies": {"color": new}},
        "packages/util/package.json": {
            "name": "util",
            "devDependencies": {"renamed": create_tarball(tmp_path, "real", "1.0.0")},
        },
        "apps/site/web/package.json": {"name": "website", "dependencies": {"@shop/ui": "^1", "util": "*"}},
        "apps/admin/package.json": {"name": "admin", "dependencies": {"chart": chart, "plugin": plugin}},
        "packages/old/package.json": {},
    }
    npm = ("npm", "--offline", "--package-lock-only", "--ignore-scripts", "--no-audit", f"--cache={tmp_path}/cache")
    run_tool(write_files(shop, files), *npm, "install")
    tree = json.loads(run_tool(shop, *npm, "ls", "--all", "--json"))

    # npm lists what a package needs only where it first shows it.
    children = defaultdict(set)

    def collect_children(name, node):
        for child, subtree in node.get("dependencies", {}).items():
            children[name, node.get("version")].add((child, subtree.get("version")))
            collect_children(child, subtree)

    collect_children("shop", tree)
    expected = {"shop": set()}

    def record_dependents(package, ancestors):
        expected.setdefault(package[0], set()).update(ancestors)
        for child in children[package]:
            record_dependents(child, ancestors | {package[0]})

    record_dependents(("shop", None), set())
    assert compute_dependents(scan_declaration(shop)) == expected
    assert expected["names"] == {"color", "chart", "plugin", "admin", "shop"}


def test_copies_of_one_version_are_one_entity_unless_they_resolve_differently(tmp_path):
    def build_entry(version, *dependencies):
        return {"version": version, "dependencies": dict.fromkeys(dependencies, "*")}

    packages = {
        "": {"name": "shop", **build_entry("1", "a", "b")},
        "node_modules/a": build_entry("1", "mid", "same"),
        "node_modules/b": build_entry("1", "mid", "same"),
        **{f"node_modules/{name}/node_modules/same": build_entry("1") for name in "ab"},
        **{f"node_modules/{name}/node_modules/mid": build_entry("1", "leaf") for name in "ab"},
        "node_modules/leaf": build_entry("1"),
        "node_modules/b/node_modules/leaf": build_entry("https://me:correct-horse@example.com/leaf.tgz"),
    }
    edges = get_edges(scan_declaration(tmp_path, {"package-lock.json": {"packages": packages}}))
    assert set(edges) == {
        *("shop > a", "shop > b", "a > same", "b > same"),
        *("a > mid@1", "mid@1 > leaf@1", "b > mid@1~2", "mid@1~2 > leaf@npm"),
    }
    assert edges["shop > b"] == "package-lock.json:8"


def test_lockfile_version_1_resolves_nested_dependencies(tmp_path):
    nested = {"version": "1", "requires": {"b": "2"}, "dependencies": {"b": {"version": "2"}}}
    files = {
        "package.json": {"name": "shop", "dependencies": {"a": "1"}, "devDependencies": {"b": "1"}},
        "package-lock.json": {"lockfileVersion": 1, "dependencies": {"a": nested, "b": {"version": "1"}}},
    }
    assert set(get_edges(scan_declaration(tmp_path, files))) == {"shop > a", "shop > b@1", "a > b@2"}


PNPM_LOCKS = {
    9: """
        importers:
          .: {}
          web:
            dependencies:
              ui: {specifier: 'workspace:*', version: 'link:../ui'}
          ui:
            devDependencies:
              '@x/dom': {specifier: ^1, version: 1.0.0(re_act@2.0.0)}
        packages: {'@x/dom@1.0.0': {}, re_act@2.0.0: {}}
        snapshots:
          '@x/dom@1.0.0(re_act@2.0.0)': {dependencies: {alias: re_act@2.0.0}}
          re_act@2.0.0: {}
    """,
    6: """
        importers:
          web: {dependencies: {ui: {specifier: '*', version: 'link:../ui'}}}
          ui: {devDependencies: {'@x/dom': {specifier: ^1, version: 1.0.0(re_act@2.0.0)}}}
        packages:
          /@x/dom@1.0.0(re_act@2.0.0): {dependencies: {re_act: 2.0.0}, peerDependencies: {absent: '*'}}
          /re_act@2.0.0: {}
    """,
    5: """
        importers:
          web: {dependencies: {ui: 'link:../ui'}}
          ui: {devDependencies: {'@x/dom': 1.0.0_re_act@2.0.0}}
        packages:
          /@x/dom/1.0.0_re_act@2.0.0: {dependencies: {re_act: 2.0.0}}
          /re_act/2.0.0: {}
    """,
}


@pytest.mark.parametrize("version", PNPM_LOCKS)
def test_each_pnpm_lock_version_gives_the_same_edges(tmp_path, version):
    declaration = scan_declaration(
        tmp_path, {"pnpm-lock.yaml": PNPM_LOCKS[version], "web/package.json": {"name": "site"}}
    )
    assert set(get_edges(declaration)) == {"site > ui", "ui > @x/dom", "@x/dom > re_act"}
    assert get_directories(declaration).items() >= {"site": "web", "ui": "ui"}.items()


@pytest.mark.parametrize(
    "root",
    [
        {"pnpm-workspace.yaml": "packages: ['{apps,libs}/*']"},
        {"package.json": {"workspaces": {"packages": ["apps/*", "libs/*"]}}, "yarn.lock": ""},
        {"package.json": {"workspaces": ["*/*"], "packageManager": "bun@1.2.0"}},
    ],
)
def test_workspace_without_a_supported_lock_uses_package_json(tmp_path, root):
    files = {
        "apps/web/package.json": {"name": "web", "dependencies": {"ui": "workspace:^", "react": "19"}},
        "libs/ui/package.json": {"name": "ui", "devDependencies": {"rules": "file:../lint"}},
        "libs/lint/package.json": {"name": "lint"},
    }
    assert get_edges(scan_declaration(tmp_path, root | files)) == {
        "web > ui": "apps/web/package.json:4",
        "web > react": "apps/web/package.json:5",
        "ui > lint": "libs/ui/package.json:4 (dev)",
    }


def test_malformed_files_report_path_and_line(tmp_path):
    files = {"package-lock.json": '{\n"packages": {\n<<<<<<< HEAD', "a/package.json": '{\n"dependencies": "x"}'}
    lock, manifest = scan_errors(tmp_path, files)
    assert lock.startswith("package-lock.json:3: not valid JSON")
    assert manifest == "a/package.json:2: expected a mapping"
