import re
from pathlib import Path

import pytest
from lxml import html

from tests.fulltext.sites import page, stored
from tests.support.crawling import HOME
from walker.fulltext import alphabet
from walker.fulltext.concordance import concordance, vocabulary

SITE = {
    "/a": page("A", "<nav>cat</nav><h2 id=one>Cats</h2><p>The cat sat by a Cat.</p><h2 id=two>Café</h2>cafe café cat"),
    "/b": page("<b>B</b>", "<p>No catalogue of the black</p><p>cat &lt;script&gt; 42</p><p>東京の猫はカメラ</p>"),
    "/hidden": page("C", "cat", '<meta name="robots" content="noindex">'),
}


def test_eachOccurrenceHasItsContextAndSection():
    assert [(each.url.removeprefix(HOME), *each[2:]) for each in concordance(stored(SITE), "CAT", width=10)] == [
        ("a#one", "Cats The ", "cat", " sat by a"),
        ("a#one", "sat by a ", "Cat", ". Café"),
        ("a#two", "cafe café ", "cat", ""),
        ("b", "the black ", "cat", " <script>"),
    ]


@pytest.mark.parametrize(
    ("word", "anyForm", "expected"),
    [
        ("cats", False, ["Cats"]),
        ("cats", True, ["Cats", "cat", "Cat", "cat", "cat"]),
        ("cata*", False, ["catalogue"]),
        ("cafe", False, ["Café", "cafe", "café"]),
        ("black cat", False, ["black cat"]),
        ("猫", False, ["猫"]),
        ("東京の猫", False, ["東京の猫"]),
        ('"', False, []),
    ],
)
def test_whatCountsAsAnOccurrence(word, anyForm, expected):
    assert [each.word for each in concordance(stored(SITE), word, anyForm=anyForm)] == expected


def test_everyWordHasItsCountAndPages():
    words = {word.word: word for word in vocabulary(stored(SITE))}
    assert " ".join(words) == "42 a black by café cat catalogue cats no of sat script the の は カメラ 東京 猫"
    assert (words["cat"].count, words["cat"].pages) == (4, [HOME + "a", HOME + "b"])
    assert [(place.url, place.uses) for place in words["café"].places] == [(HOME + "a#two", 3)]
    assert all(len(list(concordance("site.db", name))) == word.count for name, word in words.items())


def test_theAlphabetLeadsToEveryWord(monkeypatch):
    monkeypatch.setattr(alphabet, "_MOST_LINKS", 2)
    words = vocabulary(stored(SITE))
    alphabet.writeAlphabet(words, "out")
    reached, waiting = {}, ["index.html"]
    while waiting:
        name = waiting.pop()
        reached[name] = html.parse(f"out/{name}")
        waiting += set(reached[name].xpath("//nav/a/@href")) - {*reached, *waiting}
    assert set(reached) == {each.name for each in Path("out").iterdir()} >= {"c.html", "c-2.html", "0-9.html"}
    assert sorted(w for tree in reached.values() for w in tree.xpath("//summary/b/text()")) == sorted(
        w.word for w in words
    )
    assert reached["c.html"].xpath("//details[@id='cat']//a/text()") == ["A", "<b>B</b>"]


def test_aPagesTextIsNeverMarkup():
    text = "".join(alphabet.occurrencesPage("<i>", concordance(stored(SITE), "cat")))
    assert text.count("<mark>") == 4 and not re.search("<(script|i|b)>", text)
