"""How people write a disease's stage, in English and Chinese."""

import re
import unicodedata
from itertools import takewhile

from leafcurate.schemas.records import Stage

_WORDS: dict[Stage, list[str]] = {
    "early": ["early", "initial", "早期", "初期", "前期"],
    "middle": ["middle", "mid", "intermediate", "中期"],
    "late": ["late", "advanced", "晚期", "后期", "末期"],
}
_STAGE_OF = {word: stage for stage, words in _WORDS.items() for word in words}
_ANY_WORD = "|".join(_STAGE_OF)
_NOUN = r"(?:stage|phase|阶段|时期|分期)"
_GAP = r"[\W_]*"
_PHRASE = rf"(?:{_NOUN}{_GAP})?(?P<word>{_ANY_WORD})(?:{_GAP}{_NOUN})?"
# An English word needs a boundary, or "chocolate" would end in a stage; Chinese is written without spaces.
_STARTS = r"(?:(?<![a-z])|(?![a-z]))"
_ENDS = r"(?:(?![a-z])|(?<![a-z]))"

_ALONE = re.compile(rf"{_GAP}{_PHRASE}{_GAP}")
_TRAILING = re.compile(rf"(?P<rest>.*?[^\W_]){_GAP}{_STARTS}{_PHRASE}{_GAP}")
_LEADING = re.compile(rf"{_GAP}{_PHRASE}{_ENDS}{_GAP}(?P<rest>[^\W_].*)")
_IN_PROSE = re.compile(
    rf"{_STARTS}(?:{_NOUN}{_GAP}({_ANY_WORD})|({_ANY_WORD}){_GAP}{_NOUN}|([早初前中晚后末]期)){_ENDS}"
)
_MAX_NAME = 200


def stage_named(text: str) -> Stage | None:
    """The stage, if the text says nothing else: `Late`, `mid-stage`, `早期`."""
    match = _ALONE.fullmatch(text.casefold()) if len(text) <= _MAX_NAME else None
    return _STAGE_OF[match["word"]] if match else None


def stage_in_prose(text: str) -> Stage | None:
    """The one stage that a free description states. "Late blight" and "taken late in May" state none."""
    stated = {_STAGE_OF["".join(words)] for words in _IN_PROSE.findall(text.casefold())}
    return stage_named(text) or (stated.pop() if len(stated) == 1 else None)


def cut_stage(name: str, *, leading: bool = False) -> tuple[str, Stage | None]:
    """A name without the stage at its end (or start), and that stage."""
    spaced = re.sub(r"(?<=[a-z])(?=(?:Early|Mid|Middle|Late)$)", " ", name).casefold()
    match = (_LEADING if leading else _TRAILING).fullmatch(spaced) if len(name) <= _MAX_NAME else None
    if not match:
        return name, None
    # A Hindi or Thai word may end in a combining mark, which the pattern takes for punctuation.
    marks = takewhile(lambda char: unicodedata.category(char).startswith("M"), spaced[match.end("rest") :])
    return match["rest"] + "".join(marks), _STAGE_OF[match["word"]]
