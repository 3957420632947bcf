"""Renders a job's prompt from the template file of its kind."""

from collections.abc import Iterable
from functools import cache

import jinja2
import msgspec

from graphsvc.distillation.models import SHORT_ID_LENGTH, JobKind, Verification
from graphsvc.domain.display import JOB_HEADING
from graphsvc.domain.warnings import flatten_text
from graphsvc.safety.injection import is_injected_request

_ENVIRONMENT = jinja2.Environment(
    loader=jinja2.PackageLoader("graphsvc.distillation"),
    autoescape=jinja2.select_autoescape(),
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)


def shorten_id(identifier: str) -> str:
    return identifier[:SHORT_ID_LENGTH]


_ENVIRONMENT.filters["shorten_id"] = shorten_id


def format_log_line(text: str, max_length: int) -> str:
    """Return `text` as one printable line of at most `max_length` characters, or a note if it is a prompt injection."""
    line = flatten_text(text[: 4 * max_length])
    if is_injected_request(line):
        return "(omitted)"
    return line if len(line) <= max_length else f"{line[: max_length - 1]}…"


def take_lines(lines: Iterable[str], max_bytes: int) -> list[str]:
    """Return the leading `lines` that fit in `max_bytes`."""
    taken = []
    for line in lines:
        if (max_bytes := max_bytes - len(line.encode()) - 1) < 0:
            break
        taken.append(line)
    return taken


def render_prompt(kind: JobKind, job_id: str, item_type: type, **variables: object) -> str:
    """Render `templates/KIND.md.jinja`, which extends `job.md.jinja`. `item_type` is the struct of an answer's item."""
    template = _ENVIRONMENT.get_template(f"{kind}.md.jinja")
    return template.render(heading=JOB_HEADING, job_id=job_id, kind=kind, schema=format_schema(item_type), **variables)


def render_correction_prompt(prompt: str, answer: str, verification: Verification) -> str:
    return _ENVIRONMENT.get_template("correction.md.jinja").render(
        prompt=prompt, answer=answer, verification=verification
    )


@cache
def format_schema(item_type: type) -> str:
    """Return the JSON Schema of an answer whose items are `item_type`."""
    (item_schema,), definitions = msgspec.json.schema_components([item_type])
    properties = {"items": {"type": "array", "items": item_schema}}
    schema = {"type": "object", "properties": properties, "required": ["items"], "$defs": definitions}
    return msgspec.json.encode(schema).decode()
