import pytest

from graphsvc.analysis.projects.project_index import ProjectIndex
from graphsvc.domain.declarations import DeclaredEntity, DependencyDeclaration, Provenance
from graphsvc.domain.entities import EntityKind
from graphsvc.domain.projects import ProjectMerge
from graphsvc.domain.sessions import Call, Outcome
from graphsvc.entities.models import Alias
from tests.support.sessions import derive, extract_steps, make_edit, make_session, make_turn


def assign_projects(*headers, statements=()):
    sessions = [make_session(f"s{index}", make_turn("go", "make"), **header) for index, header in enumerate(headers)]
    return [assignment.project for assignment in derive(*sessions, statements=statements).assignments]


@pytest.mark.parametrize(
    "cwd",
    [
        "/home/a/shop",
        "/home/a/shop/.claude/worktrees/fix",
        "/home/a/shop/.worktrees/2/src",
        "/home/a/shop.worktrees/feature/login",
        "/home/a/.codex/worktrees/1f3a/shop",
        "C:\\Users\\a\\shop\\",
        "/home/a/.copilot/repos/copilot-worktrees/shop/calm-fox",
        "/home/a/.sometool/data/sometool-worktrees/shop/calm-fox",
        "/Users/a/.superset/worktrees/shop/fix",
        "/Users/a/.newtool/worktrees/shop/fix/src",
        "/home/a/worktrees/github.com/acme/shop/fix",
        "/home/a/code/.worktrees/shop/fix",
        "/home/a/shop/.gemini/worktrees/fix",
        "/home/a/shop/worktrees/fix",
        "/home/a/shop__worktrees/fix",
        "/home/a/shop-worktrees/feature/login",
        "/var/tmp/vibe-kanban/worktrees/1f3a-fix/shop",
        "C:\\Users\\a\\.cursor\\worktrees\\shop\\x1",
        "\\\\wsl.localhost\\Ubuntu\\home\\a\\shop",
    ],
)
def test_a_work_tree_belongs_to_its_repository(cwd):
    assert assign_projects({"cwd": cwd}) == ["shop"]
    main_checkout = {"cwd": "/home/a/shop"}
    assert assign_projects({"cwd": cwd}, main_checkout) == ["shop", "shop"]
    assert (
        ProjectIndex(derive(make_session("s", make_turn("go"), **main_checkout)).projects).find_project(None, cwd)
        == "shop"
    )


def test_precedence_is_explicit_project_then_remote_then_directory():
    directories = {"cwd": "/w/tree/src", "checkout": "/w/tree", "repository": "/w/common"}
    assert assign_projects(directories | {"remote": "git.test/acme/store", "project": "named"}) == ["named"]
    assert assign_projects(directories | {"remote": "git.test/acme/store"}) == ["store"]
    assert assign_projects(directories) == ["common"]


def test_equally_named_remotes_are_separate_projects():
    assert assign_projects({"remote": "git.test/a/api"}, {"remote": "git.test/b/api"}) == ["a/api", "b/api"]


def test_directory_inherits_the_remote_that_another_session_recorded():
    assert assign_projects({"cwd": "/w/old/src"}, {"cwd": "/w/old", "remote": "git.test/a/store"}) == ["store", "store"]


def test_merge_chains_and_cycles_resolve():
    headers = [{"cwd": f"/w/{name}"} for name in "abc"]
    assert assign_projects(*headers, statements=[ProjectMerge("a", "b"), ProjectMerge("b", "c")]) == ["c", "c", "c"]
    assert assign_projects(*headers, statements=[ProjectMerge("a", "b"), ProjectMerge("b", "a")]) == ["a", "a", "c"]


def test_project_is_found_by_working_directory():
    state = derive(
        make_session("s", make_turn("go"), cwd="/home/a/shop", project="store"),
        make_session("t", make_turn("go"), cwd="/home/a"),
    )
    index = ProjectIndex(state.projects)
    assert index.find_project(None, "/home/a/shop/src/cart") == "store"
    assert index.find_project(None, "/home/a/.codex/worktrees/new/shop") == "store"
    assert index.find_project(None, "/home/a/elsewhere") is None
    assert index.find_project("Store", "/home/a") == "store"


def test_file_has_the_same_entity_name_in_every_work_tree():
    names = {
        access.entity.name
        for cwd in ("/w/shop", "/w/shop/.claude/worktrees/x")
        for step in extract_steps(
            make_edit(f"{cwd}/src/a.py"), "cd src && echo 1 > a.py", make_edit("/tmp/scratch.py"), cwd=cwd
        )
        for access in step.entity_accesses
    }
    assert names == {"src/a.py"}


@pytest.mark.parametrize(
    ("cwd", "branch"),
    [
        ("/home/a/shop-fix-login", "fix/login"),
        ("/home/a/shop.login", "login"),
        ("/home/a/shop/packages/cart", "main"),
        ("/data/unknown-worktrees/shop/calm-fox", None),
        ("/home/a/worktrees/shop-login", None),
    ],
)
def test_known_checkout_identifies_an_ambiguous_directory(cwd, branch):
    assert assign_projects({"cwd": "/home/a/shop", "branch": "main"}, {"cwd": cwd, "branch": branch}) == [
        "shop",
        "shop",
    ]


def test_windows_spellings_of_a_directory_are_one_project():
    paths = ["D:\\Src\\Shop", "d:/src/shop", "/mnt/d/src/SHOP", "/d/Src/Shop", "\\\\?\\D:\\Src\\Shop"]
    assert set(assign_projects(*({"cwd": path} for path in paths))) == {"Shop"}
    index = ProjectIndex(derive(make_session("s", make_turn("go"), cwd=paths[0])).projects)
    assert {index.find_project(None, f"{path}/lib") for path in paths} == {"Shop"}
    assert index.get_workspace("/mnt/d/src/shop/lib").checkout == "/mnt/d/src/shop"


@pytest.mark.parametrize(
    ("first", "second", "expected"),
    [
        ({"cwd": "/home/a/north/web"}, {"cwd": "/home/a/south/web"}, ["north/web", "south/web"]),
        ({"cwd": "/home/a/north/web"}, {"cwd": "/home/a/south/web/.worktrees/1"}, ["north/web", "south/web"]),
        ({"cwd": "/home/a/north/web"}, {"cwd": "/home/b/south/web"}, ["web", "web"]),
        ({"cwd": "/tmp/run-1/web"}, {"cwd": "/tmp/run-2/web"}, ["web", "web"]),
        ({"cwd": "/home/a/web", "remote": "git.test/n/web"}, {"cwd": "/home/a/south/web"}, ["web", "south/web"]),
        ({"cwd": "/home/a", "remote": "git.test/a/dotfiles"}, {"cwd": "/home/a/web"}, ["dotfiles", "web"]),
        ({"remote": "work/n/web"}, {"remote": "git.test/n/web"}, ["web", "web"]),
        ({"remote": "github.com-work/n/web"}, {"remote": "github.com/n/web"}, ["web", "web"]),
        ({"remote": "one.test/n/web"}, {"remote": "two.test/n/web"}, ["one.test/n/web", "two.test/n/web"]),
        (
            {"cwd": "/home/a/web", "remote": "g.test/n/web"},
            {"cwd": "/home/a/web", "remote": "g.test/s/web"},
            ["web"] * 2,
        ),
        ({"cwd": "/app", "remote": "g.test/n/web"}, {"cwd": "/app", "remote": "g.test/s/web"}, ["n/web", "s/web"]),
    ],
)
def test_equally_named_repositories_are_separated_only_if_distinct(first, second, expected):
    assert assign_projects(first, second) == expected


@pytest.mark.parametrize(
    ("command", "output", "expected_count"),
    [
        ("git push -u origin fix", "To git.test:n/web.git\n * [new branch] fix -> fix", 1),
        ("git log --oneline", "1a2b3c4 Add the cart\n5d6e7f8 Start", 1),
        ("git fetch upstream", "From git.test:n/template", 2),
        ("cd ../lib && git push", "To git.test:n/lib.git", 2),
    ],
)
def test_git_output_connects_two_clones(command, output, expected_count):
    calls = [Call(f"c{index}", "Bash", Outcome.OK, command, output=output) for index in range(2)]
    sessions = (make_session(call.id, make_turn("go", call), cwd=f"/home/a/{call.id}/web") for call in calls)
    assert len(derive(*sessions).projects) == expected_count


def test_lookup_does_not_match_another_repository_of_the_same_name():
    index = ProjectIndex(derive(make_session("s", make_turn("go"), cwd="/home/a/north/web")).projects)
    assert index.find_project(None, "/home/a/south/web") is None
    assert index.find_project(None, "/home/b/web") == "web"


def test_merge_follows_a_repository_that_is_renamed_by_a_name_collision():
    cwds = ("/home/a/south/web", "/home/a/site", "/home/a/north/web")
    sessions = [make_session(f"s{index}", make_turn("go"), cwd=cwd) for index, cwd in enumerate(cwds)]
    statements = [ProjectMerge("web", "site")]
    previous_projects = derive(*sessions[:2], statements=statements).projects
    statements += derive(*sessions, statements=statements).project_assignment.create_bindings(previous_projects)
    assignments = derive(*sessions, statements=statements).assignments
    assert [assignment.project for assignment in assignments] == ["site", "site", "north/web"]


def test_scan_and_entity_alias_follow_a_renamed_project():
    entities = tuple(DeclaredEntity(EntityKind.SERVICE, name) for name in ("api", "db", "pg"))
    statements = [
        DependencyDeclaration(
            "web", Provenance.DECLARED, entities, ((0, 1, "compose.yaml:1"),), "github.com-work/n/web"
        ),
        Alias("service:github.com-work/n/web:db", "service:github.com-work/n/web:pg"),
    ]
    state = derive(make_session("s", make_turn("go"), remote="github.com-work/n/web"), statements=statements)
    assert [project.name for project in state.projects] == ["web"]
    assert [entity.key for entity in state.links.radii] == ["service:web:pg"]
