"""Assigns sessions to projects, by identifying the repository in which each one ran.

Sessions are in one repository if they have:
- one remote, in any spelling. Two remotes with one name are one repository if one clone had both;
- one clone, with its subdirectories and work trees, in any Windows, WSL, Git Bash or Cygwin spelling;
- the same `origin` URL in git's output, or two common commits in directories of which one name contains the other;
- one directory name, if they belong to different accounts or machines or have mostly the same files.

A contested name stays with the repository that had it first. If a project is split, its rules and skills apply to each
part.
"""
