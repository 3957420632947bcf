import pytest

from graphsvc.rules.export import build_export
from graphsvc.rules.induction import induce_rule_content
from graphsvc.rules.models import Rule, RuleContent, RuleOrigin, RuleStatus
from graphsvc.safety import redact
from tests.support.sessions import extract_steps
from tests.support.skills import build_routine_session, compile_lines, derive_candidates

RANDOM = "p7Xq2Lw9Zk4Tb"


def test_two_redacted_secrets_are_two_parameters():
    commands = [redact("dbctl migrate --password first1secret"), redact("relctl upload --token second2secret")]
    [candidate] = derive_candidates(*(build_routine_session(number, *commands) for number in range(3)))
    assert [parameter.name for parameter in candidate.parameters if parameter.required] == ["password", "token"]


@pytest.mark.parametrize(
    ("line", "parameter_count"),
    [
        ("TOKEN=first1secret; relctl sign --token $TOKEN; relctl upload --key $TOKEN", 1),
        ("export API_TOKEN=first1secret && relctl sign && relctl upload", 1),
        ("TOKEN=first1secret; relctl sign --token $TOKEN; TOKEN=second2secret; relctl upload --key $TOKEN", 2),
        ("relctl sign --token first1secret; relctl upload --token first1secret", 2),
    ],
)
def test_redacted_values_are_one_parameter_only_if_they_come_from_one_variable(line, parameter_count):
    assert "secret" not in redact(line)
    assert len(compile_lines(redact(line)).parameters) == parameter_count


@pytest.mark.parametrize(
    "template",
    [
        "relctl upload --with §",
        "relctl upload §",
        "HANDLE=§ relctl upload",
        "curl -X POST https://example.com/hooks/§/run",
    ],
)
def test_random_value_is_in_no_skill_file_or_example(template):
    command = template.replace("§", RANDOM)
    [candidate] = derive_candidates(
        *(build_routine_session(number, "relctl build", command, "relctl promote") for number in range(3))
    )
    assert RANDOM.lower() not in repr((candidate.forms, candidate.parameters, candidate.title)).lower()


def test_random_value_is_not_in_an_induced_rule():
    content = induce_rule_content(
        f"upload as {RANDOM}, not Zk4Tbp7Xq2Lw9", extract_steps(f"relctl upload --with {RANDOM}"), None
    )
    assert len(content.variables) == 1
    assert "Xq" not in content.full_text


def test_random_value_from_a_log_is_not_exported():
    rule = Rule("r", RuleContent(f"Always pass {RANDOM}.", origin=RuleOrigin.CORRECTION), RuleStatus.ACTIVE)
    assert build_export([rule], [], 2000).lines == ["- Always pass REDACTED."]
