"""Each trap ends, each real site is crawled whole, and neither depends on timing."""

import random
from datetime import date, datetime, timedelta
from itertools import count
from urllib.parse import parse_qsl, quote, urlencode

import pytest

from benchmarks.support.sites import madePage
from tests.support.crawling import HOME, walk
from tests.support.servers import anchors
from walker.policy.traps import ledger, plugin
from walker.policy.traps.novelty import Novelty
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


def facets(path):
    if path.startswith("/item"):
        return story(path)
    chosen = parse_qsl(path.partition("?")[2])
    items = random.Random(path).sample(range(30), 5)
    more = ["/shop?" + urlencode([*chosen, facet]) for facet in FACETS if facet not in chosen]
    return (
        f"<p>{len(path)} results"
        + "".join(f"<a href=/item/{item}>{story(item)}</a>" for item in items)
        + anchors(*more)
    )


def exported(path):
    if ".csv" in path:
        return Answer(path, headers={"Content-Type": "text/csv"})
    chosen = parse_qsl(path.partition("?")[2])
    more = ["/shop?" + urlencode([*chosen, facet]) for facet in FACETS if facet not in chosen]
    described = " and ".join(f"{name} = {value}" for name, value in chosen)
    return f"<p>{random.Random(path).randrange(999)} rows where {described}</p>" + anchors(
        path.replace("shop", "shop.csv"), *more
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
    "many relative links": ("/", lambda path: anchors("news/", "shop/", "help/", "team/", "jobs/", "blog/"), 250),
    "repeating query": ("/find?q=x", lambda path: anchors(path + "&q=x"), 50),
    "growing query": ("/find?q=x", lambda path: anchors(path + "x", path + "y"), 150),
    "nested return address": ("/login", lambda path: anchors("/login?next=" + quote(path, safe="")), 150),
    "named session": ("/", sessions("/{}.jsp;jsessionid={}"), 50),
    "unnamed session": ("/", sessions("/{}.php?visitor={}"), 450),
    "session in the path": ("/", sessions("/s/{1}/{0}.html"), 150),
    "calendar of days": ("/cal?day=2020-01-01", days, 200),
    "calendar with a busy year": (
        "/cal?day=2020-01-01",
        lambda path: days(path) + story(path) * ("=2020" in path),
        550,
    ),
    "calendar of months": ("/events/2020/01", months, 200),
    "pagination past the end": ("/list?page=1", pastTheEnd, 200),
    "pagination with a window": ("/list/1", windowed, 250),
    "pagination by redirect": (
        "/p/1",
        lambda path: anchors(f"/go/{numberIn(path) + 1}") if "/p/" in path else Answer.redirect(f"/p/{numberIn(path)}"),
        250,
    ),
    "facets in the path": (
        "/shop/",
        lambda path: anchors(*(f"{each}/" for each in story(1)[3:-4].split() if each not in path)),
        250,
    ),
    "return addresses": (
        "/in",
        lambda path: anchors(*(f"/{each}?next={quote(path, safe='')}" for each in ("in", "up", "lost"))),
        150,
    ),
    "cache busters": ("/", lambda path: anchors(*(f"/{each}?_={token()[:7]}1" for each in "abc")), 150),
    "calendar by day, month and year": ("/c?d=01-01-2020", dayFirst, 300),
    "many pagers": (
        "/",
        lambda path: anchors(
            *(f"/{each}/?page=1" for each in "abcdefghij") if path == "/" else [f"?page={numberIn(path) + 1}"]
        ),
        250,
    ),
    "facets": ("/shop", facets, 600),
    "a random tip past the end": (
        "/list?page=1",
        lambda path: f"<main>{pastTheEnd(path)}</main><aside>{story(token())}",
        400,
    ),
    "exports of facets": ("/shop", exported, 350),
    "tree of numbered paths": ("/t/", lambda path: "A node" + anchors(*(f"{each}/" for each in range(1, 5))), 200),
    "tree of numbers": ("/n/1", lambda path: anchors(*(4 * numberIn(path) + each for each in range(4))), 150),
    "tree of random paths": ("/maze/start", lambda path: maze(path, ""), 150),
    "filler on random paths": ("/maze/start", lambda path: maze(path, story(path)), 650),
    "filler on a chain": ("/read?at=1", lambda path: story(path) + anchors(f"?at={numberIn(path) + 1}"), 650),
    "filler on a numbered tree": ("/t/", lambda path: story(path) + anchors("1/", "2/", "3/"), 650),
    "filler that changes": ("/", lambda path: story(token()) + anchors(*(f"/{token()}" for _ in range(5))), 750),
    "a counter past the end": ("/list?page=1", lambda path: pastTheEnd(path) + f"<p>{next(serial)} views", 200),
    "over-long URL": ("/", lambda path: anchors("/" + "x" * 9000), 2),
}


@pytest.fixture(autouse=True)
def _smallBounds(monkeypatch):
    """A quarter of the real patience and a twentieth of the longest run, which keeps these tests quick."""
    monkeypatch.setattr(ledger, "PATIENCE", 100)
    monkeypatch.setattr(ledger, "LONGEST_RUN", 500)


def walkSite(start, page, **settings):
    return walk(
        {"*": lambda visit: page(visit.url[len(HOME) - 1 :])}, [HOME + start[1:]], **{"maxPages": 3000, **settings}
    )


def mostlySlow(names, *quick):
    return [pytest.param(name, marks=() if name in quick else pytest.mark.slow) for name in names]


@pytest.mark.parametrize(
    "name",
    mostlySlow(
        TRAPS,
        "one relative link",
        "named session",
        "calendar of days",
        "pagination past the end",
        "filler on a chain",
        "over-long URL",
    ),
)
def test_aTrapEndsAndIsReported(name):
    start, page, most = TRAPS[name]
    seen = walkSite(start, page)
    assert len(seen.paths) < most
    assert (seen.stats.finished, seen.stats.pluginErrors) == (True, 0)
    assert seen.stats.traps
    assert all(group.startswith(HOME) for group in seen.stats.traps)


@pytest.mark.slow
def test_theRealPagesInATrapAreKept():
    assert sum(path.startswith("/item") for path in walkSite("/shop", facets).paths) == 30
    assert {path[1] for path in walkSite("/", TRAPS["named session"][1]).paths[1:]} == set("wxyz")


@pytest.mark.slow
def test_realPagesBesideGeneratedOnesAreKept():
    def page(path):
        if path.startswith("/maze/"):
            return maze(path, story(path))
        return anchors("/maze/in", "/a/1") if path == "/" else chain(300, story)(path)

    seen = walkSite("/", page)
    assert "/a/300" in seen.paths
    assert list(seen.stats.traps) == ["http://site.test/maze/* (endless)"]


def test_aThrivingSiteIsOnlySampled(monkeypatch):
    def page(path):
        number = numberIn(path)
        return story(number) + anchors(*range(3 * number + 1, min(3 * number + 4, 1000)))

    read, add = [], Novelty.add
    monkeypatch.setattr(Novelty, "add", lambda *arguments: read.append(1) or add(*arguments))
    assert len(walkSite("/2020/01/0", page).paths) == 1000
    assert 50 < len(read) < 150


def test_onlyURLsThatTheSiteLinksToAreRequested():
    seen = walkSite(*TRAPS["a counter past the end"][:2])
    again = [visit.url for _, visit in seen.web.log if visit.kind == "probe"]
    assert len(again) == 1
    assert again[0] in seen.web.requested
    assert seen.paths == [f"/list?page={number + 1}" for number in range(len(seen.paths))]


@pytest.mark.parametrize("pattern", ["page=", r"^http://site\.test/list\*$"])
def test_aTrapCanBeOverriddenByItsURLsOrItsName(pattern):
    seen = walkSite("/list?page=1", pastTheEnd, allowLoops=[pattern], maxPages=300)
    assert (len(seen.paths), seen.stats.traps) == (300, {})


def test_aTrapIsLeftWhateverTheHeadersSay():
    headers = {"Last-Modified": "Mon, 01 Jun 2020 00:00:00 GMT"}
    assert walkSite("/1", lambda path: Answer(anchors(numberIn(path) + 1), headers=headers)).stats.traps


def test_aSlowPageDoesNotHoldUpTheOthers():
    def page(path):
        if path == "/":
            return anchors("/slow", "/a/1")
        return Answer("Late", after=20) if path == "/slow" else chain(50, story)(path)

    log = walkSite("/", page).web.log
    assert (len(log), log[-1][0] < 2) == (53, True)


def test_aURLThatRobotsRefusesIsNotWaitedFor():
    pages = {"/robots.txt": "User-agent: *\nDisallow: /no", "/": anchors("/no", "/1", "/slow")}
    pages |= {"/slow": Answer(after=20), "/1": anchors("/2"), "/2": ""}
    seen = walk(pages)
    assert [visit.url for _, visit in seen.web.log[-1:]] == [HOME + "2"]


def chain(length, content):
    return lambda path: content(numberIn(path)) + (anchors(numberIn(path) + 1) if numberIn(path) < length else "")


def versions(path):
    if path == "/":
        return anchors(*(f"/v{version}/manual/1" for version in range(4)))
    return chain(60, story)(path)


def diary(path):
    day = date.fromisoformat(path[-10:])
    return story(str(day)) * (day.day == 1) + (anchors(f"/diary/{day + timedelta(1)}") if day.year < 2021 else "")


def rates(path):
    day = date.fromisoformat(path[-10:])
    table = f"<table><tr><td>USD<td>{random.Random(path).uniform(1, 2):.4f}</table>"
    return table + anchors(f"/rates/{day + timedelta(1)}") * (day.year < 2021)


def downloads(path):
    if path == "/":
        return "".join(f"<a rel=nofollow href='/get?file={number}.csv&as=text'>Get</a>" for number in range(300))
    return Answer(story(path), headers={"Content-Type": "text/csv"})


def tree(path, size):
    return anchors(*(each for each in (2 * numberIn(path), 2 * numberIn(path) + 1) if each < size))


def opaqueIds(path):
    number = int(path.rpartition("=")[2], 16) % 1000
    return story(number) + anchors(
        *(f"/doc?id={0xABC0 * 10**12 + each:x}" for each in (2 * number, 2 * number + 1) if each < 600)
    )


def madeSite(path):
    return madePage(0 if path == "/index.html" else numberIn(path), 300)


REAL = {
    "archive": ("/1", chain(450, story), 450),
    "archive of numbered items": ("/1", chain(300, lambda page: f"Invoice {page * 7919}"), 300),
    "long series of readings": ("/1", chain(300, lambda page: f"Reading {page * 7919 % 10007}"), 300),
    "series of bare numbers": ("/1", chain(100, lambda page: f"Page {page}"), 100),
    "tree that is larger than the longest run": ("/1", lambda path: story(path) + tree(path, 1500), 1499),
    "dated archive of figures": ("/rates/2020-01-01", rates, 367),
    "folders of one name": ("/", lambda path: f"Index of {path}" + anchors("Old/") * (len(path) < 30), 9),
    "files behind one script": ("/", downloads, 301),
    "gallery": ("/1", chain(300, lambda page: f"<img src=/photo{page}.jpg>"), 300),
    "catalogue": ("/", lambda path: anchors(*(f"/item?id={each}&ref=all" for each in range(600))) * (path == "/"), 601),
    "versions with the same bodies": ("/", versions, 241),
    "gallery by query": ("/1", chain(300, lambda page: f"<img src=/image.php?id={page * 7}>"), 300),
    "archive of bare links": (
        "/1",
        lambda path: story(path) if "post" in path else chain(200, lambda page: anchors(f"/post/{page}"))(path),
        400,
    ),
    "tables of figures": (
        "/1",
        chain(300, lambda page: "".join(f"<p>{each}" for each in random.Random(page).sample(range(2000, 2200), 20))),
        300,
    ),
    "long item numbers": (
        "/p?id=52000000001",
        lambda path: anchors(f"?id={numberIn(path) + 1}") * (numberIn(path) % 1000 < 99),
        99,
    ),
    "sparse diary": ("/diary/2020-01-01", diary, 367),
    "opaque ids": (f"/doc?id={0xABC0 * 10**12 + 1:x}", opaqueIds, 599),
    "tree of empty pages": ("/1", lambda path: tree(path, 100), 99),
    "tree of empty pages that mostly end": (
        "/0",
        lambda path: anchors(*range(10 * numberIn(path) + 1, min(10 * numberIn(path) + 11, 800))),
        800,
    ),
    "made site": ("/index.html", madeSite, 300),
}


@pytest.mark.parametrize(
    "name",
    mostlySlow(
        REAL, "dated archive of figures", "folders of one name", "files behind one script", "archive of bare links"
    ),
)
def test_aRealSiteIsCrawledWhole(name):
    start, page, total = REAL[name]
    seen = walkSite(start, page)
    assert (len(seen.paths), seen.stats.traps) == (total, {})


class MixedSite:
    """A seeded site of products with rare reviews, a filtered list, a calendar with a few events, and redirects."""

    def __init__(self, seed):
        self.seed = seed
        chance = random.Random(seed)
        self.reviewed = set(chance.sample(range(40), 3))
        self.events = set(chance.sample(range(1, 60), 3))
        self.facets = chance.sample(FACETS, 5)

    def contentOf(self, path):
        """The text that only this page has, if any."""
        name, _, query = path.partition("?")
        if name == "/cal":
            return story(path) * ((date.fromisoformat(query[4:]) - date(2020, 1, 1)).days in self.events)
        if name.startswith("/item"):
            return story(path) * (not query or numberIn(name) in self.reviewed)
        return story(path) * (path in ("/", "/shop") or name.startswith("/note"))

    def linksOf(self, path):
        name, _, query = path.partition("?")
        if name == "/cal":
            day = date.fromisoformat(query[4:])
            around = [f"/cal?day={day + timedelta(step)}" for step in (-1, 1)]
            return around + [f"/note/{day.toordinal()}"] * bool(self.contentOf(path))
        if name == "/shop":
            chosen, items = parse_qsl(query), random.Random(f"{self.seed} {path}").sample(range(40), 4)
            more = ["/shop?" + urlencode([*chosen, facet]) for facet in self.facets if facet not in chosen]
            return [*more, *(f"/item/{item}" for item in items), "/"]
        if name.startswith("/item"):
            return [f"{name}?tab=reviews", f"/go/{numberIn(name) // 2}", f"/shop?brand={numberIn(name) % 5}"]
        return ["/shop", "/cal?day=2020-01-01", "/item/39", "/lost"] * (path == "/")

    def walk(self, timing, **settings):
        return walk(self.pages(timing), **settings)

    def pages(self, timing):
        chance = random.Random(timing)

        def answer(visit):
            path, after = visit.url[len(HOME) - 1 :], chance.random() ** 3 * 0.4
            if path == "/lost":
                return Answer(status=404, after=after)
            if path.startswith("/go"):
                return Answer(status=301, headers={"Location": f"/item/{numberIn(path)}"}, after=after)
            links = "".join(
                f'<li><a href="{to}">{story(to)[3:18] if "?" not in to else ""}</a>' for to in self.linksOf(path)
            )
            return Answer(f"{self.contentOf(path)}<ul>{links}</ul><p>Took {chance.random():.3f} s", after=after)

        return {"*": answer}

    def missedBy(self, paths):
        """The links on pages with content of their own that are not among `paths`."""
        return {to for path in paths if "/go" not in path and self.contentOf(path) for to in self.linksOf(path)} - {
            *paths
        }


@pytest.mark.parametrize("seed", mostlySlow(range(5), 0))
def test_everyLinkOnAPageWithContentIsFetchedAndTimingChangesNothing(seed):
    site = MixedSite(seed)
    first, *others = (site.walk(timing, perHost=perHost) for timing, perHost in enumerate((1, 4, 32)))
    assert site.missedBy(first.paths) == set()
    assert sum(path.startswith("/note") for path in first.paths) == 3
    assert {f"/item/{number}?tab=reviews" for number in site.reviewed} <= set(first.paths)
    assert set(first.stats.traps) == {HOME + "cal*", HOME + "shop*"}
    for other in others:
        assert (set(other.paths), other.reasons, other.stats.traps) == (
            set(first.paths),
            first.reasons,
            first.stats.traps,
        )


@pytest.mark.slow
def test_aDepthLimitLosesNoPageWithinIt():
    site = MixedSite(0)
    first, other = (site.walk(perHost, perHost=perHost, maxDepth=6) for perHost in (1, 8))
    inside = [path for path, result in first.results.items() if result.visit.depth < 6 and site.contentOf(path)]
    assert site.missedBy(inside) <= set(first.paths)
    assert first.stats.traps
    assert set(other.paths) == set(first.paths)


@pytest.mark.parametrize("room", mostlySlow([0, 30, 150], 30))
def test_aCrawlThatIsTooLargeToKeepInOrderLosesNothingAndEnds(monkeypatch, room):
    monkeypatch.setattr(plugin, "MOST_IN_ORDER", room)
    site = MixedSite(2)
    seen = site.walk(0, maxPages=1000)
    assert site.missedBy(seen.paths) == set()
    assert sum(path.startswith("/note") for path in seen.paths) == 3
    assert (seen.stats.finished, set(seen.stats.traps)) == (True, {HOME + "cal*", HOME + "shop*"})


@pytest.mark.slow
@pytest.mark.parametrize("name", ["tree that is larger than the longest run", "archive of bare links", "made site"])
def test_aRealSiteIsCrawledWholeOutOfOrderToo(monkeypatch, name):
    monkeypatch.setattr(plugin, "MOST_IN_ORDER", 0)
    test_aRealSiteIsCrawledWhole(name)


@pytest.mark.slow
@pytest.mark.parametrize("name", ["filler on random paths", "filler on a chain", "facets", "a counter past the end"])
def test_aTrapEndsOutOfOrderToo(monkeypatch, name):
    monkeypatch.setattr(plugin, "MOST_IN_ORDER", 0)
    stats = walkSite(*TRAPS[name][:2], maxPages=1000).stats
    assert (stats.finished, bool(stats.traps)) == (True, True)


@pytest.mark.parametrize("room", [0, 1000])
def test_aURLThatWasLeftIsFetchedOnceAPageWithContentLinksToIt(monkeypatch, room):
    monkeypatch.setattr(plugin, "MOST_IN_ORDER", room)
    monkeypatch.setattr(ledger, "PATIENCE", 2)
    marked = "".join(f"<a rel=nofollow href=/view/{number}>View</a>" for number in range(9))
    pages = {"/": story(0) + marked + anchors("/a"), "/a": Answer(story(1) + anchors("/b"), after=5)}
    seen = walk(pages | {"/b": story(2) + anchors("/view/8"), "*": anchors("/")}, maxDepth=3, perHost=2)
    assert ("/view/8" in seen.paths, "/view/7" in seen.paths) == (True, False)
