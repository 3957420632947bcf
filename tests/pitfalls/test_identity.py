import pytest
from msgspec.structs import replace

from graphsvc.pitfalls.identity import Overlap, StoredPitfall, identify_pitfalls
from graphsvc.pitfalls.mutes import create_muting, is_muted
from tests.support.advice import NO_PYTHON, make_daily_sessions
from tests.support.sessions import derive


@pytest.fixture(scope="module")
def pitfall():
    return derive(*make_daily_sessions([NO_PYTHON], [NO_PYTHON], [NO_PYTHON])).pitfalls[0]


def test_new_group_inherits_the_id_with_most_evidence_and_the_others_redirect(pitfall):
    orphans = [
        Overlap(pitfall.group, StoredPitfall("small", "a", former_ids=("oldest",)), 1),
        Overlap(pitfall.group, StoredPitfall("large", "b"), 2),
    ]
    [identified] = identify_pitfalls([pitfall], {}, orphans, ())
    assert (identified.id, identified.former_ids) == ("large", ("oldest", "small"))
    [identified] = identify_pitfalls([pitfall], {pitfall.group: StoredPitfall("own", pitfall.group)}, orphans, ())
    assert (identified.id, identified.former_ids) == ("own", ("large", "oldest", "small"))


def test_new_group_does_not_take_an_id_that_another_has_inherited(pitfall):
    assert identify_pitfalls([pitfall], {}, [], ())[0].id == pitfall.id
    assert identify_pitfalls([pitfall], {}, [], {pitfall.id})[0].id != pitfall.id


def test_mute_follows_its_failures_until_a_later_decision(pitfall):
    mute = create_muting(pitfall, pitfall.sightings, 1, is_muted=True)
    regrouped = replace(pitfall, id="new", group="new")
    assert is_muted(regrouped, (), [mute])
    assert not is_muted(replace(regrouped, sightings=pitfall.sightings[:1]), (), [mute])
    unmute = create_muting(regrouped, pitfall.sightings, 2, is_muted=False)
    assert not is_muted(replace(pitfall, id="newest", group="newest"), (), [mute, unmute])
