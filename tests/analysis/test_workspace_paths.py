import pytest

from graphsvc.analysis.projects.workspace_paths import infer_workspace, resolve_directory


@pytest.mark.parametrize("cwd", ["/home/ada/shop", "/Users/ada/shop", "C:\\Users\\ada\\shop", "/c/Users/ada/shop"])
@pytest.mark.parametrize("home", ["~", "$HOME", "${HOME}"])
def test_home_is_expanded_from_the_working_directory(cwd, home):
    assert resolve_directory(infer_workspace(cwd), f"{home}/shop/api") == "api"


def test_home_is_not_expanded_outside_a_home_directory():
    assert resolve_directory(infer_workspace("/srv/shop"), "~/shop/api") == "~/shop/api"
