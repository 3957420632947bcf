"""Reader for Codex rollout files."""
