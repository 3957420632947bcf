"""Times each reader, with redaction, against decoding the same JSON. A session has one call with 3 KB of output."""

from contextlib import closing
from functools import partial

import orjson

from tests.benchmarks.bench import measure_medians, report
from tests.benchmarks.importing import decode
from tests.support.format_records import (
    LOG_BUILDERS,
    PROMPT,
    build_opencode_export,
    create_opencode_store,
    insert_opencode_session,
)
from tests.support.logs import encode_jsonl, read_log_file

SESSIONS = 1000
OUTPUT = "".join(f"tests/test_menu.py::test_price_{number} PASSED [{number}%]\n" for number in range(64))


def add_id_suffix(records, number):
    data = encode_jsonl(*records).replace(PROMPT[:4].encode(), b"Test %d of" % number)
    for name in (b'"g1', b'"ses_1', b'"resp_', b'"t1', b'"c1', b'"p1'):
        data = data.replace(name, b"%s%d-" % (name, number))
    return data


def decode_rows(database):
    for (data,) in database.execute("SELECT data FROM message UNION ALL SELECT data FROM part"):
        orjson.loads(data)


def compare(name, path, reference):
    assert len(read_log_file(path)[0]) == SESSIONS
    duration, decoding_seconds = measure_medians(partial(read_log_file, path), reference, rounds=3)
    report(f"reading {name}", duration, "decoding its JSON", decoding_seconds)


def run(bench):
    for build_records in LOG_BUILDERS:
        path = bench.scratch / f"{build_records.__name__}.jsonl"
        path.write_bytes(b"".join(add_id_suffix(build_records(output=OUTPUT), number) for number in range(SESSIONS)))
        compare(build_records.__name__.removeprefix("build_").replace("_", " "), path, partial(decode, [path]))
    path = bench.scratch / "opencode.db"
    with closing(create_opencode_store(path)) as database:
        for number in range(SESSIONS):
            insert_opencode_session(database, f"ses_{number}", *build_opencode_export(output=OUTPUT))
        compare("opencode store", path, partial(decode_rows, database))
