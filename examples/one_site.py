"""Walk one site, leave out its printable copies, and count its words: python one_site.py URL"""

import sys
from collections import Counter

from twisted.internet import task
from zope.interface import implementer

from walker import Refusal, WalkerSender
from walker.interfaces import IDownloadEndHook, ILinkFilter


@implementer(ILinkFilter)
class NoPrintableCopies:
    def allowLink(self, link, page):
        return "print=" not in link.url or Refusal("a printable copy")


@implementer(IDownloadEndHook)
class Words:
    def __init__(self):
        self.counts = Counter()

    def notifyDownloadEnd(self, page):
        self.counts.update(page.text.lower().split())


async def main(reactor, url):
    words = Words()
    stats = await WalkerSender(reactor, [url], plugins=[NoPrintableCopies(), words]).run()
    print(f"{stats.downloaded} pages; the commonest words: {words.counts.most_common(3)}")


if __name__ == "__main__":
    task.react(main, sys.argv[1:])
