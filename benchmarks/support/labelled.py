"""Pages whose main content is known: by labels, by their generators' markup, or by construction."""

import json
import random
import tarfile
from urllib.parse import urlsplit

from lxml import html

from walker.document.reading import BLOCKS

DOCBOOK = "/html/body/div[not(@class='navheader' or @class='navfooter' or @class='footer')]"
#: Each manual's folder under /usr/share, its first page, and the elements in which its generator puts the content.
MANUALS = {
    "Python (Sphinx)": ("doc/python3.11/html", "index.html", "//div[@role='main']"),
    "PostgreSQL (DocBook)": ("doc/postgresql-doc-15/html", "index.html", DOCBOOK),
    "Git (AsciiDoc)": ("doc/git-doc", "git.html", "//div[@id='header' or @id='content']"),
    "Eigen (Doxygen)": ("doc/libeigen3-dev/html", "annotated.html", "//div[@class='headertitle' or @class='contents']"),
    "Commons IO (Javadoc)": ("doc/libcommons-io-java/api", "index.html", "//main"),
    "MkDocs": ("doc/mkdocs/html", "index.html", "//div[@role='main']"),
    "GLib (GTK-Doc)": ("gtk-doc/html/glib", "index.html", DOCBOOK),
    "Apache": (
        "doc/apache2-doc/manual/en",
        "index.html",
        "//div[@id='preamble' or @class='section' or @class='directive-section']",
    ),
    "SQLite": ("doc/sqlite3", "docs.html", "//div[@class='fancy']"),
    "Node.js": ("doc/nodejs/api", "index.html", "//div[@id='apicontent']"),
    "Cargo (rustdoc)": ("doc/cargo/doc", "index.html", "//main"),
}
_PAGES_OF_A_MANUAL = 30
_LARGEST = 150_000


def labelledPages(path):
    """The kind, site, source and main text of each page of a set."""
    with tarfile.open(path) as archive:
        files = {member.name: archive.extractfile(member).read() for member in archive if member.isfile()}
    for name, page in json.loads(files["truth.json"]).items():
        yield page["type"], urlsplit(page["url"]).hostname, files[f"pages/{name}.html"], page["text"]


def markedText(source, path):
    """The text of the elements at `path`, read without walker's parser."""
    tree = html.fromstring(source)
    for element in tree.xpath("//script | //style"):
        element.drop_tree()
    for element in tree.iter(*BLOCKS):
        element.text, element.tail = f" {element.text or ''}", f" {element.tail or ''}"
    found = tree.xpath(path)
    return " ".join(each.text_content() for each in found if not any(above in found for above in each.iterancestors()))


def manualPages(share):
    """The kind, site, source and main text of some pages of each manual that is installed under `share`."""
    for name, (folder, _, path) in MANUALS.items():
        files = [file for file in sorted((share / folder).rglob("*.html")) if 0 < file.stat().st_size < _LARGEST]
        for file in files[:: len(files) // _PAGES_OF_A_MANUAL + 1]:
            if (text := markedText(file.read_bytes(), path)).strip():
                yield "manual", name, file.read_bytes(), text


def madePages(count=900):
    """Small, plain pages in no language. The labelled sets have few, though such sites are common."""
    for seed in range(count):
        source, content = _Maker(random.Random(seed)).page()
        yield "made", f"made {seed % 40}", source.encode(), markedText(f"<main>{content}</main>", "//main")


class _Maker:
    def __init__(self, chance):
        self._chance = chance
        self._pick = chance.choice

    def page(self):
        title = self._words(1, 4)
        content = self._pick(
            [f"<h1>{title}</h1>"] * 6 + [f"<header><h1>{title}</h1></header>", f"<h2>{title}</h2>", ""]
        )
        content += "".join(self._part() for _ in range(self._pick([1, 1, 2, 2, 3, 5, 9])))
        wrappers = ["", "", "main", "main", "main", "article", "div role=main", "div id=content", "div", "td"]
        wrapper = self._pick(wrappers)
        inside = [self._around(_IN_MAIN, 0.35 * wrapper.endswith("main")) for _ in range(2)]
        body = _wrap(wrapper, inside[0] + content + inside[1])
        if wrapper == "td":
            body = f"<table><tr><td>{self._menu()}</td>{body}</tr></table>"
        elif wrapper and self._chance.random() < 0.3:
            body = _wrap(self._pick(["div", "div class=has-sidebar"]), self._around(_BESIDE, 0.8) + body)
        above, below = self._around(_ABOVE, 0.7) + self._around(_ABOVE, 0.2), self._around(_BESIDE, 0.25)
        below += self._around(_BELOW, 0.6)
        if wrapper.endswith("main"):
            above, below = above + self._notice(), below + self._notice()
        elif wrapper in ("article", "div") and "<h1>" in content and self._chance.random() < 0.4:
            logo = f"<div><h1>{self._link()}</h1></div><div>{self._menu()}</div>"
            above += self._pick([logo, _wrap("div", self._words(1, 3))])
            below += _wrap(self._pick(["div", wrapper]), self._words(2, 4))
        return self._pick([f"<title>{title}</title>", ""]) + above + body + below, content

    def _words(self, fewest, most):
        syllables = [consonant + vowel for consonant in "bdfgklmnprstvz" for vowel in "aeiou"]
        words = ("".join(self._chance.sample(syllables, 3)) for _ in range(self._chance.randint(fewest, most)))
        return " ".join(words).capitalize()

    def _prose(self):
        return self._words(*self._pick([(1, 3), (3, 9), (8, 16), (15, 60)])) + self._pick([".", ".", ""])

    def _several(self, make):
        return "".join(make() for _ in range(self._pick([1, 2, 3, 5, 12])))

    def _link(self):
        return f"<a href=x>{self._words(1, 3)}</a> "

    def _menu(self):
        items = self._several(lambda: f"<li>{self._link()}</li>")
        return self._pick([f"<ul>{items}</ul>", self._several(self._link)])

    def _part(self):
        box = self._pick(["div", "div", "section", "article", f"div class={self._words(1, 1).lower()}"])
        makers = [
            *[lambda: f"<p>{self._prose()}</p>"] * 4,
            *[lambda: _wrap(box, self._prose())] * 2,
            lambda: _wrap(box, f"<h2>{self._words(1, 4)}</h2><p>{self._prose()}</p>"),
            lambda: self._several(lambda: _wrap(box, f"<h2>{self._link()}</h2><p>{self._prose()}</p>")),
            lambda: (
                f"<p class={self._pick(['price', 'stock', 'date', 'note'])}>{self._chance.randrange(999)} euros</p>"
            ),
            lambda: _wrap(self._pick(["", "p", "div class=toc", box]), self._menu()),
            lambda: _wrap("table", self._several(lambda: f"<tr><td>{self._link()}<td>{self._words(1, 2)}")),
            lambda: _wrap(self._pick(["", "div class=highlight"]), f"<pre>{self._prose()}</pre>"),
            lambda: _wrap("figure", f"<img src=x><figcaption>{self._prose()}</figcaption>"),
        ]
        return self._pick(makers)()

    def _around(self, wrappers, chance):
        if self._chance.random() >= chance:
            return ""
        wrapper = self._pick(wrappers)
        isMenu = "nav" in wrapper or "share" in wrapper or "crumb" in wrapper or self._chance.random() < 0.4
        return _wrap(wrapper, self._menu() if isMenu and self._chance.random() < 0.9 else self._prose())

    def _notice(self):
        return _wrap(self._pick(["p", "div"]), self._prose()) if self._chance.random() < 0.2 else ""


_ABOVE = [
    "nav",
    "nav",
    "header",
    "header",
    "div id=topNav",
    "div class=header",
    "div class=menu",
    "div role=navigation",
]
_BESIDE = ["aside", "div class=sidebar", "nav", "div class=popup style='display: none'", "p style=display:none"]
_BELOW = ["footer", "footer", "div class=footer", "div class=site-footer", "div role=contentinfo"]
_IN_MAIN = [
    "nav",
    "nav",
    "div class=breadcrumbs",
    "div class=share-buttons",
    "div class=noprint",
    "div class=printfooter",
]


def _wrap(tag, inside):
    return f"<{tag}>{inside}</{tag.split()[0]}>" if tag else inside
