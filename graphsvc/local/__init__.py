"""Work on the user's own machine: importing and watching logs, syncing, and editing agents' settings."""
