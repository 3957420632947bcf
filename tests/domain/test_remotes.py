import pytest

from graphsvc.domain.remotes import canonicalize_remote, normalize_remote


@pytest.mark.parametrize(
    "url",
    [
        "git@example.com:Team/App.git",
        "https://me:p@ss@example.com/team/app/",
        "ssh://git@example.com:2222/team/app.git",
        "https://example.com/team/app?token=x",
    ],
)
def test_remote_url_forms_normalize_to_one_name(url):
    assert normalize_remote(url) == "example.com/team/app"


@pytest.mark.parametrize(
    "url", ["", "/srv/app.git", "../app", "file:///srv/app", "C:\\code\\app", "https://example.com/"]
)
def test_local_path_is_not_a_remote(url):
    assert normalize_remote(url) is None


@pytest.mark.parametrize(
    ("url", "expected"),
    [
        ("git@github.com-personal:team/app.git", "github.com/team/app"),
        ("git@github_work:team/app", "github.com/team/app"),
        ("git@work.github.com:team/app", "github.com/team/app"),
        ("ssh://git@ssh.github.com:443/team/app.git", "github.com/team/app"),
        ("ssh://git@altssh.gitlab.com:443/team/sub/app.git/", "gitlab.com/team/sub/app"),
        ("git@git.corp.test-deploy:team/app", "git.corp.test/team/app"),
        ("https://github.corp.test/team/app", "github.corp.test/team/app"),
        ("https://git.my-corp.test/team/app", "git.my-corp.test/team/app"),
        ("git@ssh.dev.azure.com:v3/Org/Web%20Site/App", "dev.azure.com/org/web%20site/app"),
        ("https://org@dev.azure.com/Org/Web%20Site/_git/App", "dev.azure.com/org/web%20site/app"),
        ("https://org.visualstudio.com/DefaultCollection/Web/_git/App", "dev.azure.com/org/web/app"),
        ("org@vs-ssh.visualstudio.com:v3/org/web/app", "dev.azure.com/org/web/app"),
        ("https://dev.azure.com/org/_git/app", "dev.azure.com/org/app/app"),
        ("https://code.corp.test/scm/team/app.git", "code.corp.test/team/app"),
    ],
)
def test_host_aliases_and_transport_specific_paths_are_canonicalized(url, expected):
    assert normalize_remote(url) == canonicalize_remote(expected) == expected
