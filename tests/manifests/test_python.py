import json
import re
import sys
import zipfile

from tests.support.manifests import (
    compute_dependents,
    get_directories,
    get_edges,
    invert_dependencies,
    run_tool,
    scan_declaration,
    scan_errors,
    write_files,
)


def format_pyproject(name, dependencies, extra_toml=""):
    header = f'[project]\nname = "{name}"\nversion = "1"\nrequires-python = ">=3.11"\n'
    return f"{header}dependencies = {json.dumps(dependencies, indent=2)}\n{extra_toml}"


def write_wheel(directory, name, version, *dependencies):
    extras = [f"Provides-Extra: {extra}" for extra in re.findall(r"extra == '(\w+)'", " ".join(dependencies))]
    header = ["Metadata-Version: 2.1", f"Name: {name}", f"Version: {version}", *extras]
    directory.mkdir(exist_ok=True)
    with zipfile.ZipFile(directory / f"{name}-{version}-py3-none-any.whl", "w") as archive:
        metadata = "\n".join(header + [f"Requires-Dist: {dependency}" for dependency in dependencies])
        archive.writestr(f"{name}-{version}.dist-info/METADATA", metadata)


SOURCES = "[tool.uv.sources]\n" + "".join(f"{name} = {{ workspace = true }}\n" for name in ("shop-core", "api", "jobs"))
WORKSPACE = {
    "pyproject.toml": format_pyproject(
        "shop",
        ["api"],
        f'[dependency-groups]\ndev = ["tester", "jobs"]\n[tool.uv.workspace]\nmembers = ["libs/*"]\n{SOURCES}',
    ),
    "libs/core/pyproject.toml": format_pyproject(
        "Shop_Core",
        ["web"],
        '[project.optional-dependencies]\nsql = ["driver"]\nall = ["shop-core[sql]"]\nx = ["tester"]',
    ),
    "libs/api/pyproject.toml": format_pyproject("api", ["shop.core[all] >= 1", "web[fast]"]),
    "libs/jobs/pyproject.toml": format_pyproject(
        "jobs", ["shop-core", "clock==1; python_version < '3.12'", "clock==2; python_version >= '3.12'"]
    ),
}


def test_dependents_match_uv_export(tmp_path):
    wheels = tmp_path / "wheels"
    write_wheel(wheels, "web", "1", "parser", "loop; extra == 'fast'", "tester; extra == 'test'")
    write_wheel(wheels, "clock", "1", "zones")
    write_wheel(wheels, "clock", "2", "colours; sys_platform == 'win32'")
    for name in ("parser", "loop", "tester", "driver", "zones", "colours"):
        write_wheel(wheels, name, "1")
    shop = write_files(tmp_path / "shop", WORKSPACE)
    uv = ("uv", "--offline", "--no-config", "--no-cache")
    run_tool(shop, *uv, "lock", "--no-index", f"--find-links={wheels}", f"--python={sys.executable}")
    members = {".": "shop", "./libs/core": "shop-core", "./libs/api": "api", "./libs/jobs": "jobs"}

    def list_exported_packages(member):
        text = run_tool(shop, *uv, "export", "--frozen", "--no-default-groups", "--no-hashes", "--package", member)
        return {members.get(name, name) for name in re.findall(r"^(?:-e )?([\w./-]+)", text, re.M)}

    expected = invert_dependencies({member: list_exported_packages(member) for member in members.values()})
    declaration = scan_declaration(shop)
    actual = compute_dependents(declaration)
    assert {name: actual[name] & set(members.values()) for name in expected} == expected
    assert (actual["tester"], actual["driver"]) == (set(), {"api", "shop"})
    evidence = get_edges(declaration)
    assert {"clock@1 > zones", "clock@2 > colours"} == {edge for edge in evidence if edge.startswith("clock")}
    lines = (shop / "uv.lock").read_text().splitlines()
    for edge, location in evidence.items():
        assert (
            f'name = "{re.split("[ @]", edge.partition(" > ")[2])[0]}"'
            in lines[int(re.search(r":(\d+)", location)[1]) - 1]
        )


def test_workspace_without_a_lock_uses_pyproject(tmp_path):
    poetry = '[tool.poetry]\nname = "old"\n[tool.poetry.dependencies]\npython = "3"\napi = {path = "../api"}\n'
    declaration = scan_declaration(
        tmp_path, WORKSPACE | {"libs/old/pyproject.toml": poetry, "docs/pyproject.toml": "[tool.x]"}
    )
    assert get_edges(declaration) == {
        "shop > api": "pyproject.toml:6",
        "api > shop-core": "libs/api/pyproject.toml:6",
        "api > web": "libs/api/pyproject.toml:7",
        "api > driver": "libs/core/pyproject.toml:9 (shop-core[sql])",
        "shop-core > web": "libs/core/pyproject.toml:6",
        "jobs > shop-core": "libs/jobs/pyproject.toml:6",
        "jobs > clock": "libs/jobs/pyproject.toml:7",
        "old > api": "libs/old/pyproject.toml:5",
    }
    assert get_directories(declaration)["shop-core"] == "libs/core"


def test_malformed_files_report_path_and_line(tmp_path):
    files = {
        "a/pyproject.toml": '[project]\nname = "a\n',
        "b/pyproject.toml": '[project]\nname = "b"\ndependencies = "c"\n',
        "c/pyproject.toml": format_pyproject("c", ["fine", "not fine"]),
    }
    assert scan_errors(tmp_path, files) == [
        "a/pyproject.toml:2: not valid TOML",
        "b/pyproject.toml:3: expected `array`, got `str`",
        "c/pyproject.toml:7: not a valid requirement",
    ]
