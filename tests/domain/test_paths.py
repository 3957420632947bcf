import pytest

from graphsvc.domain.paths import HOME_DIRECTORY, get_account_name


@pytest.mark.parametrize(
    ("path", "expected"),
    [
        ("/home/ada/shop", "~/shop"),
        ("/var/home/ada/shop", "~/shop"),
        ("/Users/ada", "~"),
        ("/root/shop", "~/shop"),
        ("$HOME/shop", "~/shop"),
        ("${HOME}/shop", "~/shop"),
        ("C:\\Users\\Ada Byron\\shop", "~\\shop"),
        ("d:/users/ada/shop", "~/shop"),
        ("/C:/Users/ada/shop", "~/shop"),
        ("/c/Users/ada/shop", "~/shop"),
    ],
)
def test_home_directory_is_matched_on_every_platform(path, expected):
    assert HOME_DIRECTORY.sub("~", path) == expected


# Under WSL, `/mnt/c/Users/ada` is not `$HOME`.
@pytest.mark.parametrize(
    "path", ["/users/7", "/home", "/rootfs/etc", "/srv/home/ada", "$HOMEBREW_PREFIX", "~ada", "/mnt/c/Users/ada"]
)
def test_other_paths_are_not_home_directories(path):
    assert HOME_DIRECTORY.match(path) is None


@pytest.mark.parametrize(
    ("path", "expected"),
    [
        ("/home/ada/shop", "ada"),
        ("/Users/ada", "ada"),
        ("c:\\users\\ada\\shop", "ada"),
        ("\\\\?\\C:\\Users\\ada", "ada"),
        ("\\\\wsl.localhost\\Ubuntu\\home\\ada\\shop", "ada"),
        ("/root/shop", None),
        ("~/shop", None),
        ("/home/" + "a" * 65, None),
    ],
)
def test_account_name_is_read_from_the_home_directory(path, expected):
    assert get_account_name(path) == expected
