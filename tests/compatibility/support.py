"""The site that the released stores hold, and the questions whose released answers are kept."""

import json
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

from tests.support.processes import recordsIn, walker
from tests.support.servers import anchors, redirect, reply

RELEASED = Path(__file__).with_name("released")
#: It is reached through a proxy on loopback, so that no store holds a port.
HOME = "http://site.test/"
PAGES = [f"p{number}" for number in range(12)]
URLS = sorted(HOME + path for path in ("", "gone", "moved", *PAGES))

REPORTS = {"diff": [], "search": ["kettle7"], "concordance": ["kettle7"], "why": ["/p7"]}
VIEWS = ("records", "pages", "links", "anchors", "skipped")
API_PATHS = ("", "/findings", "/tree", "/traps", "/search?q=kettle7", f"/why?url={HOME}p7")


def article(name, words):
    text = f'<title>Café {name}</title><h1 id="top">About {name}</h1><p>kettle{name[1:]} and teapots {words}</p>'
    tag = f'"{name}{words}"'
    page = reply(text + anchors("/"), type="text/html; charset=utf-8", ETag=tag)
    return lambda hit: reply("", 304, ETag=tag) if hit.headers.get("if-none-match") == tag else page


def routes(*edited):
    """For a `Site` that stands in as the proxy."""
    return {
        HOME: anchors(*PAGES, "gone", "moved", "p1#nowhere", "private", "http://far.test/"),
        HOME + "robots.txt": reply("User-agent: *\nDisallow: /private", type="text/plain"),
        HOME + "moved": redirect("/p2"),
        **{HOME + name: article(name, "edited" if name in edited else "") for name in PAGES},
    }


def released(name):
    return json.loads((RELEASED / f"{name}.json").read_text())


def unpack(name):
    shutil.unpack_archive(RELEASED / f"{name}.zip", ".")


def reportsOn(store):
    ask = lambda name, words: json.loads(walker(name, store, *words, "--format", "json").stdout)  # noqa: E731
    exported = recordsIn(walker("export", store, "--fields", "links,headers,text").stdout)
    return {"export": exported, **{name: ask(name, words) for name, words in REPORTS.items()}}


def viewsOf(store):
    """As a program with nothing but SQLite sees them."""
    with closing(sqlite3.connect(store)) as database:
        database.row_factory = sqlite3.Row
        return {view: [dict(row) for row in database.execute(f"SELECT * FROM {view} ORDER BY 1, 2")] for view in VIEWS}


def narrowed(new, old):
    """`new` without the fields that it has gained since `old`. A search's scores are not promised."""
    if isinstance(old, dict) and isinstance(new, dict):
        return {key: old[key] if key == "score" else narrowed(new[key], old[key]) for key in old if key in new}
    if isinstance(old, list) and isinstance(new, list) and len(old) == len(new):
        return list(map(narrowed, new, old))
    return new
