"""Reader for Claude Code transcripts."""
