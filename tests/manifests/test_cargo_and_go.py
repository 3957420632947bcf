from tests.support.manifests import (
    compute_dependents,
    get_directories,
    get_edges,
    run_tool,
    scan_declaration,
    scan_errors,
)

CRATES = {
    "Cargo.toml": """
        [workspace]
        members = ["crates/*"]
        [workspace.dependencies]
        base = { package = "shop-core", path = "crates/core" }
    """,
    "crates/core/Cargo.toml": """
        [package]
        name = "shop-core"
        version.workspace = true
        [target.'cfg(unix)'.build-dependencies]
        cc = "1"
    """,
    "crates/cli/Cargo.toml": """
        [package]
        name = "cli"
        [dependencies]
        base.workspace = true
        [dev-dependencies.cc]
        version = "2"
    """,
}
LOCK = """
    [[package]]
    name = "cc"
    version = "1.0.0"
    source = "registry+https://example.com/index"
    dependencies = ["libc"]
    [[package]]
    name = "cc"
    version = "2.0.0"
    source = "registry+https://example.com/index"
    [[package]]
    name = "cli"
    version = "0.1.0"
    dependencies = ["cc 2.0.0 (registry+https://example.com/index)", "shop-core"]
    [[package]]
    name = "libc"
    version = "0.2.0"
    source = "registry+https://example.com/index"
    [[package]]
    name = "shop-core"
    version = "0.1.0"
    dependencies = ["cc 1.0.0"]
"""


def test_cargo_workspace_resolves_inherited_and_path_dependencies(tmp_path):
    declaration = scan_declaration(tmp_path, CRATES)
    assert get_edges(declaration) == {
        "cli > shop-core": "crates/cli/Cargo.toml:4",
        "cli > cc": "crates/cli/Cargo.toml:5 (dev)",
        "shop-core > cc": "crates/core/Cargo.toml:5 (build)",
    }
    assert get_directories(declaration) == {"cli": "crates/cli", "shop-core": "crates/core"}


def test_cargo_lock_distinguishes_versions(tmp_path):
    assert get_edges(scan_declaration(tmp_path, CRATES | {"Cargo.lock": LOCK})) == {
        "cc@1.0.0 > libc": "Cargo.lock:5",
        "cli > cc@2.0.0": "Cargo.lock:13",
        "cli > shop-core": "Cargo.lock:13",
        "shop-core > cc@1.0.0": "Cargo.lock:21",
    }


def test_go_workspace_resolves_local_and_replaced_modules(tmp_path):
    files = {
        "go.work": "go 1.24\nuse (\n\t./api\n\t./lib\n)\nreplace example.com/log => ./fork\n",
        "api/go.mod": """
            module example.com/api // the server
            require (
                example.com/lib v0.0.0
                example.com/text v1.2.0 // indirect
            )
        """,
        "lib/go.mod": 'module "example.com/lib"\nrequire example.com/log v1.0.0\n',
        "fork/go.mod": "module example.com/fork\n",
    }
    declaration = scan_declaration(tmp_path, files)
    assert get_edges(declaration) == {
        "example.com/api > example.com/lib": "api/go.mod:3",
        "example.com/api > example.com/text": "api/go.mod:4 (indirect)",
        "example.com/lib > example.com/fork": "lib/go.mod:2",
    }
    assert get_directories(declaration)["example.com/lib"] == "lib"


def test_malformed_files_report_path_and_line(tmp_path):
    files = {"Cargo.toml": "[package]\nname = cli\n", "go.mod": "module a\nrequire (\n b v1\n"}
    assert scan_errors(tmp_path, files) == ["Cargo.toml:2: not valid TOML", "go.mod:2: the block is never closed"]


def test_go_workspace_members_depend_on_what_they_import(tmp_path):
    members = ("app", "store", "store/v2", "unused")
    files = {f"{name}/go.mod": f"module test.example/{name}\ngo 1.22\n" for name in members} | {
        "go.work": "go 1.22\nuse (\n" + "".join(f"./{name}\n" for name in members) + ")\n",
        "app/main.go": """
            package main
            // import "test.example/unused"
            import (
                "fmt"
                db "test.example/store/v2/sql"
            )
            func main() { fmt.Println(db.Name, "test.example/unused") }
        """,
        "app/generate.go": '//go:build ignore\n\npackage main\nimport _ "test.example/unused"\n',
        "app/_old/old.go": 'package old\nimport _ "test.example/unused"\n',
        "store/store.go": "package store\n",
        "store/v2/sql/sql.go": 'package sql\nimport _ "test.example/store"\nconst Name = ""\n',
        "unused/unused.go": "package unused\n",
    }
    declaration = scan_declaration(tmp_path, files)
    assert get_edges(declaration) == {
        "test.example/app > test.example/store/v2": "app/main.go:5",
        "test.example/store/v2 > test.example/store": "store/v2/sql/sql.go:2",
    }
    go_modules = run_tool(
        tmp_path, "go", "list", "-deps", "-f", "{{with .Module}}{{.Path}}{{end}}", "./app/..."
    ).split()
    assert set(go_modules) - {"test.example/app"} == {
        name for name, names in compute_dependents(declaration).items() if "test.example/app" in names
    }
