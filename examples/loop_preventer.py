"""A loop preventer of one's own: walker crawl --plugin loop_preventer.py:FewQueries URL"""

from collections import Counter

from zope.interface import implementer

from walker.interfaces import ILoopPreventer


@implementer(ILoopPreventer)
class FewQueries:
    """Follows at most `limit` different queries on any one path."""

    def __init__(self, limit=3):
        self.limit = limit
        self.counts = Counter()

    def isLoop(self, link, page):
        path, _, query = link.url.partition("?")
        self.counts[path] += bool(query)
        return bool(query) and self.counts[path] > self.limit and f"many queries on {path}"
