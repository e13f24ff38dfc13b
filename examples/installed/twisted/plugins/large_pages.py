"""
A plugin that is found by name. Ship this file as twisted/plugins/ in a package, with no __init__.py there:

    PYTHONPATH=examples/installed walker crawl --plugin large-pages=100000 URL
"""

from twisted.logger import Logger
from twisted.plugin import IPlugin
from zope.interface import implementer

from walker.interfaces import IDownloadEndHook, IPluginMaker


@implementer(IDownloadEndHook)
class LargePages:
    log = Logger()

    def __init__(self, limit):
        self.limit = limit

    def notifyDownloadEnd(self, page):
        if page.size > self.limit:
            self.log.warn("{url} is large: {size} bytes", url=page.url, size=page.size)


@implementer(IPlugin, IPluginMaker)
class LargePagesMaker:
    name = "large-pages"
    description = "Warn of each page over so many bytes."

    def makePlugin(self, reactor, argument):
        return LargePages(int(argument or 1_000_000))


maker = LargePagesMaker()
