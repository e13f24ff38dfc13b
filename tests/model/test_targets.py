"""Targets with passwords in them."""

from pathlib import Path

import pytest

from walker.config.plan import Plan
from walker.errors import UsageError
from walker.linkcheck.running import Check
from walker.model import urls
from walker.model.urls import parseTarget

SPLIT = "http://ann:12/secret@site.test/"


def refusalOf(call, *arguments):
    with pytest.raises(UsageError) as refusal:
        call(*arguments)
    assert "secret" not in str(refusal.value)
    return str(refusal.value)


@pytest.mark.parametrize("password", ["x#secret", "x/secret", "x?secret", "12/secret", "12#secret", "1\\secret"])
def test_aPasswordThatWouldSplitTheURLIsRefusedUnseen(password):
    for user in ("https://ann", "ann", "http://ann.name", "http://ann@mail.test"):
        for host in ("site.test", "example.org/a?b=c", "127.0.0.1:8080/", "[::1]/", "localhost"):
            assert "%2F" in refusalOf(parseTarget, f"{user}:{password}@{host}")


def test_noRefusalRepeatsAPassword():
    for typed in ("http://ann:12/secret@wiki/", "http://ann:secret", "ftp://ann:a secret@site.test/"):
        refusalOf(parseTarget, typed)
    for typed in ("http://ann:secret@bad host/", "http://ann:a@b/secret@site.test/", "ann:secret@site.test"):
        refusalOf(parseTarget, typed)


@pytest.mark.parametrize(
    "url",
    [
        "http://localhost:8080/@ann",
        "http://127.0.0.1:8080/to/ann@example.org",
        "http://wiki:8080/@ann",
        "https://example.org:8443/logo@2x.png",
        "https://example.org/@ann@example.net",
        "http://[::1]:80/a@example.org",
        "https://example.org:8443/find?mail=ann@example.net",
        "http://npm:4873/walker@1.2.3",
        "http://a:b@site.test/@ann",
    ],
)
def test_anAtSignInAPathIsKept(url):
    assert parseTarget(url) == urls.normalize(url)


def test_aPasswordMayHaveASpaceOrAnAtSign():
    assert urls.credentialsOf(parseTarget("https://ann:a b@c@site.test/")) == "ann:a b@c"


def test_everyOptionThatTakesAURLRefusesIt():
    Path("urls.txt").write_text(SPLIT)
    assert "%2F" in refusalOf(Check, [SPLIT], {})
    for options in ({"login": SPLIT}, {"proxy": SPLIT}, {"urls": ["urls.txt"]}):
        assert "%2F" in refusalOf(Plan, ["site.test"], options)
