"""Downloading and caching jars, against a fake Maven repository on loopback."""

import hashlib
import io
import threading
import zipfile
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from graphsvc.config.processes import find_free_port
from graphsvc.config.progress import ignore_progress
from graphsvc.config.settings import Settings
from graphsvc.domain.errors import UnavailableError
from graphsvc.neo4j_server.jars import Jar, ensure_class_path


def create_zip(name, text):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        archive.writestr(name, text)
    return buffer.getvalue()


CORE_PATH = "/org/example/core/1.0/core-1.0-linux.jar"
BROWSER_PATH = "/org/example/neo4j-browser/2.0/neo4j-browser-2.0.jar"
FILES = {CORE_PATH: b"core" * 1000, BROWSER_PATH: create_zip("browser/index.html", "hello")}
JARS = [
    Jar(hashlib.sha256(FILES[CORE_PATH]).hexdigest(), "org.example", "core", "1.0", "linux"),
    Jar(hashlib.sha256(FILES[BROWSER_PATH]).hexdigest(), "org.example", "neo4j-browser", "2.0"),
]


class MavenHandler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.requests.append(self.path)
        fault = self.server.faults.pop(self.path, None)
        body = FILES[self.path]
        self.send_response({"missing": 404, "busy": 503}.get(fault, 200))
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write({"cut": body[:100], "altered": body.upper()}.get(fault, body))

    def log_message(self, *_):
        pass


@pytest.fixture
def repository():
    with ThreadingHTTPServer(("127.0.0.1", 0), MavenHandler) as server:
        server.requests, server.faults = [], {}
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield server
        server.shutdown()


@pytest.fixture
def settings(tmp_path, repository):
    return Settings(tmp_path / "home", tmp_path / "cache", maven_mirror=f"http://127.0.0.1:{repository.server_port}/")


def test_callers_that_share_a_cache_download_once(settings, repository):
    progress = []

    def install(_):
        return ensure_class_path(JARS, settings, lambda *update: progress.append(update))

    with ThreadPoolExecutor(2) as pool:
        (core, browser), second = pool.map(install, range(2))

    assert second == [core, browser]
    assert core.read_bytes() == FILES[CORE_PATH]
    assert (browser / "browser" / "index.html").read_text() == "hello"
    assert sorted(repository.requests) == sorted(FILES)
    assert progress == [("Downloading Neo4j", done, 2) for done in range(3)]


@pytest.mark.parametrize(("fault", "cause"), [("cut", "IncompleteRead"), ("altered", "checksum"), ("missing", "404")])
def test_a_failed_download_reports_its_cause_and_leaves_no_file(settings, repository, fault, cause):
    repository.faults[CORE_PATH] = fault

    with pytest.raises(UnavailableError, match=f"core-1.0-linux.jar.*{cause}.*GRAPHSVC_MAVEN_MIRROR"):
        ensure_class_path(JARS, settings, ignore_progress)

    assert list(settings.cache.rglob("core-*")) == []
    assert ensure_class_path(JARS, settings, ignore_progress)[0].read_bytes() == FILES[CORE_PATH]


def test_a_503_response_is_retried(settings, repository):
    repository.faults[CORE_PATH] = "busy"

    assert ensure_class_path(JARS, settings, ignore_progress)[0].read_bytes() == FILES[CORE_PATH]


def test_only_corrupt_or_partial_files_are_restored(settings, repository):
    core, browser = ensure_class_path(JARS, settings, ignore_progress)
    core.write_bytes(b"damaged")
    core.with_suffix(".part").write_bytes(b"left by a kill")
    browser.rename(f"{browser}.unzipping")
    repository.requests.clear()

    ensure_class_path(JARS, settings, ignore_progress)

    assert repository.requests == [CORE_PATH]
    assert [file.read_bytes() for file in core.parent.iterdir()] == [FILES[CORE_PATH]]
    assert (browser / "browser" / "index.html").exists()


def test_the_error_for_an_unreachable_mirror_omits_its_credentials(settings):
    address = f"127.0.0.1:{find_free_port()}"

    with pytest.raises(UnavailableError, match=f"from http://{address}: .*refused") as error_info:
        ensure_class_path(JARS, replace(settings, maven_mirror=f"http://ann:s3cret@{address}"), ignore_progress)

    assert "s3cret" not in str(error_info.value)
