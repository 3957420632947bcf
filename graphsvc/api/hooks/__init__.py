"""The HTTP endpoint that agents call from their lifecycle hooks, and its Unix socket."""
