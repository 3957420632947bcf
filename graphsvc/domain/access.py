"""The roles that a token can have."""

from enum import StrEnum


class Role(StrEnum):
    """In ascending order of privilege: each role has the permissions of those before it."""

    AGENT = "agent"
    REVIEWER = "reviewer"
    OWNER = "owner"
