"""Builders for the sessions, turns and calls that tests use."""

from msgspec.structs import replace

from graphsvc.domain.sessions import Call, Outcome, Session, Turn
from tests.support.history import DerivedHistory

MONDAY = 1_767_571_200.0
DAY = 86_400.0


def make_shell_call(command, output="", outcome=Outcome.OK, **fields):
    return Call("", "Bash", outcome, command=command, output=output, **fields)


def make_failed_call(command, output, exit_code=1, **fields):
    return make_shell_call(command, output, Outcome.FAILED, exit_code=exit_code, **fields)


def make_edit(path="src/app.py"):
    return Call("", "Edit", Outcome.OK, paths=(path,))


def make_read(path="src/app.py"):
    return Call("", "Read", Outcome.OK, paths=(path,))


def make_tool_call(name, /, **arguments):
    return Call("", name, Outcome.OK, arguments=arguments)


def make_turn(prompt, *calls, **fields):
    return Turn(
        "", 0, prompt, calls=tuple(make_shell_call(call) if isinstance(call, str) else call for call in calls), **fields
    )


def make_session(name, *turns, day=0, timed=True, **fields):
    """Return a session of `turns` with ids and timestamps. Each call starts after 5 seconds and runs for 10."""
    clock = start = MONDAY + day * DAY
    numbered_turns = []
    for position, turn in enumerate(turns):
        turn_start, calls = clock, []
        for index, call in enumerate(turn.calls):
            call = replace(call, id=call.id or f"{name}-{position}-{index}", tokens=call.tokens or 100)
            calls.append(replace(call, started_at=clock + 5, ended_at=clock + 15) if timed else call)
            clock += 15
        times = {"started_at": turn_start, "ended_at": clock} if timed else {}
        tokens = sum(call.tokens for call in calls)
        numbered_turns.append(
            replace(turn, id=f"t{position}", position=position, calls=tuple(calls), tokens=tokens, **times)
        )
        clock += 3600
    defaults = {"cwd": "/work/shop", "native_ids": True, "machine": "laptop", "started_at": start if timed else None}
    return Session(name, "claude-code", tuple(numbered_turns), **defaults | fields)


def derive(*sessions, statements=()):
    return DerivedHistory(sessions, statements)


def extract_steps(*calls, **fields):
    return derive(make_session("s", make_turn("do it", *calls), **fields)).episodes[0].steps


def make_shipping_session(name, day=0, **fields):
    """Return a session that edits a file, then lints, tests, commits and pushes."""
    work = [
        make_read(),
        make_edit(),
        "make lint",
        "make test",
        "git add -A",
        f"git commit -m 'Change {name}'",
        "git push",
    ]
    return make_session(name, make_turn(f"Change `{name}`", *work), day=day, **fields)


def derive_map(*sessions):
    return sorted(
        (cluster for cluster in derive(*sessions).clusters if not cluster.same_as), key=lambda cluster: cluster.rank
    )


def format_steps(cluster):
    return [f"({step.action})" if step.optional else step.action for step in cluster.steps]
