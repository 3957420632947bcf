from graphsvc.domain.sessions import Call, Outcome
from graphsvc.skills.models import Form
from tests.support.skills import build_routine_session, derive_candidates


def test_powershell_steps_become_instructions_with_whole_paths_and_no_script():
    def build_calls(number):
        lines = [
            "dotnet restore",
            r"ri .\out\site -r -fo",
            rf"$env:STAGE = 'qa'; & '.\my tools\pack.exe' -Label 1.{number}",
            r"env\Scripts\python.exe -m pytest checks\smoke",
        ]
        return [Call("", "PowerShell", Outcome.OK, line) for line in lines]

    (candidate,) = derive_candidates(*(build_routine_session(number, *build_calls(number)) for number in range(4)))
    assert list(candidate.forms) == [Form.INSTRUCTIONS]
    (file,) = candidate.forms[Form.INSTRUCTIONS]
    assert r"In PowerShell, run `env\Scripts\python.exe -m pytest checks\smoke`" in file.content
    assert r"env:STAGE='qa'; & '.\my tools\pack.exe' -Label" in file.content
    assert candidate.dangers == (r"ri .\out\site -r -fo",)


def test_multi_line_step_is_written_in_powershell_syntax():
    def build_calls(number):
        script = f"$env:STAGE = 'qa'\nSet-Location app\n& '.\\my tools\\pack.exe' -Label 1.{number}"
        return [Call("", "PowerShell", Outcome.OK, line) for line in ("dotnet restore", script, "dotnet test")]

    (candidate,) = derive_candidates(*(build_routine_session(number, *build_calls(number)) for number in range(4)))
    (file,) = candidate.forms[Form.INSTRUCTIONS]
    assert r"`cd app; $env:STAGE='qa'; & '.\my tools\pack.exe' -Label <label>`" in file.content
