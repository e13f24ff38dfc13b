"""Links that change something are not requested, and pages that only sound so are."""

import pytest

from tests.support.crawling import HOME, onReactor, walk
from tests.support.servers import anchors, reply
from walker import CrawlFile, Settings, check, why
from walker.outputs.summary import summarize
from walker.testing import Answer

SIGNED_IN = {"auth": "reader:secret"}

ALWAYS = [
    "/post.php?post=7&action=trash&_wpnonce=3f9a1c77be",
    "/themes.php?stylesheet=x&_wpnonce=3f9a1c77be",
    "/course/mod.php?sesskey=Ab3dE9xYz1&hide=4",
    "/index.php?option=com_users&0123456789abcdef0123456789abcdef=1",
    "/doku.php?id=start&do=edit",
    "/comment.php?action=deletecomment&c=3",
    "/index.php?task=article.unpublish&cid=3",
    "/list?delete=7",
    "/shop/?add-to-cart=12",
    "/liste?aktion=l%C3%B6schen&nr=4",
    "/posts/7/delete",
    "/posts/7/delete/",
    "/posts/remove/7",
    "/deleteUser.php?uid=7",
    "/articles/7/supprimer",
]
WITH_CREDENTIALS = [
    "/logout",
    "/logout.html",
    "/account/sign-out/now",
    "/index.php?page=logout",
    "/w?title=Special:UserLogout",
    "/go?token=9f8e7d6c5b4a",
    "/posts/7/edit",
    "/admin/clear-cache",
    "/admin/post-new.php",
    "/users/delete/alice",
    "/notifications/mark-all-as-read",
    "/index.php?r=post/delete&id=7",
    "/viewtopic.php?t=7&watch=topic",
]
PAGES = [
    "/sql-delete.html",
    "/sql-delete.html?highlight=rows",
    "/how-to-remove-stains/",
    "/questions/1234/remove-a-key-from-a-dict",
    "/2021/05/update/",
    "/docs/install/",
    "/docs/install/linux",
    "/doku.php?id=install",
    "/doku.php?id=delete",
    "/doku.php?id=start&do=login&sectok=",
    "/search?q=delete",
    "/list?pageToken=9f8e7d6c5b4a",
    "/list?action=view&id=7",
    "/list?sort=new&page=2",
    "/edit.php?paged=2",
    "/icons/delete.png",
    "/editions/7",
]


def isRequested(markup, path, **settings):
    seen = walk({"/": markup, "*": "a page"}, **settings)
    assert (path in seen.paths) != (seen.reasons.get(path) == "action")
    return path in seen.paths


@pytest.mark.parametrize("path", [*ALWAYS, *WITH_CREDENTIALS, *PAGES])
def test_aURLIsJudgedByItsParts(path):
    markup = f'<a href="{path}">here</a>'
    assert isRequested(markup, path) == (path not in ALWAYS)
    assert isRequested(markup, path, **SIGNED_IN) == (path in PAGES)
    assert isRequested(markup, path, allowActions=["."], **SIGNED_IN)


@pytest.mark.parametrize(
    ("markup", "path", "anonymously", "signedIn"),
    [
        ('<a href="/p/7" data-method="delete">x</a>', "/p/7", False, False),
        ('<a href="/p/7" data-turbo-method="post">x</a>', "/p/7", False, False),
        ('<a href="/p/7" hx-delete="/p/7">x</a>', "/p/7", False, False),
        ('<a href="/p/7" data-confirm="Sure?">x</a>', "/p/7", False, False),
        ("<a href=/p/7 onClick=\"return Confirm('Sure?')\">x</a>", "/p/7", False, False),
        ('<a href="/p/7" data-method="get" onclick="track()">x</a>', "/p/7", True, True),
        ('<a href="/p/7" data-method="delete">Destroy</a> <a href="/p/7">Show</a>', "/p/7", True, True),
        ('<a href="/x?n=7">Delete</a>', "/x?n=7", False, False),
        ('<a href="/x?n=7"><i class="icon" title="Löschen"></i></a>', "/x?n=7", False, False),
        ('<a href="/x?n=7">削除する</a>', "/x?n=7", False, False),
        ('<a href="/x/7">Beitrag löschen</a>', "/x/7", True, False),
        ('<a href="/bye">Log out</a>', "/bye", True, False),
        ('<a href="/x?n=7">Edit</a>', "/x?n=7", True, False),
        ('<a href="/x?n=7">How to remove red wine</a>', "/x?n=7", True, True),
        ('<a href="/sql-delete.html">DELETE</a>', "/sql-delete.html", True, True),
        ('<a href="/doku.php?id=restore">restore</a>', "/doku.php?id=restore", True, True),
    ],
)
def test_aLinkIsJudgedByItsElementAndWords(markup, path, anonymously, signedIn):
    assert (isRequested(markup, path), isRequested(markup, path, **SIGNED_IN)) == (anonymously, signedIn)


def test_aPasswordInATargetCountsAsCredentials():
    assert walk({"/": anchors("/logout")}, [HOME.replace("//", "//reader:secret@")]).reasons == {"/logout": "action"}


def test_redirectsAndAssetsAreJudgedButTargetsAreNot():
    pages = {"/p/1/delete": anchors("/old") + "<img src=/p/2/delete>", "/old": Answer.redirect("/p/3/delete")}
    seen = walk(pages, [HOME + "p/1/delete"], assets=True)
    assert seen.paths == ["/p/1/delete", "/old"]
    assert seen.reasons == {"/p/2/delete": "action", "/p/3/delete": "action"}


def test_aStoredQueueIsJudgedAgainWhenTheCrawlGainsCredentials():
    pages = {"/": anchors("/logout", "/a"), "*": "a page"}
    walk(pages, frontier=CrawlFile("site.db"), maxPages=1)
    assert walk(pages, frontier=CrawlFile("site.db"), **SIGNED_IN).paths == ["/a"]


def test_theSummaryAndWhySayWhatWasRefused():
    seen = walk({"/": anchors("/p?action=trash")}, frontier=CrawlFile("site.db"))
    summary = "\n".join(summarize(seen.stats))
    assert "Skipped 1 for action: action=trash (1)" in summary
    assert "--allow-action" in summary
    assert why("site.db", "/p?action=trash").path[-1].outcome == "skipped for action: action=trash"


def test_aCheckRequestsNoActionOnAnySite(serve):
    other = serve({"*": reply("ok")})
    away = f'<a href="{other.origin}/x" data-confirm="Sure?">x</a><a href="{other.origin}/fine">x</a>'
    site = serve({"/": reply(away + "<img src=/p/1/delete><a href=/logout>x</a><img src=/logout/pixel>")})
    report = onReactor(lambda reactor: check(reactor, site.origin, settings=Settings(**SIGNED_IN)))
    paths = {hit.path for hit in (*site.hits, *other.hits) if "no-such-page" not in hit.path}
    assert paths == {"/robots.txt", "/", "/fine"}
    assert report.unchecked == {"links that seem to change something; see --allow-action": 4}
