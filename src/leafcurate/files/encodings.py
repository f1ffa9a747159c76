"""From bytes to text: by what the file declares, else as UTF-8, else by the user's `--encoding`, else by a guess."""

import codecs
import logging
import re
from pathlib import Path

from leafcurate.schemas.errors import FileError, UsageError

log = logging.getLogger(__name__)

# A class name is too short to tell more encodings apart: with Big5 or Cyrillic here, GBK and Windows-1252 are misread.
_GUESSED_AMONG = ["gb18030", "cp1252", "cp932", "utf-16-le", "utf-16-be"]
_NAMES = {"gb18030": "GBK", "cp1252": "Windows-1252", "cp932": "Shift-JIS"}
# Windows writes these supersets under the older names.
_SUPERSETS = {"gb2312": "gb18030", "gbk": "gb18030", "big5": "cp950", "shift_jis": "cp932", "euc_kr": "cp949"}
_MARKS = {codecs.BOM_UTF8: "utf-8-sig", codecs.BOM_UTF32_LE: "utf-32", codecs.BOM_UTF32_BE: "utf-32",
          codecs.BOM_UTF16_LE: "utf-16", codecs.BOM_UTF16_BE: "utf-16"}  # fmt: skip
_XML_DECLARATION = re.compile(rb"""\s*<\?xml[^>]{0,100}encoding\s*=\s*["'](?!(?i:utf))([\w.-]+)""")
_FOREIGN_WORD = re.compile(rb"[A-Za-z]{0,20}[\x80-\xff][A-Za-z\x80-\xff]*[@-~]?")
_LATIN_1_LETTER = re.compile("[\x80-\xff]")
_EVIDENCE_BYTES = 100_000


class TextDecoder:
    """`encoding` is the user's choice. `guesses` holds the encoding guessed for each file that needed a guess."""

    def __init__(self, encoding: str | None = None) -> None:
        if encoding and not _codec(encoding):
            raise UsageError(f"unknown encoding '{encoding}': use a name such as gbk, big5, shift_jis or cp1252")
        self.encoding = encoding
        self.guesses: dict[str, str] = {}

    def decode(self, data: bytes, file: str | Path) -> str:
        for mark, encoding in _MARKS.items():
            if data.startswith(mark):
                return _required(_read(data, encoding), file, f"not valid {encoding}, though it is marked so")
        declaration = _XML_DECLARATION.match(data)
        declared = _read(data, declaration[1].decode()) if declaration else None
        stated = declared or (_read(data, self.encoding) if self.encoding else None)
        as_utf_8 = _read(data, "utf-8")
        if as_utf_8 is not None and not (stated and _is_utf_8_by_chance(as_utf_8, stated)):
            return as_utf_8
        if stated or self.encoding:
            return _required(stated, file, f"not text in UTF-8 or {self.encoding}")
        return self._guess(data, file)

    def _guess(self, data: bytes, file: str | Path) -> str:
        import chardet

        # An annotation file is mostly digits and punctuation, which would drown the few words that are evidence.
        words = b" ".join(_FOREIGN_WORD.findall(data))
        evidence = (data if b"\0" in data else words)[:_EVIDENCE_BYTES]
        guess = chardet.detect(evidence, include_encodings=_GUESSED_AMONG, compat_names=False)["encoding"]
        text = _required(_read(data, guess or "utf-8"), file, "not text in a known encoding: name it with --encoding")
        self.note_guess(str(file), _NAMES.get(str(guess), str(guess).upper()))
        return text

    def note_guess(self, file: str, encoding: str) -> None:
        self.guesses[file] = encoding


class LoggingDecoder(TextDecoder):
    """For a file whose reader has no summary in which to name a guess."""

    def note_guess(self, file: str, encoding: str) -> None:
        log.warning("%s is not UTF-8, and was read as %s. If that is wrong, save it as UTF-8.", file, encoding)


DEFAULT_DECODER = LoggingDecoder()


def _codec(name: str) -> str | None:
    try:
        "a".encode(name)  # refuses codecs such as base64, which are not for text
        known = codecs.lookup(name).name
    except (LookupError, ValueError):
        return None
    return _SUPERSETS.get(known, known)


def _read(data: bytes, encoding: str) -> str | None:
    """None unless the bytes are text in this encoding. A NUL is never text; UTF-16 read as UTF-8 is full of them."""
    try:
        text = data.decode(_codec(encoding) or "ascii")
    except ValueError:
        return None
    return None if "\0" in text else text


def _required(text: str | None, file: str | Path, cause: str) -> str:
    if text is None:
        raise FileError(file, cause)
    return text


def _is_utf_8_by_chance(as_utf_8: str, as_stated: str) -> bool:
    """Some pairs of GBK or Big5 bytes are rare letters in UTF-8: 叶片 is also ҶƬ."""
    return len(as_utf_8) == len(as_stated) and not _LATIN_1_LETTER.search(as_utf_8)
