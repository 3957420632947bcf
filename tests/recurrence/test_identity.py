"""Tests which stored id a recomputed cluster inherits, and where the others redirect."""

from graphsvc.recurrence.clustering import compute_clustering
from graphsvc.recurrence.identity import ClusterEvidence, hash_actions, inherit_cluster_ids
from graphsvc.recurrence.models import ClusterKind
from graphsvc.recurrence.outlines import build_session_outline, list_episodes
from tests.support.sessions import derive, make_shipping_session

CHECKS, COMMIT = frozenset({"make lint", "make test"}), frozenset({"git add", "git commit", "git push"})


def assign_cluster_ids(*stored):
    """Return the ids of the check and commit routines, which have the same episodes, and the redirects."""
    state = derive(*map(make_shipping_session, "abc"))
    clusters = compute_clustering(list_episodes(map(build_session_outline, state.by_session)), {}, {}).clusters
    episode_ids = [episode.id for episode in state.episodes]
    evidence = [
        ClusterEvidence(cluster_id, kind, hash_actions(actions), episode_ids[:count], former_ids)
        for cluster_id, kind, actions, count, former_ids in stored
    ]
    renamed, redirects = inherit_cluster_ids(clusters, evidence)
    ids = {frozenset(cluster.required_actions): cluster.id for cluster in renamed}
    return ids[CHECKS], ids[COMMIT], {key: value for key, value in redirects.items() if value}


def test_routines_in_the_same_episodes_inherit_by_their_actions():
    checks = ("checks", ClusterKind.ROUTINE, frozenset({"make test", "make docs"}), 2, ())
    commit = ("commit", ClusterKind.ROUTINE, frozenset({"git commit", "git push"}), 3, ())
    assert assign_cluster_ids(checks, commit) == ("checks", "commit", {})


def test_merged_routine_redirects_with_its_own_former_ids():
    large = ("large", ClusterKind.ROUTINE, CHECKS, 3, ("first",))
    small = ("small", ClusterKind.ROUTINE, frozenset({"make lint"}), 2, ("second",))
    assert assign_cluster_ids(large, small)[::2] == ("large", {"large": ("first", "second", "small")})


def test_dissolved_task_redirects_to_the_routine_with_its_steps():
    checks_id, _, redirects = assign_cluster_ids(("task", ClusterKind.TASK, CHECKS | {"edit files"}, 2, ()))
    assert redirects == {checks_id: ("task",)}
