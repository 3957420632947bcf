import pytest

from graphsvc.domain.entities import EntityKind
from tests.support.sessions import extract_steps, make_tool_call


def list_accesses(call):
    accesses = (
        access
        for step in extract_steps(call)
        for access in step.entity_accesses
        if access.entity.kind is not EntityKind.TOOL
    )
    return {f"{access.mode} {access.entity.key}" for access in accesses}


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("docker compose -f dev.yml down -v db cache", {"destroy service:db", "destroy service:cache"}),
        ("docker-compose restart -t 5 api", {"change service:api"}),
        ("docker compose logs -f --tail 9 db", {"read service:db"}),
        ("docker rm -f db", {"destroy service:db"}),
        ("docker compose exec -T db psql -U app -c 'select 1'", {"read service:db"}),
        (
            "docker compose exec db psql shop -c 'DROP TABLE t'",
            {"destroy service:db", "destroy database:shop", "destroy database:t"},
        ),
        ("kubectl -n prod delete deploy api web", {"destroy service:api", "destroy service:web"}),
        ("kubectl rollout restart deployment/api", {"change service:api"}),
        ("kubectl delete secret keys --dry-run=client", {"read resource:keys"}),
        ("sudo systemctl stop nginx.service", {"destroy service:nginx"}),
        ("psql -h pg.corp.test -d orders -c 'alter table'", {"change host:pg.corp.test", "change database:orders"}),
        (
            "psql postgres://u@db:5432/orders -c \"select 'x; drop table t'\"",
            {"read service:db", "read database:orders"},
        ),
        ("dropdb orders", {"destroy database:orders"}),
        ("redis-cli -h cache flushall", {"destroy service:cache"}),
        ("cd packages && rm -rf core /tmp/x", {"destroy file:packages/core"}),
        ("pnpm --filter @shop/ui add react@19", {"read package:@shop/ui", "read package:react"}),
        ("make -j 4 assets MODE=prod", {"read target:assets"}),
        ("curl -s https://API.corp.test/v1 localhost:80", {"read host:api.corp.test"}),
        ("git commit -m 'docker compose down db, see https://x.test/1'", set()),
        ("echo 'kubectl delete deploy api'", set()),
    ],
)
def test_command_entity_accesses(line, expected):
    assert list_accesses(line) == expected


def test_sed_under_xargs_is_an_edit_with_no_file_access():
    line = "grep -rl old . | xargs sed -i s/old/new/"
    assert extract_steps(line)[-1].is_edit
    assert list_accesses(line) == list_accesses("find . -name '*.py' -exec sed -i s/old/new/ {} +") == set()


def test_tool_entity_accesses():
    assert list_accesses(make_tool_call("ops.restart_service", service="api", note="db")) == {"change service:api"}
    assert list_accesses(make_tool_call("ops.get_status", service="api")) == {"read service:api"}
