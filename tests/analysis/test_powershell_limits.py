"""Nested and repeated PowerShell stays within the limits on recursion and work. No command is executed."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from graphsvc.analysis.shell.splitting import split_line
from graphsvc.analysis.shell.windows.powershell_words import evaluate_word
from graphsvc.domain.sessions import Call, Outcome
from graphsvc.domain.shells import Shell
from tests.support.sessions import extract_steps

BRACKETS = [("pwsh -c $(", ")"), ("a @(", ")"), ("a @{b=", "}"), ("& {", "}"), ('a "$(', ')"'), ("cmd /c (", ")")]


@settings(max_examples=12)
@given(st.lists(st.sampled_from(BRACKETS), min_size=1, max_size=3))
def test_a_command_before_deep_nesting_is_found(brackets):
    openings, closings = zip(*brackets * (120 // len(brackets)), strict=True)
    script = f"git fetch; {''.join(openings)}a{''.join(reversed(closings))}"
    assert extract_steps(Call("", "PowerShell", Outcome.OK, script))[0].action == "git fetch"


def test_inline_scripts_share_the_recursion_limit():
    script = f"git fetch; {'pwsh -c $(' * 400}a{')' * 400}"
    assert split_line(script, Shell.POWERSHELL)[0].words == ("git", "fetch")


def test_a_recursive_function_does_not_hide_later_commands():
    script = "function f { f; f }; function g { git push }; f; g"
    assert [command.words for command in split_line(script, Shell.POWERSHELL)] == [("git", "push")]


@pytest.mark.parametrize("unit", ['`"', "\"`''"])
def test_an_unterminated_string_is_scanned_once(unit):
    assert evaluate_word(f'"{unit * 100_000}end', {}).endswith("end")
