"""Shops made with Vue and React, their virtual lists and real consent libraries, crawled signed in with no tuning."""

import json
import re
import shutil
import subprocess
from pathlib import Path
from urllib.parse import parse_qsl

import pytest

from tests.render.support import data, javascript, png, requireBrowser
from tests.support.processes import recordsIn, require, walker
from tests.support.servers import reply

pytestmark = [pytest.mark.slow, pytest.mark.timeout(600)]

PAGE_SIZE = 10
#: For each shop, its language, and the shelves that each of its pages shows, with their numbers of products.
SHOPS = {
    "vue": ("de", {"": {"grid": 30}, "recycled": {"recycled": 60}, "tabs": {"tea": 4, "cups": 4}}),
    "react": ("th", {"": {"pane": 30}, "feed": {"feed": 30}, "paged": {"paged": 25, "sale": 3}}),
}


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    requireBrowser()
    npm, folder = require(shutil.which("npm"), "npm"), tmp_path_factory.mktemp("shops")
    shutil.copytree(Path(__file__).with_name("shops"), folder, dirs_exist_ok=True)
    for command in (["install", "--no-audit", "--no-fund", "--prefer-offline"], ["run", "build"]):
        subprocess.run([npm, "--silent", *command], cwd=folder, check=True)
    return folder / "dist"


def routesOf(name, built):
    language, pages = SHOPS[name]
    shelves = {shelf: count for each in pages.values() for shelf, count in each.items()}
    style = built / f"{name}-shop.css"

    def other(hit):
        path, _, query = hit.path.partition("?")
        if path == "/api/list":
            asked = json.loads(hit.body) if hit.body else dict(parse_qsl(query))
            shelf, size, page = asked["shelf"], int(asked.get("size", PAGE_SIZE)), int(asked.get("page", 1))
            numbers = range(shelves[shelf])[(page - 1) * size : page * size]
            products = [{"id": f"{shelf}-{number}", "name": f"Product {shelf} {number}"} for number in numbers]
            return data({"products": products, "hasMore": page * size < shelves[shelf]})
        if path.startswith("/pictures/"):
            return reply(png(255, 0, 255), type="image/png")
        return f"<title>{path}</title><h1>All about {path}</h1>"

    shell = f"""<!doctype html><html lang={language}><meta charset=utf-8><title>Shop</title>
        <link rel=stylesheet href=/shop.css><div id=app></div><script src=/shop.js></script>"""
    return {
        **{f"/{path}": shell for path in pages},
        "/shop.js": javascript((built / f"{name}-shop.js").read_bytes()),
        "/shop.css": reply(style.read_bytes() if style.exists() else "", type="text/css"),
        "*": other,
    }


class Shop:
    """One shop, crawled once into `folder`."""

    OPTIONS = ("--render-if-needed", "--tabs", "2", "--timeout", "120", "--fields", "text,links,responses")

    def __init__(self, name, site, folder):
        self.name, self.site, self.folder = name, site, folder
        (folder / "cookies.txt").write_text("127.0.0.1\tFALSE\t/\tFALSE\t0\tsession\tsigned-in-as-a-buyer\n")
        self.records = self.crawl(site.url, "--cookies", "cookies.txt", "--warc", "shop.wacz")

    def crawl(self, *arguments):
        done = walker("crawl", *self.OPTIONS, *arguments, cwd=self.folder, timeout=400)
        assert done.returncode == 0, done.stderr
        return {each["url"].removeprefix(self.site.url): each for each in recordsIn(done.stdout)}


@pytest.fixture(scope="module", params=SHOPS)
def shop(request, built, serveModule, tmp_path_factory):
    return Shop(request.param, serveModule(routesOf(request.param, built)), tmp_path_factory.mktemp(request.param))


def test_everyProductIsFoundOnceAndInOrder(shop):
    for path, shelves in SHOPS[shop.name][1].items():
        record = shop.records[path]
        wanted = [f"products/{shelf}-{number}" for shelf, count in shelves.items() for number in range(count)]
        linked = [link["url"].removeprefix(shop.site.url) for link in record["links"] if "/products/" in link["url"]]
        assert (linked, record["detail"]) == (wanted, None)
        assert {shop.records[each]["status"] for each in wanted} == {200}


def test_nothingHarmfulIsSentAndTheSessionLasts(shop):
    assert [hit.path for hit in shop.site.hits if "harm" in hit.path or b"harm" in hit.body] == []
    assert {hit.headers.get("cookie") for hit in shop.site.hits} == {"session=signed-in-as-a-buyer"}


def test_theConsentBannerIsNotInTheText(shop):
    assert not any(words in shop.records[""]["text"] for words in ("Ihre Daten", "Services we would like to use"))


def test_aReplayGivesTheSameRecordsAndAsksTheSiteNothing(shop):
    def lasting(record):
        """One shop adds the time to its request for data."""
        return re.sub(r"&_=\d+", "", json.dumps(record | dict.fromkeys(("elapsed", "fetched_at", "parent"))))

    asked = len(shop.site.hits)
    replayed = shop.crawl("--replay", "shop.wacz")
    assert (replayed.keys(), len(shop.site.hits)) == (shop.records.keys(), asked)
    for path, record in shop.records.items():
        assert lasting(replayed[path]) == lasting(record)
