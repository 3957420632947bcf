"""Reader for Gemini CLI chat logs."""
