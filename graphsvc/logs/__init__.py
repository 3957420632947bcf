"""Reads agents' log files into redacted `Session` values. `formats.py` lists the reader of each format."""

from graphsvc.logs.chat_messages.reader import read_messages
from graphsvc.logs.reader import ParsedLog, read_log

__all__ = ["ParsedLog", "read_log", "read_messages"]
