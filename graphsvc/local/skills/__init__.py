"""Installs and runs approved skills on this machine."""
