from hypothesis import given, settings
from hypothesis import strategies as st

from walker.comparing import spans
from walker.comparing.spans import WORD, spansBetween

TEXTS = st.lists(st.lists(st.sampled_from(["a", "bb", "c,", "dd"]), max_size=5).map(" ".join), max_size=6).map(
    "\n".join
)


def patched(old, new):
    pieces, done = [], 0
    for span in spansBetween(old, new, WORD):
        pieces += (old[done : span.old.start], span.new.of(new))
        done = span.old.end
    return " ".join([*pieces, old[done:]]).split()


@settings(max_examples=200)
@given(TEXTS, TEXTS)
def test_theSpansTurnTheOldWordsIntoTheNew(old, new):
    assert patched(old, new) == new.split()


def test_pastTheLimitTheMiddleIsOneSpan(monkeypatch):
    old, new = "top\na b c d\nend", "top\nx b c y\nend"
    assert len(list(spansBetween(old, new, WORD))) == 2
    monkeypatch.setattr(spans, "_MOST_ALIGNED", 10)
    assert [span.new.of(new) for span in spansBetween(old, new, WORD)] == ["x b c y"]


def test_manyEditsToALongText():
    old = [f"line {number}" for number in range(30_000)]
    new = [line + " more" * (number % 2) for number, line in enumerate(old)]
    assert len(list(spansBetween("\n".join(old), "\n".join(new), WORD))) == 15_000
