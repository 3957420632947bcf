from graphsvc.cli.entities_formatting import render_mermaid, render_tree

EDGE = {"provenance": "DECLARED", "evidence": "compose.yaml:3"}


def build_entity(name):
    return {"key": f"service:{name}", "name": name, "kind": "SERVICE", "procedures": []}


def build_dependent(*names):
    path = list(map(build_entity, names))
    return {"entity": path[-1], "path": path, "edges": [EDGE] * (len(path) - 1)}


def build_link(dependent, dependency, **fields):
    return EDGE | {"dependent": build_entity(dependent), "dependency": build_entity(dependency)} | fields


def test_tree_nests_transitive_dependents_under_ancestors_of_earlier_pages_and_names_other_edges():
    links = [build_link("web", "api"), build_link("web", "job", provenance="INFERRED")]
    assert list(render_tree([build_dependent("db", "api", "web"), build_dependent("db", "job")], links, False)) == [
        "service:db",
        "├── api (service; compose.yaml:3)",
        "│   └── web (service; compose.yaml:3), also via job (inferred from compose.yaml:3)",
        "└── job (service; compose.yaml:3)",
    ]


def test_mermaid_escapes_entity_names():
    lines = list(render_mermaid([build_link('a"]<b>', "db")]))
    assert lines[1:] == ['    n0["db"]', '    n1["a#34;#93;#60;b#62;"]', "    n1 --> n0"]
