import json

import pytest
from msgspec.structs import replace

from tests.support.manifests import (
    compute_dependents,
    get_directories,
    get_edges,
    invert_dependencies,
    run_tool,
    scan_declaration,
    scan_errors,
)

SHOP = {
    ".env": "# Chosen per machine\nexport QUEUE='rabbit'\nPASSWORD=correct-horse\nPARTS=./parts\n",
    "compose.yaml": """
        include:
          - ${PARTS}/search.yaml
        x-app: &app
          image: app
          depends_on: [db]
        services:
          db: {image: postgres, environment: ["PASSWORD=${PASSWORD}"]}
          rabbit: {image: rabbitmq}
          cache: {image: redis}
          "no": {image: app, pid: "service:cache"}
          api:
            <<: *app
            build: ./api
            links: ["cache:redis"]
          worker:
            <<: *app
            depends_on: ["${QUEUE}", "${STORE:-${OTHER:-cache}}"]
          sidecar: {image: envoy, network_mode: "service:api"}
          backup: {image: tar, profiles: [ops], volumes_from: ["db:ro", "container:other"]}
          beat: {extends: worker, depends_on: [search]}
          cron:
            extends: {file: parts/common.yaml, service: job}
          web:
            image: web
            depends_on:
              api: {condition: service_healthy}
              backup: {condition: service_started, required: false}
          docs: {image: docs, depends_on: [web]}
          admin: {image: admin, depends_on: [web]}
    """,
    "compose.override.yaml": """
        services:
          docs: {depends_on: !reset []}
          admin: {depends_on: !override [cache]}
          web: {depends_on: ["no"]}
          mail: {image: mail, depends_on: [rabbit]}
    """,
    "parts/search.yaml": "services: {index: {build: .}, search: {image: search, depends_on: [index]}}",
    "parts/common.yaml": "services: {job: {image: job, depends_on: [db]}, unused: {image: job}}",
    "api/Dockerfile": "FROM scratch",
}


def test_dependents_match_docker_compose_config(tmp_path):
    def list_started_services(*names):
        arguments = ("--project-name", "shop", "--profile", "*", "config", "--format", "json", *names)
        return set(json.loads(run_tool(tmp_path, "docker-compose", *arguments))["services"])

    actual = compute_dependents(scan_declaration(tmp_path, SHOP))
    assert actual == invert_dependencies({name: list_started_services(name) for name in list_started_services()})


def test_edges_cite_their_lines_and_services_keep_their_build_context(tmp_path):
    declaration = scan_declaration(tmp_path, SHOP)
    actual = get_edges(declaration)
    assert (actual["api > db"], actual["cron > db"]) == ("compose.yaml:5", "parts/common.yaml:1")
    assert actual["mail > rabbit"] == "compose.override.yaml:5"
    assert get_directories(declaration) == {"api": "api", "index": "parts"}


def test_extra_files_add_edges_and_each_directory_is_a_separate_project(tmp_path):
    files = {
        "docker-compose.yml": "services: {api: {depends_on: [db]}, db: }",
        "docker-compose.prod.yml": "services: {api: {depends_on: !override [vault]}}",
        "local.yml": "services:\n  mail:\n    image: mail\n    depends_on: [db]\n",
        "pipeline.yml": "steps: []\nservices:\n  ci:\n    image: ci\n    depends_on: [db]\n",
        "examples/compose.yml": "services: {demo: {depends_on: [db]}, db: }",
    }
    assert set(get_edges(scan_declaration(tmp_path, files))) == {
        "api > db",
        "api > vault",
        "mail > db",
        "demo > db@examples",
    }


def test_dotenv_values_are_not_stored(tmp_path):
    compose = "services: {api: {build: '${KEY}', depends_on: ['${KEY}'], links: ['x$KEY']}}"
    assert "horse" not in repr(scan_declaration(tmp_path, {".env": "KEY=correct-horse", "compose.yml": compose}))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("services:\n  api:\n    image: a\n   links: []\n", "compose.yml:4: not valid YAML"),
        ("name: x\nservices: [api]\n", "compose.yml:2: expected a mapping"),
        ("services:\n  api:\n    depends_on: db\n", "compose.yml:3: expected a list"),
        ("services:\n  a: {extends: b}\n  b: {extends: a}\n", "compose.yml:3: `extends` forms a cycle"),
        ("services:\n  a: *missing\n", "compose.yml:2: an alias has no anchor"),
        ("[" * 100_000, "compose.yml:1: "),
        (
            "a0: &a0 [x, x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(40)),
            "aliases expand to more than",
        ),
    ],
    ids=range(7),
)
def test_malformed_file_reports_path_and_line(tmp_path, text, message):
    (error,) = scan_errors(tmp_path, {"compose.yml": text})
    assert message in error


@pytest.mark.parametrize(
    ("fields", "expected_setting"),
    [
        ("environment: {DATABASE_URL: 'postgres://cache:cache@main_db:5432/a'}", "DATABASE_URL"),
        ("environment: ['URL=jdbc:mysql://u:${PASSWORD:?}@primary/a']", "URL"),
        ("environment: [PGHOST=pg-16]", "PGHOST"),
        ("environment: [SECRET_URL]", "SECRET_URL"),
        ("env_file: [{path: .env}]", "SECRET_URL"),
        ("environment: {DATABASE_URL: 'postgres://main_db/a'}, depends_on: [main_db]", None),
        ("environment: {DB_USER: main_db, ALLOWED_HOSTS: cache, URL: 'https://cache.example.com/main_db'}", None),
    ],
)
def test_an_address_in_the_environment_gives_an_inferred_edge(tmp_path, fields, expected_setting):
    compose = f"""
        services:
          main_db: {{container_name: pg-16, networks: {{default: {{aliases: [primary]}}}}}}
          cache: {{}}
          api: {{{fields}}}
    """
    declaration = scan_declaration(tmp_path, {"compose.yaml": compose, ".env": "SECRET_URL=mysql://main_db/hidden"})
    expected_edges = {"api > main_db": f"compose.yaml:4 ({expected_setting})"} if expected_setting else {}
    assert get_edges(replace(declaration, edges=declaration.inferred_edges)) == expected_edges
    assert "hidden" not in repr((declaration.entities, declaration.inferred_edges))
