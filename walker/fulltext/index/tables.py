"""All the SQL that is run on an index."""

from __future__ import annotations

import json
import sqlite3
from typing import NamedTuple

from walker._util.processes import mapInProcesses
from walker._util.progress import Progress, counted, countedUpTo
from walker.fulltext.index.documents import MOST_NAMES, Document, documentOf
from walker.fulltext.index.survey import PackedContent, Plan, Survey, digestOf
from walker.fulltext.index.words import Analyser
from walker.site.model import Site

#: Where more rows than this match, only the first so many, which are the shallowest, are put in order.
_MOST_RANKED = 4000
_ENOUGH_TO_ESTIMATE = 500


class _Rows(NamedTuple):
    """What one document adds to the tables."""

    packed: bytes
    head: str
    body: str
    names: list[str]
    stems: dict[str, str]


class _RowMaker:
    """Analyses pages, in any process. It gives each stem once."""

    def __init__(self) -> None:
        self._analyser = Analyser()

    def __call__(self, page: tuple[Plan, PackedContent]) -> _Rows:
        document = documentOf(page[0], page[1].unpack(), self._analyser)
        stems, self._analyser.stems = self._analyser.stems, {}
        return _Rows(document.pack(), document.head, document.body, _namesOf(document), stems)


class Index:
    """The index of `site`, inside a transaction."""

    def __init__(self, database: sqlite3.Connection, site: Site) -> None:
        self.site = site
        self._run = database.execute
        self._database = database
        self._readState()

    def update(self, stamp: bytes, progress: Progress | None) -> None:
        """Bring it to what it would be if it were made afresh."""
        rows = (*self.site.documents(), *self.site.requested().values())
        listing = digestOf(sorted({(row.url, row.isDocument, row.final, row.version or 0) for row in rows}))
        if listing != self._listing:
            self._follow(Survey(self.site, progress), progress)
        # Finding them reads every record, which is too slow for each query.
        warnings = json.dumps(self.site.coverage().warnings())
        self._run("UPDATE state SET (stamp, listing, warnings) = (?, ?, ?)", [stamp, listing, warnings])
        totals = "SELECT count(*), coalesce(max(id), 0), coalesce(avg(length), 0) FROM plans"
        self._run(f"UPDATE state SET (documents, last, length) = ({totals})")
        self._readState()

    def document(self, number: int) -> Document:
        return Document.unpack(self._run("SELECT packed FROM documents WHERE id = ?", [number]).fetchone()[0])

    def matching(self, expression: str | None) -> list[int]:
        """The documents that match an FTS5 expression, or all of them, in order of URL."""
        if expression is None:
            return [number for (number,) in self._run("SELECT id FROM plans ORDER BY url")]
        sql = "SELECT id FROM plans WHERE id IN (SELECT rowid FROM pages(?)) ORDER BY url"
        return [number for (number,) in self._run(sql, [expression])]

    def bestByText(self, expression: str, count: int) -> list[int]:
        return self._best("pages", expression, count)

    def firstByText(self, expression: str, count: int) -> list[int]:
        return [number for (number,) in self._run("SELECT rowid FROM pages(?) LIMIT ?", [expression, count])]

    def bestByName(self, expression: str, count: int) -> list[int]:
        rows = self._best("names", expression, count * 5)
        return list(dict.fromkeys(row // MOST_NAMES for row in rows))[:count]

    def frequencyOf(self, expression: str) -> float:
        """How many documents match: exactly if they are few, and otherwise by how soon enough of them are met."""
        sql = "SELECT count(*), max(rowid) FROM (SELECT rowid FROM pages(?) LIMIT ?)"
        count, reached = self._run(sql, [expression, _ENOUGH_TO_ESTIMATE]).fetchone()
        return float(count if count < _ENOUGH_TO_ESTIMATE else min(self.size, count * self._last / reached))

    def stemsOfWordsBeginning(self, prefix: str) -> list[str]:
        """Those that do not begin with `prefix` themselves."""
        rows = self._run("SELECT DISTINCT stem FROM stems WHERE word >= ?1 AND word < ?1 || char(1114111)", [prefix])
        return [stem for (stem,) in rows if not stem.startswith(prefix)]

    def _best(self, table: str, expression: str, count: int) -> list[int]:
        first = f"SELECT rowid, rank FROM {table}(?) LIMIT ?"
        sql = f"SELECT rowid FROM ({first}) ORDER BY rank, rowid LIMIT ?"
        return [row for (row,) in self._run(sql, [expression, max(count, _MOST_RANKED), count])]

    def _readState(self) -> None:
        state = self._run("SELECT * FROM state").fetchone()
        #: `size` counts the documents, and `length` is the mean length of a body's terms.
        self.stamp, self._listing, warnings, self.size, self._last, self.length = state
        #: Why the crawl may not be the whole site. Empty if it is.
        self.warnings: list[str] = json.loads(warnings)

    def _follow(self, survey: Survey, progress: Progress | None) -> None:
        plans = {digestOf(plan): plan for plan in survey.plans()}
        known = dict(self._run("SELECT digest, id FROM plans"))
        outdated = [number for digest, number in known.items() if digest not in plans]
        for number in counted(outdated, "removing", progress):
            self._remove(number)
        new = [(digest, plan) for digest, plan in plans.items() if digest not in known]
        work = (((digest, plan.url), (plan, survey.contentOf(plan.url))) for digest, plan in new)
        made, stems = mapInProcesses(_RowMaker(), work, len(new)), {}
        for (digest, url), rows in countedUpTo(len(new), made, "indexing", progress):
            self._add(digest, url, rows)
            stems.update(rows.stems)
        self._database.executemany("INSERT OR IGNORE INTO stems VALUES (?, ?)", stems.items())

    def _add(self, digest: bytes, url: str, rows: _Rows) -> None:
        number = self._run("INSERT INTO documents (packed) VALUES (?)", [rows.packed]).lastrowid or 0
        self._run("INSERT INTO plans VALUES (?, ?, ?, ?)", [number, url, digest, len(rows.body)])
        self._run("INSERT INTO pages (rowid, head, body) VALUES (?, ?, ?)", [number, rows.head, rows.body])
        names = enumerate(rows.names, number * MOST_NAMES)
        self._database.executemany("INSERT INTO names (rowid, terms) VALUES (?, ?)", names)

    def _remove(self, number: int) -> None:
        """A table without content has to be told what a row held."""
        document = self.document(number)
        row = [number, document.head, document.body]
        self._run("INSERT INTO pages (pages, rowid, head, body) VALUES ('delete', ?, ?, ?)", row)
        sql = "INSERT INTO names (names, rowid, terms) VALUES ('delete', ?, ?)"
        self._database.executemany(sql, enumerate(_namesOf(document), number * MOST_NAMES))
        for table in ("documents", "plans"):
            self._run(f"DELETE FROM {table} WHERE id = ?", [number])


def wholeName(terms: str) -> str:
    """One term for a whole name, by which it is found at once however common its words are."""
    return terms.replace(" ", "=")


def _namesOf(document: Document) -> list[str]:
    return [terms + wholeName(terms) for terms in dict.fromkeys(name.terms for name in document.names)]
