"""What Neo4j Browser shows after sign-in: a style, a guide and a first graph."""
