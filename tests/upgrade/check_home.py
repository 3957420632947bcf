"""Has release 0.1.0 write a home, opens that home with this checkout, and asserts that every decision is in force.

Run it with `scripts/check-upgrade`, which installs the release.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import psutil

from graphsvc.config.processes import Daemon
from graphsvc.neo4j_server.layout import Layout
from tests.support.environment import remove_log_locations
from tests.support.polling import wait_until
from tests.support.service import RunningService
from tests.support.tenant import Tenant
from tests.upgrade.released_export import assert_history_is_whole, assert_pitfall_is_muted, compress_export
from tests.upgrade.released_interface import check_released_interface

_INHERITED_VARIABLES = ("GRAPHSVC_CACHE", "GRAPHSVC_MAVEN_MIRROR", "GRAPHSVC_JAVA_OPTIONS")


def build_environment(directory):
    environment = {
        name: value
        for name, value in remove_log_locations(os.environ).items()
        if name in _INHERITED_VARIABLES or not name.startswith(("GRAPHSVC_", "PYTHONPATH"))
    }
    return environment | {"HOME": str(directory), "GRAPHSVC_HOME": str(directory / "home")}


def run_command(program, directory, *arguments, **variables):
    command, environment = [program, *arguments], build_environment(directory) | variables
    return subprocess.run(command, env=environment, cwd=directory, check=True, stdout=subprocess.PIPE, text=True).stdout


def kill_daemons(home):
    """Send SIGKILL to each process that has a pid file in `home`."""
    processes = [psutil.Process(Daemon(path).pid) for path in home.rglob("*.pid") if Daemon(path).pid]
    for process in processes:
        process.kill()
    psutil.wait_procs(processes, timeout=10)


def open_tenant(home, token):
    return Tenant("default", token, (home / "service-url").read_text())


def list_cluster_ids(tenant):
    return [
        edge["node"]["id"]
        for edge in tenant.query("{ recurrenceMap { edges { node { id } } } }")["recurrenceMap"]["edges"]
    ]


def write_released_home(released_program, directory, *, unclean_stop):
    (directory / "export.gz").write_bytes(compress_export())
    run_command(released_program, directory, "up", "--no-import")
    try:
        token = (directory / "home" / "owner-token").read_text()
        run_command(released_program, directory, "restore", "export.gz", GRAPHSVC_TOKEN=token)
        tenant = open_tenant(directory / "home", token)
        tenant.query("mutation { consolidate }")
        cluster_ids = list_cluster_ids(tenant)
    finally:
        kill_daemons(directory / "home") if unclean_stop else run_command(released_program, directory, "down")
    return token, cluster_ids


def assert_upgraded_home(home, token, cluster_ids):
    """Assert on the first responses, then after the first consolidation, then after the store rewrite."""
    tenant = open_tenant(home, token)
    assert_pitfall_is_muted(tenant)
    assert list_cluster_ids(tenant)
    tenant.query("mutation { consolidate }")
    assert_history_is_whole(tenant, cluster_ids)
    layout = Layout(home)
    assert wait_until(
        lambda: not layout.rewrite_marker.exists() and not layout.staging_home.exists(), timeout_seconds=300
    )
    assert_history_is_whole(tenant, cluster_ids)


def kill_upgrade(program, directory, delay_seconds):
    """Start `graphsvc up`, and after `delay_seconds` send SIGKILL to it and to the daemons that it started."""
    with subprocess.Popen([program, "up", "--no-import"], env=build_environment(directory), cwd=directory) as process:
        time.sleep(delay_seconds)
        process.kill()
    kill_daemons(directory / "home")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("released_program", help="the `graphsvc` executable of release 0.1.0")
    parser.add_argument("released_source", type=Path, help="the directory of that release's source and docs")
    parser.add_argument("--interface", action="store_true", help="also run the commands and examples of its docs")
    parser.add_argument("--unclean-stop", action="store_true", help="end the release's processes with SIGKILL")
    parser.add_argument(
        "--kill-after", type=float, nargs="+", default=[], metavar="SECONDS", help="kill one upgrade after each delay"
    )
    arguments = parser.parse_args()
    program = Path(sys.executable).with_name("graphsvc")
    with tempfile.TemporaryDirectory() as name:
        directory = Path(name)
        token, cluster_ids = write_released_home(
            arguments.released_program, directory, unclean_stop=arguments.unclean_stop
        )
        try:
            for delay_seconds in arguments.kill_after:
                kill_upgrade(program, directory, delay_seconds)
            run_command(program, directory, "up", "--no-import")
            assert_upgraded_home(directory / "home", token, cluster_ids)
            if arguments.interface:
                service = RunningService(None, open_tenant(directory / "home", token).url, token)
                environment = build_environment(directory)
                check_released_interface(arguments.released_source, arguments.released_program, service, environment)
        except BaseException:
            print((directory / "home" / "service.log").read_text(), file=sys.stderr)
            raise
        finally:
            run_command(program, directory, "down")
    print("The home written by release 0.1.0 opens with every decision in force.")


if __name__ == "__main__":
    main()
