"""The pinned jars of the managed server, and their cache, which all homes on a machine share.

scripts/pin_neo4j.py generates the list, jars.txt, in class path order.
"""

import hashlib
import shutil
import zipfile
from collections.abc import Sequence
from dataclasses import dataclass
from importlib.resources import files
from pathlib import Path

from filelock import FileLock

from graphsvc.config.progress import ProgressCallback
from graphsvc.config.settings import Settings

_BROWSER_ARTIFACT = "neo4j-browser"


@dataclass(frozen=True)
class Jar:
    sha256: str
    group: str
    artifact: str
    version: str
    classifier: str = ""

    @property
    def name(self) -> str:
        return "-".join(filter(None, [self.artifact, self.version, self.classifier])) + ".jar"

    @property
    def path(self) -> str:
        """The jar's relative path, both in a Maven repository and in the cache."""
        return "/".join([*self.group.split("."), self.artifact, self.version, self.name])

    def matches_checksum(self, file: Path) -> bool:
        if not file.is_file():
            return False
        with file.open("rb") as stream:
            return hashlib.file_digest(stream, "sha256").hexdigest() == self.sha256


def load_pinned_jars() -> list[Jar]:
    lines = files("graphsvc.neo4j_server").joinpath("jars.txt").read_text(encoding="utf-8").splitlines()
    return [Jar(sha256, *coordinates.split(":")) for sha256, coordinates in map(str.split, lines)]


def ensure_class_path(jars: Sequence[Jar], settings: Settings, on_progress: ProgressCallback) -> list[Path]:
    """Return the class path for `jars`, after downloading those that are missing or fail their checksum."""
    cache_directory = settings.cache / "neo4j"
    cache_directory.mkdir(parents=True, exist_ok=True)
    with FileLock(cache_directory / "download.lock"):
        if missing_jars := [jar for jar in jars if not jar.matches_checksum(cache_directory / jar.path)]:
            # Imported lazily: the HTTP libraries are slow to load and rarely needed.
            from graphsvc.neo4j_server.download import download_jars

            download_jars(missing_jars, cache_directory, settings.maven_mirror, on_progress)
        # Neo4j cannot serve Browser's pages from a jar whose path is not ASCII, so that jar is extracted.
        return [
            _ensure_extracted(cache_directory / jar.path)
            if jar.artifact == _BROWSER_ARTIFACT
            else cache_directory / jar.path
            for jar in jars
        ]


def find_browser_directory(class_path: Sequence[Path]) -> Path:
    return next(entry for entry in class_path if entry.parent.parent.name == _BROWSER_ARTIFACT)


def _ensure_extracted(jar_file: Path) -> Path:
    """Unzip `jar_file` into a sibling directory unless that exists, and return the directory."""
    directory = jar_file.with_suffix("")
    if not directory.exists():
        partial_directory = jar_file.with_suffix(".unzipping")
        shutil.rmtree(partial_directory, ignore_errors=True)
        with zipfile.ZipFile(jar_file) as archive:
            archive.extractall(partial_directory)
        partial_directory.rename(directory)
    return directory
