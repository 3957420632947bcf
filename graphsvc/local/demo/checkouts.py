"""Writes the manifests of the demo's fictional projects, from which the demo's dependency graph is scanned."""

import json
from pathlib import Path

from graphsvc.local.demo.projects import COURIER, LEDGER, STOREFRONT

_COMPOSE = """\
services:
  postgres:
    image: postgres:17
  redis:
    image: redis:8
  api:
    build: .
    depends_on: [postgres, redis]
  payouts:
    image: ledger-api
    depends_on: [postgres]
  webhooks:
    image: ledger-api
    depends_on: [redis]
  gateway:
    image: nginx
    depends_on: [api]
"""

_MAKEFILE = """\
.PHONY: generate build test image deploy
BINARY := dist/courier

generate: api/courier.proto
\tgo generate ./...
$(BINARY): generate version.go
\tgo build -o $@ ./cmd/courier
build: $(BINARY)
test: generate
\tgo test ./...
image: build
\tdocker build -t courier .
deploy: image test
\t./scripts/deploy.sh
"""


def _render_package_json(name: str, *dependency_names: str) -> str:
    dependencies = {f"@acme/{dependency}": "workspace:*" for dependency in dependency_names}
    return json.dumps({"name": name, "private": True, "dependencies": dependencies}, indent=2)


_FILES_BY_PROJECT = {
    LEDGER.name: {"compose.yaml": _COMPOSE},
    STOREFRONT.name: {
        "pnpm-workspace.yaml": "packages:\n  - src/*\n",
        "package.json": _render_package_json("storefront", "account", "checkout", "search"),
        "src/product/package.json": _render_package_json("@acme/product"),
        "src/cart/package.json": _render_package_json("@acme/cart", "product"),
        "src/search/package.json": _render_package_json("@acme/search", "product"),
        "src/account/package.json": _render_package_json("@acme/account", "cart"),
        "src/checkout/package.json": _render_package_json("@acme/checkout", "cart"),
    },
    COURIER.name: {"Makefile": _MAKEFILE},
}


def write_checkouts(directory: Path) -> dict[str, Path]:
    """Write a checkout for each project under `directory`, and return their paths by project name."""
    for project, files in _FILES_BY_PROJECT.items():
        for name, text in files.items():
            file = directory / project / name
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_text(text, encoding="utf-8")
    return {project: directory / project for project in _FILES_BY_PROJECT}
