"""The output that saves the site as files."""

from __future__ import annotations

import os
from pathlib import Path

from twisted.internet.defer import Deferred
from zope.interface import implementer

from walker._util.threads import Threads
from walker.interfaces import IDownloadEndHook, ILifecycle, ISender, IURLRewriter
from walker.model import urls
from walker.model.page import Page
from walker.outputs.mirrorfolder import MirrorFolder
from walker.outputs.relinking import loadedByScriptsIn
from walker.policy.rewriting import StripParams


@implementer(IDownloadEndHook, ILifecycle)
class MirrorOutput:
    """
    An output that keeps a copy of the site.

    Saves the body of each 2xx answer. No URL, and no link that is in the folder, leads a write outside it.
    With `convertLinks`, the copy can be browsed from ``file://`` once the crawl has ended.
    """

    def __init__(self, folder: str | os.PathLike[str], *, convertLinks: bool = False) -> None:
        self._root = Path(os.path.abspath(folder))
        self._convertLinks = convertLinks

    def open(self, sender: ISender) -> None:
        sender.requireBodies()
        self._threads = Threads(sender.reactor, "walker-mirror")
        self._folder = MirrorFolder(self._root)
        self._followsScripts = self._convertLinks and sender.settings.assets
        if self._convertLinks:
            from walker.outputs.offline import OfflineCopy

            plugins = (StripParams(sender.settings.stripParams), *sender.plugins)
            rewriters = [IURLRewriter(each) for each in plugins if IURLRewriter.providedBy(each)]
            self._folder = OfflineCopy(self._root, rewriters)

    async def close(self) -> None:
        try:
            await self._threads.run(self._folder.finish)
        finally:
            self._threads.stop()

    def notifyDownloadEnd(self, page: Page) -> Deferred[None]:
        if self._followsScripts and page.isHTML and page.status == 200:
            for url in loadedByScriptsIn(page.utf8):
                if url.startswith(urls.originOf(page.url) + "/"):
                    page.follow(url)
        return self._threads.run(self._folder.save, page)
