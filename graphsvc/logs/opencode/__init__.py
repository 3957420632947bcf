"""Reader for OpenCode's exports and SQLite store."""
