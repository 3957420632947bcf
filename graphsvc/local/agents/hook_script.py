"""Generates the shell script that an agent runs for each hook event, which posts the event to graphsvc with curl.

The hook's options are in the script, so changing them does not change the agent's settings.
"""

import re
import shlex
import shutil
from pathlib import Path
from urllib.parse import parse_qsl, urlencode

from graphsvc.config.files import create_private_directory, write_private_file
from graphsvc.config.hook_files import HookFiles
from graphsvc.domain.errors import UnavailableError
from graphsvc.local.start_script import CURL_TIMEOUT_STATUS

HOOK_TIMEOUT_SECONDS = 0.25

# curl exits with 7 if nothing listens on the socket. It consumes the event, which `start_script` needs for a notice.
_TEMPLATE = """\
# Written by `graphsvc connect`.
cd "${{0%/*}}" || exit
post_event() {{ {curl_command}; }}
event=
if [ -f {notice} ]; then
  event=$(cat)
  printf %s "$event" | post_event
else
  post_event
fi
status=$?
case $status in 7 | {timeout_status}) [ -f {start_script} ] && . ./{start_script} ;; esac
exit "$status"
"""
_GRAPHSVC_COMMAND = re.compile(r"/hooks/graphsvc-\w+\.sh\b")


def is_graphsvc_command(command: object) -> bool:
    """Return whether `command` runs the hook script of any graphsvc home. An agent is connected to only one."""
    return isinstance(command, str) and _GRAPHSVC_COMMAND.search(command) is not None


def find_curl() -> str:
    if path := shutil.which("curl"):
        return str(Path(path).absolute())
    raise UnavailableError("The hooks need curl, and it is not on the PATH. Install curl, then run this again.")


class HookScript:
    def __init__(self, home: Path, agent: str) -> None:
        self._files = HookFiles(home)
        self._agent = agent
        self.path = self._files.directory / f"graphsvc-{agent}.sh"

    @property
    def command(self) -> str:
        """The shell command for the agent's settings."""
        # After any failure, `cat` exits with 0 and consumes the event, so that the agent gets no broken pipe.
        return f"/bin/sh {shlex.quote(str(self.path))} 2>/dev/null || cat >/dev/null"

    def write(self, curl: str, options: dict[str, object]) -> None:
        """Write the script. `curl` is that program's absolute path, and `options` become the URL's query string."""
        curl_command = [
            *(curl, "--disable", "--silent", "--fail", "--noproxy", "*", "--max-time", str(HOOK_TIMEOUT_SECONDS)),
            # A socket path is limited to about 100 bytes, so the script uses one relative to its own directory.
            *("--unix-socket", self._files.socket.name, "--header", f"@{self._files.authorization.name}"),
            *("--header", "Expect:", "--data-binary", "@-"),
            f"http://localhost/hooks/{self._agent}?{urlencode(options)}",
        ]
        create_private_directory(self._files.home)
        create_private_directory(self._files.directory)
        script = _TEMPLATE.format(
            curl_command=shlex.join(curl_command),
            notice=self._files.notice.name,
            timeout_status=CURL_TIMEOUT_STATUS,
            start_script=self._files.start_script.name,
        )
        write_private_file(self.path, script)

    def read_options(self) -> dict[str, str]:
        """Return the `options` that the script was written with, or none if it is missing."""
        text = self.path.read_text(encoding="utf-8") if self.path.exists() else ""
        match = re.search(r"http://localhost/hooks/\w+\?([^'\s]*)", text)
        return dict(parse_qsl(match[1])) if match else {}

    def can_start_service(self) -> bool:
        """Return False for a script that release 0.1.0 wrote."""
        return self._files.start_script.name in self.path.read_text(encoding="utf-8")

    def remove(self) -> None:
        self.path.unlink(missing_ok=True)
