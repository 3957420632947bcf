"""Builds the colours, sizes and captions of nodes and relationships, as JSON for Neo4j Browser's `:style`."""

import json

from graphsvc.domain.entities import EntityKind

_DARK, _LIGHT = "#1f2430", "#ffffff"
# Fill colour, text colour, diameter and caption.
_NODE_STYLES = {
    "Project": ("#52689f", _LIGHT, 80, "{name}"),
    "Cluster": ("#9cc3f5", _DARK, 104, "{caption}"),
    "Trace": ("#d5e5fa", _DARK, 64, "{name}"),
    "Episode": ("#d9cdf2", _DARK, 88, "{caption}"),
    "Session": ("#b9a6e3", _DARK, 88, "{name}"),
    "Turn": ("#ebe5f8", _DARK, 80, "{position}: {name}"),
    "Message": ("#ebe5f8", _DARK, 80, "{name}"),
    "Usage": ("#e6dcc8", _DARK, 72, "{name}"),
    "Candidate": ("#c9ebd3", _DARK, 88, "{caption}"),
    "Skill": ("#1f7a4d", _LIGHT, 88, "{caption}"),
    "SkillVersion": ("#8fd4a8", _DARK, 80, "{name}"),
    "Decision": ("#a8dedb", _DARK, 72, "{ruling} by {who}"),
    "Outcome": ("#d7efee", _DARK, 64, "{name}"),
    "Entity": ("#f7d488", _DARK, 84, "{caption}"),
    "Pitfall": ("#b8403a", _LIGHT, 96, "{caption}"),
    "Prerequisite": ("#f0b3ae", _DARK, 88, "{name}"),
    "Rule": ("#f3b9cd", _DARK, 104, "{caption}"),
    "Statement": ("#d4d7dd", _DARK, 80, "{name}"),
    "Tenant": ("#d4d7dd", _DARK, 64, "{name}"),
    "Token": ("#d4d7dd", _DARK, 64, "{label} {name}"),
}
# Entity nodes have one of these as a second label, which Browser would otherwise give a default style.
_ENTITY_LABELS = tuple(kind.title() for kind in EntityKind)
# Caches and bookkeeping are drawn as dots with no caption.
_INTERNAL_LABELS = (
    "Bucket",
    "CachedValue",
    "DistillationJob",
    "EpisodeAnalysis",
    "GraphFormat",
    "LogFile",
    "SessionAnalysis",
    "Tombstone",
)
# One style serves both themes, so each colour of an edge has a contrast of 3 to 1 with both backgrounds.
_EDGE_COLOR = "#7d8492"
_EDGE_COLORS = {"MENTIONS": "#9070d0", "DEPENDS_ON": "#b07a10", "COMPILED_FROM": "#2f9461"}


def build_style_sheet() -> str:
    rules = {
        "node": _build_node_style("#d4d7dd", _DARK, 64, "{name}"),
        "relationship": _build_edge_style(_EDGE_COLOR),
        **{f"relationship.{name}": _build_edge_style(color) for name, color in _EDGE_COLORS.items()},
        "relationship.RECURS_IN": {"caption": " "},
        "relationship.CACHED_AS": {"caption": " "},
    }
    for name in ("DEPENDS_ON", "COMPILED_FROM"):
        rules[f"relationship.{name}"]["shaft-width"] = "2px"
    styles_by_label = (
        _NODE_STYLES
        | dict.fromkeys(_ENTITY_LABELS, _NODE_STYLES["Entity"])
        | dict.fromkeys(_INTERNAL_LABELS, ("#a5abb6", _DARK, 10, " "))
    )
    rules |= {f"node.{label}": _build_node_style(*style) for label, style in styles_by_label.items()}
    return json.dumps(rules)


def _build_edge_style(color: str) -> dict[str, str]:
    return {
        "color": color,
        "text-color-external": color,
        "text-color-internal": _LIGHT,
        "shaft-width": "1px",
        "font-size": "9px",
        "padding": "3px",
        "caption": "<type>",
    }


def _build_node_style(color: str, text_color: str, diameter: int, caption: str) -> dict[str, str]:
    return {
        "color": color,
        "border-color": color,
        "border-width": "2px",
        "text-color-internal": text_color,
        "diameter": f"{diameter}px",
        "font-size": "10px",
        "caption": caption,
    }
