"""Downloads jars from a Maven repository. A file gets its final name only after its checksum is verified."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from pathlib import Path
from threading import Event

import requests
from jgo.constants import MAVEN_CENTRAL_URL
from requests.adapters import HTTPAdapter
from urllib3 import Retry

from graphsvc.config.progress import ProgressCallback
from graphsvc.domain.errors import UnavailableError
from graphsvc.neo4j_server.jars import Jar

_STAGE = "Downloading Neo4j"
_CONNECTION_COUNT = 8
_CONNECT_AND_READ_TIMEOUT_SECONDS = (10, 30)
_RETRY = Retry(total=2, backoff_factor=0.2, status_forcelist=[429, 500, 502, 503, 504], raise_on_status=False)


def download_jars(
    jars: Sequence[Jar], cache_directory: Path, mirror: str | None, on_progress: ProgressCallback
) -> None:
    """Download `jars` from `mirror`, or else Maven Central. The first failure cancels the remaining downloads."""
    repository_url = (mirror or MAVEN_CENTRAL_URL).rstrip("/")
    on_progress(_STAGE, 0, len(jars))
    cancelled = Event()
    # jgo's own downloader opens two connections for each jar, which is many times slower than keeping a few open.
    with requests.Session() as session, ThreadPoolExecutor(_CONNECTION_COUNT) as pool:
        session.mount(repository_url, HTTPAdapter(max_retries=_RETRY))
        futures = [
            pool.submit(_download_jar, session, repository_url, jar, cache_directory / jar.path, cancelled)
            for jar in jars
        ]
        try:
            for done_count, future in enumerate(as_completed(futures), start=1):
                future.result()
                on_progress(_STAGE, done_count, len(jars))
        finally:
            cancelled.set()
            pool.shutdown(cancel_futures=True)


def _download_jar(session: requests.Session, repository_url: str, jar: Jar, file: Path, cancelled: Event) -> None:
    file.parent.mkdir(parents=True, exist_ok=True)
    partial_file = file.with_suffix(".part")
    try:
        with session.get(
            f"{repository_url}/{jar.path}", stream=True, timeout=_CONNECT_AND_READ_TIMEOUT_SECONDS
        ) as response:
            if not response.ok:
                raise _create_download_error(
                    jar, repository_url, f"HTTP status {response.status_code} {response.reason}"
                )
            with partial_file.open("wb") as stream:
                for chunk in response.iter_content(1 << 16):
                    if cancelled.is_set():
                        return
                    stream.write(chunk)
        if not jar.matches_checksum(partial_file):
            raise _create_download_error(jar, repository_url, "the file does not match the pinned checksum")
        partial_file.replace(file)
    except requests.RequestException as error:
        raise _create_download_error(jar, repository_url, _describe_root_cause(error)) from error
    finally:
        partial_file.unlink(missing_ok=True)


def _describe_root_cause(error: BaseException) -> str:
    while cause := error.__cause__ or error.__context__:
        error = cause
    return str(error)


def _create_download_error(jar: Jar, repository_url: str, cause: str) -> UnavailableError:
    """Return an error whose message omits any credentials in `repository_url`."""
    message = (
        f"Could not download Neo4j's {jar.name} from {repository_url}: {cause}. Check the network and try again "
        "(finished files are kept), or set GRAPHSVC_MAVEN_MIRROR to the URL of a Maven repository you can reach."
    )
    credentials = repository_url.split("://")[-1].rpartition("@")[0]
    return UnavailableError(message.replace(f"{credentials}@", "") if credentials else message)
