"""Parses TOML into typed structs. `tomllib` reports no positions, so line numbers are found by text search."""

import re
import tomllib
from bisect import bisect_left
from collections.abc import Iterator

import msgspec

from graphsvc.manifests.files import FileTree, ManifestError, read_text
from graphsvc.manifests.located_documents import LocatedString


class TomlFile:
    def __init__(self, files: FileTree, path: str) -> None:
        self.path = path
        self._text = read_text(files, path) or ""
        self._line_ends = [match.start() for match in re.finditer("\n", self._text)]

    def parse[T](self, struct_type: type[T]) -> T:
        try:
            return msgspec.convert(tomllib.loads(self._text), struct_type)
        except tomllib.TOMLDecodeError as error:
            line = re.search(r"at line (\d+)", str(error))
            raise ManifestError(self.path, int(line[1]) if line else len(self._line_ends), "not valid TOML") from None
        except msgspec.ValidationError as error:
            reason, _, key_path = str(error).partition(" - at ")
            start = 0
            for key in re.findall(r"\.([\w-]+)", key_path):
                start = self.find_offset(key, start)
            raise self.locate_at_offset("", start).create_error(reason.lower()) from None

    def zip_header_offsets[T](self, tables: list[T], header: str) -> Iterator[tuple[T, int]]:
        """Pair each of `tables`, an array of tables, with the offset of its `header` in the file."""
        offsets = (match.start() for match in re.finditer(rf"^[ \t]*{re.escape(header)}", self._text, re.M))
        return ((table, next(offsets, 0)) for table in tables)

    def find_offset(self, word: str, start: int = 0) -> int:
        """Return the offset of the first key or string after `start` that begins with `word`, or `start` if there is
        none.
        """
        offset = start
        while (offset := self._text.find(word, offset + 1)) > 0:
            line_prefix = self._text[self._text.rfind("\n", 0, offset) + 1 : offset].strip()
            is_longer_word = re.match(r"[\w-]", self._text[offset + len(word) : offset + len(word) + 1])
            if (
                not is_longer_word
                and not line_prefix.startswith("#")
                and (not line_prefix or line_prefix[-1] in "\"'[.{,")
            ):
                return offset
        return start

    def locate(self, word: str, start: int = 0) -> LocatedString:
        return self.locate_at_offset(word, self.find_offset(word, start))

    def locate_at_offset(self, value: str, offset: int) -> LocatedString:
        return LocatedString.create(value, self.path, bisect_left(self._line_ends, offset) + 1)
