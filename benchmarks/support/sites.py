"""The sites that are measured on: two of Debian's manuals, and a made one of any size."""

import random
import tempfile
from pathlib import Path

PYTHON_MANUAL = Path("/usr/share/doc/python3.11/html")
POSTGRESQL_MANUAL = Path("/usr/share/doc/postgresql-doc-15/html")

#: What is slow to make is kept here between runs.
CACHE = Path(tempfile.gettempdir(), "walker-benchmarks")

_WORDS = (  # noqa: SIM905
    "reactor deferred protocol frontier anchor harvest resolver socket buffer header "
    "stream window packet cursor ledger lantern meadow harbour granite willow"
).split()


def pathOf(number):
    return f"/s{number // 1000}/page-{number}.html" if number else "/index.html"


def madePage(number, total):
    """About 12 KB with 60 links: a menu of 30, up to 10 children, and cross-links in three spellings."""
    chance = random.Random(number)
    links = [pathOf(child) for child in range(number * 10 + 1, min(number * 10 + 11, total))]
    while len(links) < 30:
        path = pathOf(chance.randrange(total))
        links.append(chance.choice([path, ".." + path if number else path, f"{path}#p{chance.randrange(30)}"]))
    menu = "\n".join(f'<li><a href="{pathOf(each)}">Section {each}</a></li>' for each in range(min(30, total)))
    text = "\n".join(
        f'<p id="p{index}">{" ".join(chance.choices(_WORDS, k=38))} <a href="{href}">more</a></p>'
        for index, href in enumerate(links)
    )
    return (
        f'<!doctype html>\n<html lang="en"><head><meta charset="utf-8"><title>Page {number}</title></head>\n'
        f"<body><nav><ul>\n{menu}\n</ul></nav><main><h1>Page {number}</h1>\n{text}\n</main></body></html>\n"
    )


def madeSite(total, root=None):
    """The folder of a site of `total` pages, all reachable from /index.html."""
    root = root or CACHE / f"made-{total}"
    if not (root / "index.html").exists():
        for number in reversed(range(total)):
            file = root / pathOf(number)[1:]
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_text(madePage(number, total))
    return root
