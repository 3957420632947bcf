"""Parses shell lines into commands, and normalizes those commands. Nothing is executed."""
