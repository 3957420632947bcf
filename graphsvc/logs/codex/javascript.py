"""Extracts the `tools.NAME(argument)` calls from a script of Codex's `exec` tool, without running it.

The arguments are evaluated statically, through literals, variables, template strings, concatenation and loops over
array literals. Any other expression evaluates to `UNKNOWN_VALUE`.
"""

import re
from collections import ChainMap
from collections.abc import Iterable
from contextlib import suppress
from typing import Any, NamedTuple

import tree_sitter_javascript
from tree_sitter import Language, Node

from graphsvc.safety.bounded_parsing import parse_bounded
from graphsvc.safety.unicode import replace_surrogates

UNKNOWN_VALUE = "$VALUE"
MAX_CALLS = 200
MAX_SCRIPT_BYTES = 1 << 20
MAX_PARSER_OPERATIONS = 20_000
"""A token takes a few operations, and so does each escape sequence in a string."""

_JAVASCRIPT = Language(tree_sitter_javascript.language())
_MAX_STEPS = 200_000
_CHARACTERS_PER_STEP = 100
_KEYWORD_VALUES = {"true": True, "false": False, "null": None, "undefined": None}
_ITERATION_METHODS = ("map", "forEach", "flatMap")
_MUTATION_METHODS = ("push", "unshift")
_FUNCTION_TYPES = ("arrow_function", "function_expression", "function_declaration")
_INTEGER = re.compile(r"[0-9]{1,18}")
_ESCAPE = re.compile(r"\\(?:u([0-9a-fA-F]{4})|u\{([0-9a-fA-F]{1,5})\}|x([0-9a-fA-F]{2})|(.))", re.S)
_CONTROL_CHARACTERS = {"n": "\n", "t": "\t", "r": "\r", "b": "\b", "f": "\f", "v": "\v", "0": "\0", "\n": ""}

type Scope = ChainMap[str, Any]


class Invocation(NamedTuple):
    tool: str
    argument: Any


class _LimitExceededError(Exception):
    pass


def extract_invocations(script: str) -> list[Invocation]:
    """Return the tool calls of `script` in order. Past a limit, return the calls found until then."""
    source = script.encode()[:MAX_SCRIPT_BYTES]
    interpreter = _Interpreter(source)
    with suppress(_LimitExceededError, RecursionError):
        interpreter.visit_program(parse_bounded(_JAVASCRIPT, source, MAX_PARSER_OPERATIONS))
    return interpreter.invocations


class _Interpreter:
    """Walks a syntax tree in source order, tracking the values of variables. Every branch of a condition is taken."""

    def __init__(self, source: bytes) -> None:
        self.invocations: list[Invocation] = []
        self._source = source
        self._step_count = 0

    def visit_program(self, program: Node) -> None:
        """Visit the statements up to the last that mentions `tools`, since later ones cannot affect a call."""
        scope: Scope = ChainMap()
        last_offset = self._source.rfind(b"tools")
        for statement in program.named_children:
            if statement.start_byte <= last_offset:
                self._visit(statement, scope)

    def _visit(self, root: Node, scope: Scope) -> None:
        stack = [root]
        while stack:
            self._count_steps()
            stack += reversed(self._visit_node(stack.pop(), scope))

    def _visit_node(self, node: Node, scope: Scope) -> list[Node]:
        """Apply the effect of `node`, and return the children that remain to be visited."""
        match node.type:
            case "string":
                return []
            case "call_expression":
                return self._visit_call(node, scope)
            case "variable_declarator":
                self._bind(_get_field(node, "name"), self._evaluate(node.child_by_field_name("value"), scope), scope)
            case "assignment_expression" | "augmented_assignment_expression" | "update_expression":
                self._invalidate_variable(node.named_children[0], scope)
            case "for_in_statement":
                iterable = _get_field(node, "right")
                self._visit(iterable, scope)
                items = self._evaluate(iterable, scope) if _get_field(node, "operator").type == "of" else None
                self._unroll_loop([_get_field(node, "left")], items, _get_field(node, "body"), scope)
                return []
            case node_type if node_type in _FUNCTION_TYPES:
                self._unroll_loop(_list_parameters(node), None, _get_field(node, "body"), scope)
                return []
        return node.named_children

    def _visit_call(self, call: Node, scope: Scope) -> list[Node]:
        callee = _get_field(call, "function")
        if callee.type != "member_expression":
            return call.named_children
        receiver, method = _get_field(callee, "object"), self._get_text(_get_field(callee, "property"))
        argument = _get_first_child(_get_field(call, "arguments"))
        if receiver.type == "identifier" and self._get_text(receiver) == "tools":
            self._add_invocation(method, self._evaluate(argument, scope))
            return []
        if method in _ITERATION_METHODS and argument and argument.type in _FUNCTION_TYPES:
            self._visit(receiver, scope)
            items = self._evaluate(receiver, scope)
            self._unroll_loop(_list_parameters(argument), items, _get_field(argument, "body"), scope)
            return []
        if method in _MUTATION_METHODS:
            self._invalidate_variable(receiver, scope)
        return call.named_children

    def _add_invocation(self, tool: str, argument: Any) -> None:
        if len(self.invocations) == MAX_CALLS:
            raise _LimitExceededError
        self._count_size(argument)
        self.invocations.append(Invocation(tool, argument))

    def _unroll_loop(self, parameters: list[Node], items: Any, body: Node, scope: Scope) -> None:
        """Visit `body` with each of `items` as the first parameter, or once if `items` is not a known array."""
        for item in items if isinstance(items, list) and items else [UNKNOWN_VALUE]:
            inner_scope = scope.new_child()
            for index, parameter in enumerate(parameters):
                self._bind(parameter, UNKNOWN_VALUE if index else item, inner_scope)
            self._visit(body, inner_scope)

    def _bind(self, pattern: Node, value: Any, scope: Scope) -> None:
        """Assign `value` to the variable or destructuring `pattern`."""
        self._count_steps()
        match pattern.type:
            case "identifier" | "shorthand_property_identifier_pattern":
                scope[self._get_text(pattern)] = value
            case "assignment_pattern" | "object_assignment_pattern":
                self._bind(_get_field(pattern, "left"), value, scope)
            case "pair_pattern":
                self._bind(_get_field(pattern, "value"), value, scope)
            case "rest_pattern":
                self._bind(pattern.named_children[-1], UNKNOWN_VALUE, scope)
            case "object_pattern":
                for member in _list_children(pattern):
                    key = self._evaluate_key(_get_first_child(member) or member, scope)
                    self._bind(member, _get_member(value, key), scope)
            case "array_pattern":
                # Commas give the index, since a pattern such as `[, command]` can skip an element.
                index = 0
                for child in pattern.children:
                    index += child.type == ","
                    self._bind(child, _get_member(value, index), scope)

    def _invalidate_variable(self, target: Node, scope: Scope) -> None:
        """Mark a reassigned variable as unknown, since the assignment may be conditional."""
        if target.type == "identifier":
            name = self._get_text(target)
            next((variables for variables in scope.maps if name in variables), {})[name] = UNKNOWN_VALUE

    def _evaluate(self, node: Node | None, scope: Scope) -> Any:
        self._count_steps()
        if node is None:
            return UNKNOWN_VALUE
        match node.type:
            case "parenthesized_expression":
                return self._evaluate(_get_first_child(node), scope)
            case "template_string":
                return self._evaluate_template(node, scope)
            case "array":
                return [self._evaluate(element, scope) for element in _list_children(node)]
            case "object":
                return self._evaluate_object(node, scope)
            case "binary_expression" if _is_concatenation(node):
                return self._concatenate(self._evaluate(operand, scope) for operand in _list_operands(node))
            case "member_expression" | "subscript_expression":
                key = node.child_by_field_name("property") or _get_field(node, "index")
                return _get_member(self._evaluate(_get_field(node, "object"), scope), self._evaluate(key, scope))
            case "call_expression":
                return self._evaluate_call(node, scope)
        return self._evaluate_token(node, scope)

    def _evaluate_token(self, node: Node, scope: Scope) -> Any:
        match node.type:
            case "string":
                return _unescape(self._get_text(node)[1:-1])
            case "number" if _INTEGER.fullmatch(digits := self._get_text(node)):
                return int(digits)
            case "identifier" | "shorthand_property_identifier":
                return scope.get(self._get_text(node), UNKNOWN_VALUE)
            case "property_identifier":
                return self._get_text(node)
        return _KEYWORD_VALUES.get(node.type, UNKNOWN_VALUE)

    def _evaluate_template(self, template: Node, scope: Scope) -> str:
        parts = []
        start = template.start_byte + 1
        for child in template.named_children:
            if child.type == "template_substitution":
                parts.append(_unescape(self._slice_source(start, child.start_byte)))
                parts.append(self._evaluate(_get_first_child(child), scope))
                start = child.end_byte
        return self._concatenate([*parts, _unescape(self._slice_source(start, template.end_byte - 1))])

    def _evaluate_object(self, node: Node, scope: Scope) -> dict[str, Any]:
        members = {}
        for member in node.named_children:
            match member.type:
                case "pair":
                    key = self._evaluate_key(_get_field(member, "key"), scope)
                    members[key] = self._evaluate(_get_field(member, "value"), scope)
                case "shorthand_property_identifier":
                    members[self._get_text(member)] = self._evaluate(member, scope)
                case "spread_element" if isinstance(spread := self._evaluate(_get_first_child(member), scope), dict):
                    self._count_steps(len(spread))
                    members.update(spread)
        return members

    def _evaluate_key(self, key: Node, scope: Scope) -> str:
        if key.type == "computed_property_name":
            return self._concatenate([self._evaluate(_get_first_child(key), scope)])
        return self._get_text(key).strip("\"'")

    def _evaluate_call(self, call: Node, scope: Scope) -> Any:
        """Evaluate a `String.raw` template or `array.join(separator)`."""
        callee, arguments = _get_field(call, "function"), _get_field(call, "arguments")
        if callee.type != "member_expression":
            return UNKNOWN_VALUE
        method = self._get_text(_get_field(callee, "property"))
        if method == "raw" and arguments.type == "template_string":
            return self._get_text(arguments)[1:-1]
        if method == "join" and isinstance(items := self._evaluate(_get_field(callee, "object"), scope), list):
            argument = _get_first_child(arguments)
            separator = self._evaluate(argument, scope) if argument else ","
            return self._concatenate([part for item in items for part in (separator, item)][1:])
        return UNKNOWN_VALUE

    def _concatenate(self, values: Iterable[Any]) -> str:
        texts = [str(value) if isinstance(value, str | int) else UNKNOWN_VALUE for value in values]
        self._count_steps(len(texts) + sum(map(len, texts)) // _CHARACTERS_PER_STEP)
        return "".join(texts)

    def _get_text(self, node: Node) -> str:
        return self._slice_source(node.start_byte, node.end_byte)

    def _slice_source(self, start: int, end: int) -> str:
        self._count_steps((end - start) // _CHARACTERS_PER_STEP)
        return self._source[start:end].decode(errors="replace")

    def _count_size(self, value: Any) -> None:
        """Count the serialized size of `value`. Nested references to one array make it exponential in the script's."""
        self._count_steps(1 + (len(value) // _CHARACTERS_PER_STEP if isinstance(value, str) else 0))
        if isinstance(value, dict | list):
            for member in value.values() if isinstance(value, dict) else value:
                self._count_size(member)

    def _count_steps(self, count: int = 1) -> None:
        self._step_count += count
        if self._step_count > _MAX_STEPS:
            raise _LimitExceededError


def _get_field(node: Node, name: str) -> Node:
    """Return a child that the grammar requires. Error recovery inserts an empty node for a missing one."""
    child = node.child_by_field_name(name)
    assert child is not None
    return child


def _list_children(node: Node) -> list[Node]:
    """Return the children of `node` without punctuation, comments and text that error recovery skipped."""
    return [child for child in node.named_children if not child.is_extra]


def _get_first_child(node: Node) -> Node | None:
    return next(iter(_list_children(node)), None)


def _list_parameters(function: Node) -> list[Node]:
    parameter = function.child_by_field_name("parameter")
    return [parameter] if parameter else _list_children(_get_field(function, "parameters"))


def _is_concatenation(node: Node) -> bool:
    return node.type == "binary_expression" and _get_field(node, "operator").type == "+"


def _list_operands(node: Node) -> list[Node]:
    """Flatten `a + b + c` with a loop, since a long chain nests deeper than the recursion limit."""
    operands = []
    while _is_concatenation(node):
        operands.append(_get_field(node, "right"))
        node = _get_field(node, "left")
    return [node, *reversed(operands)]


def _get_member(container: Any, key: Any) -> Any:
    if isinstance(container, list) and isinstance(key, int) and key < len(container):
        return container[key]
    if isinstance(container, dict) and isinstance(key, str):
        return container.get(key, UNKNOWN_VALUE)
    return UNKNOWN_VALUE


def _unescape(text: str) -> str:
    """Decode the escape sequences of a JavaScript string literal."""
    if "\\" not in text:
        return text
    unescaped = _ESCAPE.sub(_decode_escape, text)
    return replace_surrogates(unescaped) if "\\u" in text else unescaped


def _decode_escape(escape: re.Match[str]) -> str:
    if letter := escape[4]:
        return _CONTROL_CHARACTERS.get(letter, letter)
    return chr(int(escape[1] or escape[2] or escape[3], 16))
