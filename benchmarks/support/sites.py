"""The sites that are measured on: two of Debian's manuals, and two made ones of any size."""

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


def postPath(number):
    slug = "-".join(random.Random(number).choices(_WORDS, k=3))
    return f"/{2010 + number % 15}/{number % 12 + 1:02}/{slug}-{number}/" if number else "/index.html"


def madePost(number, total):
    """
    About 35 KB, shaped as content management systems write them.

    It has a dated folder of its own, 20 KB of inline CSS, 70 links, 85 assets and 16 links to other sites.
    """
    chance = random.Random(number)
    rule = ".c{0}{{color:var(--preset-{0})!important;background:linear-gradient(135deg,rgba(6,147,{0},1) 0%,red 100%)}}"
    css = "".join(map(rule.format, range(190))) + f"@font-face{{src:url('/font.woff2')}}.post-{number}{{color:red}}"
    assets = (
        f'<link rel=stylesheet href="/s{each}.css?v=6"><script src="/j{each}.js?v=3"></script>' for each in range(12)
    )
    menu = (f'<li><a href="{postPath(each)}">Section {each}</a></li>\n' for each in range(min(50, total)))
    related = [*range(number * 10 + 1, min(number * 10 + 11, total)), *chance.choices(range(total), k=20)][:20]
    text = (
        f'<p style="color:rgb(1,2,3)">{" ".join(chance.choices(_WORDS, k=40))} <a href="{postPath(each)}">more</a></p>'
        f'<img src="/up/{each}.jpg" srcset="/up/{each}-300.jpg 300w, /up/{each}-768.jpg 768w" alt="A picture">\n'
        for each in related
    )
    away = (
        f'<a href="https://social{each}.test/share?u={postPath(number)}">Share</a><a href="https://f{each}.test/">F</a>'
        for each in range(8)
    )
    return (
        f'<!doctype html>\n<html lang="en"><head><meta charset="utf-8"><title>Post {number}</title>{"".join(assets)}'
        f"<style>{css}</style></head>\n<body><nav><ul>{''.join(menu)}</ul></nav>"
        f'<main style="background:url(/up/hero.jpg)">{"".join(text)}</main>{"".join(away)}</body></html>\n'
    )


def madeSite(total, root=None):
    """The folder of a site of `total` pages, all reachable from /index.html."""
    return _written(root or CACHE / f"made-{total}", total, pathOf, madePage)


def madeBlog(total):
    return _written(CACHE / f"blog-{total}", total, postPath, madePost)


def fileOf(root, path):
    return root / (path[1:] + "index.html" * path.endswith("/"))


def _written(root, total, pathFor, pageFor):
    if not (root / "index.html").exists():
        for number in reversed(range(total)):
            file = fileOf(root, pathFor(number))
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_text(pageFor(number, total))
    return root
