"""Compiles sessions into skills, and runs their scripts against a stub program that records its arguments."""

import os
import subprocess
import sys
from pathlib import Path

from skills_ref import validate as validate_skill

from graphsvc.skills.models import SCRIPT_PATH, Decision, Form, Ruling
from graphsvc.skills.versions import build_version
from tests.support.catalog import build_catalog
from tests.support.sessions import DAY, MONDAY, derive, make_edit, make_session, make_shell_call, make_turn


def build_release_session(number, *extra_calls, version=None, **fields):
    version = version or f"1.{number}.0"
    return build_routine_session(
        number,
        f"relctl build --version {version}",
        make_shell_call(f"relctl upload --version {version}", f"Uploaded as artifact a{number}f9\n"),
        *extra_calls,
        make_shell_call(f"relctl promote a{number}f9 --stage prod", "Promotion complete\n"),
        **fields,
    )


def build_routine_session(number, *calls, **fields):
    return make_session(f"s{number}", make_turn("", make_edit(f"src/m{number}.py"), *calls), **{"day": number} | fields)


def build_release_sessions(count=4):
    return [build_release_session(number) for number in range(count)]


def derive_catalog(*sessions, statements=()):
    return build_catalog(derive(*sessions, statements=statements), statements)


def derive_candidates(*sessions, statements=()):
    return sorted(derive_catalog(*sessions, statements=statements).candidates, key=lambda candidate: candidate.rank)


def compile_runs(*runs):
    """Return the only candidate of one session for each of `runs`. In a command, `{n}` is the session's number."""
    sessions = (
        build_routine_session(n, *(call.replace("{n}", str(n)) if isinstance(call, str) else call for call in run))
        for n, run in enumerate(runs)
    )
    catalog = derive_catalog(*sessions)
    assert len(catalog.candidates) == 1, catalog.refusals
    return catalog.candidates[0]


def compile_lines(*calls):
    return compile_runs(calls, calls, calls)


def get_markdown(candidate):
    return candidate.forms[candidate.recommended_form][0].content


def build_approval(candidate, form=Form.SCRIPT, day=10):
    return Decision(
        candidate.id, Ruling.APPROVE, "reviewer", MONDAY + day * DAY, version=build_version(candidate, form)
    )


def write_skill_files(files, directory):
    for file in files:
        (directory / file.path).parent.mkdir(parents=True, exist_ok=True)
        (directory / file.path).write_text(file.content)
    return directory


def assert_well_formed(candidate, directory):
    """Run the Agent Skills validator and ShellCheck on each form of `candidate` that agents install."""
    shellcheck = Path(sys.executable).with_name("shellcheck")
    for form, files in candidate.forms.items():
        skill = write_skill_files(files, directory / form / candidate.name)
        if form is Form.TASK:
            continue
        assert validate_skill(skill) == []
        for script in skill.glob("scripts/*"):
            process = subprocess.run([shellcheck, script], capture_output=True, text=True, check=False)
            assert process.returncode == 0, process.stdout + process.stderr


class ScriptRunner:
    """Runs a candidate's scripts with a stub `relctl` program, and records the stub's arguments in `calls`.

    The `relctl` parameter, if given, is the stub's shell code.
    """

    def __init__(self, directory, candidate, relctl=None, form=Form.SCRIPT):
        self.directory = write_skill_files(candidate.forms[form], directory)
        stub_body = relctl or "case $1 in upload) echo 'Uploaded as artifact z77';; *) echo 'Promotion complete';; esac"
        program = directory / "relctl"
        program.write_text(f"#!/bin/bash\nprintf '%s\\0' \"$@\" '<end>' >> calls\n{stub_body}\n")
        program.chmod(0o755)

    def run(self, *arguments, script=SCRIPT_PATH):
        (calls := self.directory / "calls").write_bytes(b"")
        process = subprocess.run(
            ["bash", script, *arguments],
            cwd=self.directory,
            env=os.environ | {"PATH": f"{self.directory}:{os.environ['PATH']}"},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            errors="replace",
            check=False,
        )
        self.calls = [call.split("\0")[:-1] for call in calls.read_bytes().decode().split("<end>\0")[:-1]]
        return process
