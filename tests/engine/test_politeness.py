from email.utils import formatdate
from itertools import pairwise

import pytest

from tests.support.crawling import HOME, walk, webOf
from tests.support.servers import anchors
from walker import CrawlFile
from walker.policy.health import MAX_CRAWL_DELAY
from walker.testing import Answer

MANY = anchors(*range(60))


def timesOf(seen, ending=""):
    return [at for at, visit in seen.web.log if visit.url.startswith(HOME) and visit.url.endswith(ending)]


def gaps(times):
    return [round(later - earlier, 6) for earlier, later in pairwise(times)]


@pytest.mark.parametrize(
    ("robots", "paths"),
    [
        (Answer("User-agent: *\nDisallow: /a"), ["/"]),
        (Answer.redirect("http://cdn.test/rules"), ["/"]),
        (Answer.redirect("/robots.txt"), ["/", "/a"]),
        (Answer(status=403), ["/", "/a"]),
        (Answer(status=500), []),
        (Answer(error="timeout"), []),
    ],
)
def test_robots(robots, paths):
    pages = {"/": anchors("a"), "/robots.txt": robots, "http://cdn.test/rules": "User-agent: walker\nDisallow: /a"}
    seen = walk(pages)
    assert (seen.paths, seen.stats.pages) == (paths, bool(paths))
    assert walk(pages, ignoreRobots=True).paths == ["/", "/a"]


def test_aSecondHostWhoseRobotsTxtIsDownLosesNoURL():
    other = "http://other.test/"
    pages = {"/": "", other + "robots.txt": Answer(status=503), other: anchors("a"), other + "a": ""}
    first = walk(pages, [HOME, other], frontier=CrawlFile("crawl.db"))
    assert first.paths == ["/"]
    assert first.records[other]["detail"] == "not requested: robots.txt is down (status 503)"
    del pages[other + "robots.txt"]
    assert walk(pages, [HOME, other], frontier=CrawlFile("crawl.db")).paths == [other, other + "a"]


def test_robotsIsAskedOnceADayAndRetried():
    robots = iter([Answer(status=503), "", "User-agent: *\nDisallow: /late"])
    pages = {"/robots.txt": lambda visit: next(robots), "/": Answer(anchors("late"), after=86_401)}
    assert walk(pages, [HOME, HOME + "a", HOME + "b"], timeout=10**5).reasons == {"/late": "robots"}


@pytest.mark.parametrize(("asked", "kept"), [(3, 3), (1e9, MAX_CRAWL_DELAY)])
def test_crawlDelayHoldsFromTheFirstRequest(asked, kept):
    pages = {"/robots.txt": f"User-agent: *\nCrawl-delay: {asked}\nDisallow: /no", "/a": Answer.redirect("/d"), "*": ""}
    seen = walk(pages, [HOME + name for name in ("a", "no1", "b", "no2", "c")])
    assert gaps(timesOf(seen)) == [kept] * 4


@pytest.mark.parametrize(
    ("page", "isFollowed"),
    [
        (Answer("<meta name=Robots content='noindex,NOFOLLOW'><a href=a>"), False),
        (Answer("<meta name=walker content=none><a href=a>"), False),
        (Answer("<meta name=otherbot content=nofollow><a href=a rel=nofollow>"), True),
        (Answer("<a href=a>", headers={"X-Robots-Tag": "max-snippet: 5, nofollow"}), False),
        (Answer("<a href=a>", headers={"X-Robots-Tag": "otherbot: nofollow"}), True),
    ],
)
def test_nofollow(page, isFollowed):
    assert walk({"/": page}).reasons == ({} if isFollowed else {"/a": "nofollow"})
    assert walk({"/": page}, ignoreRobots=True).paths == ["/", "/a"]


def test_delayHoldsBetweenAHeadAndItsGet():
    assert set(gaps(timesOf(walk({"/": anchors("a", "b"), "*": ""}, delay=2, headFirst=True)))) == {2}


def hostsInOrder(count, pages, latency):
    targets = [f"http://h{host}.test/{page}" for page in range(pages) for host in range(count)]
    seen = walk({"*": Answer(after=latency)}, targets, concurrency=1, ignoreRobots=True)
    return [int(url.split(".")[0].removeprefix("http://h")) for url in seen.web.requested]


def test_aFewHostsTakeTurns():
    assert hostsInOrder(3, pages=4, latency=0.1) == [0, 1, 2] * 4


def test_inACrowdAHostKeepsItsTurnWhileItsConnectionIsOpen():
    assert hostsInOrder(100, pages=5, latency=0.1)[:250] == sorted(list(range(50)) * 5)


@pytest.mark.parametrize(("latency", "inARow"), [(0.4, 8), (10, 1)])
def test_inACrowdNoHostKeepsItsTurnForLong(latency, inARow):
    assert hostsInOrder(50, pages=20, latency=latency)[: 50 * inARow] == sorted(list(range(50)) * inARow)


@pytest.mark.parametrize("pace", [{"rate": 2}, {"rate": 10}, {"rate": 2, "delay": 1}], ids=str)
@pytest.mark.slow
def test_inACrowdAHostThatWaitsForTheRateGetsNoSecondSpell(pace):
    targets = [f"http://h{host}.test/" for host in range(40)]
    pages = dict.fromkeys(targets, anchors(*range(300))) | {"*": ""}
    seen = walk(pages, targets, maxPages=40 + 40 * 4 * pace["rate"], ignoreRobots=True, **pace)
    assert {url.rpartition("/")[0] + "/" for url in seen.web.requested[40:]} == set(targets)


def test_rateAndBurst():
    assert gaps(timesOf(walk({"/": MANY, "*": ""}, rate=4, burst=3, ignoreRobots=True))) == [0, 0] + [0.25] * 58


@pytest.mark.parametrize(
    "headers", [{"Retry-After": "40"}, {"Retry-After": formatdate(1040), "Date": formatdate(1000)}]
)
def test_retryAfterPausesThatHostAlone(headers):
    pages = {"/": lambda visit: "" if visit.failures else Answer(status=429, headers=headers), "*": ""}
    seen = walk(pages, [HOME, HOME + "next", "http://other.test/", "http://other.test/2"], perHost=1)
    assert {visit.url: at for at, visit in seen.web.log if visit.kind != "robots"} == {
        HOME: 40,
        HOME + "next": pytest.approx(40, abs=1),
        "http://other.test/": 0,
        "http://other.test/2": 0,
    }


def test_aPauseOfHoursIsNeitherWaitedNorBroken():
    seen = walk({"/": MANY, "*": Answer(status=429, headers={"Retry-After": "86400"})})
    assert (len(seen.paths), len(seen.records), seen.stats.elapsed) == (7, 61, 0)
    assert "asked for a pause" in seen.records["/59"]["detail"]


def test_retriesBackOffWithJitter():
    runs = [gaps(timesOf(walk({"/": "", "/x": Answer(status=500)}, [HOME + "x"], retries=3), "x")) for _ in range(2)]
    assert runs[0] == [pytest.approx(seconds, rel=0.25) for seconds in (1, 2, 4)]
    assert runs[0] != runs[1]


@pytest.mark.parametrize("trouble", [{"status": 429}, {"status": 503}, {"error": "timeout"}])
def test_overloadSlowsAHostAndItRecovers(trouble):
    web = webOf(
        {
            "/": anchors(*range(400)),
            "*": lambda visit: Answer(after=0.1, **(trouble if web.clock.seconds() < 2 else {})),
        }
    )
    seen = walk(web, retries=4)
    times = timesOf(seen)
    assert sum(1 <= at < 2 for at in times) <= 4
    assert sum(at > times[-1] - 1 for at in times) >= 50
    assert seen.stats.failed == 0


def test_slowHostsDoNotStarveAQuickOne():
    slow = [f"http://slow{number}.test/{page}" for number in range(7) for page in range(50)]
    pages = {
        "*": lambda visit: Answer(anchors(visit.depth + 1) * (visit.depth < 15), after=1 if HOME in visit.url else 25)
    }
    seen = walk(pages, [HOME, *slow], ignoreRobots=True, include=[HOME])
    assert timesOf(seen)[-1] == 15


@pytest.mark.parametrize(
    ("outage", "seconds"), [({"error": "connect"}, 25), ({"status": 502}, 25), ({"status": 429}, 60)]
)
def test_anOutageOfTheWholeHostIsWaitedOut(outage, seconds):
    def page(visit):
        return (
            Answer(**outage)
            if 1 < web.clock.seconds() < seconds
            else Answer(anchors(*range(1000)) * (not visit.depth), after=0.1)
        )

    web = webOf({"*": page})
    assert walk(web).stats.failed <= 3


def test_aHostThatComesBackJustAfterTheLastTryLosesNoPage():
    answers = iter([Answer(error="connect")] * 3)
    assert walk({"/": anchors("a"), "/a": lambda visit: next(answers, "")}).stats.failed == 0


def test_noRequestStartsDuringAPauseThatCameWhileItWaited():
    pages = {"/": anchors("a", "b"), "/a": Answer(status=301, headers={"Location": "c"}, after=1.5), "/c": ""}
    pages["/b"] = Answer(status=429, headers={"Retry-After": "60"}, after=0.6)
    assert timesOf(walk(pages, delay=1, retries=0), "c")[0] > 60


@pytest.mark.parametrize("failure", [Answer(error="timeout", after=30), Answer(error="connect"), Answer(status=503)])
def test_aHostThatDiesEndsWithARecordForEachURL(failure):
    home = iter([anchors(*range(2000))])
    seen = walk({"*": lambda visit: next(home, failure)})
    assert (len(seen.records), seen.stats.finished) == (2001, True)
    assert seen.stats.elapsed < 3600


def test_aRunOfHangingPagesDoesNotCondemnTheRest():
    pages = {
        "/": MANY,
        "*": lambda visit: Answer(error="timeout", after=30) if int(visit.url[len(HOME) :]) < 35 else "",
    }
    assert walk(pages).stats.downloaded == 26
