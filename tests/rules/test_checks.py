"""The commands here are only analysed, never executed."""

import pytest

from graphsvc.analysis.shell.dangerous_commands import is_dangerous
from graphsvc.api.hooks.events import DIALECTS, CommandResult, HookEvent, ToolInput
from graphsvc.api.hooks.responses import HookOptions, build_response
from graphsvc.domain.sessions import Outcome
from graphsvc.domain.warnings import AgentContext
from graphsvc.rules.checks import parse_check
from graphsvc.rules.models import ComplianceCounts, Move, RuleChange, RuleContent
from tests.support.advice import build_preflight_service, make_daily_sessions
from tests.support.sessions import DAY, MONDAY, derive, make_failed_call, make_shell_call

LIVE = AgentContext("shop", session_id="live")


def approve_rules(*texts):
    approved_at = MONDAY + 10 * DAY
    return [RuleChange(text, Move.VALIDATE, "reviewer", approved_at, content=RuleContent(text)) for text in texts]


def find_violating_lines(command, lines):
    preflight = build_preflight_service(statements=approve_rules(f"Never run `{command}`"))
    return [line for line in lines if preflight.check_command(AgentContext(), line)]


@pytest.mark.parametrize(
    ("command", "breaching", "allowed"),
    [
        (
            "git push -f",
            ["/usr/bin/git -c a=b -C ui push up +HEAD:dev", "git --no-pager push -qfu up dev", "git push up --force"],
            ["git push --force-with-lease", "git push -nf", "git push -o -f", "git help push -f", "git push -f -h"],
        ),
        (
            "git push origin main",
            ["git push -u origin main", "git push origin HEAD:refs/heads/main"],
            ["git push origin main:backup", "git fetch origin main"],
        ),
        (
            "rm -rf",
            ["\\rm out -R --force", "rm --rec -f out", "ls | xargs -0 -n1 rm -fr", "find . -execdir rm -rf {} +"],
            ["git rm -rf out", "docker rm -f a", "rm -r -- -f", "rm -rf --help", "grep -rf patterns rm"],
        ),
        ("git branch -D", ["git branch --delete --force old", "git branch -fd old"], ["git branch -d old"]),
        ("git stash", ["git stash -u", "git stash push"], ["git stash list", "git log stash"]),
        ("--no-verify", ["git commit -anm wip", "git push --no-verify"], ["git commit -m --no-verify", "head -n 1 a"]),
        ("docker compose down -v", ["docker-compose -f a.yml down --volumes"], ["docker compose down", "docker -v"]),
        ("npm install", ["npm i left-pad", "npm --prefix ui install"], ["npm run install", "pnpm install", "npm ci"]),
        (
            "pip install",
            ["python3 -m pip install a", "pip3 install a"],
            ["pip install --dry-run a", "pip show install"],
        ),
        ("make wipe", ["make -C ui build wipe", "make -j wipe"], ["make -n wipe", "make -C wipe all"]),
        ("sudo", ["sudo -n ls", "env A=1 sudo ls"], ["echo sudo", "man sudo"]),
        ("sudo rm", ["sudo -Eu root rm a"], ["rm a", "sudo ls"]),
        ("npx prisma migrate reset", ["pnpm prisma migrate reset", "prisma migrate reset"], ["npx prisma migrate dev"]),
        (
            "kubectl delete -n prod",
            ["kubectl --namespace=prod delete pod a", "kubectl delete pod a -nprod --dry-run=none"],
            ["kubectl delete -n dev pod prod", "kubectl -n prod delete pod a --dry-run=client"],
        ),
        ("zap ship --env prod", ["zap --env=prod ship", "zap --env prod ship"], ["zap ship --env dev", "zap log ship"]),
        ("terraform apply -auto-approve", ["terraform -chdir=a apply --auto-approve"], ["terraform apply -help"]),
        ("DROP TABLE", ["psql <<E\nselect 1;\ndrop  table a;\nE", "mysql -e 'Drop Table a'"], ["echo drop table a"]),
    ],
)
def test_a_never_rule_matches_any_spelling(command, breaching, allowed):
    assert find_violating_lines(command, breaching + allowed) == breaching


def test_nested_commands_violate_a_rule():
    lines = [
        "bash -euo pipefail -c 'helm uninstall a'",
        "zsh --login -ce -- 'cd x; helm delete a'",
        "bash -c $'cd x\\nhelm uninstall a'",
        "sh -s <<E\nhelm uninstall $NAME\nE",
        "cat <<E|sudo bash\nhelm uninstall a\nE",
        "bash <<'E' 2>&1 | tail\nhelm uninstall a\nE",
        "bash <<'E'\n" + "echo padding\n" * 300 + "helm uninstall a\nE",
        "bash <<< 'helm uninstall a'",
        "printf '%s\\n' 'cd x' 'helm uninstall a' | sh",
        "cat > x.sh <<'E'\nhelm uninstall a\nE\nbash x.sh",
        "source <(echo helm uninstall a)",
        "eval helm 'uninstall a'",
        'JOB="helm uninstall a"; eval "$JOB"',
        "ssh -p 22 -i key ops@box 'cd x && helm uninstall a'",
        "ssh box <<E\nhelm uninstall a\nE",
        "ssh box bash -s <<E\nhelm uninstall a\nE",
        "docker exec -it -u root box sh -c 'helm uninstall a'",
        "docker compose run --rm tools helm uninstall a",
        "kubectl exec box -c main -- helm uninstall a",
        "helm list -q | xargs -I{} sh -c 'helm uninstall {}'",
        "su ops -c 'helm uninstall a'",
        "watch -n 5 'helm uninstall a'",
        "remove() { helm uninstall $1; }; remove a",
        "test -f keep || helm uninstall a",
    ]
    assert find_violating_lines("helm uninstall", lines) == lines


def test_mentioned_and_unreachable_commands_violate_no_rule():
    lines = [
        "git commit -m 'helm uninstall a'",
        "tee notes.sh <<'E'\nhelm uninstall a\nE",
        "echo helm uninstall a | grep helm",
        "echo helm uninstall a | bash count.sh",
        "ssh box 'echo helm uninstall a'",
        "ssh box 'cat > notes' <<E\nhelm uninstall a\nE",
        "ssh box helm uninstall --help",
        "bash -n -c 'helm uninstall a'",
        "python - <<E\nhelm uninstall a\nE",
        "remove() { helm uninstall a; }",
        "false && helm uninstall a",
        "true || helm uninstall a",
        "if false; then helm uninstall a; fi",
        "ls # helm uninstall a",
    ]
    assert find_violating_lines("helm uninstall", lines) == []


def test_every_violation_is_reported():
    programs = ["zap", "zip", "zop", "zup"]
    preflight = build_preflight_service(
        statements=approve_rules(*(f"Never run `{program} ship`" for program in programs))
    )
    line = "; ".join(f"{program} ship" for program in programs)
    assert [len(preflight.check_command(LIVE, line)) for _ in range(2)] == [4, 4]


@pytest.mark.parametrize(
    "text",
    [
        "Never use globals in this package",
        "Never use `any`",
        "Never use `/tmp`",
        "Don't use mocks",
        "Never call `print()`",
        "Do not use eval",
        "Never use git hooks",
        "Never run untrusted code",
        "Never run git push on Fridays",
        "Validate input before saving",
        "Review before merging",
    ],
)
def test_a_prose_rule_has_no_check(text):
    assert parse_check(text) is None


def is_push_warned(command, result):
    """Send hook events for `command`, with no result event if `result` is None, and then for a push."""
    preflight = build_preflight_service(statements=approve_rules("Run the tests before pushing"))

    def send_event(name, line, **fields):
        event = HookEvent(name, "live", tool_name="Bash", tool_input=ToolInput(line), **fields)
        return build_response(event, DIALECTS["claude"], HookOptions(), preflight)

    send_event("PreToolUse", command)
    if result:
        send_event("PostToolUse", command, graphsvc_result=result)
    return send_event("PreToolUse", "git push") is not None


@pytest.mark.parametrize(
    ("command", "result", "expected"),
    [
        ("make test", CommandResult("ok", False), False),
        ("uv run pytest -q", CommandResult("3 passed", False), False),
        ("ssh box make test", CommandResult("ok", False), False),
        ("make test", None, True),
        ("make -n test", CommandResult("go test", False), True),
        ("npm test -- --help", CommandResult("Usage", False), True),
        ("test -f a", CommandResult("", False), True),
        ("ls a || make test", CommandResult("a", False), True),
        ("cd gone && make test", CommandResult("bash: cd: gone: No such file or directory", True), True),
        ("make test | tail", CommandResult("\x1b[31m--- FAIL\x1b[0m: TestSum\r\n", False), True),
        ("make test | tail", CommandResult("\x1b[32mok\x1b[0m", False), False),
    ],
)
def test_only_a_reported_passing_run_satisfies_a_rule(command, result, expected):
    assert is_push_warned(command, result) is expected


@pytest.mark.parametrize(
    ("line", "expected_count"),
    [
        ("make lint && git push", 0),
        ("make lint || exit 1; git push", 0),
        ("bash <<E\nmake lint\ngit push\nE", 0),
        ("git push --dry-run", 0),
        ("git stash push; git branch push", 0),
        ("make lint || git push", 1),
        ("git push && make lint", 1),
        ("make lint && sed -i s/a/b/ a.py && git push", 1),
    ],
)
def test_order_within_one_line(line, expected_count):
    assert (
        len(build_preflight_service(statements=approve_rules("Run lint before push")).check_command(LIVE, line))
        == expected_count
    )


def test_history_counts_only_commands_that_ran():
    not_run = [
        make_shell_call("git clean -f", outcome=Outcome.BLOCKED),
        make_failed_call("cd gone && git clean -f", "bash: cd: gone: No such file or directory"),
        "make || git clean -f",
        "git clean -nf",
    ]
    sessions = make_daily_sessions(not_run, ["ssh box 'git clean --force'"])
    (rule,) = derive(*sessions, statements=approve_rules("Never run `git clean -f`")).rules
    assert rule.before == ComplianceCounts(1, 2)


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("rm -f -r out", True),
        ("rm --recursive out", True),
        ("git -C 'a b' reset", True),
        ("docker-compose down --volumes", True),
        ("echo 'delete from a' | psql", True),
        ("git commit -m 'Stop using rm -rf and sudo'", False),
        ('git commit -m "$(rm -rf out)"', True),
        ("docker compose up -d && echo 'clean'", False),
    ],
)
def test_the_danger_check_uses_the_normalized_command(line, expected):
    assert is_dangerous(line) is expected
