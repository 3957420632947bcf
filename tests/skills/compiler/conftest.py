import pytest

from tests.support.skills import ScriptRunner, assert_well_formed, compile_lines


@pytest.fixture
def build_runner(tmp_path):
    """Compile three runs of `lines`, check the files, and return a runner for the script."""

    def build(*lines, relctl='echo "$1" done'):
        candidate = compile_lines(*lines)
        assert_well_formed(candidate, tmp_path / "validated")
        assert candidate.reproduction.whole_runs == 3
        return ScriptRunner(tmp_path, candidate, relctl)

    return build
