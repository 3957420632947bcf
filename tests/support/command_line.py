"""Runs `graphsvc` commands as a user with a scratch home directory."""

import io
import json
import os
import pty
import subprocess
import sys
from contextlib import suppress

import pytest

from graphsvc.cli.main import main

# These commands start daemons, handle signals, or use the process's own file descriptors.
SUBPROCESS_COMMANDS = {"up", "serve", "watch", "sync", "mcp", "run"}


class CommandLine:
    """The CLI of a user whose home and working directory is `directory`, with extra environment `variables`."""

    def __init__(self, directory, **variables):
        self.directory = directory
        self.program = [sys.executable, "-m", "graphsvc"]
        self.home = directory / "graphsvc données"
        self.claude_logs = directory / "claude" / "projects"
        inherited = {name: value for name, value in os.environ.items() if not name.startswith("GRAPHSVC_NEO4J")}
        self.environment = inherited | {
            "HOME": str(directory),
            "GRAPHSVC_HOME": str(self.home),
            "CLAUDE_CONFIG_DIR": str(self.claude_logs.parent),
            "CODEX_HOME": str(directory / "codex"),
            **variables,
        }

    def run(self, *arguments):
        """Run a command with empty stdin, and return a `CompletedProcess`.

        Unless it is in `SUBPROCESS_COMMANDS`, it runs in the test's process and replaces its environment, working
        directory and standard streams meanwhile. Use `run_in_subprocess` to run commands from several threads.
        """
        if arguments[0] in SUBPROCESS_COMMANDS:
            return self.run_in_subprocess(*arguments)
        return self._run_in_process(arguments)

    def get_output(self, *arguments):
        """Return the stdout of a command that must succeed."""
        result = self.run(*arguments)
        assert result.returncode == 0, result.stderr
        return result.stdout

    def get_json(self, *arguments):
        return json.loads(self.get_output(*arguments, "--json"))

    def get_error(self, *arguments):
        """Return the stderr of a command that must fail with a handled error."""
        result = self.run(*arguments)
        assert result.returncode != 0
        assert "Traceback" not in result.stderr
        assert "a bug" not in result.stderr
        return result.stderr

    def run_in_subprocess(self, *arguments):
        command = self._build_command(arguments)
        return subprocess.run(
            command, env=self.environment, cwd=self.directory, capture_output=True, text=True, input=""
        )

    def run_in_terminal(self, keystrokes, *arguments):
        """Run a command in a pseudo-terminal with `keystrokes` as input. Return its exit code and all its output."""
        controller, terminal = pty.openpty()
        os.write(controller, keystrokes.encode())
        streams = dict.fromkeys(("stdin", "stdout", "stderr"), terminal)
        with subprocess.Popen(
            self._build_command(arguments), env=self.environment, cwd=self.directory, **streams
        ) as process:
            os.close(terminal)
            # With these EOF characters, an unexpected prompt fails the test instead of blocking it.
            os.write(controller, b"\x04" * 5)
            output = b""
            # Linux raises EIO once the process has closed the terminal.
            with suppress(OSError):
                while chunk := os.read(controller, 65536):
                    output += chunk
            os.close(controller)
        return process.returncode, output.decode()

    def _run_in_process(self, arguments):
        command = ["graphsvc", *map(str, arguments)]
        stdin, stdout, stderr = (io.TextIOWrapper(io.BytesIO(), "utf-8", write_through=True) for _ in range(3))
        with pytest.MonkeyPatch.context() as patch:
            for name in os.environ.keys() - self.environment.keys():
                patch.delenv(name)
            for name, value in self.environment.items() - os.environ.items():
                patch.setenv(name, value)
            patch.chdir(self.directory)
            for name, value in {"argv": command, "stdin": stdin, "stdout": stdout, "stderr": stderr}.items():
                patch.setattr(sys, name, value)
            with pytest.raises(SystemExit) as exit_info:
                main()
        outputs = (stream.buffer.getvalue().decode() for stream in (stdout, stderr))
        return subprocess.CompletedProcess(command, exit_info.value.code, *outputs)

    def _build_command(self, arguments):
        return [*self.program, *map(str, arguments)]
