"""The part of a suite that a narrowed worker collects: the files of the tests that it was started for."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator, Sequence

from .channel import escape_surrogates

DUPLICATE_SUFFIX = re.compile(r"#\d+$")


def file_in_id(path: str, base: str) -> str:
    """The path as it is written at the start of a test's id."""
    return escape_surrogates(os.path.relpath(path, base))


class Narrowing:
    """With no ids, the worker is not narrowed and collects every file."""

    def __init__(self, ids: Sequence[str], base: str) -> None:
        self.ids = list(ids)
        self.has_skipped = False
        self._base = base
        self._files = {file for test_id in ids for file in _possible_files(test_id)}

    def skip(self, path: str) -> bool:
        """Returns whether the caller is to leave the file out, and records it if so."""
        if not self.ids or file_in_id(path, self._base) in self._files:
            return False
        self.has_skipped = True
        return True


def _possible_files(test_id: str) -> Iterator[str]:
    """An id is FILE::NAME or FILE alone, and either part can itself contain `::`."""
    yield from (test_id[: separator.start()] for separator in re.finditer("::", test_id))
    yield from (test_id, DUPLICATE_SUFFIX.sub("", test_id))
