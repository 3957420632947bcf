"""Validates the name that a reviewer gives to a skill."""

import re
from collections.abc import Iterable

from graphsvc.domain.errors import InvalidInputError
from graphsvc.safety import redact
from graphsvc.skills.lifecycle import Skill, SkillStatus

RESERVED_NAME = "synced"
MAX_NAME_LENGTH = 64
"""The limit of the Agent Skills specification."""

_VALID_NAME = re.compile(r"[a-z0-9]+(-[a-z0-9]+)*")


def validate_name(name: str) -> None:
    if len(name) > MAX_NAME_LENGTH or not _VALID_NAME.fullmatch(name):
        raise InvalidInputError(
            f"A skill's name must be up to {MAX_NAME_LENGTH} lowercase letters, digits and single hyphens, "
            f"got {name[:100]!r}."
        )
    if name == RESERVED_NAME or redact(name) != name:
        raise InvalidInputError("That name is reserved or looks like a secret. Choose another name.")


def check_name_is_unused(name: str, skill_id: str, skills: Iterable[Skill]) -> None:
    """Former names stay in use, because logs identify a skill only by its name."""
    for skill in skills:
        if (
            skill.id != skill_id
            and name in skill.names
            and (skill.versions or skill.status is SkillStatus.HAND_WRITTEN)
        ):
            raise InvalidInputError(f"The name {name} belongs to the skill {skill.name}. Choose another name.")
