"""Every stage that touches what a site sent, to be run in order in an empty folder. The site is in memory."""

import contextlib
import io

from walker import CrawlFile, CSVOutput, JSONLinesOutput, MirrorOutput, Settings, WARCOutput, check, readAudit
from walker.cli.main import main
from walker.config.checkoptions import FORMATS
from walker.testing import MemoryWeb
from walker.testing.web import resultOf

HOME = "http://site.test/"
SETTINGS = Settings(assets=True, sitemaps=True, retries=0, maxPages=200)
FIELDS = ["links", "headers", "text", "markdown", "meta"]
REPORTS = {
    "diff": [["--format", each] for each in ("text", "json", "markdown", "html")],
    "search": [["word"], ['"a word"', "--format", "json"]],
    "concordance": [["word"], ["--format", "csv"], ["word", "--format", "html"]],
    "sitemap": [["--format", each] for each in ("xml", "tree", "html", "dot", "json")],
    "pages": [[], ["--format", "csv"]],
    "why": [[HOME + "2024/05/page"]],
    "export": [["--fields", ",".join(FIELDS), "--output", name] for name in ("export.jsonl", "export.csv")],
}


def command(*arguments):
    """Run a command in this process. Returns its status, and what it printed to each stream."""
    out, errors = io.TextIOWrapper(io.BytesIO(), "utf-8"), io.StringIO()
    with contextlib.redirect_stdout(out), contextlib.redirect_stderr(errors):
        status = main(arguments)
    out.flush()
    return status, out.buffer.getvalue().decode(), errors.getvalue()


def stagesFor(before, after):
    """By name. `before` and `after` are the site at two times. A stage raises if anything in walker fails."""

    def crawl(site, **more):
        stats = MemoryWeb(site).crawl([HOME], settings=SETTINGS, **more)
        assert not stats.pluginErrors, "an output or a built-in plugin failed"

    def outputs():
        tables = [JSONLinesOutput("out.jsonl", [*FIELDS, "body"]), CSVOutput("out.csv", FIELDS)]
        crawl(before, plugins=[*tables, WARCOutput("out.warc.gz"), MirrorOutput("mirror", convertLinks=True)])

    def checkSite():
        web = MemoryWeb(after)
        report = resultOf(check(web.clock, HOME, collector=web, settings=SETTINGS), web.clock)
        for format in FORMATS:
            report.render(format).encode()

    def audit():
        report = readAudit("site.db")
        for format in FORMATS:
            report.render(format).encode()

    def report(name):
        for arguments in REPORTS[name]:
            status, _, errors = command(name, "site.db", *arguments)
            assert status in (0, 1), errors

    return {
        "crawl": lambda: crawl(before),
        "outputs": outputs,
        "store": lambda: crawl(before, frontier=CrawlFile("site.db")),
        "refresh": lambda: crawl(after, frontier=CrawlFile("site.db", refresh=True)),
        "check": checkSite,
        "audit": audit,
        **{name: lambda name=name: report(name) for name in REPORTS},
    }
