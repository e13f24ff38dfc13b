"""examples/shop.py in Scrapy, with its extras off: python scrapy_shop.py URL CONNECTIONS"""

import sys

import scrapy
from scrapy.crawler import CrawlerProcess
from scrapy.http import JsonRequest

start, connections = sys.argv[1:]


class Shop(scrapy.Spider):
    name = "shop"
    start_urls = (start,)

    def parse(self, response):
        yield from response.follow_all(css="a.next")
        for card in response.css("a.product"):
            yield response.follow(card, self.product, cb_kwargs={"rank": int(card.attrib["data-rank"])}, priority=1)

    def product(self, response, **data):
        data["name"], query = response.css("h1.name::text").get(), {"sku": response.css(".sku::text").get()}
        yield JsonRequest(response.urljoin("/api/price"), callback=self.price, data=query, cb_kwargs=data, priority=2)

    def price(self, response, **data):
        yield {**data, "price": response.json()["price"]}


process = CrawlerProcess(
    {
        **dict.fromkeys(["CONCURRENT_REQUESTS", "CONCURRENT_REQUESTS_PER_DOMAIN"], int(connections)),
        **dict.fromkeys(
            ["COOKIES_ENABLED", "ROBOTSTXT_OBEY", "TELNETCONSOLE_ENABLED", "REMOTE_CONTROL_ENABLED"], False
        ),
        "DOWNLOAD_DELAY": 0,
        "LOG_LEVEL": "ERROR",
        "FEEDS": {"shop.jsonl": {"format": "jsonlines"}},
    }
)
process.crawl(Shop)
process.start()
