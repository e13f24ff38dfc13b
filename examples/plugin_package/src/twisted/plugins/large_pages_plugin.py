"""Gives the plugin a name for --plugin. Twisted imports every module in this folder, so keep it small."""

from twisted.plugin import IPlugin
from zope.interface import implementer

from walker.interfaces import IPluginMaker


@implementer(IPlugin, IPluginMaker)
class LargePagesMaker:
    name = "large-pages"
    description = "List the pages that are over a number of bytes."

    def makePlugin(self, reactor, argument, limit=1_000_000):
        """Takes --plugin large-pages=5000, or --plugin 'large-pages(limit=5000)'."""
        from large_pages import LargePages

        return LargePages(int(argument or limit))


maker = LargePagesMaker()
