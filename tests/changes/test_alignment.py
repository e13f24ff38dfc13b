from hypothesis import given, settings
from hypothesis import strategies as st

from walker.document import alignment
from walker.document.alignment import hunksBetween

WORDS = st.lists(st.sampled_from("abcd"), max_size=20)


@settings(max_examples=200)
@given(WORDS, WORDS)
def test_theHunksTurnTheOldIntoTheNew(old, new):
    patched = list(old)
    for gone, come in reversed(hunksBetween(old, new)):
        patched[gone.start : gone.stop] = new[come.start : come.stop]
    assert patched == new


def test_pastTheLimitTheMiddleIsOneHunk(monkeypatch):
    assert len(hunksBetween("<abcd>", "<xbcy>")) == 2
    monkeypatch.setattr(alignment, "_MOST_ALIGNED", 10)
    assert hunksBetween("<abcd>", "<xbcy>") == [(range(1, 5), range(1, 5))]


def test_manyEditsToALongText():
    old = [f"line {number}" for number in range(30_000)]
    new = [line + " more" * (number % 2) for number, line in enumerate(old)]
    assert len(hunksBetween(old, new)) == 15_000
