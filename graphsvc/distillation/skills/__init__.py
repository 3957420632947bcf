"""SKILL jobs: a model writes a skill from the runs of one cluster.

An answer is checked against the cluster's latest 64 runs, and rejected unless:
- each command succeeded word for word in the same directory, and a required one in two sessions. A placeholder stands
  for values, never for a program, a script, a subcommand or an option;
- one run has all required commands in that order. An order that most runs reverse needs two sessions, or one for an
  optional or repeated command;
- a required step has one of the cluster's own commands;
- each command in the prose succeeded too, is quoted from the team's requirements, or failed and is worded as a warning;
- it has no secret, home directory or prompt injection, and its prose recommends nothing destructive.
"""
