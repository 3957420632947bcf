"""Checks the service, Neo4j, the watcher or `sync`, a remote service, and the disk."""

import shutil
from collections.abc import Iterator
from contextlib import closing
from importlib.metadata import version

from graphsvc.client.access import connect_outside_demo, get_local_service_settings, is_demo_active
from graphsvc.client.transport import Transport
from graphsvc.config.disk import MIN_FREE_MEGABYTES
from graphsvc.config.settings import Settings
from graphsvc.domain.errors import GraphsvcError
from graphsvc.local.autostart import Autostart
from graphsvc.local.daemons import DaemonManager
from graphsvc.local.doctor.findings import Finding, Severity
from graphsvc.local.launch_record import LaunchRecordFile
from graphsvc.local.sync.team_server import ServerRecord
from graphsvc.neo4j_server import ManagedNeo4j

REQUEST_TIMEOUT_SECONDS = 10
LOW_DISK_MEGABYTES = 500
SYNC_COMMAND = "graphsvc sync"


class Installation:
    """The state of one home. `has_hook_listener` is whether the service or `sync` is there to answer hooks."""

    def __init__(self, settings: Settings) -> None:
        self.settings = get_local_service_settings(settings)
        self.record = LaunchRecordFile(settings.home).read()
        self._remote_settings = settings if settings.url else None
        self._daemons = DaemonManager(settings)
        self.is_sync = bool(self.record and self.record.sync) or ServerRecord(settings.home).exists()
        self.has_hook_listener = self._daemons.is_serving() if self.is_sync else self._is_service_live()
        self.is_importing = self.has_hook_listener and (self.is_sync or self._daemons.is_watcher_running())

    @property
    def start_command(self) -> str:
        """The command that starts the home's processes as they were last started."""
        if self.is_sync:
            return SYNC_COMMAND
        if is_demo_active(self.settings):
            return "graphsvc up --demo"
        return "graphsvc up --no-import" if self.record and not self.record.watcher else "graphsvc up"

    def check_processes(self) -> Iterator[Finding]:
        if self.is_sync:
            yield from self._check_sync()
        elif self.record or self.has_hook_listener or not self._remote_settings:
            yield from self._check_service()
            yield self._check_watcher()
        if self._remote_settings:
            yield _check_remote_service("GRAPHSVC_URL", self._remote_settings)

    def check_disk(self) -> Finding:
        home = self.settings.home
        free_megabytes = shutil.disk_usage(next(path for path in (home, *home.parents) if path.exists())).free // 2**20
        detail = f"{free_megabytes:,} MB free for {home}."
        if free_megabytes >= LOW_DISK_MEGABYTES:
            return Finding("disk", Severity.OK, detail)
        severity = Severity.PROBLEM if free_megabytes < MIN_FREE_MEGABYTES else Severity.WARNING
        detail += f" Neo4j stops below {MIN_FREE_MEGABYTES} MB."
        return Finding("disk", severity, detail, f"free some disk space, then run: {self.start_command}")

    def _is_service_live(self) -> bool:
        try:
            url = self.settings.address_file.read_text(encoding="utf-8").strip()
            with closing(Transport(url, None, REQUEST_TIMEOUT_SECONDS, self.settings.identity_key_file)) as transport:
                transport.request("/live")
        except GraphsvcError, OSError:
            return False
        return True

    def _describe_outage(self, log_name: str) -> str:
        if not self.record:
            return "Not running. It was stopped, or never started."
        if error := Autostart(self.settings.home).read_history().error:
            return f"Not running. The last automatic start failed: {error}"
        return f"Not running, or not responding. Its log is {self.settings.home / log_name}."

    def _check_sync(self) -> Iterator[Finding]:
        if self.has_hook_listener:
            yield Finding("sync", Severity.OK, "Running.")
        else:
            yield Finding("sync", Severity.PROBLEM, self._describe_outage("sync.log"), SYNC_COMMAND)
        try:
            settings = ServerRecord(self.settings.home).resolve_settings(self.settings, None)
        except GraphsvcError as error:
            yield Finding("team server", Severity.PROBLEM, str(error), SYNC_COMMAND)
            return
        if settings.url:
            yield _check_remote_service("team server", settings)

    def _check_service(self) -> Iterator[Finding]:
        launch_settings = Settings.from_environment(self.record.environment) if self.record else self.settings
        external_uri = launch_settings.neo4j and launch_settings.neo4j.uri
        if not self.has_hook_listener:
            reminder = "  # with the GRAPHSVC_NEO4J_* variables set" if external_uri and not self.settings.neo4j else ""
            fix = self.start_command + reminder
            yield Finding("service", Severity.PROBLEM, self._describe_outage("service.log"), fix)
            if not external_uri and not ManagedNeo4j(self.settings).is_running():
                yield Finding("neo4j", Severity.PROBLEM, "Not running.", self.start_command)
            return
        with connect_outside_demo(self.settings, REQUEST_TIMEOUT_SECONDS) as client:
            try:
                service_version = client.health()["version"]
            except GraphsvcError as error:
                yield Finding("service", Severity.OK, f"Running at {client.url}.")
                fix = f"start the Neo4j at {external_uri}" if external_uri else self.start_command
                yield Finding("neo4j", Severity.PROBLEM, str(error), fix)
                return
        if service_version == version("graphsvc"):
            yield Finding("service", Severity.OK, f"Version {service_version} is running at {client.url}.")
        else:
            detail = f"Version {service_version} is running, but {version('graphsvc')} is installed."
            yield Finding("service", Severity.PROBLEM, detail, self.start_command)
        yield Finding("neo4j", Severity.OK, f"{external_uri or 'The managed server'} answers queries.")

    def _check_watcher(self) -> Finding:
        if self._daemons.is_watcher_running():
            return Finding("watcher", Severity.OK, "Running.")
        if self._daemons.is_watcher_down():
            detail = f"Not running. Its log is {self.settings.home / 'watcher.log'}."
            return Finding("watcher", Severity.PROBLEM, detail, "graphsvc up")
        return Finding(
            "watcher", Severity.WARNING, "Not started, so logs are not imported as they grow.", "graphsvc up"
        )


def _check_remote_service(check: str, settings: Settings) -> Finding:
    try:
        with connect_outside_demo(settings, REQUEST_TIMEOUT_SECONDS) as client:
            tenant, down_processes = client.tenant(), client.health().get("down")
    except GraphsvcError as error:
        return Finding(
            check, Severity.PROBLEM, str(error), "correct GRAPHSVC_URL and GRAPHSVC_TOKEN, or start that service"
        )
    if down_processes:
        detail = f"{settings.url} reports that this is not running: {', '.join(down_processes)}."
        return Finding(check, Severity.PROBLEM, detail, "graphsvc up  # on that machine")
    return Finding(check, Severity.OK, f"{settings.url} accepts the token, for tenant {tenant}.")
