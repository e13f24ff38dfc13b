"""The query parser. Any text is a valid query."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

from walker._util.lazy import lazy
from walker.fulltext.index.tables import Index
from walker.fulltext.index.words import HAN, HIRAGANA, KATAKANA, Token, stem, tokensOf

_MOST_TOKENS = 64
_MOST_CHARACTERS = 2000
_PIECE = re.compile(
    r"""(?P<minus>(?<!\S)-(?!-))?(?:["“„«「『](?P<quoted>[^"“”«»「」『』]*)["”“»」』](?P<star>\*)?|(?P<bare>\S+))"""
)
_PARTICLES = "について|における|とは|から|まで|での|への|する|したい|して|した|[のをにはがとでへやも]"
# Japanese has no spaces, but a particle or a change of script mostly shows where a word ends.
_JOINT = re.compile(
    rf"""(?:(?<=[{HAN}{KATAKANA}]{{2}})|(?<=[A-Za-z0-9]))(?:{_PARTICLES}){{1,2}}(?![{HIRAGANA}])
       | (?<=[{KATAKANA}])(?=[{HAN}]{{2}}) | (?<=[{HAN}]{{2}})(?=[{KATAKANA}]{{2}})
       | (?<=[A-Za-z])(?=[{HAN}{KATAKANA}]{{2}}) | (?<=[{HAN}{KATAKANA}]{{2}})(?=[A-Za-z]) | [、。・]""",
    re.VERBOSE,
)
# サーバー is also written サーバ.
_LONG_ENDING = re.compile(rf"(?<=[{KATAKANA}]{{3}})ー$")
SMALL_WORDS = frozenset(
    map(stem, "a an and are as at be by can do does for from how i in is it my of on or the to what with".split())  # noqa: SIM905
)


@dataclass(frozen=True)
class Phrase:
    """One term, or several in a row."""

    tokens: tuple[Token, ...]
    #: Whether the last word is only the beginning of one.
    isPrefix: bool = False
    #: Other terms that may stand last.
    endings: tuple[str, ...] = ()
    isQuoted: bool = False

    @lazy
    def terms(self) -> list[str]:
        *leading, last = self.tokens
        return [*(token.term for token in leading), last.word if self.isPrefix else last.term]

    @lazy
    def needles(self) -> list[str]:
        """What to find in a line of terms."""
        start = " ".join(["", *self.terms[:-1], ""])
        return [start + self.terms[-1] + ("" if self.isPrefix else " "), *(f"{start}{end} " for end in self.endings)]

    @lazy
    def expression(self) -> str:
        """For FTS5. A term never holds a quote."""
        return "(" + " OR ".join(f'"{each}"' + ("" if each.endswith(" ") else "*") for each in self.needles) + ")"

    @property
    def isSmall(self) -> bool:
        return not (self.isQuoted or self.isPrefix) and len(self.terms) == 1 and self.terms[0] in SMALL_WORDS

    def isIn(self, terms: str) -> bool:
        return any(map(terms.__contains__, self.needles))

    def countIn(self, terms: str) -> int:
        return sum(map(terms.count, self.needles))

    def spansIn(self, tokens: Sequence[Token], *, anyForm: bool = True) -> Iterator[tuple[int, int]]:
        """Where it stands in a text that has these tokens."""
        wanted = [token.term if anyForm else token.word for token in self.tokens]
        present = [token.term if anyForm else token.word for token in tokens]
        last = self.tokens[-1]
        for end in range(len(wanted) - 1, len(tokens)):
            start = end - len(wanted) + 1
            if self.isPrefix:
                isEnd = tokens[end].word.startswith(last.word) or (anyForm and present[end] in self.endings)
            else:
                isEnd = present[end] == wanted[-1]
            if isEnd and present[start:end] == wanted[:-1]:
                isHalf = last.characters == 1 and tokens[end].characters == 2
                yield tokens[start].start, tokens[end + 1].start if isHalf else tokens[end].end


@dataclass(frozen=True)
class Query:
    """A parsed query."""

    wanted: list[Phrase]
    unwanted: list[Phrase]
    #: All that is wanted, as the one phrase that was typed.
    whole: Phrase | None
    #: The words that were wanted, in lower case and otherwise as they were typed.
    typed: list[str]
    #: How many of the `required` a page may lack.
    slack: int = 0

    @lazy
    def required(self) -> list[Phrase]:
        """Small words such as "how" and "the" count towards the rank, but a page need not have them."""
        return [phrase for phrase in self.wanted if not phrase.isSmall] or self.wanted

    @lazy
    def expression(self) -> str:
        choices = [self.required]
        if self.slack:
            choices = [[each for each in self.required if each is not lacking] for lacking in self._dispensable]
        return " OR ".join("(" + " AND ".join(each.expression for each in choice) + ")" for choice in choices)

    @property
    def expressionWithExclusions(self) -> str:
        return " NOT ".join([f"({self.expression})", *(phrase.expression for phrase in self.unwanted)])

    def accepts(self, terms: str) -> bool:
        lacking = [phrase for phrase in self.required if not phrase.isIn(terms)]
        isEnough = len(lacking) <= self.slack and not any(phrase.isQuoted for phrase in lacking)
        return isEnough and not any(phrase.isIn(terms) for phrase in self.unwanted)

    def loosened(self) -> Iterator[Query]:
        """What to try in turn if nothing matches: the parts of compound words apart, then all words but one."""
        parts = list(dict.fromkeys(part for phrase in self.wanted for part in _partsOf(phrase)))
        if len(parts) > len(self.wanted):
            yield replace(self, wanted=parts)
        if 3 <= len(self.required) <= 12 and self._dispensable:
            yield replace(self, slack=1)

    @property
    def _dispensable(self) -> list[Phrase]:
        return [phrase for phrase in self.required if not phrase.isQuoted]


def parseQuery(text: str, index: Index) -> Query:
    wanted: list[Phrase | None] = []
    unwanted: list[Phrase | None] = []
    typed = []
    for piece in _PIECE.finditer(unicodedata.normalize("NFKC", text[:_MOST_CHARACTERS].replace("™", " "))):
        words = piece["bare"] or piece["quoted"] + (piece["star"] or "")
        if piece["minus"]:
            unwanted.append(phraseOf(words, index))
            continue
        typed.append(words)
        if piece["bare"]:
            wanted += [phraseOf(_LONG_ENDING.sub("", word), index) for word in _JOINT.split(words)]
        else:
            wanted.append(phraseOf(words, index, isQuoted=True))
    whole = " ".join(typed)
    return Query(_distinct(wanted), _distinct(unwanted), phraseOf(whole, index), re.findall(r"\w+", whole.lower()))


def phraseOf(text: str, index: Index, *, isQuoted: bool = False) -> Phrase | None:
    """None if `text` has no word. A star after the last makes that a prefix."""
    tokens = list(tokensOf(text))[:_MOST_TOKENS]
    if not tokens:
        return None
    last = tokens[-1]
    if last.characters:
        # On the page, the run may go on. The last pair already holds the last character.
        isAlone = len(tokens) == 1 or tokens[-2].characters != 2
        return Phrase(tuple(tokens if isAlone else tokens[:-1]), isAlone, (), isQuoted)
    if text[last.end :].startswith("*"):
        return Phrase(tuple(tokens), True, tuple(index.stemsOfWordsBeginning(last.word)), isQuoted)
    return Phrase(tuple(tokens), False, (), isQuoted)


def _partsOf(phrase: Phrase) -> list[Phrase]:
    if phrase.isQuoted:
        return [phrase]
    *leading, last = phrase.tokens
    if all(token.characters == 2 for token in phrase.tokens):
        # Most Chinese words are two characters long. A run of under four is taken for one word.
        return [Phrase((token,)) for token in (*leading[::2], last)] if len(leading) >= 2 else [phrase]
    words = [Phrase((token,)) for token in leading if token.characters != 1]
    return [*words, Phrase((last,), phrase.isPrefix, phrase.endings)]


def _distinct(phrases: Iterable[Phrase | None]) -> list[Phrase]:
    return list({phrase.expression: phrase for phrase in phrases if phrase}.values())[:_MOST_TOKENS]
