"""Builds the commands with which Neo4j Browser loads the style, the guide and the first graph after sign-in."""

import hashlib
from pathlib import Path

from graphsvc.config.files import rewrite_file
from graphsvc.neo4j_server.browser.guide import load_guide
from graphsvc.neo4j_server.browser.style import build_style_sheet


def prepare_startup_commands(browser_directory: Path, http_address: str) -> str:
    """Write the guide under `browser_directory`, and return the value of `browser.post_connect_cmd`.

    Neo4j itself serves the guide at `http_address`, so it is available while the graphsvc service is down.
    """
    guide = load_guide()

    html = guide.render_html().encode()
    # Homes on other graphsvc versions share this directory, so the path includes a digest of the guide.
    path = f"browser/graphsvc/{hashlib.sha256(html).hexdigest()[:12]}/guide.html"
    file = browser_directory / path
    if not file.exists():
        file.parent.mkdir(parents=True, exist_ok=True)
        rewrite_file(file, html, 0o644)
    commands = [
        # The style is inline: a fetched one would arrive last, and its result frame would cover the graph.
        f"style {build_style_sheet()}",
        f"guide http://{http_address}/{path}",
        f"auto {guide.opening_query}",
    ]
    return " ".join("; ".join(commands).split())
