import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from walker import Page
from walker.document.blocks import Block, Outline
from walker.document.ensemble import Ensemble

PROSE = "The kettle is put on at four, and the pot is warmed before the leaves go in."
BODY = f"<h1>Tea</h1><p>{PROSE}</p>"
MENU = "<ul><li><a href=/>Home</a><li><a href=/shop>Our shop</a></ul>"


def blocks(markup):
    page = Page("http://site.test/", headers={"Content-Type": "text/html"}, body=markup)
    assert [block.text for block in page.parsed.lines] == page.text.splitlines()
    return page.content.blocks


@pytest.mark.parametrize(
    "markup",
    [
        f"<p>Banner</p><main>{BODY}</main><p>{PROSE} {PROSE}",
        f"<p>Banner</p><app-page role=main>{BODY}</app-page><p>Footer",
        f"<main hidden>Old view</main><main><nav>Crumbs</nav>{BODY}<div class=share-buttons>{MENU}</div></main>",
        f"<div>Banner</div><article>{BODY}</article><aside><article><a href=x>A teaser</a></article></aside>",
        f"<header>Site</header>{BODY}<aside>Beside</aside><footer>Us</footer>",
        f"<div id=topNav>Site</div>{BODY}<div class='x site-footer'>Us</div><p class=popup style='display: none'>Pop",
        f"<div><h1><a href=/>Site</a></h1></div><div>{MENU}</div><div>{BODY}</div><div id=pagefoot>Made by us</div>",
        f"<table><tr><td>{MENU}</td><td>{BODY}</td></tr></table>",
        f"<nav>{BODY}",
        f"<main><div class=noprint>From the wiki</div>{BODY}<div class=printfooter>Retrieved from here</div></main>",
        f"<main><a class=jump-link href=#m>To the menu</a> <a class=skip href=#s>To search</a>{BODY}</main>",
        f"<main><nav>{MENU * 50}</nav>{BODY}<footer>{MENU}</footer></main>",
        f"{BODY}<footer>{PROSE * 9}</footer>",
        f"<div class='with-sidebar'><div class=sidebar>{MENU}</div>{BODY}</div>",
    ],
)
def test_whatIsAroundTheContentIsLeftOut(markup):
    assert blocks(markup) == ["Tea", PROSE]


@pytest.mark.parametrize(
    "markup",
    [
        MENU,
        f"<main>{BODY}{MENU}</main>",
        f"<div>{BODY}<div class=toc>{MENU}</div></div>",
        f"<main><header><h2>Tea</h2></header><p>{PROSE}</p><aside>A footnote</aside></main>",
        f"<main>{BODY}<section id=cookies><p><a href=a>Cookies</a></section><div class=menu>Soup</div></main>",
        "".join(f"<article><h2>Post {number}</h2><p>{PROSE}</p></article>" for number in range(3)),
        f"<h1>Tea</h1><p>An introduction</p><div>{PROSE * 9}</div>",
        f"<div>{PROSE * 3}</div><div>{PROSE}</div>",
        "<h1>Files</h1><table>" + "<tr><td><a href=a>a.c</a><td>12" * 5 + "</table>",
        f"<div>{BODY}</div><div>Contains peanuts.</div>",
        "<nav>Only a menu</nav>",
        "",
    ],
)
def test_allOfAPagesOwnTextIsKept(markup):
    assert blocks(markup) == Page("", headers={"Content-Type": "text/html"}, body=markup).text.splitlines()


def test_wordsAndDigest():
    one, other, third = (
        Page("", body=f"<nav>{menu}</nav><main>{text}</main>").content
        for menu, text in (("a", "It's tea - 東京"), ("b", "It's tea - 東京"), ("a", "Coffee"))
    )
    assert one.words == 4
    assert one.digest == other.digest != third.digest


PIECES = [
    *("<p>", "</p>", "<div>", "</div>", "<br>", "<b>", "</b>", "<li>", "<nav>", "</nav>", "<a href=x>", "</a>"),
    *("<p hidden>", "<b hidden=''>", "<i hidden=until-found>", "<script>s</script>", "<x-y role=main>", "</x-y>"),
    *(
        "<!-- c -->",
        "</html>",
        "<svg><title>t</title></svg>",
        "a",
        "é ",
        " ",
        "\n",
        "\t",
        "&nbsp;",
        "&#13;",
        "\x01",
        "\x7f",
    ),
]


@settings(max_examples=300)
@given(st.lists(st.sampled_from(PIECES), max_size=14).map("".join))
@example("<div>a" * 2000)
@example("<div>a" * 5000)
def test_anOutlineIsStoredWhole(markup):
    page = Page("http://site.test/", headers={"Content-Type": "text/html"}, body=markup)
    assert Outline.unpacked(page.parsed.packedOutline, page.text) == page.parsed.outline
    assert bool(page.content.blocks) == bool(page.text)


def test_blocks():
    markup = """<nav class="top bar"><ul><li class=active><a href=/>Home</a></ul><img src=logo.png></nav>
        <main><h1 id=tea><p>Tea</h1><div id=item-12>Pot <a href=x>lid</a><button>Buy</button></div>
        <a href=big><img src=blank.gif data-src=pot.jpg alt=" A  pot"></a><p hidden><img src=unseen.png></main>"""
    assert Page("http://site.test/", body=markup).parsed.blocks == (
        Block("Home", "nav", "nav.top>ul>li", isMain=False, isLink=True),
        Block("Tea", "p", "body>main>p", anchor="tea"),
        Block("Pot lid", "p", "div.item-", anchor="item-12"),
        Block("Buy", "button", "div.item->button", isMain=False),
        Block("", "picture", "nav.top", isMain=False, url="http://site.test/logo.png"),
        Block("A pot", "picture", "body>main", isLink=True, url="http://site.test/pot.jpg"),
    )


def test_aBlocksHashIsOfWhatItSays():
    assert Block("Tea", "h1", "here").hash == Block("Tea", "p", "there").hash != Block("Tea", url="a.png").hash


def test_aDocumentIsImmutableAndAPageIsNot():
    page = Page("http://site.test/", body="<title>Tea</title><nav>Menu</nav><p>Pot")
    before = page.parsed
    with pytest.raises(AttributeError):
        before.title = "Coffee"
    page.title, page.text = "Coffee", "Cup\nSaucer"
    assert (page.title, page.content.blocks, page.markdown) == ("Coffee", ["Cup", "Saucer"], "Cup\n\nSaucer\n")
    assert (before.title, before.text) == ("Tea", "Menu\nPot")


def test_linksAreFoundWithoutReadingTheText():
    document = Page("http://site.test/", body="<p>Tea <a href=pot>pot</a>").parsed
    assert document.links.urls == ["http://site.test/pot"]
    assert not any(map(document.has, ["layout", "text", "meta", "anchors"]))


@pytest.mark.parametrize(
    "markup",
    [
        f"<div id=app></div><noscript><header>Site</header><main>{BODY}</main></noscript>",
        f"<noscript><div></noscript>{BODY}",
        f"<title>Tea</title><main>{BODY}</main>",
        f"<div style='display: none'>{BODY}</div>",
        f"<div hidden>{BODY}</div>",
        f"<nav>{MENU}</nav><main><template id=B:0></template></main><div hidden id=S:0>{BODY}</div>",
        f"<main><h1>Tea</h1><div role=tabpanel hidden>{PROSE}</div></main>",
        f"<main><h1><button aria-controls=answer>Tea</button></h1><div id=answer hidden>{PROSE}</div></main>",
        f"<nav>{MENU}</nav><div class=has-side-banner>{BODY}</div>",
    ],
)
def test_contentThatAScriptOrAClickShowsIsRead(markup):
    assert blocks(markup) == ["Tea", PROSE]
    assert Page("", body=markup).markdown == f"# Tea\n\n{PROSE}\n"


def test_otherHiddenTextIsNot():
    markup = f"<noscript><p>Turn on JavaScript</p></noscript>{BODY}<div hidden><p>Thank you</p></div>"
    assert Page("", body=markup).text == f"Tea\n{PROSE}"
    assert Page("", body="<div id=app></div><noscript><p>Turn on JavaScript</p></noscript>").text == ""


def test_aButtonsLabelIsABlock():
    lines = Page("", body="<p>Tea <input type=submit value='Sold out'> now <input value=typed>").parsed.lines
    assert [(block.text, block.kind) for block in lines] == [("Tea", "p"), ("Sold out", "button"), ("now", "p")]


TREES = st.recursive(
    st.integers(-300, 300), lambda trees: st.tuples(st.integers(0, 2), st.integers(0, 3), trees, trees), max_leaves=8
)


@given(st.lists(TREES, min_size=1, max_size=4), st.lists(st.integers(-1, 4), min_size=3, max_size=3))
def test_anEnsembleIsTheSumOfItsTrees(trees, row):
    def leafOf(tree):
        return tree if isinstance(tree, int) else leafOf(tree[2] if row[tree[0]] <= tree[1] else tree[3])

    assert Ensemble(trees, 3).score(row) == sum(map(leafOf, trees))
