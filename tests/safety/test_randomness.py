import string
from random import Random

import pytest

from graphsvc.safety import contains_random_value


@pytest.mark.parametrize(
    ("alphabet", "length", "min_ratio"),
    [
        (string.ascii_letters + string.digits, 12, 0.8),
        (string.ascii_letters + string.digits, 32, 0.97),
        (string.ascii_lowercase + string.digits, 24, 0.75),
        ("0123456789abcdef", 32, 1),
    ],
)
def test_generated_values_are_detected(alphabet, length, min_ratio):
    generator = Random(1)
    values = ["".join(generator.choices(alphabet, k=length)) for _ in range(200)]
    assert sum(contains_random_value(f"deploy --with={value} app") for value in values) >= min_ratio * len(values)


@pytest.mark.parametrize(
    "text",
    [
        "docker run -p 5432:5432 postgres:16.2-alpine3.19",
        "npm run test:e2e -- i18nUtils.spec.ts",
        "go test -run TestHTTP2ServerHandlesTLS13 ./...",
        "cargo build --target x86_64-unknown-linux-gnu",
        "git show 3f9a1c2e7b4d",
        "docker pull app@sha256:" + "0a1b2c3d" * 8,
        "tar czf backup-20240131T120000Z.tgz getElementById",
    ],
)
def test_identifiers_and_versions_are_not_random(text):
    assert not contains_random_value(text)
