"""Generates the managed server's neo4j.conf and hosts file. Both are rewritten at every start."""

import socket

from graphsvc.config.files import write_private_file
from graphsvc.config.processes import LOOPBACK
from graphsvc.neo4j_server.layout import Layout
from graphsvc.neo4j_server.ports import Ports

_TELEMETRY_SETTINGS = {
    "dbms.usage_report.enabled": "false",
    "client.allow_telemetry": "false",
    "server.bolt.telemetry.enabled": "false",
    # By default the server broadcasts its presence on the local network, from its first start.
    "dbms.fleet_manager.enabled": "false",
    "server.fleet_discovery.enabled": "false",
}
_LOAD_CSV_SETTINGS = {
    "dbms.security.allow_csv_import_from_file_urls": "false",
    "internal.dbms.cypher_ip_blocklist": "0.0.0.0/0,::/0",
}
_DISK_USAGE_SETTINGS = {
    "db.tx_log.preallocate": "false",
    "db.store.files.preallocate": "false",
    "db.tx_log.rotation.retention_policy": "keep_none",
    "db.tx_log.rotation.size": "16M",
    "db.checkpoint.interval.time": "10s",
}
# An import changes every statistic and sends lists of every length, so by default its queries are replanned often.
_QUERY_PLAN_SETTINGS = {"dbms.cypher.min_replan_interval": "10m", "internal.cypher.use_parameter_size": "false"}
# As on Aura and in Neo4j's Docker image. A store created by Neo4j 5 keeps Cypher 5, so queries must be valid in both.
_QUERY_LANGUAGE_SETTINGS = {"db.query.default_language": "CYPHER_25"}
_LIMIT_SETTINGS = {
    "server.memory.pagecache.size": "128m",
    "db.transaction.timeout": "5m",
    "internal.dbms.bolt.netty_server_shutdown_quiet_period_duration": "0s",
}


def write_configuration(layout: Layout, ports: Ports, startup_commands: str) -> None:
    """Write the files in `layout.conf`. Neo4j Browser runs `startup_commands` after sign-in."""
    settings = (
        _build_network_settings(ports)
        | _build_browser_settings(ports, startup_commands)
        | _TELEMETRY_SETTINGS
        | _LOAD_CSV_SETTINGS
        | _DISK_USAGE_SETTINGS
        | _QUERY_PLAN_SETTINGS
        | _QUERY_LANGUAGE_SETTINGS
        | _LIMIT_SETTINGS
    )

    write_private_file(layout.conf / "neo4j.conf", "".join(f"{name}={value}\n" for name, value in settings.items()))
    # Neo4j exits with no error message if the machine's host name does not resolve.
    write_private_file(layout.hosts_file, f"{LOOPBACK} localhost {socket.gethostname()}\n")


def _build_network_settings(ports: Ports) -> dict[str, str]:
    settings = {
        "dbms.security.auth_enabled": "true",
        "server.default_listen_address": LOOPBACK,
        "server.default_advertised_address": LOOPBACK,
    }
    for connector, port in (("bolt", ports.bolt), ("http", ports.http)):
        settings[f"server.{connector}.enabled"] = "true"
        settings[f"server.{connector}.listen_address"] = f":{port}"
        settings[f"server.{connector}.advertised_address"] = f":{port}"
    return settings


def _build_browser_settings(ports: Ports, startup_commands: str) -> dict[str, str]:
    # Browser contacts external services even with telemetry off; only this content security policy stops it.
    policy = [
        "default-src 'self'",
        "style-src 'self' 'unsafe-inline'",
        "img-src 'self' data:",
        "font-src 'self' data:",
        f"connect-src 'self' ws://{ports.bolt_address}",
        "frame-ancestors 'none'",
    ]
    return {
        "server.http_enabled_modules": "BROWSER",
        "dbms.security.http_access_control_allow_origin": f"http://{ports.http_address}",
        "dbms.security.http_static_content_security_policy_header": "; ".join(policy),
        "browser.remote_content_hostname_whitelist": LOOPBACK,
        "browser.post_connect_cmd": startup_commands,
    }
