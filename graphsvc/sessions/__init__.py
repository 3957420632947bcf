"""Reads the stored history: the list of sessions, the timeline of one, and full-text search (recall)."""
