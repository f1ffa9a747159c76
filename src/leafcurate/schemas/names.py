"""Cleaning what people type, so that spellings of one name compare equal and different names do not."""

import re
import unicodedata
from functools import lru_cache

# Signs that grade or qualify a class. A plus or minus between two words only joins them.
_SIGN = re.compile(r"(?<![^\W_])\+|\+(?![^\W_])|-(?=[\s)\]+-]*$)|^-(?=\d)|[^\w\s+-]")
_DASHES_FOR_BRACKETS = re.compile(r"(?<![^\s_])-([^\s-][^-]*)-(?![^\s_])")  # Roboflow writes "Esca -Black Measles-"
_SIGN_NAMES = {"+": "plus", "-": "minus", "\N{MINUS SIGN}": "minus", "±": "plus minus", "<": "under", ">": "over",
               "≤": "at most", "≥": "at least", "%": "percent", "?": "unsure", "*": "star"}  # fmt: skip
_GAP_OUTSIDE_NUMBERS = re.compile(r"(?<!\d)_|_(?!\d)")
_TELLING_PUNCTUATION = re.compile(r"(?<=\d)[^\w\s]+(?=\d)|[!#$&=@^|~]")


@lru_cache(4096)
def _words(text: str) -> tuple[str, ...]:
    # `\w` leaves out combining marks, which are the vowels of Hindi and Thai.
    folded = unicodedata.normalize("NFKC", text).casefold()
    return tuple("".join(char if unicodedata.category(char)[0] in "LMN" else " " for char in folded).split())


def words(text: str) -> list[str]:
    return list(_words(text))


def squash(text: str) -> str:
    """What is left of a heading or a folder's name without case, spaces and punctuation."""
    return "".join(_words(text))


def snake(text: str) -> str:
    return "_".join(_words(text))


def spell_out_signs(name: str) -> str:
    """`rust++` as `rust plus plus`, so that cleaning keeps it apart from `rust+`."""

    def spelled(match: re.Match[str]) -> str:
        sign = match[0]
        pictured = unicodedata.category(sign) == "So" and sign != "°"  # stars, ticks and emoji
        word = _SIGN_NAMES.get(sign) or (unicodedata.name(sign, "") if pictured else "")
        return f" {word} " if word else sign

    return _SIGN.sub(spelled, _DASHES_FOR_BRACKETS.sub(r"(\1)", unicodedata.normalize("NFKC", name)))


@lru_cache(4096)
def name_key(name: str) -> str:
    """Equal for spellings of one class name: `Late blight` and `lateblight`, but not `grade 1.1` and `grade 11`."""
    return _GAP_OUTSIDE_NUMBERS.sub("", snake(spell_out_signs(name)))


def telling_punctuation(name: str) -> tuple[str, ...]:
    """What `name_key` drops that may still tell two classes apart, as in `1.5` and `1-5`."""
    return tuple(_TELLING_PUNCTUATION.findall(unicodedata.normalize("NFKC", name)))
