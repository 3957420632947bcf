"""Locates the `cypher/` and `schema/` directories: inside the package in a wheel, and beside it in a checkout."""

from functools import cache
from pathlib import Path

_PACKAGE = Path(__file__).parent.parent
ROOT = _PACKAGE / "bundled" if (_PACKAGE / "bundled").is_dir() else _PACKAGE.parent


@cache
def load_query(name: str) -> str:
    return (ROOT / "cypher" / f"{name}.cypher").read_text(encoding="utf-8")
