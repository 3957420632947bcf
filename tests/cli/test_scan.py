"""The `scan` and `edges` commands."""

from tests.support.manifests import write_files


def list_dependents(cli, name):
    return [row["entity"]["name"] for row in cli.get_json("dependents", "--project", "shop", name)]


def test_rescan_replaces_edges_but_keeps_those_of_an_unreadable_file(cli):
    compose = "services: {db: , api: {depends_on: [db]}, web: {depends_on: [api]}}"
    shop = write_files(cli.directory / "shop", {"compose.yml": compose, "Makefile": "all: test"})
    assert cli.get_output("scan", shop) == "Stored 3 dependencies from shop in project shop.\n"
    assert list_dependents(cli, "db") == ["api", "web"]

    write_files(shop, {"compose.yml": "services:\n  - [", "Makefile": "all: lint"})
    assert [problem["path"] for problem in cli.get_json("scan", shop)["unreadable"]] == ["compose.yml"]
    assert (list_dependents(cli, "db"), list_dependents(cli, "test")) == (["api", "web"], [])
    assert "not a directory" in cli.get_error("scan", shop / "Makefile")


def test_edge_list_import_is_atomic(cli):
    file = cli.directory / "edges.csv"
    file.write_text("source,target\nbilling,orders-db\n")
    assert cli.get_json("edges", "--project", "shop", "--dependent", "first", file)["edges"] == 1
    file.write_text("dependent,depends_on\nreports,orders-db\n,cache\n")
    assert "edges.csv:3" in cli.get_error("edges", "--project", "shop", file)
    assert list_dependents(cli, "orders-db") == ["billing"]


def test_edge_list_replaces_only_its_own_earlier_import(cli):
    header = "dependent,depends_on\n"
    write_files(cli.directory, {"north/list.csv": f"{header}cart,ledger\n", "south/list.csv": f"{header}mail,ledger\n"})
    cli.get_output("edges", cli.directory / "north/list.csv")
    cli.get_output("edges", "--project", "shop", cli.directory / "north/list.csv")
    assert "Kept the dependencies" in cli.get_output("edges", "--project", "shop", cli.directory / "south/list.csv")
    assert [row["entity"]["name"] for row in cli.get_json("dependents", "ledger")] == ["cart", "mail"]

    write_files(cli.directory, {"north/list.csv": f"{header}till,ledger\n"})
    assert "in project shop. Kept" in (output := cli.get_output("edges", cli.directory / "north/list.csv"))
    assert "Removed 1" in output
    assert list_dependents(cli, "ledger") == ["mail", "till"]


def test_directories_with_the_same_name_get_separate_projects(cli):
    def scan_and_list(parent, dependent):
        directory = write_files(cli.directory / parent / "site", {"Makefile": f"{dependent}: assets"})
        project = cli.get_json("scan", directory)["project"]
        return project, [row["entity"]["name"] for row in cli.get_json("dependents", "--project", project, "assets")]

    assert scan_and_list("north", "build") == ("site", ["build"])
    assert scan_and_list("south", "deploy") == ("south/site", ["deploy"])
    assert scan_and_list("north", "bundle") == ("north/site", ["bundle"])
