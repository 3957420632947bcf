"""Splits a line of `cmd.exe` into its simple commands."""

import re
from collections.abc import Sequence

from graphsvc.analysis.shell.command_collector import MAX_WORDS
from graphsvc.analysis.shell.windows.collector import Redirection, WindowsCommandCollector
from graphsvc.domain.shells import Shell
from graphsvc.domain.steps import Command, ControlFlow

_TOKEN = re.compile(
    r"""\d?>&\d|(?P<redirection>\d?>>?|<)|(?P<operator>&&|\|\||[&|\n()])"""
    r"""|(?P<word>(?:"[^"\n]*+"?|\^.|[^\s"&|<>()])++)"""
)
_QUOTE_OR_ESCAPE = re.compile(r'"([^"]*)"?|\^(.)')
_CONDITION_LENGTHS = {"exist": 2, "defined": 2, "errorlevel": 2}


class CmdVisitor(WindowsCommandCollector):
    shell = Shell.CMD

    def collect_commands(self) -> list[Command]:
        tokens: list[re.Match[str]] = []
        for token in _TOKEN.finditer(f"{self._script}\n"):
            if len(self._commands) >= self._max_commands:
                break
            if not token["operator"]:
                tokens.append(token)
                continue
            self._visit_command(tokens[:MAX_WORDS])
            tokens = []
            if token[0] in ("&&", "||", "|"):
                self._operator = token[0]
        return self._commands

    def _visit_command(self, tokens: Sequence[re.Match[str]]) -> None:
        words: list[str] = []
        redirections: list[Redirection] = []
        operator = None
        for token in tokens:
            if token["word"]:
                word = _QUOTE_OR_ESCAPE.sub(lambda match: match[1] or match[2] or "", token[0])
                if operator:
                    redirections.append(Redirection(operator, word))
                else:
                    words.append(word)
            operator = token["redirection"]
        words = self._skip_keywords(words)
        if not words or not words[0] or words[0].lower() in ("rem", "::", "for"):
            return
        if words[0].lower() == "set" and "=" in (assignment := " ".join(words[1:])):
            name, _, value = assignment.partition("=")
            if name.isascii() and name.isidentifier():
                self._exported_variables[name] = value
        else:
            self._add_words(words, self._script[tokens[0].start() : tokens[-1].end()], redirections)

    def _skip_keywords(self, words: list[str]) -> list[str]:
        """Return `words` without a leading `@`, `call`, `do`, `else` or `if CONDITION`."""
        index = 0
        while index < len(words):
            words[index] = words[index].lstrip("@")
            keyword = words[index].lower()
            if keyword not in ("call", "do", "else", "if"):
                break
            index += 1
            if keyword != "call":
                self._control_flow = ControlFlow.LOOP if keyword == "do" else ControlFlow.CONDITION
            if keyword == "if":
                while index < len(words) and words[index].lower() in ("not", "/i"):
                    index += 1
                first_word = "".join(words[index : index + 1]).lower()
                index += _CONDITION_LENGTHS.get(first_word, 1 if "==" in first_word else 3)
        return words[index:]
