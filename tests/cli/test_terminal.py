"""Help, -v and -q, completion, and what the summary says."""

import os
import pty
import re
import shlex
import subprocess
from pathlib import Path

import pytest

from tests.support.crawling import HOME, crawl, webOf
from tests.support.plugins import onPage
from tests.support.processes import WALKER, recordsIn, run, walker
from tests.support.servers import anchors
from walker.cli.main import COMMANDS, main
from walker.config.arguments import Parser
from walker.config.help import EXAMPLES
from walker.model.urls import parseTarget
from walker.outputs.summary import Outcome
from walker.testing import Answer, resultOf

CHATTY = """
import logging
from twisted.logger import Logger
from zope.interface import implementer
from walker.interfaces import IDownloadEndHook

@implementer(IDownloadEndHook)
class Chatty:
    def notifyDownloadEnd(self, page):
        Logger().info("by Twisted")
        logging.getLogger(__name__).info("by logging")
        assert not page.url.endswith("a"), "no a"
"""


def helpOf(capsys, *arguments):
    with pytest.raises(SystemExit):
        main(arguments)
    return capsys.readouterr().out


@pytest.mark.parametrize("command", COMMANDS)
def test_helpFitsAScreenAndHelpAllHasTheRest(command, capsys, monkeypatch):
    monkeypatch.setenv("COLUMNS", "100")
    brief, whole = (helpOf(capsys, command, flag) for flag in ("--help", "--help-all"))
    assert len(brief.splitlines()) <= 28
    assert set(re.findall(r"^  (?:-\w, )?(--[\w-]+)", brief, re.MULTILINE)) <= set(re.findall(r"--[\w-]+", whole))
    assert "-v, --verbose" in whole


@pytest.mark.parametrize("example", [each for some in EXAMPLES.values() for each in some if each.startswith("walker")])
def test_everyExampleIsAccepted(example, monkeypatch):
    def parseAndStop(self, arguments):
        parse(self, arguments)
        raise KeyboardInterrupt

    parse = Parser.parse
    monkeypatch.setattr(Parser, "parse", parseAndStop)
    for command in example.partition(" | ")[0].split(" && "):
        assert main(shlex.split(command)[1:]) == 130


@pytest.mark.slow
def test_verboseShowsRequestsLogsAndTracebacks(serve):
    Path("mine.py").write_text(CHATTY)
    site = serve({"/": anchors("a", "b", "mailto:a@site.test"), "*": ""})
    command = [WALKER, "crawl", site.url, "--plugin", "mine.py:Chatty", "-o", "out.jsonl"]
    said = subprocess.run([*command, "-v"], capture_output=True, text=True, check=True).stderr
    extra = [
        f"GET {site.url}robots.txt: 404",
        f"GET {site.url}b: 200",
        "by Twisted",
        "by logging",
        "the protocol mailto",
    ]
    assert [each for each in [*extra, 'mine.py", line 12, in notifyDownloadEnd'] if each not in said] == []
    [warning] = walker(*command[1:], "-q").stderr.splitlines()
    assert "Chatty failed on" in warning
    assert len(recordsIn(Path("out.jsonl"))) == 3


def test_quietStillSaysWhyItFailed(serve):
    done = walker("-q", "crawl", serve({}).url)
    assert (done.returncode, "failed: status 404" in done.stderr) == (3, True)


def test_aTerminalGetsNoRecordsOfACrawlThatIsKept(serve):
    site = serve({"/": ""})
    terminal, inside = pty.openpty()
    subprocess.run([WALKER, "crawl", site.url, "--store", "a.db"], stdout=inside, check=True)
    os.write(inside, b"end")
    assert os.read(terminal, 1000) == b"end"
    assert len(recordsIn(walker("crawl", site.url, "--store", "b.db").stdout)) == 1


@pytest.mark.parametrize(
    ("typed", "offered"),
    [
        ("walker si", "sitemap"),
        ("walker crawl a.test --max-de", "--max-depth"),
        ("walker search a.db --format j", "json"),
    ],
)
def test_bashCompletesCommandsAndOptions(typed, offered):
    script = f'eval "$(walker completion bash)"; COMP_LINE="{typed}" COMP_POINT={len(typed)}; '
    path = {"PATH": f"{Path(WALKER).parent}:{os.environ['PATH']}"}
    assert run("bash", "-c", script + "_python_argcomplete walker; echo $COMPREPLY", env=path).stdout.split() == [
        offered
    ]


def test_aLocalServerGetsHTTPAndAnyOtherHTTPS():
    for typed in ("localhost:8000/", "127.0.0.1:8000/a", "[::1]:3000/", "shop.localhost/"):
        assert parseTarget(typed) == "http://" + typed
    for typed in ("localhost:8443/", "site.test:8000/", "localhost.site.test/", "127.0.0.1.site.test/"):
        assert parseTarget(typed) == "https://" + typed


def test_httpsToAPlainServerSaysSo(serve):
    site = serve({})
    site.RequestHandlerClass = lambda connection, *_: (
        connection.recv(9999),
        connection.sendall(b"HTTP/1.1 400 No\r\n"),
    )
    assert "try http://" in crawl(site.url.replace("http", "https")).records["/"]["detail"]


def concluded(pages, plugins=(), **settings):
    web, outcome = webOf(pages), Outcome()
    sender = web.sender([HOME], plugins=[*plugins, outcome], settings=settings)
    resultOf(sender.run(), web.clock)
    status, lines = outcome.conclude(sender, None)
    return status, lines[1:]


def test_theSummaryLeavesOutWhatIsRoutineUnlessThatEndedTheCrawl():
    routine = anchors("http://far.test/", "mailto:a@site.test") + "<img src=a.png>"
    assert concluded({"/": routine + anchors("a"), "/a": ""}) == (0, [])
    assert "Skipped 1 link outside the scope: --scope host" in concluded({"/": routine})[1]


def test_theSummaryNamesTheCommonestRules():
    assert concluded({"/": anchors("a", "a1", "b", "c", "d", "z"), "/z": ""}, exclude=["/a", "/b", "/c", "/d"])[1] == [
        "Skipped 5 links refused by a filter: --exclude /a (2), --exclude /b (1), --exclude /c (1), others (1)"
    ]


def test_theSummaryNamesASelectorThatMatchedNothing():
    pages = {"/": "<h1>Shop</h1>" + anchors("a"), "/a": ""}
    assert concluded(pages, extract={"name": "h1", "prices[]": ".price"})[1] == [
        "Items: 1",
        "--extract prices matched nothing.",
    ]


@pytest.mark.parametrize(("failing", "status"), [("a", 0), ("/abc", 3)])
def test_aPluginThatFailsOnMostPagesFailsTheCrawl(failing, status):
    plugin = onPage(lambda page: 1 / (page.url[-1] not in failing))
    assert concluded({"/": anchors(*"abc"), "*": ""}, [plugin])[0] == status


@pytest.mark.parametrize(("settings", "hints"), [({}, 1), ({"perHost": 4}, 0), ({"perHost": "auto"}, 0)])
def test_aCrawlThatWaitsOnTheDefaultLimitIsToldOfAuto(settings, hints):
    lines = concluded({"/": anchors(*(f"page-{each}" for each in range(200))), "*": Answer(after=0.1)}, **settings)[1]
    assert sum("--per-host auto" in line for line in lines) == hints
