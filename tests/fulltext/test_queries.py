import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.fulltext.sites import found, highlighted, page, stored
from walker.fulltext.search import search
from walker.fulltext.words import termsOf, tokensOf

TEXTS = {
    "/join": "Call os.path.join to build one.",
    "/apart": "Join the path of the os.",
    "/cpp": "Templates in C++11 and generics in C#.",
    "/c": "Plain C has macros.",
    "/cafe": "Un CAFÉ crème à Łódź, Straße Αθήνα, co\xadoperate.",
    "/dogs": "The children were running with their dog's generators.",
    "/fox": "A quick brown fox.",
    "/bear": "A brown and quick bear.",
    "/tokyo": "東京都の天気は晴れです。サーバの設\n定を変更する。Pythonでガイドを書く。",
    "/kyoto": "東の京には猫がいる。カイト",
    "/chinese": "我们的搜索引擎支持中文分词。",
    "/korean": "서울에서 한국어를 배웁니다.",
    "/thai": "ภาษาไทยง่ายนิดเดียว",
    "/hindi": "हिन्दी भाषा",
    "/hamlet": "To be or not to be.",
}


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    pages = {path: page("", f"<p>{text}</p>") for path, text in TEXTS.items()}
    return stored(pages, tmp_path_factory.mktemp("queries") / "site.db")


@pytest.mark.parametrize(
    ("words", "paths"),
    [
        ("os.path.join", "/join"),
        ("os path join", "/join /apart"),
        ("C++", "/cpp"),
        ("c#", "/cpp"),
        ("C", "/c"),
        ("cafe CREME lodz strasse αθηνα cooperate", "/cafe"),
        ("cafe\u0301", "/cafe"),
        ("ＣＡＦＥ", "/cafe"),
        ("child runs dogs generator", "/dogs"),
        ("runn*", "/dogs"),
        ("generato*", "/dogs"),
        ("runn", ""),
        ("quick brown", "/fox /bear"),
        ('"quick brown"', "/fox"),
        ("“quick brown”", "/fox"),
        ('"quick bro*"', "/fox"),
        ('"brown quick"', ""),
        ('"quick brown', "/fox /bear"),
        ("quick -fox", "/bear"),
        ("quick -fo*", "/bear"),
        ('quick -"quick brown"', "/bear"),
        ("quick - fox", "/fox /bear"),
        ("-fox", ""),
        ("quick zebra", "/fox /bear"),
        ("how do I build", "/join"),
        ("to be or not to be", "/hamlet"),
        ("東京", "/tokyo"),
        ("天気", "/tokyo"),
        ("猫", "/kyoto"),
        ("京", "/tokyo /kyoto"),
        ("東京大学", "/tokyo"),
        ('"東京大学"', ""),
        ("設定", "/tokyo"),
        ("サーバー設定の変更", "/tokyo"),
        ("ｶﾞｲﾄﾞ", "/tokyo"),
        ("カイト", "/kyoto"),
        ("python", "/tokyo"),
        ('"Pythonでガイド"', "/tokyo"),
        ("京 -猫", "/tokyo"),
        ("搜索", "/chinese"),
        ("中文搜索", "/chinese"),
        ("서울", "/korean"),
        ("한국어", "/korean"),
        ("ไทย", "/thai"),
        ("हिन्दी", "/hindi"),
        ("ह", ""),
    ],
)
def test_whatMatches(store, words, paths):
    assert sorted(found(words, store)) == sorted(paths.split())


@pytest.mark.parametrize(
    ("words", "pieces"),
    [
        ("os.path.join", ["os.path.join"]),
        ("creme", ["crème"]),
        ("run dog", ["running", "dog"]),
        ("gener* child", ["children", "generators"]),
        ("c++", ["C++"]),
        ("東京都", ["東京都"]),
        ("設定", ["設 定"]),
        ("猫", ["猫"]),
        ("서울", ["서울"]),
    ],
)
def test_whatIsHighlighted(store, words, pieces):
    assert highlighted(words, store) == pieces


def test_wordsInTheOrderTypedRankFirst(store):
    assert found("quick brown", store) == ["/fox", "/bear"]


def test_aWordMayBeMissingAndItSaysSo(store):
    assert not search(store, "quick brown fox").isLoose
    assert search(store, "quick fox zebra").isLoose
    assert found("quick fox zebra", store) == ["/fox", "/bear"]
    assert found('quick fox "zebra"', store) == []


PIECES = [*"\"'*-+#()^:{}\\%_. \n\0\udc80\u0301ﾞー⑴ﷺ", "AND", "NOT", "NEAR", "fox", "qui", "c", "京", "の", "head:", "ไ"]


@settings(max_examples=300)
@given(st.lists(st.sampled_from(PIECES) | st.text(max_size=3), max_size=10).map("".join))
def test_anyTextIsAQuery(store, words):
    for match in search(store, words):
        assert "".join(text for text, _ in match.pieces()) == match.snippet
        assert match.highlights


def test_aHugeQueryIsAQuery(store):
    assert found("fox " * 5000, store) == ["/fox"]
    assert found(" ".join(f"w{number} -x{number}" for number in range(2000)), store) == []


@settings(max_examples=500)
@given(st.lists(st.sampled_from([each for each in PIECES if each != "\n"]) | st.text(max_size=3)).map("".join))
def test_pagesAndQueriesGiveTheSameTerms(text):
    assert termsOf(text).split() == [token.term for token in tokensOf(text)]
