"""Edits the files of a skill in the user's editor."""

import os
import shlex
import subprocess
import tempfile
from collections.abc import Sequence
from pathlib import Path

from graphsvc.client.skills import File
from graphsvc.local.skills.bundles import get_contents_by_path, write_skill_file


def edit_files(files: Sequence[File]) -> list[File]:
    """Open temporary copies of `files` in $VISUAL or $EDITOR, and return their content once the editor exits."""
    editor = shlex.split(os.environ.get("VISUAL") or os.environ.get("EDITOR") or "vi")
    contents = get_contents_by_path(files)
    with tempfile.TemporaryDirectory(prefix="graphsvc-review-") as directory:
        copies = {path: Path(directory, path) for path in contents}
        for path, copy in copies.items():
            write_skill_file(copy, contents[path])
        subprocess.run([*editor, *map(str, copies.values())], check=True)
        return [File(path=path, content=copy.read_text("utf-8")) for path, copy in copies.items()]
