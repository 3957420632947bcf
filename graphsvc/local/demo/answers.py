"""Prepared answers to the demo's distillation jobs. Each function stands in for a model: it reads only the prompt."""

import re

from graphsvc.local.demo.preferences import PREFERENCES

type Item = dict[str, object]

_ADVICE_BY_SUBJECT = {
    "`ruff`": {
        "cause": "`ruff` is installed only in the project's environment, so the shell does not find it.",
        "advice": "Run `uv run ruff check .` instead.",
    },
    "`docker-compose`": {
        "cause": "The standalone `docker-compose` program is not installed.",
        "advice": "Use the plugin, as in `docker compose up -d postgres`.",
    },
    "`git push`": {
        "cause": "A new branch has no upstream, so a bare `git push` fails.",
        "advice": "Push it the first time with `git push -u origin <branch>`.",
    },
}

_SKILLS_BY_COMMAND: dict[str, Item] = {
    "$ gh pr create": {
        "name": "ship-pull-request",
        "title": "Ship a pull request here",
        "description": "Commits finished work and opens its pull request. Use when asked to commit, push or open a PR.",
        "steps": [
            {"text": "Stage the changed source and test files by name.", "command": "git add <files>"},
            {"text": "Commit with a short imperative subject.", "command": 'git commit -m "<subject>"'},
            {"text": "Push the branch and set its upstream.", "command": "git push -u origin <branch>"},
            {
                "text": "Open the pull request, with the commit's subject as its title.",
                "command": 'gh pr create --title "<subject>" --body "<request>"',
            },
        ],
        "pitfalls": [
            "`git push` fails on a new branch, which has no upstream yet.",
            "People reject staging everything at once. Name each file.",
        ],
        "check": "The last command prints the address of the pull request. Give it in your reply.",
    },
    "$ uv run alembic upgrade": {
        "name": "migrate-database",
        "title": "Add a column and migrate the database",
        "description": "Generates, applies and checks a migration. Use when asked to add a column or change a model.",
        "steps": [
            {"text": "Change the model."},
            {"text": "Start the database.", "command": "docker compose up -d postgres"},
            {
                "text": "Generate the migration, and read it before you apply it.",
                "command": 'uv run alembic revision --autogenerate -m "<summary>"',
            },
            {"text": "Apply it.", "command": "uv run alembic upgrade head"},
            {"text": "Restart the API if it is running.", "command": "docker compose restart api", "optional": True},
            {"text": "Run the tests.", "command": "uv run pytest -q"},
        ],
        "pitfalls": [
            "`docker-compose` fails, because only the plugin is installed.",
            "Keep the volumes: they hold people's test data.",
        ],
        "check": "The table has the new column, and the tests pass.",
    },
}


def answer_preferences(prompt: str) -> list[Item]:
    items: list[Item] = []
    for preference in PREFERENCES:
        citations = [
            {"id": message_id, "quote": remark}
            for remark in preference.remarks.values()
            for message_id in _find_line_ids(prompt, f".*{re.escape(remark)}")
        ]
        if citations:
            items.append({"text": preference.text, "citations": citations})
    return items


def answer_pitfalls(prompt: str) -> list[Item]:
    return [
        {"groups": group_ids, **advice}
        for subject, advice in _ADVICE_BY_SUBJECT.items()
        if (group_ids := _find_line_ids(prompt, re.escape(subject)))
    ]


def answer_skill(prompt: str) -> list[Item]:
    return [skill for command, skill in _SKILLS_BY_COMMAND.items() if command in prompt]


def _find_line_ids(prompt: str, pattern: str) -> list[str]:
    """Return the ID of each line `[ID] TEXT` of `prompt` whose TEXT starts with a match of `pattern`."""
    return re.findall(rf"^\[(\w+)\] {pattern}", prompt, re.MULTILINE)
