"""walker's scanner against a whole parser."""

import re

import tinycss2
from hypothesis import assume, example, given, settings
from hypothesis import strategies as st

from walker.document.css import cssReferences

PIECES = [
    *(
        "url(",
        "URL( ",
        r"u\72l(",
        "xurl(",
        "#url(",
        "image-set(",
        "var(",
        "(",
        ")",
        ")",
        "/*",
        "*/",
        "/",
        "\\",
        r"\41 ",
    ),
    *('"', "'", "a.png", "é", " ", "\n", "\r\n", ",", ":", 'url("b")', "url(c)", "p{x:y}", "url(#d)"),
]


def referencesIn(tokens, takesStrings=False):
    for token in tokens:
        if token.type == "url" or (token.type == "string" and takesStrings):
            yield token.value
        elif token.type == "function":
            yield from referencesIn(token.arguments, token.lower_name in ("url", "image-set"))
        elif token.type == "{} block":
            yield from referencesIn(token.content)


@settings(max_examples=300)
@given(st.lists(st.sampled_from(PIECES), max_size=12).map("".join))
@example("#url(url(a")
@example("a{b:rgb(1,2,3) var(--x, url(y)) image-set('z' 1x)}")
def test_findsWhatAParserFinds(css):
    css += " \n"
    assume(not re.search(r"\\[\r\n]", css))  # in a URL, tinycss2 takes what the standard calls bad
    parsed = referencesIn(tinycss2.parse_component_value_list(css))
    assert [raw for raw, _, _ in cssReferences(css)] == [raw for raw in parsed if raw and raw[0] != "#"]


def test_anEscapeForNoCharacterIsTheReplacementCharacter():
    assert [raw for raw, _, _ in cssReferences(r'a{b:url("\d800 \0 \110000 .png")}')] == ["\ufffd" * 3 + ".png"]


def test_theKindEndsWithItsRule():
    css = "@media x{@font-face{src:url(a)}p{b:url(b)}}@supports (c:url(c)){p{d:url(d)}}@import 'e' supports(f:url(f));"
    assert [each[:2] for each in cssReferences(css)] == [
        ("a", "media"),
        ("b", "image"),
        ("d", "image"),
        ("e", "stylesheet"),
    ]
