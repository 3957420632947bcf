"""Calls MCP tools with the official MCP client."""

import sys
from contextlib import asynccontextmanager

import httpx2
from mcp import Client, StdioServerParameters
from mcp.client.streamable_http import streamable_http_client

from graphsvc.domain.display import OUTPUT_PREFIX


def connect_over_stdio(cli, _tenant=None):
    return Client(StdioServerParameters(command=sys.executable, args=["-m", "graphsvc", "mcp"], env=cli.environment))


@asynccontextmanager
async def connect_over_http(_cli, tenant):
    async with (
        httpx2.AsyncClient(headers={"Authorization": f"Bearer {tenant.token}"}, trust_env=False) as http,
        Client(streamable_http_client(f"{tenant.url}/mcp", http_client=http)) as client,
    ):
        yield client


async def call_tool(client, tool, *, fails=False, **arguments):
    """Return the text of the result, which must be an error if and only if `fails`."""
    result = await client.call_tool(tool, arguments)
    text = result.content[0].text
    assert result.is_error == fails, text
    assert all(OUTPUT_PREFIX in line for line in text.splitlines())
    return text
