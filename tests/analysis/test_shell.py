import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec.structs import replace

from graphsvc.analysis.actions import classify_command, classify_tool
from graphsvc.analysis.shell.splitting import MAX_COMMANDS, split_line
from graphsvc.domain.steps import StepKind


def list_actions(line):
    return [classify_command(command)[0] for command in split_line(line)]


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("make lint && make test; git push || true", ["make lint", "make test", "git push", "true"]),
        ("go test ./... 2>&1 | tail -5", ["go test", "tail"]),
        ("git -C ../other --no-pager commit -m 'npm test && deploy'", ["git commit"]),
        ("git commit -m \"$(cat <<'EOF'\nrm -rf build\nEOF\n)\"", ["cat", "git commit"]),
        ("cat > notes.txt <<EOF && git add notes.txt\nmake deploy\nEOF", ["cat", "git add"]),
        ("sudo -u app env CI=1 timeout 30s nice -n 5 pytest -q tests", ["pytest"]),
        ("bash -lc 'cd api && npm run test:e2e -- --headed'", ["cd", "npm run test:e2e"]),
        ("uv run --with rich python3.12 -m pytest", ["pytest"]),
        ("vault-env run --stage ci -- npm publish", ["npm publish"]),
        ("cargo run -- sync now", ["cargo run"]),
        ("TOOL='docker compose'; $TOOL -f dev.yml up -d db", ["docker compose up"]),
        ("for f in a b; do (cd $f; terraform state list); done", ["cd", "terraform state list"]),
        ("RUN=$(gh run list --limit 1); gh run view $RUN", ["gh run list", "gh run view"]),
        ("python3 /opt/tools/report.py --day 3 && ./scripts/ship.sh prod", ["python report.py", "ship.sh"]),
        (
            "frobnicate widget create blue && frobnicate deploy staging",
            ["frobnicate widget create", "frobnicate deploy"],
        ),
        ("git checkout test", ["git checkout"]),
        ("clean() { rm -rf build; }; clean # make all", []),
    ],
)
def test_a_line_is_split_into_actions_without_parameters(line, expected):
    assert list_actions(line) == expected


@pytest.mark.parametrize(
    "line", ["kubectl apply -f - <<EOF\na\nEOF", "kubectl apply -f -<<-'E'\na\nE", "kubectl apply -f - <<< a"]
)
def test_heredoc_text_and_dash_operand_are_kept(line):
    assert [(command.words, command.heredoc_text) for command in split_line(line)] == [
        (("kubectl", "apply", "-f", "-"), "a")
    ]


def test_variables_are_expanded_and_quotes_removed():
    (command,) = split_line('NAME=orders; psql "db_${NAME}" -c \'select $NAME\' a\\ b "$UNSET"')
    assert command.words == ("psql", "db_orders", "-c", "select $NAME", "a b", "$UNSET")


def test_cd_lasts_until_its_subshell_ends():
    commands = split_line("cd api && (cd ../web; make) && make")
    assert [command.directory for command in commands if command.words == ("make",)] == ["web", "api"]


def test_only_unquoted_patterns_are_globs():
    assert split_line("grep --include=*.py 'a*' \"b?\" c\\* .")[0].globs == ("--include=*.py",)


@pytest.mark.parametrize(
    ("line", "expected_kind"),
    [
        ("sleep 5", StepKind.NO_OP),
        ("git status --short", StepKind.READ_LOCAL),
        ("kubectl --help", StepKind.READ_LOCAL),
        ("sed -n 1,5p a.py 2>errors.txt", StepKind.READ_LOCAL),
        ("sed -i s/a/b/ a.py", StepKind.EDIT),
        ("echo hi > a.txt", StepKind.EDIT),
        ("kubectl get pods", StepKind.READ_REMOTE),
        ("curl -sf https://example.test/health", StepKind.READ_REMOTE),
        ("curl -X DELETE https://example.test/orders/1", StepKind.EXECUTE),
        ("cargo check", StepKind.EXECUTE),
    ],
)
def test_command_step_kind(line, expected_kind):
    assert classify_command(split_line(line)[0])[1] is expected_kind


def test_unlisted_tool_is_classified_by_the_verb_in_its_name():
    assert classify_tool("mcp__calendar__searchEvents") == ("calendar.searchEvents", StepKind.READ_REMOTE)
    assert classify_tool("calendar.create_event") == ("calendar.create_event", StepKind.EXECUTE)


@pytest.mark.parametrize("line", ["a && " * 20_000 + "a", "$(" * 3000 + "a" + ")" * 3000, '"$(' * 2000 + ')"' * 2000])
def test_long_and_deep_lines_are_bounded(line):
    assert len(split_line(line)) <= MAX_COMMANDS + 10


SHELL_FRAGMENTS = [
    *"\"'`$(){}[]<>|&;\\\n #=*é",
    "bash -c ",
    "cd ",
    "env ",
    "x -- ",
    "git ",
    "<<E\n",
    "\nE\n",
    "run ",
    "-C ",
    "a",
]


@settings(max_examples=400)
@given(st.lists(st.sampled_from(SHELL_FRAGMENTS), max_size=25).map("".join))
def test_any_text_gives_commands_that_have_an_action(line):
    assert all(list_actions(line))


_PLAIN_WORDS = st.sampled_from(["sudo", "env", "cd", "sh", "-c", "export", "if", "done", "time", "A=b", "=", "--"])


@settings(max_examples=150, derandomize=True, deadline=None)
@given(st.lists(_PLAIN_WORDS | st.text("aB1_./:,@%+=-", min_size=1, max_size=4), min_size=1, max_size=5))
def test_line_without_special_characters_gives_the_same_commands_as_the_parser(words):
    # A trailing space sends any line to the parser.
    plain, parsed = (
        [replace(command, line="") for command in split_line(" ".join(words) + suffix)] for suffix in ("", " ")
    )
    assert plain == parsed
