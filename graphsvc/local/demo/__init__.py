"""Generates the fictional logs and checkouts that the demo imports."""
