"""Submits the demo's prepared answers to real distillation jobs, whose verifier checks them like a model's."""

import json
from contextlib import ExitStack

from graphsvc.client import Client
from graphsvc.client.distillation import DistillationResult
from graphsvc.local.demo.answers import answer_pitfalls, answer_preferences, answer_skill
from graphsvc.local.demo.projects import LEDGER

AUTHOR = "the demo's prepared answers"

_JOB_KINDS = (
    ("PREFERENCES", None, answer_preferences),
    ("PITFALLS", LEDGER.name, answer_pitfalls),
    ("SKILL", LEDGER.name, answer_skill),
)


def submit_prepared_answers(client: Client) -> list[DistillationResult]:
    """Answer each waiting job that has a prepared answer. The other jobs are released, for a real agent to answer."""
    results = []
    with ExitStack() as leases:
        for kind, project, answer_job in _JOB_KINDS:
            while job := client.lease_distillation_job(project=project, kind=kind):
                leases.callback(client.release_distillation_job, job["id"])
                if items := answer_job(job["prompt"]):
                    results.append(client.submit_distillation(job["id"], json.dumps({"items": items}), by=AUTHOR))
    return results
