"""Corrupts a valid answer of each kind. Each item must be accepted, or rejected with a one-line reason."""

import json

import msgspec
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from graphsvc.distillation.answers import parse_answer
from graphsvc.domain.errors import InvalidInputError
from tests.distillation import test_advice_verifier as advice
from tests.distillation import test_preference_verifier as preferences
from tests.distillation import test_skill_verifier as skills
from tests.support.distillation import build_advice_item, build_skill_item
from tests.support.logs import iter_slots

FRAGMENTS = [*"\"'`\\(){}[]|&;<>$@*?\0\n é\ud83d", "<a>", "$(", "cd ", "never ", "run ", "http://", "cachectl warm"]
FRAGMENT_RUNS = st.lists(st.sampled_from(FRAGMENTS), min_size=1, max_size=4).map("".join)
TEXTS = FRAGMENT_RUNS | FRAGMENT_RUNS.map(lambda unit: f"`{unit * (190 // len(unit))}`")


@pytest.mark.parametrize(
    ("verify", "item"),
    [
        (skills.verify, build_skill_item()),
        (advice.verify, build_advice_item(advice.GROUP_ID)),
        (preferences.verify, preferences.build_item(preferences.FIRST, preferences.SECOND)),
    ],
)
def test_a_corrupted_item_is_accepted_or_has_a_reason(verify, item):
    reasons = []

    @settings(max_examples=40)
    @given(st.data())
    def check_replacement(data):
        corrupted = json.loads(json.dumps(item))
        slots = list(iter_slots(corrupted))
        container, key = slots[data.draw(st.integers(0, len(slots) - 1))]
        container[key] = data.draw(TEXTS | st.sampled_from([None, [], {}, "", 10**30, float("inf")]))
        verification = verify(corrupted)
        assert verification.accepted_count + len(verification.rejected) == 1
        assert msgspec.json.encode(verification)
        reasons.extend(rejected.reason for rejected in verification.rejected)

    check_replacement()
    assert reasons
    assert all(reason and reason.isprintable() for reason in reasons)


def test_a_syntax_error_names_its_line():
    with pytest.raises(InvalidInputError, match="line 2 column 3"):
        parse_answer('{"items": [\n  oops]}')


def test_a_suggested_command_keeps_its_placeholder():
    steps = [{"text": "Stage it.", "command": "shipctl stage --release <version> > log"}]
    assert "`shipctl stage --release <version> > log` succeeded in no run" in skills.get_reason(build_skill_item(steps))
