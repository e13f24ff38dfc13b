from tests.support.crawling import HOME, webOf
from walker import Settings
from walker.linkcheck.running import check
from walker.testing import Answer, MemoryWeb
from walker.testing.web import resultOf

AWAY = "http://away.test/"
GONE = Answer(status=404)


def checked(pages, target=HOME, *, settings=None, **more):
    """Check `pages` on a fake clock. The report that is returned also has the `web`."""
    web = pages if isinstance(pages, MemoryWeb) else webOf(pages)
    report = resultOf(check(web.clock, target, collector=web, settings=Settings(**settings or {}), **more), web.clock)
    assert web.clock.getDelayedCalls() == []
    report.web = web
    return report


def verdicts(report):
    return {short(finding.target): finding.verdict for finding in report.findings}


def finding(report, target):
    (found,) = (each for each in report.findings if short(each.target) == target)
    return found


def short(url):
    return url.removeprefix(HOME[:-1])


def methods(web, url):
    return [visit.request.method for _, visit in web.log if short(visit.url) == url]


def typed(body, contentType):
    return Answer(body, headers={"Content-Type": contentType})


def inTurn(*answers):
    """Each answer once, and then the last for ever."""
    left = list(answers)
    return lambda visit: left.pop(0) if len(left) > 1 else left[0]
