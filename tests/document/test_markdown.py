"""Markdown is judged by what GitHub's own parser makes of it."""

from html import escape
from urllib.parse import unquote, urljoin

import cmarkgfm
import pytest
from cmarkgfm.cmark import Options
from hypothesis import example, given, settings
from hypothesis import strategies as st
from lxml import html

from walker import Page


def markdown(markup):
    return Page("http://site.test/a/b", body=f"<main>{markup}</main>").markdown.removesuffix("\n")


def rendered(markup):
    return html.fromstring(
        f"<div>{cmarkgfm.github_flavored_markdown_to_html(markdown(markup), Options.CMARK_OPT_UNSAFE)}</div>"
    )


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
        ("10<sup>3</sup>, $19<sup>99</sup>, H<sub>2</sub>O", "10<sup>3</sup>, $19<sup>99</sup>, H<sub>2</sub>O"),
        ("1<sup>st</sup><sup>®</sup>", "1st®"),
        (
            "<s><b>Open</b></s> x<del>$90</del> <span style='text-decoration: line-through'>9</span>",
            "~~**Open**~~ x<del>$90</del> ~~9~~",
        ),
        ("<p>$19<span style='vertical-align: super'>99</span>", "$19<sup>99</sup>"),
        ("<p><span class=whole>19</span><span class=cents>99</span> 1<span>0</span>", "19 99 10"),
        ("<div role=row><span role=cell>4</span><span role=cell>50</span></div>", "4 50"),
        ("<p><span style='text-decoration: red line-through'>$9</span> <u class=strike>x</u>", "~~$9~~ ~~x~~"),
        ("<p class=hover:line-through><a href=/line-through>a</a>", "[a](http://site.test/line-through)"),
        ("<ul><li><input type=checkbox disabled checked> a<li><input type=checkbox disabled> b</ul>", "- ☑ a\n- ☐ b"),
        ("<del><h2>Old</h2><p>Gone</del>", "## ~~Old~~\n\n~~Gone~~"),
        ("<b><i>Note:</i></b>bring <b>a <i>b</i></b>", "Note:bring **a** ***b***"),
        ("<a href=/a><h2>1. Install</h2></a>", "## [1. Install](http://site.test/a)"),
        ("<ol><li>a<li value=7>b<li>c</ol><ol><li>d</ol>", "1. a\n\n7) b\n8) c\n\n1. d"),
        ("<ol reversed><li>a<li>b</ol>", "2. a\n\n1) b"),
        ("<ol type=A start=26><li>a<li>b</ol><ol type=i start=4><li>c</ol>", "- Z\\. a\n- AA\\. b\n\n* iv\\. c"),
        ("<pre><span class=linenos>1</span>a = 2\n<span class=linenos>2</span>b</pre>", "```\na = 2\nb\n```"),
        ("<table><tr><td class=linenos><pre>1</pre><td><pre>a</pre></table>", "```\na\n```"),
        (
            "<table><tr><th>a<th>b<tr><td><h4>c</h4><td><pre>d\ne</pre></table>",
            "| a | b |\n| --- | --- |\n| c | `d e` |",
        ),
        (
            "<table><tr><form><th>a</th><th>b</th></form></tr><tbody hidden><tr><td>c<td>d</tbody></table>",
            "| a | b |\n| --- | --- |",
        ),
        ("<math><mfrac><msup><mn>10</mn><mn>3</mn></msup><mn>2</mn></mfrac></math>", "$`\\frac{{10}^{3}}{2}`$"),
        (
            "<span><math><semantics><mi>q</mi><annotation encoding=application/x-tex>q=7</annotation></semantics>"
            "</math></span><span aria-hidden=true>q=7</span>",
            "$`q=7`$",
        ),
        ("<h2><button aria-expanded=false>Dogs</button></h2><div>Yes</div>", "## Dogs\n\nYes"),
        ("See http://a.test/x_y and http://a.test/~me", "See http://a.test/x_y and http\\://a.test/\\~me"),
    ],
)
def test_structure(markup, expected):
    assert markdown(markup) == expected


BITS = [
    *"\\`*_[]()<>!&#|~-+=.:; a1é$「\xa0",
    "&amp;",
    "<b>",
    "1.",
    "---",
    "```",
    "    ",
    "http://a.test/",
    "www.a.test/",
]
TEXTS = st.lists(st.sampled_from(BITS), min_size=1, max_size=5).map(lambda bits: escape("".join(bits)))
INLINE_TAGS = ["span", "b", "i", "del", "code", "a href=x", "a href='y?a=1&amp;amp;(b)'"]


def wrapped(tag, inside):
    return f"<{tag}>{inside}</{tag.split()[0]}>"


def several(parts, most=3):
    return st.lists(parts, min_size=1, max_size=most).map("".join)


NUMBERS = st.sampled_from(["<sup>3</sup>", "<sub>2</sub>", "<br>"])
LEAVES = st.one_of(TEXTS, TEXTS, NUMBERS, st.builds(wrapped, st.sampled_from(INLINE_TAGS), TEXTS))
INLINES = several(st.one_of(LEAVES, st.builds(wrapped, st.sampled_from(INLINE_TAGS[:4]), several(LEAVES))))
WORDY = INLINES.map("x{}".format)
ROWS = st.tuples(WORDY, INLINES).map(lambda cells: "<tr><td>{}</td><td>{}</td></tr>".format(*cells))
ITEMS = several(st.builds(wrapped, st.sampled_from(["li", "li", "li value=7"]), WORDY))
BLOCKS = st.one_of(
    st.builds(wrapped, st.sampled_from(["p", "h2", "blockquote"]), INLINES),
    st.builds(wrapped, st.sampled_from(["ul", "ol", "ol start=3", "ol reversed"]), ITEMS),
    st.builds(wrapped, st.just("table"), several(ROWS)),
)


def meaningOf(root, base="http://site.test/a/b"):
    """Each character but for spaces, with all that a reader learns from where it stands."""
    said = []

    def read(element, facts):
        tag, parent = element.tag, element.getparent()
        if tag in ("del", "sup", "sub", "h2", "blockquote"):
            facts = facts | {tag}
        elif tag == "a" and (url := unquote(urljoin(base, element.get("href")))).startswith("http://site.test/"):
            facts = facts | {url}
        elif tag == "td":
            facts = facts | {("column", parent.index(element)), ("rows after", len(list(parent.itersiblings())))}
        elif tag == "li" and parent.tag == "ol":
            step = -1 if "reversed" in parent.attrib else 1
            number = int(parent.get("start", len(parent) if step < 0 else 1)) - step
            for item in parent[: parent.index(element) + 1]:
                number = int(item.get("value", number + step))
            facts = facts | {number}
        said.extend((char, facts) for char in element.text or "" if not char.isspace())
        for child in element:
            read(child, facts)
            said.extend((char, facts) for char in child.tail or "" if not char.isspace())

    read(root, frozenset())
    return said


@settings(max_examples=250)
@given(several(BLOCKS))
@example("<p>!<a href=x>a</a></p>")
@example("<p><span>&amp;a</span>mp;</p>")
@example("<p>http://a.test/<b>a</b></p>")
def test_markdownSaysWhatThePageSays(markup):
    source, written = html.fromstring(f"<div>{markup}</div>"), rendered(markup)
    assert meaningOf(written) == meaningOf(source)
    # GFM makes links of bare URLs. Nothing else in the text may become markup.
    allowed = {"p", "strong", "em", "thead", "tbody", "th", "a", *(each.tag for each in source.iter())}
    assert {each.tag for each in written.iter()} <= allowed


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
