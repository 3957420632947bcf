"""Prompts that are not requests, and so must not become tasks."""

import pytest

from graphsvc.recurrence.models import ClusterKind
from tests.support.sessions import derive, make_edit, make_session, make_turn

WORK = ["gh pr view", "git checkout main", "git pull", "make deploy"]


def derive_task_titles(*turns):
    state = derive(*(make_session(f"s{number}", *turns, day=number) for number in range(3)))
    return [cluster.title for cluster in state.clusters if cluster.kind is ClusterKind.TASK]


@pytest.mark.parametrize(
    "prompt", ["Merged", "PR merged", "continue", "ja, mach weiter", "sí, sigue por favor", "好的 继续吧", "продолжай"]
)
def test_an_acknowledgement_continues_the_episode(prompt):
    turns = make_turn("Rename the billing module", make_edit()), make_turn(prompt, *WORK)
    assert derive_task_titles(*turns) == ["Rename the billing module"]


@pytest.mark.parametrize("prompt", ["continue", "Merged", "weiter bitte", "続けて"])
def test_an_acknowledgement_that_starts_a_session_is_no_task(prompt):
    assert derive_task_titles(make_turn(prompt, *WORK)) == []


@pytest.mark.parametrize("prompt", ["Ship the preview", "Bitte jetzt deploy starten"])
def test_a_short_request_still_starts_a_task(prompt):
    turns = make_turn("Rename the billing module", make_edit()), make_turn(prompt, *WORK)
    assert set(derive_task_titles(*turns)) == {"Rename the billing module", prompt}


@pytest.mark.parametrize(
    "shell_prompt",
    [
        "$ ",
        "noor@laptop:~/shop$ ",
        "(venv) noor@laptop shop % ",
        "[root@build shop]# ",
        "PS C:\\Users\\noor\\shop> ",
        "~/shop (main) $ ",
        "shop on \ue0a0 main took 3s\n\u276f ",
        "shop on main via node v20\n\u276f ",
    ],
)
def test_a_pasted_terminal_is_no_task(shell_prompt):
    paste = f"{shell_prompt}make deploy\nupload refused by the remote server"
    assert derive_task_titles(make_turn(paste, *WORK)) == []
    assert derive_task_titles(make_turn(f"{paste}\n\nFix the upload step", *WORK)) == ["Fix the upload step"]


@pytest.mark.parametrize(
    "prompt", ["noor@example.test wants the staging release", "$release the staging build", "Deploy once usage > 90%"]
)
def test_text_that_resembles_a_shell_prompt_is_still_a_request(prompt):
    assert len(derive_task_titles(make_turn(prompt, *WORK))) == 1
