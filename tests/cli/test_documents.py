import pytest
from markdown_it import MarkdownIt

from graphsvc.cli.documents import Heading, LogText, Table, format_markdown, print_document

TEXTS = ["a | b", "`x` ``y``", "<img src=x> &amp;", "[a](b) www.example.com @ann", "**a** #", "ends with \\", "[bold]a"]


@pytest.mark.parametrize("text", TEXTS)
def test_log_text_stays_text(text, capsys):
    blocks = [Heading(text), Table(("Name", "Count"), [(LogText(text), "7")])]
    tokens = MarkdownIt("commonmark").enable("table").parse(format_markdown(blocks))
    heading, _, _, name, count = [
        [(child.type, child.content) for child in token.children] for token in tokens if token.type == "inline"
    ]
    assert (heading, name, count) == ([("text", text)], [("code_inline", text)], [("text", "7")])
    print_document(blocks)
    assert capsys.readouterr().out.count(text) == 2


def test_line_breaks_and_terminal_codes_are_neutralized():
    markdown = format_markdown([Table(("Name",), [(LogText("a\n\n# b\x1b[2J"),)])])
    assert markdown.splitlines()[2:] == ["| `a # b\\x1b[2J` |"]
