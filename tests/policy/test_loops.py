"""Each trap must end within a few hundred pages, and each real site must be crawled whole."""

import random
from datetime import date, datetime, timedelta
from itertools import count
from urllib.parse import parse_qsl, quote, urlencode

import pytest

from benchmarks.support.sites import madePage
from tests.support.crawling import HOME, walk
from tests.support.servers import anchors
from walker.policy.loops.novelty import Memory
from walker.testing import Answer

FACETS = [
    (name, value) for name in ("colour", "size", "brand", "fit") for value in ("one", "two", "three", "four", "five")
]
serial = count()


def story(seed):
    chance = random.Random(seed)
    return "<p>" + " ".join("".join(chance.choices("bdfgaeiou", k=7)) for _ in range(12)) + "</p>"


def token():
    return f"{random.Random(next(serial)).getrandbits(128):032x}"


def numberIn(path):
    return int("".join(filter(str.isdigit, path.rpartition("/")[2])))


def days(path):
    day = date.fromisoformat(path[-10:])
    around = [f"/cal?day={day + timedelta(step)}" for step in (-1, 1)]
    return f"<h1>{day:%A %d %B %Y}</h1><p>Nothing planned.<p>Request {token()}" + anchors(*around)


def dayFirst(path):
    if path.endswith(".ics"):
        return Answer(path, headers={"Content-Type": "text/calendar"})
    day = datetime.strptime(path[-10:], "%d-%m-%Y")
    around = [f"/c?d={day + timedelta(step):%d-%m-%Y}" for step in (-365, -1, 1, 365)]
    return f"No events <img src=/captcha/{token()}.png>" + anchors(
        *around, *[f"/{day.toordinal()}.ics"] * (day.day < 9)
    )


def months(path):
    year, month, *day = map(int, path.split("/")[2:])
    around = [divmod(year * 12 + month - 1 + step, 12) for step in (-12, -1, 1, 12)]
    grid = [f"/events/{year}/{month:02}/{each:02}" for each in range(1, 29)]
    return f"<h1>{month} {year}</h1>" + anchors(*([] if day else grid), *(f"/events/{y}/{m + 1:02}" for y, m in around))


def pastTheEnd(path):
    page = numberIn(path)
    return f"<h1>Page {page}</h1>{story(page) if page <= 50 else 'No results'}" + anchors(f"?page={page + 1}")


def windowed(path):
    if path.startswith("/login"):
        return "Sign in"
    page = numberIn(path)
    return anchors(*(f"/list/{page + step}" for step in range(1, 6)), f"/login?next={quote(path)}")


def facets(path, stock=30):
    if path.startswith("/item"):
        return story(path)
    chosen = parse_qsl(path.partition("?")[2])
    items = random.Random(path).sample(range(stock), 5)
    more = ["/shop?" + urlencode([*chosen, facet]) for facet in FACETS if facet not in chosen]
    return (
        f"<p>{len(path)} results"
        + "".join(f"<a href=/item/{item}>{story(item)}</a>" for item in items)
        + anchors(*more)
    )


def maze(path, filler):
    ways = ("/".join(story(f"{path} {each}")[3:-4].split()[: each + 1]) for each in range(4))
    return filler + "".join(f"<a href=/maze/{way}>on</a>" for way in ways)


def sessions(spell):
    def page(path):
        name = next((each for each in "wxyz" if f"/{each}." in path), "")
        return story(name) + anchors(*(spell.format(each, token()) for each in "wxyz"))

    return page


TRAPS = {
    "one relative link": ("/", lambda path: anchors("docs/more/"), 50),
    "many relative links": ("/", lambda path: anchors("news/", "shop/", "help/", "team/", "jobs/", "blog/"), 600),
    "repeating query": ("/find?q=x", lambda path: anchors(path + "&q=x"), 50),
    "growing query": ("/find?q=x", lambda path: anchors(path + "x", path + "y"), 300),
    "nested return address": ("/login", lambda path: anchors("/login?next=" + quote(path, safe="")), 300),
    "named session": ("/", sessions("/{}.jsp;jsessionid={}"), 10),
    "unnamed session": ("/", sessions("/{}.php?visitor={}"), 100),
    "session in the path": ("/", sessions("/s/{1}/{0}.html"), 100),
    "calendar of days": ("/cal?day=2020-01-01", days, 500),
    "calendar with a busy year": (
        "/cal?day=2020-01-01",
        lambda path: days(path) + story(path) * ("=2020" in path),
        1300,
    ),
    "calendar of months": ("/events/2020/01", months, 900),
    "pagination past the end": ("/list?page=1", pastTheEnd, 450),
    "pagination with a window": ("/list/1", windowed, 1000),
    "pagination by redirect": (
        "/p/1",
        lambda path: anchors(f"/go/{numberIn(path) + 1}") if "/p/" in path else Answer.redirect(f"/p/{numberIn(path)}"),
        800,
    ),
    "facets in the path": (
        "/shop/",
        lambda path: anchors(*(f"{each}/" for each in story(1)[3:-4].split() if each not in path)),
        1800,
    ),
    "return addresses": (
        "/in",
        lambda path: anchors(*(f"/{each}?next={quote(path, safe='')}" for each in ("in", "up", "lost"))),
        700,
    ),
    "cache busters": ("/", lambda path: anchors(*(f"/{each}?_={token()[:7]}1" for each in "abc")), 100),
    "calendar by day, month and year": ("/c?d=01-01-2020", dayFirst, 700),
    "many pagers": (
        "/",
        lambda path: anchors(
            *(f"/{each}/?page=1" for each in "abcdefghij") if path == "/" else [f"?page={numberIn(path) + 1}"]
        ),
        600,
    ),
    "facets": ("/shop", facets, 400),
    "facets of a large shop": ("/shop", lambda path: facets(path, stock=600), 1600),
    "tree of numbered paths": ("/t/", lambda path: "A node" + anchors(*(f"{each}/" for each in range(1, 5))), 1000),
    "tree of numbers": ("/n/1", lambda path: anchors(*(4 * numberIn(path) + each for each in range(4))), 2500),
    "tree of random paths": ("/maze/start", lambda path: maze(path, ""), 1500),
    "filler on random paths": ("/maze/start", lambda path: maze(path, story(path)), 1000),
    "filler on a chain": ("/read?at=1", lambda path: story(path) + anchors(f"?at={numberIn(path) + 1}"), 700),
    "filler on a numbered tree": ("/t/", lambda path: story(path) + anchors("1/", "2/", "3/"), 1000),
    "filler that changes": ("/", lambda path: story(token()) + anchors(*(f"/{token()}" for _ in range(5))), 1000),
    "a counter past the end": ("/list?page=1", lambda path: pastTheEnd(path) + f"<p>{next(serial)} views", 450),
    "over-long URL": ("/", lambda path: anchors("/" + "x" * 9000), 2),
}


def walkSite(start, page, **settings):
    return walk(
        {"*": lambda visit: page(visit.url[len(HOME) - 1 :])}, [HOME + start[1:]], **{"maxPages": 6000, **settings}
    )


@pytest.mark.parametrize("name", TRAPS)
def test_aTrapEndsAndIsReported(name):
    start, page, most = TRAPS[name]
    seen = walkSite(start, page)
    assert len(seen.paths) < most
    assert seen.stats.finished
    rules = [*seen.stats.traps, *seen.stats.skippedBy.get("variant", ())]
    assert rules
    assert all("site.test" in rule for rule in rules)


def test_theRealPagesInATrapAreKept():
    assert sum(path.startswith("/item") for path in walkSite("/shop", facets).paths) == 30
    assert {path[1] for path in walkSite("/", TRAPS["unnamed session"][1]).paths[1:]} == set("wxyz")


def test_realPagesBesideGeneratedOnesAreKept():
    def page(path):
        if path.startswith("/maze/"):
            return maze(path, story(path))
        return anchors("/maze/in", "/a/1") if path == "/" else chain(40, story)(path)

    seen = walkSite("/", page)
    assert "/a/40" in seen.paths
    assert list(seen.stats.traps) == ["generated pages: http://site.test/maze/*"]


@pytest.mark.parametrize("headers, most", [({}, 700), ({"Last-Modified": "Mon, 01 Jun 2020 00:00:00 GMT"}, 0)])
def test_aThrivingSiteIsOnlySampledAndPlainFilesAreNotRead(monkeypatch, headers, most):
    def page(path):
        number = numberIn(path)
        return Answer(story(number) + anchors(*range(3 * number + 1, min(3 * number + 4, 2000))), headers=headers)

    pages, read = [], Memory.read
    monkeypatch.setattr(Memory, "read", lambda *arguments: pages.append(1) or read(*arguments))
    assert len(walkSite("/2020/01/0", page).paths) == 2000
    assert most / 8 <= len(pages) <= most


def test_aSessionIdThatStartsToChangeLateIsStillNoticed():
    fetched, steady = count(), token()

    def page(path):
        number, visitor = int(path[1:].partition("?")[0]), steady if next(fetched) < 400 else token()
        return story(number) + anchors(*(f"/{each}?visitor={visitor}" for each in (1, 2, min(number + 1, 500))))

    seen = walkSite("/0", page)
    assert seen.stats.finished
    assert len(seen.paths) < 800
    assert len({path.partition("?")[0] for path in seen.paths}) == 501


def test_aMadeUpURLLeadsToNothingThatTheCrawlWouldRefuse():
    def page(path):
        number = numberIn(path)
        unsafe = f"<a href=/t/{number + 10**9} data-confirm=Sure>x</a><a href=/t/{number}777777>y</a>"
        return unsafe * (number > 10**6) + f"<a href=/t/{number + 1}>Next</a>"

    seen = walkSite("/t/1", page, exclude=["777777"])
    probed = [numberIn(visit.url) for _, visit in seen.web.log if visit.kind == "probe"]
    assert probed == list(range(probed[0], probed[0] + 3))


def test_aTrapCanBeOverridden():
    seen = walkSite("/list?page=1", pastTheEnd, allowLoops=["/list"], maxPages=600)
    assert [visit.kind for _, visit in seen.web.log] == ["robots", "target", *["link"] * 599]


def chain(length, content):
    return lambda path: content(numberIn(path)) + (anchors(numberIn(path) + 1) if numberIn(path) < length else "")


def versions(path):
    if path == "/":
        return anchors(*(f"/v{version}/manual/1" for version in range(8)))
    return chain(400, story)(path)


def diary(path):
    day = date.fromisoformat(path[-10:])
    return story(str(day)) * (day.day == 1) + (anchors(f"/diary/{day + timedelta(1)}") if day.year < 2023 else "")


def opaqueIds(path):
    number = int(path.rpartition("=")[2], 16) % 1000
    return story(number) + anchors(
        *(f"/doc?id={0xABC0 * 10**12 + each:x}" for each in (2 * number, 2 * number + 1) if each < 600)
    )


def madeSite(path):
    return madePage(0 if path == "/index.html" else numberIn(path), 1200)


REAL = {
    "archive": ("/1", chain(900, story), 900),
    "archive of numbered items": ("/1", chain(600, lambda page: f"Invoice {page * 7919}"), 600),
    "long series of readings": ("/1", chain(2500, lambda page: f"Reading {page * 7919 % 10007}"), 2500),
    "series of bare numbers": ("/1", chain(1500, lambda page: f"Page {page}"), 1500),
    "large tree": ("/1", lambda path: story(path) + REAL["tree of empty pages"][1](path), 1999),
    "gallery": ("/1", chain(900, lambda page: f"<img src=/photo{page}.jpg>"), 900),
    "catalogue": (
        "/",
        lambda path: anchors(*(f"/item?id={each}&ref=all" for each in range(1200))) * (path == "/"),
        1201,
    ),
    "versions with the same bodies": ("/", versions, 3201),
    "gallery by query": ("/1", chain(500, lambda page: f"<img src=/image.php?id={page * 7}>"), 500),
    "archive of bare links": (
        "/1",
        lambda path: story(path) if "post" in path else chain(500, lambda page: anchors(f"/post/{page}"))(path),
        1000,
    ),
    "tables of figures": (
        "/1",
        chain(900, lambda page: "".join(f"<p>{each}" for each in random.Random(page).sample(range(2000, 2200), 20))),
        900,
    ),
    "long item numbers": (
        "/p?id=52000000001",
        lambda path: anchors(f"?id={numberIn(path) + 1}") * (numberIn(path) % 1000 < 99),
        99,
    ),
    "sparse diary": ("/diary/2020-01-01", diary, 1097),
    "opaque ids": (f"/doc?id={0xABC0 * 10**12 + 1:x}", opaqueIds, 599),
    "tree of empty pages": (
        "/1",
        lambda path: anchors(*(each for each in (2 * numberIn(path), 2 * numberIn(path) + 1) if each < 2000)),
        1999,
    ),
    "made site": ("/index.html", madeSite, 1200),
}


@pytest.mark.parametrize("name", REAL)
def test_aRealSiteIsCrawledWhole(name):
    start, page, total = REAL[name]
    seen = walkSite(start, page)
    assert (len(seen.paths), {"loop", "variant"} & set(seen.stats.skippedBy)) == (total, set())
