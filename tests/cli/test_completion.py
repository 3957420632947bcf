import pytest

from tests.support.command_line import CommandLine


@pytest.mark.parametrize(
    ("words", "expected"),
    [("graphsvc pi", "pitfalls"), ("graphsvc connect cod", "codex"), ("graphsvc rules export --y", "--yes")],
)
def test_bash_completion(tmp_path, words, expected):
    variables = {"_GRAPHSVC_COMPLETE": "complete_bash", "COMP_WORDS": words, "COMP_CWORD": str(words.count(" "))}
    assert CommandLine(tmp_path, **variables).get_output("").split() == [expected]
