"""Variants: shapes of URL whose pages keep being other views of content that the crawl has."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field

from walker._util.jsontext import JSON
from walker.model.visit import Visit
from walker.policy.loops.shapes import Placement, Shape

FACT = "site variant "

#: How many pages in a row must bring nothing new. Each page with content adds to that, up to a limit.
_PATIENCE, _FOR_EACH_WITH_CONTENT, _MOST_PATIENCE = 10, 5, 300
#: A shape that spans several templates, or is a word in the path, needs this many times the evidence.
_CAUTION = 3
_TRUSTED = 30
_FIRST_SAMPLE = 5
_RELEASED_FOR_EACH = 8
_MOST_SHAPES, _MOST_SKIPPED = 50_000, 200_000


@dataclass(slots=True)
class _Record:
    """What one shape's pages have shown."""

    withContent: int = 0
    #: The pages in a row without content, by the evidence against each.
    streak: Counter[str] = field(default_factory=Counter)
    lastParent: str | None = None
    #: The commonest evidence, while the shape is a variant.
    verdict: str | None = None
    #: The URLs that were skipped, should the verdict be reversed, and how many more until the next sample.
    skipped: dict[str, Visit] = field(default_factory=dict)
    nextSample: int = _FIRST_SAMPLE
    hasBeenVariant: bool = False
    #: Whether the crawl's facts have a verdict against it.
    isSaved: bool = False


class Variants:
    """The verdict on each shape."""

    def __init__(self, learn: Callable[[str, JSON], None]) -> None:
        self._learn = learn
        self._records: dict[Shape, _Record] = {}
        self._patternsWithContent: set[str] = set()
        self._samples: set[str] = set()
        self._skipped = 0
        self.hasVerdicts = False

    def restore(self, key: str, value: JSON) -> None:
        if isinstance(value, list):
            context, _, part = key.partition(" ")
            record = self._recordOf(Shape(context, part))
            record.verdict, record.nextSample = value
            record.isSaved = record.verdict is not None
            record.hasBeenVariant = self.hasVerdicts = True

    def restoreContent(self, placement: Placement) -> None:
        """Count a page of an earlier run, whose verdicts stand."""
        if len(self._patternsWithContent) < _MOST_SHAPES:
            self._patternsWithContent.add(placement.pattern)
        for shape in placement.allShapes:
            self._recordOf(shape).withContent += 1

    def hasContent(self, placement: Placement) -> bool:
        return placement.pattern in self._patternsWithContent

    def isTrusted(self, placement: Placement) -> bool:
        """Whether its pages have so often had content that few need be read."""
        records = [self._records.get(shape) for level in placement.shapes[-1:] for shape in level]
        return bool(records) and all(
            record and record.withContent >= _TRUSTED and not record.streak for record in records
        )

    def hasBeenVariant(self, placement: Placement) -> bool:
        records = (self._records.get(shape) for shape in placement.allShapes)
        return any(record and record.hasBeenVariant for record in records)

    def ruleAgainst(self, visit: Visit, placement: Placement, *, maySample: bool) -> str | None:
        """The shape for which `visit` is to be skipped, with its evidence. Ever more rarely, one is let through."""
        # What was learnt of other templates does not hold against one that has had content.
        levels = placement.shapes[-1:] if self.hasContent(placement) else placement.shapes
        for shape in (shape for level in levels for shape in level):
            record = self._records.get(shape)
            if record is None or record.verdict is None or visit.url in self._samples:
                continue
            if maySample and visit.url not in record.skipped and len(record.skipped) >= record.nextSample:
                record.nextSample = record.nextSample * 3 // 2 + _FIRST_SAMPLE
                self._samples.add(visit.url)
                self._save(shape, record)
                return None
            if visit.url not in record.skipped and self._skipped < _MOST_SKIPPED:
                self._skipped += 1
                record.skipped[visit.url] = visit
            return f"{shape} ({record.verdict})"
        return None

    def countContent(self, placement: Placement) -> list[Visit]:
        """A page had content, or led to some. Returns skipped visits that are now worth making after all."""
        self.restoreContent(placement)
        released: list[Visit] = []
        for shape in placement.allShapes:
            record = self._recordOf(shape)
            record.streak.clear()
            # A few for each page, so that one odd page costs little and a wrong verdict is wholly undone.
            for _ in range(min(_RELEASED_FOR_EACH, len(record.skipped))):
                released.append(record.skipped.popitem()[1])
            record.verdict = None
            # While URLs stay skipped, a refresh must skip them too.
            if record.isSaved and not record.skipped:
                self._save(shape, record)
        self._samples.update(visit.url for visit in released)
        return released

    def countView(self, placement: Placement, evidence: str, parent: str | None) -> None:
        """A page had nothing new."""
        for level in placement.shapes:
            records = {shape: self._recordOf(shape) for shape in level}
            # Of the topic and the session id in a URL, blame the one whose changes have brought least.
            least = min(record.withContent for record in records.values())
            for shape, record in records.items():
                # The items of one list may be alike, and still be separate things.
                if record.withContent > least or (placement.isNew and parent == record.lastParent):
                    continue
                record.lastParent = parent
                record.streak[evidence] += 1
                patience = min(_PATIENCE + _FOR_EACH_WITH_CONTENT * record.withContent, _MOST_PATIENCE)
                isCautious = shape.context != placement.pattern or (shape.part[0] == "/" and shape.part != "/*")
                if not record.verdict and record.streak.total() >= patience * (_CAUTION if isCautious else 1):
                    record.verdict = record.streak.most_common(1)[0][0]
                    record.hasBeenVariant = self.hasVerdicts = True
                    self._save(shape, record)

    def _recordOf(self, shape: Shape) -> _Record:
        if shape not in self._records:
            if len(self._records) >= _MOST_SHAPES:  # most have had one page, such as /wiki/Name
                kept = (each for each in self._records.items() if each[1].hasBeenVariant or each[1].withContent > 1)
                self._records = dict(list(kept)[: _MOST_SHAPES // 2])
            self._records[shape] = _Record()
        return self._records[shape]

    def _save(self, shape: Shape, record: _Record) -> None:
        record.isSaved = record.verdict is not None
        self._learn(f"{FACT}{shape.context} {shape.part}", [record.verdict, record.nextSample])
