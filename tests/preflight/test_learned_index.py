from msgspec.structs import replace

from graphsvc.analysis.shell.splitting import split_line
from graphsvc.pitfalls.models import Scope, apply_mute
from graphsvc.preflight.learned_index import LearnedIndex
from tests.support.advice import NO_PYTHON, make_daily_sessions
from tests.support.sessions import derive, make_failed_call

CALLER = Scope(project="shop")


def list_served_ids(index):
    """Return the ids of the warnings for a line, of the briefing of a session, and of the briefing for a prompt."""
    matches = index.pitfall_index.predict_failures(split_line("python a.py; zed"), CALLER, None)
    briefings = (
        index.briefing_index.rank_for_session(CALLER),
        index.briefing_index.rank_for_prompt("python zed", CALLER),
    )
    return [sorted(pitfall.id for pitfall in listed) for listed in ([match.pitfall for match in matches], *briefings)]


def test_changes_replace_and_remove_entries_without_modifying_the_previous_index():
    calls = [NO_PYTHON, make_failed_call("zed", "zsh: command not found: zed")]
    first, second = derive(*make_daily_sessions(calls, calls)).pitfalls
    original = LearnedIndex().apply_changes([first, second], {})
    updated = original.apply_changes([replace(first, session_count=3), apply_mute(second, is_muted=True)], {})
    assert list_served_ids(updated) == [[first.id]] * 3
    assert list_served_ids(updated.retain_keys([second.id], None)) == [[]] * 3
    assert list_served_ids(original) == [[first.id, second.id]] * 3
