"""The search for damage in a crawl file. It reads all of the file, so a reader makes it only after a failure."""

from __future__ import annotations

import sqlite3
from collections.abc import Mapping

from walker._util import zstd

# The columns that hold JSON, and the type of each, if it has only one.
_JSON: dict[str, Mapping[str, str | None]] = {
    "runs": {"targets": "array", "settings": "object", "limits": "object", "added_targets": "array"},
    "results": {"headers": "array", "items": "array", "extracted": "object"},
    "contents": dict.fromkeys(["robots", "anchors", "invalid_links", "links"], "array")
    | {"profile": "object", "outline": None},
    "past_answers": {"headers": "array", "items": "array", "extracted": "object"},
    "rechecks": {"evidence": "array"},
    "frontier": {"redirects": "array", "steering": "array"},
    "facts": {"value": None},
    "checkpoints": {"value": None},
    "check_answers": {"answer": "object"},
    "check_history": {"faults": "array"},
    "site_pages": {"details": "object"},
    "site_notes": {"value": None},
}
_IS_URL = "url GLOB 'http*://?*/*'"
_RULES = {
    "results": {"url": _IS_URL, "fetched_at": "datetime(fetched_at) NOT NULL", "status": "status + 0 IS status"},
    "frontier": {"url": _IS_URL},
}


def damageIn(database: sqlite3.Connection) -> str | None:
    """What is wrong with a file of any format, if SQLite can tell."""
    if (verdict := database.execute("PRAGMA quick_check(1)").fetchone()[0]) != "ok":
        return str(verdict.splitlines()[-1])
    for table, columns in _JSON.items():
        rules = {name: _isJSON(name, kind) for name, kind in columns.items()} | _RULES.get(table, {})
        present = [name for (name,) in database.execute("SELECT name FROM pragma_table_info(?, 'main')", [table])]
        cases = "".join(
            f" WHEN {name} NOT NULL AND NOT ({rules[name]}) THEN '{name}'" for name in present if name in rules
        )
        sql = f"SELECT CASE {cases} END AS flawed FROM main.{table} WHERE flawed NOT NULL"
        if cases and (found := database.execute(sql).fetchone()):
            return f"a value in {table}.{found[0]} cannot be read"
    return None


def damageInSources(database: sqlite3.Connection) -> str | None:
    try:
        for (source,) in database.execute("SELECT source FROM contents WHERE source NOT NULL"):
            zstd.decompress(source)
    except (zstd.ZstdError, TypeError):
        return "a value in contents.source cannot be read"
    return None


def _isJSON(column: str, kind: str | None) -> str:
    # Python writes NaN and Infinity, which a plugin may give it, and SQLite does not read them.
    valid = f"json_valid({column}) OR json_valid(replace(replace({column}, 'NaN', '0'), 'Infinity', '0'))"
    return f"({valid}) AND {column} GLOB '{'[[]' if kind == 'array' else '{' if kind else ''}*'"
