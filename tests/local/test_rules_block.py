"""The marked block of rules in an instruction file."""

import pytest

from graphsvc.domain.errors import InvalidInputError
from graphsvc.local.rules_block import BEGIN_MARKER, END_MARKER, RulesBlock


@pytest.mark.parametrize(
    "surrounding_bytes", [(b"", b""), (b"\xef\xbb\xbf# A\r\n", b"\r\nCaf\xe9"), (b"a\n  ", b"\n\n\n")]
)
def test_no_byte_outside_the_block_changes(tmp_path, surrounding_bytes):
    file, link = tmp_path / "AGENTS.md", tmp_path / "CLAUDE.md"
    file.write_bytes(f"{BEGIN_MARKER}\nold\n{END_MARKER}".encode().join(surrounding_bytes))
    link.symlink_to(file)
    RulesBlock(link, ["- new"]).save()
    before, _, rest = file.read_bytes().partition(BEGIN_MARKER.encode())
    inside, _, after = rest.partition(END_MARKER.encode())
    assert ((before, after), b"- new" in inside, b"old" in inside, link.is_symlink()) == (
        surrounding_bytes,
        True,
        False,
        True,
    )


@pytest.mark.parametrize(
    "content", [f"{BEGIN_MARKER}\nmine".encode(), f"{END_MARKER}\n{BEGIN_MARKER}".encode(), "# A".encode("utf-16")]
)
def test_a_file_that_cannot_be_changed_safely_is_refused(tmp_path, content):
    (tmp_path / "AGENTS.md").write_bytes(content)
    with pytest.raises(InvalidInputError, match=r"AGENTS\.md"):
        RulesBlock(tmp_path / "AGENTS.md", ["- new"])
