"""The API's reports: each is what its command prints, and can be filtered, cut and downloaded."""

import json
import re
import threading

import pytest

from tests.daemon.support import manyPages
from tests.support.processes import walker
from tests.support.servers import anchors
from walker.daemon.cache import ReportCache
from walker.daemon.views.skipped import _patternFor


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


@pytest.mark.parametrize(
    ("some", "alike", "other"),
    [
        (["/cal/2031/01", "/cal/2031/02"], "/cal/2040/12", "/docs/"),
        (["/a?sort=x&p=1", "/b?sort=y"], "/c?q=1&sort=z", "/a?p=2"),
        (["/a/feed/", "/b/c/feed/"], "/d/feed/", "/feed/d"),
    ],
)
def test_the_pattern_for_a_trap_covers_its_kind_and_no_more(some, alike, other):
    pattern = _patternFor(["http://site.test" + path for path in some])
    assert [bool(re.search(pattern, "http://site.test" + path)) for path in (*some, alike, other)] == [True] * 3 + [
        False
    ]


def test_no_pattern_is_offered_that_would_allow_the_whole_site():
    assert _patternFor(["http://site.test/a", "http://site.test/b"]) is None


def test_a_report_is_made_once_until_its_file_changes(tmp_path):
    (file := tmp_path / "crawl.db").write_text("a")
    cache, made = ReportCache(lambda store: False), []
    threads = [threading.Thread(target=cache.get, args=(made.append, str(file))) for _ in range(4)]
    for each in threads:
        each.start()
    for each in threads:
        each.join()
    assert len(made) == 1
    file.write_text("ab")
    cache.get(made.append, str(file))
    assert len(made) == 2
