"""Checks docker-compose.yml as `docker-compose config` parses it, which needs no Docker engine."""

import json
import os
from pathlib import Path

import pytest

from tests.support.manifests import run_tool

REPOSITORY_ROOT = Path(__file__).parents[2]
CONFIG_COMMAND = ("docker-compose", "--env-file", os.devnull, "-f", "docker-compose.yml", "config", "--format", "json")


@pytest.fixture
def services(monkeypatch):
    monkeypatch.setenv("GRAPHSVC_NEO4J_PASSWORD", "made-up-password")
    return json.loads(run_tool(REPOSITORY_ROOT, *CONFIG_COMMAND))["services"]


def test_both_services_get_the_password_and_it_has_no_default(services, monkeypatch):
    assert services["neo4j"]["environment"]["NEO4J_AUTH"] == "neo4j/made-up-password"
    assert services["graphsvc"]["environment"]["GRAPHSVC_NEO4J_PASSWORD"] == "made-up-password"
    monkeypatch.delenv("GRAPHSVC_NEO4J_PASSWORD")
    assert run_tool(REPOSITORY_ROOT, *CONFIG_COMMAND, check=False) == ""


def test_ports_are_on_loopback_and_data_is_in_volumes(services):
    for service in services.values():
        assert {port["host_ip"] for port in service["ports"]} == {"127.0.0.1"}
        assert ("volume", "/data") in {(volume["type"], volume["target"]) for volume in service["volumes"]}


def test_neo4j_reports_no_usage(services):
    settings = services["neo4j"]["environment"]
    assert [value for name, value in settings.items() if "telemetry" in name or "usage" in name] == ["false"] * 3
