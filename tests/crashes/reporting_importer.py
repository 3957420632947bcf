"""Runs `graphsvc import`, printing each acknowledgement. Batches and tasks are small, so a short history has many."""

import json
from unittest.mock import patch

from graphsvc.cli.main import main
from graphsvc.client import Client

ingest, consolidate = Client.ingest, Client.consolidate


def ingest_and_report(client, lines):
    result = ingest(client, lines)
    assert not result["refused"]
    print("stored", *(record["id"] for record in map(json.loads, lines) if record["type"] == "session"), flush=True)
    return result


def report_and_consolidate(client, **options):
    print("consolidating", flush=True)
    return consolidate(client, **options)


if __name__ == "__main__":
    with (
        patch("graphsvc.local.upload.BATCH_BYTES", 2**14),
        patch("graphsvc.local.workers.TASK_BYTES", 2**14),
        patch.multiple(Client, ingest=ingest_and_report, consolidate=report_and_consolidate),
    ):
        main()
