"""Generates the tasks that recur in the demo history, with random variation between occurrences."""

from random import Random

from graphsvc.local.demo.preferences import REMARKS_BY_SUBJECT
from graphsvc.local.demo.projects import Change, Project
from graphsvc.local.demo.scenario import Edit, Read, Rejected, ScriptedTurn, Search, Shell, ToolCall

REVIEW_COMMENTS = ["This needs a test for the empty case", "Could this return early?", "Name the magic number"]
NEW_COLUMNS = [
    ("invoices", "due_date"),
    ("customers", "vat_number"),
    ("refunds", "reason"),
    ("payouts", "settled_at"),
    ("charges", "risk_score"),
    ("accounts", "locale"),
]


class TurnGenerator:
    """Generates the turns that concern one `change` to one `project`."""

    def __init__(self, project: Project, change: Change, random: Random) -> None:
        self._project = project
        self._change = change
        self._random = random
        self._pull_request = random.randrange(120, 480)

    def generate_implementation(self) -> ScriptedTurn:
        change = self._change
        calls: list[ToolCall] = [Search(change.symbol, change.source), Read(change.source)]
        calls += self._include_randomly(
            0.4, Shell(f"git log --oneline -5 -- {change.source}", f"{self._generate_hash()} Tidy up")
        )
        calls += [Edit(change.source), Read(change.test), Edit(change.test), *self._generate_checks()]
        prompt = ". ".join(filter(None, (change.request, REMARKS_BY_SUBJECT.get(change.subject))))
        return ScriptedTurn(prompt, calls, f"I changed {change.symbol} and added a test. The checks pass.")

    def generate_pull_request(self) -> ScriptedTurn:
        change = self._change
        no_upstream = f"fatal: The current branch {change.branch} has no upstream branch."
        url = f"https://git.example.com/acme/{self._project.name}/pull/{self._pull_request}"
        calls = [
            Shell("git status --short", f" M {change.source}\n M {change.test}"),
            *self._include_randomly(0.2, Rejected("git add -A", "Never use git add -A here, stage the files by name")),
            *self._generate_commit(change.subject, change.source, change.test),
            *self._include_randomly(0.15, Shell("git push", no_upstream, exit_code=128)),
            Shell(f"git push -u origin {change.branch}", f" * [new branch] {change.branch} -> {change.branch}", 3),
            Shell(f'gh pr create --title "{change.subject}" --body "{change.request}"', url, 4),
        ]
        prompt = self._choose_text(
            "Commit this and open a PR", "Looks good, commit and open a PR", "commit, push, open a PR"
        )
        return ScriptedTurn(prompt, calls, f"Opened {url}")

    def generate_ci_triage(self) -> ScriptedTurn:
        pull_request_number, run, test = self._pull_request, self._random.randrange(10**9, 10**10), self._change.test
        unknown_field = 'Unknown JSON field: "conclusion"\nAvailable fields:\n  bucket\n  link\n  name\n  state'
        calls = [
            *self._include_randomly(
                0.6, Shell(f"gh pr checks {pull_request_number} --json name,conclusion", unknown_field, exit_code=1)
            ),
            Shell(f"gh pr checks {pull_request_number} --json name,state", '[{"name":"test","state":"FAILURE"}]', 2),
            Shell(f"gh run view {run} --log-failed | tail -40", f"test\t{test}: waited 5s for a fixture", 5),
            Read(test),
            Edit(test),
            self._project.test,
            *self._generate_push("Wait for the fixture in tests", test),
            *self._include_randomly(0.6, Shell(f"gh run watch {run + 17}", "Run completed with 'success'", 150)),
        ]
        prompt = self._choose_text(
            "CI is failing on PR {}, can you fix it?", "Fix the failing CI on PR {}", "CI failing on PR {}"
        )
        return ScriptedTurn(
            prompt.format(pull_request_number), calls, "A test raced with its fixture. The fix is pushed."
        )

    def generate_review_response(self) -> ScriptedTurn:
        pull_request_number, source, comment = (
            self._pull_request,
            self._change.source,
            self._choose_text(*REVIEW_COMMENTS),
        )
        comments = f"repos/acme/{self._project.name}/pulls/{pull_request_number}/comments"
        calls = [
            Shell(f"gh pr view {pull_request_number} --comments", "Changes requested", 2),
            Shell(f"gh api {comments}", f'[{{"path":"{source}","body":"{comment}"}}]', 2),
            Read(source),
            Edit(source),
            *self._generate_checks(),
            *self._include_randomly(
                0.3, Rejected("git commit --amend --no-edit", "Don't amend pushed commits, add a new one")
            ),
            *self._generate_push("Address review comments", source),
            Shell(f'gh pr comment {pull_request_number} --body "Addressed in {self._generate_hash()}"', "", 2),
        ]
        prompt = self._choose_text(
            "Address the review comments on PR {}", "PR {} has review comments, please address them"
        )
        return ScriptedTurn(prompt.format(pull_request_number), calls, "The comments are addressed and answered.")

    def generate_migration(self) -> ScriptedTurn:
        table, column = self._random.choice(NEW_COLUMNS)
        revision = f"migrations/versions/{self._generate_hash()}_add_{column}.py"
        old_compose = Shell("docker-compose up -d postgres", "bash: docker-compose: command not found", exit_code=127)
        calls = [
            Read("ledger/models.py"),
            Edit("ledger/models.py"),
            *self._include_randomly(0.7, old_compose),
            Shell("docker compose up -d postgres", " Container ledger-postgres-1  Started", 8),
            Shell(f'uv run alembic revision --autogenerate -m "add {column}"', f"Generating {revision} ... done", 5),
            Read(revision),
            *self._include_randomly(
                0.3, Rejected("docker compose down -v", "Never drop the volumes, they hold my test data")
            ),
            Shell("uv run alembic upgrade head", f"INFO  Running upgrade, add {column}", 6),
            Shell(f"docker compose exec postgres psql -d ledger -c '\\d {table}'", f" {column} | text |", 2),
            *self._include_randomly(0.5, Shell("docker compose restart api", " Container ledger-api-1  Started", 7)),
            self._project.test,
        ]
        prompt = self._choose_text(
            "Add a {} column to {} and migrate the database", "Migrate the database: add {} to {}"
        )
        return ScriptedTurn(prompt.format(column, table), calls, f"{table}.{column} exists and the tests pass.")

    def generate_release(self, version: str) -> ScriptedTurn:
        project = self._project
        calls = [
            Shell("git pull --ff-only", "Already up to date.", 2),
            Read("CHANGELOG.md"),
            Edit("CHANGELOG.md"),
            Edit(project.manifest),
            project.build,
            *self._generate_commit(f"Release {version}", "CHANGELOG.md", project.manifest),
            Shell(f"git tag v{version}"),
            Shell("git push --follow-tags", f" * [new tag] v{version} -> v{version}", 3),
            Shell(f"gh release create v{version} --generate-notes", f"Created v{version}", 5),
        ]
        return ScriptedTurn(
            self._choose_text("Cut release {}", "Please cut the {} release").format(version), calls, "Released."
        )

    def _generate_checks(self) -> list[ToolCall]:
        project, change = self._project, self._change
        failing_test = Shell(
            project.test.command,
            project.failing_test_output.format(test=change.test),
            project.test.seconds,
            exit_code=1,
        )
        return [
            project.format,
            *self._include_randomly(0.35, project.failing_lint),
            project.lint,
            *self._include_randomly(0.7, project.type_check),
            *self._include_randomly(0.3, failing_test, Read(change.test), Edit(change.source)),
            project.test,
        ]

    def _generate_commit(self, subject: str, *paths: str) -> list[ToolCall]:
        add, commit = f"git add {' '.join(paths)}", f'git commit -m "{subject}"'
        output = f"[{self._generate_hash()}] {subject}"
        return self._include_randomly(0.5, Shell(f"{add} && {commit}", output)) or [Shell(add), Shell(commit, output)]

    def _generate_push(self, subject: str, path: str) -> list[ToolCall]:
        branch = self._change.branch
        return [
            *self._generate_commit(subject, path),
            Shell(f"git push origin {branch}", f"   {branch} -> {branch}", 3),
        ]

    def _include_randomly(self, probability: float, *calls: ToolCall) -> list[ToolCall]:
        return list(calls) if self._random.random() < probability else []

    def _choose_text(self, *texts: str) -> str:
        return self._random.choice(texts)

    def _generate_hash(self) -> str:
        return f"{self._random.getrandbits(28):07x}"
