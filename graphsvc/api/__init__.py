"""The HTTP server: GraphQL, the REST routes, agent hooks, MCP and the workbench."""
