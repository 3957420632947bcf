import json

import pytest
from msgspec.structs import fields

from graphsvc.domain.sessions import Call, Instructions, Outcome, Session, Turn
from graphsvc.safety import sanitize_session
from graphsvc.safety.truncation import LengthLimit, sanitize_text

TOKEN = "ghp_" + "Zq7" * 12


def sanitize_call(tool="tool", **values):
    session = sanitize_session(Session("s", "agent", (Turn("t", 0, calls=(Call("c", tool, **values),)),)))
    assert sanitize_session(session) == session
    return session.turns[0].calls[0]


def build_with_secrets(struct, **overrides):
    texts = {field.name: TOKEN for field in fields(struct) if "str" in str(field.type)}
    return struct(**texts | overrides)


def test_every_string_field_is_redacted():
    call = build_with_secrets(Call, paths=(TOKEN,), arguments={TOKEN: [{"deep": TOKEN}]})
    read = build_with_secrets(Instructions, commands=(TOKEN,))
    turn = build_with_secrets(Turn, position=0, skills=(TOKEN,), calls=(call,), instructions=(read,))
    session = sanitize_session(build_with_secrets(Session, turns=(turn,), prefix_ids=(TOKEN,)))
    assert "Zq7" not in repr(session)
    assert sanitize_session(session) == session


def test_ids_that_hold_secrets_stay_distinct():
    first, second = (sanitize_session(Session(TOKEN + end, "agent")).id for end in "ab")
    assert first != second


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        ({"password": "open sesame"}, {"password": "REDACTED"}),
        ({"login": {"password": 1234}}, {"login": {"password": "REDACTED"}}),
        ({"headers": {"X-Api-Key": "abcdefgh"}}, {"headers": {"X-Api-Key": "REDACTED"}}),
        ({"name": "DB_PASSWORD", "value": "abc"}, {"name": "DB_PASSWORD", "value": "REDACTED"}),
        ({"argv": ["--password", "abc", "run"]}, {"argv": ["--password", "REDACTED", "run"]}),
        ({"token": "$TOKEN", "max_tokens": 1000000, "page_token": "abcdefgh", "key": "PROJ-1234"}, None),
    ],
)
def test_argument_is_redacted_by_name(arguments, expected):
    assert sanitize_call(arguments=arguments).arguments == (expected or arguments)


def test_shell_output_and_failures_keep_both_ends_and_other_output_its_head():
    output = "start\n" + "filler\n" * 5000 + "end"
    for diagnostic in (
        sanitize_call(command="make", output=output),
        sanitize_call(outcome=Outcome.FAILED, output=output),
    ):
        assert (diagnostic.output[:5], diagnostic.output[-3:], len(diagnostic.output)) == ("start", "end", 2000)
    other = sanitize_call(outcome=Outcome.OK, output=output).output
    assert (other[:5], len(other), "end" in other) == ("start", 600, False)


def test_arguments_are_bounded_in_length_breadth_and_depth():
    deep = {}
    for _ in range(2000):
        deep = {"in": deep}
    assert len(repr(sanitize_call(arguments={"text": "x" * 9999, "list": [1] * 9999, "deep": deep}))) < 2000


@pytest.mark.parametrize("secret", [TOKEN, f'password="{"Zq7 " * 9}"'])
def test_truncation_leaves_no_partial_secret(secret):
    limit = LengthLimit(100, 0.5)
    for before in range(150):
        sanitized = sanitize_text(f"{'.' * before} {secret} {'.' * (150 - before)}", limit)
        assert "Zq" not in sanitized
        assert sanitize_text(sanitized, limit) == sanitized


@pytest.mark.parametrize(
    ("tool", "template"),
    [
        ("mcp__store__put_secret", {"path": "shop/db", "value": "§"}),
        ("mcp__browser__type", {"element": "New password input", "text": "§"}),
        ("mcp__browser__fill", {"selector": "#api-token-input", "value": "§"}),
        ("mcp__http__get", {"auth": ["kim", "§"]}),
        ("mcp__cloud__call", {"credentials": {"user": "kim", "value": "§"}}),
    ],
)
def test_argument_is_redacted_when_its_tool_sibling_or_parent_names_a_secret(tool, template):
    arguments, expected = (
        json.loads(json.dumps(template, ensure_ascii=False).replace("§", value)) for value in ("quince", "REDACTED")
    )
    assert sanitize_call(tool=tool, arguments=arguments).arguments == expected


def test_argument_with_an_ordinary_descriptor_is_unchanged():
    arguments = {"element": "Search box", "text": "password policy"}
    assert sanitize_call(tool="mcp__browser__type", arguments=arguments).arguments == arguments


def test_secret_is_redacted_when_its_indicator_is_in_the_truncated_part():
    entries = "".join(f"  entry{number}: cXVpbmNl\n" for number in range(40))
    text = f"data:\n{entries}kind: Secret\n" + "# comment\n" * 200
    assert "cXVpbmNl" not in sanitize_text(text, LengthLimit(100, 0.5))


def test_truncation_leaves_no_part_of_a_long_private_key():
    kind = "PRIVATE " + "KEY-----\n"
    key = f"-----BEGIN {kind}" + ("Zq7" * 21 + "\n") * 200 + f"-----END {kind}"
    assert "Zq" not in sanitize_text(key, LengthLimit(2000, 0.4))
