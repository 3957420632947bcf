"""Hooks against 10,000 pitfalls. On its own: `uv run python -m tests.benchmarks.hooks`."""

import http.client
import json
import multiprocessing
import random
import shutil
import statistics
import subprocess
from contextlib import contextmanager
from itertools import count
from pathlib import Path

import msgspec
from starlette.applications import Starlette
from starlette.responses import Response
from starlette.routing import Route

from graphsvc.api.server import create_http_server, listen
from tests.benchmarks.bench import collect_samples, measure_medians, report, start_bench
from tests.support.mistakes import build_shell_event
from tests.support.sessions import make_failed_call, make_session, make_turn

PITFALLS, PER_SESSION = 10_000, 50
ROUNDS = 3000
CALLS_PER_SESSION = 100
COMMANDS = (
    "git status --short src/{name}",
    "git add -A && git commit -m 'Handle {name} in the parser'",
    "cd services/{name} && npm test -- --run 2>&1 | tail -20",
    "uv run pytest tests/test_{name}.py -x -q",
    'rg -n "{name}" src --glob "*.ts" | head -30',
    "sed -n 1,120p src/{name}.rs",
    "cargo build --release -p {name}",
    "docker compose logs --tail 50 {name}",
    "ls -la build/{name}",
    "gh pr view {name} --json state,title",
    "python3 - <<'EOF'\nimport json\nprint(json.load(open('{name}.json')))\nEOF",
    "shopctl sync --region {name}",
)


def generate_word(number):
    return "".join("bcdfghjklm"[int(digit)] + "aeiou"[index % 5] for index, digit in enumerate(f"{number:05}"))


def build_mistake(number):
    name = generate_word(number)
    if number % 2:
        return make_failed_call(f"{name} check", f"zsh: command not found: {name}", 127)
    return make_failed_call(f"shopctl sync --{name}", f"error: unknown flag --{name}", 2)


def store_pitfalls(bench, machine):
    for first in range(0, PITFALLS, PER_SESSION):
        turn = make_turn("Sync the shop", "shopctl sync", *map(build_mistake, range(first, first + PER_SESSION)))
        pair = [make_session(f"s{first}-{day}", turn, day=day, machine=machine) for day in range(2)]
        bench.post("/ingest", b"\n".join(map(msgspec.json.encode, pair)))
    bench.query("mutation { consolidate }")
    stored = bench.query("{ status { counts { pitfalls } } }")["status"]["counts"]["pitfalls"]
    assert stored >= PITFALLS, stored


def build_events(name, numbers, **fields):
    """Yield a hook event body for each of `numbers`. Commands are unique, and one in 50 matches a pitfall."""
    choose = random.Random(0).choice
    for number in numbers:
        is_mistake = number % 50 == 0
        command = (
            build_mistake(number // 50).command
            if is_mistake
            else choose(COMMANDS).format(name=f"part_{generate_word(number)}")
        )
        yield json.dumps(
            build_shell_event(name, command, session_id=f"live-{number // CALLS_PER_SESSION}", **fields)
        ).encode()


def serve_empty_route(listener):
    async def send_empty_response(request):
        return Response()

    create_http_server(Starlette(routes=[Route("/empty", send_empty_response, methods=["POST"])])).run([listener])


@contextmanager
def run_empty_server():
    with listen("127.0.0.1", 0) as listener:
        server = multiprocessing.get_context("spawn").Process(target=serve_empty_route, args=(listener,))
        server.start()
        try:
            yield http.client.HTTPConnection(*listener.getsockname())
        finally:
            server.terminate()
            server.join()


def compare_routes(bench, path, name, bodies):
    bodies = [next(bodies) for _ in range(2 * ROUNDS)]
    hook_bodies, reference_bodies = iter(bodies), iter(bodies)
    with run_empty_server() as connection:
        hook_samples, reference_samples = collect_samples(
            lambda: bench.post(path, next(hook_bodies)),
            lambda: bench.post("/empty", next(reference_bodies), connection),
            rounds=ROUNDS,
        )
    report(
        f"HTTP hook, {name}, median",
        statistics.median(hook_samples),
        "an empty route",
        statistics.median(reference_samples),
    )
    p99 = ROUNDS * 99 // 100
    report(f"HTTP hook, {name}, p99", hook_samples[p99], "an empty route", reference_samples[p99])


def compare_commands(bench, bodies):
    settings = json.loads(Path(bench.environment["CLAUDE_CONFIG_DIR"], "settings.json").read_text())
    command = settings["hooks"]["PreToolUse"][0]["hooks"][0]["command"]
    curl = shutil.which("curl")

    def run_hook(body=None):
        return subprocess.run(["/bin/sh", "-c", command], input=body or next(bodies), capture_output=True).stdout

    assert run_hook(json.dumps(build_shell_event("PreToolUse", build_mistake(1).command)).encode())
    duration, reference = measure_medians(
        run_hook, lambda: subprocess.run([curl, "--version"], capture_output=True), rounds=200
    )
    report("Command hook, with its shell", duration, "curl --version", reference)


def run(bench):
    bench.run_cli("connect", "claude", "--hold", owner=True)
    bench.token = (bench.settings.home / "agent-token").read_text()
    machine = (bench.settings.home / "machine-id").read_text()
    store_pitfalls(bench, machine)
    numbers, path = count(), f"/hooks/claude?machine={machine}"
    tool_response = {"stdout": "ok: one more line of ordinary output\n" * 20, "stderr": ""}
    compare_routes(bench, path, "before a call", build_events("PreToolUse", numbers))
    compare_routes(bench, f"{path}&hold=1", "before a call with --hold", build_events("PreToolUse", numbers))
    compare_routes(bench, path, "after a call", build_events("PostToolUse", numbers, tool_response=tool_response))
    compare_commands(bench, build_events("PreToolUse", numbers))


if __name__ == "__main__":
    with start_bench() as new_bench:
        run(new_bench)
