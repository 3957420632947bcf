"""Gives each pitfall an id that lasts as evidence arrives, and records the ids that redirect to it."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping

from msgspec import Struct
from msgspec.structs import replace

from graphsvc.domain.id_inheritance import assign_ids
from graphsvc.domain.ids import compute_content_id
from graphsvc.pitfalls.models import Pitfall


class StoredPitfall(Struct, frozen=True):
    """The properties of a `Pitfall` node that identify it. One from before graph format 3 has only `id`."""

    id: str
    group: str | None = None
    action: str | None = None
    former_ids: tuple[str, ...] | None = None
    advice_digest: str | None = None


class Overlap(Struct, frozen=True):
    """`overlap` sightings of the computed pitfall of `group` are also sightings of the stored `pitfall`."""

    group: str
    pitfall: StoredPitfall
    overlap: int


def identify_pitfalls(
    pitfalls: Iterable[Pitfall],
    stored_by_group: Mapping[str, StoredPitfall],
    orphans: Collection[Overlap],
    used_ids: Collection[str],
) -> list[Pitfall]:
    """Return `pitfalls`, which have ids from their content, with their lasting ids.

    A pitfall keeps the id that its group has. Otherwise it inherits from `orphans`, whose groups are no longer
    pitfalls. An orphan that no pitfall inherits from redirects to the one that has most of its evidence. `used_ids`
    are the ids of `pitfalls` that a stored node has.
    """
    by_group = {pitfall.group: pitfall for pitfall in pitfalls}
    overlaps = {
        # A pitfall's own id is preferred, since a mute from an export can name it.
        (item.group, item.pitfall.id): 2 * item.overlap + (by_group[item.group].id == item.pitfall.id)
        for item in orphans
    }
    orphan_ids = {item.pitfall.id: (item.pitfall.id, *(item.pitfall.former_ids or ())) for item in orphans}
    new_overlaps = {pair: overlap for pair, overlap in overlaps.items() if pair[0] not in stored_by_group}
    new_groups = {group for group, _ in new_overlaps}
    assignment = assign_ids(new_groups, dict.fromkeys(orphan_ids, 1), new_overlaps)
    ids = {group: pitfall_id for group, pitfall_id in assignment.ids.items() if (group, pitfall_id) in overlaps}
    heirs = {orphan_id: group for (group, orphan_id), _ in sorted(overlaps.items(), key=lambda item: item[::-1])}
    heirs |= {orphan_id: group for group, orphan_id in ids.items()}
    former_ids: dict[str, set[str]] = defaultdict(set)
    for orphan_id, group in heirs.items():
        former_ids[group].update(orphan_ids[orphan_id])

    taken_ids = {*used_ids, *ids.values()}
    identified = []
    for group, pitfall in sorted(by_group.items()):
        if stored := stored_by_group.get(group):
            ids[group] = stored.id
            former_ids[group].update(stored.former_ids or ())
        elif group not in ids:
            ids[group] = compute_content_id(pitfall.id, group) if pitfall.id in taken_ids else pitfall.id
            taken_ids.add(ids[group])
        identified.append(replace(pitfall, id=ids[group], former_ids=tuple(sorted(former_ids[group] - {ids[group]}))))
    return identified
