"""Builds a skill version from a candidate, and validates and applies a reviewer's edits to its files."""

import difflib
import re
from collections.abc import Sequence

from msgspec.structs import replace

from graphsvc.domain.errors import InvalidInputError
from graphsvc.safety import redact
from graphsvc.skills.compiler.parameters import BUILT_IN_OPTIONS
from graphsvc.skills.models import SCRIPT_PATH, SKILL_MARKDOWN_PATH, Candidate, Form, Parameter, SkillFile, Version
from graphsvc.skills.names import validate_name

MAX_FILES = 30
MAX_FILE_LENGTH = 100_000

_ALLOWED_PATH = re.compile(r"SKILL\.md|(?:scripts|references|assets)/\w[\w.-]{0,80}")
_FRONT_MATTER = re.compile(r"---\r?\n(.*?)\r?\n---\r?\n", re.DOTALL)
_NAME_LINE = re.compile(r"(?m)^name:[^\r\n]*")
_COMMAND_LINE = re.compile(r"(?m)^[^\S\n]*[^#\s]")
# One clause of a shell `case` statement whose pattern starts with `-`. The groups are the pattern and the body.
_CASE_CLAUSE = re.compile(r"""(?m)(?:^|\bin |;;)[ \t]*\(?(["']?-[\w=*"'| -]{1,200})\)(?=((?s:.{0,2000}?)(?:;;|\Z)))""")
_READS_NEXT_ARGUMENT = re.compile(r"(?s)\$\{?2|\bshift\b.*\$\{?1")


def get_candidate_files(candidate: Candidate, form: Form | None) -> tuple[SkillFile, ...]:
    """Return the files of `candidate` in `form`, or in its recommended form if `form` is None."""
    if form and form not in candidate.forms:
        raise InvalidInputError(f"This candidate cannot be a {form}: a step needs judgement or is not a shell command.")
    return candidate.forms[form or candidate.recommended_form]


def build_version(candidate: Candidate, form: Form | None) -> Version:
    """Example values are dropped, because they come from logs that may be erased while the version is kept."""
    return Version(
        name=candidate.name,
        title=candidate.title,
        form=form or candidate.recommended_form,
        files=get_candidate_files(candidate, form),
        signature=candidate.signature,
        projects=candidate.projects,
        parameters=tuple(replace(parameter, examples=()) for parameter in candidate.parameters),
        opening=candidate.opening,
    )


def build_rejected_version(candidate: Candidate) -> Version:
    """Return a version with no files: enough to recognize the procedure when it is proposed again."""
    return replace(build_version(candidate, None), files=(), parameters=())


def diff_files(approved: Sequence[SkillFile], proposed: Sequence[SkillFile]) -> str:
    """Return a unified diff from `approved` to `proposed`."""
    old_lines, new_lines = (
        {file.path: file.content.splitlines(keepends=True) for file in files} for files in (approved, proposed)
    )
    diffs = (
        difflib.unified_diff(old_lines.get(path, []), new_lines.get(path, []), f"approved/{path}", f"proposed/{path}")
        for path in old_lines | new_lines
    )
    return "".join(line for diff in diffs for line in diff)


def apply_edits(version: Version, files: Sequence[SkillFile]) -> Version:
    """Return `version` with `files` as its files. Raise `InvalidInputError` if they are not a valid skill."""
    if tuple(files) == version.files:
        return version
    if message := _find_validation_error(version, files):
        raise InvalidInputError(f"{message} Nothing was approved.")
    return replace(version, files=tuple(files), parameters=update_parameters_after_edits(version, files))


def rename_version(version: Version, name: str) -> Version:
    """Return `version` with `name` as its name, in the front matter of SKILL.md too."""
    if name == version.name:
        return version
    validate_name(name)
    files = tuple(
        replace(file, content=_NAME_LINE.sub(f'name: "{name}"', file.content, count=1))
        if file.path == SKILL_MARKDOWN_PATH
        else file
        for file in version.files
    )
    return replace(version, name=name, files=files)


def revise_version(version: Version, name: str | None, files: Sequence[SkillFile] | None) -> Version:
    """Apply a reviewer's `files` and `name`; None keeps either. The front matter may have the old or the new name."""
    renamed = version if name is None else rename_version(version, name)
    if files is None:
        return renamed
    return apply_edits(renamed, rename_version(replace(version, files=tuple(files)), renamed.name).files)


def _find_validation_error(version: Version, files: Sequence[SkillFile]) -> str | None:
    contents = {file.path: file.content for file in files}
    if len(contents) < len(files) or not all(map(_ALLOWED_PATH.fullmatch, contents)):
        return "Each path must be given once, as SKILL.md or a plain name in scripts/, references/ or assets/."
    if len(files) > MAX_FILES or any(len(text) > MAX_FILE_LENGTH for text in contents.values()):
        return f"A skill may have {MAX_FILES} files of {MAX_FILE_LENGTH:,} characters."
    required_paths = [SKILL_MARKDOWN_PATH] if version.form is Form.INSTRUCTIONS else [SKILL_MARKDOWN_PATH, SCRIPT_PATH]
    if any(path not in contents for path in required_paths):
        return f"The files must include {' and '.join(required_paths)}."
    front_matter = _FRONT_MATTER.match(contents[SKILL_MARKDOWN_PATH])
    if not front_matter or not re.search(rf"(?m)^name: *[\"']?{version.name}[\"']?\s*$", front_matter[1]):
        return f"SKILL.md must begin with front matter whose name is {version.name}."
    if not contents[SKILL_MARKDOWN_PATH][front_matter.end() :].strip():
        return "SKILL.md has no text after its front matter."
    for path, text in contents.items():
        if not (_COMMAND_LINE.search(text) if path.startswith("scripts/") else text.strip()):
            return f"{path} is empty, or has only comments."
    edited_texts = set(contents.values()) - {file.content for file in version.files}
    if any(redact(text) != text for text in edited_texts):
        return "An edited file contains what looks like a secret."
    return None


def update_parameters_after_edits(version: Version, files: Sequence[SkillFile]) -> tuple[Parameter, ...]:
    """Drop the parameters whose options were removed from the scripts in `files`, and add those that are new."""
    old_options, new_options = _extract_options(version.files), _extract_options(files)
    removed_names = old_options.keys() - new_options.keys()
    kept = [parameter for parameter in version.parameters if parameter.name not in removed_names]
    added_names = new_options.keys() - old_options.keys() - {parameter.name for parameter in kept} - BUILT_IN_OPTIONS
    added = (
        Parameter(name, "added by the reviewer", required=False, is_switch=new_options[name])
        for name in sorted(added_names)
    )
    return (*kept, *added)


def _extract_options(files: Sequence[SkillFile]) -> dict[str, bool]:
    """Return the long options that the scripts' `case` statements accept, and whether each takes no value."""
    scripts = (file.content for file in files if file.path != SKILL_MARKDOWN_PATH)
    return {
        name: not (equals_sign or _READS_NEXT_ARGUMENT.search(body))
        for script in scripts
        for pattern, body in _CASE_CLAUSE.findall(script)
        for name, equals_sign in re.findall(r"--([\w-]+)(=?)", pattern)
    }
