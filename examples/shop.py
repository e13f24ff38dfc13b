"""
A shop's listings, product pages and JSON API. Kill it whenever you like, and run it again:

walker crawl URL --no-links --plugin shop.py:Shop --items shop.jsonl --store shop.db
"""

from zope.interface import implementer

from walker import Page, Request
from walker.interfaces import IDownloadEndHook


@implementer(IDownloadEndHook)
class Shop:
    def notifyDownloadEnd(self, page: Page) -> None:
        data = page.visit.data
        for link in page.css("a.next"):
            page.follow(link)
        for card in page.css("a.product"):
            page.follow(card, data={"rank": int(card.attrib["data-rank"])}, priority=1)
        if name := page.css("h1.name::text").get():
            query = Request.json({"sku": page.css(".sku::text").get()}, retry=True)
            page.follow("/api/price", request=query, data={**data, "name": name}, priority=2)
        if page.contentType == "application/json":
            page.emit({**data, "price": page.json()["price"]})
