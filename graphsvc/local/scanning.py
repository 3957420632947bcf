"""Builds a dependency declaration from a directory of manifests or an edge list file on this machine."""

import os
import posixpath
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from graphsvc.domain.declarations import DeclarationOrigin, DependencyDeclaration, Provenance
from graphsvc.domain.errors import InvalidInputError
from graphsvc.domain.sessions import MAX_NAME_LENGTH
from graphsvc.local.checkout_files import MAX_FILE_BYTES, CheckoutFiles
from graphsvc.local.checkouts import Checkout, find_checkout
from graphsvc.manifests.edge_lists import parse_edge_list
from graphsvc.manifests.files import ManifestError
from graphsvc.manifests.scan import scan_manifests


@dataclass(frozen=True)
class DirectoryScan:
    declaration: DependencyDeclaration
    errors: tuple[ManifestError, ...]


def scan_directory(directory: Path, project: str | None = None, *, ignore_repository: bool = False) -> DirectoryScan:
    """Scan the manifests below `directory`. With `ignore_repository`, it is a checkout root even inside a repository,
    and has no origin, so that it adds no repository to the projects.
    """
    if not directory.is_dir():
        raise InvalidInputError(f"{directory} is not a directory. Pass a checkout's root or a directory inside it.")
    directory = directory.resolve()
    checkout = (None if ignore_repository else _find_project_checkout(directory)) or Checkout(
        directory, directory, None
    )
    name = posixpath.basename(checkout.remote or "") or checkout.repository.name.removesuffix(".git") or "root"
    relative_directory = "/".join(directory.relative_to(checkout.root).parts)
    scan = scan_manifests(CheckoutFiles(checkout.root, relative_directory, name))
    declaration = DependencyDeclaration(
        source=f"{name}/{relative_directory}".rstrip("/")[-MAX_NAME_LENGTH:],
        provenance=Provenance.DECLARED,
        entities=scan.entities,
        edges=scan.edges,
        inferred_edges=scan.inferred_edges,
        project=project,
        default_project=name,
        checkout=str(checkout.root),
        unreadable=tuple(error.path for error in scan.errors),
        origin=None if ignore_repository else _create_origin(directory, checkout),
    )
    return DirectoryScan(declaration, scan.errors)


def read_edge_list(
    file: Path, project: str | None = None, *, dependent_first: bool | None = None
) -> DependencyDeclaration:
    """Read a CSV or JSON edge list. `dependent_first` gives the direction of the edges if the header does not."""
    if not file.is_file() or file.stat().st_size > MAX_FILE_BYTES:
        raise InvalidInputError(f"{file} is not a file of up to {MAX_FILE_BYTES // 2**20} MB.")
    try:
        entities, edges = parse_edge_list(file.read_bytes(), file.name, dependent_first=dependent_first)
    except ManifestError as error:
        raise InvalidInputError(f"{str(error).rstrip('.')}. Nothing was stored.") from None
    path = file.resolve()
    checkout = _find_project_checkout(path.parent) or Checkout(path.parent, path.parent, None)
    origin = _create_origin(path, checkout)
    return DependencyDeclaration(file.name, Provenance.STATED, entities, edges, project, origin=origin)


def _create_origin(path: Path, checkout: Checkout) -> DeclarationOrigin:
    paths = str(checkout.repository).removesuffix(".git"), "/".join(path.relative_to(checkout.root).parts)
    root, relative_path = (os.fsencode(text).decode(errors="replace") for text in paths)
    return DeclarationOrigin(root, relative_path, checkout.remote)


def find_main_work_tree(directories: Iterable[str]) -> Path | None:
    """Return the main work tree of the first of `directories` that is in a git checkout, or that checkout if it has
    none.
    """
    for checkout in filter(None, map(_find_project_checkout, directories)):
        main = _find_project_checkout(checkout.repository)
        return main.root if main and main.root == checkout.repository else checkout.root
    return None


def _find_project_checkout(directory: Path | str) -> Checkout | None:
    """Return the checkout that contains `directory`, ignoring a repository that contains the home directory
    (dotfiles).
    """
    checkout = find_checkout(str(directory))
    return None if checkout is None or Path.home().resolve().is_relative_to(checkout.root.resolve()) else checkout
