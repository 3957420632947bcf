"""The commands here are only analysed, never executed."""

import msgspec
import pytest
from msgspec.structs import replace

from graphsvc.domain.entities import EntityKind
from graphsvc.domain.warnings import AgentContext
from tests.support.advice import build_preflight_service, make_daily_sessions
from tests.support.declarations import build_declaration
from tests.support.manifests import scan_declaration
from tests.support.sessions import derive

SERVICES = build_declaration("api store", "web api")
PACKAGES = build_declaration(
    "app core", kind=EntityKind.PACKAGE, file="package.json", directories={"core": "libs/core"}
)


@pytest.fixture(scope="module")
def get_messages():
    preflight = build_preflight_service(statements=[SERVICES, PACKAGES])
    return lambda line: [
        warning.message for warning in preflight.check_command(AgentContext("shop", "/work/shop"), line)
    ]


@pytest.mark.parametrize(
    "line",
    [
        "docker-compose -p shop down --volumes --remove-orphans",
        "docker compose stop -t 5",
        "docker compose restart",
        "docker rm -f $(docker ps -aq)",
        "docker ps -q | xargs docker kill",
        "docker system prune -af --volumes",
        "kubectl -n shop delete deploy,svc --all",
        "kubectl delete ns shop",
        "kubectl delete -k overlays/dev",
        "terraform -chdir=infra destroy",
        "docker container rm -fv shop_store_1",
        "docker kill -s KILL shop-store-2",
        "echo store | xargs docker stop",
        "for name in store; do docker compose stop $name; done",
        "ssh box 'docker compose rm -sf store'",
        "eval 'docker compose down store'",
        "kubectl delete pod store-0",
        "kubectl exec -i store-0 -- psql -c 'truncate a'",
        "docker exec -i shop-store-1 sh -c 'psql -U app' <<E\n-- Don't keep it\nDROP TABLE $NAME;\nE",
        "echo 'delete from a;' | docker compose exec -T store mysql -uroot -ppw",
        "cat > a.sql <<E\ndrop table a;\nE\npsql -hstore -f a.sql",
        "PGHOST=store psql <<< 'begin; alter table a drop b'",
    ],
)
def test_a_destructive_command_names_the_dependents(get_messages, line):
    (message,) = get_messages(line)
    assert "`store`, nearest first: `api`, `web`" in message


@pytest.mark.parametrize(
    "line", ["rm -rf ./*", "find libs -delete", "rm -r libs/co*", "rm -r */c?re/", "sh <<E\ncd libs\nrm -r core\nE"]
)
def test_removing_source_names_the_dependents(get_messages, line):
    (message,) = get_messages(line)
    assert "`core`, nearest first: `app`" in message


@pytest.mark.parametrize(
    "line",
    [
        "docker compose down --help",
        "docker compose --dry-run down -v",
        "docker compose down -v web",
        "docker compose up -d",
        "docker stop depot-store-1",
        "docker stop $(docker ps -q --filter name=web)",
        "docker compose exec store psql <<E\n-- drop table a;\nselect 'drop table a';\nE",
        "docker compose exec store cat <<E\ndrop table a;\nE",
        "echo 'docker compose down -v' > notes.txt",
        "terraform plan -destroy",
        "kubectl delete jobs --all",
        "git rm -rn libs/core",
        "find libs -name '*.pyc' -delete",
        "ssh box rm -rf libs",
        "cd dist && rm -rf *",
    ],
)
def test_non_destructive_command_gives_no_warning(get_messages, line):
    assert get_messages(line) == []


def test_a_bulk_operation_creates_no_entity():
    assert [
        entity.key for entity in derive(*make_daily_sessions(["docker compose down", "rm a/*.o"])).links.episode_counts
    ] == ["tool:docker"]


def check_scanned_project(directory, files, line):
    declaration = replace(scan_declaration(directory, files), project="shop")
    assert b"hidden" not in msgspec.json.encode(declaration)
    warnings = build_preflight_service(statements=[declaration]).check_command(AgentContext("shop", "/srv/a"), line)
    return " ".join(warning.message for warning in warnings)


@pytest.mark.parametrize(
    ("header", "fields", "env", "container"),
    [
        ("", "container_name: pg-16", "", "pg-16"),
        ("", "container_name: '${STAGE}-pg'", "STAGE=hidden", "hidden-pg"),
        ("name: market", "", "", "market-store-1"),
        ("name: ${NAME:-market}", "", "", "market_store_2"),
        ("name: market", "", "COMPOSE_PROJECT_NAME=hidden", "hidden-store-1"),
        ("name: market", "container_name: '${COMPOSE_PROJECT_NAME}.pg'", "", "market.pg"),
    ],
)
def test_a_container_name_resolves_to_its_compose_service(tmp_path, header, fields, env, container):
    compose = f"{header}\nservices:\n  store: {{{fields}}}\n  api: {{depends_on: [store]}}\n"
    files = {"compose.yaml": compose, ".env": env}
    assert "`store`, nearest first: `api`" in check_scanned_project(tmp_path, files, f"docker rm -f {container}")
    assert not check_scanned_project(tmp_path, files, f"docker rm -f other-{container}")


@pytest.mark.parametrize(
    ("line", "expected"),
    [("docker compose down", {"store"}), ("kubectl delete ns a", {"ledger"}), ("tofu destroy", {"store", "ledger"})],
)
def test_a_bulk_warning_lists_only_the_services_that_the_command_reaches(tmp_path, line, expected):
    files = {
        "compose.yaml": "services:\n  store: {}\n  api: {depends_on: [store]}\n",
        "k8s/edge.yaml": "apiVersion: networking.k8s.io/v1\nkind: Ingress\nmetadata: {name: edge}\n"
        "spec: {defaultBackend: {service: {name: ledger}}}\n",
    }
    message = check_scanned_project(tmp_path, files, line)
    assert {name for name in ("store", "ledger") if f"`{name}`" in message} == expected


@pytest.mark.parametrize(
    ("store_fields", "api_fields"),
    [
        ("environment: {POSTGRES_DB: orders}", "depends_on: [store]"),
        ("image: mariadb, environment: ['MARIADB_DATABASE=${NAME:-orders}']", "depends_on: [store]"),
        ("image: postgres, env_file: .env", "depends_on: [store], env_file: .env"),
        ("", "depends_on: [store], environment: {DSN: 'postgresql+asyncpg://u:hidden@store:5432/orders?ssl=0'}"),
    ],
)
def test_dropping_a_database_names_the_dependents_of_its_server(tmp_path, store_fields, api_fields):
    compose = f"services:\n  store: {{{store_fields}}}\n  api: {{{api_fields}}}\n"
    files = {"compose.yaml": compose, ".env": "POSTGRES_DB=orders\nPOSTGRES_PASSWORD=hidden"}
    for line in ("dropdb orders", "mysql -e 'drop database orders'"):
        assert "database `orders`, nearest first: `api`." in check_scanned_project(tmp_path, files, line)
    assert check_scanned_project(tmp_path, files, "docker compose exec store dropdb orders").count("`api`") == 1
    for line in ("dropdb scratch", "docker compose stop orders"):
        assert not check_scanned_project(tmp_path, files, line)


def test_a_warning_marks_only_the_dependents_that_need_an_inferred_edge(tmp_path):
    compose = """
        services:
          store: {}
          api: {depends_on: [store]}
          web: {depends_on: [api], environment: [DB_HOST=store]}
          job: {environment: [DATABASE_URL=postgres://store/a]}
          cron: {depends_on: [job]}
    """
    message = check_scanned_project(tmp_path, {"compose.yaml": compose}, "docker compose stop store")
    assert message.endswith("`api`, `web`, `job` (inferred), `cron` (inferred).")


@pytest.mark.parametrize(
    ("line", "is_expected"),
    [
        ("rm svc/idl/a.thrift", True),
        ("cd svc && git mv idl/a.thrift b.thrift", True),
        ("rm -r svc/idl", True),
        ("rm svc/idl/*.thrift", True),
        ("cd svc && git rm */[a-c].*", True),
        ("rm svc/**/*.{proto,thrift}", True),
        ("mv svc/idl/?.thrift old", True),
        ("find . -type f -name '*.thrift' -delete", True),
        ("find svc -name a.thrift -exec rm {} +", True),
        ("mv svc/idl/a.thrift{,.bak}", True),
        ('for f in svc/idl/*.thrift; do rm "$f"; done', True),
        ("ls svc/idl/*.thrift | xargs rm", True),
        ("find . -name '*.thrift' -print0 | xargs -0 rm -f", True),
        ("rm $(find svc -name '*.thrift')", True),
        ("mv svc/idl/{b,a}.thrift", False),
        ("ls svc/idl | xargs rm", False),
        ("ls svc/idl/*.thrift | grep old | xargs rm", False),
        ("find svc -name '*.thrift' -mtime +9 | xargs rm", False),
        ("find svc -name '*.thrift' -mtime +9 -delete", False),
        ("rm svc/*.thrift svc/idl/*.orig", False),
        ("rm idl/a.thrift", False),
        ("sed -i s/a/b/ svc/idl/a.thrift", False),
        ("rm -rf svc/stubs svc/out svc/main.o svc/a.c", False),
    ],
)
def test_removing_a_prerequisite_warns_unless_make_can_build_it(tmp_path, line, is_expected):
    makefile = "app: stubs main.o a.c | out\nstubs: idl/a.thrift\nout:\n\tmkdir out\n%.c: %.y\n\tyacc $<\n"
    message = check_scanned_project(tmp_path, {"svc/Makefile": makefile, "svc/a.y": ""}, line)
    assert message.endswith("file `idl/a.thrift`, nearest first: `stubs`, `app`.") if is_expected else not message


def test_a_warning_counts_all_dependents():
    preflight = build_preflight_service(statements=[build_declaration(*(f"app{n} store" for n in range(61)))])
    (warning,) = preflight.check_command(AgentContext("shop", "/work/shop"), "docker compose stop store")
    assert warning.message.endswith(" and 55 more.")
