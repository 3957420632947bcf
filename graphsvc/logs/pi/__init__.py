"""Reader for pi session files."""
