"""Runs the hook commands that `graphsvc connect` installs, as an agent does."""

import json
import subprocess


def read_hook_command(cli, settings_path="claude/settings.json"):
    """Return the PreToolUse command in the settings file at `settings_path`, relative to the user's home."""
    settings = json.loads((cli.directory / settings_path).read_text())
    return settings["hooks"]["PreToolUse"][0]["hooks"][0]["command"]


def run_hook(cli, event, command=None):
    """Send `event` to the hook `command`, by default Claude Code's, and return its stdout.

    The whole event is written before any output is read, so a hook that does not drain stdin breaks the pipe.
    """
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    command = command or read_hook_command(cli)
    with subprocess.Popen(command, shell=True, env=cli.environment, text=True, **pipes) as hook:
        hook.stdin.write(json.dumps(event))
        hook.stdin.flush()
        stdout, stderr = hook.communicate(timeout=60)
    assert (hook.returncode, stderr) == (0, "")
    return stdout
