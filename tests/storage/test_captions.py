import pytest

from graphsvc.domain.entities import Entity, EntityKind
from graphsvc.storage.captions import format_entity_caption, format_event_caption


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("apps/web/src/cart.ts", "cart.ts web/"),
        ("apps/web/auth/__init__.py", "auth/ __init__.py"),
        ("RefundRequestValidator.ts", "Refund Request Validator.ts"),
        ("tests/test_invoice_totals.py", "test_ invoice_ totals.py tests/"),
        ("größe.md", "größe.md"),
        ("/", ""),
    ],
)
def test_an_entity_caption_starts_with_the_specific_part_and_can_wrap(name, expected):
    assert format_entity_caption(Entity(EntityKind.FILE, name)).partition(" ")[2] == expected


@pytest.mark.parametrize("timestamp", [None, 1_766_620_800])
def test_events_with_one_time_and_text_differ_in_the_first_12_characters(timestamp):
    assert len({format_event_caption(timestamp, f"session-{number}", "Ship it")[:12] for number in range(20)}) == 20


def test_files_with_one_name_differ_in_the_first_12_characters():
    files = [
        Entity(EntityKind.FILE, f"{directory}/src/configuration.ts", project)
        for directory in ("apps/web", "apps/admin", "libs/web")
        for project in ("shop", "shopping")
    ]
    assert len({format_entity_caption(file)[:12] for file in files}) == len(files)
