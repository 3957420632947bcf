"""Checks how soon Claude Code and Gemini CLI delete their logs, according to their user-level settings."""

import re
from collections.abc import Iterator, Mapping
from pathlib import Path

from graphsvc.domain.errors import InvalidInputError
from graphsvc.local.agents.profiles import get_agent_profile
from graphsvc.local.agents.settings_file import SettingsFile
from graphsvc.local.discovery import FileListing
from graphsvc.local.doctor.findings import Finding, Severity

DEFAULT_RETENTION_DAYS = 30
SECONDS_PER_DAY = 24 * 3600

_GEMINI_DURATION = re.compile(r"(\d{1,9})([hdwm])")
_DAYS_BY_UNIT = {"h": 1 / 24, "d": 1, "w": 7, "m": 30}


def _get_claude_retention_days(settings: SettingsFile) -> float | None:
    days = settings.get_value("cleanupPeriodDays")
    return days if isinstance(days, int | float) else DEFAULT_RETENTION_DAYS


def _get_gemini_retention_days(settings: SettingsFile) -> float | None:
    if settings.get_value("general.sessionRetention.enabled") is False:
        return None
    match = _GEMINI_DURATION.fullmatch(str(settings.get_value("general.sessionRetention.maxAge")))
    return int(match[1]) * _DAYS_BY_UNIT[match[2]] if match else DEFAULT_RETENTION_DAYS


# The agent, its log directory beside its settings file, the setting, and the function that reads it.
_POLICIES = (
    ("claude", "projects", "cleanupPeriodDays", _get_claude_retention_days),
    ("gemini", "tmp", "general.sessionRetention.maxAge", _get_gemini_retention_days),
)


def check_retention(listings: Mapping[Path, FileListing], now: float, *, is_importing: bool) -> Iterator[Finding]:
    """Yield a finding for each agent that deletes logs and has some. It is a warning unless `is_importing`."""
    listings = {directory.resolve(): listing for directory, listing in listings.items()}
    for name, directory_name, setting, get_retention_days in _POLICIES:
        profile = get_agent_profile(name)
        listing = listings.get((profile.hooks_file.parent / directory_name).resolve())
        if not (listing and listing.files):
            continue
        try:
            days = get_retention_days(SettingsFile(profile.hooks_file, allows_comments=profile.allows_comments))
        except InvalidInputError, OSError:
            # `check_agent` reports the file.
            continue
        check = f"{name} retention"
        if days is None:
            yield Finding(check, Severity.OK, f"{profile.title} keeps its logs.")
            continue
        oldest_age_days = (now - min(file.modified_ns for file in listing.files) / 1e9) / SECONDS_PER_DAY
        remaining_days = round(days - oldest_age_days)
        deletion_time = "within a day" if remaining_days <= 1 else f"in {remaining_days:,} days"
        detail = (
            f"{profile.title} deletes logs after {days:g} days, the oldest one {deletion_time}. "
            f"Imported sessions stay. To keep the logs too, raise `{setting}` in {profile.hooks_file}."
        )
        yield (
            Finding(check, Severity.OK, detail)
            if is_importing
            else Finding(check, Severity.WARNING, detail, "graphsvc up")
        )
