import random
from statistics import median_low

from graphsvc.domain.episodes import Verdict
from graphsvc.recurrence.models import RunMeasurement
from graphsvc.recurrence.totals import RunTotals, compute_totals
from tests.support.sessions import DAY, MONDAY


def generate_runs(generator, session_id):
    return [
        RunMeasurement(
            cluster_id="cluster",
            session_id=session_id,
            project=generator.choice(["shop", "blog"]),
            started_at=generator.choice([None, MONDAY + generator.randrange(40) * DAY]),
            verdict=generator.choice(list(Verdict)),
            seconds=generator.uniform(0, 90),
            tokens=generator.randrange(500),
            dollars=generator.random(),
            unpriced_tokens=generator.randrange(5),
            avoidable_seconds=generator.choice([0, 0, 6, 12, 30, 90]),
            avoidable_calls=generator.randrange(3),
            avoidable_tokens=generator.randrange(50),
        )
        for _ in range(generator.randrange(4))
    ]


def test_replacing_the_runs_of_sessions_gives_the_totals_of_the_final_runs():
    generator, totals, runs_by_root = random.Random(3), RunTotals(), {}
    for _ in range(200):
        root_id = generator.choice("abcdefgh")
        old_runs, runs_by_root[root_id] = runs_by_root.get(root_id, []), generate_runs(generator, root_id)
        if totals.replace_runs(old_runs, runs_by_root[root_id]):
            totals.first_seen = totals.last_seen = None
            totals.extend_period(run for runs in runs_by_root.values() for run in runs)
        assert totals == compute_totals(runs_by_root.values())["cluster"]
        savings = [run.avoidable_seconds for runs in runs_by_root.values() for run in runs if run.avoidable_seconds]
        if len(savings) > 1:
            assert totals.compute_statistics().avoidable_minutes == round(median_low(savings) * len(savings) / 60, 2)
