"""Adds to a session what only the importing machine knows: its id, the project, the author and the git checkout."""

import os
import tempfile
from contextlib import suppress
from dataclasses import dataclass

from msgspec.structs import replace

from graphsvc.config.files import create_private_directory
from graphsvc.config.settings import Settings
from graphsvc.domain.errors import InvalidInputError
from graphsvc.domain.paths import get_account_name
from graphsvc.domain.sessions import MAX_NAME_LENGTH, Session
from graphsvc.local.checkouts import find_checkout


@dataclass(frozen=True)
class Provenance:
    """`machine` is the id from `ensure_machine_id`. `project`, if set, overrides each session's project."""

    machine: str
    project: str | None = None

    def __post_init__(self) -> None:
        validate_project_name(self.project)

    def apply_to_session(self, session: Session) -> Session:
        cwd = session.cwd or ""
        session = replace(
            session,
            machine=self.machine,
            project=self.project or session.project,
            author=session.author or get_account_name(cwd),
        )
        checkout = find_checkout(cwd)
        if checkout is None:
            return session
        remote = session.remote or checkout.remote
        return replace(session, remote=remote, repository=str(checkout.repository), checkout=str(checkout.root))


def validate_project_name(name: str | None) -> None:
    if name is not None and not (name.strip() and name.isprintable() and len(name) <= MAX_NAME_LENGTH):
        raise InvalidInputError(f"A project's name must be 1 to {MAX_NAME_LENGTH} printable characters.")


def ensure_machine_id(settings: Settings) -> str:
    """Return this home's random id, creating it on first use. It reveals nothing about the machine."""
    file = settings.home / "machine-id"
    if not file.exists():
        with (
            tempfile.NamedTemporaryFile("w", dir=create_private_directory(settings.home)) as temporary_file,
            suppress(FileExistsError),
        ):
            temporary_file.write(os.urandom(10).hex())
            temporary_file.flush()
            # `os.link` never replaces a file, so concurrent importers agree on the first id.
            os.link(temporary_file.name, file)
    return file.read_text(encoding="utf-8").strip()
