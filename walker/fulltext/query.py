"""The query parser. Any text is a valid query."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

from walker._util.lazy import lazy
from walker.fulltext.tables import Condition, Table, anyOf, having
from walker.fulltext.words import HAN, HIRAGANA, KATAKANA, Token, stem, tokensOf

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
#: English words that shape a question, and say little of its subject.
STOP_WORDS = frozenset(
    map(
        stem,
        """a am an and any are as at be been but by can could did do does for from had has have how i if in into is it
        me my of on or our should so some that the their them there these they this to was we were what when where
        which who why will with would you your""".split(),  # noqa: SIM905
    )
)
_MOST_KEYWORDS = 4


@dataclass(frozen=True)
class Phrase:
    """One term, or several in a row."""

    tokens: tuple[Token, ...]
    #: Whether the last word is only the beginning of one.
    isPrefix: bool = False
    #: The terms of the words that begin so, the commonest first.
    endings: tuple[str, ...] = ()
    isQuoted: bool = False

    @lazy
    def terms(self) -> list[str]:
        *leading, last = self.tokens
        return [*(token.term for token in leading), last.word if self.isPrefix else last.term]

    @lazy
    def needles(self) -> list[str]:
        """What to find in a string of terms."""
        start, last = " ".join(["", *self.terms[:-1], ""]), self.terms[-1]
        others = (f"{start}{ending} " for ending in self.endings if not ending.startswith(last))
        return [start + last + ("" if self.isPrefix else " "), *others]

    @lazy
    def spellings(self) -> list[list[str]]:
        """Each sequence of terms that it stands for."""
        return [[*self.terms[:-1], ending] for ending in self.endings] or [self.terms]

    @lazy
    def condition(self) -> Condition:
        return anyOf(map(having, self.spellings))

    @property
    def isStrict(self) -> bool:
        """Whether a page must have it. One character of Chinese is a prefix, but was not typed as one."""
        return self.isQuoted or (self.isPrefix and not self.tokens[-1].characters)

    @property
    def isStopWord(self) -> bool:
        return not self.isStrict and len(self.terms) == 1 and self.terms[0] in STOP_WORDS

    def isIn(self, terms: str) -> bool:
        return any(map(terms.__contains__, self.needles))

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
    #: The text of what is wanted.
    typed: str
    #: Whether a compound that no page has was taken apart.
    isLoose: bool = False

    @lazy
    def keywords(self) -> list[Phrase]:
        """What is wanted, but for stop words, unless those are all that there is."""
        return [phrase for phrase in self.wanted if not phrase.isStopWord] or self.wanted

    @property
    def isShort(self) -> bool:
        """Whether it is a few keywords, and not a sentence. A stop word makes a sentence likelier."""
        return len(self.wanted) + (self.wanted != self.keywords) <= _MOST_KEYWORDS


def parseQuery(text: str, pages: Table) -> Query:
    wanted: list[Phrase | None] = []
    unwanted: list[Phrase | None] = []
    typed = []
    for piece in _PIECE.finditer(unicodedata.normalize("NFKC", text[:_MOST_CHARACTERS].replace("™", " "))):
        words = piece["bare"] or piece["quoted"] + (piece["star"] or "")
        if piece["minus"]:
            unwanted.append(phraseOf(words, pages))
            continue
        typed.append(words)
        if piece["bare"]:
            wanted += [phraseOf(_LONG_ENDING.sub("", word), pages) for word in _JOINT.split(words)]
        elif phrase := phraseOf(words, pages):
            wanted.append(replace(phrase, isQuoted=True))
    whole, asTyped = " ".join(typed), _distinct(wanted)
    parts = _distinct(part for phrase in asTyped for part in _partsOf(phrase, pages))
    return Query(parts, _distinct(unwanted), phraseOf(whole, pages), whole, isLoose=parts != asTyped)


def phraseOf(text: str, pages: Table) -> Phrase | None:
    """None if `text` has no word. A star after the last makes that a prefix."""
    tokens = list(tokensOf(text))[:_MOST_TOKENS]
    if not tokens:
        return None
    last = tokens[-1]
    # On the page, a run of Chinese may go on. The last pair already holds the last character.
    if last.characters and tokens[1:] and tokens[-2].characters == 2:
        return Phrase(tuple(tokens[:-1]))
    if last.characters or text[last.end :].startswith("*"):
        return Phrase(tuple(tokens), True, tuple(pages.termsOfWordsBeginning(last.word)))
    return Phrase(tuple(tokens))


def _partsOf(phrase: Phrase, pages: Table) -> list[Phrase]:
    """The phrase itself, unless it is a compound such as ``os.path.join`` that no page has."""
    *leading, last = phrase.tokens
    if phrase.isStrict or not leading or pages.best(phrase.condition, 1):
        return [phrase]
    if all(token.characters == 2 for token in phrase.tokens):
        # Most Chinese words are two characters long. A run of under four is taken for one word.
        return [Phrase((token,)) for token in (*leading[::2], last)] if len(leading) >= 2 else [phrase]
    return [*(Phrase((token,)) for token in leading if token.characters != 1), replace(phrase, tokens=(last,))]


def _distinct(phrases: Iterable[Phrase | None]) -> list[Phrase]:
    return list({(phrase.needles[0], phrase.isQuoted): phrase for phrase in phrases if phrase}.values())[:_MOST_TOKENS]
