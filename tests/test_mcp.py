"""`walker mcp`, through the SDK's own client."""

import asyncio
import re
import shutil
from datetime import UTC, datetime

import pytest
from mcp import Client, StdioServerParameters

from benchmarks.support.stages import command
from tests.fulltext.sites import page, stored
from tests.support.crawling import HOME
from tests.support.processes import WALKER
from walker.mcp import serverFor
from walker.testing import Answer

OTHER = "http://other.test/"
SITE = {
    "/": page("Home", '<p>Welcome. <a href="/price">Prices</a>, <a href="/gone">news</a>, <a href="/old">more</a>.'),
    "/price": page("Prices", "<nav>Menu</nav><h1>Prices</h1><p>Intro.<h2 id=tea>Tea</h2><p>Tea costs <b>3</b> euros."),
    "/old": Answer.redirect("/long"),
    "/long": page("Long", "".join(f"<p>Paragraph {number} goes on for a while.</p>" for number in range(1200))),
}


@pytest.fixture(scope="module")
def crawled(tmp_path_factory):
    folder = tmp_path_factory.mktemp("crawls")
    stored(SITE, folder / "site.db", [HOME])
    stored(SITE | {"/price": SITE["/price"].replace("3", "4")}, folder / "site.db", [HOME], refresh=True)
    otters = {f"{OTHER}{number}": page(f"Otter {number}", f"<p>An otter drinks tea {number}.") for number in range(7)}
    stored(otters | {OTHER + "down": Answer(status=503)}, folder / "other.db", retries=0)
    return folder


@pytest.fixture(autouse=True)
def crawls(crawled, tmp_path):
    shutil.copytree(crawled, tmp_path, dirs_exist_ok=True)


def call(tool, *, stores=("site.db", "other.db"), fails=False, **arguments):
    async def ask():
        async with Client(serverFor(stores)) as client:
            return await client.call_tool(tool, arguments)

    result = asyncio.run(ask())
    assert result.is_error == fails, result
    return result.content[0].text


@pytest.mark.slow
def test_overStandardInputAndOutputItSeesARefresh(tmp_path):
    async def converse():
        async with Client(StdioServerParameters(command=WALKER, args=["mcp", "site.db"], cwd=tmp_path)) as client:
            tools, first = await client.list_tools(), await client.call_tool("search", {"query": "what is tea's cost"})
            await asyncio.to_thread(stored, SITE, targets=[HOME], refresh=True)
            return tools.tools, first, await client.call_tool("search", {"query": "tea"})

    tools, first, second = asyncio.run(converse())
    required = {tool.name: tool.input_schema.get("required", []) for tool in tools}
    assert required == {"search": ["query"], "read": ["url"], "changes": [], "findings": [], "history": ["url"]}
    assert all(tool.annotations.read_only_hint and tool.description for tool in tools)
    assert f"URL: {HOME}price#tea\n\n# Prices\n\n## Tea\n\nTea costs **4** euros." in first.content[0].text
    assert "**3** euros" in second.content[0].text


@pytest.mark.parametrize("tool", ["search", "read", "changes", "findings", "history"])
def test_everyAnswerSaysWhenTheCrawlWasMadeAndWhetherItIsPartial(tool):
    def answer(store, url):
        arguments = {"search": {"query": "tea"}, "read": {"url": url}, "history": {"url": url}}.get(tool, {})
        return call(tool, stores=[store], **arguments)

    when = re.match(rf"From run 2 of {HOME}, crawled (\S+)\. It is complete\.", answer("site.db", HOME))[1]
    assert abs(datetime.now(UTC) - datetime.fromisoformat(when)).days == 0
    assert re.search(rf"It is partial\.\n.*\n  {OTHER}down: it answered 503", answer("other.db", OTHER + "1"))


def test_aSearchIsPagedOverAllTheCrawls():
    first, second = call("search", query="tea"), call("search", query="tea", page=2)
    assert len(set(re.findall(r"^URL: (.*)", first + second, re.MULTILINE))) == 8
    assert first.endswith("ask for page 2.") and "ask for page" not in second
    assert OTHER not in call("search", query="tea", site="site.test")
    assert call("search", query="zebra").endswith("No page matches.")


def test_aPageIsReadWithoutItsMenuOrFromASection():
    assert call("read", url="/price").endswith(f"{HOME}price\n\n# Prices\n\nIntro.\n\n## Tea\n\nTea costs **4** euros.")
    assert call("read", url=HOME + "price#tea").endswith(f"{HOME}price\n\n## Tea\n\nTea costs **4** euros.")
    assert "drinks tea 3" in call("read", url=OTHER + "3")


def test_aLongPageIsReadInPartsThatLoseNothing():
    parts = [call("read", url="/old", page=number) for number in (1, 2, 3)]
    assert re.findall(r"Paragraph (\d+) goes on for a while\.", "".join(parts)) == list(map(str, range(1200)))
    assert parts[0].endswith("page 1 of 3. Ask for page 2 to go on.") and all(HOME + "long" in part for part in parts)
    assert "has 3 pages" in call("read", url="/long", page=4, fails=True)


def test_theReports():
    changes, history = call("changes"), call("history", url="/price")
    assert f"{HOME}price" in changes and "costs 4 euros" in changes and "other.db has only one run" in changes
    assert f"{HOME}gone" in call("findings")
    assert re.search(r"Run 1.*Run 2.*3.*4", history, re.DOTALL)


@pytest.mark.parametrize(
    ("tool", "arguments", "message"),
    [
        ("read", {"url": "/nowhere"}, "is not in the crawl"),
        ("read", {"url": "/gone"}, "404"),
        ("history", {"url": "/nowhere"}, "/nowhere"),
        ("search", {"query": "tea", "site": "third"}, "there are site.db, other.db"),
        ("search", {"query": "tea", "page": 0}, "page"),
    ],
)
def test_aMistakeIsExplained(tool, arguments, message):
    assert message in call(tool, fails=True, **arguments)


def test_aWrongFileStopsItAtOnce():
    status, out, said = command("mcp", "site.db", "missing.db")
    assert (status, out) == (3, "") and "no crawl file" in said
