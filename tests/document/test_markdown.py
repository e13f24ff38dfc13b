"""Markdown is judged by what a CommonMark parser makes of it."""

from html import escape

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from lxml import html
from markdown_it import MarkdownIt

from walker import Page

PARSER = MarkdownIt("commonmark").enable(["table", "strikethrough"])


def markdown(markup):
    return Page("http://site.test/a/b", body=f"<main>{markup}</main>").markdown.removesuffix("\n")


def rendered(markup):
    return html.fromstring(f"<div>{PARSER.render(markdown(markup))}</div>")


@pytest.mark.parametrize(
    ("markup", "expected"),
    [
        ("<h1>One<a href=#one>¶</a></h1><h3>C#</h3>text", "# One\n\n### C\\#\n\ntext"),
        ("<p>a <b>bold </b><i>it</i> <del>old</del> snake_case<br>next", "a **bold** *it* ~~old~~ snake_case\\\nnext"),
        ("<b>a</b><b>b</b> <code>c</code><code>`d</code>", "**ab** ``c`d``"),
        (
            "<ul><li>a<ul><li>b</ul><li>c</ul><ol start=9><li>d<li><p>e<p>f</ol>",
            "- a\n  - b\n- c\n\n9. d\n10. e\n\n    f",
        ),
        ("<blockquote><p>a<p>b</blockquote>", "> a\n>\n> b"),
        ("<a href='../c d(1)#x'>go</a> <a href='javascript:x()'>run</a>", "[go](http://site.test/c%20d%281%29#x) run"),
        ("<base href=//far.test/><a href=c>go</a>", "[go](http://far.test/c)"),
        ("<img src=i.png alt='A [cat]'> <img src='data:,' alt=dot>", "![A \\[cat\\]](http://site.test/a/i.png) dot"),
        ("<img src='data:,' data-src=/lazy.png>", "![](http://site.test/lazy.png)"),
        ("<a href=/p><h2>Card</h2><p>More</p></a>", "## [Card](http://site.test/p)\n\nMore"),
        ("<pre><code class=language-py>if a:\n  <b>b</b> &lt; ```\n</code></pre>", "````py\nif a:\n  b < ```\n````"),
        ("<div class='highlight-rust x'><div class=highlight><pre>a<br>b</pre></div></div>", "```rust\na\nb\n```"),
        ("<pre class='code php'>a</pre>", "```php\na\n```"),
        (
            "<table><tr><th>a<th>b<tr><td>c|d<td><code>e|f</code></table>",
            "| a | b |\n| --- | --- |\n| c\\|d | `e\\|f` |",
        ),
        (
            "<table><caption>T</caption><tr><td rowspan=2>a<td colspan=2>b<tr><td><p>c<p>d<td>e</table>",
            "T\n\n|  |  |  |\n| --- | --- | --- |\n| a | b |  |\n|  | c d | e |",
        ),
        ("<table><tr><td><h2>Laid out</h2><td>beside</table>", "## Laid out\n\nbeside"),
        ("The text<nav>menu</nav><script>x</script><p hidden>no</p><button>Copy</button>", "The text"),
    ],
)
def test_structure(markup, expected):
    assert markdown(markup) == expected


BITS = [*"\\`*_[]()<>!&#|~-+=.:; a1é", "&amp;", "<b>", "1.", "---", "```", "    ", "http://a.test"]
TEXTS = st.lists(st.sampled_from(BITS), min_size=1, max_size=6).map("".join)
PLACES = ["<p>{}", "<h2>{}</h2>", "<ul><li>{}</ul>", "<blockquote>{}</blockquote>", "<table><tr><th>{}<th></table>"]
INLINES = ["{}", "<span>{}</span>", "<b>{}</b>", "<i>{}</i>", "<a href=x>{}</a>", "<code>{}</code>", "<br>{}"]


@settings(max_examples=400)
@given(st.sampled_from(PLACES), st.lists(st.tuples(st.sampled_from(INLINES), TEXTS), min_size=1, max_size=4))
@example("<p>{}", [("{}", "!"), ("<a href=x>{}</a>", "a")])
@example("<p>{}", [("<span>{}</span>", "&a"), ("{}", "mp;")])
def test_textStaysText(place, pieces):
    markup = place.format("".join(inline.format(escape(text)) for inline, text in pieces))
    tree = rendered(markup)
    assert "".join(tree.text_content().split()) == "".join("".join(text for _, text in pieces).split())
    assert {each.tag for each in tree.iterdescendants()} <= {
        *("p", "strong", "em", "thead"),
        *(each.tag for each in html.fromstring(f"<div>{markup}</div>").iter()),
    }


def test_plainTextIsEscapedToo():
    page = Page("http://site.test/", headers={"Content-Type": "text/plain"}, body="# not a heading\n\n<b>")
    assert page.markdown == "\\# not a heading\n\n\\<b>\n"


@pytest.mark.parametrize("tag", ["div", "blockquote", "ul><li", "b", "table><tr><td"])
def test_anyDepthOfNesting(tag):
    written = markdown(f"<{tag}>x " * 1500 + "end")
    assert written.count("x") == 1500
    assert len(written) < 30_000


def test_aLongBaseIsNotRepeatedWithoutEnd():
    written = markdown(f"<base href='/{'x' * 2**20}/'>" + "<a href=a>word</a> " * 100)
    assert (written.count("[word]("), written.count("word")) == (16, 100)
