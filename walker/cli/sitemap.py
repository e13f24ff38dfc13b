"""The command ``walker sitemap``."""

from __future__ import annotations

import argparse
import os
from collections.abc import Sequence

from walker._util.files import isPrivate
from walker._util.status import DONE
from walker.cli import reporting
from walker.cli.console import say
from walker.config.arguments import Parser
from walker.errors import UsageError
from walker.exporting.sitemap import FORMATS, SiteMap, sitemap
from walker.exporting.sitemapxml import folderOf

_ORPHANS_SHOWN = 20


def main(arguments: Sequence[str]) -> int:
    parser = Parser(
        "walker sitemap", "Write a sitemap of the pages in a crawl file, or draw them as a tree or a graph."
    )
    parser.add_argument("store", metavar="STORE")
    parser.add_argument("--format", choices=FORMATS, help="by default from the output's extension, or else xml")
    parser.add_argument("--output", metavar="PATH", help="a file; or for xml, a folder to hold sitemap.xml")
    parser.add_argument("--base-url", metavar="URL", help="xml: where the site is published")
    parser.add_argument("--host", metavar="HOST", help="xml: which host to list; by default the first target's")
    parser.add_argument(
        "--all-links", action="store_true", help="dot: draw every link, not only the first to each page"
    )
    given = parser.parse(arguments)
    given.format = reporting.formatFor(given, FORMATS)
    _check(given)
    with reporting.showingProgress() as progress:
        site = sitemap(given.store, progress=progress)
    if given.format == "xml":
        _writeXML(site, given)
    elif given.format in ("tree", "orphans"):
        reporting.emitLines(
            site.asLines() if given.format == "tree" else site.orphans, given.output, private=isPrivate(given.store)
        )
    else:
        reporting.emit(
            [site.render(given.format, allLinks=given.all_links)], given.output, private=isPrivate(given.store)
        )
    if given.format == "orphans" and not site.hasSitemap:
        say("The crawl read no sitemap of the site's, so no orphan can be known: crawl with --sitemaps.")
    for warning in site.warnings:
        say(warning)
    return DONE


def _check(given: argparse.Namespace) -> None:
    for option, format in (("base_url", "xml"), ("host", "xml"), ("all_links", "dot")):
        if getattr(given, option) and given.format != format:
            raise UsageError(f"--{option.replace('_', '-')} goes only with --format {format}")
    if given.base_url is not None:
        folderOf(given.base_url)
    if given.format == "xml" and given.output and (given.output.endswith(os.sep) or os.path.isdir(given.output)):
        os.makedirs(given.output, exist_ok=True)
        given.output = os.path.join(given.output, "sitemap.xml")
    reporting.checkOutput(given.output, given.store)


def _writeXML(site: SiteMap, given: argparse.Namespace) -> None:
    xml = site.asXML(given.base_url, host=given.host)
    if given.output in (None, "-"):
        reporting.emit([xml.text()], None)
    elif parts := xml.write(given.output, private=isPrivate(given.store))[1:]:
        say(f"{given.output} is an index of {len(parts)} sitemaps beside it, to be served from {xml.base}")
    if not xml.parts[0]:
        say("No page can be indexed, so the sitemap is empty.")
    if xml.elsewhere:
        say(f"Left out {xml.elsewhere:,} on other hosts, since a sitemap may list only one: choose with --host.")
    if xml.tooLong:
        say(f"Left out {xml.tooLong:,} for being 2,048 characters or longer.")
    if site.orphans:
        say(f"Orphans: in the site's sitemap, but linked from nowhere ({len(site.orphans):,})")
        for url in site.orphans[:_ORPHANS_SHOWN]:
            say(f"  {url}")
        if site.orphans[_ORPHANS_SHOWN:]:
            say("  and more, which --format orphans lists")
