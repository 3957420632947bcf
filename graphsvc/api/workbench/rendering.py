"""Renders Jinja templates to HTML. Values are escaped, and the Content Security Policy allows only our own scripts."""

import re
from datetime import UTC, datetime

import jinja2
from markupsafe import Markup
from starlette.responses import HTMLResponse

from graphsvc.api.workbench.charts import format_trend_points, list_weekly_runs
from graphsvc.api.workbench.markdown import render_code_spans, render_markdown
from graphsvc.api.workbench.usage_charts import compute_axis_maximum
from graphsvc.domain.display import escape_control_characters, format_dollars, format_duration
from graphsvc.pitfalls.messages import format_cause, format_fix, format_subject
from graphsvc.rules.evidence import select_quoted_mentions
from graphsvc.rules.evidence_notes import describe_evidence
from graphsvc.skills.models import hash_files
from graphsvc.skills.versions import diff_files

SECURITY_HEADERS = {
    "Content-Security-Policy": "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "
    "connect-src 'self'; form-action 'self'; frame-ancestors 'none'; base-uri 'none'",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
    "Cache-Control": "no-store",
}

_EMPHASIS_MARKER = re.compile(r"(?<!\S)(?:#{1,6} |\*\*(?=\w))|(?<=[\w:])\*\*(?!\S)")
_PARTIAL_WORD = re.compile(r"\s\S{0,20}…$")


def render_template(template: str, status: int = 200, /, **values: object) -> HTMLResponse:
    text = _environment.get_template(f"{template}.html").render(values)
    return HTMLResponse(escape_control_characters(text), status, SECURITY_HEADERS)


def _convert_to_utc(timestamp: datetime | float) -> datetime:
    return timestamp.astimezone(UTC) if isinstance(timestamp, datetime) else datetime.fromtimestamp(timestamp, UTC)


def _format_date(timestamp: datetime | float | None) -> str:
    return f"{_convert_to_utc(timestamp):%d %b %Y}".lstrip("0") if timestamp else "undated"


def _format_time(timestamp: datetime | float | None) -> str:
    return f"{_format_date(timestamp)}, {_convert_to_utc(timestamp):%H:%M} UTC" if timestamp else "undated"


def _format_compact_number(count: float) -> str:
    for unit, suffix in ((10**9, "B"), (10**6, "M"), (10**3, "k")):
        if count >= unit * 0.9995:
            return f"{count / unit:.3g}{suffix}"
    return f"{count:.0f}"


def _format_caption(text: str) -> Markup:
    """Render a node's caption without the partial word at which it was truncated, and without Markdown emphasis."""
    return render_code_spans(_EMPHASIS_MARKER.sub("", _PARTIAL_WORD.sub("…", text)))


_environment = jinja2.Environment(
    loader=jinja2.PackageLoader(__package__), autoescape=True, auto_reload=False, trim_blocks=True, lstrip_blocks=True
)
_environment.filters |= {
    "code": render_code_spans,
    "markdown": render_markdown,
    "caption": _format_caption,
    "clock_time": lambda timestamp: f"{_convert_to_utc(timestamp):%H:%M}" if timestamp else "",
    "time": _format_time,
    "iso_date": lambda timestamp: _convert_to_utc(timestamp).date().isoformat(),
    "compact": _format_compact_number,
    "axis_maximum": compute_axis_maximum,
    "quoted_mentions": lambda rule: select_quoted_mentions(rule.mentions),
    "evidence_notes": describe_evidence,
    "milliseconds": lambda timestamp: round(1000 * _convert_to_utc(timestamp).timestamp()) if timestamp else 0,
    "dollars": format_dollars,
    "date": _format_date,
    "duration": format_duration,
    "number": lambda count: f"{count:,.0f}",
    "percent": lambda ratio: "-" if ratio is None else f"{ratio:.0%}",
    "pluralize": lambda count, noun: f"{count:,} {noun}{'s' * (count != 1)}",
    "hash": hash_files,
    "diff": diff_files,
    "subject": format_subject,
    "cause": format_cause,
    "fix": format_fix,
    "weekly_runs": list_weekly_runs,
    "trend_points": format_trend_points,
}
