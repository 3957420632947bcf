"""A message about a failure, which the next hook response shows to the user, once for each outage."""

import json
from contextlib import suppress

from graphsvc.config.files import write_private_file
from graphsvc.config.hook_files import HookFiles
from graphsvc.domain.display import OUTPUT_PREFIX, escape_control_characters

MAX_MESSAGE_LENGTH = 600
NOTICE_EVENTS = ("SessionStart", "UserPromptSubmit", "BeforeAgent")
"""The hook events to which a running service or relay adds a queued notice."""


def format_notice(message: str) -> str:
    """Return a hook response with `message`. Agents show a `systemMessage` to the user, and not to the model."""
    text = escape_control_characters(" ".join(message.split()))[:MAX_MESSAGE_LENGTH]
    return json.dumps({"systemMessage": f"{OUTPUT_PREFIX} {text} Run `graphsvc doctor`."})


class NoticeFile:
    """Showing the notice renames its file, so only one of several concurrent hooks shows it.

    Write errors are ignored, because a full disk is one of the failures that are reported.
    """

    def __init__(self, files: HookFiles) -> None:
        self._files = files

    def post(self, part: str, message: str) -> None:
        """Queue `message` about `part`, unless one was queued for it since the last `clear`."""
        marker = self._files.get_outage_marker(part)
        with suppress(OSError):
            if not marker.exists():
                write_private_file(self._files.notice, format_notice(message))
                write_private_file(marker, format_notice(message))

    def take(self) -> dict[str, str]:
        """Return the fields of the queued hook response, which may be none, and dequeue it."""
        try:
            return dict(json.loads(self._files.notice.replace(self._files.shown_notice).read_bytes()))
        except OSError, ValueError:
            return {}

    def clear(self, part: str = "*") -> None:
        """End the outage of `part`, by default of every part, and withdraw its notice if that was not shown yet."""
        for marker in self._files.directory.glob(self._files.get_outage_marker(part).name):
            with suppress(FileNotFoundError):
                if self._files.notice.read_bytes() == marker.read_bytes():
                    self._files.notice.unlink()
            self._files.shown_notice.unlink(missing_ok=True)
            marker.unlink(missing_ok=True)
