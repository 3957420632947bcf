"""Reader for GitHub Copilot CLI event logs."""
