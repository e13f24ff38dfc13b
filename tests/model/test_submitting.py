import pytest

from tests.support.crawling import HOME, crawl
from tests.support.plugins import onHome
from tests.support.servers import redirect, reply
from walker import Page, Request, fillForm
from walker.errors import UsageError

FORMS = """
<form action="/find?old=1#top"><input name=q><input type=hidden name=lang value=en></form>
<form id=order method=post action=order><input type=hidden name=token value="t&1"><input name=count value=1></form>
"""


def test_aPluginSubmitsAFormWithItsHiddenFieldsAndCookies(serve):
    def submit(page):
        for values in ({"q": "é f"}, {"count": 2}):
            url, request = fillForm(page, values)
            page.follow(url, request=request)

    site = serve(
        {"/": reply(FORMS, Set_Cookie="s=1", type="text/html; charset=utf-8"), "/order": redirect("done", 303), "*": ""}
    )
    crawl(site.url, plugins=[onHome(submit)])
    assert sorted(site.paths) == ["/", "/done", "/find?q=%C3%A9+f&lang=en", "/order"]
    order = site.hit("/order")
    assert (order.method, order.body, order.headers["cookie"]) == ("POST", b"token=t%261&count=2", "s=1")
    assert (order.headers["origin"], order.headers["referer"]) == (site.origin, site.url)


def test_aFormIsChosenByItsSelector():
    page = Page(HOME, headers={"content-type": "text/html"}, body=FORMS)
    assert fillForm(page, {"q": "x"}, form="#order")[1].body == b"token=t%261&count=1&q=x"
    with pytest.raises(UsageError, match="no form that matches '#other'"):
        fillForm(page, form="#other")
    with pytest.raises(UsageError, match="no form with a field named user"):
        fillForm(page, {"user": "me"})


def test_aListGivesSeveralValuesAndNoneLeavesAFieldOut():
    page = Page(HOME, headers={"content-type": "text/html"}, body=FORMS)
    values = {"token": None, "count": [1, 2], "size": ("s", "m")}
    assert fillForm(page, values)[1].body == Request.form(values).body == b"count=1&count=2&size=s&size=m"


def test_aFormForAnotherOriginDoesNotGiveAwayThePagesAddress():
    page = Page(HOME + "a?key=1", headers={"content-type": "text/html"}, body="<form method=post action=//other.test>")
    assert dict(fillForm(page)[1].headers)["Referer"] == HOME
