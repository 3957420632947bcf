import random

from graphsvc.domain.id_inheritance import IdAssignment, assign_ids


def inherit_ids(computed, stored, min_share=0.0):
    """Both map an id to its items of evidence."""
    overlaps = {(new, old): len({*computed[new]} & {*stored[old]}) for new in computed for old in stored}
    return assign_ids(computed, {old: len(items) for old, items in stored.items()}, overlaps, min_share)


def test_group_keeps_its_id_when_evidence_arrives():
    assignment = inherit_ids({"new": {1, 2, 3}, "other": {9}}, {"old": {1, 2}, "deleted": {7}})
    assert assignment == IdAssignment({"new": "old", "other": "other"}, {})


def test_merged_group_takes_the_larger_id_and_the_other_redirects():
    assignment = inherit_ids({"merged": {1, 2, 3}}, {"small": {3}, "large": {1, 2}})
    assert assignment == IdAssignment({"merged": "large"}, {"small": "large"})


def test_larger_part_of_a_split_keeps_the_id_even_if_the_smaller_has_it_as_content_id():
    ids = inherit_ids({"old": {1}, "large": {2, 3}}, {"old": {1, 2, 3}}).ids
    assert ids["large"] == "old"
    assert ids["old"] not in {"old", "large"}


def test_overlap_below_min_share_is_ignored():
    assert inherit_ids({"new": {1, 9}}, {"old": {1, 2, 3}}, min_share=0.5) == IdAssignment({"new": "new"}, {})


def test_assignment_is_unique_and_independent_of_order():
    generator = random.Random(7)
    for _ in range(100):
        computed, stored = (
            {name: generator.sample(range(12), 3) for name in generator.sample("abcdefg", 4)} for _ in range(2)
        )
        assignment = inherit_ids(computed, stored)
        ids = set(assignment.ids.values())
        assert len(ids) == len(computed)
        assert ids.isdisjoint(assignment.redirects)
        assert ids.issuperset(assignment.redirects.values())
        assert assignment == inherit_ids(dict(reversed(computed.items())), dict(reversed(stored.items())))
