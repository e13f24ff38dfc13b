"""
The past of a crawl, which is kept so that a run costs little more than what changed in it.

``contents`` has the latest version of each page. When a page changes, its old row becomes a patch to the new one, in
``past_contents``. So an earlier version is read by following the patches back from the latest.

``results`` has the runs that a refresh or a diff usually reads. An older run moves to ``past_answers``, which has each
distinct answer of a URL once, and ``past_fetches``, which has a few numbers for each time that it was given. The view
``past_results`` joins them, and ``kept_results`` adds ``results``.
"""

from __future__ import annotations

import hashlib
import sqlite3
from collections.abc import Iterable, Sequence

from walker._util import zstd
from walker._util.jsontext import pack, unpack
from walker.model.link import Refusal
from walker.model.response import CHALLENGE_HEADERS
from walker.store.rows import Content, storable
from walker.store.runs import COUNTS

#: The headers that a past run keeps, since a page is read by them. Many others differ in each response.
_LASTING_HEADERS = {"content-type", "content-language", "link", "refresh", "x-robots-tag", *CHALLENGE_HEADERS}
_ANSWER = "url, kind, error, detail, location, content_type, title, purpose, headers, cause, tag, items, extracted"
_GIVEN = ", ".join(
    "lasting(results.headers)" if name == "headers" else f"results.{name}" for name in _ANSWER.split(", ")
)
_ANSWER_ID = f"SELECT id FROM past_answers WHERE url = results.url AND ({_ANSWER}) IS ({_GIVEN})"
_RETIRE = (
    f"INSERT INTO past_answers ({_ANSWER}) SELECT {_GIVEN} FROM results WHERE run = :run AND NOT EXISTS ({_ANSWER_ID})",
    f"""INSERT INTO past_fetches
        SELECT run, ({_ANSWER_ID}), depth, (SELECT id FROM past_answers WHERE url = results.parent), status, size,
               round(elapsed * 1000), strftime('%s', fetched_at), content
        FROM results WHERE run = :run ORDER BY 2""",
    f"UPDATE runs SET (is_past, pages, failed) = (SELECT 1, {COUNTS} FROM results WHERE run = :run) WHERE id = :run",
    # Only the skips stay that hid a known page, or that were gaps.
    """DELETE FROM skips WHERE run = :run AND (
           EXISTS (SELECT 1 FROM results WHERE run = :run AND url = skips.url)
           OR NOT (rule LIKE :fault OR rule LIKE :down OR url IN (SELECT url FROM past_answers)))""",
    "DELETE FROM results WHERE run = :run",
)
_USED = """WITH RECURSIVE used (id) AS (
               SELECT content FROM all_results WHERE content NOT NULL
               UNION SELECT content FROM past_fetches WHERE content NOT NULL
               UNION SELECT base FROM past_contents JOIN used USING (id))
           SELECT id FROM used"""
_CONTENT = f"SELECT {', '.join(Content._fields)} FROM contents WHERE id = ?"

#: The rules of the skips that are gaps, as patterns for LIKE.
GAP_RULES = Refusal.forFaultIn("%").rule, "robots.txt is down%"


def retire(database: sqlite3.Connection, run: int) -> None:
    """Move a run out of ``results``."""
    database.create_function("lasting", 1, _lasting, deterministic=True)
    for statement in _RETIRE:
        database.execute(statement, {"run": run, "fault": GAP_RULES[0], "down": GAP_RULES[1]})


def prune(database: sqlite3.Connection, runs: Sequence[int]) -> None:
    """Delete some runs, and whatever only they need."""
    for table in ("results", "other_results", "past_fetches", "skips"):
        database.executemany(f"DELETE FROM {table} WHERE run = ?", zip(runs))
    database.executemany("DELETE FROM runs WHERE id = ?", zip(runs))
    for rows in ("contents WHERE id", "past_contents WHERE id", "rechecks WHERE content"):
        database.execute(f"DELETE FROM {rows} NOT IN ({_USED})")
    used = "SELECT answer FROM past_fetches UNION SELECT parent FROM past_fetches WHERE parent NOT NULL"
    database.execute(f"DELETE FROM past_answers WHERE id NOT IN ({used})")


def latestContent(database: sqlite3.Connection, number: int) -> Content | None:
    """A row of ``contents``, or None if it has become a patch."""
    return next(map(Content._make, database.execute(_CONTENT, [number])), None)


def supersede(database: sqlite3.Connection, number: int, old: Content, base: int, new: Content) -> None:
    """Make the row `number`, which is `old`, a patch to the row `base`, which is `new`."""
    patch = zstd.makePatch(_asBytes(new), _asBytes(old))
    database.execute("REPLACE INTO past_contents VALUES (?, ?, ?, ?)", [number, base, old.unread, patch])
    database.execute("DELETE FROM contents WHERE id = ?", [number])


def revise(database: sqlite3.Connection, rows: Iterable[tuple[int, Content, str, str]]) -> None:
    """Give rows of ``contents`` another text and outline. Each comes as its id, what it was, and those two."""
    current = {row[0]: row[1:] for row in rows if latestContent(database, row[0]) == row[1]}
    sql = "SELECT id, base, patch FROM past_contents WHERE base IN (SELECT value FROM json_each(?))"
    for number, base, patch in database.execute(sql, [pack(list(current))]).fetchall():
        was, text, outline = current[base]
        old = zstd.applyPatch(_asBytes(was), patch)
        patch = zstd.makePatch(_asBytes(was._replace(text=text, outline=outline)), old)
        database.execute("UPDATE past_contents SET patch = ? WHERE id = ?", [patch, number])
    changes = ((text, outline, number) for number, (_, text, outline) in current.items())
    database.executemany("UPDATE contents SET text = ?, outline = ? WHERE id = ?", changes)


class ContentReader:
    """The reader of any version of a page. Reading a page's versions from the latest back takes one step for each."""

    def __init__(self, database: sqlite3.Connection) -> None:
        self._database = database
        #: The id, the bytes and the `unread` of the last version that was made from a patch.
        self._last: tuple[int, bytes, str | None] = 0, b"", None

    def content(self, number: int) -> Content:
        """Raises `ValueError` if the file is damaged."""
        return latestContent(self._database, number) or _asContent(*self._restore(number))

    def text(self, number: int) -> str:
        """`Content.text`, which is quicker."""
        for (text,) in self._database.execute("SELECT text FROM contents WHERE id = ?", [number]):
            return str(text)
        return self._restore(number)[0].partition(b"\0")[0].decode()

    def _restore(self, number: int) -> tuple[bytes, str | None]:
        sql = "SELECT id, unread, patch, base FROM past_contents WHERE id = ? AND base > id"
        chain = []
        while number != self._last[0] and (row := self._database.execute(sql, [number]).fetchone()):
            chain.append(row[:3])
            number = row[3]
        if number != self._last[0]:
            if (latest := latestContent(self._database, number)) is None:
                raise ValueError("a version of a page is missing")
            self._last = number, _asBytes(latest), latest.unread
        for version, unread, patch in reversed(chain):
            self._last = version, zstd.applyPatch(self._last[1], patch), unread
        return self._last[1:]


def _lasting(headers: str | None) -> str | None:
    fields = ([name.lower(), value] for name, value in unpack(headers or "[]"))
    return headers and pack(sorted((each for each in fields if each[0] in _LASTING_HEADERS), key=lambda each: each[0]))


def _asBytes(content: Content) -> bytes:
    """A digest would be most of a small patch, so it is left out where the source gives it."""
    source = zstd.decompress(content.source) if content.source else b""
    digest = "=" if content.digest == hashlib.sha256(source).hexdigest() else content.digest or ""
    fields = storable(content.text), digest, content.profile or "", *content[1:6]
    return b"\0".join([*(each.encode() for each in fields), source])


def _asContent(data: bytes, unread: str | None) -> Content:
    *fields, source = data.split(b"\0", 8)
    text, digest, profile, robots, anchors, invalid, links, outline = (each.decode() for each in fields)
    digest = hashlib.sha256(source).hexdigest() if digest == "=" else digest
    compressed = zstd.compress(source) if source else None
    return Content(digest or None, robots, anchors, invalid, links, outline, text, compressed, unread, profile or None)
