"""Keeps the id of a cluster, pitfall or proposal when it is computed again from more or less evidence."""

from collections.abc import Collection, Mapping

from msgspec import Struct

from graphsvc.domain.ids import compute_content_id


class IdAssignment(Struct, frozen=True):
    ids: dict[str, str]
    """The id to store, by the content id of each computed group. No two groups get the same id."""
    redirects: dict[str, str]
    """For each stored id that no group inherits, the id of the group that now has most of its evidence."""


def assign_ids(
    content_ids: Collection[str],
    stored_sizes: Mapping[str, int],
    overlaps: Mapping[tuple[str, str], int],
    min_share: float = 0.0,
) -> IdAssignment:
    """Give each computed group the id of the stored group with which it shares most evidence.

    `overlaps` has the evidence shared by each pair of a content id and a stored id.
    Pairs are matched from the largest overlap down. After a split the largest part keeps the id, and after a merge the
    other ids redirect. An overlap below `min_share` of the stored group's size is ignored. A group that inherits
    nothing keeps its content id, unless another group inherited that. The order of items has no effect."""
    ranked_pairs = sorted(
        (-overlap, content_id != stored_id, stored_sizes[stored_id], stored_id, content_id)
        for (content_id, stored_id), overlap in overlaps.items()
        if overlap > 0 and overlap >= min_share * stored_sizes[stored_id]
    )
    ids: dict[str, str] = {}
    assigned_ids: set[str] = set()
    for *_, stored_id, content_id in ranked_pairs:
        if content_id not in ids and stored_id not in assigned_ids:
            ids[content_id] = stored_id
            assigned_ids.add(stored_id)
    for content_id in sorted(set(content_ids).difference(ids)):
        new_id = content_id
        while new_id in assigned_ids:
            new_id = compute_content_id(new_id)
        ids[content_id] = new_id
        assigned_ids.add(new_id)
    redirects: dict[str, str] = {}
    for *_, stored_id, content_id in ranked_pairs:
        if stored_id not in assigned_ids:
            redirects.setdefault(stored_id, ids[content_id])
    return IdAssignment(ids, redirects)
