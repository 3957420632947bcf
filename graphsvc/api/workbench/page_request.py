"""The validated parameters of a request for a page: its project, its period and its page number."""

import re
from collections.abc import Callable, Mapping, Sequence
from datetime import UTC, datetime
from functools import cached_property
from typing import NamedTuple

from msgspec.structs import replace

from graphsvc.domain.errors import InvalidInputError, NotFoundError
from graphsvc.domain.history_filter import HistoryFilter, create_history_filter, parse_period
from graphsvc.pipeline.tenant import Tenant

ROWS_PER_PAGE = 50

type TemplateContext = dict[str, object]


class Page[T](NamedTuple):
    rows: Sequence[T]
    has_next: bool


class PageRequest:
    """`params` has the query parameters and the path parameters."""

    def __init__(self, tenant: Tenant, params: Mapping[str, str]) -> None:
        self.tenant, self.params = tenant, params

    @cached_property
    def period(self) -> HistoryFilter:
        """Dates are in UTC, as the pages show them."""
        bounds = parse_period(self.params.get("since"), self.params.get("until"), datetime.now(UTC), UTC)
        return create_history_filter(None, *bounds)

    @cached_property
    def history(self) -> HistoryFilter:
        """The period and the project. Raises `NotFoundError` for an unknown project."""
        project = self.params.get("project") or None
        if project and not self.tenant.is_known_project(project):
            raise NotFoundError(f"There is no project named {project[:200]!r}. Choose another project above.")
        return replace(self.period, project=self.tenant.resolve_project_name(project))

    @property
    def project(self) -> str | None:
        return self.history.project

    @property
    def page_number(self) -> int:
        text = self.params.get("page") or "1"
        if not re.fullmatch(r"[1-9][0-9]{0,5}", text):
            raise InvalidInputError(f"`page` must be a number from 1 to 999,999, got {text[:20]!r}.")
        return int(text)

    def fetch_page[T](
        self, fetch_rows: Callable[[int, int], Sequence[T]], size: int = ROWS_PER_PAGE, *, may_be_empty: bool = False
    ) -> Page[T]:
        """Call `fetch_rows(limit, offset)` for the requested page, with one extra row to detect a next page.

        A page that shows several lists passes `may_be_empty`, and calls `check_page_exists` itself."""
        rows = fetch_rows(size + 1, (self.page_number - 1) * size)
        if not may_be_empty:
            self.check_page_exists(rows)
        return Page(rows[:size], len(rows) > size)

    def check_page_exists(self, *row_lists: Sequence[object]) -> None:
        """Raise `NotFoundError` if all of `row_lists` are empty, unless this is the first page."""
        if self.page_number > 1 and not any(row_lists):
            raise NotFoundError(f"Page {self.page_number:,} is past the end of this list.")


def require_found[T](value: T | None, noun: str) -> T:
    if value is None:
        raise NotFoundError(f"No {noun} has that id. It may have changed as new logs arrived, or have been forgotten.")
    return value
