from datetime import UTC, datetime

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from walker.document.dates import Period, momentsIn, withoutMoments

NOW = datetime(2023, 11, 14, 22, 13, 20, tzinfo=UTC).timestamp()


@pytest.mark.parametrize(
    ("text", "hours"),
    [
        ("Tue, 14 Nov 2023 22:13:20", 0),
        ("2023-11-15T03:43", 5.5),
        ("November 14, 2023 at 5:13 PM", -5),
        ("23:13, 14. Nebelung 2023", 1),
        ("14 Nov at 22:13:20", 0),
        ("2023年11月15日 07:13", 9),
        ("00:13:20", 2),
        ("20231114221320", 0),
        ("1700000000123", 0),
    ],
)
def test_aMomentIsFoundWholeAndGivesItsZone(text, hours):
    [moment] = momentsIn(f"Made ({text}) here")
    assert (moment.text, moment.zonesWithin(Period(NOW, NOW))) == (text, {hours * 3600})


def test_anAgeGivesTheTimeOfItsEvent():
    [moment] = momentsIn("posted about 3 hours ago")
    assert moment.event(Period(NOW, NOW)) == (NOW - 4 * 3600, NOW - 2.5 * 3600)


def test_onlyMomentsAreRemoved():
    text = "Built 2023-11-14 at 22:13 in 0.12 s, 3 days ago. Call 1800555019 for 2 marbles at 1.50, or market 12."
    assert withoutMoments(text) == "Built   in  ,  . Call 1800555019 for 2 marbles at 1.50, or market 12."


@settings(max_examples=200, derandomize=True)
@given(st.lists(st.sampled_from([*"0129:/-. ٣", "2023", "31", "May ", " ago", "a ", "ſec", "00000"])).map("".join))
def test_anyMomentCanBeRead(text):
    for moment in momentsIn(text):
        periods = [*moment.readings(NOW), *filter(None, [moment.event(Period(NOW, NOW))])]
        assert all(start < end for start, end in periods)
