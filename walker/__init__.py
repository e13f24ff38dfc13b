"""A plugin web spider on Twisted. Start with `WalkerSender`."""

from __future__ import annotations

from importlib import import_module
from typing import TYPE_CHECKING

from walker._version import VERSION

if TYPE_CHECKING:
    from walker import aio as aio
    from walker.auditing import PageRule as PageRule
    from walker.auditing import readAudit as readAudit
    from walker.auditing.running import audit as audit
    from walker.blocking import crawl as crawl
    from walker.changes import diff as diff
    from walker.daemon.service import WalkerDaemon as WalkerDaemon
    from walker.daemon.web.resource import DaemonResource as DaemonResource
    from walker.engine.fetching.throttle import SharedHosts as SharedHosts
    from walker.engine.frontier import DictFrontier as DictFrontier
    from walker.engine.parsing.linkparser import LinkParser as LinkParser
    from walker.engine.sender import WalkerSender as WalkerSender
    from walker.exporting.sitemap import sitemap as sitemap
    from walker.exporting.why import why as why
    from walker.fulltext.concordance import concordance as concordance
    from walker.fulltext.concordance import vocabulary as vocabulary
    from walker.fulltext.search import search as search
    from walker.http.collector import HTTPCollector as HTTPCollector
    from walker.linkcheck import Baseline as Baseline
    from walker.linkcheck import readFindings as readFindings
    from walker.linkcheck.running import check as check
    from walker.model.link import Link as Link
    from walker.model.link import Refusal as Refusal
    from walker.model.link import Skip as Skip
    from walker.model.page import Page as Page
    from walker.model.result import Result as Result
    from walker.model.settings import Settings as Settings
    from walker.model.stats import Stats as Stats
    from walker.model.submitting import fillForm as fillForm
    from walker.model.visit import Request as Request
    from walker.model.visit import Visit as Visit
    from walker.model.work import Batch as Batch
    from walker.model.work import Pace as Pace
    from walker.outputs.mirror import MirrorOutput as MirrorOutput
    from walker.outputs.tables import CSVOutput as CSVOutput
    from walker.outputs.tables import ItemsOutput as ItemsOutput
    from walker.outputs.tables import JSONLinesOutput as JSONLinesOutput
    from walker.outputs.warc import WARCOutput as WARCOutput
    from walker.render.renderer import Renderer as Renderer
    from walker.replay import WARCCollector as WARCCollector
    from walker.site.table import readPages as readPages
    from walker.store.postgres.frontier import SharedCrawl as SharedCrawl
    from walker.store.sqlite.crawlfile import CrawlFile as CrawlFile
    from walker.store.sqlite.reader import StoredCrawl as StoredCrawl

__version__ = VERSION

# Each is imported on first use, so that `walker --help` and every start of twistd stay quick.
_HOMES = {
    "Baseline": "linkcheck",
    "Batch": "model.work",
    "CSVOutput": "outputs.tables",
    "CrawlFile": "store.sqlite.crawlfile",
    "DaemonResource": "daemon.web.resource",
    "DictFrontier": "engine.frontier",
    "HTTPCollector": "http.collector",
    "ItemsOutput": "outputs.tables",
    "JSONLinesOutput": "outputs.tables",
    "Link": "model.link",
    "LinkParser": "engine.parsing.linkparser",
    "MirrorOutput": "outputs.mirror",
    "Pace": "model.work",
    "Page": "model.page",
    "PageRule": "auditing",
    "Refusal": "model.link",
    "Renderer": "render.renderer",
    "Request": "model.visit",
    "Result": "model.result",
    "Settings": "model.settings",
    "SharedCrawl": "store.postgres.frontier",
    "SharedHosts": "engine.fetching.throttle",
    "Skip": "model.link",
    "Stats": "model.stats",
    "StoredCrawl": "store.sqlite.reader",
    "Visit": "model.visit",
    "WARCCollector": "replay",
    "WARCOutput": "outputs.warc",
    "WalkerDaemon": "daemon.service",
    "WalkerSender": "engine.sender",
    "audit": "auditing.running",
    "check": "linkcheck.running",
    "concordance": "fulltext.concordance",
    "crawl": "blocking",
    "diff": "changes",
    "readAudit": "auditing",
    "readPages": "site.table",
    "fillForm": "model.submitting",
    "readFindings": "linkcheck",
    "search": "fulltext.search",
    "sitemap": "exporting.sitemap",
    "vocabulary": "fulltext.concordance",
    "why": "exporting.why",
}
__all__ = sorted(_HOMES)


def __getattr__(name: str) -> object:
    if name == "aio":
        return import_module("walker.aio")
    if name not in _HOMES:
        raise AttributeError(f"module 'walker' has no attribute {name!r}")
    return getattr(import_module(f"walker.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
