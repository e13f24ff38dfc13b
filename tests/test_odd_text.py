"""Whatever a site sends goes through a crawl, each output, the store, a resume and every report."""

import tempfile
from contextlib import chdir

import pytest
from hypothesis import HealthCheck, Phase, example, given, settings
from hypothesis import strategies as st

from benchmarks.support.stages import HOME, stagesFor
from walker.testing import Answer

PIECES = [
    *(
        "\0",
        "\1",
        "\x1b[2J",
        "\x7f",
        "\x85",
        "\u2028",
        "\ufffe",
        "\uffff",
        "\U0010ffff",
        "\ufeff",
        "\u202e",
        "é",
        "İ",
        "ß",
    ),
    *(
        "&#0;",
        "&#xd800;",
        "&#x110000;",
        "&#13;",
        "&#10;",
        r"\d800 ",
        r"\0 ",
        r"\ud800",
        r"\u0000",
        "%00",
        "%ff",
        "%ED%A0%80",
    ),
    *(
        "%",
        "#",
        "?",
        "/",
        "../",
        "//",
        "\\",
        ":",
        "@",
        "[",
        "]",
        "{0}",
        "%s",
        "'",
        '"',
        "<",
        ">",
        "&",
        "]]>",
        "`",
        "|",
        "*",
    ),
    *(
        " ",
        "\n",
        "\r",
        "\t",
        "=1+1",
        "word",
        "9" * 5000,
        "1e999",
        "-1",
        "NaN",
        "²",
        "٣",
        "x" * 300,
        ".",
        "http://",
        "xn--",
    ),
]
TEXTS = st.lists(st.sampled_from(PIECES), min_size=1, max_size=4).map("".join)
PAGE = """<html lang="$"><title>$</title><meta name=robots content="$"><meta name=description content="$">
<meta property="og:$" content="$"><link rel=canonical href="$"><link rel=alternate hreflang="$" href="/$">
<style>a{background:url("$.png")}</style><link rel=stylesheet href=/s.css><h1 id="$">A word $</h1><p>$ word
<script type="application/ld+json">{"@type": "Product", "name": "$", "offers": {"price": "$"}}</script>
<ol start="$"><li><code class="language-$">$</code></ol><table><td colspan="$">$</table>
<img src="/i$" alt="$" width="$">
<a href="/gone$" rel="$">$</a><a href="#$">$</a><a href="http://$/">$</a><a href="mailto:$">$</a><a href="/p/$">$</a>
<a href=/moved>$</a><a href=/typed>$</a><a href=/data>$</a><a href="/gone?$=$">$</a>"""
HEADERS = ["X-Robots-Tag", "Link", "Refresh", "ETag", "Last-Modified", "Retry-After", "Content-Disposition"]


def siteOf(texts):
    turns = iter(texts * 100)

    def filled(template):
        first, *rest = template.split("$")
        return first + "".join(next(turns) + part for part in rest)

    def header(template):
        return filled(template).encode().decode("latin-1").translate({10: " ", 13: " "})

    site = {
        "": f"<title>Home</title><p>A word <a href=2024/05/page>word</a><a href='/p/{texts[0]}'>x</a>",
        "2024/05/page": Answer(filled(PAGE).encode(), headers={name: header("$") for name in HEADERS}),
        "s.css": Answer(filled('@import "$"; a{b:url($)}').encode(), headers={"Content-Type": "text/css"}),
        "sitemap.xml": Answer(filled(f"<urlset><url><loc>{HOME}$</loc></url>").encode()),
        "robots.txt": Answer(filled("User-agent: *\nDisallow: /no$\nSitemap: /$\nSitemap: /sitemap.xml").encode()),
        "moved": Answer.redirect(header("/$")),
        "typed": Answer(filled("$").encode(), headers={"Content-Type": header("text/$; charset=$")}),
        "data": Answer(filled('{"$": "$"}').encode(), headers={"Content-Type": "application/json"}),
    }
    rest = Answer(filled("<title>$</title><p>A word $").encode())
    return {HOME + path: answer for path, answer in site.items()} | {
        "*": lambda visit: Answer(status=404) if "/gone" in visit.url else rest
    }


@pytest.mark.slow
@settings(max_examples=4, phases=[Phase.explicit, Phase.generate], suppress_health_check=list(HealthCheck))
@given(st.lists(TEXTS, min_size=1, max_size=7))
@example([r"\d800 "])
@example([r"\ud800"])
@example(["\0\uffff%00"])
@example(["9" * 5000])
def test_noTextStopsAStage(texts):
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        for stage in stagesFor(siteOf(texts), siteOf([*texts[1:], "word"])).values():
            stage()
