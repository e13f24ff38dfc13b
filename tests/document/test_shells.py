import pytest

from tests.support.processes import walker
from walker import Page
from walker.document.shells import NEEDS_RENDERING, mayBeShell

SCRIPT = "<script src=/app.js></script>"
PROSE = "<p>" + "Many words. " * 30
MENU = "<nav>" + "<a href=/a>A section of the shop</a>" * 50 + "</nav>"


@pytest.mark.parametrize(
    ("markup", "isShell", "isWorthRendering"),
    [
        (SCRIPT, True, True),
        (f"<div id=root>Loading…</div><footer>{PROSE}<a href=/terms>Terms</a></footer>{SCRIPT}", True, True),
        (f"{MENU}<h1>Shop</h1><ul id=products></ul>{SCRIPT}", True, True),
        (f"{MENU}<main></main>{SCRIPT}", True, True),
        (f"<a href=/>Home</a><shop-front></shop-front>{SCRIPT}", True, True),
        (f"<a href=/>Home</a><div id=view></div>{SCRIPT}", True, True),
        (f"<noscript><a href=/help>Turn on JavaScript</a></noscript>{SCRIPT}", True, True),
        ("<body onload='start()'>", True, True),
        (f"{PROSE}<div id=app></div>{SCRIPT}", False, True),
        (f"{MENU}<main><h1>Thank you</h1></main>{SCRIPT}", False, True),
        (f"<title>With no body tag</title>{SCRIPT}<main>{PROSE}</main>", False, False),
        ("<h1>Shop</h1><ul id=products></ul><script>load()</script>", True, True),
        ("<div id=menu></div><p>No attachments</p><script>menu()</script>", False, True),
        (f"<h1>Basket</h1><div id=messages></div><p>It is empty. <a href=/>Go on</a></p>{SCRIPT}", False, True),
        (f"<h1>Thank you</h1><div id=modal-root></div><div id=cookie-banner></div>{SCRIPT}", False, True),
        (f"<h1>Shop</h1><div id=list></div><p>© The shop. All rights reserved.</p>{SCRIPT}", True, True),
        (f"<p>All that we sell.</p><div id=list></div><p>Loading...</p>{SCRIPT}", True, True),
        (f"<p>Thank you</p>{SCRIPT}", False, True),
        (f"<img src=/photo.jpg>{SCRIPT}", False, True),
        (f"<form><input name=user><div id=errors></div></form>{SCRIPT}", False, True),
        (f"<meta http-equiv=refresh content='0; url=/new'>{SCRIPT}", False, True),
        ("<div id=root></div>", False, False),
        ("<div id=root></div><script type=application/ld+json>{}</script>", False, False),
        (f"<div id=root>{PROSE}</div>{SCRIPT}", False, False),
        (f"<a href=/a>A short page</a>{SCRIPT}", False, False),
        (f"{PROSE}<div id=advert></div>{SCRIPT}", False, False),
    ],
)
def test_shells(markup, isShell, isWorthRendering):
    page = Page("http://site.test/", headers={"Content-Type": "text/html"}, body=markup)
    assert (page.parsed.isShell, mayBeShell(page.document)) == (isShell, isWorthRendering)


def test_aShellIsAGapThatTheCrawlAndTheCheckName(serve):
    site = serve({"/": f"<div id=app></div>{SCRIPT}", "/app.js": ""})
    crawled, checked = walker("crawl", site.url), walker("check", site.url, "--no-external")
    assert (crawled.returncode, checked.returncode) == (0, 3)
    assert NEEDS_RENDERING in crawled.stderr
    assert NEEDS_RENDERING in checked.stderr + checked.stdout
