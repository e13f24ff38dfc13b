"""
A crawl in Chromium by Crawlee or scrapy-playwright, which prints each page's title as JSON.

Each waits only for the page's heading, and so is told more than walker is.
"""

import asyncio
import json
import sys

TOOL, START, BROWSER, TABS = sys.argv[1:]
LAUNCH = {
    "executable_path": BROWSER,
    "chromium_sandbox": False,
    "args": ["--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1", "--no-proxy-server"],
}


async def withCrawlee():
    from crawlee import ConcurrencySettings
    from crawlee.crawlers import PlaywrightCrawler
    from crawlee.storage_clients import MemoryStorageClient

    tabs = int(TABS)
    crawler = PlaywrightCrawler(
        browser_launch_options=LAUNCH,
        fingerprint_generator=None,
        storage_client=MemoryStorageClient(),
        concurrency_settings=ConcurrencySettings(min_concurrency=tabs, desired_concurrency=tabs, max_concurrency=tabs),
    )

    @crawler.router.default_handler
    async def handle(context):
        await context.page.wait_for_selector("h1")
        print(json.dumps({"title": await context.page.title()}))
        await context.enqueue_links()

    await crawler.run([START])


def withScrapy():
    import scrapy
    from scrapy.crawler import CrawlerProcess
    from scrapy_playwright.page import PageMethod

    def meta():
        return {"playwright": True, "playwright_page_methods": [PageMethod("wait_for_selector", "h1")]}

    seen = {START}

    class Spider(scrapy.Spider):
        name = "rendering"

        async def start(self):
            yield scrapy.Request(START, meta=meta())

        def parse(self, response):
            print(json.dumps({"title": response.css("title::text").get()}))
            new = {response.urljoin(href).partition("#")[0] for href in response.xpath("//a/@href").getall()} - seen
            seen.update(new)
            return [scrapy.Request(url, meta=meta()) for url in new]

    process = CrawlerProcess(
        {
            "DOWNLOAD_HANDLERS": {"http": "scrapy_playwright.handler.ScrapyPlaywrightDownloadHandler"},
            "PLAYWRIGHT_LAUNCH_OPTIONS": LAUNCH,
            "CONCURRENT_REQUESTS_PER_DOMAIN": int(TABS),
            "LOG_LEVEL": "ERROR",
            "TELNETCONSOLE_ENABLED": False,
        }
    )
    process.crawl(Spider)
    process.start()


asyncio.run(withCrawlee()) if TOOL == "crawlee" else withScrapy()
