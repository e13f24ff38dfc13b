import gzip
import json
import os
from pathlib import Path

import pytest
from warcio import ArchiveIterator

from tests.render.support import data, render, requireBrowser, running
from tests.support.processes import TWISTD, recordsIn, run, walker
from tests.support.servers import anchors, reply
from walker import diff
from walker.errors import AbortCrawl, UsageError
from walker.render import installation
from walker.render.renderer import Renderer

pytestmark = pytest.mark.slow


def testWARCHasWhatWasSentAndTheRestWhatWasRendered(serve):
    requireBrowser()
    home, moving = running("link('/moving'); show(6 * 7)"), running("location = '/static'")
    static = anchors("/") + "<script>document.write('ran')</script>"
    site = serve({"/": reply(gzip.compress(home.encode()), Content_Encoding="gzip"), "/moving": moving})
    site.routes["/static"] = static
    done = walker(
        "crawl", site.url, "--render-if-needed", "--warc", "a.warc", "--output", "a.jsonl", "--fields", "text"
    )
    assert done.returncode == 0
    records = [(each["status"], each["text"]) for each in recordsIn(Path("a.jsonl"))]
    assert records == [(200, "link\n42"), (302, ""), (200, "link")]
    with open("a.warc", "rb") as file:
        archived = [
            (each.http_headers.get_statuscode(), each.http_headers["location"], each.content_stream().read().decode())
            for each in ArchiveIterator(file)
            if each.rec_type == "response"
        ]
    assert archived == [("200", None, body) for body in (home, moving, static)]


def testAStoredCrawlGoesOnBeingRendered(serve):
    requireBrowser()
    site = serve({"/": running("link('/a')"), "/a": running("link('/b')"), "/b": "end"})
    walker("crawl", site.url, "--render", "--store", "site.db", "--max-pages", "1")
    refused = walker("crawl", site.url, "--store", "site.db", "--no-expand")
    assert refused.returncode == 2 and "--no-expand was not given and is now given" in refused.stderr
    resumed = walker("crawl", "--store", "site.db")
    assert [each["url"] for each in recordsIn(resumed.stdout)] == [site.url + "a", site.url + "b"]


def testAPageWhoseDataWasNotServedIsKnownOnlyInPart(serve):
    requireBrowser()
    menu = "fetch('/menu').then((answer) => answer.json()).then((all) => all.forEach(link))"
    site = serve({"/": running(menu), "/menu": lambda hit: data(["/a"]) if hit.count == 1 else reply(status=502)})
    site.routes["/a"] = "fine"
    first, second = (walker("check", site.url, "--render", "--no-external", "--store", "site.db") for _ in range(2))
    assert (first.returncode, second.returncode) == (0, 3)
    assert f"Not checked: 1 (the links of a page, since it was rendered without {site.url}menu)" in second.stderr
    assert not any(diff("site.db").asJSON().values())


def testCheckSeesTheAnchorsThatScriptsMake(serve):
    requireBrowser()
    site = serve({"/": running("link('/a#made'); link('/a#absent')"), "/a": running("document.body.id = 'made'")})
    done = walker("check", site.url, "--render", "--no-external", "--format", "json")
    assert [(each["verdict"], each["fragment"]) for each in json.loads(done.stdout)["findings"]] == [
        ("dead-anchor", "absent")
    ]


def testUnderTwistd(serve):
    requireBrowser()
    site = serve({"/": running("link('/made')"), "/made": "made"})
    run(TWISTD, "-n", "walker", "--render", site.url)
    assert [record["url"] for record in recordsIn(Path("walker.jsonl"))] == [site.url, site.url + "made"]


@pytest.mark.parametrize(
    ("arguments", "environment", "complaint"),
    [
        (["--render"], {"PATH": ""}, "rendering needs Chromium: install it"),
        (["--render", "--browser", "./absent"], {}, "is no program"),
        (["--render", "--tabs", "0"], {}, "--tabs must be 1 or more"),
        (["--wait-for", "p"], {}, "--wait-for needs --render"),
        (["--click", "p"], {}, "--click needs --render"),
        (["--fields", "responses"], {}, "--fields responses needs --render"),
        (["--render", "--click", "p[["], {}, "--click expects a CSS selector"),
        (["--render", "--wait-for", "p[["], {}, "--wait-for expects a CSS selector"),
    ],
)
def testMistakeIsOneLineBeforeTheCrawl(serve, arguments, environment, complaint):
    requireBrowser()
    site = serve({})
    done = walker("crawl", site.url, *arguments, env=environment)
    assert (done.returncode, site.connections, len(done.stderr.splitlines())) == (2, 0, 1)
    assert complaint in done.stderr


def testMissingExtraIsNamed(monkeypatch):
    monkeypatch.setattr(installation, "find_spec", lambda name: None)
    with pytest.raises(UsageError, match=r"install walker's \[render\] extra"):
        installation.findBrowser(None)


@pytest.mark.parametrize(("user", "isSandboxed"), [(0, False), (1000, True)])
def testSandboxIsOnExceptForRoot(serve, monkeypatch, user, isSandboxed):
    program = Path("browser").absolute()
    program.write_text(f'#!/bin/sh\necho "$@" > {program}.arguments\n')
    program.chmod(0o755)
    monkeypatch.setattr(os, "geteuid", lambda: user)
    with pytest.raises(AbortCrawl, match=r"^the browser would not start: [^\n]+$"):
        render(serve({}).url, renderer=Renderer(browser=str(program)))
    assert ("--no-sandbox" not in Path("browser.arguments").read_text().split()) == isSandboxed


def testMissingSandboxIsOneLineWithTheRemedy(serve):
    program = Path("browser").absolute()
    program.write_text("#!/bin/sh\necho '[1:1:FATAL:zygote.cc:128] No usable sandbox! If this is' >&2\nexit 1\n")
    program.chmod(0o755)
    requireBrowser()
    done = walker("crawl", serve({}).url, "--render", "--browser", program)
    assert (done.returncode, len(done.stderr.splitlines())) == (3, 1)
    assert "install chromium-sandbox" in done.stderr
