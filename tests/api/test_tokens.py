"""Listing and revoking tokens."""

import hashlib
import json
from dataclasses import replace

import pytest
import requests

from graphsvc.client import Client
from graphsvc.domain.errors import ForbiddenError, InvalidInputError, NotFoundError, UnauthenticatedError
from graphsvc.storage.token_repository import compute_token_id
from tests.support.service import run_service

STATUS_REQUEST = json.dumps({"query": "{ status { tenant } }"})


@pytest.fixture
def owner(service):
    with Client(service.url, service.owner_token) as client:
        yield client


def test_token_listing_has_ids_and_labels_but_no_secrets(owner, tenant):
    token = owner.create_token(tenant.name, "AGENT", "Ada's laptop")
    first, second = owner.tokens(tenant.name)
    assert (first["role"], first["label"]) == ("REVIEWER", None)
    assert (second["role"], second["label"], second["revokedAt"]) == ("AGENT", "Ada's laptop", None)
    assert second["id"] == hashlib.sha256(token.encode()).hexdigest()[:8]
    assert token not in repr(owner.tokens())
    with pytest.raises(InvalidInputError, match="label"):
        owner.create_token(tenant.name, "AGENT", "two\nlines")
    owner.create_token(tenant.name, "AGENT", "--password Zq7xhunter2")
    assert "Zq7x" not in repr(owner.tokens(tenant.name))


def test_revocation_is_immediate_and_affects_only_that_token(service, owner, tenant):
    colleague = service.create_tenant(name=tenant.name)
    assert tenant.request("/graphql", STATUS_REQUEST)[0] == 200
    owner.revoke_token(compute_token_id(tenant.token))
    assert {tenant.request(path, STATUS_REQUEST)[0] for path in ("/graphql", "/ingest", "/mcp", "/hooks/claude")} == {
        401
    }
    assert colleague.request("/graphql", STATUS_REQUEST)[0] == 200
    assert [bool(token_info["revokedAt"]) for token_info in owner.tokens(tenant.name)] == [True, False]


def test_revoking_a_token_ends_its_workbench_sign_ins(owner, tenant):
    with requests.Session() as browser:
        browser.trust_env = False
        assert browser.get(tenant.url + tenant.request("/sign-ins", b"")[1]["path"]).status_code == 200
        owner.revoke_token(compute_token_id(tenant.token))
        assert {browser.get(f"{tenant.url}/workbench/{page}").status_code for page in ("map", "session")} == {401}


def test_only_an_owner_can_list_and_revoke_tokens(tenant):
    assert tenant.get_error("{ tokens { id } }")[0] == "FORBIDDEN"
    assert (
        tenant.get_error("mutation($id: ID!) { revokeToken(id: $id) }", id=compute_token_id(tenant.token))[0]
        == "FORBIDDEN"
    )


@pytest.mark.parametrize("length", [0, 1, 7])
def test_id_prefix_revokes_nothing(owner, tenant, length):
    with pytest.raises(NotFoundError):
        owner.revoke_token(compute_token_id(tenant.token)[:length])


def test_owner_cannot_revoke_the_current_or_the_servers_token(service):
    second = service.create_tenant("OWNER", "default")
    with Client(service.url, second.token) as client:
        with pytest.raises(ForbiddenError, match="itself"):
            client.revoke_token(compute_token_id(second.token))
        with pytest.raises(ForbiddenError, match="this server's owner token"):
            client.revoke_token(compute_token_id(service.owner_token))


def test_server_issues_a_new_owner_token_if_the_stored_one_is_revoked(service, owner, tmp_path):
    revoked = service.create_tenant("OWNER", "default").token
    owner.revoke_token(compute_token_id(revoked))
    settings = replace(service.settings, home=tmp_path)
    settings.owner_token_file.write_text(revoked)
    with run_service(settings) as other, Client(other.url, revoked) as client:
        assert other.create_tenant().get_counts()["sessions"] == 0
        with pytest.raises(UnauthenticatedError):
            client.status()
