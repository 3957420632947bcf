"""Splits a PowerShell script into its simple commands, tracking its variables and its working directory."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import accumulate

from msgspec.structs import replace
from tree_sitter import Node

from graphsvc.analysis.shell.command_collector import MAX_LOOP_VALUES, MAX_VALUE_LENGTH, MAX_WORDS
from graphsvc.analysis.shell.windows.cmdlets import CMDLET_BY_METHOD, bind_command, resolve_cmdlet
from graphsvc.analysis.shell.windows.collector import Redirection, WindowsCommandCollector
from graphsvc.analysis.shell.windows.powershell_parser import parse_powershell
from graphsvc.analysis.shell.windows.powershell_words import evaluate_word
from graphsvc.domain.shells import Shell, identify_shell
from graphsvc.domain.steps import Command, ControlFlow

MAX_EXPRESSION_DEPTH = 6

_CONTROL_FLOW_BY_NODE_TYPE = {
    **dict.fromkeys(("if_statement", "switch_statement"), ControlFlow.CONDITION),
    **dict.fromkeys(("for_statement", "while_statement", "do_statement"), ControlFlow.LOOP),
    **dict.fromkeys(("catch_clause", "trap_statement"), ControlFlow.FALLBACK),
}
_ARRAY_NODE_TYPES = ("array_literal_expression", "bareword_argument_list", "array_expression")
_GROUP_NODE_TYPES = ("parenthesized_expression", "sub_expression")
_AUTOMATIC_VARIABLES = {"pwd": ["."], "home": ["~"], "env:userprofile": ["~"]}
_ASSIGNMENT_TARGET = re.compile(r"(?:\[[\w.\[\]]+\] ?)?\$((?i:env:)?\w+)", re.ASCII)
_STATIC_METHOD = re.compile(r"\[(?:\w+\.){0,2}(\w+\]::\w+)\(")
_REDIRECTION = re.compile(r"(?s)([\d*]?>>?|<)\s*([^&>].*)")
_PARENTHESIS = re.compile(r"[()]")
_SELECTIVE_PARAMETERS = ("File", "Directory", "Hidden", "Attributes")


class PowerShellVisitor(WindowsCommandCollector):
    shell = Shell.POWERSHELL

    def collect_commands(self) -> list[Command]:
        self._source = self._script.encode(errors="replace")
        self._variables: dict[str, list[str]] = dict(_AUTOMATIC_VARIABLES)
        self._functions: dict[str, Node] = {}
        self._called_function_ids: set[int] = set()
        self._handlers: dict[str, Callable[[Node], object]] = {
            **dict.fromkeys(_CONTROL_FLOW_BY_NODE_TYPE, self._visit_control_statement),
            "pipeline_chain": self._visit_pipeline,
            "pipeline_chain_tail": self._visit_chain_operator,
            "command": self._visit_command,
            "assignment_expression": self._visit_assignment,
            "foreach_statement": self._visit_foreach,
            "function_statement": self._visit_function,
            "invocation_expression": self._visit_method_call,
            "ERROR": self._visit_error,
        }
        self._visit_nodes([parse_powershell(self._source)])
        return self._commands

    def _visit_nodes(self, nodes: Sequence[Node]) -> None:
        budget = self._budget
        if budget.recursion_depth <= 0:
            return
        budget.recursion_depth -= 1
        stack = list(reversed(nodes))
        while stack and budget.node_count > 0 and len(self._commands) < self._max_commands:
            budget.node_count -= 1
            node = stack.pop()
            if handler := self._handlers.get(node.type):
                handler(node)
            else:
                stack.extend(reversed(node.named_children))
        budget.recursion_depth += 1

    @contextmanager
    def _enter_control_flow(self, control_flow: ControlFlow | None) -> Iterator[None]:
        outer, self._control_flow = self._control_flow, control_flow or self._control_flow
        yield
        self._control_flow = outer

    def _visit_control_statement(self, node: Node) -> None:
        with self._enter_control_flow(_CONTROL_FLOW_BY_NODE_TYPE[node.type]):
            self._visit_nodes(node.named_children)

    def _visit_chain_operator(self, node: Node) -> None:
        self._operator = "||" if self._get_text(node) == "||" else "&&"

    def _visit_function(self, node: Node) -> None:
        if children := node.named_children:
            self._functions[self._get_text(children[0]).lower()] = children[-1]

    def _call_function(self, body: Node) -> None:
        """A function's first call is always visited. Later ones are limited, since recursion can double them."""
        if body.id in self._called_function_ids:
            if self._budget.repeated_call_count <= 0:
                return
            self._budget.repeated_call_count -= 1
        self._called_function_ids.add(body.id)
        self._visit_nodes([body])

    def _visit_foreach(self, node: Node) -> None:
        children = node.named_children
        if len(children) < 3:
            self._visit_nodes(children)
            return
        variable, collection, body = children[-3:]
        self._visit_loop(self._get_text(variable)[1:].lower(), self._evaluate_items(collection), [body])

    def _visit_loop(self, variable: str, items: Sequence[str], body: Sequence[Node]) -> None:
        """Visit `body` for each of `items` if loops are expanded or there is only one, and otherwise once."""
        is_expanded = 0 < len(items) <= max(1, min(MAX_LOOP_VALUES, self._remaining_expansions))
        self._variables.pop(variable, None)
        with self._enter_control_flow(ControlFlow.LOOP):
            if not is_expanded:
                self._visit_nodes(body)
                return
            self._remaining_expansions -= len(items)
            for item in items:
                self._variables[variable] = [item]
                self._visit_nodes(body)
        self._variables.pop(variable, None)

    def _visit_assignment(self, node: Node) -> None:
        children = node.named_children
        match = _ASSIGNMENT_TARGET.fullmatch(self._get_text(children[0]))
        start = len(self._commands)
        is_command = _skip_single_children(children[-1]).type in ("command", "pipeline_chain", "pipeline")
        if is_command or not match:
            self._visit_nodes(children[1:])
            items = self._get_output_items(start)
        else:
            items = self._evaluate_items(children[-1])
        if not match:
            return
        name = match[1].lower()
        self._variables.pop(name, None)
        if items and sum(map(len, items)) <= MAX_VALUE_LENGTH and self._get_text(children[1]) == "=":
            self._variables[name] = items
        if name.startswith("env:") and match[1][4:].isidentifier():
            self._exported_variables[match[1][4:]] = " ".join(items)[:MAX_VALUE_LENGTH]

    def _visit_pipeline(self, node: Node) -> None:
        elements = [child for child in node.named_children if child.type != "comment"]
        if len(elements) == 1:
            self._visit_nodes(elements)
            return
        items: list[str] = []
        for element in elements[: self._max_commands]:
            start = len(self._commands)
            if element.type == "command":
                self._visit_command(element, items)
                items = self._get_output_items(start)
            else:
                items = self._evaluate_items(element)
            if len(self._commands) > start and self._commands[-1].operator != "$":
                self._operator = "|"
        self._operator = ";"

    def _get_output_items(self, start: int) -> list[str]:
        """Return what the last of the commands from index `start` on outputs: known values, or else `$(COMMAND)`."""
        if len(self._commands) <= start:
            return []
        command = self._commands[-1]
        call = bind_command(command)
        if call and call.name == "Join-Path":
            return ["\\".join(call.operands)]
        if call and call.name in ("Resolve-Path", "Get-Item") and not call.is_filtered:
            return call.paths
        if call and call.name == "Write-Output":
            return call.operands
        if call and call.name == "Get-ChildItem":
            is_selective = call.is_filtered or any(name in call.parameters for name in _SELECTIVE_PARAMETERS)
            return [f"{path}/*.*" if is_selective else f"{path}/*" for path in call.paths or ["."]]
        return [_elide_deep_substitution(f"$({command.text})")]

    def _visit_command(self, node: Node, piped_items: Sequence[str] = ()) -> None:
        parts = [
            part
            for child in node.named_children
            for part in (child.named_children if child.type == "command_elements" else [child])
        ]
        self._visit_command_parts(parts, piped_items)

    def _visit_error(self, node: Node) -> None:
        """Recover a command whose name and arguments the parser left as separate children of the error `node`."""
        children = node.named_children
        start = next((index for index, child in enumerate(children) if child.type == "command_name"), len(children))
        self._visit_nodes(children[:start])
        if children[start:]:
            self._visit_command_parts(children[start:], ())

    def _visit_command_parts(self, parts: Sequence[Node], piped_items: Sequence[str]) -> None:
        parts = [part for part in parts[: 2 * MAX_WORDS] if part.type != "comment"]
        if not parts:
            return
        text = self._get_text(parts[0], parts[-1]).strip()
        arguments = [part for part in parts if part.type != "redirection"]
        blocks = [part for part in arguments if _skip_single_children(part).type == "script_block_expression"]
        words = self._evaluate_arguments(arguments, blocks)
        if words[:1] == ["&"]:
            del words[0]
        is_block_call = not words or words[0].startswith("{") or (words[0] == "." and blocks)
        if is_block_call or not words[0]:
            self._visit_nodes(blocks)
        elif function := self._functions.get(words[0].lower()):
            self._call_function(function)
        else:
            redirections = self._evaluate_redirections(part for part in parts if part.type == "redirection")
            self._add_words(words, text, redirections, "\n".join(piped_items))
            if resolve_cmdlet(words[0]) in ("ForEach-Object", "Where-Object"):
                self._visit_loop("_", piped_items, blocks)
            elif not identify_shell(words[0]):
                self._visit_nodes(blocks)

    def _evaluate_redirections(self, nodes: Iterable[Node]) -> list[Redirection]:
        matches = (_REDIRECTION.fullmatch(self._get_text(node).strip()) for node in nodes)
        return [Redirection(match[1], evaluate_word(match[2], self._variables)) for match in matches if match]

    def _evaluate_arguments(self, parts: Sequence[Node], blocks: Sequence[Node]) -> list[str]:
        """Return the words of a command. An array is one comma-separated word for a cmdlet, as it is in source."""
        words: list[str] = []
        previous_end, block_ids = -1, {block.id for block in blocks}
        for part in parts:
            text = self._get_text(part)
            if part.type == "command_argument_sep" and text != ":":
                continue
            items = [text] if part.id in block_ids else self._evaluate_items(part)
            is_splatted = text[:1] == "@" and text[1:].isidentifier()
            if part.type == "stop_parsing":
                items = text.split()[1:]
            elif (
                len(items) > 1
                and words
                and not is_splatted
                and (resolve_cmdlet(words[0]) or part.type == "bareword_argument_list")
            ):
                items = [",".join(items)]
            if words and items and part.start_byte == previous_end and words != ["&"]:
                words[-1] += items.pop(0)
            words += items
            previous_end = part.end_byte
        return words

    def _evaluate_items(self, node: Node, depth: int = 0) -> list[str]:
        """Return the value of an expression, one string for each array item, and add the commands inside it."""
        node = _skip_single_children(node)
        text = self._get_text(node)
        if node.type in (*_ARRAY_NODE_TYPES, *_GROUP_NODE_TYPES) and depth < MAX_EXPRESSION_DEPTH:
            children = [child for child in node.named_children[:MAX_WORDS] if child.type != "command_argument_sep"]
            return [item for child in children for item in self._evaluate_items(child, depth + 1)][:MAX_WORDS]
        if node.type == "hash_literal_expression":
            return self._evaluate_hashtable(node, depth)
        if node.type == "variable" and text[1:].lower() in self._variables:
            return list(self._variables[text[1:].lower()])
        start = len(self._commands)
        if node.named_child_count:
            self._visit_substitution(node)
        if node.type in ("command", "pipeline_chain", "pipeline"):
            return self._get_output_items(start)
        return [evaluate_word(_elide_deep_substitution(text) if len(self._commands) > start else text, self._variables)]

    def _evaluate_hashtable(self, node: Node, depth: int) -> list[str]:
        """Return each entry as the parameter that splatting passes: `-Recurse:$true`."""
        bodies = node.named_children if depth < MAX_EXPRESSION_DEPTH else []
        entries = (entry.named_children for body in bodies for entry in body.named_children[:MAX_WORDS])
        return [
            f"-{self._get_text(entry[0])}:{','.join(self._evaluate_items(entry[-1], depth + 1))}"
            for entry in entries
            if len(entry) > 1
        ]

    def _visit_substitution(self, node: Node) -> None:
        """Add the commands inside the expression `node` with the operator `$`."""
        operator, start = self._operator, len(self._commands)
        self._visit_nodes([node])
        self._commands[start:] = [replace(command, operator="$") for command in self._commands[start:]]
        self._operator = operator

    def _visit_method_call(self, node: Node) -> None:
        """Add a call such as `[IO.File]::WriteAllText(PATH, TEXT)` as the cmdlet that has the same effect."""
        match = _STATIC_METHOD.match(self._source[node.start_byte : node.start_byte + 80].decode(errors="replace"))
        cmdlet = CMDLET_BY_METHOD.get(match[1].lower()) if match else None
        children = node.named_children
        argument_lists = children[-1].named_children if cmdlet and children[0].type == "type_literal" else []
        if not (cmdlet and argument_lists):
            self._visit_nodes(children)
            return
        values = [",".join(self._evaluate_items(argument)) for argument in argument_lists[0].named_children]
        is_recursive = cmdlet == "Remove-Item" and "$true" in map(str.lower, values[1:])
        self._add_words([cmdlet, *values[:1], *["-Recurse"] * is_recursive], self._get_text(node))

    def _get_text(self, node: Node, last_node: Node | None = None) -> str:
        return self._source[node.start_byte : (last_node or node).end_byte].decode(errors="replace")


def _elide_deep_substitution(text: str) -> str:
    """Return a placeholder if `text`, whose commands are already collected, nests parentheses deeply.

    Its value may be passed to another shell, which would parse every level again.
    """
    if text.count("(") <= MAX_EXPRESSION_DEPTH:
        return text
    depths = accumulate(1 if bracket == "(" else -1 for bracket in _PARENTHESIS.findall(text))
    return "$()" if max(depths) > MAX_EXPRESSION_DEPTH else text


def _skip_single_children(node: Node) -> Node:
    """Return the innermost node that covers the same text. The grammar nests one node for each precedence level."""
    while node.child_count == 1 and node.type != "command":
        child = node.children[0]
        if not child.is_named or child.byte_range != node.byte_range:
            break
        node = child
    return node
