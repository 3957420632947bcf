from tests.support.format_records import PROMPT, build_atif_trajectory
from tests.support.logs import encode_jsonl, list_calls, read_log_bytes, read_session


def test_trajectories_of_one_run_have_distinct_ids():
    sessions, _ = read_log_bytes(encode_jsonl(*build_atif_trajectory("make a"), *build_atif_trajectory("make b")))
    assert len({session.id for session in sessions}) == 2


def test_an_embedded_subagent_is_a_session():
    (trajectory,) = build_atif_trajectory()
    parent = trajectory | {"trajectory_id": "p", "subagent_trajectories": [trajectory | {"trajectory_id": "c"}]}
    sessions, _ = read_log_bytes(encode_jsonl(parent))
    assert [(session.id, session.parent_id) for session in sessions] == [("p", None), ("p/c", "p")]


def test_copied_steps_are_skipped():
    (trajectory,) = build_atif_trajectory()
    copied = [step | {"is_copied_context": True} for step in trajectory["steps"]]
    session = read_session(trajectory | {"steps": [*copied, trajectory["steps"][-1]]})
    assert [(turn.prompt, turn.speaker) for turn in session.turns] == [(PROMPT, "harness")]
    assert len(list_calls(session)) == 1


def test_snapshots_of_a_growing_trajectory_share_an_origin():
    (short,) = build_atif_trajectory()
    longer = short | {"steps": [*short["steps"], {"source": "agent", "message": "Done"}]}
    sessions, _ = read_log_bytes(encode_jsonl(short, longer, short | {"session_id": "another run"}))
    first, second, third = (session.turns[0].origin for session in sessions)
    assert first == second != third


def test_calls_with_one_id_get_their_results_in_order():
    (trajectory,), (second,) = build_atif_trajectory(output="first"), build_atif_trajectory(output="second")
    step, second_step = trajectory["steps"][-1], second["steps"][-1]
    step["tool_calls"] += second_step["tool_calls"]
    step["observation"]["results"] += second_step["observation"]["results"]
    assert [call.output for call in list_calls(read_session(trajectory))] == ["first", "second"]
