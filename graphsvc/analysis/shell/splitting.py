"""Splits a shell line into its simple commands, in the order in which they start. Nothing is executed."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import lru_cache, partial

from msgspec.structs import replace
from tree_sitter import Node

from graphsvc.analysis.lookup_tables import get_word_set
from graphsvc.analysis.shell.bash_parser import parse_repaired
from graphsvc.analysis.shell.command_collector import (
    MAX_COMMANDS,
    MAX_LOOP_VALUES,
    MAX_NESTING,
    MAX_VALUE_LENGTH,
    MAX_WORDS,
    CommandCollector,
)
from graphsvc.analysis.shell.detection import infer_shell_from_syntax
from graphsvc.analysis.shell.inline_scripts import InlineScript, find_inline_script
from graphsvc.analysis.shell.pipes import propagate_input
from graphsvc.analysis.shell.windows.cmd_visitor import CmdVisitor
from graphsvc.analysis.shell.windows.powershell_visitor import PowerShellVisitor
from graphsvc.analysis.shell.wrappers import get_portable_name, unwrap_command
from graphsvc.domain.shells import Shell
from graphsvc.domain.steps import Command, ControlFlow
from graphsvc.safety.truncation import TRUNCATION_MARKER

MAX_UNRESOLVED_VARIABLES = 20
UNKNOWN_TEXT = TRUNCATION_MARKER.strip()
"""The `Command.heredoc_text` of a here-document that is too long or contains expansions."""

# One command whose words have no character that is special to a shell. Over a third of real lines are such.
_PLAIN_LINE = re.compile(
    r"(?!(?:if|then|elif|else|fi|for|select|while|until|do|done|case|esac|in|function"
    r"|declare|typeset|export|readonly|local|unset|unsetenv)\b)"
    r"[A-Za-z./][\w./-]*+(?: [\w./-][\w./:,@%+=-]*+){0,100}+",
    re.ASCII,
)
_ESCAPE = re.compile(r"\\(.)", re.DOTALL)
_ESCAPE_IN_QUOTES = re.compile(r'\\(["\\$`])')
_ANSI_C_ESCAPES = {"n": "\n", "t": "\t"}
_EXPANDABLE = re.compile(r"\( ?\)|\b(?:function|for|if false)\b|\$'")
_VARIABLE = re.compile(r"\$\{?(\w+)\}?")
_GLOB = re.compile(r"(?<!\\)[*?\[]")
_OPERATOR_BY_NODE_TYPE = {"&&": "&&", "||": "||", "|": "|", "|&": "|"}
_CONTROL_FLOW_BY_NODE_TYPE = {
    **dict.fromkeys(("if_statement", "case_statement", "negated_command"), ControlFlow.CONDITION),
    **dict.fromkeys(("for_statement", "c_style_for_statement", "while_statement"), ControlFlow.LOOP),
}
_SUBSTITUTION_NODE_TYPES = ("command_substitution", "process_substitution")
_IGNORED_NODE_TYPES = ("comment", "heredoc_body")
_COMPARISON_PROGRAMS = get_word_set("shell", "comparison_programs")
_QUIET_OPTIONS = get_word_set("shell", "quiet_options")

type _WorkItem = Node | Callable[[], None]
"""A node to visit, or a callback that sets or restores the visitor's state when it is reached."""


@lru_cache(maxsize=4096)
def split_line(line: str, shell: Shell | None = None) -> tuple[Command, ...]:
    """Return the commands of `line` as written, including those in substitutions and in `bash -c` scripts.

    Without `shell`, the syntax of `line` decides, and the default is POSIX.
    """
    return tuple(propagate_input(_create_collector(InlineScript(line, shell), 0, False).collect_commands()))


@lru_cache(maxsize=1024)
def split_reachable_commands(line: str, shell: Shell | None = None) -> tuple[Command, ...]:
    """Like `split_line`, with function calls and literal loops expanded, and without commands that cannot run."""
    commands = split_line(line, shell)
    has_windows_loop = any(command.control_flow and command.shell is not Shell.POSIX for command in commands)
    if len(commands) >= MAX_COMMANDS or has_windows_loop or _EXPANDABLE.search(line):
        commands = tuple(propagate_input(_create_collector(InlineScript(line, shell), 0, True).collect_commands()))
    return tuple(
        command for command, is_reachable in zip(commands, mark_reachable(commands), strict=True) if is_reachable
    )


def mark_reachable(commands: Iterable[Command]) -> Iterator[bool]:
    """Yield one flag for each command: False if a literal `true` or `false` short-circuits it."""
    succeeded: bool | None = None
    is_reachable = True
    for command in commands:
        if command.operator == "$":
            yield True
            continue
        if command.operator != "|":
            is_reachable = (command.operator, succeeded) not in (("&&", False), ("||", True))
        if is_reachable:
            is_unconditional = command.operator == ";" and command.control_flow is None
            succeeded = {"true": True, "false": False}.get(command.words[0]) if is_unconditional else None
        yield is_reachable


def _create_collector(script: InlineScript, depth: int, expands: bool) -> CommandCollector:
    shell = script.shell or infer_shell_from_syntax(script.text) or Shell.POSIX
    return _COLLECTOR_BY_SHELL[shell](script.text, depth, expands, _create_collector)


class _BashVisitor(CommandCollector):
    """Walks the syntax tree of a line, tracking the variables and the working directory as a shell would.

    Operators and commands are read as a flat sequence, because the grammar nests `a && b 2>&1 | c` incorrectly.
    """

    def collect_commands(self) -> list[Command]:
        self._variables: dict[str, str] = {}
        self._unresolved_variables: dict[str, str] = {}
        self._functions: dict[str, Node] = {}
        if _PLAIN_LINE.fullmatch(self._script):
            self._add_words(self._script.split(), self._script)
        else:
            self._source, root = parse_repaired(self._script.encode(errors="replace"))
            self._visit_tree(root)
        return self._commands

    def _visit_tree(self, root: Node) -> None:
        stack: list[_WorkItem] = [root]
        while stack and len(self._commands) < self._max_commands:
            item = stack.pop()
            if not isinstance(item, Node):
                item()
            elif (node_type := item.type) == "command":
                self._visit_command(item)
            elif node_type in _OPERATOR_BY_NODE_TYPE:
                self._operator = _OPERATOR_BY_NODE_TYPE[node_type]
            elif node_type == "&" and self._commands:
                self._commands[-1] = replace(self._commands[-1], control_flow=ControlFlow.BACKGROUND)
            elif not self._visit_special_node(item, node_type):
                if node_type == "subshell":
                    stack.append(partial(setattr, self, "_directory", self._directory))
                elif node_type in _CONTROL_FLOW_BY_NODE_TYPE:
                    stack.append(partial(setattr, self, "_control_flow", self._control_flow))
                    self._control_flow = _CONTROL_FLOW_BY_NODE_TYPE[node_type]
                stack.extend(reversed(self._expand_children(item) if self._expands else item.children))

    def _expand_children(self, node: Node) -> list[_WorkItem]:
        """Repeat a `for` body for each literal value, and drop the branch of `if false`."""
        children = node.children
        if node.type == "if_statement" and len(children) > 1 and self._get_text(children[1]) == "false":
            return [child for child in children if child.type in ("elif_clause", "else_clause")]
        variable, body = node.child_by_field_name("variable"), node.child_by_field_name("body")
        values = node.children_by_field_name("value")
        if node.type != "for_statement" or not (variable and body and 0 < len(values) <= MAX_LOOP_VALUES):
            return [*children]
        if self._remaining_expansions < len(values):
            return [*children]
        self._remaining_expansions -= len(values)
        items: list[_WorkItem] = []
        for value in values:
            items += [partial(self._variables.update, {self._get_text(variable): self._evaluate_word(value, [])}), body]
        return items

    def _call_function(self, name: str, arguments: list[str]) -> None:
        if self._remaining_expansions > 0 and self._depth < MAX_NESTING:
            self._remaining_expansions -= 1
            self._variables |= {str(index): value for index, value in enumerate(arguments[:9], 1)}
            self._depth += 1
            self._visit_tree(self._functions[name])
            self._depth -= 1

    def _visit_special_node(self, node: Node, node_type: str) -> bool:
        """Visit a redirection, assignment, test, substitution or function. Return whether to skip its children."""
        if node_type == "file_redirect":
            self._visit_file_redirect(node)
        elif node_type == "heredoc_redirect":
            self._visit_heredoc(node)
            # The grammar nests the rest of the line under this node.
            return False
        elif node_type == "herestring_redirect" and self._commands and node.named_children:
            self._commands[-1] = replace(
                self._commands[-1], heredoc_text=self._evaluate_word(node.named_children[-1], [])
            )
        elif node_type == "variable_assignment":
            name, value = self._assign_variable(node)
            # `PATH` is already exported, so a plain assignment also applies to the later commands.
            if name in ("PATH", "PATH+") or (node.parent and node.parent.type == "declaration_command"):
                self._exported_variables[name] = value
            elif name.islower():
                # zsh reserves some lower-case names, such as `status`, so the assignment itself can fail.
                self._add_builtin(node, "declare", name)
        elif node_type == "test_command":
            self._add_builtin(node, "test")
        elif node_type in _SUBSTITUTION_NODE_TYPES:
            self._visit_substitution(node)
        elif node_type == "function_definition":
            self._functions[self._get_text(node.named_children[0])] = node.named_children[-1]
        else:
            return node_type in _IGNORED_NODE_TYPES
        return True

    def _visit_command(self, node: Node) -> None:
        words: list[str] = []
        globs: list[str] = []
        assignments: list[str] = []
        variables, heredoc_text = tuple(self._exported_variables), ""
        for child in node.named_children[:MAX_WORDS]:
            node_type = child.type
            if node_type == "variable_assignment":
                name, value = self._get_text(child).partition("=")[0], child.child_by_field_name("value")
                variables += (name,)
                assignments.append(f"{name}={self._evaluate_word(value, []) if value else ''}")
            elif node_type == "command_name":
                word = self._evaluate_word(child.children[0], globs) if child.children else ""
                is_unquoted_expansion = self._source[child.start_byte : child.start_byte + 1] == b"$"
                words += word.split() if is_unquoted_expansion else [word]
            elif node_type == "herestring_redirect" and child.named_children:
                heredoc_text = self._evaluate_word(child.named_children[-1], [])
            elif not node_type.endswith("redirect"):
                words.append(self._evaluate_word(child, globs))
        if not words or not words[0] or words[0].startswith("-"):
            return
        if words[0] in self._functions:
            self._call_function(words[0], words[1:])
        else:
            self._add_words(words, self._get_text(node), variables, assignments, globs, heredoc_text)

    def _add_words(
        self,
        words: Sequence[str],
        text: str,
        variables: tuple[str, ...] = (),
        assignments: Sequence[str] = (),
        globs: Sequence[str] = (),
        heredoc_text: str = "",
    ) -> None:
        """Add the command with the evaluated `words` and the source `text`, or the commands of its inline script."""
        wrappers, wrapper_variables, inner_words = unwrap_command(words)
        exports = (f"{name}={value}" for name, value in self._exported_variables.items())
        prefix = (*self._prefix, *exports, *assignments, *words[: len(words) - len(inner_words)])
        script = find_inline_script(inner_words)
        if script and self._can_visit_script(script):
            start, shell_name = len(self._commands), get_portable_name(inner_words[0])
            self._visit_inline_script(script, prefix, self._resolve_control_flow(""))
            self._commands[start:] = [
                replace(command, inline_shell=command.inline_shell or shell_name) for command in self._commands[start:]
            ]
            return
        program = inner_words[0]
        self._add_command(
            Command(
                inner_words,
                text,
                self._operator,
                wrappers,
                variables + wrapper_variables,
                tuple(globs),
                directory=self._directory,
                prefix=prefix,
                heredoc_text=heredoc_text,
                control_flow=self._resolve_control_flow(program),
                unresolved_variables=tuple(self._unresolved_variables.items()),
                line=self._line,
            )
        )
        if program in ("cd", "pushd", "popd"):
            self._change_directory(program, inner_words[-1] if len(inner_words) > 1 else "~")

    def _resolve_control_flow(self, program: str) -> ControlFlow | None:
        """Return the control flow of the next command, which runs `program`.

        `|| true` also sets `ignores_failure` on the previous command, and `TEST || exit` makes the rest conditional.
        """
        if self._operator not in ("&&", "||") or not self._commands:
            return self._control_flow
        previous = self._commands[-1]
        is_quiet_comparison = not (
            _QUIET_OPTIONS.isdisjoint(previous.words) or _COMPARISON_PROGRAMS.isdisjoint(previous.words[:2])
        )
        follows_test = previous.words[0] == "test" or is_quiet_comparison
        if self._operator == "&&":
            return self._control_flow or (ControlFlow.CONDITION if follows_test else previous.control_flow)
        if program in ("true", ":"):
            self._commands[-1] = replace(previous, ignores_failure=True)
            return previous.control_flow
        if program == "exit" and follows_test:
            self._control_flow = ControlFlow.CONDITION
        return ControlFlow.FALLBACK

    def _add_builtin(self, node: Node, *words: str) -> None:
        """Record shell syntax, such as `[[ ... ]]`, as the equivalent builtin command."""
        self._add_command(Command(words, self._get_text(node), self._operator, directory=self._directory))

    def _visit_file_redirect(self, node: Node) -> None:
        """Apply a redirection to the previous command."""
        destinations = node.children_by_field_name("destination")
        if not destinations or not self._commands:
            return
        command = self._commands[-1]
        if len(command.words) + len(command.output_files) > MAX_WORDS:
            return
        # The grammar parses any arguments after a redirection as further destinations.
        target, *arguments = (self._evaluate_word(child, []) for child in destinations)
        redirects_stderr = self._source[node.start_byte : node.start_byte + 2] in (b"2>", b"&>")
        operators = [child.type for child in node.children]
        is_file = not target.startswith("/dev/")
        redirects_stdout = not redirects_stderr and (">" in operators or ">>" in operators)
        output_files = (target,) if redirects_stdout and is_file else ()
        # `2>&1` discards stderr only if stdout was redirected before it.
        is_hidden = (
            target != "1" or command.output_files or self._source[: node.start_byte].rstrip().endswith(b"/dev/null")
        )
        discards_stderr = command.discards_stderr or bool(redirects_stderr and is_hidden)
        input_file = target if "<" in operators and is_file else command.input_file
        if output_files or arguments or discards_stderr or input_file:
            self._commands[-1] = replace(
                command,
                words=(*command.words, *arguments),
                output_files=command.output_files + output_files,
                appends=">>" in operators if output_files else command.appends,
                input_file=input_file,
                discards_stderr=discards_stderr,
            )

    def _visit_heredoc(self, node: Node) -> None:
        """Set a here-document as the standard input of the previous command."""
        body = next((child for child in node.children if child.type == "heredoc_body"), None)
        if not (body and self._commands and node.prev_sibling):
            return
        command, text = self._commands[-1], self._get_text(body).removesuffix("\n")
        # The grammar drops a lone dash before `<<`.
        skipped_source = self._source[node.prev_sibling.end_byte : body.start_byte].partition(b"<<")[0]
        words = (*command.words, "-") if skipped_source.strip() == b"-" else command.words
        if any(child.type != "heredoc_content" for child in body.named_children):
            heredoc_text = UNKNOWN_TEXT
            stdin_text = _VARIABLE.sub(lambda match: self._variables.get(match[1], match[0]), text)
        elif len(text) > MAX_VALUE_LENGTH:
            heredoc_text, stdin_text = UNKNOWN_TEXT, text
        else:
            heredoc_text, stdin_text = text, ""
        self._commands[-1] = replace(command, words=words, heredoc_text=heredoc_text, stdin_text=stdin_text)

    def _assign_variable(self, node: Node) -> tuple[str, str]:
        """Return the name and value of an assignment. A literal value is kept for later expansions."""
        name = self._get_text(node).partition("=")[0]
        value_node = node.child_by_field_name("value")
        value = self._evaluate_word(value_node, []) if value_node else ""
        is_too_long = len(value) > MAX_VALUE_LENGTH
        if "$" in value or "`" in value or is_too_long:
            self._variables.pop(name, None)
            has_capacity = len(self._unresolved_variables) < MAX_UNRESOLVED_VARIABLES
            if value.startswith("$(") and not is_too_long and has_capacity:
                self._unresolved_variables[name] = value
        else:
            self._variables[name] = value
        return name, value

    def _evaluate_word(self, node: Node, globs: list[str]) -> str:
        """Return a word with quotes removed and known variables expanded. Append it to `globs` if it is a pattern."""
        node_type, text = node.type, self._get_text(node)
        if node_type == "word":
            if _GLOB.search(text):
                globs.append(text)
            return _ESCAPE.sub(r"\1", text) if "\\" in text else text
        if node_type == "raw_string":
            return text[1:-1]
        if node_type == "ansi_c_string" and self._expands:
            return _ESCAPE.sub(lambda match: _ANSI_C_ESCAPES.get(match[1], match[1]), text[2:-1])
        if node_type == "string":
            return self._evaluate_double_quoted(node, text)
        if node_type == "concatenation":
            part_globs: list[str] = []
            word = "".join(self._evaluate_word(child, part_globs) for child in node.children)
            if part_globs:
                globs.append(word)
            return word
        if node_type in ("simple_expansion", "expansion"):
            name = text.strip("${}")
            if name not in self._variables and len(self._unresolved_variables) < MAX_UNRESOLVED_VARIABLES:
                self._unresolved_variables.setdefault(name, f"${{{name}}}")
            return self._variables.get(name, text)
        if node_type in _SUBSTITUTION_NODE_TYPES:
            self._visit_substitution(node)
        return text

    def _evaluate_double_quoted(self, node: Node, text: str) -> str:
        if "$" in text or "`" in text:
            for child in node.named_children:
                if child.type != "string_content":
                    text = text.replace(self._get_text(child).strip(), self._evaluate_word(child, []).strip(), 1)
        return _ESCAPE_IN_QUOTES.sub(r"\1", text[1:-1]) if "\\" in text else text[1:-1]

    def _visit_substitution(self, node: Node) -> None:
        """Add the commands of `$(...)` or `<(...)` with the operator `$`. They run in a subshell."""
        if self._depth >= MAX_NESTING:
            return
        operator, directory, start = self._operator, self._directory, len(self._commands)
        self._depth += 1
        for child in node.named_children:
            self._visit_tree(child)
        self._depth -= 1
        self._commands[start:] = [replace(command, operator="$") for command in self._commands[start:]]
        self._operator, self._directory = operator, directory

    def _get_text(self, node: Node) -> str:
        return self._source[node.start_byte : node.end_byte].decode(errors="replace")


_COLLECTOR_BY_SHELL: dict[Shell, type[CommandCollector]] = {
    Shell.POSIX: _BashVisitor,
    Shell.POWERSHELL: PowerShellVisitor,
    Shell.CMD: CmdVisitor,
}
