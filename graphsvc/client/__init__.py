"""The Python client of a graphsvc service. It loads none of the server's libraries."""

from graphsvc.client.access import connect_as_agent
from graphsvc.client.agent_session import AgentSession
from graphsvc.client.service import Client

__all__ = ["AgentSession", "Client", "connect_as_agent"]
