import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from graphsvc.prompting import EnvelopeFilter, without_envelopes
from graphsvc.prompting.envelopes import MAX_BODY_LENGTH, TAGS

OPEN, CLOSE = "<MEMORY_EXTRACT>", "</MEMORY_EXTRACT>"
FRAGMENTS = [*TAGS, *TAGS.values(), "<", "<MEMORY_", "</GRAPH", "EXTRACT>", '{"ops": []}', "é🙂", "\n", "some words"]


def filter_chunks(chunks, limit=MAX_BODY_LENGTH):
    envelope_filter, visible_parts, bodies = EnvelopeFilter(limit), [], []
    for chunk in chunks:
        text, closed_bodies = envelope_filter.feed(chunk)
        assert len(envelope_filter.held) < limit + len("<GRAPH_OPERATIONS></GRAPH_OPERATIONS>")
        visible_parts.append(text)
        bodies += closed_bodies
    text, closed_bodies = envelope_filter.feed("", last=True)
    return "".join(visible_parts) + text, bodies + closed_bodies


@settings(max_examples=300)
@given(st.lists(st.sampled_from(FRAGMENTS), max_size=12).map("".join), st.sampled_from([0, 11, 30, 1000]))
def test_result_does_not_depend_on_chunk_boundaries(reply, limit):
    expected = EnvelopeFilter(limit).feed(reply, last=True)
    assert filter_chunks(reply, limit) == expected
    for index in range(len(reply) + 1):
        assert filter_chunks([reply[:index], reply[index:]], limit) == expected


@given(st.lists(st.tuples(st.text("a<M_ >/"), st.sampled_from(list(TAGS)), st.text('{}"a<'))))
def test_envelopes_are_removed_even_if_invalid_and_other_text_is_kept(parts):
    reply = "".join(text + tag + body + TAGS[tag] for text, tag, body in parts)
    assert filter_chunks(reply) == ("".join(text for text, _, _ in parts), [body for _, _, body in parts])


@pytest.mark.parametrize("reply", ["a < b", "<MEMORY_EXTRA", "<MEMORY_EXTRACTS>", CLOSE, f'Hi {OPEN}{{"ops": ['])
def test_partial_tag_or_unclosed_envelope_is_passed_through(reply):
    assert filter_chunks(reply) == (reply, [])


def test_text_is_released_as_soon_as_it_cannot_be_a_tag():
    envelope_filter = EnvelopeFilter()
    assert [envelope_filter.feed(chunk)[0] for chunk in ("a <MEM", "O", "!")] == ["a ", "", "<MEMO!"]


def test_oversized_envelope_is_not_buffered_and_a_later_one_is_found():
    chunks = [OPEN + "{", *["x" * 1000] * 1000]
    assert filter_chunks([*chunks, OPEN + "{}" + CLOSE]) == ("".join(chunks), ["{}"])


def test_max_body_length_is_inclusive():
    body = "x" * MAX_BODY_LENGTH
    assert without_envelopes(OPEN + body + CLOSE) == ("", [body])
    assert without_envelopes(OPEN + body + "x" + CLOSE)[1] == []


def test_tag_mentioned_in_prose_is_kept():
    assert filter_chunks(f"I use {OPEN} tags. {OPEN}{{}}{CLOSE}") == (f"I use {OPEN} tags. ", ["{}"])
