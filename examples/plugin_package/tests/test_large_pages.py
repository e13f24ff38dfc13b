from large_pages import LargePages
from zope.interface import implementer

from walker.interfaces import IItemHook
from walker.testing import MemoryWeb


@implementer(IItemHook)
class Items(list):
    def notifyItem(self, item, page):
        self.append(item)


def test_only_a_page_over_the_limit_is_listed():
    web = MemoryWeb(
        {
            "http://site.test/": '<a href="long">Long</a> <a href="short">Short</a>',
            "http://site.test/long": "x" * 101,
            "http://site.test/short": "x" * 100,
        }
    )
    items = Items()
    web.crawl(["http://site.test/"], plugins=[LargePages(limit=100), items], strict=True)
    assert items == [{"url": "http://site.test/long", "size": 101}]
