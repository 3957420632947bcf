"""Connects Claude Code, Codex and Gemini CLI to graphsvc, by editing their settings files."""
