"""Reads one log file and serializes its sessions as NDJSON lines for the service's `/ingest` endpoint."""

from collections.abc import Iterator
from dataclasses import dataclass

import msgspec

from graphsvc.domain.errors import GraphsvcError
from graphsvc.domain.sessions import PLAIN_AGENT, Session
from graphsvc.local.discovery import DiscoveredFile
from graphsvc.local.provenance import Provenance

MAX_LINE_BYTES = 8 * 2**20


@dataclass(frozen=True)
class SessionLine:
    """One NDJSON line: a session of `file`, or a part of one."""

    file: DiscoveredFile
    line: bytes


@dataclass(frozen=True)
class EndOfFile:
    """Follows the last `SessionLine` of `file`. `failure` is set if reading stopped early."""

    file: DiscoveredFile
    session_ids: tuple[str, ...] = ()
    broken_line_count: int = 0
    problems: tuple[str, ...] = ()
    failure: str | None = None
    plain_session_ids: tuple[str, ...] = ()
    """Ids of the sessions in chat-message logs, with duplicates. There, a duplicate id may be the user's mistake."""


type ImportItem = SessionLine | EndOfFile


def encode_file(file: DiscoveredFile, provenance: Provenance) -> Iterator[ImportItem]:
    # The readers are slow to import, and a run with no changed file does not need them.
    """Yield a `SessionLine` for each session in `file`, then one `EndOfFile`, which reports any error."""
    from graphsvc.logs import read_log

    session_ids: dict[str, None] = {}
    plain_ids: list[str] = []
    try:
        with file.path.open("rb") as stream:
            result = read_log(stream, file.name, file.path)
            for session in result.sessions:
                session_ids[session.id] = None
                if session.agent == PLAIN_AGENT:
                    plain_ids.append(session.id)
                for line in encode_session(provenance.apply_to_session(session)):
                    yield SessionLine(file, line)
    except GraphsvcError as error:
        yield EndOfFile(file, failure=str(error))
    except OSError as error:
        yield EndOfFile(file, failure=error.strerror or str(error))
    except Exception as error:
        # One bad file must not stop the import. The message is omitted because it may quote unredacted text.
        yield EndOfFile(file, failure=f"a bug in graphsvc stopped its reader ({type(error).__name__})")
    else:
        yield EndOfFile(
            file,
            session_ids=tuple(session_ids),
            broken_line_count=result.broken_lines,
            problems=tuple(result.problems),
            plain_session_ids=tuple(plain_ids),
        )


def encode_session(session: Session, max_bytes: int = MAX_LINE_BYTES) -> Iterator[bytes]:
    """Yield `session` as JSON. If it exceeds `max_bytes`, split its turns over several lines, which the service
    merges.
    """
    line = msgspec.json.encode(session)
    middle_index = len(session.turns) // 2
    if len(line) <= max_bytes or middle_index == 0:
        yield line
        return
    del line
    for turns in (session.turns[:middle_index], session.turns[middle_index:]):
        yield from encode_session(msgspec.structs.replace(session, turns=turns), max_bytes)
