# The public names. `__init__.py` reads this file to know where each one lives.

from . import aio as aio
from .auditing import PageRule as PageRule
from .auditing import readAudit as readAudit
from .auditing.running import audit as audit
from .blocking import crawl as crawl
from .changes import diff as diff
from .daemon.service import WalkerDaemon as WalkerDaemon
from .daemon.web.resource import DaemonResource as DaemonResource
from .engine.fetching.throttle import SharedHosts as SharedHosts
from .engine.frontier import DictFrontier as DictFrontier
from .engine.parsing.linkparser import LinkParser as LinkParser
from .engine.sender import WalkerSender as WalkerSender
from .exporting.sitemap import sitemap as sitemap
from .exporting.why import why as why
from .fulltext.concordance import concordance as concordance
from .fulltext.concordance import vocabulary as vocabulary
from .fulltext.search import search as search
from .http.collector import HTTPCollector as HTTPCollector
from .linkcheck import Baseline as Baseline
from .linkcheck import readFindings as readFindings
from .linkcheck.running import check as check
from .model.forms import fillForm as fillForm
from .model.link import Link as Link
from .model.link import Refusal as Refusal
from .model.link import Skip as Skip
from .model.page import Page as Page
from .model.result import Result as Result
from .model.settings import Settings as Settings
from .model.stats import Stats as Stats
from .model.visit import Batch as Batch
from .model.visit import Pace as Pace
from .model.visit import Request as Request
from .model.visit import Visit as Visit
from .outputs.mirror import MirrorOutput as MirrorOutput
from .outputs.tables import CSVOutput as CSVOutput
from .outputs.tables import ItemsOutput as ItemsOutput
from .outputs.tables import JSONLinesOutput as JSONLinesOutput
from .outputs.warc import WARCOutput as WARCOutput
from .render.renderer import Renderer as Renderer
from .replay import WARCCollector as WARCCollector
from .site.table import readPages as readPages
from .store.postgres.frontier import SharedCrawl as SharedCrawl
from .store.sqlite.crawlfile import CrawlFile as CrawlFile
from .store.sqlite.reader import StoredCrawl as StoredCrawl

__version__: str
