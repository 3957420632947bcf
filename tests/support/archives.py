"""Exports a tenant to bytes."""

import io

from graphsvc.client import Client


def export_tenant(tenant):
    with Client(tenant.url, tenant.token) as client:
        client.export_tenant(file := io.BytesIO())
    return file.getvalue()
