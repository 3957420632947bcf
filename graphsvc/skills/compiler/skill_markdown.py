"""Generates the files of each form of a skill.

Claude Code executes, attaches and substitutes parts of a SKILL.md, so all text from logs is sanitized first.
"""

import json
import re
from collections.abc import Container, Sequence

from msgspec import Struct
from msgspec.structs import replace

from graphsvc.domain.shells import Shell
from graphsvc.domain.warnings import sanitize_log_text
from graphsvc.recurrence.models import EDIT_ACTION_PREFIX
from graphsvc.safety.markdown import sanitize_markdown
from graphsvc.safety.randomness import replace_random_values
from graphsvc.skills.compiler.captures import collect_captures
from graphsvc.skills.compiler.invocations import CONTEXT_KEYS
from graphsvc.skills.compiler.parameters import build_slug, get_source_expression, list_parameters
from graphsvc.skills.compiler.procedures import SuccessMessage
from graphsvc.skills.compiler.scripts import generate_script
from graphsvc.skills.compiler.shell_rendering import format_step
from graphsvc.skills.compiler.templates import StepTemplate
from graphsvc.skills.models import SCRIPT_PATH, SKILL_MARKDOWN_PATH, SkillFile

MAX_DESCRIPTION_LENGTH = 900

_FULL_WIDTH_FORMS = str.maketrans({"!": "！", "$": "＄", "@": "＠", "[": "［", "]": "］"})
# A backslash before a letter or a digit escapes nothing, so the separators of a Windows path stay.
_ESCAPING_BACKSLASH = re.compile(r"(?<![\w.:~*])\\|\\(?![\w.*])")
_INLINE_COMMAND = re.compile(r"[\w <>=:./,*-]{1,100}")
_SCRIPT_USAGE = (
    "Script paths are relative to this skill's directory; run them from the project's root. Give each `<name>` as "
    "`--name VALUE`, once for each value. `--help` lists all options, and `--dry-run` runs nothing."
)


class SkillText(Struct, frozen=True):
    """What a skill says besides its steps."""

    name: str
    title: str
    trigger: str
    pitfalls: Sequence[str] = ()
    check: str = ""
    notices: Sequence[str] = ()
    """Printed by a script before it changes anything."""
    success_message: SuccessMessage | None = None


def sanitize_markdown_text(text: str) -> str:
    """Mask random-looking values, and replace the characters that Claude Code interprets with full-width forms."""
    return _ESCAPING_BACKSLASH.sub("＼", replace_random_values(text, "…")).translate(_FULL_WIDTH_FORMS)


def sanitize_prose(text: str) -> str:
    """Sanitize a model's `text` outside its code spans, which the verifier has checked."""
    return sanitize_markdown(text, sanitize_markdown_text)


def format_front_matter(name: str, description: str) -> list[str]:
    description = re.sub("-{3,}", "--", description)[:MAX_DESCRIPTION_LENGTH]
    return ["---", f"name: {json.dumps(name)}", f"description: {json.dumps(description, ensure_ascii=False)}", "---"]


def build_draft_files(text: SkillText, steps: Sequence[str]) -> tuple[SkillFile, ...]:
    return (_build_markdown(text, [f"{number}. {_sanitize(step)}" for number, step in enumerate(steps, 1)]),)


def build_script_files(text: SkillText, steps: Sequence[StepTemplate]) -> tuple[SkillFile, ...]:
    script = SkillFile(SCRIPT_PATH, generate_script(text.title, steps, text.success_message, text.notices))
    return _build_markdown(text, [*_format_script_call(SCRIPT_PATH, steps), "", _SCRIPT_USAGE]), script


def build_instruction_files(text: SkillText, segments: Sequence[Sequence[StepTemplate]]) -> tuple[SkillFile, ...]:
    """A segment becomes a helper script, unless it is one step that the agent can type or call itself."""
    lines: list[str] = []
    scripts: list[SkillFile] = []
    for number, steps in enumerate(segments, 1):
        last, condition = steps[-1], " once for each item" if steps[-1].is_repeated else ""
        if last.toggle and all(step.toggle == last.toggle for step in steps):
            condition += " if it is needed"
            steps = [replace(step, toggle="", is_default=True) for step in steps]
        condition += f", {_sanitize(last.manual_note)}" if last.manual_note else ""
        if not last.head or last.shell is not Shell.POSIX or (len(steps) == 1 and _can_be_typed(last)):
            lines.append(f"{number}. {_format_instruction(steps[0], condition)}")
            continue
        main_step = max(reversed(steps), key=lambda step: (step.is_default, not step.is_read_only))
        path = f"scripts/{number}-{build_slug(main_step.label, 30) or 'step'}.sh"
        notices = () if all(step.is_read_only for step in steps) else text.notices
        scripts.append(SkillFile(path, generate_script(text.title, steps, text.success_message, notices)))
        first_line, *step_lines = _format_script_call(path, steps, condition)
        lines += [f"{number}. {first_line}", *(f"   {line}" for line in step_lines)]
    return _build_markdown(text, [*lines, "", _SCRIPT_USAGE] if scripts else lines), *scripts


def _sanitize(text: str) -> str:
    return sanitize_markdown_text(sanitize_log_text(text))


def _build_markdown(text: SkillText, step_lines: Sequence[str]) -> SkillFile:
    lines = format_front_matter(text.name, f"{_sanitize(text.title)}. {_sanitize(text.trigger)}")
    lines += ["", f"# {_sanitize(text.title)}"]
    sections = {
        "Steps": step_lines,
        "Known pitfalls": [f"- {sanitize_markdown_text(pitfall)}" for pitfall in text.pitfalls],
        "Check": [_sanitize(text.check)] if text.check else [],
    }
    for heading, body in sections.items():
        lines += ["", f"## {heading}", "", *body] if body else []
    return SkillFile(SKILL_MARKDOWN_PATH, "\n".join(lines) + "\n")


def _can_be_typed(step: StepTemplate) -> bool:
    """A typed `cd` would outlast its step, and quotes, expansions and redirections may not survive sanitizing."""
    has_context = any(argument.key in CONTEXT_KEYS and argument.is_usual for argument in step.arguments)
    return not has_context and bool(_INLINE_COMMAND.fullmatch(format_step(step)))


def _format_instruction(step: StepTemplate, condition: str) -> str:
    if step.is_edit:
        file_name = step.label.removeprefix(EDIT_ACTION_PREFIX)
        location = "" if file_name == "files" else f" in `{_sanitize(file_name)}`"
        return f"Make {'any' if condition else 'the'} changes that the request calls for{location}."
    verb = f"In {step.shell.display_name}, run" if step.shell is not Shell.POSIX else "Run" if step.head else "Call"
    return f"{verb} {_format_command(step, (), condition)}."


def _format_script_call(path: str, steps: Sequence[StepTemplate], condition: str = "") -> list[str]:
    """The call shows the parameters of the default steps' usual forms. The others are left to `--help`."""
    default_steps = [replace(step, toggle="") for step in steps if step.is_default]
    captures = collect_captures(steps)
    usual_names = {item.name for step in default_steps for argument, item in step.placeholders if argument.is_usual}
    options = "".join(
        f" --{parameter.name} VALUE" if parameter.required else f" [--{parameter.name} VALUE]"
        for parameter in list_parameters(default_steps)
        if parameter.name in usual_names - captures.keys() and not parameter.is_switch
    )
    return [
        f"Run `bash {path}{options}`{condition}. It runs:",
        *(f"- {_format_command(step, captures)}" for step in steps),
    ]


def _format_command(step: StepTemplate, captured_names: Container[str], condition: str = "") -> str:
    notes = [f"{'unless' if step.is_default else 'only with'} `--{step.toggle}`"] if step.toggle else []
    notes += [f"that implies `--{step.replaces}`"] if step.replaces and step.toggle else []
    for _, placeholder in step.placeholders:
        if placeholder.name in captured_names:
            notes.append(f"`--{placeholder.name}` is read from an earlier step")
        elif expression := get_source_expression(placeholder):
            notes.append(f"`--{placeholder.name}` was `{_sanitize(expression)}`")
    suffix = f" ({'; '.join(dict.fromkeys(notes))})" if notes else ""
    return f"`{format_step(step, sanitize=_sanitize)}`{condition}{suffix}"
