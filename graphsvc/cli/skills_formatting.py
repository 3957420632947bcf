"""Formats candidates, skills and their files as terminal text."""

import unicodedata
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING

from graphsvc.cli.output import format_count, format_indented_lines, format_single_line
from graphsvc.domain.display import format_duration

if TYPE_CHECKING:
    from graphsvc.client.skills import (
        Candidate,
        CandidateDetails,
        Decision,
        File,
        Parameter,
        Sample,
        Skill,
        SkillWithHistory,
    )


def format_candidate_summary(candidate: Candidate) -> str:
    return format_indented_lines(_iter_candidate_summary(candidate))


def format_candidate_details(candidate: CandidateDetails) -> str:
    """Return the summary, the evidence and the parameters, and for a recompiled skill its diff."""
    lines = list(_iter_candidate_summary(candidate))
    reproduction = candidate["reproduction"]
    if reproduction["runs"]:
        lines.append(
            f"Back-test: reproduces {reproduction['wholeRuns']} of {reproduction['runs']} past runs whole, "
            f"and {reproduction['matchedSteps']} of their {reproduction['steps']} required steps."
        )
    lines += [
        f"Verified in {format_count(item['sessionCount'], 'session')}: {item['command']}"
        for item in candidate["verifiedCommands"]
    ]
    lines.append(f"When: {candidate['trigger']}")
    if candidate["check"]:
        lines.append(f"Check: {candidate['check']}")
    lines += map(_format_parameter, candidate["parameters"])
    lines += [f"Pitfall: {pitfall}" for pitfall in candidate["pitfalls"]]
    lines += [f"Dependents: {dependents}" for dependents in candidate["dependents"]]
    lines += [f"> {quote['text']}" for quote in candidate["quotes"]]
    text = format_indented_lines(lines)
    if candidate["diff"]:
        text += "\n\n" + _format_quoted_block("Changes from the approved version", candidate["diff"])
    return text


def format_files(files: Iterable[File]) -> str:
    """Return the path and the quoted content of each file."""
    return "\n\n".join(_format_quoted_block(file["path"], file["content"]) for file in files)


def format_skill_summary(skill: Skill) -> str:
    return format_indented_lines(_iter_skill_summary(skill))


def format_skill_details(skill: SkillWithHistory) -> str:
    """Return the summary, the history of versions and decisions, and the files of the latest version."""
    lines = [*_iter_skill_summary(skill), f"Id: {skill['id']}", f"Revision: {skill['revision']}"]
    lines += [
        f"Version {version['number']}: {version['form'].lower()}, {version['hash']}" for version in skill["versions"]
    ]
    lines += map(_format_decision, skill["decisions"])
    text = format_indented_lines(lines)
    if skill["versions"]:
        text += "\n\n" + format_files(skill["versions"][-1]["files"])
    return text


def _iter_candidate_summary(candidate: Candidate) -> Iterator[str]:
    forms = " or ".join(candidate["forms"]).lower()
    projects = ", ".join(candidate["projects"]) or "all projects"
    yield candidate["title"]
    yield f"{candidate['id']}: {forms}, for {projects}, revision {candidate['revision']}"
    yield _format_benefit(candidate)
    if candidate["writtenBy"]:
        yield f"Model-written, submitted by {candidate['writtenBy']}. Its commands are verified, and its prose is not."
    if candidate["recompiles"]:
        yield "This would be the next version of an approved skill."
    if candidate["alreadyCovered"]:
        yield f"Already covered by {candidate['coveredBy']}."
    for step in candidate["dangers"]:
        yield f"DANGER: {step}"


def _format_benefit(candidate: Candidate) -> str:
    """Return how often the procedure ran, and what a skill would have saved."""
    if candidate["isDraft"]:
        return f"A draft, mentioned {candidate['recurrence']} times. It has no runs to judge, so it skipped the gate."
    runs = f"Run {candidate['recurrence']} times in {candidate['sessionCount']} sessions"
    if candidate["successRatio"] is not None:
        runs += f", {candidate['successRatio']:.0%} with success"
    savings = f"{candidate['avoidableCalls']} calls"
    if candidate["savesMinutesEstimate"] is not None:
        savings += f" and {format_duration(candidate['savesMinutesEstimate'])}"
    return f"{runs}. A skill would have saved {savings}."


def _format_parameter(parameter: Parameter) -> str:
    text = f"--{parameter['name']}: {parameter['description']}"
    if parameter["required"]:
        text += "; required"
    if parameter["isList"]:
        text += "; repeatable"
    if parameter["examples"]:
        text += f", such as {' | '.join(parameter['examples'])}"
    return text


def _iter_skill_summary(skill: Skill) -> Iterator[str]:
    version = skill["version"]
    state = f"version {version['number']}, {version['form']}" if version else skill["status"].replace("_", "-")
    yield f"{skill['name']} ({state.lower()})"
    counts, effectiveness = skill["outcomes"], skill["effectiveness"]
    if effectiveness is None:
        yield f"Loaded {counts['loads']} times, with no known result." if counts["loads"] else "Never loaded."
    else:
        known_count = counts["succeeded"] + counts["failed"] + counts["abandoned"]
        yield (
            f"Effectiveness: {effectiveness:.0%} of {known_count} loads "
            f"({counts['succeeded']} succeeded, {counts['failed']} failed, {counts['abandoned']} abandoned)."
        )
    if counts["byHand"]:
        yield f"Done by hand {counts['byHand']} times although it existed."
    if skill["before"]["runs"] or skill["after"]["runs"]:
        yield f"Median before: {_format_sample(skill['before'])}. After: {_format_sample(skill['after'])}."
    if proposal := skill["proposal"]:
        yield f"Proposal: {'retire' if proposal['retire'] else 'recompile'}. {proposal['reason']}"


def _format_sample(sample: Sample) -> str:
    medians = []
    if sample["seconds"] is not None:
        medians.append(format_duration(sample["seconds"] / 60))
    if sample["tokens"] is not None:
        medians.append(f"{sample['tokens']:,.0f} tokens")
    return f"{', '.join(medians) or '-'} (n={sample['runs']})"


def _format_decision(decision: Decision) -> str:
    text = f"{decision['at'][:10]} {decision['ruling'].lower()} by {decision['who']}"
    return f"{text}: {decision['reason']}" if decision["reason"] else text


def _format_quoted_block(heading: str, text: str) -> str:
    """Return `heading`, then `text` with "| " before each line, so that it cannot imitate the command's own output.

    Invisible format characters (Unicode category Cf) are escaped, so a reviewer sees all that a model would read.
    """
    visible_text = "".join(
        ascii(character)[1:-1] if unicodedata.category(character) == "Cf" else character for character in text
    )
    return "\n| ".join([format_single_line(heading), *visible_text.removesuffix("\n").split("\n")])
