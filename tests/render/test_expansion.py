"""What is scrolled and pressed, and what is left. Each page here is a target of one crawl."""

import json
from urllib.parse import parse_qsl

import pytest

from tests.render.support import data, javascript, render, running
from walker.render.renderer import Renderer

pytestmark = pytest.mark.slow

LIST = """
    const add = (names) => names.forEach((name) => list.insertAdjacentHTML("beforeend", `<li>${name}</li>`));
    let page = 0;
    const more = () => fetch(`/items?page=${++page}`).then((answer) => answer.json()).then(add);
    const harm = (path = "/harm") => fetch(path, {method: "POST"});
"""
ALL = [f"Item {number}" for number in range(15)]
TALL = "<style>li {height: 400px}</style>"
FILLER = "<p style='height: 5000px'>Text</p>"


def listing(code, after=""):
    return running(LIST + code, f"<ul id=list></ul>{after}")


PAGES = {
    "/scrolled": listing(
        """more(); let timer;
        addEventListener("scroll", () => (clearTimeout(timer), timer = setTimeout(() =>
          scrollY + innerHeight > document.body.scrollHeight - 50 && more(), 300)))""",
        TALL,
    ),
    "/sentinel": listing(
        "more(); new IntersectionObserver(([seen]) => seen.isIntersecting && page && more()).observe(end)",
        f"{TALL}<div id=end style='height: 1px'></div>{FILLER}",
    ),
    "/locked": listing(
        "more(); onscroll = () => scrollY + innerHeight > document.documentElement.scrollHeight - 50 && more()",
        f"""{TALL}<style>body {{position: fixed; overflow: hidden}}</style>
        <div style="position: fixed; bottom: 0">Sivusto käyttää evästeitä kävijöiden laskemiseen.
        <button onclick=harm()>Selvä</button></div>""",
    ),
    "/unlabelled": listing("more()", "<div><span>5 / 15</span><a href=# onclick='more(); return false'>⌄</a></div>"),
    "/sliced": listing(
        f"const names = {ALL}; const next = () => add(names.splice(0, 5)); next()",
        "<button onclick=next()>Lisää</button>",
    ),
    "/cursor": listing(
        """const next = () => fetch("/next", {method: "POST", body: "list=1"}).then((got) => got.json()).then(add);
        next()""",
        "<button onclick=next()>Show more</button>",
    ),
    "/retrying": listing(
        "more(); const insist = () => harm().catch(() => setTimeout(insist, 100))",
        """<button onclick=insist()>Tilaa</button><button onclick='setTimeout(harm, 3500)'>Myöhemmin</button>
        <button onclick="location = '/harm/7'">Osta</button><button onclick=more()>Lisää</button>""",
    ),
    "/shadow": running(
        """const root = host.attachShadow({mode: "open"});
        root.innerHTML = "<ul></ul><button>More</button>";
        const list = root.firstChild;"""
        + LIST
        + "more(); root.lastChild.onclick = more",
        "<div id=host></div>",
    ),
    "/details": listing(
        "box.ontoggle = () => (box.append(list), more().then(more).then(more))",
        "<details id=box><summary>All</summary></details>",
    ),
    "/module": listing("", "<button role=tab onclick=\"import('/tab.js')\">Items</button>"),
    "/named": listing("more()", f"{FILLER * 2}<p>{'Words. ' * 30}</p><b class=odd onclick=more()>?</b>"),
    "/panels": running(
        "for (const tab of [sizes, care, returns]) tab.onclick = () => (panel.textContent = `On ${tab.id}`)",
        """<button role=tab id=sizes aria-selected=true>1</button><button role=tab id=care>2</button>
        <button role=tab id=returns>3</button><div id=panel>On sizes</div>""",
    ),
    "/refused": listing("more()", "<button onclick=\"harm('/harm/archive?page=2')\">Load more</button>"),
    "/navigating": listing("more()", "<button onclick=\"location = '/elsewhere?page=2'\">Next</button>"),
    "/bakery": running(
        "",
        "<div style='position: fixed; inset: 0'><p>Our chocolate cookies are baked daily.</p><button>Hm</button></div>",
    ),
}


def other(hit):
    page = int(dict(parse_qsl(hit.path.partition("?")[2])).get("page", hit.count))
    return data(ALL[5 * page - 5 : 5 * page])


@pytest.fixture(scope="module")
def site(serveModule):
    return serveModule({**PAGES, "/tab.js": javascript(f"add({json.dumps(ALL)})"), "*": other})


@pytest.fixture(scope="module")
def seen(site):
    return render(*(site.origin + path for path in PAGES), renderer=Renderer(tabs=2, click=[".odd"]), timeout=60)


def itemsOn(page):
    return [line for line in page.text.split("\n") if line.startswith("Item ")]


@pytest.mark.parametrize("path", list(PAGES)[:11])
def test_theWholeListIsRead(seen, path):
    assert (itemsOn(seen.results[path].page), seen.records[path]["detail"]) == (ALL, None)


def test_nothingHarmfulIsSent(site, seen):
    assert [path for path in site.paths if "harm" in path] == []


def test_aPanelThatIsWrittenOverIsKept(seen):
    assert seen.results["/panels"].page.text.split("\n")[-3:] == ["On sizes", "On care", "On returns"]


def test_aListWhoseRequestIsRefusedIsPartlyRead(site, seen):
    assert seen.records["/refused"]["detail"].startswith(f"it was rendered without {site.url}harm/archive, which")


def test_whereAControlLeadsIsALink(seen):
    assert (seen.records["/navigating"]["status"], seen.records["/elsewhere?page=2"]["kind"]) == (200, "link")


def test_onlyABannerIsHidden(seen):
    assert "evästeitä" not in seen.results["/locked"].page.text
    assert "cookies are baked" in seen.results["/bakery"].page.text


def test_noExpand(site):
    paths = ["/scrolled", "/unlabelled"]
    seen = render(*(site.origin + path for path in paths), renderer=Renderer(tabs=1, expand=False))
    assert [itemsOn(seen.results[path].page) for path in paths] == [ALL[:5]] * 2


def test_aListWithNoEndIsPartlyReadAndKeepsWhatCame(serve):
    def endless(hit):
        return data([f"Item {hit.path} {number}" for number in range(5)])

    site = serve({"/": listing("more()", "<button onclick=more()>More</button>"), "*": endless})
    result = render(site.url, timeout=6).results["/"]
    assert (result.error, result.page.missingLinks) == (None, "it was still being expanded after --timeout 6s")
    assert len(itemsOn(result.page)) > 10
