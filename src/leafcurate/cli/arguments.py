"""The command's arguments. Shells on Windows leave `~` and wildcards for the program to expand."""

import glob
import os
import sys
from itertools import pairwise

_PATTERN_OPTIONS = ("--only", "--where")


def command_arguments() -> list[str]:
    return expanded(sys.argv[1:]) if sys.platform == "win32" else sys.argv[1:]


def expanded(words: list[str]) -> list[str]:
    """As a POSIX shell would pass them.

    Typer's own expansion also takes `--only "tomato/*"` for files, `set[1]` for `set1`, and `%%` for `%`.
    """
    arguments = []
    for previous, word in pairwise(["", *words]):
        arguments += [word] if previous in _PATTERN_OPTIONS else _paths(word)
    return arguments


def _paths(word: str) -> list[str]:
    path = os.path.expanduser(word)  # noqa: PTH111 (a Path would respell the word)
    if "*" not in path and "?" not in path:
        return [path]
    return sorted(glob.glob(path.replace("[", "[[]"))) or [path]  # noqa: PTH207
