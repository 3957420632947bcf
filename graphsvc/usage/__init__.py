"""Totals of tokens and dollars by day, project, model, agent and author."""
