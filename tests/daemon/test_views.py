"""The API's reports: each is what its command prints, and can be filtered, cut and downloaded."""

import json
import re

import pytest

from tests.daemon.support import manyPages
from tests.support.crawling import HOME
from tests.support.processes import walker
from tests.support.servers import anchors
from walker import StoredCrawl
from walker.daemon.web.pages import skipped, traps
from walker.daemon.web.query import Query, ReportCache, ViewedCrawl
from walker.site.model import Site


@pytest.fixture(scope="module")
def site(serveModule):
    pages = {
        "/p1": '<img src="/a.png">' + anchors("/gone", "/%E6%A1%88%E5%86%85", "/do?action=delete&nonce=a1b2c3d4e5")
    }
    return serveModule({**manyPages(5), **pages, "/p2": anchors("/gone")})


@pytest.fixture(scope="module")
def id(shared, site):
    shared.ended(id := shared.start(site.url))
    site.routes["/p3"] = "<title>Page 3</title>about walruses"
    shared.tell(id, "refresh")
    shared.ended(id)
    return id


@pytest.fixture
def get(shared, id):
    return lambda route: shared.get(f"/api/crawls/{id}/{route}")


@pytest.mark.parametrize(
    ("route", "command"),
    [
        ("audit", ["audit"]),
        ("diff", ["diff"]),
        ("history?url=/p3", ["history", "/p3"]),
        ("pages", ["pages"]),
        ("pages?sort=-inlinks,url&limit=2", ["pages", "--sort=-inlinks,url", "--limit", "2"]),
        ("search?q=about&offset=1&limit=2", ["search", "about", "--offset", "1", "--limit", "2"]),
    ],
)
def test_a_report_is_what_its_command_prints(shared, id, get, route, command):
    printed = walker(command[0], shared.state / "crawls" / f"{id}.db", *command[1:], "--format", "json").stdout
    assert get(route) == json.loads(printed)


@pytest.mark.parametrize(
    ("route", "paths"),
    [
        ("findings?q=%E6%A1%88%E5%86%85", ["%E6%A1%88%E5%86%85"]),
        ("findings?page=p2", ["gone"]),
        ("findings?kind=new", []),
        ("findings?offset=1&limit=5", ["gone"]),
        ("pages?kind=4xx&sort=-url&limit=1", ["gone"]),
        ("pages?q=page&offset=1&limit=1", ["p3"]),
        ("audit?rule=title-missing&page=p2", ["p2"]),
        ("skipped?kind=filter", ["a.png"]),
        ("outlinks?url=SITEp2", ["gone"]),
        ("inlinks?url=SITEgone&offset=1", ["gone"]),
    ],
)
def test_a_list_is_filtered_and_cut(get, site, route, paths):
    answer = get(route.replace("SITE", site.url))
    items = next(answer[name] for name in ("findings", "issues", "skipped", "links", "pages") if name in answer)
    assert [each["url"].removeprefix(site.url) for each in items] == paths


def test_changes_are_found_by_their_words(get, site):
    assert (get("diff?q=walruses")["changed"], get("diff?q=zebras")["changed"]) == ([site.url + "p3"], [])


def test_an_unchecked_image_is_not_called_pending(get):
    assert "only a crawl with the check on" in " ".join(get("findings?about=1")["about"]["notes"])


@pytest.mark.parametrize(
    ("route", "formats", "word"),
    [
        ("findings?", "text json csv junit sarif markdown html", "gone"),
        ("audit?", "text json csv junit sarif markdown html", "title-missing"),
        ("diff?", "text json markdown html", "walruses"),
        ("pages?", "csv json", "Page 3"),
        ("tree?", "xml tree html dot json", "p3"),
        ("skipped?", "csv json", "action"),
        ("search?q=walruses&", "csv json", "p3"),
    ],
)
def test_every_format_is_a_download_and_never_a_page(shared, id, route, formats, word):
    for format in formats.split():
        answer = shared.request("GET", f"/api/crawls/{id}/{route}format={format}")
        assert (answer.status, word in answer.text, "html" in answer.headers["Content-Type"]) == (200, True, False)
        assert answer.headers["Content-Disposition"].startswith(f'attachment; filename="{id}-')


@pytest.mark.parametrize(
    ("route", "status"),
    [
        ("pages?sort=colour", 400),
        ("pages?limit=-1", 400),
        ("audit?format=exe", 400),
        ("page", 400),
        ("diff?old=9", 409),
        ("page?url=http://ann:x/secret@site.test/", 400),
        ("outlinks?url=nonsense", 200),
        ("tree?about=1&at=nowhere", 200),
    ],
)
def test_a_wrong_parameter_is_told(shared, id, route, status):
    answer = shared.request("GET", f"/api/crawls/{id}/{route}")
    assert (answer.status, "secret" in answer.text) == (status, False)


def test_an_allowed_action_stays_allowed_with_another_token(get, site):
    pattern = get("skipped?about=1&kind=action")["skipped"][0]["allow"]["pattern"]
    links = ("do?action=delete&nonce=99ffee0011", "do?action=destroy&nonce=a1b2c3d4e5")
    assert [bool(re.search(pattern, site.url + link)) for link in links] == [True, False]


@pytest.mark.slow
def test_the_crawl_carries_on_with_one_group_of_suspect_urls_and_no_other(bench):
    def calendar(visit):
        path, _, day = visit.url.removeprefix(HOME).partition("?day=")
        return f"<p>No {'events' if path == 'cal' else 'entries'}</p>" + (
            anchors(f"/{path}?day={int(day) + 1}") if int(day) < 700 else ""
        )

    def left():
        with StoredCrawl(job.store) as stored:
            crawl = ViewedCrawl(Site(stored), ReportCache(), 0, job.options)
            groups = skipped(crawl, Query({"about": "1"}))["unvisited"]
            assert [(each["pattern"], each["count"]) for each in traps(crawl, Query({}))["traps"]] == [
                (each["group"], each["count"]) for each in groups
            ]
        return {each["group"]: each["allow"]["pattern"] for each in groups}

    bench.serve({"/": anchors("/cal?day=1", "/diary?day=1"), "*": calendar})
    job = bench.create()
    bench.wait(100)
    groups = left()
    assert sorted(groups) == [HOME + "cal*", HOME + "diary*"]
    bench.edit(job, allow_loop=[groups[HOME + "cal*"]])
    requested = bench.wait(100)
    assert (requested[-1], [url for url in requested if "diary" in url]) == (HOME + "cal?day=700", [])
    assert (list(left()), len(job.record.history), job.describe()["condition"]) == ([HOME + "diary*"], 1, None)


def test_a_report_is_made_once_until_its_file_changes(tmp_path):
    (file := tmp_path / "crawl.db").write_text("a")
    cache, made = ReportCache(), []
    for _ in range(4):
        cache.get(made.append, str(file))
    assert len(made) == 1
    file.write_text("ab")
    cache.get(made.append, str(file))
    assert len(made) == 2


@pytest.mark.parametrize(
    ("page", "paths"),
    [
        ("/docs/p17", ["/docs/p17", "/docs/p17.html", "/docs/p17/more"]),
        ("/", ["/"]),
        ("http://site.test/docs/p17", ["/docs/p17"]),
        ("P170", ["/docs/p170"]),
    ],
)
def test_a_path_names_whole_segments(page, paths):
    every = ["/", "/docs/p17", "/docs/p17.html", "/docs/p17/more", "/docs/p170", "/docs/p17-old"]
    assert [path for path in every if Query({"page": page}).isOn("http://site.test" + path)] == paths


@pytest.fixture(scope="module")
def wide(shared, serveModule):
    """A site whose menu has changed, with a dead anchor on many pages, a page with many edits, and odd characters."""

    def pagesWith(menu, word):
        pages = {
            f"/p{number}": f"<title>T\x1b[2J\x9b\u202e{number}</title><nav><p>{menu}</nav><p>Of topic{number}"
            + anchors("/long#nowhere" if number < 15 else "/long")
            for number in range(20)
        }
        long = "".join(f"<h2>Part {number}</h2><p>It is {word}\x1b\x9b {number}" for number in range(30))
        home = anchors(*pages, "/dir/a") + '<a href="/gone">a\x1b\x9b\u202e</a>'
        pages |= {"/": home, "/long": long, "/dir/a": "in a folder"}
        return {path: '<meta charset="utf-8">' + page for path, page in pages.items()}

    site = serveModule(pagesWith("Closed on Sundays", "cold"))
    shared.ended(id := shared.start(site.url))
    site.routes.update(pagesWith("Closed on Tuesdays", "warm"))
    shared.tell(id, "refresh")
    shared.ended(id)
    return lambda route: shared.request("GET", f"/api/crawls/{id}/{route.replace('SITE', site.url)}")


def test_a_change_across_the_site_is_found_by_its_words(wide):
    assert [(each["kind"], each["pages"]) for each in wide("diff?about=1&q=tuesdays").json["changes"]] == [
        ("site-wide", 20)
    ]
    assert [len(wide("diff?kind=site-wide&format=json").json[name]) for name in ("shared", "changed")] == [1, 0]


def test_a_list_that_is_cut_short_leads_to_the_rest(wide):
    (brief,), (whole,) = (
        wide(f"diff?about=1&kind=changed&{only}").json["changes"] for only in ("q=long", "page=SITElong")
    )
    assert [(len(each["edits"]), each["more"]) for each in (brief, whole)] == [(20, 10), (30, 0)]
    assert [wide(f"inlinks?about=1&url=SITElong{end}").json["about"]["total"] for end in ("%23nowhere", "")] == [15, 20]


def test_a_download_holds_what_the_view_shows_and_says_if_that_is_a_part(wide):
    origin = wide("tree").json["tree"][0]["name"]
    whole, part = wide("tree?format=xml"), wide(f"tree?format=xml&at={origin}dir/")
    assert (part.text.count("<loc>"), whole.text.count("<loc>") > 20) == (1, True)
    assert ["-filtered." in each.headers["Content-Disposition"] for each in (whole, part)] == [False, True]


@pytest.mark.parametrize(
    ("route", "formats"),
    [
        *((route, "text json csv junit sarif markdown html") for route in ("findings?", "audit?")),
        *((route, "csv json") for route in ("pages?", "search?q=topic3&", "outlinks?url=SITE&")),
        ("diff?", "text json markdown html"),
        ("tree?", "xml tree html dot json"),
    ],
)
def test_no_control_character_reaches_a_download(wide, route, formats):
    for format in formats.split():
        answer = wide(f"{route}format={format}")
        assert (answer.status, re.findall("[\x1b\x9b\u202e]", answer.text), format) == (200, [], format)
