import pytest

from tests.support.command_line import CommandLine


@pytest.fixture
def cli(tmp_path, tenant):
    """The CLI of a reviewer in a new tenant of the shared service."""
    return CommandLine(tmp_path, GRAPHSVC_URL=tenant.url, GRAPHSVC_TOKEN=tenant.token)


@pytest.fixture
def new_user(tmp_path):
    """The CLI of a user with an empty home. Daemons that the test starts are stopped afterwards."""
    cli = CommandLine(tmp_path)
    yield cli
    cli.get_output("down")
