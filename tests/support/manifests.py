"""Helpers that write a checkout, scan it, and run the real build tools for comparison."""

import json
import os
import shutil
import subprocess
from textwrap import dedent

import networkx
import pytest

from graphsvc.local.scanning import scan_directory


def write_files(directory, files):
    """Write `files`, a mapping from path to content: a dict as JSON, and a string dedented. Return `directory`."""
    for name, content in files.items():
        file = directory / name
        file.parent.mkdir(parents=True, exist_ok=True)
        text = json.dumps(content, indent=2) if isinstance(content, dict) else dedent(content).lstrip("\n")
        file.write_text(text, encoding="utf-8")
    return directory


def scan_declaration(directory, files=None):
    scan = scan_directory(write_files(directory, files or {}))
    assert [str(error) for error in scan.errors] == []
    return scan.declaration


def scan_errors(directory, files):
    return [str(error) for error in scan_directory(write_files(directory, files)).errors]


def get_edges(declaration):
    """Map `dependent > dependency` to its evidence. A qualifier follows its name after `@`."""
    names = [entity.name + (f"@{entity.qualifier}" if entity.qualifier else "") for entity in declaration.entities]
    return {f"{names[source]} > {names[target]}": evidence for source, target, evidence in declaration.edges}


def get_directories(declaration):
    return {entity.name: entity.folder for entity in declaration.entities if entity.folder is not None}


def compute_dependents(declaration):
    """Map each entity name to the names of its transitive dependents."""
    graph = networkx.DiGraph(edge[:2] for edge in declaration.edges)
    dependents = {entity.name: set() for entity in declaration.entities}
    for index in graph:
        name = declaration.entities[index].name
        dependents[name] |= {declaration.entities[other].name for other in networkx.ancestors(graph, index)} - {name}
    return dependents


def invert_dependencies(dependencies):
    """Convert a mapping of transitive dependencies to one of transitive dependents."""
    names = set(dependencies).union(*dependencies.values())
    return {name: {other for other in dependencies if name in dependencies[other] and other != name} for name in names}


def run_tool(directory, tool, *arguments, check=True):
    if shutil.which(tool) is None:
        pytest.skip(f"{tool} is not installed")
    environment = {name: value for name, value in os.environ.items() if not name.startswith(("MAKE", "COMPOSE"))}
    process = subprocess.run([tool, *arguments], cwd=directory, env=environment, capture_output=True, text=True)
    assert not (check and process.returncode), process.stderr
    return process.stdout
