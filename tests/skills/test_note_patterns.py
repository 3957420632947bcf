"""Finding draft proposals in notes."""

from itertools import count

import pytest

from graphsvc.skills.note_patterns import NotePattern, find_draft_proposals
from graphsvc.skills.notes import Note, PromotionSettings
from tests.support.sessions import DAY, MONDAY

_ids = count()


def make_notes(text, note_count=3, **fields):
    return [Note(f"note-{next(_ids):04d}", text, **{"project": "shop"} | fields) for _ in range(note_count)]


def find_steps(notes, newest=None, **settings):
    return [proposal.steps for proposal in find_draft_proposals(notes, {"shop": newest}, PromotionSettings(**settings))]


@pytest.mark.parametrize(
    ("text", "step"),
    [
        ("I ran make test.", "make test"),
        ("i ran make test and it passed", "make test"),
        ("Then I ran `make test && make lint` twice", "make test && make lint"),
        ("I ran go test ./... before pushing", "go test ./..."),
        ("I ran npm run to-json, twice", "npm run to-json"),
        ("I used the profiler to find it", "used profiler"),
        ("Then I restarted the worker (again)", "restarted worker"),
    ],
)
def test_a_leading_phrase_gives_the_verb_and_its_object(text, step):
    assert find_steps(make_notes(text)) == [(step,)]


@pytest.mark.parametrize("text", ["The build is slow", "Yesterday I ran make test", "I ran", "I ran ``", "I like tea"])
def test_any_other_note_is_skipped(text):
    assert find_steps(make_notes(text)) == []


def test_a_pattern_needs_enough_notes_of_one_project():
    assert find_steps(make_notes("I ran make test", 2) + make_notes("I ran make deploy", 2)) == []
    assert find_steps(make_notes("I ran make test", 2) + make_notes("I ran make test", 2, project="blog")) == []
    assert find_steps(make_notes("I ran make test", 2), min_pattern_count=2) == [("make test",)]


def test_the_action_type_comes_before_the_phrase_and_the_phrase_before_tools():
    mixed = [note for name in "abc" for note in make_notes(f"I ran {name}", 1, action_type="release")]
    assert find_steps(mixed) == [("release",)]
    assert find_steps(mixed + make_notes("I ran make dist", action_type="Release")) == [("make dist",)]
    assert find_steps(make_notes("I ran make test", tool_calls=("Bash",)), use_tool_calls_fallback=True) == [
        ("make test",)
    ]


def test_the_first_tool_call_groups_only_with_the_fallback_on():
    calls = make_notes("Done", tool_calls=("calendar.create", "mail.send"))
    assert find_steps(calls) == []
    assert find_steps(calls, use_tool_calls_fallback=True) == [("calendar.create",)]


def test_assistant_text_is_ignored_by_default_but_its_tool_calls_count():
    assistant_notes = make_notes("I ran make test", role="assistant", tool_calls=("search",))
    assert find_steps(assistant_notes) == []
    assert find_steps(assistant_notes, promote_assistant_content=True) == [("make test",)]
    (proposal,) = find_draft_proposals(assistant_notes, {}, PromotionSettings(use_tool_calls_fallback=True))
    assert (proposal.steps, set(proposal.evidence.values())) == (("search",), {"search"})


@pytest.mark.parametrize(("durability", "expected_count"), [("transient", 0), ("Expired", 0), ("durable", 1)])
def test_a_transient_note_is_never_promoted(durability, expected_count):
    assert len(find_steps(make_notes("I ran make test", durability=durability, action_type="test"))) == expected_count


def test_recency_counts_back_from_the_projects_newest_episode():
    old, later = make_notes("I ran make test", at=MONDAY), MONDAY + 31 * DAY
    assert find_steps(old) == find_steps(old, newest=later, recency_days=31) == [("make test",)]
    assert find_steps(old, newest=later) == find_steps(old + make_notes("Hello", 1, at=later)) == []
    assert find_steps(old + make_notes("Hello", 1, at=later, project="blog")) == [("make test",)]
    assert find_steps(make_notes("I ran make test"), newest=later) == [("make test",)]


def test_a_custom_extractor_replaces_the_default_and_gets_only_promotable_notes():
    class EchoExtractor:
        def extract_patterns(self, notes):
            return [NotePattern("All of it", tuple(note.text for note in notes), tuple(notes))]

    notes = (
        make_notes("I ran a")
        + make_notes("I ran b", durability="transient")
        + make_notes("I ran c", 1, role="assistant")
    )
    (proposal,) = find_draft_proposals(notes, {}, PromotionSettings(), EchoExtractor())
    assert proposal.steps == ("I ran a", "I ran a", "I ran a", "")
