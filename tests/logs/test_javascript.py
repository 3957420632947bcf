import json

import pytest

from graphsvc.logs.codex import javascript
from graphsvc.logs.codex.javascript import MAX_CALLS, extract_invocations


@pytest.mark.parametrize(
    ("source", "commands"),
    [
        (r'tools.exec_command({"cmd": "a \"b\"\n\u00e9"})', ['a "b"\né']),
        ("const n = 7, m = 8; const dir = 'x'\nconst r = tools.exec_command({cmd: `ls ${dir}/` + dir})", ["ls x/x"]),
        ("tools.exec_command({cmd: `echo \\${HOME} ${quote(x)}`})", ["echo ${HOME} $VALUE"]),
        ("const all = ['a', 'b']; await Promise.all(all.map(async cmd => tools.exec_command({cmd})))", ["a", "b"]),
        ("[['n', 'a']].map(([name, cmd]) => tools.exec_command({cmd}))", ["a"]),
        ("for (const job of [{id: 1}, {id: 2}]) await tools.exec_command({cmd: `x ${job.id}`});", ["x 1", "x 2"]),
        ("tools.exec_command({cmd: ['a', 'b'].join(' && ')})", ["a && b"]),
        ("// tools.exec_command({cmd: 'a'})\ntext(\"tools.exec_command({cmd: 'b'})\")", []),
        ("let cmd = 'a'; if (x) { cmd = 'b' }; tools.exec_command({cmd})", ["$VALUE"]),
        ("let cmd = 'rm'; cmd += ' -i'; tools.exec_command({cmd})", ["$VALUE"]),
        ("const all = ['a']; all.push(x); tools.exec_command({cmd: all.join(' ')})", ["$VALUE"]),
        ("const cmd = 'a'; job.cmd = 'b'; tools.exec_command({cmd})", ["a"]),
        ("x.replace(/['(]/g, ''); tools.exec_command({cmd: 'a'})", ["a"]),
        ("const n = 7, cmd = 'a'; tools.exec_command({cmd: cmd + n})", ["a7"]),
        ("const base = {cmd: 'a'}; tools.exec_command({...base, /* note */ tty: true})", ["a"]),
        ("const {cmd: first} = {cmd: 'a'}, [, second] = ['x', 'b']; tools.exec_command({cmd: first + second})", ["ab"]),
        ("const jobs = {all: ['a', 'b']}; tools.exec_command({cmd: jobs.all[1]})", ["b"]),
        ("['a', 'b'].forEach(function (cmd) { tools.exec_command({cmd}) })", ["a", "b"]),
        ("for (const cmd in ['a', 'b']) tools.exec_command({cmd})", ["$VALUE"]),
        ("const cmd = 'a'; function run(cmd) { tools.exec_command({cmd}) }", ["$VALUE"]),
        ("let cmd = 'a'; for (const x of xs) { cmd = x }; tools.exec_command({cmd})", ["$VALUE"]),
        ("const a = 'é'; tools.exec_command({cmd: `🙂 ${`<${a}>`} é`})", ["🙂 <é> é"]),
        (r"tools.exec_command({cmd: String.raw`grep '\d'`})", [r"grep '\d'"]),
        ("tools.exec_command({cmd: 'a'}); if (", ["a"]),
    ],
)
def test_commands_are_found_without_running_the_script(source, commands):
    assert [argument["cmd"] for _, argument in extract_invocations(source)] == commands


def test_long_concatenation_is_evaluated():
    source = "tools.apply_patch(" + " + ".join(["'a'"] * 1500) + ")"
    assert extract_invocations(source) == [("apply_patch", "a" * 1500)]


def test_call_after_a_long_patch_is_extracted():
    patch = "+line\n" * 2000
    source = f"await tools.apply_patch({json.dumps(patch)}); tools.ping(1)"
    assert extract_invocations(source) == [("apply_patch", patch), ("ping", 1)]


@pytest.mark.parametrize(
    "source",
    [
        pytest.param("(" * 50_000, id="nesting"),
        pytest.param("let a = 'xx';" + "let a = a + a;" * 100, id="doubling strings"),
        pytest.param(
            "const a = [1,2,3,4,5,6,7,8,9];" + "a.map(x => " * 30 + "tools.ping({})" + ")" * 30, id="nested loops"
        ),
        pytest.param("const a = [1, 1];" + "const a = [a, a];" * 100 + "tools.ping({a})", id="doubling arrays"),
        pytest.param("/[" * 200_000, id="quadratic lexing"),
        pytest.param("...++;" * 100_000, id="quadratic error recovery"),
    ],
)
def test_work_is_bounded_and_earlier_calls_are_kept(source, monkeypatch):
    monkeypatch.setattr(javascript, "MAX_PARSER_OPERATIONS", 5000)
    invocations = extract_invocations(f"tools.first(1);\n{source}")
    assert invocations[0] == ("first", 1)
    assert len(repr(invocations)) < MAX_CALLS * 100
