"""Posts records to `/ingest`."""

import msgspec


def post_lines(tenant, *records):
    """Post `records` as JSON lines, and return the reply, which may list refusals."""
    status, reply = tenant.request("/ingest", b"\n".join(map(msgspec.json.encode, records)))
    assert status == 200, reply
    return reply
