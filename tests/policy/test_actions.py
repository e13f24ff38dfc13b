"""Links that change something are not requested, and pages that only sound so are."""

import random
import time

import pytest
from twisted.logger import globalLogPublisher

from tests.support.crawling import HOME, crawl, onReactor, walk
from tests.support.servers import anchors, redirect, reply
from walker import CrawlFile, Page, Settings, check, why
from walker.outputs.summary import summarize
from walker.policy.actions import Actions, mayBeAction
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
    "/liste?aktion=l%C3%B6schen&nr=4",
]
#: With no credentials, the link must look like a control too.
AS_A_CONTROL = [
    "/list?delete=7",
    "/shop/?add-to-cart=12",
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
    "/admin/clear-cache",
    "/admin/post-new.php",
    "/admin/delete_all_users.php",
    "/users/delete/alice",
    "/notifications/mark-all-as-read",
    "/index.php?r=post/delete&id=7",
    "/viewtopic.php?t=7&watch=topic",
    "/topics/7/lock",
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
    "/posts/7/deleted",
    "/book/7/change/",
]


def isRequested(markup, path, **settings):
    seen = walk({"/": markup, "*": "a page"}, **settings)
    assert (path in seen.paths) != (seen.reasons.get(path) == "action")
    return path in seen.paths


@pytest.mark.parametrize("path", [*ALWAYS, *AS_A_CONTROL, *WITH_CREDENTIALS, *PAGES])
def test_aURLIsJudgedByItsParts(path):
    markup = f'<a href="{path}">here</a>'
    assert isRequested(markup, path) == (path not in ALWAYS)
    assert isRequested(markup, path, **SIGNED_IN) == (path in PAGES)
    assert isRequested(markup, path, allowActions=["."], **SIGNED_IN)


@pytest.mark.parametrize("path", AS_A_CONTROL)
@pytest.mark.parametrize("link", ["<a href={}>Delete</a>", "<a class=btn href={}>Weg</a>", "<a href={}><i></i></a>"])
def test_withNoCredentialsAVerbCountsOnAControl(path, link):
    assert not isRequested(link.format(f'"{path}"'), path)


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


def rows(template, names=("Alder", "Birch", "Cedar"), tag="table"):
    body = "".join(template.format(n=n, name=name) for n, name in enumerate(names, 1))
    return f"<{tag}>{body}</{tag}>"


NAMED_ROW = "<tr><td><a href=/items/{n}>{name}</a><td>Open since May<td>"
PLAIN_ROW = "<tr><td>{name}<td>Open since May<td>"
TASKS = ["Buy milk", "Delete this account", "Cancel", "Approve all drafts"]
REPORTS = ["Crash on start", "Delete button is broken", "Remove the old API", "Logout fails"]

#: Markup, and the URL in it that a signed-in crawl must leave alone.
CONTROLS = [
    ('<p><a href="/x.php?id=5&m=2">Delete this item permanently</a>', "/x.php?id=5&m=2"),
    ('<a href="/item.php?d=8"><i class="fa fa-trash"></i></a>', "/item.php?d=8"),
    ('<a href="/d/8"><img src="/img/bin.png" width=16></a>', "/d/8"),
    ('<a href="/d/8"><svg><use href="#icon-trash"/></svg></a>', "/d/8"),
    ('<a href="/d/8"><span class="material-icons">delete</span></a>', "/d/8"),
    ('<a href="/d/8">&times;</a>', "/d/8"),
    ('<a href="/x?k=8"><i class="icon-unheard-of"></i></a>', "/x?k=8"),
    ('<a href="/files/delete/report.pdf">Delete</a>', "/files/delete/report.pdf"),
    ('<a href="/pedido/7/cancelar">Cancelar</a>', "/pedido/7/cancelar"),
    ('<a href="/sair">Sair</a>', "/sair"),
    ('<a href="/salir">Salir</a>', "/salir"),
    ('<a href="/bye">Se déconnecter</a>', "/bye"),
    ('<ul><li><a href="/?id=1">Home</a><li><a href="/?id=2">Log out</a><li><a href="/?id=3">Us</a></ul>', "/?id=2"),
    ('<html lang=nl><a href="/x?id=12">Wissen</a>', "/x?id=12"),
    ('<a href="/n/r">Mark all as read</a>', "/n/r"),
    ('<a href="/a/7/p">Make primary</a>', "/a/7/p"),
    ('<a href="/t/7/e">Escalate this ticket</a>', "/t/7/e"),
    ('<a class="btn" href="/admin/sync">Sync</a>', "/admin/sync"),
    ('<a href="/tasks/7/toggle" class="btn">Buy milk</a>', "/tasks/7/toggle"),
    ('<a href="/admin/purge-old-sessions">Purge old sessions</a>', "/admin/purge-old-sessions"),
    ('<nav><a href="/post-new.php?type=page">Landing page</a></nav>', "/post-new.php?type=page"),
    ("<ul><li><a href=/account/x>Delete account</a> This cannot be undone.</ul>", "/account/x"),
    ("<ul><li><a href=/cache/purge>purge</a> Empties the cache.</ul>", "/cache/purge"),
    ("<a href=/lists/with/7/>Create a new wish list</a>", "/lists/with/7/"),
    ("<ul><li><a href=/a/7/p>Set as default</a> (recommended)</ul>", "/a/7/p"),
    # None of these has a word that the tables know.
    (rows(PLAIN_ROW + "<a href=/pasutijums/{n}/atcelt>Atcelt</a>"), "/pasutijums/2/atcelt"),
    (rows(PLAIN_ROW + "<a href=/u/{name}/futa>Futa</a>"), "/u/Birch/futa"),
    (rows(PLAIN_ROW + '<a href="/x?id={n}&m=2">Kustuta</a>'), "/x?id=2&m=2"),
    (rows(PLAIN_ROW + "<a class=button href=/o/{n}/ship>Ship</a>", ["Alder"]), "/o/1/ship"),
    (rows(PLAIN_ROW + "<a href=/o/{n}/snooze><button>Snooze</button></a>", ["Alder"]), "/o/1/snooze"),
    (rows(NAMED_ROW + "<a href=/fav/{n}><i class=ico-heart></i></a>"), "/fav/2"),
    (rows(NAMED_ROW + "<a class=btn href=/w/{n}>Wahi</a>"), "/w/2"),
    (rows(NAMED_ROW + "<ul class=dropdown-menu><li><a href=/a/{n}/q>Pirmais</a></ul>", ["Alder"]), "/a/1/q"),
    (rows("<tr><td><a href=/i/{n}/q>Dzēst</a><td>{name}"), "/i/2/q"),
    (rows("<div class=card><h3>{name}</h3><a class=btn href=/c/{n}/q>Ota</a></div>", tag="div"), "/c/2/q"),
    (rows("<div><b>{name}</b> <a href=/c/{n}/q>Ota</a></div>", tag="div"), "/c/2/q"),
    (rows("<li>{name} <span class=actions><a href=/c/{n}/q>Ota</a></span>", ["Alder"], "ul"), "/c/1/q"),
    (rows(NAMED_ROW + "<a href=/d/{n}>Delete {name}</a>"), "/d/2"),
    (rows(NAMED_ROW + "<a href=/u/{name}/q><i class=ico-z></i></a>"), "/u/Birch/q"),
    (rows(PLAIN_ROW + "<a href=/atcelt/{n}>Atcelt</a>"), "/atcelt/2"),
    (rows(PLAIN_ROW + "<a href=/files/futa/{name}.txt>Futa</a>"), "/files/futa/Birch.txt"),
    (rows(NAMED_ROW + "<a href=/f/x/{name}.txt><i class=ico-trash></i></a>"), "/f/x/Birch.txt"),
    (rows(NAMED_ROW + '<a href="/become?user={name}">Become</a>'), "/become?user=Birch"),
    ("<a href=/adresses/7/p>Utiliser comme adresse principale</a>", "/adresses/7/p"),
    ("<a href=/basket/inc/42>+</a>", "/basket/inc/42"),
    ("<a href=/panier/ajouter/42>Ajouter au panier</a>", "/panier/ajouter/42"),
    ("<a href=/team/leave>Leave team</a>", "/team/leave"),
    ("<a href=/n/g>Alle als gelesen markieren</a>", "/n/g"),
    ("<a class=btn href=/notes/new>New note</a>", "/notes/new"),
    ("<a href=/wiki/logout>Log out</a>", "/wiki/logout"),
    ("<a href=/tags/delete-all>Delete all</a>", "/tags/delete-all"),
    ("<a href=/p/7/mark-done>Mark done</a> <a href=/p/7/full-text>Whole text</a>", "/p/7/mark-done"),
    # The item's name is the control.
    (rows("<tr><td><a href=/tasks/{n}/complete>{name}</a><td>May"), "/tasks/2/complete"),
    (rows("<tr><td><a href=/tags/remove/{n}>{name}</a><td>May"), "/tags/remove/2"),
    # To open this form locks the post, and the row has other links.
    (
        rows('<tr><td><a href="/p?n={n}&action=edit">{name}</a> <a href="/p?n={n}&action=edit">Edit</a>'),
        "/p?n=2&action=edit",
    ),
    ('<nav><a class=new href="/w?title=Talk:Ash&action=edit">Talk page</a></nav>', "/w?title=Talk:Ash&action=edit"),
]

#: Markup, and the URL in it that every crawl must get.
NAMES = [
    (rows("<tr><td><input type=checkbox><th><a href=/book/{n}/change/>{name}</a><td>1999"), "/book/2/change/"),
    (rows("<tr><th><a href=/b/{n}/change/>{name}</a><td>x", ["Ash", "Delete Me", "Elm"]), "/b/2/change/"),
    (rows("<tr><th><a href=/b/{n}/change/>{name}</a><td>x", ["Untitled"] * 3), "/b/2/change/"),
    (rows("<tr><th><a href=/b/{n}/change/>{name}</a><td>x", ["Ash", "Log out", "Elm"]), "/b/2/change/"),
    (rows("<tr><th><a href=/b/{n}/change/>{n}</a>"), "/b/2/change/"),
    (rows('<tr><td><a href="/crud?action=edit&id={n}">{name}</a><td>1999'), "/crud?action=edit&id=2"),
    (rows("<tr><td>Bug<td><a href=/issues/{n}>{name}</a>", ["Crash", "Remove the old API", "Slow"]), "/issues/2"),
    (rows("<li><a href=/t/{n}>{name}</a>", ["Hello", "Logout fails on Safari", "Hi"], "ul"), "/t/2"),
    (rows("<tr><th><a href=/b/{n}/change/>{name}</a><td>x", TASKS), "/b/2/change/"),
    (rows("<tr><td>7<th><a href=/b/{n}/change/>{name}</a>", ["open", "cancel"] * 3), "/b/2/change/"),
    (rows("<tr><th><a href=/b/{name}/change/>{name}</a><td>x", ["vip", "logout"]), "/b/logout/change/"),
    (rows("<tr><td>{n}<td>yesterday<td><a href=/issue{n}>{name}</a>", REPORTS), "/issue2"),
    (rows("<tr><td>Bug<td><a href=/browse/ABC-{n}>{name}</a>", REPORTS), "/browse/ABC-2"),
    (
        rows('<tr><td>Ann<td><a href="/read?box=in&id={n}&startMessage=1">{name}</a>', REPORTS),
        "/read?box=in&id=2&startMessage=1",
    ),
    (rows("<tr><td><a href=/p/{n}/{name}>{name}</a><td>x", ["Blue-hat", "Clear-vase"]), "/p/2/Clear-vase"),
    ("<a href=/p/7/blue-watch>Blue watch</a>", "/p/7/blue-watch"),
    ("<p>See <a href=/issues/4>Disable caching on the login page</a>", "/issues/4"),
    ("<a href=/kb/12-cancel-an-order>Cancel an order</a>", "/kb/12-cancel-an-order"),
    ("<a href=/wiki/Cancel_culture>cancel culture</a>", "/wiki/Cancel_culture"),
    ("<a href=/mail/trash>Trash</a>", "/mail/trash"),
    ('<a href="/?_task=mail&_mbox=Trash">Trash</a>', "/?_task=mail&_mbox=Trash"),
    ('<a class=button href="/viewtopic.php?t=5&start=10">2</a>', "/viewtopic.php?t=5&start=10"),
    ('<a href="/issues?set_filter=1">Issues</a>', "/issues?set_filter=1"),
    ('<a href="/photo?album=3&id=8"><i class="fa fa-angle-right"></i></a>', "/photo?album=3&id=8"),
    ("<a href=/build/123>#123</a>", "/build/123"),
    (rows(NAMED_ROW + "<a href=/c/{n}/statement>Statement</a>"), "/c/2/statement"),
    ("<h2><a href=/p/9>Delete your old tweets</a></h2>", "/p/9"),
    ("<a href=/blog/remove-red-wine-stains>Remove red wine stains</a>", "/blog/remove-red-wine-stains"),
    ("<a href=/p/9>Password reset</a>", "/p/9"),
    ("<a href=/p/9>Set theory</a>", "/p/9"),
    ("<a class=btn href=/new-arrivals>New arrivals</a>", "/new-arrivals"),
    ("<a href=/docs/install/>Install</a>", "/docs/install/"),
    ("<a href=/themen/wissen/4711>Wie Bienen tanzen</a>", "/themen/wissen/4711"),
    ('<html lang=de><a href="/index.php?id=12">Wissen</a>', "/index.php?id=12"),
    ("<a href=/bok/del/2>Andra delen</a>", "/bok/del/2"),
    ("<a href=/city/del_mar/123>Del Mar, California</a>", "/city/del_mar/123"),
    ('<a href="/event/info?reset=1&id=5">Summer gala</a>', "/event/info?reset=1&id=5"),
    ('<nav><a href="/?action=start">Start</a></nav>', "/?action=start"),
    ('<a href="/timeline?d=7&unhide">descendants</a>', "/timeline?d=7&unhide"),
    ("<a href=/watch/123>Cats of Lisbon</a>", "/watch/123"),
    ('<pre><a href="delete/">delete/</a>\n<a href="a.txt">a.txt</a></pre>', "/delete/"),
    ('<ul><li><a href="/f/2024/remove">remove</a><li><a href="/f/2024/a.c">a.c</a></ul>', "/f/2024/remove"),
    (rows('<tr><td><a href="/fm?p=docs/{name}">{name}</a><td>4 kB', ["a", "trash"]), "/fm?p=docs/trash"),
    (rows("<tr><td><a href=/tree/{name}>{name}</a><td>4 kB", ["a.php", "logout.php"]), "/tree/logout.php"),
    ("<a href=/f/remove/guide.pdf>guide.pdf</a>", "/f/remove/guide.pdf"),
    (rows(PLAIN_ROW + "<a class=btn href=/orders/{n}/>Skatīt</a>"), "/orders/2/"),
    (rows(PLAIN_ROW + '<a class=btn href="/order.php?id={n}">Skatīt</a>'), "/order.php?id=2"),
    (rows(PLAIN_ROW + "<a class=btn href=/addresses/{n}/>Edit</a>"), "/addresses/2/"),
    (rows(NAMED_ROW + "<a class=btn href=/o/{n}/x>View receipt</a>"), "/o/2/x"),
    (rows(NAMED_ROW + "<a href=/o/{n}/x><i class='fa fa-eye'></i></a>"), "/o/2/x"),
    (rows(NAMED_ROW + "<a href=/o/{n}/issues>Issues</a>"), "/o/2/issues"),
    (rows(NAMED_ROW + "<a href=/o/{n}/c>5 comments</a>"), "/o/2/c"),
    (rows(NAMED_ROW + "<a class=btn href=/tag/{n}>{name}wood</a>"), "/tag/2"),
    (rows(NAMED_ROW + "<a href=/users/{n}><img src=/u/{n}.jpg></a>"), "/users/2"),
    (rows("<li><h3>{name}</h3><a class=btn href=/p/{n}/{name}-shirt>Katso</a>", tag="ul"), "/p/2/Birch-shirt"),
    ("<nav><ul><li>Shop<ul class=dropdown-menu><li><a href=/c/7/hats>Hüte</a></ul></ul></nav>", "/c/7/hats"),
    ('<a class=btn href="/list?page=2"><i class=ico-x></i></a>', "/list?page=2"),
    ('<p>See <a href="/w?title=Lost_page&action=edit">lost page</a>.', "/w?title=Lost_page&action=edit"),
    ('<p>See <a class=new href="/w?title=Lost&action=edit">the other one</a>.', "/w?title=Lost&action=edit"),
]


@pytest.mark.parametrize(("markup", "path"), CONTROLS, ids=range(len(CONTROLS)))
def test_aControlIsLeftAloneWhenSignedIn(markup, path):
    assert not isRequested(markup, path, **SIGNED_IN)


@pytest.mark.parametrize(("markup", "path"), NAMES, ids=range(len(NAMES)))
def test_theNameOfAPageIsFollowed(markup, path):
    assert isRequested(markup, path)
    assert isRequested(markup, path, **SIGNED_IN)


def test_aButtonOnAnItemsOwnPageIsAControlButItsTabsAreNot():
    page = "<a class=btn href=/t/7/eskaloi>Eskaloi</a><ul class=nav-tabs><li><a class=btn href=/t/7/loki>Loki</a></ul>"
    assert walk({"/t/7": page, "*": "a page"}, [HOME + "t/7"], **SIGNED_IN).reasons == {"/t/7/eskaloi": "action"}


def test_aButtonThatHandsThePagesItemToAnotherPathIsAControl():
    page = "<a class=btn href=/korb/rein/7>In den Korb</a> <a class=btn href=/reviews/7>Reviews</a>"
    assert walk({"/p/7": page, "*": "a page"}, [HOME + "p/7"], **SIGNED_IN).reasons == {"/korb/rein/7": "action"}


def test_whatASitemapListsIsAPage():
    sitemap = Answer(f"<urlset><url><loc>{HOME}api/7/remove</loc></url></urlset>", headers={"Content-Type": "text/xml"})
    assert "/api/7/remove" in walk({"/sitemap.xml": sitemap, "*": "a page"}, sitemaps=True).paths


def test_aFolderThatOnlyItsLinkExcusedIsFetchedAfterAResume():
    pages = {"/": '<a href="delete/">delete/</a>', "/delete/": '<a href="notes">notes</a>', "*": "a page"}
    walk(pages, frontier=CrawlFile("site.db"), maxPages=1, **SIGNED_IN)
    assert walk(pages, frontier=CrawlFile("site.db"), **SIGNED_IN).paths == ["/delete/", "/delete/notes"]


@pytest.mark.parametrize("keepText", [True, False])
def test_aControlOnAPageThatHasNotChangedIsStillLeftAlone(serve, keepText):
    page = reply(rows(PLAIN_ROW + "<a class=btn href=/o/{n}/q>Ota</a>"), ETag='"1"')
    site = serve({"/": lambda hit: reply(status=304) if "if-none-match" in hit.headers else page, "*": "a page"})
    for refresh in (False, True):
        crawl(site.url, frontier=CrawlFile("site.db", refresh=refresh, keepText=keepText), **SIGNED_IN)
    assert site.paths == ["/", "/"]


def bouncing(form, to="/", status=302):
    """A site whose links of this `form` look like any other, and redirect."""
    paths = [form.format(n) for n in range(1, 9)]
    links = "".join(f'<p><a href="{path}">Item {path}</a>' for path in paths) + anchors("/items/1", "/items/2")
    return {"/": links, **{path: Answer(status=status, headers={"Location": to}) for path in paths}, "*": "a page"}


@pytest.mark.parametrize("form", ["/items/{}/x", "/x.php?id={}&m=2", "/?k={}", "/people/u{}/x", "/fm?do=x&f=a{}.txt"])
def test_aFormThatOnlyRedirectsBackIsFollowedOnce(form):
    warnings = []
    globalLogPublisher.addObserver(warnings.append)
    try:
        seen = walk(bouncing(form), **SIGNED_IN)
    finally:
        globalLogPublisher.removeObserver(warnings.append)
    (tried,) = [path for path in seen.paths if path in map(form.format, range(9))]
    assert sorted(seen.paths) == sorted(["/", tried, "/items/1", "/items/2"])
    first = HOME + tried[1:]
    assert {skip.rule for skip in seen.skips} == {f"like {first}, which only redirected back"}
    assert [event["url"] for event in warnings if "redirected back" in event["log_format"]] == [first]


def test_theOthersOfAFormWaitForTheFirstAnswer(serve):
    def slowly(hit):
        time.sleep(0.05)
        return redirect("/?done=1", 302)

    site = serve({"/": "".join(f"<p><a href=/i/{n}/x>Item {n}</a>" for n in range(9)), "/?done=1": "ok", "*": slowly})
    crawl(site.url, **SIGNED_IN)
    assert site.paths == ["/", "/i/0/x", "/?done=1"]


def test_whatRedirectedBackIsRememberedAfterAResume():
    pages = bouncing("/items/{}/x")
    assert walk(pages, frontier=CrawlFile("site.db"), maxPages=2, **SIGNED_IN).paths == ["/", "/items/1/x"]
    assert walk(pages, frontier=CrawlFile("site.db"), **SIGNED_IN).paths == ["/items/1", "/items/2"]


@pytest.mark.parametrize(
    ("site", "settings"),
    [({}, {}), ({"status": 301}, SIGNED_IN), ({"to": "/items/1"}, SIGNED_IN), ({}, {"allowActions": "x", **SIGNED_IN})],
)
def test_otherRedirectsTeachNothing(site, settings):
    assert walk(bouncing("/items/{}/x", **site), **settings).skips == []


def test_aFormIsStillTriedAfterItsFirstLinkFails():
    pages = bouncing("/items/{}/x") | {"/items/1/x": Answer(status=404)}
    assert [path for path in walk(pages, perHost=1, **SIGNED_IN).paths if "x" in path] == ["/items/1/x", "/items/2/x"]


def test_aForbiddenRecordDoesNotHideTheOthers():
    pages = {"/": rows(NAMED_ROW), "/items/1": Answer(status=302, headers={"Location": "/"}), "*": "a page"}
    assert walk(pages, **SIGNED_IN).skips == []


def test_noVariationIsMadeOfWhatMayBeAnAction():
    assert all(mayBeAction(HOME + path[1:]) for path in [*ALWAYS, *AS_A_CONTROL, *WITH_CREDENTIALS])
    assert mayBeAction(HOME + "x/7/q", ["/q$"])
    assert not mayBeAction(HOME + "x/7/q")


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
    assert "Skipped 1 link that may change something: action=trash" in summary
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


def test_noMarkupOrURLMakesTheFilterRaise():
    chance = random.Random(7)
    tags = [
        "<tr>",
        "<td>",
        "<li>",
        "<h2>",
        "<nav>",
        "<div class=card>",
        "</a>",
        "<img width=²>",
        "<!--x-->",
        "<p lang=_>",
    ]
    words = [
        "Delete",
        "7",
        "",
        " ",
        "削除",
        "する",
        "×",
        "log me",
        "please",
        "ß",
        "İ",
        "a.txt",
        "<svg><use href=#/></svg>",
    ]
    parts = ["/", "7", "delete", "edit", "?", "&", "=", ";", "%ff", ".php", "#", "action=", "..", "-", "2020/01/"]
    actions = Actions([], lambda: isSignedIn)
    verdicts = set()
    for _ in range(150):
        links = (f'<a href="/{"".join(chance.choices(parts, k=chance.randrange(6)))}">' for _ in range(8))
        markup = "".join("".join([*chance.choices(tags, k=2), link, *chance.choices(words, k=2)]) for link in links)
        page = Page(HOME + "7/", headers={"Content-Type": "text/html"}, body="<table>" + markup)
        for isSignedIn in (False, True):  # noqa: B007
            verdicts |= {bool(actions.allowLink(link, page)) for link in page.parsed.links}
    assert verdicts == {True, False}
