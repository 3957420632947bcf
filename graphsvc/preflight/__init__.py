"""Briefings and warnings for running agents, computed from an in-memory snapshot of a tenant's derived data."""
