"""The managed Neo4j server, which graphsvc downloads and runs when no external one is configured."""

from graphsvc.neo4j_server.server import ManagedNeo4j

__all__ = ["ManagedNeo4j"]
