import pytest

from benchmarks.search import quality
from benchmarks.search.crawling import crawlInto
from benchmarks.support.nginx import NGINX
from tests.fulltext.sites import found, highlighted, page, stored
from tests.support.crawling import HOME
from tests.support.processes import require
from walker.fulltext import ranking
from walker.fulltext.search import search
from walker.testing import Answer


def prose(seed, lines=12):
    return "".join(f"<p>Paragraph {seed}x{number} goes on about nothing much at all.</p>" for number in range(lines))


def test_titleHeadingAndLinkTextRankAboveTheBody():
    stored(
        {
            "/body": page("One", "<p>A walrus met a walrus and another walrus.</p>" + prose(1)),
            "/heading": page("Two", prose(2) + "<h2>Walrus</h2>"),
            "/title": page("Walrus", prose(3)),
            "/linked": page("Four", prose(4)),
            "/linking": page("Five", prose(5) + '<p>See the <a href="/moved">walrus</a>.</p>'),
            "/moved": Answer.redirect("/linked"),
        }
    )
    assert found("walrus") == ["/title", "/heading", "/linked", "/body", "/linking"]


def test_theFormThatWasTypedRanksFirst():
    stored({"/a": page("Enumerations", prose(1)), "/b": page("Enumerate", prose(2))})
    assert (found("enumerate"), found("enumerations")) == (["/b", "/a"], ["/a", "/b"])


def test_aNameInCamelCaseIsAlsoItsWords():
    stored({"/": page("Types", "<dl><dt id=d>OrderedDict(items)</dt><dd>Remembers.</dd></dl>")})
    assert found("ordereddict") == ["/#d"]
    assert len(found("ordered dict")) == 1


def test_everyMatchIsRankedHoweverLateItWasIndexed(monkeypatch):
    for name in ("_PAGES", "_PASSAGES", "_NAMES"):
        monkeypatch.setattr(ranking, name, 3)
    pages = {
        f"/{n}": page(f"Otter number {n} of many", f"<p>otter {n} and a beaver</p>{prose(n, 2)}") for n in range(60)
    }
    late = {"/z": page("Otter", "<p>Last.</p>"), "/y": page("Otter number", "<p>Late.</p>")}
    stored({**pages, **late, "/zz": page("Dams", "<p>Beaver upon beaver, a beaver.</p>")})
    assert [found(words)[0] for words in ("otter", '"otter number"', "beaver")] == ["/z", "/y", "/zz"]


class TestMissingWords:
    @pytest.fixture(autouse=True)
    def site(self, isolated):
        both = "<h2>One</h2><p>An otter.</p>" + prose(1) + "<h2>Two</h2><p>A dam.</p>"
        stored({"/otter": page("Otter", "<h1>Otter</h1><p>The otter swims."), "/both": page("Notes", both)})

    def test_ofAFewKeywordsEachWasMeant(self):
        assert found("otter dam") == ["/both", "/otter"]
        assert not search("site.db", "otter dam").isLoose

    def test_aQuestionIsAnsweredByTheBestPassage(self):
        matches = search("site.db", "why does an otter swim near my dam")
        assert [match.title for match in matches] == ["Otter", "Notes"] and not matches.isLoose

    @pytest.mark.parametrize(
        ("words", "paths"), [('"dam"', ["/both"]), ("da*", ["/both"]), ("-dam", ["/otter"]), ("zebr*", [])]
    )
    def test_quotesPrefixesAndExclusionsHoldForTheWholePage(self, words, paths):
        assert found(f"why does an otter swim {words}") == paths


class TestPassages:
    def passageFor(self, words, body):
        stored({"/": page("Manual", body)})
        return search("site.db", words).results[0].passage

    def test_itIsTheSectionUnderItsHeadings(self):
        body = """<main><h1>Manual</h1><p>Preface.<h2>Install</h2><p>Unpack it.<h2>Run</h2><p>Start it.
            <h3>Stop</h3><p>Send <code>SIGTERM</code>, as <a href=/kill>kill</a> does:<pre>kill 1\n  wait</pre>
            <h3>Restart</h3><p>Do both.</main>"""
        section = f"### Stop\n\nSend `SIGTERM`, as [kill]({HOME}kill) does:\n\n```\nkill 1\n  wait\n```\n"
        assert self.passageFor("sigterm", body) == "# Manual\n\n## Run\n\n" + section

    def test_ofALongSectionItIsAPart(self):
        passage = self.passageFor("needle", f"<h1>Hay</h1>{prose(1, 60)}<p>A needle.</p>{prose(2, 60)}")
        assert passage.startswith("# Hay\n\n") and "A needle." in passage and len(passage) < 1000

    def test_rowsOfALongTableKeepItsHeader(self):
        rows = "".join(f"<tr><td>code{n}<td>It means {'nothing much ' * 5}{n}" for n in range(100))
        lines = self.passageFor("code50", f"<table><thead><tr><th>Code<th>Meaning<tbody>{rows}</table>").splitlines()
        assert lines[0] == "| Code | Meaning |" and 3 < len(lines) < 20
        assert all(line.startswith("| code") and "It means" in line for line in lines[2:])

    @pytest.mark.parametrize("gap", [" ", "<br>"])
    def test_textWithNoBlocksIsCutToo(self, gap):
        passage = self.passageFor("needle", gap.join(["some hay"] * 3000 + ["a *needle*"] + ["more hay"] * 3000))
        assert "\\*needle\\*" in passage and len(passage) < 2500

    def test_wordsThatShareOneRankAboveWordsThatAreApart(self):
        def sections(first, second):
            return f"<h2>One</h2><p>{first} lives here.<h2>Two</h2><p>{second} lives here."

        stored({"/a": page("A", sections("An otter", "A dam")), "/b": page("B", sections("A newt", "An otter's dam"))})
        assert found("dam otter") == ["/b", "/a"]

    def test_aSidebarIsFoundUnlessTheSiteRepeatsIt(self):
        def withAside(number):
            aside = f"<aside><p>Sold by vendor{number}.</p><p>Free returns.</p></aside>"
            return page(f"Item {number}", f"<main><h1>Item {number}</h1>{prose(number)}</main>{aside}")

        stored({f"/{number}": withAside(number) for number in range(5)})
        assert [match.passage for match in search("site.db", "vendor3")] == ["Sold by vendor3.\n"]
        assert found("returns") == []


class TestBoilerplate:
    def site(self, top="", bottom="", count=6, **more):
        pages = {
            f"/{n}": page(f"Topic {n} | Acme", top + f"<h1>Topic {n}</h1>" + prose(n) + bottom) for n in range(count)
        }
        return {**pages, **more}

    def test_whatIsMarkedAsNavigationNeverMatches(self):
        stored({"/": page("Home", "<nav><p>Menuword</p></nav><p>Content</p>")})
        assert (found("menuword"), found("content")) == ([], ["/"])

    def test_whatRepeatsMatchesOnlyWhereAPageSaysItItself(self):
        top, bottom = '<div><a href="/1">Pricing</a> <a href="/2">Jobs</a></div>', "<div>Copyright Acme</div>"
        stored(self.site(top, bottom, **{"/law": page("Law | Acme", top + "<p>On copyright.</p>" + bottom)}))
        assert (found("copyright"), found("pricing"), found("acme")) == (["/law"], [], [])

    def test_theFooterOfOnePartOfTheSiteDoesNotMatch(self):
        blog = {f"/blog/{n}": page(f"Post {n}", prose(f"b{n}") + "<div>Subscribe today</div>") for n in range(8)}
        stored(self.site(count=20, **blog))
        assert found("subscribe") == []

    def test_theNamesOfTheNextAndPreviousPagesDoNotMatch(self):
        names = ["Apples", "Pears", "Plums", "Figs"]
        footer = '<table><tr><td><a href="/{}">Next</a></td><td>{}</td></tr></table>'
        stored({f"/{n}": page(names[n], prose(n) + footer.format((n + 1) % 4, names[(n + 1) % 4])) for n in range(4)})
        assert found("plums") == ["/2"]

    def test_aFooterMayGiveEachPagesDate(self):
        footer = "<div>Last edited on {0} March 2024 at 10:0{0}, made in 0.0{0} s</div>"
        stored({f"/{n}": page(f"Page {n}", prose(n) + footer.format(n)) for n in range(5)})
        assert (found("edited"), len(found("paragraph"))) == ([], 5)

    def test_aSentenceOnAFewPagesIsNotBoilerplate(self):
        some = {f"/some{n}": page(f"Some {n}", prose(f"s{n}") + "<p>Needs a licence.</p>") for n in range(3)}
        stored(self.site(count=10, **some))
        assert len(found("licence")) == 3

    def test_whatMostPagesSayAmidTheirOwnTextIsNotBoilerplate(self):
        def shirt(number):
            material = "cotton" if number < 12 else "linen"
            footer = "<h4>Outlets</h4><p>Find a stockist</p>" if number < 14 else ""
            shared = f"<p>Made of {material}.</p><p>Add to basket</p>"
            return page(f"Shirt {number}", prose(number) + shared + prose(f"more{number}") + footer)

        stored({f"/{number}": shirt(number) for number in range(20)})
        assert [len(found(word, limit=50)) for word in ("cotton", "linen", "basket", "stockist")] == [12, 8, 0, 0]

    def test_aNavThatIsNeverClosedDoesNotHideThePage(self):
        stored({"/": page("Home", "<nav><p>Menu</p><p>Content</p>")})
        assert found("content") == ["/"]


class TestCopies:
    def test_theyAreOneResultUnderThePlainestURL(self):
        text = page("Guide", prose(1))
        stored({"/guide?from=mail": text, "/guide": text, "/guide/print": text.replace("Guide", "Guide (print)")})
        assert found("paragraph") == ["/guide"]

    def test_theyMayDifferALittle(self):
        pages = {f"/guide?v={n}": page("Guide", prose(1) + f"<p>At {n}</p>") for n in range(50)}
        stored({**pages, "/guide": page("Guide", prose(1)), "/other": page("Other", "<p>One paragraph.</p>")})
        assert found("paragraph") == ["/guide", "/other"]
        assert found("paragraph 37")[0] == "/guide?v=37"

    def test_theCanonicalOneIsShown(self):
        canonical = '<link rel="canonical" href="/long/original">'
        stored(
            {"/a": page("Copy", prose(1) + "<p>Printed today</p>", canonical), "/long/original": page("Real", prose(1))}
        )
        assert found("paragraph") == ["/long/original"]

    def test_aWrongCanonicalLinkOrOneTitleHidesNothing(self):
        canonical = '<link rel="canonical" href="/0">'
        wrong = {f"/{n}": page(f"Page {n}", prose(n), canonical) for n in range(3)}
        stored({**wrong, "/x": page("Same", prose("x")), "/y": page("Same", prose("y"))})
        assert len(found("paragraph")) == 5


def test_onlyPagesThatMayBeIndexedAreFound():
    stored(
        {
            "/meta": page("A", "secret a", '<meta name="robots" content="NOINDEX">'),
            "/header": Answer(page("B", "secret b"), headers={"X-Robots-Tag": "none"}),
            "/ours": page("C", "secret c", '<meta name="walker" content="noindex">'),
            "/theirs": page("D", "secret d", '<meta name="otherbot" content="noindex">'),
            "/gone": Answer(page("E", "secret e"), 404),
            "/script": page("F", "<script>secret</script>"),
            "/notes": Answer("a secret\r\nnote", headers={"Content-Type": "text/plain"}),
        }
    )
    assert sorted(found("secret")) == ["/notes", "/theirs"]


@pytest.mark.parametrize(
    ("words", "url"),
    [
        ("preface", "/"),
        ("install", "/#install"),
        ("compiler", "/#install"),
        ("borrowed", "/#install"),
        ("argument", "/#run"),
        ("spaced", "/#a%20b%25%C3%A9"),
        ("unnamed", "/"),
    ],
)
def test_aResultLinksToItsSection(words, url):
    body = """<p>Preface: how to install.</p>
        <section id="install"><h2>Install</h2><p id="p1">Get a compiler.</p><h3>More</h3><p>Borrowed.</p></section>
        <dl><dt id="run">run()</dt><dd>Takes an argument.</dd></dl>
        <h2><a name="a b%é"></a>Odd</h2><p>Spaced.</p><h2>Last</h2><p>Unnamed.</p>"""
    stored({"/": page("Manual", body)})
    assert found(words) == [url]


@pytest.mark.parametrize("length", [100, 20_000])
def test_aSnippetIsCutAroundTheMatch(length):
    stored({"/": page("Long", "<p>" + "before " * length + "the needle lies " + "after " * length)})
    snippet = search("site.db", "needle").results[0].snippet
    assert snippet.startswith("…before ") and snippet.endswith(" after…") and len(snippet) < 210
    assert highlighted("needle") == ["needle"]


def test_limitAndOffset():
    stored({f"/{n}": page(f"Page {n}", f"<p>otter {n}</p>") for n in range(80)})
    assert len(set(found("otter", limit=10**12))) == 80
    assert found("otter", limit=4, offset=3) == found("otter")[3:7]
    assert list(search("site.db", "otter").asJSON()["results"][0]) == ["url", "title", "snippet", "score", "passage"]


def test_aSiteThatMayNotBeIndexedHasNoResults():
    stored({HOME: page("A", "secret", '<meta name="robots" content="noindex">')})
    assert found("secret") == []


@pytest.mark.slow
@pytest.mark.parametrize("name", ["postgresql", "japanese"])
def test_knownItemsOfARealSiteAreInTheFirstThree(name):
    root, start = quality.SITES[name]
    require(NGINX and (root / start).exists(), f"nginx or {root}")
    ask = quality.walkerSearch(crawlInto("site.db", root, start))
    queries = {words: wanted for sites in quality.QUERIES.values() for words, wanted in sites.get(name, {}).items()}
    assert quality.shareWithin(quality.ranksOf(ask, queries), 3) >= 0.9


def test_everyPageOfResultsIsCutFromOneRanking():
    def article(number):
        heading = f"<h2>Walrus facts{number}</h2>" * (number % 11 == 0)
        return page(
            f"Page {number}",
            heading + f"<p>A walrus of herd{number}.</p>" * (1 + number % 7) + prose(number, number % 5),
        )

    stored({f"/p{number}": article(number) for number in range(150)})
    whole = found("walrus", limit=150)
    assert len(set(whole)) == 150
    assert [path for offset in range(0, 160, 20) for path in found("walrus", limit=20, offset=offset)] == whole
    assert found("walrus", limit=3) == whole[:3]
    scores = [match.score for match in search("site.db", "walrus", 150)]
    assert scores == sorted(scores, reverse=True)
