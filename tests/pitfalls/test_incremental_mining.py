import random
from collections import defaultdict
from contextlib import ExitStack, closing

import pytest
from msgspec.structs import replace

from graphsvc.domain.history_filter import HistoryFilter
from graphsvc.pitfalls import timelines
from graphsvc.pitfalls.mining import SessionEvidence, extract_evidence
from graphsvc.pitfalls.models import PitfallStatus
from graphsvc.pitfalls.prerequisites import find_prerequisites, list_successful_runs, update_runs
from graphsvc.pitfalls.scratch_mining import ScratchMiner, ScratchStore
from graphsvc.pitfalls.statistics import restrict_pitfalls
from graphsvc.pitfalls.summaries import summarize_session
from tests.support.advice import NO_PYTHON
from tests.support.sessions import derive, make_failed_call, make_session, make_turn

BAD_FLAG = make_failed_call("zap build --fast", "error: unknown flag --fast", 2)
SNIPPETS = [
    [NO_PYTHON, "python3 a.py"],
    ["python a.py"],
    [BAD_FLAG, "zap build"],
    ["zap build --fast"],
    [make_failed_call("zap up --eager", "error: the quota of the region is used up"), "zap up"],
    [make_failed_call("zap up", "error: the quota of the region is used up")],
    [make_failed_call("zap up --eager", "error: no seat is free in this pool"), "zap up"],
    [make_failed_call("zap seed", "error: the schema is not migrated yet"), "zap migrate", "zap seed"],
    *([make_failed_call("zap pull", f"error: cannot reach peer: {name}")] for name in ("ant", "bee", "cod", "doe")),
    [make_failed_call("zap pack && zap ship", "error: the archive is malformed beyond repair")],
    ["make lint", "git push"],
    ["zap pull", "zap up"],
]


class CountingStore(ScratchStore):
    byte_count = 0

    def read_blobs(self, keys):
        blobs = super().read_blobs(keys)
        self.byte_count += sum(map(len, blobs.values()))
        return blobs


class History:
    """Mines sessions as they are added, replaced and moved between roots."""

    def __init__(self, store):
        self.miner, self.roots, self.prerequisites = ScratchMiner(store), {}, {}

    def apply(self, *sessions):
        """Each of `sessions` is a root id and the session's episodes."""
        evidence, runs = [], defaultdict(dict)
        for root_id, episodes in sessions:
            session_id = episodes[0].session_id
            if old_root_id := self.roots.get(session_id):
                evidence.append((old_root_id, session_id, SessionEvidence()))
                runs[old_root_id][session_id] = []
            self.roots[session_id] = root_id
            evidence.append((root_id, session_id, extract_evidence(summarize_session(episodes))))
            runs[root_id][session_id] = list_successful_runs(episodes)
        actions = update_runs(self.miner.state, runs)
        self.prerequisites = {key: value for key, value in self.prerequisites.items() if key not in actions}
        self.prerequisites |= find_prerequisites(self.miner.state, actions)
        self.miner.apply_sessions(evidence)
        return [reduction.pitfall for reduction in self.miner.find_pitfalls()]


@pytest.fixture
def create_history():
    with ExitStack() as stack:
        yield lambda: History(stack.enter_context(closing(CountingStore())))


def analyze(day, *calls, root_id=None, name=None, **fields):
    session = make_session(name or f"s{day}", make_turn("", *calls), day=day, **fields)
    root_id = root_id or session.id
    return root_id, [replace(episode, root_id=root_id) for episode in derive(session).episodes]


@pytest.mark.parametrize("seed", range(3))
def test_any_order_and_batching_gives_the_result_of_one_batch(seed, create_history, monkeypatch):
    for name, value in {"MAX_PAGE_ENTRIES": 4, "MAX_INLINE_ENTRIES": 1, "SAMPLE_SIZE": 8}.items():
        monkeypatch.setattr(timelines, name, value)
    generator = random.Random(seed)

    def generate_session(day):
        calls = [call for snippet in generator.sample(SNIPPETS, generator.randint(1, 4)) for call in snippet]
        root_id = f"s{generator.randrange(40)}" if generator.random() < 0.2 else None
        return analyze(day, *calls, root_id=root_id, project=generator.choice(["shop", "shop", "blog"]))

    history, latest = create_history(), {}
    for _ in range(20):
        batch = {day: generate_session(day) for day in generator.sample(range(40), generator.randint(1, 5))}
        latest |= batch
        pitfalls = history.apply(*batch.values())
    rebuilt = create_history()
    assert len(pitfalls) > 2
    assert pitfalls == rebuilt.apply(*latest.values())
    assert history.prerequisites == rebuilt.prerequisites


def test_counts_beyond_the_sample_are_exact(create_history):
    history = create_history()
    failing = [analyze(day, NO_PYTHON, NO_PYTHON, "python3 a.py") for day in range(1, 151)]
    [pitfall] = history.apply(analyze(0, "python a.py"), *failing)
    [predictor] = pitfall.predictors
    assert (pitfall.session_count, pitfall.failure_count, pitfall.success_count) == (150, 300, 1)
    assert (predictor.session_count, predictor.failure_count, predictor.is_faded) == (150, 300, False)
    assert pitfall.first_seen == failing[0][1][0].steps[0].started_at

    period = HistoryFilter(since=failing[10][1][0].started_at, until=failing[30][1][0].started_at)
    [restricted] = restrict_pitfalls(history.miner.state, [pitfall], period)
    assert (restricted.session_count, restricted.failure_count, restricted.success_count) == (20, 40, 0)

    [pitfall] = history.apply(*(analyze(day, "python a.py") for day in range(151, 300)))
    assert (pitfall.status, pitfall.success_count) == (PitfallStatus.FADED, 150)


def test_busy_machine_does_not_displace_the_evidence_of_another(create_history):
    failing = [analyze(day, NO_PYTHON, "python3 a.py", machine="laptop") for day in range(3)]
    working = [analyze(day, "python a.py", machine="server") for day in range(3, 150)]
    [pitfall] = create_history().apply(*failing, *working)
    assert pitfall.status is PitfallStatus.ACTIVE
    assert [scope.machine for scope in pitfall.predictors[0].scopes] == ["laptop"]


def test_new_session_reads_no_more_of_a_longer_history(create_history):
    calls = [NO_PYTHON, "python3 a.py", BAD_FLAG, "zap build", "zap build --fast", "make lint", "git push"]
    sessions = [analyze(day, *calls) for day in range(481)]
    byte_counts = []
    for length in (120, 480):
        history = create_history()
        history.apply(*sessions[:length])
        store = history.miner.state.store
        store.byte_count = 0
        history.apply(sessions[-1])
        byte_counts.append(store.byte_count)
    assert byte_counts[1] < 1.1 * byte_counts[0]
