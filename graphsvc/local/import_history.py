"""Remembers this machine's last import, and the files that imports could not read in full, for `graphsvc doctor`."""

import json
import os
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

import msgspec

from graphsvc.config.files import write_private_file
from graphsvc.local.discovery import FileNotice
from graphsvc.local.report import ImportReport

MAX_REMEMBERED_FILES = 1000


class ImportHistory(msgspec.Struct, frozen=True):
    """`skipped` and `incomplete` map a path to the reason from the last import that included it."""

    started_at: float = 0.0
    summary: str = ""
    skipped: dict[str, str] = {}
    incomplete: dict[str, str] = {}


def read_import_history(home: Path) -> ImportHistory:
    try:
        return msgspec.convert(json.loads(_get_file(home).read_bytes()), ImportHistory)
    except OSError, ValueError, msgspec.ValidationError:
        return ImportHistory()


def record_import(home: Path, paths: Iterable[Path], report: ImportReport, started_at: float) -> None:
    """Merge the `report` of an import of `paths` into the history. A write error does not fail the import."""
    roots = {Path(os.path.realpath(path)) for path in paths}

    def merge_reasons(reasons: dict[str, str], notices: list[FileNotice]) -> dict[str, str]:
        kept = {path: reason for path, reason in reasons.items() if roots.isdisjoint((Path(path), *Path(path).parents))}
        merged = kept | {str(notice.path): notice.reason for notice in notices if os.path.lexists(notice.path)}
        return dict(list(merged.items())[-MAX_REMEMBERED_FILES:])

    previous = read_import_history(home)
    history = ImportHistory(
        started_at,
        report.format_summary(),
        merge_reasons(previous.skipped, report.skipped),
        merge_reasons(previous.incomplete, report.problems),
    )
    with suppress(OSError):
        write_private_file(_get_file(home), json.dumps(msgspec.to_builtins(history)))


def _get_file(home: Path) -> Path:
    return home / "last-import.json"
