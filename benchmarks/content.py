"""How well and how fast a page's main content is found, beside trafilatura."""

import argparse
import re
import statistics
import tempfile
import time
from collections import Counter
from pathlib import Path

import trafilatura

from benchmarks.search.crawling import crawlInto
from benchmarks.support.labelled import MANUALS, labelledPages, markedText
from benchmarks.support.measuring import WALKER, crawlAll, measure, printTable
from benchmarks.support.nginx import nginx
from walker import Page, StoredCrawl
from walker.site.model import Site


def wordsOf(text):
    return Counter(re.findall(r"\w+", text.lower()))


def scoreOf(texts, wanted):
    """The mean of each page's F1, over its bag of words."""
    pairs = zip(map(wordsOf, texts), map(wordsOf, wanted), strict=True)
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
        rows = [
            (page.utf8, wordsOf(markedText(page.utf8, path)), page.text, strip(page).content.text) for page in pages
        ]
    sources, wanted, whole, withSite = zip(*(row for row in rows if wordsOf(row[1])), strict=True)
    (alone, theirs), speeds = compared(sources)
    return [len(sources), *(scoreOf(texts, wanted) for texts in (alone, withSite, theirs, whole))], speeds


def compared(sources):
    """walker's and trafilatura's text of each source, and then their speeds."""
    ours, speed = timed(lambda source: pageOf(source).content.text, sources)
    _, markdownSpeed = timed(lambda source: pageOf(source).markdown, sources)
    theirs, theirSpeed = timed(lambda source: trafilatura.extract(source) or "", sources)
    return (ours, theirs), [*(f"{each:.1f}" for each in (speed, markdownSpeed, theirSpeed, markdownSpeed / theirSpeed))]


def timeCommands(sources):
    """Time each tool's command as it writes Markdown. walker downloads the pages, and trafilatura reads their files."""
    with tempfile.TemporaryDirectory() as pages, tempfile.TemporaryDirectory() as written, nginx(pages) as origin:
        for number, source in enumerate(sources):
            Path(pages, f"{number}.html").write_bytes(source)
        targets = [f"{origin}/{number}.html" for number in range(len(sources))]
        theirs = [Path(WALKER).with_name("trafilatura"), "--markdown", "--input-dir", pages, "--output-dir", written]
        measures = {
            "walker --fields markdown": crawlAll(targets, len(targets), "--no-links", "--fields", "markdown"),
            "trafilatura --parallel 1": measure([*theirs, "--parallel", 1]),
            "trafilatura --parallel 2": measure([*theirs, "--parallel", 2]),
        }
    rows = [(name, f"{seconds:.1f}", f"{megabytes:.0f}") for name, (seconds, megabytes) in measures.items()]
    printTable([f"{len(sources)} pages", "Seconds", "Peak MB"], rows)


def main(arguments):
    parser = argparse.ArgumentParser(prog="content", description=__doc__)
    parser.add_argument("names", nargs="*", help="the start of some sites' names; by default, all that are installed")
    parser.add_argument("--pages", type=int, default=10_000, help="score at most so many of each site, evenly spread")
    parser.add_argument("--docs", type=Path, default="/usr/share", help="where Debian's manuals are installed")
    parser.add_argument("--set", help="also time the pages of this labelled set, in the form that `fitting` reads")
    given = parser.parse_args(arguments)
    scores, speeds = [], []
    with tempfile.TemporaryDirectory() as folder:
        for name, (under, start, path) in MANUALS.items():
            root = given.docs / under
            if not (root / start).exists():
                print(f"{root / start} is not installed, so {name} is left out")
            elif name.startswith(tuple(given.names) or ""):
                score, speed = measured(crawlInto(Path(folder, name), root, start), path, given.pages)
                scores.append([name, *score])
                speeds.append([name, *speed])
    printTable(["Word F1", "Pages", "One page", "With the site", "trafilatura", "page.text"], scores)
    printTable(["Pages a second", "Content", "Markdown", "trafilatura", "Markdown / trafilatura"], speeds)
    if given.set:
        timeCommands([source for _, _, source, _ in labelledPages(given.set)])
