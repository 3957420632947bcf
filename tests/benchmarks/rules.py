"""Times rule activation and full-text search among 10,000 rules."""

import random
import time

from graphsvc.rules.models import Move, RuleChange, RuleContent
from graphsvc.storage.fact_repository import FactRepository
from tests.benchmarks.bench import measure_medians, report

RULES = 10_000
BY_TOPIC = """MATCH (rule:Rule {tenant: $tenant}) WHERE rule.rank > '' AND rule.status = 'active'
  AND rule.keywords = $topic RETURN rule.id, rule.procedure, rule.priority ORDER BY rule.tenant, rule.rank"""


def run(bench):
    bench.create_tenant()
    generator = random.Random(1)
    words = ["".join(generator.choices("bcdfghklmnprstvaeiou", k=7)) for _ in range(3000)]
    contents = (
        RuleContent(
            " ".join(generator.sample(words, 9)), generator.randrange(100), condition=f"topic={words[number % 500]}"
        )
        for number in range(RULES)
    )
    changes = [RuleChange(f"r{n}", Move.VALIDATE, "bench", time.time(), content=c) for n, c in enumerate(contents)]
    FactRepository(bench.database, bench.tenant).save_statements(*changes)
    bench.query("mutation { consolidate }")

    driver = bench.open_driver()

    def compare(name, document, cypher):
        duration, empty, direct = measure_medians(
            lambda: bench.query(document, word=generator.choice(words[:500])),
            lambda: bench.query("{ __typename }"),
            lambda: cypher(generator.choice(words[:500])),
            rounds=200,
        )
        report(f"{name}, {RULES:,} rules", duration, "an empty query plus its Cypher", empty + direct)

    compare(
        "activateRules",
        "query($word: String) { activateRules(topic: $word) { id text priority } }",
        lambda word: driver.execute_query(BY_TOPIC, tenant=bench.tenant, topic=word),
    )
    compare(
        "searchProcedures",
        "query($word: String!) { searchProcedures(query: $word) { id text score } }",
        lambda word: bench.database.read(
            "rules/search_procedures",
            tenant=bench.tenant,
            words=word,
            search_statuses=["served"],
            project=None,
            limit=5,
        ),
    )
    driver.close()
