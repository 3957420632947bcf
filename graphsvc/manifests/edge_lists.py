"""Parses a CSV or JSON list of dependency edges, as people and spreadsheets write them."""

import csv
import io
import re
import unicodedata
from collections.abc import Iterator
from itertools import product
from typing import NamedTuple

from charset_normalizer import from_bytes

from graphsvc.domain.declarations import DeclaredEdge, DeclaredEntity
from graphsvc.domain.entities import EntityKind
from graphsvc.domain.sessions import MAX_NAME_LENGTH
from graphsvc.manifests.files import ManifestError
from graphsvc.manifests.located_documents import LocatedString, parse_json

_SEPARATORS = ",;\t|"
_DEPENDENT_COLUMNS = {"dependent", "dependant", "consumer", "client", "caller"}
_USED_BY_COLUMNS = {"dependents", "dependants", "consumers", "clients", "callers", "usedby", "requiredby", "neededby"}
_USED_BY_COLUMNS |= {"calledby", "consumedby", "dependedonby"}
_DEPENDENCY_COLUMNS = {
    "dependson",
    "dependency",
    "dependencies",
    "needs",
    "requires",
    "uses",
    "calls",
    "provider",
    "prerequisite",
}
_SUBJECT_COLUMNS = {"service", "name", "entity", "component", "package", "app", "application", "system", "module"}
_UNDIRECTED_COLUMNS = {"source", "target", "from", "to", "src", "dst", "parent", "child", "upstream", "downstream"}
_COMMENT_ROW = re.compile(r"#(?!N/A$|[A-Z/0]+[!?]$|\d+$).|sep=")
_MAX_TITLE_ROWS = 20
_UNAMBIGUOUS_HEADER = re.compile("depend|need|require|uses", re.I)
_EMPTY_VALUE = re.compile(
    r"[\W_]*+(?:n[/.]?a|nan|none|null|nil|tbd|unknown|not applicable|no dep\w*|set\(\))?[\W_]*", re.I
)
_LIST_LITERAL = re.compile(r"\[(.*)\]|\{(.*)\}|c?\((\s*['\"].*)\)", re.S)
_FORMULA_ERROR = re.compile(r"#(?:REF!|VALUE!|NAME\?|DIV/0!|SPILL!)")
_DIRECTION_HINT = "Name the columns `dependent` and `depends_on`, or say which is the dependent with"


type _ColumnPair = tuple[int, int]
"""The column indexes of a dependent and of its dependency."""


class _Row(NamedTuple):
    line: int
    cells: list[str]


def parse_edge_list(
    data: bytes, file_name: str, *, dependent_first: bool | None = None
) -> tuple[tuple[DeclaredEntity, ...], tuple[DeclaredEdge, ...]]:
    """Return the entities and distinct edges in `data`. Raises ManifestError with the line of the first invalid row.

    `dependent_first` gives the direction of the edges if the header does not.
    """
    indexes: dict[str, int] = {}
    evidence_by_edge: dict[tuple[int, int], str] = {}
    for line, *names in _iter_edges(_parse_rows(data, file_name), file_name, dependent_first):
        source, target = (indexes.setdefault(name, len(indexes)) for name in names)
        evidence_by_edge.setdefault((source, target), f"{file_name}:{line}")
    entities = tuple(DeclaredEntity(EntityKind.OTHER, name) for name in indexes)
    return entities, tuple(
        (source, target, evidence) for (source, target), evidence in evidence_by_edge.items() if source != target
    )


def _parse_rows(data: bytes, file_name: str) -> list[_Row]:
    """Return the non-empty rows of a CSV or JSON file, with the whitespace in each cell normalized."""
    decoded = from_bytes(data, cp_isolation=["utf_8", "utf_16", "cp1252"], threshold=1).best()
    # A tool that adds a byte order mark to a file that has one leaves a second mark in the text.
    if decoded is None or "\0" in (text := str(decoded).lstrip("\ufeff")):
        raise ManifestError(file_name, 1, "not text. Save it as CSV or JSON, in UTF-8")
    is_json = file_name.lower().endswith(".json") or text.lstrip().startswith(("[", "{"))
    rows = _parse_json_rows(text, file_name) if is_json else _parse_csv_rows(text, file_name)
    return [
        _Row(line, [re.sub(r"[^\S\n]+", " ", cell.strip()) for cell in cells])
        for line, cells in rows
        if "".join(cells).strip()
    ]


def _parse_csv_rows(text: str, file_name: str) -> list[_Row]:
    """Parse `text` with the separator that gives a known header, or else the most multi-column rows."""

    def parse_with_separator(separator: str) -> list[_Row]:
        reader = csv.reader(io.StringIO(text, newline=None), delimiter=separator, skipinitialspace=True)
        try:
            return [_Row(reader.line_num, cells) for cells in reader if cells and not _COMMENT_ROW.match(cells[0])]
        except csv.Error as error:
            raise ManifestError(file_name, reader.line_num, str(error)) from None

    def score_rows(rows: list[_Row]) -> tuple[bool, int]:
        has_header = any(_find_column_pairs(row.cells) for row in rows[:_MAX_TITLE_ROWS])
        return has_header, sum(len(row.cells) > 1 for row in rows)

    rows = max(map(parse_with_separator, _SEPARATORS), key=score_rows)
    if unclosed_row := next((row for row in rows if text.count('"') % 2 and "\n" in "".join(row.cells)), None):
        raise ManifestError(
            file_name, unclosed_row.line - "".join(unclosed_row.cells).rstrip().count("\n"), "a quote is not closed"
        )
    return rows


def _parse_json_rows(text: str, file_name: str) -> list[_Row]:
    """Convert a list of records, or an object such as `{"api": ["db"]}`, to a header row followed by data rows."""
    document = parse_json(text, file_name)
    if isinstance(document, dict):
        lists = [
            value for key, value in document.items() if _normalize_header(key) in ("edges", "links", "dependencies")
        ]
        document = lists[0] if lists else document
    if isinstance(document, dict):
        document = [{"dependent": key, "depends_on": value} for key, value in document.items()]
    if not isinstance(document, list) or not all(isinstance(item, list | dict) for item in document):
        raise ManifestError(file_name, 1, 'expected a list such as [{"dependent": "api", "depends_on": "db"}]')
    header = list(dict.fromkeys(_normalize_header(key) for item in document if isinstance(item, dict) for key in item))
    edge_columns = {column for pair in _find_column_pairs(header) for column in pair} or range(len(header))
    rows = [_Row(1, header if document else ["dependent", "depends_on"])]
    for item in document:
        fields = {_normalize_header(key): value for key, value in item.items()} if isinstance(item, dict) else None
        values = (
            item
            if fields is None
            else [fields.get(key) if index in edge_columns else None for index, key in enumerate(header)]
        )
        line = next((value.line for value in values if isinstance(value, LocatedString)), rows[-1].line)
        rows.append(_Row(line, [_format_cell(value, file_name, line) for value in values]))
    return rows


def _format_cell(value: object, file_name: str, line: int) -> str:
    if isinstance(value, dict | bool):
        raise ManifestError(file_name, line, "expected a name or a list of names")
    if isinstance(value, list):
        return ",".join(_format_cell(item, file_name, line) for item in value)
    return "" if value is None else str(value)


def _iter_edges(rows: list[_Row], file_name: str, dependent_first: bool | None) -> Iterator[tuple[int, str, str]]:
    """Yield the line number, dependent and dependency of each edge."""
    header_index, column_pairs = _detect_layout(rows, file_name, dependent_first)
    for line, cells in rows[header_index + 1 :]:
        if header_index >= 0 and list(map(_normalize_header, cells)) == list(
            map(_normalize_header, rows[header_index].cells)
        ):
            continue
        if header_index >= 0 and any(cells[len(rows[header_index].cells) :]):
            raise ManifestError(file_name, line, "more cells than the header has. Put several names in one quoted cell")
        for column_pair in column_pairs:
            sources, targets = (
                _split_names("".join(cells[column : column + 1]), file_name, line) for column in column_pair
            )
            is_used_by_column = (
                header_index >= 0 and _get_column_name(rows[header_index].cells[column_pair[0]]) in _USED_BY_COLUMNS
            )
            if targets and not sources and not is_used_by_column:
                raise ManifestError(file_name, line, "the dependent is missing. Fill it in on every row")
            if sources and not targets and is_used_by_column:
                raise ManifestError(file_name, line, "the dependency is missing. Fill it in on every row")
            yield from ((line, source, target) for source in sources for target in targets)


def _detect_layout(rows: list[_Row], file_name: str, dependent_first: bool | None) -> tuple[int, list[_ColumnPair]]:
    """Return the index of the row before the first data row (-1 if there is none), and the columns that give edges."""
    wide_rows = [(index, row) for index, row in enumerate(rows) if sum(map(bool, row.cells)) > 1]
    if not wide_rows:
        raise ManifestError(file_name, 1, "no row has two columns. Start with the header `dependent,depends_on`")
    for index, row in wide_rows[:_MAX_TITLE_ROWS]:
        # Further down, `client,app` is more likely an edge than a header.
        column_pairs = _find_column_pairs(row.cells)
        if column_pairs and (index == wide_rows[0][0] or _UNAMBIGUOUS_HEADER.search(" ".join(row.cells))):
            return index, column_pairs
    index, row = wide_rows[0]
    undirected = [column for column, cell in enumerate(row.cells) if _normalize_header(cell) in _UNDIRECTED_COLUMNS]
    columns = undirected if len(undirected) == 2 else [column for column, cell in enumerate(row.cells) if cell]
    if len(columns) > 2:
        raise ManifestError(
            file_name, row.line, "cannot tell which columns to read. Name two `dependent` and `depends_on`"
        )
    first, second = columns
    if dependent_first is None:
        question = f"cannot tell whether `{row.cells[first]}` depends on `{row.cells[second]}` or the reverse"
        raise ManifestError(
            file_name, row.line, f"{question}. {_DIRECTION_HINT} --dependent first or --dependent second"
        )
    return index if len(undirected) == 2 else index - 1, [(first, second) if dependent_first else (second, first)]


def _find_column_pairs(cells: list[str]) -> list[_ColumnPair]:
    """Return an empty list unless `cells` is a header that gives the direction of the edges."""
    column_names = list(map(_get_column_name, cells))
    dependents, used_by, dependencies, subjects = (
        [index for index, column_name in enumerate(column_names) if column_name in names]
        for names in (_DEPENDENT_COLUMNS, _USED_BY_COLUMNS, _DEPENDENCY_COLUMNS, _SUBJECT_COLUMNS | _UNDIRECTED_COLUMNS)
    )
    subject = subjects[:1]
    # Beside `dependent` or `provider`, a column such as `system` only describes the edge.
    names_both_ends = {"dependent", "dependant", "provider"}.intersection(column_names) and dependents and dependencies
    if subject and not names_both_ends:
        return [*product(subject, dependencies), *product(dependents + used_by, subject)]
    if dependents and dependencies:
        return [*product(dependents[:1], dependencies), *product(used_by, dependents[:1])]
    return list(product(used_by, dependencies))


def _get_column_name(cell: str) -> str:
    """Remove the number of a repeated column, as in `Dependency 2` or `depends_on.1`, and a remark in parentheses."""
    return _normalize_header(re.sub(r"\([^()]*\)$", "", cell)).rstrip("0123456789")


def _normalize_header(cell: str) -> str:
    return re.sub(r"[\W_]", "", cell.casefold())


def _split_names(cell: str, file_name: str, line: int) -> list[str]:
    """Return the entity names in `cell`, omitting placeholders such as `N/A`."""
    if literal := _LIST_LITERAL.fullmatch(cell):
        cell = re.sub("['\"]", ",", literal[literal.lastindex or 0])
    parts = (re.sub(r"^[-*•] ", "", part.strip()) for part in re.split(r"[,;|\n]", unicodedata.normalize("NFC", cell)))
    names = [part for part in parts if not _EMPTY_VALUE.fullmatch(part)]
    for name in names:
        if len(name) > MAX_NAME_LENGTH or not name.isprintable():
            raise ManifestError(file_name, line, f"a name must be 1 to {MAX_NAME_LENGTH} printable characters")
        if _FORMULA_ERROR.fullmatch(name):
            raise ManifestError(file_name, line, f"the cell holds the formula error {name}")
        if any(name.count(opening) != name.count(closing) for opening, closing in ("()", "[]", "{}")):
            raise ManifestError(file_name, line, "a name has an unmatched bracket. Remove remarks from the cell")
    return names
