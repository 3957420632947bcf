"""Renders the Neo4j Browser sidebar of example queries that guide.toml defines.

Browser barely sanitizes a guide's HTML, so no text from the graph is ever included.
"""

import tomllib
from dataclasses import dataclass
from html import escape
from importlib.resources import files

# Only the icon that Browser puts into a button runs its query, so the icon is stretched over the whole button.
_BUTTON_ICON_STYLE = "<style>.ask{position:relative}.ask i{position:absolute;inset:0;opacity:0}</style>"
_BUTTON_STYLE = "padding:3px 10px;border-radius:4px;font-size:12px;white-space:nowrap;cursor:pointer;color:#fff"
_TENANT_BUTTONS = (
    ("default", "Yours", "background:#2563a8;border:1px solid #2563a8"),
    ("demo", "Demo", "background:none;border:1px solid #7d838f"),
)
_INTRODUCTION = "Ask of your own history or of the demo. To ask of another tenant, edit the query above the answer."


@dataclass(frozen=True)
class Question:
    """One example query. `answer` describes its result, and `cypher` takes the parameter `$tenant`."""

    title: str
    answer: str
    cypher: str

    def build_query(self, tenant: str) -> str:
        # Setting a Browser parameter instead would open a result frame that covers the first graph.
        return self.cypher.replace("$tenant", f"'{tenant}'")


@dataclass(frozen=True)
class Guide:
    """`opening_graph` is the query that runs after sign-in, and `opening_tenant` the expression for its tenant."""

    opening_tenant: str
    opening_graph: str
    questions: list[Question]

    @property
    def opening_query(self) -> str:
        return f"WITH {self.opening_tenant} AS tenant {self.opening_graph.replace('$tenant', 'tenant')}"

    def render_html(self) -> str:
        return (
            '<article class="guide"><slide><div style="padding:0 18px">'
            f'<h3 style="display:none">Ask the graph</h3>{_BUTTON_ICON_STYLE}'
            f'<p style="margin:0 0 12px;font-size:13px;line-height:1.4">{_INTRODUCTION}</p>'
            f"{''.join(map(_render_question, self.questions))}</div></slide></article>"
        )


def load_guide() -> Guide:
    content = tomllib.loads(files(__package__).joinpath("guide.toml").read_text(encoding="utf-8"))
    questions = [Question(**question) for question in content.pop("questions")]
    return Guide(**content, questions=questions)


def _render_question(question: Question) -> str:
    buttons = "".join(
        f'<button class="ask" data-populate="{escape(question.build_query(tenant))}" '
        f'aria-label="{label}: {escape(question.title)}" style="{_BUTTON_STYLE};{style}">{label}</button>'
        for tenant, label, style in _TENANT_BUTTONS
    )
    return (
        '<div style="display:flex;align-items:center;gap:8px;padding:8px 0;border-top:1px solid #45484f">'
        '<div style="flex:1;line-height:1.4">'
        f'<div style="font-size:14px;font-weight:600">{escape(question.title)}</div>'
        f'<div style="font-size:12px;color:#c3c7cf">{escape(question.answer)}</div></div>{buttons}</div>'
    )
