"""
Text as terms. Pages and queries both come through here, and the index only splits the result at its spaces.

A word loses its case and accents, and then its English ending. Chinese, Japanese, Korean, Thai and their
neighbours do not put a space after each word, so there every character starts a term of two: 東京都 is
東京, 京都 and 都. Any word of those scripts is then a phrase of such pairs, with no dictionary needed.
"""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Callable, Iterator
from functools import lru_cache
from itertools import pairwise
from operator import add
from typing import NamedTuple

from Stemmer import Stemmer

from walker._util.unicode import normalized

HAN = "\u3005-\u3007\u3400-\u4dbf\u4e00-\u9fff\uf900-\ufaff\U00020000-\U000323af"
HIRAGANA = "\u3041-\u3096\u309d-\u309f"
KATAKANA = "\u30a1-\u30fa\u30fc-\u30ff\u31f0-\u31ff\uff66-\uff9f"
_HANGUL = "\u1100-\u11ff\u3131-\u318e\uac00-\ud7a3"
_SOUTHEAST_ASIAN = "\u0e01-\u0e3a\u0e40-\u0e4e\u0e81-\u0ecd\u1000-\u103f\u1780-\u17d3"
_IDEOGRAPHIC = HAN + HIRAGANA + KATAKANA
_UNSPACED = _IDEOGRAPHIC + _HANGUL + _SOUTHEAST_ASIAN

# Accents, Hebrew and Arabic vowel points, soft hyphens, joiners and variation selectors.
_IGNORED = (
    "\xad\u0300-\u036f\u0591-\u05bd\u05c1\u05c2\u064b-\u065f\u0670\u200c\u200d\u2060\ufe00-\ufe0f\U000e0100-\U000e01ef"
)
# Python's \w leaves out the marks, without which a word of Hindi or Tamil falls apart.
_MARKS = "".join(c for c in map(chr, range(0x370, 0x2000)) if unicodedata.category(c)[0] == "M")
_ATTACHED = f"{_IGNORED}{_MARKS}\u3099\u309a\uff9e\uff9f\u1160-\u11ff"
_LETTER = rf"[^\W_{_UNSPACED}]"

# Where the source of a Chinese or Japanese page wraps a line, its text has a space that means nothing.
_WRAP = rf"(?<=[{_IDEOGRAPHIC}])\ (?=[{_IDEOGRAPHIC}])"
_WORD = re.compile(
    rf"""(?P<run>[{_UNSPACED}](?:[{_UNSPACED}{_ATTACHED}]++|{_WRAP})*+)
       | (?P<word>[A-Za-z](?:\+\+|\#(?!{_LETTER})) | {_LETTER}(?:{_LETTER}++|[{_ATTACHED}]++)*+)(?:['’][sS]\b)?""",
    re.VERBOSE,
)
_WRAPS = re.compile(_WRAP)
_CHARACTER = re.compile(f"[{_UNSPACED}][{_ATTACHED}]*")
_NOT_KEPT = re.compile(rf"[{_IGNORED}]|[^\w+#{_ATTACHED}{_UNSPACED}]")
_PLAIN_LETTERS = str.maketrans({"ø": "o", "ł": "l", "đ": "d", "ħ": "h", "ı": "i", "æ": "ae", "œ": "oe"})
_IRREGULAR = {
    form: word
    for word, *forms in map(
        str.split,
        """child children,man men,woman women,person people,foot feet,tooth teeth,mouse mice,goose geese,knife knives,
        wife wives,half halves,shelf shelves,wolf wolves,index indices,matrix matrices,vertex vertices,bus buses,
        appendix appendices,analysis analyses,parenthesis parentheses,criterion criteria,alias aliases,run ran,
        begin began begun,break broke broken,bring brought,build built,buy bought,catch caught,choose chose chosen,
        draw drew drawn,drive drove driven,eat ate eaten,find found,fly flew flown,forget forgot forgotten,
        freeze froze frozen,give gave given,grow grew grown,hide hid hidden,hold held,keep kept,know knew known,
        lose lost,make made,pay paid,sell sold,send sent,show shown,sing sang sung,sleep slept,speak spoke spoken,
        swim swam swum,take took taken,teach taught,throw threw thrown,write wrote written""".split(","),  # noqa: SIM905
    )
    for form in forms
}
_MOST_REMEMBERED = 200_000
_LONGEST_REMEMBERED = 40


class Token(NamedTuple):
    """A term, and where it is in the text."""

    start: int
    end: int
    #: Without case or accents, but with its ending.
    word: str
    #: How many characters of an unspaced script it holds: 2, or 1 at the end of a run. 0 for any other word.
    characters: int = 0

    @property
    def term(self) -> str:
        return self.word if self.characters else stem(self.word)


@lru_cache(2**16)
def fold(word: str) -> str:
    if word.isascii():
        return word.lower()
    bare = _NOT_KEPT.sub("", normalized("NFKD", word).casefold())
    return normalized("NFC", bare.translate(_PLAIN_LETTERS))


@lru_cache(2**16)
def stem(word: str) -> str:
    # A stemmer may not be shared between threads, and one without a cache is cheap to make.
    return str(Stemmer("english", 0).stemWord(_IRREGULAR.get(word, word)))


def tokensOf(text: str) -> Iterator[Token]:
    for found in _WORD.finditer(text):
        if found["run"]:
            characters = list(_CHARACTER.finditer(text, *found.span()))
            for first, second in pairwise(characters):
                yield Token(first.start(), second.end(), fold(first[0]) + fold(second[0]), 2)
            yield Token(*characters[-1].span(), fold(characters[-1][0]), 1)
        elif word := fold(found["word"]):
            yield Token(*found.span("word"), word)


def piecesOf(text: str) -> list[str]:
    """What stands between the spaces that mean something."""
    return (text if text.isascii() else _WRAPS.sub("", text)).split()


def spellingsIn(piece: str) -> list[str]:
    """Each word, or run of an unspaced script, as it is written."""
    return [run or word for run, word in _WORD.findall(piece)]


def termsOf(text: str) -> str:
    """The terms of `tokensOf`, many times faster. It has a space at each end, so ``in`` finds a term or a phrase."""
    return " " + "".join(map(_TERMS.__getitem__, piecesOf(text)))


def formsIn(text: str) -> str:
    """Each word that is not its own term, as ``word=term``."""
    return "".join(map(_FORMS.__getitem__, set(text.split())))


class _Cache(dict[str, str]):
    """The results of a function for short strings. Unlike `lru_cache`, it holds no paragraph of Chinese."""

    def __init__(self, function: Callable[[str], str]) -> None:
        self._function = function

    def __missing__(self, piece: str) -> str:
        if len(self) > _MOST_REMEMBERED:
            self.clear()
        result = self._function(piece)
        if len(piece) <= _LONGEST_REMEMBERED:
            self[piece] = result
        return result


def _termsIn(piece: str) -> str:
    terms = []
    for run, word in _WORD.findall(piece):
        if characters := list(map(fold, _CHARACTER.findall(run))):
            terms += [*map(add, characters, characters[1:]), characters[-1]]
        elif folded := fold(word):
            terms.append(stem(folded))
    return "".join(term + " " for term in terms)


def _formsIn(piece: str) -> str:
    words = (fold(word) for _, word in _WORD.findall(piece))
    return "".join(f"{word}={term} " for word in words if not (term := stem(word)).startswith(word))


_TERMS, _FORMS = _Cache(_termsIn), _Cache(_formsIn)
