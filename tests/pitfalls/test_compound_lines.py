import pytest

from graphsvc.pitfalls.messages import format_subject
from tests.support.advice import make_daily_sessions
from tests.support.sessions import derive, make_failed_call


@pytest.mark.parametrize(
    ("line", "error", "expected_subject"),
    [
        (
            "docker compose up -d && npm test",
            "Cannot connect to the Docker daemon at /run/d.sock",
            "`docker compose up`",
        ),
        ("terraform validate && helm lint chart", "Error: Module not installed", "A line with `helm lint`"),
        (
            "git add -A && git commit -m x && git push",
            "fatal: unable to access 'https://a/b': SSL certificate problem",
            "A line with `git push`",
        ),
    ],
)
def test_error_of_compound_line_is_one_pitfall_that_blames_no_unproven_command(line, error, expected_subject):
    pitfalls = derive(*make_daily_sessions(*[[make_failed_call(line, error)]] * 3)).pitfalls
    assert list(map(format_subject, pitfalls)) == [expected_subject]
