"""The PREFERENCES job: people's own messages in, cited standing preferences out."""
