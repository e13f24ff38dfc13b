"""Scrapy, as it comes and as tuned by hand: python scrapy_peer.py stock|tuned URL CONNECTIONS"""

import re
import sys

import scrapy
from scrapy.crawler import CrawlerProcess
from scrapy.http import HtmlResponse
from scrapy.linkextractors import LinkExtractor
from scrapy.spiders import CrawlSpider, Rule

style, start, connections = sys.argv[1:]
origin = "/".join(start.split("/")[:3]) + "/"


class Stock(CrawlSpider):
    name = "stock"
    start_urls = (start,)
    rules = (Rule(LinkExtractor(allow="^" + re.escape(origin)), callback="record", follow=True),)

    def record(self, response):
        yield {"url": response.url, "status": response.status}


class Tuned(scrapy.Spider):
    """One XPath for the links, and a plain set in place of Scrapy's duplicate filter."""

    name = "tuned"
    start_urls = (start,)

    def parse(self, response):
        yield {"url": response.url, "status": response.status}
        if isinstance(response, HtmlResponse):
            for href in {href.partition("#")[0] for href in response.selector.root.xpath("//a/@href")}:
                url = response.urljoin(href)
                if url.startswith(origin) and url not in seen:
                    seen.add(url)
                    yield scrapy.Request(url, dont_filter=True)


seen = {start}
process = CrawlerProcess(
    {
        **dict.fromkeys(["CONCURRENT_REQUESTS", "CONCURRENT_REQUESTS_PER_DOMAIN"], int(connections)),
        **dict.fromkeys(
            ["COOKIES_ENABLED", "ROBOTSTXT_OBEY", "TELNETCONSOLE_ENABLED", "REMOTE_CONTROL_ENABLED"], False
        ),
        "DOWNLOAD_DELAY": 0,
        "LOG_LEVEL": "ERROR",
        "FEEDS": {"out.jsonl": {"format": "jsonlines"}},
    }
)
process.crawl({"stock": Stock, "tuned": Tuned}[style])
process.start()
