"""Parses an answer, and runs a verifier on each of its items independently."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

import msgspec

from graphsvc.distillation.models import RejectedItem, Verification
from graphsvc.domain.errors import InvalidInputError, TooLargeError
from graphsvc.domain.statements import Statement
from graphsvc.logs.decoding import LENIENT_DECODER, encode_json
from graphsvc.safety import redact
from graphsvc.safety.markdown import sanitize_markdown

MAX_ANSWER_LENGTH = 500_000
MAX_ITEMS = 100
MAX_REASON_LENGTH = 4000


class ItemError(Exception):
    """Rejects one item. The message says what is wrong and how to correct it."""


class ErrorCollector:
    """Collects the errors of independent checks, so that one submission shows all that must be corrected."""

    def __init__(self) -> None:
        self.messages: list[str] = []

    @contextmanager
    def collect_error(self) -> Iterator[None]:
        try:
            yield
        except ItemError as error:
            self.messages.append(str(error))

    def raise_errors(self) -> None:
        if self.messages:
            raise ItemError(" Also: ".join(dict.fromkeys(self.messages)))


class Answer[Item](msgspec.Struct):
    items: list[Item]


def parse_answer(answer: str) -> list[msgspec.Raw]:
    """Return the undecoded items of the JSON text `answer`."""
    if len(answer) > MAX_ANSWER_LENGTH:
        raise TooLargeError(f"An answer may have {MAX_ANSWER_LENGTH:,} characters, got {len(answer):,}.")
    try:
        items = msgspec.json.decode(encode_json(LENIENT_DECODER.decode(answer)), type=Answer[msgspec.Raw]).items
    except (ValueError, RecursionError) as error:
        cause = "it is nested too deeply" if isinstance(error, RecursionError) else error
        raise InvalidInputError(f'The answer must be JSON of the form {{"items": [...]}}: {cause}') from None
    if len(items) > MAX_ITEMS:
        raise TooLargeError(f"An answer may have {MAX_ITEMS} items, got {len(items):,}.")
    return items


def verify_items[Item](
    items: Sequence[msgspec.Raw], item_type: type[Item], verify_item: Callable[[Item], Sequence[Statement]]
) -> Verification:
    """Decode each item as `item_type`, and pass it to `verify_item`, which returns statements or raises `ItemError`."""
    statements: list[Statement] = []
    rejected = []
    for index, item in enumerate(items):
        try:
            statements += verify_item(_decode_item(item, item_type))
        except ItemError as error:
            rejected.append(RejectedItem(index, sanitize_markdown(redact(str(error))[:MAX_REASON_LENGTH])))
    return Verification(len(items) - len(rejected), tuple(rejected), tuple(statements))


def _decode_item[Item](item: msgspec.Raw, item_type: type[Item]) -> Item:
    try:
        return msgspec.json.decode(item, type=item_type)
    except msgspec.DecodeError as error:
        reason = str(error).replace("<=", "at most").replace(">=", "at least")
        raise ItemError(f"The item does not match the schema: {reason}.") from None
