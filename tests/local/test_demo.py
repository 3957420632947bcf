"""The generated demo history, as the log readers parse it and the verifier checks its prepared answers."""

from collections import Counter
from datetime import UTC, datetime, timedelta

from graphsvc.client import Client
from graphsvc.domain.sessions import Outcome
from graphsvc.local.demo.distillation import AUTHOR, submit_prepared_answers
from graphsvc.local.demo.history import write_history
from graphsvc.local.importer import import_paths
from graphsvc.local.provenance import Provenance
from graphsvc.logs import read_log

TODAY = datetime(2026, 6, 1, 7, tzinfo=UTC)


def write_and_read_sessions(directory, today):
    write_history(directory, today)
    sessions = []
    for file in sorted(directory.rglob("*.jsonl")):
        with file.open("rb") as stream:
            result = read_log(stream, file.name)
            sessions += result.sessions
        assert (result.broken_lines, list(result.problems)) == (0, [])
    return sessions


def test_the_demo_is_eight_weeks_of_two_agents_logs(tmp_path):
    sessions = write_and_read_sessions(tmp_path, TODAY)
    turns = [turn for session in sessions for turn in session.turns]
    calls = [call for turn in turns for call in turn.calls]
    assert 40 <= len(sessions) <= 60
    assert len({session.agent for session in sessions}) == 2
    assert all((TODAY - timedelta(weeks=8)).timestamp() < turn.started_at < TODAY.timestamp() for turn in turns)
    assert {call.outcome for call in calls} == {Outcome.OK, Outcome.FAILED, Outcome.REJECTED}
    assert sum(bool(call.feedback) for call in calls) >= 3


def test_session_and_turn_ids_do_not_depend_on_the_date(tmp_path):
    def list_ids(name, today):
        return [
            (session.id, turn.id)
            for session in write_and_read_sessions(tmp_path / name, today)
            for turn in session.turns
        ]

    assert list_ids("first", TODAY) == list_ids("second", TODAY + timedelta(days=40))


def test_the_verifier_accepts_every_prepared_answer_once(service, tmp_path):
    write_history(tmp_path, datetime.now(UTC))
    tenant = service.create_tenant()
    with Client(tenant.url, tenant.token) as client:
        import_paths(client, [tmp_path], Provenance("laptop", None))
        results = submit_prepared_answers(client)
        assert results == [{"accepted": count, "rejected": []} for count in (3, 3, 1, 1)]
        assert submit_prepared_answers(client) == []
        assert client.get_distillation_status()["leased"] == []
        rules = [rule for rule in client.rules(status="QUARANTINED") if AUTHOR in " ".join(rule["evidenceNotes"])]
    assert Counter(rule["provenance"] for rule in rules) == {"CORRECTION": 3, "ADVICE": 3}
    assert all(len(rule["sessionIds"]) >= 3 for rule in rules)
    candidates = tenant.query("{ candidates(first: 50) { title writtenBy } }")["candidates"]
    titles = {candidate["title"] for candidate in candidates if AUTHOR in (candidate["writtenBy"] or "")}
    assert titles == {"Ship a pull request here", "Add a column and migrate the database"}
