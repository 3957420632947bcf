"""Replaces the secrets in a text with `REDACTION_MARKER`, by running every pattern with its locator function."""

from collections.abc import Callable
from functools import cache, partial
from typing import Any, NamedTuple

import re2

from graphsvc.safety import assignments, patterns, positions, tables
from graphsvc.safety.patterns import Span, get_value_span
from graphsvc.safety.unicode import replace_surrogates

REDACTION_MARKER = "REDACTED"
"""One plain word, so that a shell line parses as it did before. It holds nothing that is derived from the secret."""

REDACTION_VERSION = 2
"""Increment it when redaction finds more, so that stored data is redacted again."""

_MARKER_BYTES = REDACTION_MARKER.encode()
_MAX_RESCAN_LENGTH = 100
_MAX_MATCHER_BYTES = 64 << 20

type Locator = Callable[[Any], list[Span]]


class _Rule(NamedTuple):
    pattern: Any
    locate: Locator


def redact(text: str, *, is_file_content: bool = False) -> str:
    """Return `text` with its secrets replaced, or the same object if it has none.

    With `is_file_content`, a line `NAME=two words` is one assignment, not a variable before a shell command.
    """
    try:
        data = text.encode()
    except UnicodeEncodeError:
        return redact(replace_surrogates(text), is_file_content=is_file_content)
    spans = _find_secret_spans(data, is_file_content)
    if not spans:
        return text
    # A replacement can expose another secret, such as one that directly followed the first.
    while spans:
        data = _mask_spans(data, spans)
        spans = _find_secret_spans(data, is_file_content)
    return data.decode(errors="replace")


def contains_redaction_marker(text: str) -> bool:
    return REDACTION_MARKER in text


def _find_secret_spans(data: bytes, is_file_content: bool) -> list[Span]:
    prefilter, rules = _compile_rules()
    secret_spans: list[Span] = []
    for index in prefilter.Match(data) or ():
        pattern, locate = rules[index]
        if locate is assignments.locate_line_value:
            locate = partial(assignments.locate_line_value, is_file_content=is_file_content)
        position = 0
        while match := pattern.search(data, position):
            start, end = get_value_span(match)
            if spans := locate(match):
                secret_spans += (span for span in spans if data[span[0] : span[1]].replace(_MARKER_BYTES, b""))
                position = max(end, *(span[1] for span in spans))
            else:
                # A rejected value may be the name of the next one.
                position = start if end - start < _MAX_RESCAN_LENGTH and start > match.start(0) else end
    secret_spans.sort()
    return secret_spans


def _mask_spans(data: bytes, spans: list[Span]) -> bytes:
    """Replace each of the sorted `spans` with the marker. Overlapping spans share one marker."""
    parts: list[bytes] = []
    masked_end = 0
    for start, end in spans:
        if start >= masked_end:
            parts += data[masked_end:start], _MARKER_BYTES
        masked_end = max(masked_end, end)
    return b"".join([*parts, data[masked_end:]])


def _locate_match(match: Any) -> list[Span]:
    return [get_value_span(match)]


@cache
def _compile_rules() -> tuple[Any, list[_Rule]]:
    """Return the prefilter and the rules. One pass of the prefilter gives the indexes of the rules that can match."""
    options = re2.Options()
    options.encoding = re2.Options.Encoding.LATIN1
    options.max_mem = _MAX_MATCHER_BYTES
    prefilter = re2.Set.SearchSet(options)
    locators: list[tuple[tuple[str, ...], Locator]] = [
        ((*patterns.VENDOR_TOKENS.values(), *patterns.PRIVATE_KEYS), _locate_match),
        (positions.POSITIONS, positions.locate_positional_value),
        ((positions.SECRET_STORE_COMMAND,), positions.locate_stored_pairs),
        ((positions.KUBERNETES_DATA,), positions.locate_kubernetes_data),
        ((tables.TABLE,), tables.locate_column_values),
        (assignments.ASSIGNMENTS, assignments.locate_assigned_value),
        (assignments.LITERALS, assignments.locate_literal_value),
        ((assignments.CONFIGURATION_LINE,), assignments.locate_line_value),
        ((assignments.QUOTED_ASSIGNMENT,), assignments.locate_quoted_assignment),
        ((assignments.LIST,), assignments.locate_list_items),
        ((assignments.ENVIRONMENT_VARIABLE,), assignments.locate_generated_variable),
        (assignments.SENTENCES, assignments.locate_sentence_value),
        ((assignments.TRAILING_NOUN,), assignments.locate_leading_value),
        ((assignments.CREDENTIAL_PAIR,), assignments.locate_paired_password),
    ]
    rules = []
    for sources, locate in locators:
        for source in sources:
            prefilter.Add(patterns.get_prefilter_pattern(source).encode())
            rules.append(_Rule(re2.compile(source.encode(), options), locate))
    prefilter.Compile()
    return prefilter, rules
