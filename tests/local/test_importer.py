"""Importing log files into a real service."""

import json
import os
from compression import zstd

import msgspec
import pytest

from graphsvc.domain.sessions import Session, Turn
from graphsvc.local import upload, workers
from graphsvc.local.discovery import FileNotice, list_files
from graphsvc.local.file_fingerprints import FileFingerprinter
from graphsvc.local.importer import import_paths
from graphsvc.local.ndjson import EndOfFile, SessionLine, encode_session
from graphsvc.local.provenance import Provenance
from graphsvc.local.report import ImportReport
from tests.support.log_files import write_log

PROVENANCE = Provenance("test-machine")


def test_a_second_import_reads_only_changed_files(reviewer, tmp_path):
    write_log(tmp_path / "a.jsonl")
    write_log(tmp_path / "b.jsonl")
    first = import_paths(reviewer, [tmp_path], PROVENANCE)
    assert (first.read, first.new_sessions) == (2, 2)
    assert reviewer.recurrence_map()[0]["sessionCount"] == 2
    counts = reviewer.status()["counts"]

    assert import_paths(reviewer, [tmp_path], PROVENANCE) == ImportReport(unchanged=2)
    assert reviewer.status()["counts"] == counts

    write_log(tmp_path / "b.jsonl", turns=2)
    assert import_paths(reviewer, [tmp_path], PROVENANCE) == ImportReport(
        read=1, unchanged=1, sessions=1, changed_turns=1
    )


def test_importing_again_with_a_project_moves_the_session(reviewer, tmp_path):
    log = write_log(tmp_path / "a.jsonl")
    for name in ("one", "two", "one"):
        import_paths(reviewer, [log], Provenance("test-machine", name))
        assert [project["name"] for project in reviewer.projects()] == [name]


def test_invalid_files_are_reported_and_the_rest_are_imported(reviewer, tmp_path):
    truncated_log = write_log(tmp_path / "torn.jsonl")
    first, rest = truncated_log.read_text().split("\n", 1)
    truncated_log.write_text(f'{first}\n{{"type": "us\n{rest}')
    uncompressed_log = write_log(tmp_path / "packed.jsonl")
    uncompressed_log.with_suffix(".jsonl.zst").write_bytes(zstd.compress(uncompressed_log.read_bytes()))
    uncompressed_log.rename(tmp_path / "moved").unlink()
    (tmp_path / "notes.txt").write_text("not a log")
    (tmp_path / "empty.jsonl").touch()

    report = import_paths(reviewer, [tmp_path], PROVENANCE)

    assert (report.read, report.broken_lines) == (2, 1)
    assert {notice.path.name for notice in report.skipped if notice.reason} == {"notes.txt", "empty.jsonl"}
    assert reviewer.status()["counts"]["sessions"] == 2


@pytest.mark.skipif(os.uname().sysname != "Linux", reason="other systems refuse such names")
def test_a_file_name_need_not_be_unicode(reviewer, tmp_path):
    write_log(tmp_path / "a.jsonl").rename(tmp_path / os.fsdecode(b"caf\xe9.jsonl"))
    assert import_paths(reviewer, [tmp_path], PROVENANCE).read == 1
    assert import_paths(reviewer, [tmp_path], PROVENANCE).unchanged == 1


def test_workers_and_small_batches_store_every_file(reviewer, tmp_path, monkeypatch):
    for number in range(8):
        write_log(tmp_path / f"{number}.jsonl")
    large_log = write_log(tmp_path / "large.jsonl", turns=3)
    monkeypatch.setattr(workers, "TASK_BYTES", 1)
    monkeypatch.setattr(workers, "MAX_WORKER_FILE_BYTES", large_log.stat().st_size - 1)
    monkeypatch.setattr(upload, "BATCH_BYTES", 2000)
    progress = []

    report = import_paths(reviewer, [tmp_path], PROVENANCE, lambda stage, done, total: progress.append((done, total)))

    assert report == ImportReport(read=9, sessions=9, new_sessions=9, changed_turns=11)
    assert max(progress) == (sum(file.stat().st_size for file in tmp_path.iterdir()),) * 2
    assert import_paths(reviewer, [tmp_path], PROVENANCE).unchanged == 9


def test_a_long_session_is_split_into_lines_that_the_service_joins(reviewer):
    session = Session("long", "codex", tuple(Turn(f"t{n}", n, prompt="x" * 100) for n in range(9)))
    lines = list(encode_session(session, max_bytes=400))
    assert max(map(len, lines)) <= 400
    assert [turn["position"] for build_line in lines for turn in json.loads(build_line)["turns"]] == list(range(9))
    stored = reviewer.ingest(lines)
    assert (stored["new_sessions"], stored["changed_turns"]) == (1, 9)


def test_a_file_with_a_refused_session_gets_no_receipt(reviewer, tmp_path, monkeypatch):
    def build_line(file, session_id):
        return SessionLine(file, msgspec.json.encode(Session(session_id, "codex", (Turn("t", 0, "hello"),))))

    monkeypatch.setattr(upload, "BATCH_BYTES", 1)
    files = good, bad = list_files([write_log(tmp_path / "good.jsonl"), write_log(tmp_path / "bad.jsonl")]).files
    items = [
        build_line(bad, ""),
        build_line(bad, "b"),
        EndOfFile(bad, ("b",)),
        build_line(good, "g"),
        EndOfFile(good, ("g",)),
    ]
    fingerprinter, report = FileFingerprinter(PROVENANCE), ImportReport()

    upload.Uploader(reviewer, fingerprinter, report, lambda file: None).send(items)

    assert [(notice.path, "refused" in notice.reason) for notice in report.problems] == [(bad.path, True)]
    assert fingerprinter.find_changed_files(reviewer, files) == [bad]


def test_the_log_of_a_forgotten_session_is_not_a_problem(reviewer, tenant, tmp_path):
    write_log(tmp_path / "a.jsonl")
    import_paths(reviewer, [tmp_path], PROVENANCE)
    tenant.query('mutation { forget(project: "shop") { sessions } }')
    assert import_paths(reviewer, [tmp_path], PROVENANCE) == ImportReport(read=1, sessions=1, forgotten_sessions=1)


def test_files_skipped_for_a_frequent_reason_share_one_report_line():
    skipped = [FileNotice(f"{number}.jsonl", "empty") for number in range(50)] + [
        FileNotice("x.jsonl", "Permission denied")
    ]
    assert ImportReport(skipped=skipped).format_details() == [
        "Skipped 0.jsonl and 49 more: empty",
        "Skipped x.jsonl: Permission denied",
    ]


def test_plain_sessions_that_share_an_id_are_reported(reviewer, tmp_path):
    for name, ids in {"a": "1", "b": "122"}.items():
        lines = [
            {"id": session_id, "messages": [{"role": "user", "content": f"{name} {n}"}]}
            for n, session_id in enumerate(ids)
        ]
        (tmp_path / name).write_text("\n".join(map(json.dumps, lines)))
    assert import_paths(reviewer, [tmp_path], PROVENANCE).problems == [
        FileNotice(tmp_path / "b", "sessions that share an id were merged: '1' and 1 more; give each its own id")
    ]
