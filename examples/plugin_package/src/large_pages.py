"""A walker plugin that emits an item for each page over a size."""

from zope.interface import implementer

from walker import Page
from walker.interfaces import IDownloadEndHook


@implementer(IDownloadEndHook)
class LargePages:
    def __init__(self, limit: int) -> None:
        self.limit = limit

    def notifyDownloadEnd(self, page: Page) -> None:
        if page.size > self.limit:
            page.emit({"url": page.url, "size": page.size})
