"""A seeded history of any size, in Claude Code's format. Its vocabulary keeps growing, as a real team's does."""

import json
import random
from datetime import UTC, datetime, timedelta

SYLLABLES = [consonant + vowel for consonant in "bdfgklmnprstvz" for vowel in "aeiou"]
VERBS = ["build", "test", "lint", "deploy", "sync", "migrate", "publish", "generate", "verify", "install"]
READ_COMMANDS = ["git status", "git diff --stat", "ls src/{}", "grep -rn {} src | head -20", "sed -n 1,80p src/{}.py"]
START = datetime(2026, 1, 5, tzinfo=UTC)


def generate_word(number):
    return "".join(SYLLABLES[number // len(SYLLABLES) ** index % len(SYLLABLES)] for index in range(3))


class Team:
    def __init__(self, seed):
        self.generator = random.Random(seed)

    def pick_popular(self, tail=0.5):
        return int(self.generator.paretovariate(tail))

    def generate_text(self, length):
        return " ".join(generate_word(self.pick_popular(0.25)) for _ in range(length))

    def generate_procedure(self, number):
        generator = random.Random(number)
        steps = [
            f"{generate_word(generator.randrange(8 + number))} {generator.choice(VERBS)}"
            for _ in range(generator.randint(2, 5))
        ]
        return [f"{step} --target {self.generate_text(1)}" for step in steps if self.generator.random() < 0.9]

    def generate_calls(self, job):
        """Yield (tool, arguments, result, failed) for each call of an episode that starts with the procedure `job`."""
        for number in (job, *(self.pick_popular() for _ in range(self.generator.randrange(3)))):
            for _ in range(self.generator.randrange(5)):
                yield (
                    "Bash",
                    {"command": self.generator.choice(READ_COMMANDS).format(self.generate_text(1))},
                    self.generate_text(60),
                    False,
                )
            path = {"file_path": f"src/{self.generate_text(1)}.py"}
            yield "Read", path, self.generate_text(40) * 30, False
            yield (
                "Edit",
                path | {"old_string": self.generate_text(30), "new_string": self.generate_text(30)},
                "updated",
                False,
            )
            for command in self.generate_procedure(number):
                if self.generator.random() < 0.03:
                    flag = f"--{generate_word(self.pick_popular(1.5))}"
                    yield "Bash", {"command": f"{command} {flag}"}, f"Exit code 2\nerror: unknown flag {flag}", True
                yield "Bash", {"command": f"{command} 2>&1 | tail -5"}, self.generate_text(25), False

    def generate_messages(self, name):
        for turn in range(self.generator.randint(1, 6)):
            job = self.pick_popular(0.3)
            generator = random.Random(job)
            request = " ".join(generate_word(generator.randrange(5000)) for _ in range(6))
            yield {"role": "user", "content": f"{generator.choice(VERBS)} the {request} for {self.generate_text(3)}"}
            for index, (tool, arguments, result, failed) in enumerate(self.generate_calls(job)):
                call = f"toolu_{name}_{turn}_{index}"
                use = {"type": "tool_use", "id": call, "name": tool, "input": arguments}
                yield {"role": "assistant", "id": f"m{call}", "content": [use], "usage": {"output_tokens": 90}}
                outcome = {"type": "tool_result", "tool_use_id": call, "content": result, "is_error": failed}
                yield {"role": "user", "content": [outcome]}
            yield {"role": "assistant", "id": f"m{name}_{turn}", "content": [{"type": "text", "text": "Done."}]}


def write_history(directory, calls, seed=0):
    """Write sessions to `directory` until they hold `calls` tool calls, and return `directory`."""
    directory.mkdir(parents=True, exist_ok=True)
    team, number = Team(seed), 0
    while calls > 0:
        name, cwd = f"{seed}-{number}", f"/work/{generate_word(team.pick_popular(1.0) % 40)}"
        with (directory / f"{name}.jsonl").open("w") as file:
            for index, message in enumerate(team.generate_messages(name)):
                time = START + timedelta(minutes=20 * number, seconds=4 * index)
                metadata = {"sessionId": name, "uuid": f"{name}-{index}", "cwd": cwd, "timestamp": time.isoformat()}
                file.write(json.dumps({"type": message["role"], **metadata, "message": message}) + "\n")
                calls -= message["content"][0]["type"] == "tool_use" if message["role"] == "assistant" else 0
        number += 1
    return directory
