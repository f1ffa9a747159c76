"""Commands as the user is to type them, quoted for this system's shell."""

import re
import shlex
import sys

_PLAIN_ON_WINDOWS = re.compile(r"[\w./\\:=+-]+")
_LIVE_IN_POWERSHELL = re.compile('[$`"\u201c-\u201e]')  # even inside double quotes; it reads curly quotes as straight
_POWERSHELL_SINGLE_QUOTE = re.compile("['\u2018-\u201b]")


def command_line(*words: object) -> str:
    """For a message or a page. What a dataset stores is quoted with `shlex`, so that it is the same on every system."""
    quote = quote_for_windows if sys.platform == "win32" else shlex.quote
    return " ".join(quote(str(word)) for word in words)


def quote_for_windows(word: str) -> str:
    """For both PowerShell and Command Prompt, or for PowerShell where no quoting serves both."""
    if _PLAIN_ON_WINDOWS.fullmatch(word):
        return word
    if _LIVE_IN_POWERSHELL.search(word):
        return "'" + _POWERSHELL_SINGLE_QUOTE.sub(r"\g<0>\g<0>", word) + "'"
    last_backslashes = word[len(word.rstrip("\\")) :]
    return f'"{word}{last_backslashes}"'  # undoubled, they would escape the closing quote
