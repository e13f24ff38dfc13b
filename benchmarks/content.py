"""How well and how fast a page's main content is found, beside trafilatura."""

import argparse
import re
import statistics
import tempfile
import time
from collections import Counter
from pathlib import Path

import trafilatura
from lxml import html

from benchmarks.search.crawling import crawlInto
from benchmarks.support.measuring import printTable
from benchmarks.support.sites import POSTGRESQL_MANUAL, PYTHON_MANUAL
from walker import Page, StoredCrawl
from walker.document.reading import BLOCKS
from walker.site.model import Site

DOCS = Path("/usr/share/doc")
DOCBOOK = "/html/body/div[not(@class='navheader' or @class='navfooter' or @class='footer')]"
#: The folder, the first page, and the elements in which the site's generator puts the content.
SITES = {
    "Python (Sphinx)": (PYTHON_MANUAL, "index.html", "//div[@role='main']"),
    "PostgreSQL (DocBook)": (POSTGRESQL_MANUAL, "index.html", DOCBOOK),
    "GLib (GTK-Doc)": (Path("/usr/share/gtk-doc/html/glib"), "index.html", DOCBOOK),
    "Git (AsciiDoc)": (DOCS / "git-doc", "git.html", "//div[@id='header' or @id='content']"),
    "Apache": (
        DOCS / "apache2-doc/manual/en",
        "index.html",
        "//div[@id='preamble' or @class='section' or @class='directive-section']",
    ),
    "Eigen (Doxygen)": (
        DOCS / "libeigen3-dev/html",
        "annotated.html",
        "//div[@class='headertitle' or @class='contents']",
    ),
    "SQLite": (DOCS / "sqlite3", "docs.html", "//div[@class='fancy']"),
    "Node.js": (DOCS / "nodejs/api", "index.html", "//div[@id='apicontent']"),
}


def wordsOf(text):
    return Counter(re.findall(r"\w+", text.lower()))


def markedIn(source, path):
    """The words of the marked content, read without walker's parser."""
    tree = html.fromstring(source)
    for element in tree.xpath("//script | //style"):
        element.drop_tree()
    for element in tree.iter(*BLOCKS):
        element.text, element.tail = f" {element.text or ''}", f" {element.tail or ''}"
    found = tree.xpath(path)
    outermost = (each for each in found if not any(above in found for above in each.iterancestors()))
    return wordsOf(" ".join(each.text_content() for each in outermost))


def scoreOf(texts, wanted):
    """The mean of each page's F1, over its bag of words."""
    pairs = zip(map(wordsOf, texts), wanted, strict=True)
    return f"{statistics.mean(2 * (got & right).total() / (got.total() + right.total()) for got, right in pairs):.3f}"


def timed(extract, sources):
    """What `extract` makes of each source, and how many it does in a second of processor time."""
    started = time.process_time()
    texts = list(map(extract, sources))
    return texts, len(sources) / (time.process_time() - started)


def pageOf(source):
    return Page("http://site.test/", headers={"Content-Type": "text/html; charset=utf-8"}, body=source)


def measured(store, path, most):
    with StoredCrawl(store) as stored:
        site = Site(stored)
        strip, urls = site.boilerplate.strip, [row.url for row in site.documents() if "html" in row.content_type]
        pages = (site.read(url) for url in urls[:: -(-len(urls) // most)])
        rows = [(page.utf8, markedIn(page.utf8, path), page.text, strip(page).content.text) for page in pages]
    sources, wanted, whole, withSite = zip(*(row for row in rows if row[1]), strict=True)
    alone, speed = timed(lambda source: pageOf(source).content.text, sources)
    _, markdownSpeed = timed(lambda source: pageOf(source).markdown, sources)
    theirs, theirSpeed = timed(lambda source: trafilatura.extract(source) or "", sources)
    scores = [len(sources), *(scoreOf(texts, wanted) for texts in (alone, withSite, theirs, whole))]
    return scores, [f"{speed:.0f}", f"{markdownSpeed:.0f}", f"{theirSpeed:.1f}", f"{speed / theirSpeed:.1f}"]


def main(arguments):
    parser = argparse.ArgumentParser(prog="content", description=__doc__)
    parser.add_argument("names", nargs="*", help="the start of some sites' names; by default, all that are installed")
    parser.add_argument("--pages", type=int, default=10_000, help="score at most so many of each site, evenly spread")
    given = parser.parse_args(arguments)
    scores, speeds = [], []
    with tempfile.TemporaryDirectory() as folder:
        for name, (root, start, path) in SITES.items():
            if not (root / start).exists():
                print(f"{root / start} is not installed, so {name} is left out")
            elif name.startswith(tuple(given.names) or ""):
                score, speed = measured(crawlInto(Path(folder, name), root, start), path, given.pages)
                scores.append([name, *score])
                speeds.append([name, *speed])
    printTable(["Word F1", "Pages", "One page", "With the site", "trafilatura", "page.text"], scores)
    printTable(["Pages a second", "Content", "Markdown", "trafilatura", "Ratio"], speeds)
