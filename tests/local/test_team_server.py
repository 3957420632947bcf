"""Validating the URL of a team's server."""

from pathlib import Path

import pytest

from graphsvc.config.settings import Settings
from graphsvc.domain.errors import InvalidInputError
from graphsvc.local.sync.team_server import TeamServer


def parse_server(url):
    """Opens no connection."""
    return TeamServer.from_settings(Settings(Path("home"), Path("cache"), url, "token"))


@pytest.mark.parametrize("host", ["team.invalid", "192.0.2.1:7410", "localhost.invalid", "127.0.0.1.invalid"])
def test_plain_http_to_another_machine_is_refused(host):
    with pytest.raises(InvalidInputError, match="plain HTTP"):
        parse_server(f"http://{host}")


@pytest.mark.parametrize("url", ["https://team.invalid", "http://localhost:7410", "http://127.0.0.1", "http://[::1]:1"])
def test_https_and_loopback_urls_are_accepted(url):
    assert parse_server(url).url == url
