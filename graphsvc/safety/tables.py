"""Locates secrets by their column's heading, in the tables that Markdown and database clients print."""

import re
from typing import Any

from graphsvc.safety.names import Sensitivity, classify_name
from graphsvc.safety.patterns import CUT, Span
from graphsvc.safety.secret_detection import is_opaque_value, is_secret_like

# Groups: the row of headings, then the other rows.
TABLE = rf"(?m)^([^\n|]*\|[^\n]*)\n[ |:+-]*{CUT}--:? ?[|+]{CUT}[ |:+-]*\r?\n((?:[^\n|]*\|[^\n]*\n?)+)"

_ROW = re.compile(rb"[^\n]+")
_CELL = re.compile(rb"(?:^|\|)[ `]*([^|\r]*)")


def locate_column_values(match: Any) -> list[Span]:
    """Locate the cells under a heading such as `password` or `api_key`, unless they hold a description."""
    sensitivities = [classify_name(cell[1].decode(errors="replace")) for cell in _CELL.finditer(match[1])]
    if max(sensitivities) < Sensitivity.TOKEN:
        return []
    spans = []
    for row in _ROW.finditer(match.string, *match.span(2)):
        for sensitivity, cell in zip(sensitivities, _CELL.finditer(row[0]), strict=False):
            content = cell[1].rstrip(b" `")
            value, start = content.decode(errors="replace"), row.start() + cell.start(1)
            is_password = sensitivity is Sensitivity.PASSWORD and is_opaque_value(value)
            if is_password or (sensitivity >= Sensitivity.TOKEN and is_secret_like(value)):
                spans.append((start, start + len(content)))
    return spans
